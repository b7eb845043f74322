//! How far each yearly goal has come, and where the year will end.

use std::collections::BTreeMap;

use analysis::{projection::ahead, statistics::Estimate};
use model::{
    Millis,
    time::{DAY, HOUR},
};
use query::{Aggregated, Ingredient, Series, Sink, Statistic};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::{
    Keyed, Standing, Target, TargetKind, Year,
    emissions::{self, Emissions},
    grid::Steps,
    texts,
};
use crate::{App, Caller, Result};

/// Of an hour, a day and a finished year.
pub(super) const COMPLETE: f64 = 0.75;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct TargetQuestion {
    /// This one by default.
    pub year: Option<i16>,
}

/// Amounts are in the terms of the target's `goal`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TargetProgress {
    pub id: String,
    pub target: Target,
    pub so_far: Option<f64>,
    pub year_end: Option<Estimate>,
    pub standing: Standing,
    pub cannot_tell: Option<String>,
    /// The share of its stations' data that the year has so far. Null for emissions.
    pub known: Option<f64>,
    /// Times, each with what `so_far` was then.
    pub course: Vec<(i64, f64)>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Targets {
    pub year: i16,
    pub from: i64,
    pub to: i64,
    pub targets: Vec<TargetProgress>,
    pub assumptions: Vec<String>,
}

const ASSUMPTIONS: [&str; 2] = [
    "The rest of the year, and the hours that have no readings, are taken to go like the last twelve months. The 90% interval widens where less than a year has been seen.",
    "An hour counts at a station that has 75% of it. For data capture, what is missing counts as lost.",
];

/// A target's stations together, hour by hour.
struct Hours {
    steps: Steps,
    target: Target,
    /// For each: the stations that have it, the sum and the highest of their means, and the sum of all coverages.
    all: Vec<(f64, f64, f64, f64)>,
}

impl Sink<Aggregated> for Hours {
    fn add(&mut self, series: &Series, buckets: &Aggregated) {
        let is_comparable = series.unit == self.target.unit();
        let mut covered = 0;
        for (at, hour) in self.steps.places(buckets).enumerate() {
            let [mean, coverage, period] = [0, 1, 2].map(|own| buckets.columns[own][at]);
            // A reading stands for its reporting period, where that is longer than an hour.
            let end = (hour + (period / HOUR as f64).round().max(1.0) as usize).min(self.all.len());
            for own in &mut self.all[hour.max(covered).min(end)..end] {
                own.3 += coverage;
                if is_comparable && coverage >= COMPLETE && mean.is_finite() {
                    *own = (own.0 + 1.0, own.1 + mean, own.2.max(mean), own.3);
                }
            }
            covered = end;
        }
    }
}

impl Hours {
    /// What each hour adds to the year's total, where that is known.
    fn values(&self, stations: usize) -> Vec<Option<f64>> {
        let value = |&(count, sum, highest, coverage): &(f64, f64, f64, f64)| match self.target.kind
        {
            TargetKind::DataCapture => {
                Some(100.0 * (1.0 - coverage / stations.max(1) as f64).max(0.0))
            }
            _ if count == 0.0 => None,
            TargetKind::Mean => Some(sum / count),
            _ => Some(f64::from(self.target.level.is_some_and(|level| highest > level))),
        };
        self.all.iter().map(value).collect()
    }
}

impl TargetProgress {
    fn unknown(Keyed { id, entry }: Keyed<Target>, cause: Option<&str>) -> Self {
        let (standing, cannot_tell) = (Standing::CannotTell, cause.map(Into::into));
        Self {
            id,
            target: entry,
            so_far: None,
            year_end: None,
            standing,
            cannot_tell,
            known: None,
            course: Vec::new(),
        }
    }

