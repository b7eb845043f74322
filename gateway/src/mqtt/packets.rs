//! The packets that a publish-only endpoint deals in, the same for MQTT 3.1.1 and 5.

use std::num::NonZeroU16;

use bytes::{Bytes, BytesMut};
use rmqtt_codec::{
    MqttCodec, MqttPacket,
    error::{DecodeError, EncodeError},
    types::Publish,
    v3, v5,
    version::{ProtocolVersion, VersionCodec},
};
use tokio_util::codec::{Decoder, Encoder};

pub struct Connect {
    pub client_id: String,
    pub user: String,
    pub password: Bytes,
    pub keep_alive: u16,
}

pub enum Incoming {
    Connect(Connect),
    Publish(Box<Publish>),
    Release(NonZeroU16),
    /// With the number of filters.
    Subscribe(NonZeroU16, usize),
    Unsubscribe(NonZeroU16, usize),
    Ping,
    Disconnect,
    /// One that only a server sends.
    Unexpected,
}

pub enum Outgoing {
    /// With the id that a client without one is given.
    Welcome(Option<String>),
    BadCredentials,
    /// PUBACK, or PUBREC at QoS 2. Only MQTT 5 can say that the payload was unreadable.
    Taken {
        id: NonZeroU16,
        exactly_once: bool,
        unreadable: bool,
    },
    Complete(NonZeroU16),
    CannotSubscribe(NonZeroU16, usize),
    Unsubscribed(NonZeroU16, usize),
    Pong,
}

/// Settles on a version when the first packet comes.
pub struct Codec {
    inner: MqttCodec,
    max_bytes: u32,
}

impl Codec {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            inner: MqttCodec::Version(VersionCodec),
            max_bytes: max_bytes.try_into().unwrap_or(u32::MAX),
        }
    }
}

macro_rules! connect {
    ($packet:expr) => {
        Incoming::Connect(Connect {
            client_id: $packet.client_id.to_string(),
            user: $packet.username.as_deref().unwrap_or_default().to_owned(),
            password: $packet.password.clone().unwrap_or_default(),
            keep_alive: $packet.keep_alive,
        })
    };
}

impl Decoder for Codec {
    type Item = Incoming;
    type Error = DecodeError;

    fn decode(&mut self, bytes: &mut BytesMut) -> Result<Option<Incoming>, DecodeError> {
        let Some((packet, _)) = self.inner.decode(bytes)? else { return Ok(None) };
        Ok(Some(match packet {
            MqttPacket::Version(version) => {
                self.inner = match version {
                    ProtocolVersion::MQTT3 => MqttCodec::V3(v3::Codec::new(self.max_bytes)),
                    ProtocolVersion::MQTT5 => MqttCodec::V5(v5::Codec::new(self.max_bytes, 0)),
                };
                return self.decode(bytes);
            }
            MqttPacket::V3(packet) => match packet {
                v3::Packet::Connect(packet) => connect!(packet),
                v3::Packet::Publish(publish) => Incoming::Publish(publish),
                v3::Packet::PublishRelease { packet_id } => Incoming::Release(packet_id),
                v3::Packet::Subscribe { packet_id, topic_filters } => {
                    Incoming::Subscribe(packet_id, topic_filters.len())
                }
                v3::Packet::Unsubscribe { packet_id, topic_filters } => {
                    Incoming::Unsubscribe(packet_id, topic_filters.len())
                }
                v3::Packet::PingRequest => Incoming::Ping,
                v3::Packet::Disconnect => Incoming::Disconnect,
                _ => Incoming::Unexpected,
            },
            MqttPacket::V5(packet) => match packet {
                v5::Packet::Connect(packet) => connect!(packet),
                v5::Packet::Publish(publish) => Incoming::Publish(publish),
                v5::Packet::PublishRelease(packet) => Incoming::Release(packet.packet_id),
                v5::Packet::Subscribe(packet) => {
                    Incoming::Subscribe(packet.packet_id, packet.topic_filters.len())
                }
                v5::Packet::Unsubscribe(packet) => {
                    Incoming::Unsubscribe(packet.packet_id, packet.topic_filters.len())
                }
                v5::Packet::PingRequest => Incoming::Ping,
                v5::Packet::Disconnect(_) => Incoming::Disconnect,
                _ => Incoming::Unexpected,
            },
        }))
    }
}

