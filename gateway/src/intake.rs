//! Where every source hands in its samples.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use model::{Millis, Quantity, Reading, StationId, time};
use protocols::Sample;

use crate::spool::Spool;

#[derive(Debug, Clone)]
pub struct Intake {
    spool: Spool,
    stamps: Arc<Mutex<Stamps>>,
}

/// The times that were given out lately.
#[derive(Debug, Default)]
struct Stamps {
    now: Millis,
    given: HashMap<(StationId, Quantity), Millis>,
}

impl Stamps {
    /// Two samples of one series in one millisecond would clash, so the second gets the next.
    fn next(&mut self, now: Millis, station: &StationId, quantity: &Quantity) -> Millis {
        if std::mem::replace(&mut self.now, now) != now {
            // One far ahead is from before the clock was set back.
            self.given.retain(|_, given| (now..now + time::MINUTE).contains(given));
        }
        let given = self.given.entry((station.clone(), quantity.clone()));
        *given.and_modify(|given| *given += 1).or_insert(now)
    }
}

impl Intake {
    pub fn new(spool: Spool) -> Self {
        Self { spool, stamps: Arc::default() }
    }

    /// Makes readings of samples that have their stations. Those with no time get the present one.
    pub fn stamp(&self, samples: Vec<Sample>, device: &str, readings: &mut Vec<Reading>) {
        let (mut stamps, now) = (self.stamps.lock().unwrap(), time::now());
        let device = smol_str::SmolStr::new(device);
        for Sample { station, quantity, time, value, unit, flag } in samples {
            let station = station.expect("a source gives each sample its station");
            let time = time.unwrap_or_else(|| stamps.next(now, &station, &quantity));
            readings.push(Reading {
                station,
                quantity,
                time,
                value,
                unit,
                flag,
                device: device.clone(),
            });
        }
    }

    /// Returns once the readings are on disk. While the disk fails, it waits.
    pub async fn keep(&self, readings: &[Reading]) {
        self.spool.append(readings).await.synced().await;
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
        let mut readings = Vec::new();
        self.stamp(samples, device, &mut readings);
        self.spool.append(&readings).await;
    }
}
