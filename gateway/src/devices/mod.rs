//! Instruments on a serial line or behind a TCP port. Each line has its own task, so a dead one
//! holds up no other.

pub mod bus;
pub mod coils;
pub mod link;
mod modbus;
pub mod stream;
pub mod warmup;

use std::{sync::Arc, time::Duration};

use link::Target;
use model::{Millis, StationId, check_in::Sensor};
use protocols::{Profile, Protocol, modbus::Framing, xbee};

use crate::{backoff::Backoff, intake::Intake, problems::Problems};

#[derive(Debug)]
pub struct Line {
    pub target: Target,
    pub framing: Framing,
    /// Set if the line leads to a radio base station.
    pub radio: Option<xbee::Mode>,
    /// How often each device is asked.
    pub poll: Duration,
    /// How long a device may take to answer.
    pub timeout: Duration,
    /// Modbus devices, radios, or a single one of another kind.
    pub devices: Vec<Device>,
    pub coils: Vec<coils::Coil>,
    /// The uptime at which the gateway began to read it.
    pub since: Millis,
}

#[derive(Debug)]
pub struct Device {
    pub station: StationId,
    pub profile: Arc<Profile>,
    /// On a Modbus line, or of its radio.
    pub address: u64,
}

impl Device {
    pub fn sensors(&self) -> impl Iterator<Item = Sensor> {
        let sensors = self.profile.channels.iter().map(|channel| Sensor {
            station: self.station.clone(),
            quantity: channel.quantity.clone(),
            unit: channel.unit(),
            resolution: channel.resolution,
            detection_limit: channel.detection_limit,
        });
        sensors.filter(|sensor| sensor.resolution.or(sensor.detection_limit).is_some())
    }
}

/// Reads the line for ever, and opens it again whenever it fails.
pub async fn run(line: Line, intake: Intake, problems: Problems) {
    let mut backoff = Backoff::default();
    loop {
        match line.target.open().await {
            Ok(mut link) => {
                let opened = std::time::Instant::now();
                let Err(error) = match line.devices.first().map(|first| first.profile.protocol) {
                    Some(Protocol::Modbus) | None => {
                        modbus::poll(&mut *link, &line, &intake, &problems).await
                    }
                    _ => stream::read(&mut *link, &line, &intake, &problems).await,
                };
                problems.failing(format_args!("lost the line, and will keep trying: {error}"));
                // One that fails as soon as it opens must not be retried at full speed.
                if opened.elapsed() > Duration::from_secs(10) {
                    backoff.succeeded();
                }
            }
            Err(cause) => problems.failing(cause),
        }
        backoff.wait().await;
    }
}
