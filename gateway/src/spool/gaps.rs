//! Counts the readings that had to be dropped, until the server knows of them.

use std::{io, path::Path};

use model::{
    Millis,
    check_in::{Gap, GapCause},
};
use serde::{Deserialize, Serialize};

use super::Record;
use crate::{
    clock::{Clock, random_id},
    kept::Kept,
};

/// A time whose era may not have its repair yet.
type Stamp = (Option<u32>, Millis);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dropped {
    id: u32,
    cause: GapCause,
    first: Stamp,
    last: Stamp,
    readings: u64,
}

#[derive(Debug)]
pub struct Gaps {
    /// At most one for each cause.
    open: Vec<Dropped>,
    saved: Kept<Vec<Dropped>>,
}

impl Gaps {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let saved = Kept::<Vec<Dropped>>::open(folder, "gaps", 4096)?;
        Ok(Self { open: saved.to_vec(), saved })
    }

    /// Returns how many this cause has cost so far.
    pub fn add(&mut self, cause: GapCause, record: &Record) -> u64 {
        let times = || record.readings.iter().map(|reading| (record.era, reading.time));
        let Some((first, last)) = times().min().zip(times().max()) else { return 0 };
        let at = self.open.iter().position(|gap| gap.cause == cause).unwrap_or_else(|| {
            self.open.push(Dropped { id: random_id(), cause, first, last, readings: 0 });
            self.open.len() - 1
        });
        // Times of different eras cannot be compared, but they come in the order of the spool.
        let gap = &mut self.open[at];
        gap.first = if gap.first.0 == first.0 { gap.first.min(first) } else { gap.first };
        gap.last = if gap.last.0 == last.0 { gap.last.max(last) } else { last };
        gap.readings += record.readings.len() as u64;
        gap.readings
    }

    pub fn save(&mut self) -> io::Result<()> {
        self.saved.save(self.open.clone())
    }

    /// Those whose times are settled.
    pub fn to_report(&self, clock: &Clock) -> Vec<Gap> {
        let time = |(era, time): Stamp| match era {
            Some(era) => Some(time + clock.repair(era).ok()?.shift),
            None => Some(time),
        };
        let gap = |&Dropped { id, cause, first, last, readings }: &Dropped| {
            let (a, b) = (time(first)?, time(last)?);
            Some(Gap { id, cause, first: a.min(b), last: a.max(b), readings })
        };
        self.open.iter().filter_map(gap).collect()
    }

    /// One that has grown since stays, and is reported again under its id.
    pub fn reported(&mut self, known: &[Gap]) -> io::Result<()> {
        let is_known = |own: &mut Dropped| {
            known.iter().any(|gap| (gap.id, gap.readings) == (own.id, own.readings))
        };
        if self.open.extract_if(.., is_known).count() > 0 { self.save() } else { Ok(()) }
    }
}
