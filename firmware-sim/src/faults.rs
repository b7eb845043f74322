//! What goes wrong with gas sensors. Each station may have one fault in each fortnight.

use std::ops::Range;

use model::{
    Millis,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use rand::RngExt;

use crate::weather::random;

pub const FORTNIGHT: Millis = 14 * DAY;
const BETWEEN_SPIKES: Millis = 7 * HOUR;
/// It catches one reading of a station that reports every 10 s or every minute.
const SPIKE: Millis = 10 * SECOND;
/// Of VOC, NH3 and H2S, in ppm: about the smallest error that would matter.
const ERRORS: [f64; 3] = [0.1, 0.2, 0.01];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// It repeats the reading that it had at the start.
    Stuck,
    /// A loose contact gives a wild reading now and then.
    Spikes,
    /// Its zero moves steadily, until it is serviced.
    Drift,
    /// Its zero is wrong.
    Offset,
    /// Its inlet is blocked, so it shows clean air.
    Deaf,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// Its position among the [instruments](crate::INSTRUMENTS).
    pub gas: usize,
    pub period: Range<Millis>,
    /// In ppm, and of either sign.
    size: f64,
}

impl Fault {
    /// That of the fortnight which holds `time`. `share` of the stations have one.
    pub(crate) fn of(seed: u64, station: usize, time: Millis, share: f64) -> Option<Self> {
        let mut random = random(seed, 1_000_000 + station as u64, time / FORTNIGHT);
        if !random.random_bool(share) {
            return None;
        }
        let (kind, hours) = [
            (FaultKind::Stuck, 3..36),
            (FaultKind::Spikes, 24..72),
            (FaultKind::Drift, 216..312),
            (FaultKind::Offset, 48..120),
            (FaultKind::Deaf, 72..168),
        ][random.random_range(0..5)]
        .clone();
        let (gas, length) =
            (random.random_range(0..ERRORS.len()), random.random_range(hours) * HOUR);
        let start = time / FORTNIGHT * FORTNIGHT
            + random.random_range(0..FORTNIGHT - length) / MINUTE * MINUTE;
        let size = ERRORS[gas]
            * random.random_range(1.0..4.0)
            * if random.random_bool(0.7) { 1.0 } else { -1.0 };
        Some(Self { kind, gas, period: start..start + length, size })
    }

    /// What the sensor takes the air to hold, before its noise.
    pub(crate) fn distort(&self, time: Millis, truth: f64, background: f64) -> f64 {
        let elapsed = time - self.period.start;
        match self.kind {
            FaultKind::Spikes if elapsed % BETWEEN_SPIKES < SPIKE => truth + 100.0 * self.size,
            FaultKind::Drift => truth + self.size * elapsed as f64 / (7 * DAY) as f64,
            FaultKind::Offset => truth + self.size,
            FaultKind::Deaf => background,
            FaultKind::Stuck | FaultKind::Spikes => truth,
        }
    }
}
