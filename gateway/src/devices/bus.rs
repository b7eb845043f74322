//! One Modbus request at a time.

use std::{io, time::Duration};

use protocols::{
    hex_preview,
    modbus::{Framing, Reply, Request, SetCoil},
    stream::dgs,
};
use tokio::{
    io::AsyncWriteExt,
    time::{Instant, timeout, timeout_at},
};

use super::link::{Link, Target, receive};

/// More than any reply with an echo before it.
const MAX_HEARD: usize = 4096;
const DGS_ANSWERS_WITHIN: Duration = Duration::from_millis(1200);

pub struct Bus<'a> {
    link: &'a mut dyn Link,
    target: &'a Target,
    framing: Framing,
    pub timeout: Duration,
    transaction: u16,
    may_have_dgs: bool,
}

pub struct Exchange {
    pub sent: Vec<u8>,
    pub heard: Vec<u8>,
    /// `None` if no valid one came in time.
    pub reply: Option<Reply>,
    pub problem: Option<String>,
}

impl<'a> Bus<'a> {
    pub fn new(
        link: &'a mut dyn Link,
        target: &'a Target,
        framing: Framing,
        timeout: Duration,
    ) -> Self {
        Self { link, target, framing, timeout, transaction: 0, may_have_dgs: true }
    }

    /// Throws away whatever comes until nothing has for `quiet`, or the line proves to be babbling.
    pub async fn wait_for_quiet(&mut self, quiet: Duration) -> io::Result<()> {
        let give_up = Instant::now() + 4 * self.timeout;
        while Instant::now() < give_up
            && let Ok(received) = timeout(quiet, receive(self.link, &mut Vec::new())).await
        {
            received?;
        }
        Ok(())
    }

    /// Fails if a SPEC DGS answers its harmless read, since Modbus requests could recalibrate it.
    pub async fn rule_out_dgs(&mut self) -> io::Result<()> {
        let mut heard = Vec::new();
        for _wake_and_read in 0..2 {
            let deadline = Instant::now() + DGS_ANSWERS_WITHIN;
            timeout_at(deadline, self.link.write_all(dgs::READ)).await??;
            while heard.len() < MAX_HEARD
                && let Ok(received) = timeout_at(deadline, receive(self.link, &mut heard)).await
            {
                received?;
            }
        }
        self.may_have_dgs = dgs::has_reading(&heard);
        match self.may_have_dgs {
            true => Err(io::Error::other(
                "a SPEC DGS is on this line, and Modbus requests could recalibrate it; use the profile spec-dgs",
            )),
            false => Ok(()),
        }
    }

    pub async fn exchange(&mut self, request: &Request) -> io::Result<Exchange> {
        self.transaction = self.transaction.wrapping_add(1);
        let (framing, transaction) = (self.framing, self.transaction);
        let sent = framing.request(request, transaction);
        self.ask(sent, request.count, |heard| framing.find_reply(request, transaction, heard)).await
    }

    pub async fn set_coil(&mut self, set: SetCoil) -> io::Result<Exchange> {
        self.transaction = self.transaction.wrapping_add(1);
        let (framing, transaction) = (self.framing, self.transaction);
        let sent = set.frame(framing, transaction);
        let exchange = self.ask(sent, 2, |heard| set.find_reply(framing, transaction, heard)).await;
        // That may have been the adapter's echo, with the device's reply still to come.
        self.wait_for_quiet(self.target.time_for(40)).await?;
        exchange
    }

    /// `find` gives the reply in what has been heard, and the bytes before it.
    async fn ask(
        &mut self,
        sent: Vec<u8>,
        registers: u16,
        find: impl Fn(&[u8]) -> Option<(Reply, &[u8])>,
    ) -> io::Result<Exchange> {
        if self.framing == Framing::Rtu {
            if self.may_have_dgs && dgs::could_be_calibrated_by(&sent) {
                self.rule_out_dgs().await?;
            }
            // Frames must be 3.5 characters apart, and at least 1.75 ms.
            self.wait_for_quiet(self.target.time_for(4).max(Duration::from_millis(2))).await?;
        }
        let deadline =
            Instant::now() + self.timeout + self.target.time_for(13 + 2 * u32::from(registers));
        timeout_at(deadline, self.link.write_all(&sent)).await??;
        let mut heard = Vec::new();
        while heard.len() < MAX_HEARD
            && let Ok(received) = timeout_at(deadline, receive(self.link, &mut heard)).await
        {
            received?;
            if let Some((reply, before)) = find(&heard) {
                self.may_have_dgs = false;
                // Many RS-485 adapters add zeros when the line turns round.
                let noise = before.iter().any(|&byte| byte != 0).then(|| hex_preview(before));
                let problem = noise.map(|noise| format!("skipped bytes before a reply ({noise})"));
                return Ok(Exchange { sent, heard, reply: Some(reply), problem });
            }
        }
        let problem = match heard.is_empty() {
            true => format!(
                "no answer within {:?}; check the address, the wiring, and the baud rate or framing",
                self.timeout
            ),
            false => format!(
                "no valid reply, only {}; check the baud rate, the parity and the wiring",
                hex_preview(&heard)
            ),
        };
        Ok(Exchange { sent, heard, reply: None, problem: Some(problem) })
    }
}
