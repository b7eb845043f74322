//! One client's connection. It takes all the messages that have come, waits for one sync, and then
//! acknowledges them together, so a client may have many in flight.

use std::{
    collections::HashSet,
    num::NonZeroU16,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use futures_util::{FutureExt, SinkExt, StreamExt};
use model::quoted;
use rmqtt_codec::{
    error::DecodeError,
    types::{Publish, QoS},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};
use tokio_util::{codec::Framed, sync::CancellationToken};

use super::{
    Grant,
    listener::Shared,
    packets::{Codec, Connect, Incoming, Outgoing},
};
use crate::intake::Taken;

const CONNECT_WITHIN: Duration = Duration::from_secs(10);
const SEND_WITHIN: Duration = Duration::from_secs(30);
/// For a client that asks for no keep-alive.
const LONGEST_SILENCE: Duration = Duration::from_secs(24 * 3600);
const SLOW_DISK: Duration = Duration::from_secs(1);
const ROUND_PACKETS: usize = 1024;
const ROUND_READINGS: usize = 4096;

struct Session<'a, S> {
    framed: Framed<S, Codec>,
    shared: &'a Shared,
    connect: Connect,
    grant: Grant,
    /// QoS 2 messages that are stored and not yet released.
    unreleased: HashSet<NonZeroU16>,
    readings: Taken,
    replies: Vec<Outgoing>,
}

fn describe(error: DecodeError) -> String {
    match error {
        DecodeError::MaxSizeExceeded { size, max } => {
            format!("a packet of {size} bytes passes the limit of {max}")
        }
        DecodeError::Io(cause) => cause.to_string(),
        other => format!("it does not speak MQTT 3.1.1 or 5 ({other})"),
    }
}

/// An error says why the connection was closed.
pub async fn run(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    shared: &Shared,
) -> Result<(), String> {
    let mut framed =
        Framed::with_capacity(stream, Codec::new(shared.listener.max_packet_bytes), 1024);
    let first = timeout(CONNECT_WITHIN, framed.next()).await.map_err(|_| "it sent no CONNECT")?;
    let connect = match first.transpose().map_err(describe)? {
        Some(Incoming::Connect(connect)) => connect,
        Some(_) => return Err("its first packet was not CONNECT".into()),
        None => return Ok(()),
    };
    let Some(grant) = (shared.listener.access)(&connect.user, &connect.password) else {
        let _ = timeout(SEND_WITHIN, framed.send(Outgoing::BadCredentials)).await;
        return Err(format!(
            "client {} gave a wrong user name or password",
            quoted(&connect.client_id)
        ));
    };

    let (key, replaced) =
        ((grant.name.clone(), connect.client_id.clone()), Arc::new(CancellationToken::new()));
    let assigned = connect
        .client_id
        .is_empty()
        .then(|| format!("airshed-{}", shared.unnamed.fetch_add(1, Ordering::Relaxed)));
    if assigned.is_none()
        && let Some(earlier) =
            shared.connected.lock().unwrap().insert(key.clone(), replaced.clone())
    {
        earlier.cancel();
    }
    let (unreleased, readings, replies) =
        (HashSet::new(), Taken::default(), vec![Outgoing::Welcome(assigned)]);
    let outcome = Session { framed, shared, connect, grant, unreleased, readings, replies }
        .run(&replaced)
        .await;
    let mut connected = shared.connected.lock().unwrap();
    if connected.get(&key).is_some_and(|current| Arc::ptr_eq(current, &replaced)) {
        connected.remove(&key);
    }
    outcome
}

