//! Instruments on a serial line or behind a TCP port. Each line has its own task, so a dead one
//! holds up no other.

pub mod bus;
pub mod link;
mod modbus;
pub mod stream;

use std::{sync::Arc, time::Duration};

use link::Target;
use model::StationId;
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
}

#[derive(Debug)]
pub struct Device {
    pub station: StationId,
    pub profile: Arc<Profile>,
    /// On a Modbus line, or of its radio.
    pub address: u64,
}

/// Reads the line for ever, and opens it again whenever it fails.
pub async fn run(line: Line, intake: Intake) {
    let (problems, mut backoff) = (Problems::of(line.target.to_string()), Backoff::default());
    loop {
        match line.target.open().await {
            Ok(mut link) => {
                let opened = std::time::Instant::now();
                let Err(error) = match line.devices[0].profile.protocol {
                    Protocol::Modbus => modbus::poll(&mut *link, &line, &intake).await,
                    _ => stream::read(&mut *link, &line, &intake, &problems).await,
                };
                problems.report(format_args!("lost the line, and will keep trying: {error}"));
                // One that fails as soon as it opens must not be retried at full speed.
                if opened.elapsed() > Duration::from_secs(10) {
                    backoff.succeeded();
                }
            }
            Err(cause) => problems.report(cause),
        }
        backoff.wait().await;
    }
}
