//! How often a series usually reports, which coverage is measured against.

use model::{Millis, Point, time::MINUTE};
use serde::{Deserialize, Serialize};

/// How many times each gap has occurred between one minute that holds a reading and the next.
/// Counting minutes, not readings, keeps a burst from outvoting the usual pace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Pace {
    /// Minutes, and how many times, by rising minutes.
    gaps: Vec<(u32, u32)>,
    /// The latest time that has been tallied, or 0.
    until: Millis,
}

impl Pace {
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
        let mut minute = previous.unwrap_or(first.time) / MINUTE;
        let (mut gap, mut repeats) = (0, 0);
        for point in points {
            let step = point.time / MINUTE - minute;
            if step <= 0 {
                continue;
            }
            if step != gap {
                self.change(gap, repeats * sign);
                (gap, repeats) = (step, 0);
            }
            repeats += 1;
            minute += step;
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
        median.map_or(1, |entry| Millis::from(entry.0)) * MINUTE
    }
}
