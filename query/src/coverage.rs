use std::ops::Range;

use model::{Millis, time::MINUTE};

/// Counts a bucket's minutes, or its reporting periods, that hold a reading. Times must rise.
///
/// Periods are centred on the series' own beat, taken from its first reading in the bucket. Cut at
/// fixed times, they would put a reading that is a second early in with the one before.
#[derive(Debug, Clone, Copy, Default)]
pub struct Coverage {
    start: Millis,
    end: Millis,
    pub period: Millis,
    first: Millis,
    /// Earlier times lie in a period that is already counted.
    counted_to: Millis,
    held: i64,
}

impl Coverage {
    /// `period` is the series' reporting period.
    #[inline]
    pub fn new(bucket: &Range<Millis>, period: Millis) -> Self {
        Self { start: bucket.start, end: bucket.end, period, first: 0, counted_to: 0, held: 0 }
    }

    /// Takes the first time in each minute that has any.
    #[inline]
    pub fn add_minute(&mut self, time: Millis) {
        if self.period <= MINUTE {
            self.held += 1;
        } else if time >= self.counted_to {
            if self.held == 0 {
                self.first = time;
            }
            let beat = (time - self.first + self.period / 2) / self.period;
            self.counted_to = self.first + beat * self.period + (self.period + 1) / 2;
            self.held += 1;
        }
    }

    /// Only for series that report at least once a minute.
    #[inline]
    pub fn add_minutes(&mut self, count: u32) {
        self.held += i64::from(count);
    }

    pub fn share(&self) -> f64 {
        let Self { start, end, period, first, held, .. } = *self;
        let due = if period <= MINUTE {
            (end - 1) / MINUTE - start / MINUTE + 1
        } else {
            // A beat at the very end may belong to the next bucket, as on a day of 25 hours.
            let beats = (first - start) / period + (end - period / 20 - first).max(0) / period + 1;
            beats.max((end - start) / period)
        };
        held as f64 / due.max(held) as f64
    }
}
