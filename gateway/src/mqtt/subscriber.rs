//! Subscribes to a site's own broker. The session is persistent and messages are acknowledged by
//! hand, so the broker holds whatever the spool does not have yet.

use std::time::Duration;

use model::quoted;
use protocols::Feed;
use rumqttc::{
    AsyncClient, Event, EventLoop, MqttOptions, Packet, Publish, QoS, SubscribeFilter,
    SubscribeReasonCode,
};
use tokio::sync::mpsc;

use crate::{
    backoff::Backoff,
    intake::{Intake, Taken},
    problems::Problems,
};

/// Messages between the connection and the spool.
const IN_HAND: usize = 256;
/// MQTT's packet ids allow no more unacknowledged messages than this.
const MAX_UNACKNOWLEDGED: usize = 1 << 16;
/// The client cannot skip a packet past its limit, and the broker would send it again for ever.
/// So it takes far more than we accept, and we refuse the excess ourselves.
const CLIENT_PACKET_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub struct Broker {
    pub options: MqttOptions,
    pub feeds: Vec<Feed>,
    pub max_packet_bytes: usize,
}

/// One connection to a broker.
struct Connection<'a> {
    broker: &'a Broker,
    name: &'a str,
    client: AsyncClient,
    intake: &'a Intake,
    problems: &'a Problems,
}

impl Broker {
    pub(crate) fn name(&self) -> String {
        let (host, port) = self.options.broker_address();
        format!("broker {host}:{port}")
    }

    pub(crate) async fn subscribe(self, intake: Intake, problems: Problems) {
        let (name, mut backoff) = (self.name(), Backoff::default());
        let mut options = self.options.clone();
        options
            .set_clean_session(false)
            .set_manual_acks(true)
            .set_keep_alive(Duration::from_secs(30));
        options.set_max_packet_size(CLIENT_PACKET_BYTES, CLIENT_PACKET_BYTES);
        loop {
            // A new client each time, so that no acknowledgement outlives its connection.
            let (client, events) = AsyncClient::new(options.clone(), MAX_UNACKNOWLEDGED);
            let connection = Connection {
                broker: &self,
                name: &name,
                client,
                intake: &intake,
                problems: &problems,
            };
            let (messages, inbox) = mpsc::channel(IN_HAND);
            let (cause, ()) = tokio::join!(
                connection.receive(events, messages, &mut backoff),
                connection.store(inbox)
            );
            problems.failing(format_args!("no connection, and will keep trying: {cause}"));
            backoff.wait().await;
        }
    }
}

impl Connection<'_> {
    /// Drives the connection until it fails, and returns the cause.
    async fn receive(
        &self,
        mut events: EventLoop,
        messages: mpsc::Sender<Publish>,
        backoff: &mut Backoff,
    ) -> String {
        let feeds = &self.broker.feeds;
        let _ = self.client.try_subscribe_many(
            feeds.iter().map(|feed| SubscribeFilter::new(feed.filter(), QoS::AtLeastOnce)),
        );
        loop {
            match events.poll().await {
                Err(error) => return error.to_string(),
                Ok(Event::Incoming(Packet::Publish(message))) => _ = messages.send(message).await,
                Ok(Event::Incoming(Packet::SubAck(answer))) => {
                    tracing::info!("{}: subscribed", self.name);
                    backoff.succeeded();
                    self.problems.working();
                    for (feed, _) in feeds
                        .iter()
                        .zip(answer.return_codes)
                        .filter(|f| f.1 == SubscribeReasonCode::Failure)
                    {
                        self.problems
                            .report(format_args!("it refuses a subscription to {}", feed.filter()));
                    }
                }
                Ok(_) => {}
            }
        }
    }

    async fn store(&self, mut inbox: mpsc::Receiver<Publish>) {
        let mut messages = Vec::new();
        while inbox.recv_many(&mut messages, IN_HAND).await > 0 {
            let mut readings = Taken::default();
            messages.iter().for_each(|message| self.read(message, &mut readings));
            self.intake.keep(readings).await;
            // If the connection has gone, the broker sends these again.
            messages.drain(..).for_each(|message| _ = self.client.try_ack(&message));
        }
    }

    fn read(&self, Publish { topic, payload, retain, .. }: &Publish, readings: &mut Taken) {
        let limit = self.broker.max_packet_bytes;
        if payload.len() > limit {
            let (topic, size) = (quoted(topic), payload.len());
            return self.problems.report(format_args!(
                "on {topic}: a payload of {size} bytes passes the limit of {limit}"
            ));
        }
        // A retained message may be days old, so the present time must not be put on it.
        let now = (!retain).then(model::time::now);
        let message = super::decode(&self.broker.feeds, (topic, payload), None, now, self.problems);
        self.intake.take(message.samples, &format!("{} {}", self.name, message.feed), readings);
    }
}
