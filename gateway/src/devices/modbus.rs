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

pub async fn poll(link: &mut dyn Link, line: &Line, intake: &Intake) -> io::Result<Infallible> {
    let mut devices: Vec<_> = line.devices.iter().map(|device| Polled::new(line, device)).collect();
    let (mut bus, mut rounds) =
        (Bus::new(link, &line.target, line.framing, line.timeout), interval(line.poll));
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        for device in &mut devices {
            match device.skip.checked_sub(1) {
                Some(left) => device.skip = left,
                None => device.ask(&mut bus, line.devices.len() > 1, intake).await?,
            }
        }
        if matches!(line.target, Target::Tcp(_))
            && devices.iter().all(|device| device.silent_rounds >= RECONNECT_AFTER)
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

impl<'a> Polled<'a> {
    fn new(line: &Line, device: &'a Device) -> Self {
        let name = format!("{} address {}", line.target, device.address);
        let (requests, problems) =
            (Request::all_for(&device.profile, device.address as u8), Problems::of(&name));
        Self { device, name, requests, problems, owes_reply: false, silent_rounds: 0, skip: 0 }
    }

    async fn exchange(&self, bus: &mut Bus<'_>, request: &Request) -> io::Result<Option<Reply>> {
        let exchange = bus.exchange(request).await?;
        self.problems.report_all(Vec::from_iter(exchange.problem));
        Ok(exchange.reply)
    }

    async fn ask(&mut self, bus: &mut Bus<'_>, is_shared: bool, intake: &Intake) -> io::Result<()> {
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
        if answered && self.silent_rounds > 0 {
            self.problems.recovered();
        }
        self.silent_rounds = if answered { 0 } else { self.silent_rounds + 1 };
        if is_shared {
            self.skip = self.silent_rounds.saturating_sub(1).min(MAX_SKIPPED);
        }
        intake.keep_unconfirmed(&self.device.station, &self.name, samples).await;
        Ok(())
    }
}
