//! What each pool would hold if seats could be cut into pieces.

use crate::Pool;

#[derive(Debug, Clone, PartialEq)]
pub struct Share {
    pub name: String,
    pub pool: Pool,
    pub held: usize,
    /// What it holds, and what it could start.
    pub wanted: usize,
    pub fair: f64,
}

impl Share {
    /// Whole seats. The margin is for the rounding of [`divide`].
    pub(crate) fn whole(&self) -> usize {
        (self.fair + 1e-6) as usize
    }

    /// Less than it asked for if it wants less, or if the minimums add up to more than there is.
    pub(crate) fn minimum(&self) -> usize {
        usize::from(self.pool.minimum).min(self.whole())
    }
}

/// In proportion to weight, but none gets less than its minimum or more than it wants.
pub(crate) fn divide(shares: &mut [Share], seats: usize) {
    let least = |own: &Share| usize::from(own.pool.minimum).min(own.wanted) as f64;
    let squeeze = (seats as f64 / shares.iter().map(least).sum::<f64>()).min(1.0);
    let at = |own: &Share, level: f64| {
        (level * own.pool.priority.weight()).clamp(squeeze * least(own), own.wanted as f64)
    };
    let (mut low, mut high) = (0.0, 8.0 * seats as f64);
    for _ in 0..50 {
        let middle = f64::midpoint(low, high);
        match shares.iter().map(|own| at(own, middle)).sum::<f64>() <= seats as f64 {
            true => low = middle,
            false => high = middle,
        }
    }
    shares.iter_mut().for_each(|own| own.fair = at(own, low));
}
