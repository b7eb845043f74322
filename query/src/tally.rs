//! The statistics of one bucket, gathered from points and from hourly summaries alike.

use std::ops::Range;

use model::{Millis, Point, decimal::without_noise, time::MINUTE};
use storage::Hour;

use crate::{Ingredient, Statistic, coverage::Coverage};

/// A mean vector shorter than this has no direction.
const CANCELLED: f64 = 1e-9;

/// A mean in which every minute weighs the same, however many values it has.
#[derive(Debug, Clone, Copy, Default)]
struct MeanOfMinutes {
    open_sum: f64,
    open_count: i64,
    sum: f64,
    minutes: i64,
}

impl MeanOfMinutes {
    #[inline]
    fn add(&mut self, value: f64) {
        self.open_sum += value;
        self.open_count += 1;
    }

    #[inline]
    fn close_minute(&mut self) {
        if self.open_count > 0 {
            self.sum += if self.open_count == 1 {
                self.open_sum
            } else {
                self.open_sum / self.open_count as f64
            };
            self.minutes += 1;
            (self.open_sum, self.open_count) = (0.0, 0);
        }
    }

    fn mean(&self) -> f64 {
        self.sum / self.minutes as f64
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct MeanVector {
    east: MeanOfMinutes,
    north: MeanOfMinutes,
}

impl MeanVector {
    fn add(&mut self, degrees: f64, length: f64) {
        let (sine, cosine) = degrees.to_radians().sin_cos();
        self.east.add(length * sine);
        self.north.add(length * cosine);
    }

    fn close_minute(&mut self) {
        self.east.close_minute();
        self.north.close_minute();
    }

    // Inlined, its division would be done ahead for every bucket of every quantity.
    #[inline(never)]
    fn length(&self) -> f64 {
        self.east.mean().hypot(self.north.mean())
    }

    #[inline(never)]
    fn direction(&self) -> f64 {
        direction_of(self.east.mean(), self.north.mean())
    }
}

/// In degrees, or NaN where the directions cancel.
pub fn direction_of(east: f64, north: f64) -> f64 {
    let length = east.hypot(north);
    if length < CANCELLED || length.is_nan() {
        return f64::NAN;
    }
    without_noise(east.atan2(north).to_degrees().rem_euclid(360.0), 360.0) % 360.0
}

/// What a series' values are.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Amount,
    WindSpeed,
    WindDirection,
}

#[derive(Debug)]
pub struct Tally {
    kind: Kind,
    pub count: u64,
    pub over_range: u64,
    min: f64,
    max: f64,
    mean: MeanOfMinutes,
    direction: MeanVector,
    wind: MeanVector,
    coverage: Coverage,
    /// Kept only when a percentile is wanted.
    pub values: Vec<f64>,
}

impl Tally {
    pub fn new(kind: Kind) -> Self {
        let (mean, direction, wind, coverage, values) = Default::default();
        Self {
            kind,
            count: 0,
            over_range: 0,
            min: 0.0,
            max: 0.0,
            mean,
            direction,
            wind,
            coverage,
            values,
        }
    }

    #[inline]
    pub fn begin(&mut self, bucket: &Range<Millis>, reporting_period: Millis) {
        (self.count, self.over_range, self.min, self.max) =
            (0, 0, f64::INFINITY, f64::NEG_INFINITY);
        self.mean = MeanOfMinutes::default();
        if self.kind != Kind::Amount {
            (self.direction, self.wind) = Default::default();
        }
        self.coverage = Coverage::new(bucket, reporting_period);
        self.values.clear();
    }

    /// Call before adding the first value of each minute.
    #[inline]
    pub fn begin_minute(&mut self, time: Millis) {
        self.close_minute();
        self.coverage.add_minute(time);
    }

    #[inline]
    pub fn close_minute(&mut self) {
        self.mean.close_minute();
        if self.kind != Kind::Amount {
            self.direction.close_minute();
            self.wind.close_minute();
        }
    }

