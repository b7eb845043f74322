//! Judges every period of a stretch of time, station by station.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use model::{Millis, StationId, Zone, time};
use query::{Aggregated, Buckets, Grouping, Ingredient, Selection, Series, Sink, Statistic, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Doubt, Judged, JudgedPeriod, Limit, LimitRecord, Verdict, verdict::Evidence};
use crate::{App, Caller, Error, Result, register::Register};

/// Two years of minutes.
const MOST_PERIODS: usize = 1_100_000;
const MOST_JUDGEMENTS: usize = 200_000_000;
const MOST_LISTED: usize = 200_000;

/// Which periods a reply lists. All are counted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Listed {
    #[default]
    Exceeded,
    CannotTell,
    All,
    None,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Compliance {
    #[serde(flatten)]
    pub limit: LimitRecord,
    /// °C, as it was used.
    pub reference_temperature: f64,
    pub time_zone: String,
    pub stations: Vec<StationCompliance>,
    /// Periods that were asked for and are not listed, since a reply lists 200,000 at most.
    pub unlisted: usize,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub struct StationCompliance {
    pub station: String,
    pub met: usize,
    pub exceeded: usize,
    pub cannot_tell: usize,
    /// The periods that cannot be told, by their `doubt`.
    pub doubts: BTreeMap<Doubt, usize>,
    /// The share of time above the limit, among the periods that could have gone either way.
    pub share_above: Option<f64>,
    /// Among the periods that were met or exceeded.
    pub highest: Option<f64>,
    pub periods: Vec<JudgedPeriod>,
    /// Those exceeded that could not have been found to be met, which would bias the share.
    #[serde(skip)]
    one_sided: usize,
}

/// The periods whose last step overlaps `within`, whole.
fn periods(grouping: &Grouping, within: &Range<Millis>) -> Result<Vec<Range<Millis>>> {
    let (mut buckets, size) =
        (Buckets::new(grouping.step, &grouping.zone), grouping.window.unwrap_or(1));
    let mut steps = vec![buckets.around(within.start)];
    (1..size).for_each(|_| steps.insert(0, buckets.around(steps[0].start - 1)));
    while let Some(end) = steps.last().map(|step| step.end).filter(|&end| end < within.end) {
        if steps.len() > MOST_PERIODS {
            return Err(Error::TooLarge(format!(
                "that is more than {MOST_PERIODS} periods; ask for less time"
            )));
        }
        steps.push(buckets.around(end));
    }
    Ok(steps.windows(size).map(|steps| steps[0].start..steps[size - 1].end).collect())
}

impl Limit {
    /// The time that a judgement of `within` reads, since periods are judged whole.
    pub(crate) fn reach(&self, zone: &Zone, within: Range<Millis>) -> Range<Millis> {
        let Ok((step, window)) = self.steps() else { return within };
        let mut buckets = Buckets::new(step, zone);
        let first =
            (0..window.unwrap_or(1)).fold(within.start + 1, |end, _| buckets.around(end - 1).start);
        first..buckets.around(within.end - 1).end
    }
}

struct Judge {
    limit: Limit,
    reference_temperature: f64,
    register: Arc<Register>,
    periods: Vec<Range<Millis>>,
    now: Millis,
    listed: Listed,
    /// Periods that were asked to be listed.
    wanted: usize,
    /// Each with how many of the periods it has been through.
    stations: BTreeMap<StationId, (StationCompliance, usize)>,
}

impl Judge {
    fn blur(&self, series: &Series, period: &Range<Millis>) -> Option<f64> {
        let at = |time| {
            let (amount, unit) = self
                .register
                .places
                .sensor_at(&series.station, &series.quantity, time)?
                .coarseness()?;
            let conversion =
                unit.conversion(series.unit, &series.quantity, self.reference_temperature)?;
            Some(conversion.apply(amount) - conversion.apply(0.0))
        };
        let amounts = at(period.start).into_iter().chain(at(period.end - 1));
        amounts.reduce(f64::max).filter(|&amount| amount > self.limit.value.abs())
    }

    fn list(&mut self, own: &mut StationCompliance, period: JudgedPeriod) {
        let is_wanted = match self.listed {
            Listed::Exceeded => period.verdict == Verdict::Exceeded,
            Listed::CannotTell => period.verdict == Verdict::CannotTell,
            listed => listed == Listed::All,
        };
        self.wanted += usize::from(is_wanted);
        own.periods.extend((is_wanted && self.wanted <= MOST_LISTED).then_some(period));
    }

    fn record_gap(&mut self, own: &mut StationCompliance, gap: Range<usize>) {
        if !gap.is_empty() {
            *own.doubts.entry(Doubt::NoData).or_default() += gap.len();
        }
        for at in gap.take(if matches!(self.listed, Listed::All | Listed::CannotTell) {
            usize::MAX
        } else {
            0
        }) {
            let (Range { start, end }, doubt) = (self.periods[at].clone(), Some(Doubt::NoData));
            self.list(
                own,
                JudgedPeriod {
                    start,
                    end,
                    value: None,
                    coverage: 0.0,
                    verdict: Verdict::CannotTell,
                    doubt,
                },
            );
        }
    }

    fn record(
        &mut self,
        own: &mut StationCompliance,
        Range { start, end }: Range<Millis>,
        evidence: Evidence,
    ) {
        let (Evidence { value, coverage, .. }, outcome) = (evidence, self.limit.judge(evidence));
        let (verdict, count) = match outcome {
            Ok(true) => (Verdict::Exceeded, &mut own.exceeded),
            Ok(false) => (Verdict::Met, &mut own.met),
            Err(doubt) => (Verdict::CannotTell, own.doubts.entry(doubt).or_default()),
        };
        *count += 1;
        if outcome.is_ok() {
            own.highest = Some(own.highest.map_or(value, |highest| highest.max(value)));
            let clean = Evidence { value: f64::MIN, has_over_range: false, ..evidence };
            own.one_sided += usize::from(self.limit.judge(clean).is_err());
        }
        self.list(
            own,
            JudgedPeriod {
                start,
                end,
                value: Some(value),
                coverage,
                verdict,
                doubt: outcome.err(),
            },
        );
    }

    fn finish(mut self) -> (Vec<StationCompliance>, usize) {
        let mut all = Vec::new();
        for (station, (mut own, done)) in std::mem::take(&mut self.stations) {
            self.record_gap(&mut own, done..self.periods.len());
            let above = own.exceeded - own.one_sided;
            own.share_above =
                (above + own.met > 0).then(|| above as f64 / (above + own.met) as f64);
            (own.station, own.cannot_tell) = (station.to_string(), own.doubts.values().sum());
            all.push(own);
        }
        (all, self.wanted.saturating_sub(MOST_LISTED))
    }
}

impl Sink<Aggregated> for Judge {
    fn add(&mut self, series: &Series, found: &Aggregated) {
        let (mut own, mut done) = self.stations.remove(&series.station).unwrap_or_default();
        for (row, start) in found.start.iter().enumerate() {
            let Some(skipped) =
                self.periods[done..].iter().position(|period| period.start == *start)
            else {
                continue;
            };
            self.record_gap(&mut own, done..done + skipped);
            let period = self.periods[done + skipped].clone();
            let [value, coverage, over_range, reporting_period] =
                [0, 1, 2, 3].map(|column| found.columns[column][row]);
            let (has_over_range, has_ended, blur) =
                (over_range > 0.0, period.end <= self.now, self.blur(series, &period));
            // A day of 23 hours is no fault of a daily series.
            let is_too_seldom = reporting_period > 1.1 * (period.end - period.start) as f64;
            self.record(
                &mut own,
                period,
                Evidence { value, coverage, has_over_range, has_ended, is_too_seldom, blur },
            );
            done += skipped + 1;
        }
        self.stations.insert(series.station.clone(), (own, done));
    }
}

impl App {
    /// For the stations that are named, or else for all that measure the limit's quantity.
    pub async fn compliance(
        &self,
        caller: &Caller,
        id: &str,
        subject: (Vec<StationId>, Range<Millis>),
        zone: Zone,
        listed: Listed,
    ) -> Result<Compliance> {
        self.judge_by(caller, self.limit(caller, id)?, subject, zone, listed).await
    }

    pub(crate) async fn judge_by(
        &self,
        caller: &Caller,
        record: LimitRecord,
        (stations, within): (Vec<StationId>, Range<Millis>),
        zone: Zone,
        listed: Listed,
    ) -> Result<Compliance> {
        let now = time::now();
        let (limit, within) = (record.limit.clone(), within.start..within.end.min(now));
        if within.is_empty() {
            return Err(Error::Invalid("`from` must be in the past, and before `to`".into()));
        }
        let ((step, window), all): ((Step, _), _) = (limit.steps()?, self.select_all());
        let statistic =
            if limit.statistic == Judged::Max { Statistic::Max } else { Statistic::Mean };
        let statistics = vec![
            statistic,
            Statistic::Coverage,
            Statistic::OverRange,
            Statistic::Ingredient(Ingredient::ReportingPeriod),
        ];
        let grouping = Grouping { step, zone, statistics, window };
        let periods = periods(&grouping, &within)?;
        let selection = Selection {
            stations: stations.clone(),
            quantities: vec![limit.quantity.clone()],
            period: periods[0].start..periods[periods.len() - 1].end,
            unit: Some(limit.unit),
            reference_temperature: limit.reference_temperature.unwrap_or(all.reference_temperature),
            ..all
        };
        stations.iter().try_for_each(|station| self.station(caller, station).map(drop))?;
        let measuring = self.series_of(caller, selection.clone()).await?;
        if let Some(Series { station, unit, .. }) =
            measuring.iter().find(|own| own.unit != limit.unit)
        {
            return Err(Error::Invalid(format!(
                "{station} has {} in \"{unit}\", which does not convert to the limit's unit",
                limit.quantity
            )));
        }
        let stations = stations.into_iter().chain(measuring.into_iter().map(|own| own.station));
        let stations = BTreeMap::from_iter(stations.map(|station| (station, Default::default())));
        if stations.len() * periods.len() > MOST_JUDGEMENTS {
            return Err(Error::TooLarge(format!(
                "that is more than {MOST_JUDGEMENTS} periods in all; ask for fewer stations or less time"
            )));
        }

        let (reference_temperature, time_zone) =
            (selection.reference_temperature, grouping.zone.to_string());
        let register = self.register();
        let judge = Judge {
            limit,
            reference_temperature,
            register,
            periods,
            now,
            listed,
            wanted: 0,
            stations,
        };
        let _seat = self.analysis_seat().await?;
        let judge = self.all_aggregates(caller, &selection, &grouping, judge).await?;
        let (stations, unlisted) = crate::compute(|| judge.finish()).await?;
        Ok(Compliance { limit: record, reference_temperature, time_zone, stations, unlisted })
    }
}
