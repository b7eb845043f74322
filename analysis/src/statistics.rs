//! Small pieces that several methods share.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Standard deviations on each side of a normal distribution's middle.
pub const NINETY_PERCENT: f64 = 1.645;

/// With its interval, which is one of 90% unless its place says otherwise.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    /// One that may be out by this factor, either way.
    pub fn within(value: f64, factor: f64) -> Self {
        Self { value, low: value / factor, high: value * factor }
    }

    /// `change` must only rise, or only fall.
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        let [value, one, other] = [self.value, self.low, self.high].map(change);
        Self { value, low: one.min(other), high: one.max(other) }
    }

    pub fn times(self, factor: f64) -> Self {
        self.map(|own| own * factor)
    }
}

/// Wilson's interval.
pub fn share_of(some: f64, all: f64) -> Estimate {
    let (value, z) = (some / all, NINETY_PERCENT);
    let [low, high] = [-z, z].map(|side| {
        (some + z * z / 2.0 + side * (some * (1.0 - value) + z * z / 4.0).sqrt()) / (all + z * z)
    });
    Estimate { value, low: low.clamp(0.0, value), high: high.clamp(value, 1.0) }
}

/// The factor by which neighbours being alike raises the variance of a series' sum.
pub fn persistence(values: &[f64]) -> f64 {
    let pairs = Vec::from_iter(values.windows(2).map(|own| (own[0], own[1])));
    let likeness = Regression::of(&pairs).map_or(0.0, |own| own.slope.clamp(0.0, 0.9));
    (1.0 + likeness) / (1.0 - likeness)
}

/// Interpolated, as in queries. NaN if there are no values, whose order is lost.
pub fn percentiles<const N: usize>(values: &mut [f64], percents: [f64; N]) -> [f64; N] {
    let Some(last) = values.len().checked_sub(1) else { return [f64::NAN; N] };
    // Those from `parted` on are no less than the rest, so a higher percentile need only look there.
    let mut parted = 0;
    percents.map(|percent| {
        let place = percent / 100.0 * last as f64;
        let (rank, start) = (place as usize, if place as usize >= parted { parted } else { 0 });
        let (_, &mut value, above) =
            values[start..].select_nth_unstable_by(rank - start, f64::total_cmp);
        parted = rank;
        value + place.fract() * (above.iter().copied().reduce(f64::min).unwrap_or(value) - value)
    })
}

/// NaN if there are none.
pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.into_iter().fold((0.0, 0.0), |(sum, count), own| (sum + own, count + 1.0));
    sum / count
}

/// The value nearest to a share of the way from the lowest to the highest. NaN if there are none.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut values = Vec::from_iter(values);
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// A least-squares line.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Regression {
    pub slope: f64,
    pub intercept: f64,
    pub r_squared: f64,
}

impl Regression {
    /// Of `(x, y)`. `None` unless both vary.
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let varies =
            |part: fn(&(f64, f64)) -> f64| pairs.iter().any(|own| part(own) != part(&pairs[0]));
        let (mean_x, mean_y) =
            (mean(pairs.iter().map(|own| own.0)), mean(pairs.iter().map(|own| own.1)));
        let moment = |term: fn(f64, f64) -> f64| {
            mean(pairs.iter().map(|(x, y)| term(x - mean_x, y - mean_y)))
        };
        let (xx, xy, yy) = (moment(|x, _| x * x), moment(|x, y| x * y), moment(|_, y| y * y));
        (varies(|own| own.0) && varies(|own| own.1)).then(|| Self {
            slope: xy / xx,
            intercept: mean_y - xy / xx * mean_x,
            r_squared: (xy * xy / (xx * yy)).min(1.0),
        })
    }
}
