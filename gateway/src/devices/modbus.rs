//! Asks each device on a Modbus line in turn.
//!
//! A reply does not say which registers it holds, so one that comes after its timeout would pass
//! for the answer to the next request. After a timeout, a device's next answer is therefore thrown
//! away, and the line must fall quiet before it is believed again.

use std::{convert::Infallible, io};

use protocols::modbus::{Reply, Request};
use tokio::time::{MissedTickBehavior, interval};

use super::{
    Device, Line,
    bus::Bus,
    coils::Coils,
    link::{Link, Target},
};
use crate::{intake::Intake, problems::Problems};

/// A TCP connection may be dead without saying so. It is made anew after this many silent rounds.
const RECONNECT_AFTER: u32 = 6;
/// A silent device is skipped for up to this many rounds, since each try costs the others a timeout.
const MAX_SKIPPED: u32 = 8;

struct Polled<'a> {
    device: &'a Device,
    name: String,
    requests: Vec<Request>,
    problems: Problems,
    /// An answer may still be on its way.
    owes_reply: bool,
    silent_rounds: u32,
    skip: u32,
}

pub async fn poll(
    link: &mut dyn Link,
    line: &Line,
    intake: &Intake,
    problems: &Problems,
) -> io::Result<Infallible> {
    let mut devices: Vec<_> =
        line.devices.iter().map(|device| Polled::new(line, device, problems)).collect();
    let mut coils = Coils::new(line, intake.thresholds.sounding(), problems);
    let (mut bus, mut rounds) =
        (Bus::new(link, &line.target, line.framing, line.timeout), interval(line.poll));
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    problems.working();
    let mut silent_rounds = 0;
    loop {
        tokio::select! {
            _ = rounds.tick() => {}
            () = coils.changed() => {
                coils.set(&mut bus, false).await?;
                continue;
            }
        }
        let mut answered = coils.set(&mut bus, true).await?;
        for device in &mut devices {
            match device.skip.checked_sub(1) {
                Some(left) => device.skip = left,
                None => device.ask(&mut bus, line, intake).await?,
            }
            answered |= device.silent_rounds == 0;
            // A siren does not wait for the end of a long round.
            coils.set(&mut bus, false).await?;
        }
        silent_rounds = if answered { 0 } else { silent_rounds + 1 };
        if matches!(line.target, Target::Tcp(_)) && silent_rounds >= RECONNECT_AFTER {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

impl<'a> Polled<'a> {
    fn new(line: &Line, device: &'a Device, problems: &Problems) -> Self {
        let name = format!("{} address {}", line.target, device.address);
        let (requests, problems) =
            (Request::all_for(&device.profile, device.address as u8), problems.of_device(&name));
        Self { device, name, requests, problems, owes_reply: false, silent_rounds: 0, skip: 0 }
    }

    async fn exchange(&self, bus: &mut Bus<'_>, request: &Request) -> io::Result<Option<Reply>> {
        let exchange = bus.exchange(request).await?;
        self.problems.report_all(Vec::from_iter(exchange.problem));
        Ok(exchange.reply)
    }

    async fn ask(&mut self, bus: &mut Bus<'_>, line: &Line, intake: &Intake) -> io::Result<()> {
        let (mut samples, mut answered, mut timeouts) = (Vec::new(), false, 0);
        for request in &self.requests {
            let mut reply = self.exchange(bus, request).await?;
            if self.owes_reply && reply.is_some() {
                bus.wait_for_quiet(bus.timeout).await?;
                reply = self.exchange(bus, request).await?;
            }
            self.owes_reply = reply.is_none();
            answered |= reply.is_some();
            match reply {
                Some(Ok(registers)) => {
                    samples.extend(request.samples(&self.device.profile, &registers))
                }
                Some(Err(exception)) => {
                    self.problems.report(format_args!("register {}: {exception}", request.start))
                }
                None if timeouts == 1 && !answered => break,
                None => timeouts += 1,
            }
        }
        if samples.is_empty() {
            self.problems.set_failing()
        } else {
            self.problems.working()
        }
        intake.warmups.flag(line, self.device, samples.iter_mut());
        self.silent_rounds = if answered { 0 } else { self.silent_rounds + 1 };
        if line.devices.len() > 1 {
            self.skip = self.silent_rounds.saturating_sub(1).min(MAX_SKIPPED);
        }
        intake.keep_unconfirmed(&self.device.station, &self.name, samples).await;
        Ok(())
    }
}
