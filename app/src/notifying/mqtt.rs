//! Publishes JSON at QoS 1, on a connection of its own.

use ipnet::IpNet;
use reqwest::Url;
use rumqttc::{AsyncClient, Event, MqttOptions, Packet, QoS, TlsConfiguration, Transport};

use super::{Channel, Failure, Letter, addresses};

const PACKET_BYTES: usize = 4 << 20;

async fn publish(
    channel: &Channel,
    mut options: MqttOptions,
    letter: &Letter,
) -> Result<(), Failure> {
    options.set_max_packet_size(PACKET_BYTES, PACKET_BYTES);
    if let Some(name) = &channel.username {
        options.set_credentials(name, channel.password.clone().unwrap_or_default());
    }
    let ((client, mut events), payload) =
        (AsyncClient::new(options, 2), serde_json::json!(letter).to_string());
    client
        .try_publish(channel.topic.clone().unwrap_or_default(), QoS::AtLeastOnce, false, payload)
        .map_err(Failure::lasting)?;
    while !matches!(
        events.poll().await.map_err(Failure::passing)?,
        Event::Incoming(Packet::PubAck(_))
    ) {}
    if client.try_disconnect().is_ok() {
        let _it_has_been_delivered = events.poll().await;
    }
    Ok(())
}

pub(super) async fn send(
    channel: &Channel,
    url: &Url,
    letter: &Letter,
    allowed: &[IpNet],
) -> Result<(), Failure> {
    let (is_encrypted, mut outcome) = (url.scheme() == "mqtts", Ok(()));
    for address in addresses::resolve(url, if is_encrypted { 8883 } else { 1883 }, allowed).await? {
        // TLS needs the name. Should that resolve anew, the certificate keeps the message from going astray.
        let host = match address.ip() {
            _ if is_encrypted => addresses::host_of(url).into(),
            std::net::IpAddr::V6(own) => format!("[{own}]"),
            own => own.to_string(),
        };
        let mut options = MqttOptions::new(
            &letter.id[letter.id.len().saturating_sub(23)..],
            host,
            address.port(),
        );
        if is_encrypted {
            let tls = gateway::tls::client(
                channel.authority.as_deref().map(str::as_bytes),
                model::time::now,
            );
            options.set_transport(Transport::Tls(TlsConfiguration::Rustls(
                tls.map_err(Failure::lasting)?.into(),
            )));
        }
        outcome = publish(channel, options, letter).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}
