//! Where a year's total is heading.

use crate::statistics::{Estimate, NINETY_PERCENT, mean, persistence};

/// Days, to tell a pace from.
pub const FEWEST_DAYS: usize = 7;
/// Of the pace, as a standard deviation: how far the seasons that it has not seen may differ.
const UNSEEN_SEASONS: f64 = 0.25;

/// The sum of `days` more days that go like the `past` ones, none of which is negative.
pub fn ahead(past: &[f64], days: f64) -> Option<Estimate> {
    let (count, pace) = (past.len() as f64, mean(past.iter().copied()));
    let of_a_day = mean(past.iter().map(|own| (own - pace).powi(2))) * persistence(past);
    let of_seasons = (pace * days * UNSEEN_SEASONS * (1.0 - count / 365.0).max(0.0)).powi(2);
    // The days vary, and the pace itself is not known exactly.
    let reach = NINETY_PERCENT * (of_a_day * (days + days * days / count) + of_seasons).sqrt();
    let value = pace * days;
    (past.len() >= FEWEST_DAYS).then_some(Estimate {
        value,
        low: (value - reach).max(value.min(0.0)),
        high: value + reach,
    })
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn nine_in_ten_totals_fall_inside() {
        let holds = |seed: &u64| {
            let (mut random, mut level) = (Xoshiro256PlusPlus::seed_from_u64(*seed), 2.5);
            let days = Vec::from_iter((0..565).map(|_| {
                level = 0.6 * level + random.random_range(0.0..2.0);
                level
            }));
            assert!(ahead(&days[..6], 200.0).is_none());
            let total = ahead(&days[..365], 200.0).unwrap();
            (total.low..total.high).contains(&days[365..].iter().sum())
        };
        let held = (0..400).filter(holds).count();
        assert!((340..=380).contains(&held), "{held}");
    }
}