impl<S: AsyncRead + AsyncWrite + Unpin> Session<'_, S> {
    async fn run(mut self, replaced: &CancellationToken) -> Result<(), String> {
        let silence = match self.connect.keep_alive {
            0 => LONGEST_SILENCE,
            seconds => Duration::from_millis(u64::from(seconds) * 1500),
        };
        let mut going_on = Ok(true);
        loop {
            // Messages that came before a bad packet or a goodbye are still kept.
            let settled = self.settle(&mut going_on).await;
            if !going_on? {
                return Ok(());
            }
            settled?;
            let Some(first) =
                replaced.run_until_cancelled(timeout(silence, self.framed.next())).await
            else {
                return Ok(());
            };
            going_on =
                self.take(first.map_err(|_| "it fell silent for longer than its keep-alive")?);
            while going_on == Ok(true)
                && self.has_room()
                && let Some(next) = self.framed.next().now_or_never()
            {
                going_on = self.take(next);
            }
            if (self.shared.listener.access)(&self.connect.user, &self.connect.password).is_none() {
                return Err("its credentials were revoked".into());
            }
        }
    }

    /// Returns whether the connection goes on.
    fn take(&mut self, packet: Option<Result<Incoming, DecodeError>>) -> Result<bool, String> {
        let reply = match packet.transpose().map_err(describe)? {
            None | Some(Incoming::Disconnect) => return Ok(false),
            Some(Incoming::Connect(_) | Incoming::Unexpected) => {
                return Err("it broke the protocol".into());
            }
            Some(Incoming::Publish(publish)) => self.take_message(&publish)?,
            Some(Incoming::Release(id)) => {
                self.unreleased.remove(&id);
                Some(Outgoing::Complete(id))
            }
            Some(Incoming::Subscribe(id, filters)) => Some(Outgoing::CannotSubscribe(id, filters)),
            Some(Incoming::Unsubscribe(id, filters)) => Some(Outgoing::Unsubscribed(id, filters)),
            Some(Incoming::Ping) => Some(Outgoing::Pong),
        };
        self.replies.extend(reply);
        Ok(true)
    }

    fn take_message(&mut self, publish: &Publish) -> Result<Option<Outgoing>, String> {
        let (shared, exactly_once) = (self.shared, publish.qos == QoS::ExactlyOnce);
        let is_repeat = exactly_once
            && publish.dup
            && publish.packet_id.is_some_and(|id| self.unreleased.contains(&id));
        let mut unreadable = false;
        if !is_repeat {
            let (own, now) = (self.grant.station.as_ref(), Some(model::time::now()));
            let sent = (&*publish.topic, &*publish.payload);
            let message = super::decode(&shared.listener.feeds, sent, own, now, &shared.problems);
            // MQTT 3.1.1 can refuse a message only by closing the connection.
            if let Some(own) = own.filter(|&own| {
                message.samples.iter().any(|sample| sample.station.as_ref() != Some(own))
            }) {
                let (user, own, topic) =
                    (quoted(&self.grant.name), quoted(own.as_str()), quoted(&publish.topic));
                return Err(format!(
                    "user {user} may publish only as station {own}, and named another on {topic}"
                ));
            }
            unreadable = message.is_unreadable;
            let device = format!("mqtt {} {}", self.grant.name, message.feed);
            shared.intake.take(message.samples, &device, &mut self.readings);
        }
        let Some(id) = publish.packet_id else { return Ok(None) };
        if exactly_once {
            self.unreleased.insert(id);
        }
        Ok(Some(Outgoing::Taken { id, exactly_once, unreadable }))
    }

    fn has_room(&self) -> bool {
        self.replies.len() < ROUND_PACKETS && self.readings.count() < ROUND_READINGS
    }

    /// Spools the round's readings, and only then answers its packets.
    async fn settle(&mut self, going_on: &mut Result<bool, String>) -> Result<(), String> {
        while self.readings.count() + self.replies.len() > 0 {
            let (readings, count) = (std::mem::take(&mut self.readings), self.replies.len());
            let mut kept = std::pin::pin!(self.shared.intake.keep(readings));
            if timeout(SLOW_DISK, &mut kept).await.is_err() {
                // Later messages are still read, so that they can sound a siren.
                loop {
                    tokio::select! {
                        () = &mut kept => break,
                        next = self.framed.next(), if *going_on == Ok(true) && self.has_room() => *going_on = self.take(next),
                    }
                }
            }
            let send = async {
                for reply in self.replies.drain(..count) {
                    self.framed.feed(reply).await?;
                }
                self.framed.flush().await
            };
            let sent = timeout(SEND_WITHIN, send)
                .await
                .map_err(|_| "it does not read its acknowledgements")?;
            sent.map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