    #[inline]
    fn widen(&mut self, min: f64, max: f64) {
        self.min = if min < self.min { min } else { self.min };
        self.max = if max > self.max { max } else { self.max };
    }

    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        self.widen(value, value);
        self.mean.add(value);
        if self.kind == Kind::WindDirection {
            self.direction.add(value, 1.0);
        }
    }

    /// What `begin_minute` and `add` do, for the points before `end`, with the running figures in
    /// registers. All must count, and need no converting. Returns the rest.
    #[inline]
    pub fn add_plain<'a>(
        &mut self,
        points: &'a [Point],
        end: Millis,
        minute_end: &mut Millis,
    ) -> &'a [Point] {
        let (mut mean, mut min, mut max) = (self.mean, self.min, self.max);
        let (mut open_until, mut minutes, mut count) = (*minute_end, 0, 0);
        for &Point { time, value, .. } in points.iter().take_while(|point| point.time < end) {
            if time >= open_until {
                mean.close_minute();
                (open_until, minutes) = (time - time % MINUTE + MINUTE, minutes + 1);
            }
            mean.add(value);
            min = if value < min { value } else { min };
            max = if value > max { value } else { max };
            count += 1;
        }
        (self.mean, self.min, self.max, *minute_end) = (mean, min, max, open_until);
        self.count += count as u64;
        self.coverage.add_minutes(minutes);
        &points[count..]
    }

    /// `partner` is the direction that goes with a speed, or the speed that goes with a direction.
    pub fn add_wind(&mut self, value: f64, partner: f64) {
        match self.kind {
            Kind::WindDirection => self.wind.add(value, partner),
            _ => self.wind.add(partner, value),
        }
    }

    #[inline]
    pub fn add_hour(&mut self, hour: &Hour) {
        self.count += u64::from(hour.count);
        self.widen(hour.min, hour.max);
        self.mean.sum += hour.sum_of_minute_means;
        self.mean.minutes += i64::from(hour.minutes.count_ones());
        self.coverage.add_minutes(hour.minutes.count_ones());
    }

    /// NaN where the statistic has no value. The last minute must have been closed.
    /// Means are left for the caller to round.
    #[inline]
    pub fn value(&mut self, statistic: Statistic) -> f64 {
        match (statistic, self.kind) {
            (Statistic::Mean, Kind::WindDirection) => self.direction.direction(),
            (Statistic::Mean, _) => self.mean.mean(),
            (Statistic::Min, _) => self.min,
            (Statistic::Max, _) => self.max,
            (Statistic::Count, _) => self.count as f64,
            (Statistic::Coverage, _) => self.coverage.share(),
            (Statistic::Resultant, Kind::WindDirection) => self.wind.direction(),
            (Statistic::Resultant, _) => self.wind.length(),
            (Statistic::Percentile(percent), _) => percentile(&mut self.values, percent),
            (Statistic::OverRange, _) => self.over_range as f64,
            (Statistic::Ingredient(ingredient), _) => self.ingredient(ingredient),
        }
    }

    #[inline(never)]
    fn ingredient(&self, ingredient: Ingredient) -> f64 {
        match ingredient {
            Ingredient::Sum => self.mean.sum,
            Ingredient::Minutes => self.mean.minutes as f64,
            Ingredient::East => self.direction.east.sum,
            Ingredient::North => self.direction.north.sum,
            Ingredient::ReportingPeriod => self.coverage.period as f64,
        }
    }
}

/// Interpolates linearly between the two nearest ranks.
#[inline(never)]
fn percentile(values: &mut [f64], percent: f64) -> f64 {
    let rank = percent * (values.len() - 1) as f64 / 100.0;
    let (_, &mut below, higher) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = higher.iter().copied().reduce(f64::min).unwrap_or(below);
    let between = below * (1.0 - rank.fract()) + above * rank.fract();
    if between == below || above == below { below } else { without_noise(between, between) }
}
