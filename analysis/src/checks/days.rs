//! Slow faults. Plumes come and go with the wind, so a day's cleanest hours show the sensor's zero.

use std::ops::Range;

use model::{Millis, Quantity, time::DAY};

use super::{Check, Finding, amount, is_weather};
use crate::statistics::{Regression, median, quantile};

const FEWEST_HOURS: usize = 16;
const FEWEST_NEIGHBOURS: usize = 3;
const DRIFT_DAYS: usize = 7;
/// Of a line through the baselines. Seasons and episodes are rougher.
const DRIFT_R_SQUARED: f64 = 0.95;

/// One UTC day of a series, from its hourly means.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Day {
    pub start: Millis,
    /// The 10th percentile.
    pub baseline: f64,
    pub middle: f64,
    pub highest: f64,
}

impl Day {
    /// Those that have enough hours. Both slices go by the hour.
    pub fn all_of(starts: &[Millis], means: &[f64]) -> Vec<Self> {
        let mut means = means;
        let day = |hours: &[Millis]| {
            let own = means.split_off(..hours.len()).filter(|own| own.len() >= FEWEST_HOURS)?;
            let [baseline, middle, highest] =
                [0.1, 0.5, 1.0].map(|share| quantile(own.iter().copied(), share));
            Some(Self { start: hours[0] / DAY * DAY, baseline, middle, highest })
        };
        starts.chunk_by(|a, b| a / DAY == b / DAY).filter_map(day).collect()
    }

    fn period(&self) -> Range<Millis> {
        self.start..self.start + DAY
    }

    /// The same day at the neighbours, if enough have it.
    fn at(&self, neighbours: &[&[Day]]) -> Option<Vec<Day>> {
        let same = |own: &&[Day]| {
            own.binary_search_by_key(&self.start, |day| day.start).ok().map(|at| own[at])
        };
        Some(Vec::from_iter(neighbours.iter().filter_map(same)))
            .filter(|own| own.len() >= FEWEST_NEIGHBOURS)
    }
}

/// An error too small for a visit, in the default unit. `None` for what these checks do not cover.
pub fn tolerance(quantity: &Quantity) -> Option<f64> {
    Some(match quantity.name() {
        "h2s" | "benzene" => 0.005,
        "so2" | "no" | "no2" | "nox" | "o3" => 0.02,
        "voc" => 0.05,
        "nh3" => 0.1,
        "co" | "ch4" | "lel" => 1.0,
        "temperature" => 3.0,
        "pressure" => 5.0,
        "humidity" => 15.0,
        "pm25" | "pm10" => 30.0,
        "co2" => 100.0,
        _ => return None,
    })
}

/// Joins findings that overlap or touch. The last one's evidence stands.
fn joined(findings: impl Iterator<Item = Finding>) -> Vec<Finding> {
    let mut all = Vec::<Finding>::new();
    for mut finding in findings {
        if let Some(earlier) = all.pop_if(|last| last.period.end >= finding.period.start) {
            finding.period.start = earlier.period.start;
        }
        all.push(finding);
    }
    all
}

/// A baseline that moves in a straight line for a week, away from the neighbours'. With no
/// neighbours it must rise, or sink below zero: one that only falls is an episode that is ending.
pub fn drift(days: &[Day], neighbours: &[&[Day]], quantity: &Quantity) -> Vec<Finding> {
    let Some(tolerance) = tolerance(quantity) else { return Vec::new() };
    let week = |week: &[Day]| {
        let theirs = |day: &Day| Some(median(day.at(neighbours)?.iter().map(|own| own.baseline)));
        let theirs: Option<Vec<f64>> = week.iter().map(theirs).collect();
        let pairs = week.iter().enumerate().map(|(at, day)| {
            (
                ((day.start - week[0].start) / DAY) as f64,
                day.baseline - theirs.as_ref().map_or(0.0, |own| own[at]),
            )
        });
        let pairs = Vec::from_iter(pairs);
        let ((days, last), line) = (pairs[DRIFT_DAYS - 1], Regression::of(&pairs)?);
        let (change, spread) =
            (line.slope * days, median(week.iter().map(|own| own.middle - own.baseline)));
        let is_away = change * last > 0.0 && (theirs.is_some() || !is_weather(quantity));
        // Real air that is getting worse also varies more within the day.
        let is_large =
            change.abs() >= tolerance.max(if theirs.is_some() { 0.0 } else { 4.0 * spread });
        (is_away && is_large && line.r_squared >= DRIFT_R_SQUARED && days < 2.0 * DRIFT_DAYS as f64)
            .then(|| {
                let (way, change) = (
                    if change > 0.0 { "rose" } else { "sank" },
                    amount(7.0 * line.slope.abs(), quantity.default_unit()),
                );
                let against = if theirs.is_some() { ", against the neighbours'" } else { "" };
                let evidence = format!("the baseline {way} steadily, by {change} a week{against}");
                Finding {
                    check: Check::Drift,
                    period: week[0].start..week[DRIFT_DAYS - 1].period().end,
                    evidence,
                }
            })
    };
    joined(days.windows(DRIFT_DAYS).filter_map(week))
}

/// A whole day above or below the neighbours, and steadier than a plume would keep it; or a flat
/// day while nearly all of them saw gas.
pub fn disagreements(days: &[Day], neighbours: &[&[Day]], quantity: &Quantity) -> Vec<Finding> {
    let (Some(tolerance), unit) = (tolerance(quantity), quantity.default_unit()) else {
        return Vec::new();
    };
    let day = |day: &Day| {
        let theirs = day.at(neighbours)?;
        let level = |day: &Day| if is_weather(quantity) { day.middle } else { day.baseline };
        let usual = median(theirs.iter().map(level));
        let scatter = median(theirs.iter().map(|own| (level(own) - usual).abs()));
        let (gap, rise) = (level(day) - usual, |day: &Day| day.highest - day.baseline);
        let is_plume = gap > 0.0 && gap < 5.0 * (day.middle - level(day));
        let least_rise = quantile(theirs.iter().map(rise), 0.2);
        let evidence = if gap.abs() > tolerance + 6.0 * scatter && !is_plume {
            let (way, gap) = (if gap > 0.0 { "above" } else { "below" }, amount(gap.abs(), unit));
            format!("all day it read {gap} {way} its {} neighbours", theirs.len())
        } else if !is_weather(quantity)
            && least_rise > 2.0 * tolerance
            && rise(day) < least_rise / 20.0
        {
            format!(
                "it stayed flat all day, while its neighbours rose by {} or more",
                amount(least_rise, unit)
            )
        } else {
            return None;
        };
        Some(Finding { check: Check::Disagreement, period: day.period(), evidence })
    };
    joined(days.iter().filter_map(day))
}
