//! Devices that send frames or lines, directly or through radios.

use std::{convert::Infallible, io, sync::Arc, time::Duration};

use protocols::{Decoded, Profile, Sample, StreamDecoder, stream, xbee};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Line,
    link::{Link, Target, receive},
};
use crate::{intake::Intake, problems::Problems};

/// Polls without a reading before that is reported.
const PATIENCE: u32 = 3;
/// Bytes that come this soon after the port opens may be the end of a line.
const MIDWAY: Duration = Duration::from_millis(100);
const MIDWAY_BY_RADIO: Duration = Duration::from_secs(1);
/// A serial server that has restarted never says so: its connection just stays quiet.
const RECONNECT_AFTER: Duration = Duration::from_secs(900);

pub enum Decoder {
    Direct(StreamDecoder),
    Radios(xbee::Network),
}

impl Decoder {
    /// Through a radio base station, every radio is taken to have this profile.
    pub fn new(profile: Arc<Profile>, radio: Option<xbee::Mode>) -> Self {
        match radio {
            Some(mode) => Self::Radios(xbee::Network::new(mode, Some(profile))),
            None => Self::Direct(StreamDecoder::new(profile)),
        }
    }

    fn of(line: &Line) -> Self {
        let Some(mode) = line.radio else {
            return Self::new(line.devices[0].profile.clone(), None);
        };
        let mut network = xbee::Network::new(mode, None);
        line.devices.iter().for_each(|device| {
            network.add(device.address, device.station.clone(), device.profile.clone())
        });
        Self::Radios(network)
    }

    /// `None` marks the end of a recording.
    pub fn push(&mut self, bytes: Option<&[u8]>) -> Decoded {
        let mut out = Decoded::default();
        match (self, bytes) {
            (Self::Direct(decoder), Some(bytes)) => decoder.push(bytes, &mut out),
            (Self::Direct(decoder), None) => decoder.finish(&mut out),
            (Self::Radios(network), Some(bytes)) => network.push(bytes, &mut out),
            (Self::Radios(network), None) => network.finish(&mut out),
        }
        out
    }
}

pub(super) async fn read(
    link: &mut dyn Link,
    line: &Line,
    intake: &Intake,
    problems: &Problems,
) -> io::Result<Infallible> {
    let (device, name, mut decoder) =
        (&line.devices[0], line.target.to_string(), Decoder::of(line));
    let request = stream::request(device.profile.protocol).filter(|_| line.radio.is_none());
    let [opened, mut heard_at] = [Instant::now(); 2];
    let (mut bytes, mut due, mut unanswered) = (Vec::new(), opened, 0);
    loop {
        // A device that pushes its readings never falls due, and so is never asked.
        let Ok(received) = timeout_at(due, receive(link, &mut bytes)).await else {
            if let Some(request) = request {
                timeout(line.timeout, link.write_all(request)).await??;
            }
            if unanswered >= PATIENCE {
                problems.failing(
                    "no readings are coming; check the power, the wiring and the baud rate",
                );
            }
            if matches!(line.target, Target::Tcp(_))
                && heard_at.elapsed() > RECONNECT_AFTER.max(line.poll * PATIENCE)
            {
                return Err(io::ErrorKind::TimedOut.into());
            }
            (due, unanswered) = (Instant::now() + line.poll, unanswered + 1);
            continue;
        };
        received?;
        heard_at = Instant::now();
        match &mut decoder {
            Decoder::Direct(decoder) => decoder.may_begin_midway(opened.elapsed() < MIDWAY),
            Decoder::Radios(network) => {
                network.may_begin_midway(opened.elapsed() < MIDWAY_BY_RADIO)
            }
        }
        let mut decoded = decoder.push(Some(&std::mem::take(&mut bytes)));
        problems.report_all(decoded.problems);
        if !decoded.samples.is_empty() {
            if std::mem::take(&mut unanswered) == 0 {
                due = Instant::now() + line.poll;
            }
            problems.working();
            for device in &line.devices {
                let is_own = |sample: &&mut Sample| {
                    sample.station.as_ref().is_none_or(|own| *own == device.station)
                };
                intake.warmups.flag(line, device, decoded.samples.iter_mut().filter(is_own));
            }
            intake.keep_unconfirmed(&device.station, &name, decoded.samples).await;
        }
    }
}
