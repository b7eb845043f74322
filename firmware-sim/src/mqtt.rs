//! Simulated stations that publish Airshed's JSON.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use model::{StationId, time};
use protocols::{Sample, json};
use rumqttc::{AsyncClient, ConnectionError, Event, EventLoop, MqttOptions, Packet, QoS};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep},
};

use crate::{INSTRUMENTS, Site, payload::Payload};

/// Messages in flight at once.
const WINDOW: usize = 64;
/// A day's reports at one every 10 s. A station whose memory is full takes no new readings.
const STATION_MEMORY: usize = 8640;
const RETRY: Duration = Duration::from_millis(500);

/// The MQTT listener or broker to publish to.
#[derive(Debug, Clone)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
}

pub struct Message {
    pub(crate) topic: String,
    pub(crate) payload: Vec<u8>,
}

impl Message {
    pub fn new(station: &StationId, samples: &[Sample]) -> Self {
        // A topic cannot hold wildcards, so such a station is named in the payload alone.
        let (level, named) = match station.as_str().contains(['+', '#']) {
            true => ("-", Some(station)),
            false => (station.as_str(), None),
        };
        Self { topic: format!("airshed/{level}"), payload: json::encode(named, samples) }
    }
}

/// Publishes each message at QoS 1, and again after a reconnection until it is acknowledged.
/// Fails if the endpoint refuses us, or cannot be reached for `patience`.
pub async fn deliver(
    endpoint: &Endpoint,
    client_id: &str,
    mut outbox: mpsc::Receiver<Message>,
    patience: Duration,
) -> Result<(), String> {
    let mut options = MqttOptions::new(client_id, &endpoint.host, endpoint.port);
    options.set_max_packet_size(1024, model::limits::LINE_BYTES).set_inflight(WINDOW as u16);
    if !endpoint.password.is_empty() {
        options.set_credentials(&endpoint.user, &endpoint.password);
    }
    let (mut in_flight, mut connected_at) = (VecDeque::new(), Instant::now());
    loop {
        let (client, events) = AsyncClient::new(options.clone(), WINDOW + 1);
        let session = Session {
            client,
            outbox: &mut outbox,
            in_flight: &mut in_flight,
            heard_at: &mut connected_at,
        };
        match session.run(events).await {
            Ok(()) => return Ok(()),
            Err(error)
                if matches!(error, ConnectionError::ConnectionRefused(_))
                    || connected_at.elapsed() > patience =>
            {
                return Err(format!(
                    "cannot publish to {}:{}: {error}",
                    endpoint.host, endpoint.port
                ));
            }
            Err(_) => sleep(RETRY).await,
        }
    }
}

struct Session<'a> {
    client: AsyncClient,
    outbox: &'a mut mpsc::Receiver<Message>,
    /// Oldest first, which is the order that MQTT acknowledges in.
    in_flight: &'a mut VecDeque<Message>,
    heard_at: &'a mut Instant,
}

impl Session<'_> {
    fn publish(&self, message: &Message) {
        let sent = self.client.try_publish(
            &message.topic,
            QoS::AtLeastOnce,
            false,
            message.payload.clone(),
        );
        sent.expect("the topic is valid, and the client's queue holds a window");
    }

    async fn run(self, mut events: EventLoop) -> Result<(), ConnectionError> {
        self.in_flight.iter().for_each(|message| self.publish(message));
        let mut more_to_come = true;
        loop {
            // Polling is not safe to cancel, so one poll lives on while messages come.
            let mut poll = std::pin::pin!(events.poll());
            let event = loop {
                if !more_to_come && self.in_flight.is_empty() {
                    return Ok(());
                }
                tokio::select! {
                    event = &mut poll => break event?,
                    message = self.outbox.recv(), if more_to_come && self.in_flight.len() < WINDOW => {
                        more_to_come = message.is_some();
                        message.iter().for_each(|message| self.publish(message));
                        self.in_flight.extend(message);
                    }
                }
            };
            *self.heard_at = Instant::now();
            if let Event::Incoming(Packet::PubAck(_)) = event {
                self.in_flight.pop_front();
            }
        }
    }
}

/// Runs one station on its own connection. Returns only to say why it cannot go on.
pub async fn run_station(
    site: Arc<Site>,
    station: usize,
    endpoint: Endpoint,
    payload: Payload,
    every: Duration,
    patience: Duration,
) -> String {
    let id = &site.stations[station].id;
    let (outbox, waiting) = mpsc::channel(STATION_MEMORY);
    let measure = async {
        // Real stations do not report in step.
        sleep(every.mul_f64(station as f64 / site.stations.len() as f64)).await;
        let mut reports = tokio::time::interval(every);
        loop {
            reports.tick().await;
            let now = time::now();
            let now = if every >= Duration::from_secs(2) { now - now % time::SECOND } else { now };
            let sample = |((quantity, ..), value): (&(model::Quantity, f64, f64), f64)| Sample {
                time: Some(now),
                ..Sample::new(quantity.clone(), Some(value), quantity.default_unit())
            };
            let samples: Vec<_> =
                INSTRUMENTS.iter().zip(site.at(now).readings(station)).map(sample).collect();
            for message in payload.messages(id, now, &samples) {
                let _ = outbox.send(message).await;
            }
        }
    };
    let client_id = format!("airshed-sim-{id}");
    tokio::select! {
        () = measure => unreachable!("measuring never ends"),
        outcome = deliver(&endpoint, &client_id, waiting, patience) => outcome.err().unwrap_or_default(),
    }
}
