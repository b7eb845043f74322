//! Where every source hands in its samples.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use model::{Millis, Quantity, Reading, StationId};
use protocols::Sample;

use crate::{
    devices::warmup::Warmups,
    sirens::Thresholds,
    spool::{Record, Spool},
};

#[derive(Debug, Clone)]
pub struct Intake {
    pub spool: Spool,
    pub thresholds: Arc<Thresholds>,
    pub warmups: Arc<Warmups>,
    /// Set where no server's time will come to check it by.
    pub believes_clock: bool,
    stamps: Arc<Mutex<Stamps>>,
}

/// Readings on their way to the spool.
#[derive(Debug, Default)]
pub struct Taken {
    records: Vec<Record>,
    /// One of them crossed a threshold.
    is_urgent: bool,
}

impl Taken {
    pub fn count(&self) -> usize {
        self.records.iter().map(|record| record.readings.len()).sum()
    }

    fn push(&mut self, era: Option<u32>, reading: Reading) {
        match self.records.iter_mut().find(|record| record.era == era) {
            Some(record) => record.readings.push(reading),
            None => self.records.push(Record { era, readings: vec![reading] }),
        }
    }
}

/// The times that were given out lately.
#[derive(Debug, Default)]
struct Stamps {
    era: u32,
    now: Millis,
    latest: Option<Millis>,
    given: HashMap<(StationId, Quantity), Millis>,
}

impl Stamps {
    /// Two samples of one series in one millisecond would clash, so the second gets the next.
    fn next(&mut self, now: Millis, station: &StationId, quantity: &Quantity) -> Millis {
        if std::mem::replace(&mut self.now, now) != now {
            self.given.retain(|_, given| *given >= now);
        }
        let given = self.given.entry((station.clone(), quantity.clone()));
        let time = *given.and_modify(|given| *given += 1).or_insert(now);
        self.latest = self.latest.max(Some(time));
        time
    }
}

impl Intake {
    pub fn new(spool: Spool, thresholds: Arc<Thresholds>) -> Self {
        Self {
            spool,
            thresholds,
            warmups: Arc::default(),
            believes_clock: false,
            stamps: Arc::default(),
        }
    }

    /// Makes readings of samples that have their stations. Those with no time get the present one.
    /// Thresholds are checked here, so that a siren waits for neither the disk nor the link.
    pub fn take(&self, samples: Vec<Sample>, device: &str, taken: &mut Taken) {
        let mut stamps = self.stamps.lock().unwrap();
        let (era, now) = self.spool.clock.stamp(stamps.latest.map(|time| (stamps.era, time)));
        if stamps.era != era {
            *stamps = Stamps { era, ..Stamps::default() };
        }
        let true_now = self.spool.clock.error().map(|error| now - error);
        let device = smol_str::SmolStr::new(device);
        for Sample { station, quantity, time, is_relative, value, unit, flag } in samples {
            let station = station.expect("a source gives each sample its station");
            let era = ((time.is_none() || is_relative) && !self.believes_clock).then_some(era);
            let time = time.unwrap_or_else(|| stamps.next(now, &station, &quantity));
            let reading =
                Reading { station, quantity, time, value, unit, flag, device: device.clone() };
            // While the time is unknown, everything is taken to be live.
            let age = era.and(Some(now)).or(true_now).map_or(0, |now| now.saturating_sub(time));
            taken.is_urgent |= self.thresholds.check(&reading, age);
            taken.push(era, reading);
        }
    }

    /// Returns once the readings are on disk. While the disk fails, it waits.
    pub async fn keep(&self, taken: Taken) {
        self.spool.append(&taken.records, taken.is_urgent).await;
    }

    /// For a source that acknowledges nothing, and must get back to its port.
    pub async fn keep_unconfirmed(
        &self,
        station: &StationId,
        device: &str,
        mut samples: Vec<Sample>,
    ) {
        samples
            .iter_mut()
            .for_each(|sample| _ = sample.station.get_or_insert_with(|| station.clone()));
        let mut taken = Taken::default();
        self.take(samples, device, &mut taken);
        self.spool.append_unconfirmed(&taken.records, taken.is_urgent).await;
    }
}
