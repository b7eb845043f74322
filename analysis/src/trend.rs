//! Whether a series rises or falls: the median of the slopes between its points (Theil and Sen).

use crate::statistics::{Estimate, NINETY_PERCENT, mean, median, persistence, quantile};

const FEWEST_POINTS: usize = 10;

#[derive(Debug, Clone, Copy)]
pub struct Point {
    pub time: f64,
    pub value: f64,
    /// Only points of one season are compared, so that a cycle is not taken for a trend.
    pub season: u8,
}

/// The slope, and the line's value at time 0. `points` are in order.
pub fn line(points: &[Point]) -> Option<(Estimate, f64)> {
    let mut seasons = points.to_vec();
    seasons.sort_by_key(|own| own.season);
    let seasons = Vec::from_iter(seasons.chunk_by(|a, b| a.season == b.season));
    let (mut slopes, mut variance) = (Vec::new(), 0.0);
    for season in &seasons {
        for (at, later) in season.iter().enumerate() {
            slopes.extend(
                season[..at].iter().map(|own| (later.value - own.value) / (later.time - own.time)),
            );
        }
        let count = season.len() as f64;
        variance += count * (count - 1.0) * (2.0 * count + 5.0) / 18.0;
    }
    if points.len().min(slopes.len()) < FEWEST_POINTS {
        return None;
    }
    let slope = median(slopes.iter().copied());
    let level = |own: &Point| own.value - slope * own.time;
    let mut usual = [0.0; 256];
    seasons.iter().for_each(|own| usual[usize::from(own[0].season)] = mean(own.iter().map(level)));
    let rest = Vec::from_iter(points.iter().map(|own| level(own) - usual[usize::from(own.season)]));
    // Kendall's variance gives the ranks of the interval's ends.
    let reach = NINETY_PERCENT * (variance * persistence(&rest)).sqrt() / (2 * slopes.len()) as f64;
    let [low, high] = [0.5 - reach, 0.5 + reach]
        .map(|share| quantile(slopes.iter().copied(), share.clamp(0.0, 1.0)));
    Some((Estimate { value: slope, low, high }, median(points.iter().map(level))))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn its_interval_holds_the_slope_under_seasons_and_slow_noise() {
        let holds = |seed: &u64| {
            let (mut random, mut noise) = (Xoshiro256PlusPlus::seed_from_u64(*seed), 0.0);
            let points = Vec::from_iter((0..96u8).map(|month| {
                noise = 0.5 * noise + random.random_range(-1.0..1.0);
                let (time, season) = (f64::from(month) / 12.0, month % 12);
                Point { time, value: 0.3 * time + f64::from(season) + noise, season }
            }));
            assert!(line(&points[..9]).is_none());
            let (slope, _) = line(&points).unwrap();
            assert!(slope.low > 0.0);
            (slope.low..slope.high).contains(&0.3)
        };
        let held = (0..200).filter(holds).count();
        assert!((166..=194).contains(&held), "{held}");
    }
}
