//! What the known sources gave off in a year, fitted week by week, and what a cut would change.

use std::collections::BTreeMap;

use analysis::{
    sources::{LEAST_EXPLAINED, uncertainty},
    statistics::Estimate,
};
use model::{Millis, Quantity, StationId, time::HOUR};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Standing, Year, field::Field, targets::COMPLETE};
use crate::{App, Caller, Position, Result, compute};

/// With more, a year's fit is a job.
pub const MOST_SOURCES_AT_ONCE: usize = 12;
const WEEK_HOURS: usize = 168;
/// With enough wind, in a week and in all.
const FEWEST_HOURS: [usize; 2] = [12, 72];
/// Of all gas above the background. A weaker source cannot be told from the others' errors.
const FAINTEST_SHARE: f64 = 0.02;

pub const ASSUMPTIONS: [&str; 2] = [
    "Every tonnage from readings is an estimate. Each week, the known sources' steady rates are fitted to the stations' hourly means, and gas from an unknown source is put down to them.",
    "Calm hours and gaps are taken to be like the rest, and the months ahead like the last twelve. The 90% intervals allow for the model's own error, of about a factor of 2.",
];

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Cut {
    /// Its id.
    pub source: String,
    /// From 0 to 100.
    pub percent: f64,
}

/// At one station, over the year so far, in mg/m³.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CutEffect {
    pub station: String,
    pub mean: f64,
    pub mean_after: f64,
    pub highest_hour: f64,
    pub highest_hour_after: f64,
}

#[derive(Debug, Clone, Copy)]
struct Week {
    start: Millis,
    /// Its rate is the one over the other.
    gas: f64,
    reach: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Emitted {
    /// Tonnes.
    pub so_far: Option<Estimate>,
    pub year_end: Option<Estimate>,
    /// Times, with the tonnes until each.
    pub course: Vec<(Millis, f64)>,
}

#[derive(Debug, Default)]
pub struct Emissions {
    pub cannot_tell: Option<&'static str>,
    /// The estimates are then only the pace of the weeks that were read, and settle nothing.
    pub shortage: Option<&'static str>,
    weeks: BTreeMap<String, Vec<Week>>,
    /// Above the background, in all.
    gas: f64,
    pub effects: BTreeMap<StationId, CutEffect>,
}

fn rate<'a>(weeks: impl Iterator<Item = &'a Week>) -> Option<f64> {
    let (gas, reach) = weeks.fold((0.0, 0.0), |sum, own| (sum.0 + own.gas, sum.1 + own.reach));
    (reach > 0.0).then(|| gas / reach)
}

impl Emissions {
    pub fn standing(&self, emitted: &Emitted, most: Option<f64>) -> Standing {
        Standing::below(emitted.year_end.filter(|_| self.shortage.is_none()), most)
    }

    /// Of these sources together. Nothing, if they cannot be told from the others.
    pub fn of<'a>(&self, sources: impl Iterator<Item = &'a String>, year: &Year) -> Emitted {
        let all = Vec::from_iter(sources.filter_map(|id| self.weeks.get(id)));
        let gas: f64 = all.iter().copied().flatten().map(|own| own.gas).sum();
        if self.cannot_tell.is_some() || gas <= FAINTEST_SHARE * self.gas {
            return Emitted::default();
        }
        let pace = |since: Millis| {
            let rates = all.iter().map(|weeks| {
                rate(weeks.iter().filter(|own| own.start >= since)).or(rate(weeks.iter()))
            });
            rates.flatten().sum::<f64>()
        };
        let misses = all.iter().flat_map(|weeks| {
            let usual = rate(weeks.iter()).unwrap_or(0.0);
            weeks.iter().map(move |own| (own.gas - usual * own.reach) / gas)
        });
        let (factor, tonnes) =
            (uncertainty(misses), |rate: f64, length: Millis| rate * length as f64 / 1e9);
        let so_far = tonnes(pace(year.period.start), year.reached - year.period.start);
        let year_end = so_far + tonnes(pace(Millis::MIN), year.period.end - year.reached);

        // The weeks give the course its shape, and the fit of them all its height.
        let (mut course, week) = (vec![(year.period.start, 0.0)], WEEK_HOURS as Millis * HOUR);
        while let Some(&(start, sum)) = course.last().filter(|own| own.0 < year.reached) {
            let then = |weeks: &&Vec<Week>| {
                rate(weeks.iter().filter(|own| own.start == start)).or(rate(weeks.iter()))
            };
            let end = (start + week).min(year.reached);
            course.push((end, sum + tonnes(all.iter().filter_map(then).sum(), end - start)));
        }
        let last = course[course.len() - 1].1.max(1e-300);
        course.iter_mut().for_each(|own| own.1 *= so_far / last);
        Emitted {
            so_far: Some(Estimate::within(so_far, factor)),
            year_end: Some(Estimate::within(year_end, factor)),
            course,
        }
    }
}

