use std::ops::Range;

use model::{Millis, time::MINUTE};

/// Counts a bucket's reporting periods that hold a reading. Minutes must come in order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Coverage {
    /// All in minutes, since the epoch or from `first`.
    first: i64,
    length: i64,
    period: i64,
    /// Minutes before this lie in a period that is already counted.
    counted_to: i64,
    held: i64,
}

impl Coverage {
    /// `period` is the series' reporting period.
    #[inline]
    pub fn new(bucket: &Range<Millis>, period: Millis) -> Self {
        let first = bucket.start / MINUTE;
        let length = (bucket.end + MINUTE - 1) / MINUTE - first;
        Self { first, length, period: (period + MINUTE - 1) / MINUTE, counted_to: 0, held: 0 }
    }

    #[inline]
    pub fn add_minute(&mut self, time: Millis) {
        let minute = time / MINUTE - self.first;
        if self.period <= 1 {
            self.held += 1;
        } else if minute >= self.counted_to {
            self.held += 1;
            self.counted_to = (minute / self.period + 1) * self.period;
        }
    }

    /// Bit n of `minutes` stands for the nth minute from `start`.
    #[inline]
    pub fn add_minutes(&mut self, start: Millis, minutes: u64) {
        if self.period <= 1 {
            self.held += i64::from(minutes.count_ones());
        } else {
            let held = (0..60).filter(|minute| minutes >> minute & 1 == 1);
            held.for_each(|minute| self.add_minute(start + minute * MINUTE));
        }
    }

    /// A part period at the bucket's end is not held against the series.
    pub fn share(&self) -> f64 {
        let periods = (self.length / self.period.max(1)).max(1);
        (self.held as f64 / periods as f64).min(1.0)
    }
}
