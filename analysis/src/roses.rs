//! What the air holds, by the direction and the speed of the wind.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    statistics::{Estimate, percentiles, share_of},
    wind::bearing,
};

/// m/s
pub const SPEED_EDGES: [f64; 4] = [2.0, 4.0, 6.0, 8.0];
const LEVEL_PERCENTS: [f64; 4] = [50.0, 75.0, 90.0, 98.0];
/// Samples. A figure from fewer is left out.
const THINNEST_SECTOR: u32 = 10;
const THINNEST_CELL: u32 = 3;
const RINGS: usize = 10;
/// High samples come in runs, and about this many tell as much as one.
const RUN: f64 = 3.0;

/// Three series of the same times, with NaN where one has no value.
#[derive(Debug, Clone, Copy)]
pub struct Samples<'a> {
    pub directions: &'a [f64],
    pub speeds: &'a [f64],
    pub values: &'a [f64],
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Sector {
    /// Degrees, of its middle.
    pub direction: f64,
    /// Samples with the wind from here, whether or not they have a value.
    pub winds: u32,
    /// The wind rose: those samples, in the classes that `speed_edges` part.
    pub by_speed: [u32; 5],
    /// The pollution rose: those with a value, in the classes that `level_edges` part.
    pub by_level: [u32; 5],
    /// Those with a value above the `threshold`.
    pub above: u32,
    /// Their share of those with a value (CPF). Null if there are too few.
    pub probability: Option<Estimate>,
    pub mean: Option<f64>,
    /// The polar plot: the mean in each ring of speed, from the middle. Null if there are too few.
    pub rings: Vec<Option<f64>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Roses {
    pub sectors: Vec<Sector>,
    /// Samples that belong to no sector, since the air was still.
    pub calms: u32,
    pub calm_mean: Option<f64>,
    /// m/s
    pub speed_edges: Vec<f64>,
    /// The values' percentiles 50, 75, 90 and 98. Empty if there are no values.
    pub level_edges: Vec<f64>,
    /// The chosen percentile of the values that have a wind direction.
    pub threshold: Option<f64>,
    /// m/s. The last ring has all higher speeds too.
    pub ring_width: f64,
    /// Degrees that high values come from. Null unless some direction clearly stands out.
    pub points_to: Option<f64>,
}

#[derive(Clone, Copy, Default)]
struct Sum(f64, u32);

impl Sum {
    fn add(&mut self, value: f64) {
        *self = Self(self.0 + value, self.1 + 1);
    }

    fn mean(self, fewest: u32) -> Option<f64> {
        (self.1 >= fewest).then(|| self.0 / f64::from(self.1))
    }
}

#[derive(Clone, Default)]
struct Tally {
    winds: u32,
    by_speed: [u32; 5],
    by_level: [u32; 5],
    above: u32,
    all: Sum,
    rings: [Sum; RINGS],
}

/// The middle of the strongest sector and its neighbours.
fn points_to(sectors: &[Sector]) -> Option<f64> {
    let (count, samples) = (sectors.len(), |own: &Sector| own.by_level.iter().sum::<u32>());
    let share = |of: &[&Sector]| {
        let [above, all] =
            of.iter().fold([0, 0], |sum, own| [sum[0] + own.above, sum[1] + samples(own)]);
        (all >= THINNEST_SECTOR).then(|| share_of(f64::from(above) / RUN, f64::from(all) / RUN))
    };
    let reach = count.div_ceil(36).min(count / 12);
    let around = |at: usize| {
        Vec::from_iter((0..=2 * reach).map(|step| &sectors[(at + count + step - reach) % count]))
    };
    let fans = (0..count).filter_map(|at| Some((at, share(&around(at))?)));
    let (at, best) = fans.max_by(|a, b| a.1.low.total_cmp(&b.1.low))?;
    let usual = share(&Vec::from_iter(sectors))?.value;
    let way = around(at).iter().fold([0.0; 2], |[east, north], own| {
        let (sine, cosine) = own.direction.to_radians().sin_cos();
        let weight = f64::from(own.above) / f64::from(samples(own).max(THINNEST_SECTOR));
        [east + weight * sine, north + weight * cosine]
    });
    (best.low > 1.25 * usual).then(|| bearing(way).round() % 360.0)
}

impl Roses {
    /// The first of the `sectors` is centred on north. A speed below `calm` has no direction.
    pub fn of(samples: Samples, sectors: usize, percentile: f64, calm: f64) -> Self {
        let Samples { directions, speeds, values } = samples;
        let rows = || {
            let all = directions.iter().zip(speeds).zip(values);
            all.map(|((&direction, &speed), &value)| (direction, speed, value))
                .filter(|own| own.0.is_finite() || own.1 < calm)
        };
        let mut known = Vec::with_capacity(values.len());
        known.extend(rows().map(|own| own.2).filter(|own| own.is_finite()));
        let [a, b, c, d] = LEVEL_PERCENTS;
        let [levels @ .., threshold] = percentiles(&mut known, [a, b, c, d, percentile]);
        let mut some_speeds = Vec::from_iter(
            speeds.iter().step_by(speeds.len() / 5000 + 1).copied().filter(|own| own.is_finite()),
        );
        let [strong] = percentiles(&mut some_speeds, [99.0]);
        let ring_width = ((2.0 * strong / RINGS as f64).ceil() / 2.0).max(0.5);

        let (mut tallies, mut calms, mut in_calm) =
            (vec![Tally::default(); sectors], 0, Sum::default());
        for (direction, speed, value) in rows() {
            if speed < calm {
                calms += 1;
                value.is_finite().then(|| in_calm.add(value));
                continue;
            }
            let direction = if (0.0..360.0).contains(&direction) {
                direction
            } else {
                direction.rem_euclid(360.0)
            };
            let at = (direction * sectors as f64 / 360.0 + 0.5) as usize;
            let tally = &mut tallies[if at < sectors { at } else { 0 }];
            tally.winds += 1;
            tally.by_speed[SPEED_EDGES.iter().filter(|&&edge| speed >= edge).count()] +=
                u32::from(speed.is_finite());
            if value.is_finite() {
                tally.by_level[levels.iter().filter(|&&edge| value > edge).count()] += 1;
                tally.above += u32::from(value > threshold);
                tally.all.add(value);
                if speed.is_finite() {
                    tally.rings[((speed / ring_width) as usize).min(RINGS - 1)].add(value);
                }
            }
        }
        let sector = |(at, own): (usize, &Tally)| Sector {
            direction: 360.0 * at as f64 / sectors as f64,
            winds: own.winds,
            by_speed: own.by_speed,
            by_level: own.by_level,
            above: own.above,
            probability: (own.all.1 >= THINNEST_SECTOR).then(|| Estimate {
                value: f64::from(own.above) / f64::from(own.all.1),
                ..share_of(f64::from(own.above) / RUN, f64::from(own.all.1) / RUN)
            }),
            mean: own.all.mean(THINNEST_SECTOR),
            rings: own.rings.iter().map(|ring| ring.mean(THINNEST_CELL)).collect(),
        };
        let sectors = Vec::from_iter(tallies.iter().enumerate().map(sector));
        Self {
            points_to: points_to(&sectors),
            sectors,
            calms,
            calm_mean: in_calm.mean(THINNEST_CELL),
            speed_edges: SPEED_EDGES.into(),
            level_edges: levels.into_iter().filter(|own| own.is_finite()).collect(),
            threshold: Some(threshold).filter(|own| own.is_finite()),
            ring_width,
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;
    use crate::wind::turn;

    fn roses(seed: u64, source: Option<f64>) -> Roses {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut column =
            |most: f64| Vec::from_iter((0..2000).map(|_| random.random_range(0.0..most)));
        let (directions, speeds, mut values) = (column(360.0), column(8.0), column(1.0));
        for (value, &from) in values.iter_mut().zip(&directions) {
            *value += f64::from(source.is_some_and(|own| turn(own, from).abs() < 12.0));
        }
        Roses::of(
            Samples { directions: &directions, speeds: &speeds, values: &values },
            36,
            90.0,
            0.5,
        )
    }

    #[test]
    fn it_points_to_a_source_and_to_nothing_in_noise() {
        for seed in 0..30 {
            let source = 12.0 * seed as f64;
            let found = roses(seed, Some(source));
            assert!(turn(source, found.points_to.unwrap()).abs() <= 6.0, "{seed}");
            assert_eq!(found.calms + found.sectors.iter().map(|own| own.winds).sum::<u32>(), 2000);
            assert_eq!(roses(seed, None).points_to, None, "{seed}");
        }
    }

    #[test]
    fn missing_values_and_thin_sectors_give_no_figure() {
        let (directions, speeds) = ([360.0, 355.0, 4.9, 5.0, f64::NAN], [3.0; 5]);
        let values = [1.0, f64::NAN, 3.0, 4.0, 5.0];
        let found = Roses::of(
            Samples { directions: &directions, speeds: &speeds, values: &values },
            36,
            50.0,
            0.5,
        );
        let north = &found.sectors[0];
        assert_eq!(
            (north.winds, north.by_level.iter().sum::<u32>(), found.threshold),
            (3, 2, Some(3.0))
        );
        assert!(north.probability.is_none() && north.mean.is_none() && found.points_to.is_none());
    }
}