fn effect(station: &StationId, before: &[f64], after: &[f64]) -> Option<CutEffect> {
    let [(mean, highest_hour), (mean_after, highest_hour_after)] = [before, after].map(|own| {
        let known = own.iter().copied().filter(|own| own.is_finite());
        (analysis::statistics::mean(known.clone()), known.fold(f64::MIN, f64::max))
    });
    mean.is_finite().then(|| CutEffect {
        station: station.to_string(),
        mean,
        mean_after,
        highest_hour,
        highest_hour_after,
    })
}

/// The share of the hours from `first` on in which enough stations read the gas.
fn watched_share(field: &Field, first: usize) -> f64 {
    let is_watched =
        |at: &usize| field.readings.iter().filter(|own| own[*at].is_finite()).nth(2).is_some();
    let hours = first..field.steps.count;
    hours.clone().filter(is_watched).count() as f64 / hours.len().max(1) as f64
}

fn fit_weeks(field: &Field, year: &Year, cut: Option<&Cut>) -> Emissions {
    let (releases, mut found) = (field.releases(), Emissions::default());
    let cut = cut.and_then(|cut| {
        Some((field.sources.iter().position(|own| own.0 == cut.source)?, cut.percent / 100.0))
    });
    let (mut hours, mut explained, mut after) =
        (0, 0.0, cut.map(|_| field.readings.clone()).unwrap_or_default());
    for first in (0..field.steps.count).step_by(WEEK_HOURS) {
        let survey = field.survey(first..(first + WEEK_HOURS).min(field.steps.count));
        if survey.doubt().is_some() || survey.slices.len() < FEWEST_HOURS[0] {
            continue;
        }
        let (fit, gas) = (survey.apportion(&releases), survey.excess.iter().sum::<f64>());
        (hours, explained, found.gas) =
            (hours + survey.slices.len(), explained + gas * fit.explained, found.gas + gas);
        for ((id, _), part) in field.sources.iter().zip(&fit.parts) {
            let week =
                Week { start: field.steps.time(first), gas: part.share * gas, reach: part.reach };
            found.weeks.entry(id.clone()).or_default().push(week);
        }
        if let Some((source, share)) = cut {
            for ((&(slice, station), excess), own) in
                survey.samples.iter().zip(&survey.excess).zip(&fit.parts[source].shares)
            {
                after[station as usize][survey.slices[slice as usize].step] -=
                    1e3 * share * excess * f64::from(*own);
            }
        }
    }
    let from = ((year.period.start - field.steps.start) / HOUR)
        .clamp(0, field.steps.count as Millis) as usize;
    let (is_over, last_week) =
        (year.reached == year.period.end, field.steps.count.saturating_sub(WEEK_HOURS));
    found.shortage = match () {
        _ if is_over && watched_share(field, from) < COMPLETE => {
            Some("The year has less than 75% of its data.")
        }
        _ if !is_over && watched_share(field, last_week) < COMPLETE => {
            Some("Its stations gave less than 75% of their data in the last week.")
        }
        _ => None,
    };
    found.cannot_tell = match () {
        _ if !field.has_mass() => Some("This gas's readings cannot be turned into a mass."),
        _ if hours < FEWEST_HOURS[1] => Some(
            "It needs 72 hours with a wind of 1 m/s or more, read by 3 stations that have a position.",
        ),
        _ if explained < LEAST_EXPLAINED * found.gas => {
            Some("The known sources' plumes do not fit the readings.")
        }
        _ => None,
    };
    let stations = field
        .stations
        .iter()
        .zip(field.readings.iter().zip(&after))
        .filter(|_| found.cannot_tell.is_none());
    let effects = stations.filter_map(|(own, (before, after))| {
        Some((own.id.clone(), effect(&own.id, &before[from..], &after[from..])?))
    });
    found.effects = effects.collect();
    found
}

impl App {
    pub(super) async fn emissions(
        &self,
        caller: &Caller,
        gas: &Quantity,
        year: &Year,
        cut: Option<Cut>,
    ) -> Result<Emissions> {
        super::field::check_weighable(gas)?;
        let places = Vec::from_iter(
            self.register().records.entries.sources.values().map(|own| own.position()),
        );
        let spread = |from: &&Position| places.iter().map(|&own| from.metres_to(own)).sum::<f64>();
        let Some(&middle) = places.iter().min_by(|a, b| spread(a).total_cmp(&spread(b))) else {
            return Ok(Emissions {
                cannot_tell: Some("No sources have been entered."),
                ..Emissions::default()
            });
        };
        let (field, year) =
            (self.field(caller, gas, (&year.basis(), HOUR), middle).await?, year.clone());
        Ok(compute(move || fit_weeks(&field, &year, cut.as_ref())).await?)
    }
}
