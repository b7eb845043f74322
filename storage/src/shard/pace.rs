//! How often a series usually reports, which coverage is measured against.

use model::{
    Millis, Point,
    time::{MINUTE, SECOND},
};
use serde::{Deserialize, Serialize};

/// How many times each gap has occurred before a minute's first reading. Taking only one gap a
/// minute keeps a burst from outvoting the usual pace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pace {
    /// Seconds, and how many times, by rising seconds.
    gaps: Vec<(u32, u32)>,
    /// The latest time that has been tallied, or 0.
    until: Millis,
}

/// Coarser for longer gaps, which keeps the tally short. Anything up to about a minute is one.
#[inline]
fn rounded_seconds(gap: Millis) -> i64 {
    match (gap + SECOND / 2) / SECOND {
        ..=61 => 60,
        // Jitter must not turn a round period into 299 s.
        seconds @ ..=300 if (seconds + 2) % 30 <= 4 => (seconds + 2) / 30 * 30,
        seconds @ ..=300 => seconds,
        seconds @ ..=3600 => (seconds + 5) / 10 * 10,
        seconds => (seconds + 30) / 60 * 60,
    }
}

impl Pace {
    /// Whether a point at this time would fall among those that are tallied.
    pub fn has_passed(&self, time: Millis) -> bool {
        time <= self.until
    }

    /// Adds the gaps of the next `points` of a run, whose previous ones ended at `previous`. A run
    /// that starts after all that is tallied brings the gap from there too.
    pub fn add(&mut self, previous: &mut Option<Millis>, points: &[Point]) {
        if previous.is_none()
            && points.first().is_some_and(|first| (1..first.time).contains(&self.until))
        {
            *previous = Some(self.until);
        }
        self.tally(previous, points, 1);
        self.until = self.until.max(previous.unwrap_or(0));
    }

    /// Takes back the gaps of points that are about to be added again, merged with others.
    pub fn remove(&mut self, previous: &mut Option<Millis>, points: &[Point]) {
        self.tally(previous, points, -1);
    }

    fn tally(&mut self, previous: &mut Option<Millis>, points: &[Point], sign: i32) {
        let Some(first) = points.first() else { return };
        let mut last = previous.unwrap_or(first.time);
        let (mut gap, mut repeats, mut minute_end) = (0, 0, last - last % MINUTE + MINUTE);
        for point in points {
            if point.time >= minute_end {
                let step = rounded_seconds(point.time - last);
                if step != gap {
                    self.change(gap, repeats * sign);
                    (gap, repeats) = (step, 0);
                }
                repeats += 1;
                minute_end = point.time - point.time % MINUTE + MINUTE;
            }
            last = point.time;
        }
        self.change(gap, repeats * sign);
        *previous = points.last().map(|point| point.time);
    }

    fn change(&mut self, gap: i64, by: i32) {
        let gap = gap as u32;
        match self.gaps.binary_search_by_key(&gap, |entry| entry.0) {
            Ok(at) => match self.gaps[at].1.saturating_add_signed(by) {
                0 => drop(self.gaps.remove(at)),
                count => self.gaps[at].1 = count,
            },
            Err(at) if by > 0 => {
                self.gaps.reserve_exact(1);
                self.gaps.insert(at, (gap, by as u32));
            }
            Err(_) => {}
        }
    }

    /// The median gap, and at least a minute.
    pub fn usual(&self) -> Millis {
        let half = self.gaps.iter().map(|entry| u64::from(entry.1)).sum::<u64>().div_ceil(2);
        let mut seen = 0;
        let median = self.gaps.iter().find(|entry| {
            seen += u64::from(entry.1);
            seen >= half
        });
        median.map_or(MINUTE, |entry| Millis::from(entry.0) * SECOND)
    }
}