impl Encoder<Outgoing> for Codec {
    type Error = EncodeError;

    fn encode(&mut self, packet: Outgoing, bytes: &mut BytesMut) -> Result<(), EncodeError> {
        let packet = match self.inner {
            MqttCodec::V5(_) => MqttPacket::V5(in_version_5(packet, self.max_bytes)),
            _ => MqttPacket::V3(in_version_3(packet)),
        };
        self.inner.encode(packet, bytes)
    }
}

fn in_version_3(packet: Outgoing) -> v3::Packet {
    use v3::{ConnectAckReason::*, Packet};
    let answer =
        |return_code| Packet::ConnectAck(v3::ConnectAck { return_code, session_present: false });
    match packet {
        Outgoing::Welcome(_) => answer(ConnectionAccepted),
        Outgoing::BadCredentials => answer(BadUserNameOrPassword),
        Outgoing::Taken { id, exactly_once: false, .. } => Packet::PublishAck { packet_id: id },
        Outgoing::Taken { id, .. } => Packet::PublishReceived { packet_id: id },
        Outgoing::Complete(packet_id) => Packet::PublishComplete { packet_id },
        Outgoing::CannotSubscribe(packet_id, filters) => Packet::SubscribeAck {
            packet_id,
            status: vec![v3::SubscribeReturnCode::Failure; filters],
        },
        Outgoing::Unsubscribed(packet_id, _) => Packet::UnsubscribeAck { packet_id },
        Outgoing::Pong => Packet::PingResponse,
    }
}

fn in_version_5(packet: Outgoing, max_bytes: u32) -> v5::Packet {
    use v5::{ConnectAck, Packet, PublishAckReason};
    let (properties, reason_string) = (Vec::new(), None);
    match packet {
        Outgoing::Welcome(assigned) => Packet::ConnectAck(Box::new(ConnectAck {
            assigned_client_id: assigned.map(Into::into),
            max_packet_size: Some(max_bytes),
            session_expiry_interval_secs: Some(0),
            ..ConnectAck::default()
        })),
        Outgoing::BadCredentials => Packet::ConnectAck(Box::new(ConnectAck {
            reason_code: v5::ConnectAckReason::BadUserNameOrPassword,
            ..ConnectAck::default()
        })),
        Outgoing::Taken { id, exactly_once, unreadable } => {
            let reason_code = if unreadable {
                PublishAckReason::PayloadFormatInvalid
            } else {
                PublishAckReason::Success
            };
            let answer = v5::PublishAck { packet_id: id, reason_code, properties, reason_string };
            if exactly_once { Packet::PublishReceived(answer) } else { Packet::PublishAck(answer) }
        }
        Outgoing::Complete(packet_id) => {
            Packet::PublishComplete(v5::PublishAck2 { packet_id, ..Default::default() })
        }
        Outgoing::CannotSubscribe(packet_id, filters) => {
            let status = vec![v5::SubscribeAckReason::NotAuthorized; filters];
            Packet::SubscribeAck(v5::SubscribeAck { packet_id, properties, reason_string, status })
        }
        Outgoing::Unsubscribed(packet_id, filters) => {
            let status = vec![v5::UnsubscribeAckReason::NoSubscriptionExisted; filters];
            Packet::UnsubscribeAck(v5::UnsubscribeAck {
                packet_id,
                properties,
                reason_string,
                status,
            })
        }
        Outgoing::Pong => Packet::PingResponse,
    }
}