    fn of_hours(own: Keyed<Target>, hours: &Hours, stations: usize, year: &Year) -> Self {
        let (kind, goal, values) = (own.entry.kind, own.entry.goal, hours.values(stations));
        let total = |of: &[Option<f64>]| {
            of.iter().flatten().fold((0.0, 0.0), |(sum, count), own| (sum + own, count + 1.0))
        };
        // Capture is projected as what is lost, which is the part that varies.
        let shown = |sum: f64, count: f64| match kind {
            TargetKind::ExceedanceHours => sum,
            TargetKind::DataCapture => (100.0 - sum / count).max(0.0),
            _ => sum / count,
        };
        let (this_year, mut course) =
            (&values[((year.period.start - hours.steps.start) / HOUR) as usize..], Vec::new());
        let (mut sum, mut count) = (0.0, 0.0);
        for (day, own) in this_year.chunks(24).map(total).enumerate() {
            (sum, count) = (sum + own.0, count + own.1);
            course.extend((count > 0.0).then(|| {
                (
                    (year.period.start + (day as Millis + 1) * DAY).min(year.reached),
                    shown(sum, count),
                )
            }));
        }
        let first = hours.all.iter().position(|own| own.3 > 0.0).unwrap_or(values.len());
        let days = values[first..].chunks(24).map(total).filter(|own| own.1 >= 24.0 * COMPLETE);
        let in_year = ((year.period.end - year.period.start) / HOUR) as f64;
        let rest =
            ahead(&Vec::from_iter(days.map(|own| 24.0 * own.0 / own.1)), (in_year - count) / 24.0);
        let mut year_end = rest.map(|own| own.map(|rest| shown(sum + rest, in_year)));
        let is_missed = kind == TargetKind::ExceedanceHours && sum > goal;
        let read_in_last = |count: usize| {
            let last = &hours.all[hours.all.len().saturating_sub(count)..];
            last.iter().map(|own| own.3).sum::<f64>() / (last.len() * stations).max(1) as f64
        };
        let (known, is_over) =
            (read_in_last(this_year.len()).min(1.0), year.reached == year.period.end);
        let cause = match year_end {
            _ if is_missed => None,
            None => Some("A projection needs 7 complete days."),
            Some(_) if kind == TargetKind::DataCapture => None,
            Some(_) if is_over && known < COMPLETE => {
                Some("The year has less than 75% of its data.")
            }
            Some(_) if !is_over && read_in_last(7 * 24) < COMPLETE => {
                Some("Its stations gave less than 75% of their data in the last week.")
            }
            Some(_) => None,
        };
        year_end = year_end.filter(|_| cause.is_none());
        let standing = match kind {
            _ if is_missed => Standing::OffTrack,
            TargetKind::DataCapture => {
                Standing::below(year_end.map(|own| own.times(-1.0)), Some(-goal))
            }
            _ => Standing::below(year_end, Some(goal)),
        };
        let (so_far, known) = (course.last().map(|own| own.1), Some(known));
        Self { so_far, year_end, standing, known, course, ..Self::unknown(own, cause) }
    }

    fn of_emissions(
        own: Keyed<Target>,
        all_sources: &[String],
        emissions: &Emissions,
        year: &Year,
    ) -> Self {
        let sources = if own.entry.sources.is_empty() { all_sources } else { &own.entry.sources };
        let emitted = emissions.of(all_sources.iter().filter(|id| sources.contains(id)), year);
        let too_faint = emitted
            .year_end
            .is_none()
            .then_some("Its sources are too faint to tell from the others.");
        Self {
            so_far: emitted.so_far.map(|own| own.value),
            year_end: emitted.year_end,
            standing: emissions.standing(&emitted, Some(own.entry.goal)),
            course: emitted.course,
            ..Self::unknown(own, emissions.cannot_tell.or(too_faint).or(emissions.shortage))
        }
    }
}

impl App {
    async fn progress_by_hours(
        &self,
        caller: &Caller,
        own: Keyed<Target>,
        year: &Year,
    ) -> Result<TargetProgress> {
        if self.has_deleted_since(year.period.start) {
            return Ok(TargetProgress::unknown(
                own,
                Some("Some of the year's readings have been deleted as too old."),
            ));
        }
        let (target, mut named) =
            (own.entry.clone(), std::collections::BTreeSet::from_iter(own.entry.stations.clone()));
        named.extend(target.groups.iter().flat_map(|name| self.stations.members(name)));
        let stations = match target.stations.is_empty() && target.groups.is_empty() {
            true => self.masts(caller, &target.quantity, (None, &year.basis()), usize::MAX).await?,
            false => named.into_iter().collect(),
        };
        let (count, selection) =
            (stations.len(), self.select(stations, &target.quantity, Some(target.unit())));
        let steps = Steps::over(&self.settings().site.time_zone, &year.basis(), HOUR)?;
        let hours = Hours { steps, target, all: vec![(0.0, 0.0, f64::MIN, 0.0); steps.count] };
        let hours = self
            .stepped(
                caller,
                selection,
                (
                    steps,
                    &[
                        Statistic::Mean,
                        Statistic::Coverage,
                        Statistic::Ingredient(Ingredient::ReportingPeriod),
                    ],
                ),
                hours,
            )
            .await?;
        Ok(TargetProgress::of_hours(own, &hours, count, year))
    }

    pub(super) async fn targets(
        &self,
        caller: &Caller,
        question: TargetQuestion,
    ) -> Result<Targets> {
        let year = Year::of(&self.settings().site.time_zone, question.year)?;
        let sources = Vec::from_iter(self.register().records.entries.sources.keys().cloned());
        let (mut targets, mut by_gas) = (Vec::new(), BTreeMap::new());
        for own in self.entries::<Target>(caller)? {
            let gas = own.entry.quantity.clone();
            if own.entry.year.is_some_and(|own| own != year.number) {
                continue;
            } else if own.entry.kind != TargetKind::Emissions {
                targets.push(self.progress_by_hours(caller, own, &year).await?);
                continue;
            } else if !by_gas.contains_key(&gas) {
                by_gas.insert(gas.clone(), self.emissions(caller, &gas, &year, None).await?);
            }
            targets.push(TargetProgress::of_emissions(own, &sources, &by_gas[&gas], &year));
        }
        let of_emissions: &[&str] = if by_gas.is_empty() { &[] } else { &emissions::ASSUMPTIONS };
        let (from, to, assumptions) =
            (year.period.start, year.period.end, texts(&[&ASSUMPTIONS, of_emissions].concat()));
        Ok(Targets { year: year.number, from, to, targets, assumptions })
    }
}
