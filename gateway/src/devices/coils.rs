//! Keeps a line's Modbus coils in step with their sirens.

use std::{io, time::Duration};

use protocols::modbus::{Framing, SetCoil};
use tokio::sync::watch;

use super::{Line, bus::Bus, link::Target};
use crate::{problems::Problems, sirens::Sounding};

/// For a change. Each round sets the coils once more, since a relay forgets when its power fails.
const TRIES: u32 = 3;

#[derive(Debug, Clone)]
pub struct Coil {
    pub siren: String,
    pub address: u8,
    pub coil: u16,
}

pub struct Coils<'a> {
    coils: Vec<(&'a Coil, Problems, Option<bool>)>,
    sounding: watch::Receiver<Sounding>,
}

impl<'a> Coils<'a> {
    pub fn new(line: &'a Line, sounding: watch::Receiver<Sounding>, problems: &Problems) -> Self {
        let entry = |coil: &'a Coil| {
            let name = format!("{} address {} coil {}", line.target, coil.address, coil.coil);
            (coil, problems.of_device(&name), None)
        };
        Self { coils: line.coils.iter().map(entry).collect(), sounding }
    }

    pub async fn changed(&mut self) {
        if self.sounding.changed().await.is_err() {
            std::future::pending().await
        }
    }

    /// Sets those whose siren has changed, or `all`. Returns whether any device answered.
    pub async fn set(&mut self, bus: &mut Bus<'_>, all: bool) -> io::Result<bool> {
        let mut answered = false;
        for (Coil { siren, address, coil }, problems, last) in &mut self.coils {
            let on = self.sounding.borrow().contains_key(siren);
            for _ in 0..if last.replace(on) == Some(on) { all.into() } else { TRIES } {
                let exchange = bus.set_coil(SetCoil { address: *address, coil: *coil, on }).await?;
                match exchange.reply {
                    Some(Ok(_)) => problems.working(),
                    Some(Err(exception)) => problems.failing(exception),
                    None => {
                        problems.failing(exchange.problem.unwrap_or_default());
                        continue;
                    }
                }
                answered = true;
                break;
            }
        }
        Ok(answered)
    }
}

/// What it takes to turn a line's coils off once the line has stopped.
pub struct Wiring(Target, Framing, Duration, Vec<Coil>);

impl Wiring {
    pub fn of(line: &Line) -> Self {
        Self(line.target.clone(), line.framing, line.timeout, line.coils.clone())
    }

    /// Turns off those that are not among `kept`, which nothing would ever turn off again.
    pub async fn release(self, kept: &[Coil]) -> Result<(), String> {
        let Self(target, framing, timeout, mut coils) = self;
        coils.retain(|old| {
            kept.iter().all(|new| (new.address, new.coil) != (old.address, old.coil))
        });
        if coils.is_empty() {
            return Ok(());
        }
        let mut link = target.open().await?;
        let mut bus = Bus::new(&mut *link, &target, framing, timeout);
        for Coil { address, coil, .. } in coils {
            bus.set_coil(SetCoil { address, coil, on: false })
                .await
                .map_err(|error| error.to_string())?;
        }
        Ok(())
    }
}
