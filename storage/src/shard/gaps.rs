//! How often a series usually reports, which coverage is measured against.

use model::{Millis, Point, time::MINUTE};
use serde::{Deserialize, Serialize};

/// How many times each gap has occurred between one minute that holds a reading and the next.
/// Counting minutes, not readings, keeps a burst from outvoting the usual pace.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Gaps(Vec<(u32, u32)>);

impl Gaps {
    /// Adds (`sign` 1) or removes (-1) the gaps that lead from `previous` through `points`,
    /// and moves `previous` to their end.
    pub fn tally(&mut self, previous: &mut Option<Millis>, points: &[Point], sign: i32) {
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
        match self.0.binary_search_by_key(&gap, |entry| entry.0) {
            Ok(at) => match self.0[at].1.saturating_add_signed(by) {
                0 => drop(self.0.remove(at)),
                count => self.0[at].1 = count,
            },
            Err(at) if by > 0 => {
                self.0.reserve_exact(1);
                self.0.insert(at, (gap, by as u32));
            }
            Err(_) => {}
        }
    }

    /// The median gap, and at least a minute.
    pub fn usual(&self) -> Millis {
        let half = self.0.iter().map(|entry| u64::from(entry.1)).sum::<u64>().div_ceil(2);
        let mut seen = 0;
        let median = self.0.iter().find(|entry| {
            seen += u64::from(entry.1);
            seen >= half
        });
        median.map_or(1, |entry| Millis::from(entry.0)) * MINUTE
    }
}
