//! Asks each device on a Modbus line in turn.
//!
//! A reply does not say which registers it holds, so one that comes after its timeout would pass
//! for the answer to the next request. After a timeout, a device's next answer is therefore thrown
//! away, and the line must fall quiet before it is believed again.

use std::{convert::Infallible, io, time::Duration};

use protocols::{
    hex_preview,
    modbus::{Reply, Request, rtu},
};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, MissedTickBehavior, interval, timeout, timeout_at},
};

use super::{Device, Line, Link, receive};
use crate::{intake::Intake, problems::Problems};

/// More than any reply with an echo before it.
const MAX_HEARD: usize = 4096;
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

struct Bus<'a> {
    link: &'a mut dyn Link,
    line: &'a Line,
}

pub async fn poll(link: &mut dyn Link, line: &Line, intake: &Intake) -> io::Result<Infallible> {
    let mut devices: Vec<_> = line.devices.iter().map(|device| Polled::new(line, device)).collect();
    let (mut bus, mut rounds) = (Bus { link, line }, interval(line.poll));
    rounds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        rounds.tick().await;
        for device in &mut devices {
            match device.skip.checked_sub(1) {
                Some(left) => device.skip = left,
                None => device.ask(&mut bus, intake).await?,
            }
        }
    }
}

impl<'a> Polled<'a> {
    fn new(line: &Line, device: &'a Device) -> Self {
        let name = format!("{} address {}", line.port, device.address);
        let (requests, problems) =
            (Request::all_for(&device.profile, device.address), Problems::of(&name));
        Self { device, name, requests, problems, owes_reply: false, silent_rounds: 0, skip: 0 }
    }

    async fn ask(&mut self, bus: &mut Bus<'_>, intake: &Intake) -> io::Result<()> {
        let (mut samples, mut answered, mut timeouts) = (Vec::new(), false, 0);
        for request in &self.requests {
            let mut reply = bus.exchange(request, &self.problems).await?;
            if self.owes_reply && reply.is_some() {
                bus.wait_for_quiet(bus.line.timeout).await?;
                reply = bus.exchange(request, &self.problems).await?;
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
        if bus.line.devices.len() > 1 {
            self.skip = self.silent_rounds.saturating_sub(1).min(MAX_SKIPPED);
        }
        intake.keep_unconfirmed(&self.device.station, &self.name, samples).await;
        Ok(())
    }
}

impl Bus<'_> {
    /// How long the line takes to carry so many bytes.
    fn time_for(&self, bytes: u32) -> Duration {
        Duration::from_secs(11) * bytes / self.line.baud
    }

    /// Throws away whatever comes until nothing has for `quiet`, or the line proves to be babbling.
    async fn wait_for_quiet(&mut self, quiet: Duration) -> io::Result<()> {
        let give_up = Instant::now() + 4 * self.line.timeout;
        while Instant::now() < give_up
            && let Ok(received) = timeout(quiet, receive(self.link, &mut Vec::new())).await
        {
            received?;
        }
        Ok(())
    }

    /// `None` if no valid reply came in time.
    async fn exchange(
        &mut self,
        request: &Request,
        problems: &Problems,
    ) -> io::Result<Option<Reply>> {
        // Frames must be 3.5 characters apart, and at least 1.75 ms.
        self.wait_for_quiet(self.time_for(4).max(Duration::from_millis(2))).await?;
        let deadline =
            Instant::now() + self.line.timeout + self.time_for(13 + 2 * u32::from(request.count));
        timeout_at(deadline, self.link.write_all(&rtu::request(request))).await??;
        let mut heard = Vec::new();
        while heard.len() < MAX_HEARD
            && let Ok(received) = timeout_at(deadline, receive(self.link, &mut heard)).await
        {
            received?;
            if let Some((reply, before)) = rtu::find_reply(request, &heard) {
                // Many RS-485 adapters add zeros when the line turns round.
                if before.iter().any(|&byte| byte != 0) {
                    problems.report(format_args!(
                        "skipped line noise before a reply ({})",
                        hex_preview(before)
                    ));
                }
                return Ok(Some(reply));
            }
        }
        problems.report(match heard.is_empty() {
            true => format!(
                "no answer within {:?}; check the address, the wiring and the baud rate",
                self.line.timeout
            ),
            false => format!(
                "no valid reply, only {}; check the baud rate, the parity and the wiring",
                hex_preview(&heard)
            ),
        });
        Ok(None)
    }
}
