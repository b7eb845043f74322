//! A report's numbers. Tasks work out their stations' parts, and the merge adds what is of the whole site.

use std::collections::BTreeMap;

use alarms::{Severity, State};
use model::{Millis, Quantity, StationId, Unit};
use query::{Aggregated, Grouping, Ingredient, Selection, Series, Shown, Statistic, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Terms;
use crate::{
    AlarmQuery, AlarmRecord, App, Caller, Error, LIST_PAGE, Listed, OverlayKind, Result, Wind,
};

const LISTED: usize = 500;
const MOST_ALARMS: usize = 200_000;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Figures {
    /// The stations' names, as they were.
    #[schema(value_type = BTreeMap<String, String>)]
    pub names: BTreeMap<StationId, String>,
    /// Of its summary and its charts.
    #[schema(value_type = BTreeMap<String, String>)]
    pub units: BTreeMap<Quantity, Unit>,
    pub series: Vec<SeriesFigures>,
    pub compliance: Vec<LimitFigures>,
    /// The 500 that were furthest above their limits.
    pub exceedances: Vec<Exceedance>,
    pub trends: Vec<Trend>,
    pub rules: Vec<RuleFigures>,
    /// The first 500.
    pub alarms: Vec<ListedAlarm>,
    /// Of an incident, as it began.
    pub wind: Option<Wind>,
    pub corrections: Vec<Correction>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SeriesFigures {
    #[schema(value_type = String)]
    pub station: StationId,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    #[schema(value_type = String)]
    pub unit: Unit,
    /// `coverage`, `count`, `mean`, `min` and `max` are those of `aggregates`.
    pub coverage: f64,
    pub count: u64,
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Readings that would count but for an invalidation, maintenance or a gas test.
    pub left_out: u64,
    /// With no overlay.
    pub stored_mean: Option<f64>,
    pub reporting_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LimitFigures {
    pub limit: String,
    #[schema(value_type = String)]
    pub station: StationId,
    pub exceeded: u64,
    pub met: u64,
    pub cannot_tell: u64,
    pub share_above: Option<f64>,
    pub highest: Option<f64>,
    /// Stored readings in the periods that were judged, if those reach beyond the report's.
    pub readings: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Exceedance {
    pub limit: String,
    #[schema(value_type = String)]
    pub station: StationId,
    pub start: i64,
    pub end: i64,
    pub value: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Trend {
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub steps: Vec<TrendStep>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct TrendStep {
    pub start: i64,
    pub end: i64,
    /// Of the stations' means.
    pub mean: f64,
    /// Of any station's readings.
    pub min: f64,
    pub max: f64,
    pub stations: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RuleFigures {
    pub rule: String,
    pub name: String,
    pub severity: Severity,
    pub alarms: u64,
    /// In alarm, within the period.
    pub minutes: f64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ListedAlarm {
    pub name: String,
    pub place: String,
    pub onset: i64,
    pub cleared: Option<i64>,
    pub peak: Option<f64>,
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    pub notes: Vec<String>,
}

/// An overlay, as far as it bears on the report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Correction {
    pub id: i64,
    pub kind: OverlayKind,
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub from: i64,
    pub to: i64,
    /// Of a calibration that does not drift.
    pub formula: Option<String>,
    pub by: String,
    pub reason: String,
}

/// Steps that start together become one.
fn join_steps(steps: &mut Vec<TrendStep>) {
    steps.sort_by_key(|own| own.start);
    steps.dedup_by(|next, own| {
        if next.start == own.start {
            own.stations += next.stations;
            own.mean += (next.mean - own.mean) * f64::from(next.stations) / f64::from(own.stations);
            (own.min, own.max) = (own.min.min(next.min), own.max.max(next.max));
        }
        next.start == own.start
    });
}

impl Terms {
    fn selection(&self, app: &App, stations: &[StationId]) -> Selection {
        let (stations, quantities) = (stations.into(), self.units.keys().cloned().collect());
        Selection {
            stations,
            quantities,
            period: self.period(),
            reference_temperature: self.reference_temperature,
            ..app.select_all()
        }
    }

    fn keep_worst(&self, exceedances: &mut Vec<Exceedance>) {
        let level = |own: &Exceedance| {
            self.limits
                .iter()
                .find(|limit| limit.id == own.limit)
                .map_or(1.0, |own| own.limit.value.abs())
        };
        let times = |own: &Exceedance| own.value.unwrap_or(0.0) / level(own).max(f64::MIN_POSITIVE);
        exceedances.sort_by(|a, b| {
            times(b)
                .total_cmp(&times(a))
                .then_with(|| (a.start, &a.station).cmp(&(b.start, &b.station)))
        });
        exceedances.truncate(LISTED);
    }

    async fn add_quantity(
        &self,
        app: &App,
        caller: &Caller,
        selection: Selection,
        part: &mut Figures,
    ) -> Result<()> {
        let ask = async |step, statistics: &[Statistic], shown| {
            let (grouping, selection) = (
                Grouping::new(step, self.time_zone.clone(), statistics),
                Selection { shown, ..selection.clone() },
            );
            app.all_aggregates(caller, &selection, &grouping, Vec::<(Series, Aggregated)>::new())
                .await
        };
        let whole = ask(Step::Whole, &Statistic::DEFAULT, Shown::Corrected).await?;
        let stored = ask(
            Step::Whole,
            &[
                Statistic::Count,
                Statistic::Mean,
                Statistic::Ingredient(Ingredient::ReportingPeriod),
                Statistic::Coverage,
            ],
            Shown::AsStored,
        )
        .await?;
        let by_station = |all: Vec<(Series, Aggregated)>| {
            BTreeMap::from_iter(all.into_iter().map(|own| (own.0.station, own.1.columns)))
        };
        let (whole, stored) = (by_station(whole), by_station(stored));
        for Series { station, quantity, unit } in app.series_of(caller, selection.clone()).await? {
            let figure =
                |at: usize| whole.get(&station).map(|own| own[at][0]).filter(|own| own.is_finite());
            let [mean, min, max, count, coverage] = [0, 1, 2, 3, 4].map(figure);
            let (count, all) = (
                count.unwrap_or(0.0) as u64,
                stored.get(&station).map_or(0, |own| own[0][0] as u64),
            );
            let (coverage, left_out) = (coverage.unwrap_or(0.0), all.saturating_sub(count));
            let [stored_mean, period] = [1, 2]
                .map(|at| stored.get(&station).map(|own| own[at][0]).filter(|own| own.is_finite()));
            part.series.push(SeriesFigures {
                station,
                quantity,
                unit,
                coverage,
                count,
                mean,
                min,
                max,
                left_out,
                stored_mean,
                reporting_seconds: period.map(|own| own / 1000.0),
            });
        }
        // Directions cannot be averaged across stations as numbers.
        let quantity = selection.quantities[0].clone();
        if quantity != Quantity::WIND_DIRECTION {
            let found = ask(self.chart_step(), &Statistic::DEFAULT[..3], Shown::Corrected).await?;
            let mut steps = Vec::new();
            for (_, Aggregated { start, end, columns }) in
                found.iter().filter(|own| Some(own.0.unit) == selection.unit)
            {
                let step = |at: usize| TrendStep {
                    start: start[at],
                    end: end[at],
                    mean: columns[0][at],
                    min: columns[1][at],
                    max: columns[2][at],
                    stations: 1,
                };
                steps.extend(
                    (0..start.len())
                        .map(step)
                        .filter(|own| (own.mean + own.min + own.max).is_finite()),
                );
            }
            join_steps(&mut steps);
            part.trends.push(Trend { quantity, steps });
        }
        Ok(())
    }

    pub(crate) async fn work_out_part(
        &self,
        app: &App,
        caller: &Caller,
        stations: Vec<StationId>,
    ) -> Result<Figures> {
        let (mut part, all) = (Figures::default(), self.selection(app, &stations));
        for (quantity, &unit) in &self.units {
            self.add_quantity(
                app,
                caller,
                Selection { quantities: vec![quantity.clone()], unit: Some(unit), ..all.clone() },
                &mut part,
            )
            .await?;
        }
        for record in &self.limits {
            let measuring = app
                .series_of(
                    caller,
                    Selection { quantities: vec![record.limit.quantity.clone()], ..all.clone() },
                )
                .await?;
            let (measuring, mut record) =
                (Vec::from_iter(measuring.into_iter().map(|own| own.station)), record.clone());
            if measuring.is_empty() {
                continue;
            }
            let reach = record.limit.reach(&self.time_zone, self.period());
            let around = Selection {
                quantities: vec![record.limit.quantity.clone()],
                period: reach.clone(),
                shown: Shown::AsStored,
                ..all.clone()
            };
            let grouping = Grouping::new(Step::Whole, self.time_zone.clone(), &[Statistic::Count]);
            let mut counts = Vec::<(Series, Aggregated)>::new();
            if reach != self.period() {
                counts = app.all_aggregates(caller, &around, &grouping, counts).await?;
            }
            record.limit.reference_temperature.get_or_insert(self.reference_temperature);
            let found = app
                .judge_by(
                    caller,
                    record,
                    (measuring, self.period()),
                    self.time_zone.clone(),
                    Listed::Exceeded,
                )
                .await?;
            for own in found.stations {
                let (limit, station): (_, StationId) =
                    (found.limit.id.clone(), own.station.parse()?);
                let exceedance = |own: &crate::JudgedPeriod| Exceedance {
                    limit: limit.clone(),
                    station: station.clone(),
                    start: own.start,
                    end: own.end,
                    value: own.value,
                };
                part.exceedances.extend(own.periods.iter().map(exceedance));
                let [exceeded, met, cannot_tell] =
                    [own.exceeded, own.met, own.cannot_tell].map(|own| own as u64);
                let count = counts
                    .iter()
                    .find(|own| own.0.station == station)
                    .map_or(0, |own| own.1.columns[0][0] as u64);
                part.compliance.push(LimitFigures {
                    limit,
                    station,
                    exceeded,
                    met,
                    cannot_tell,
                    share_above: own.share_above,
                    highest: own.highest,
                    readings: (reach != self.period()).then_some(count),
                });
            }
            self.keep_worst(&mut part.exceedances);
        }
        Ok(part)
    }

    async fn alarms(&self, app: &App, caller: &Caller) -> Result<(Vec<AlarmRecord>, Option<Wind>)> {
        if let Some(id) = self.incident {
            let mut incident = app.incident(caller, id).await?;
            incident
                .alarms
                .retain(|own| own.alarm.stations().any(|own| self.stations.contains(own)));
            // Whoever may read the report's stations may read the report.
            incident.wind.iter_mut().for_each(|own| own.upwind.clear());
            return Ok((incident.alarms, incident.wind));
        }
        let (mut all, mut before) = (Vec::new(), None);
        loop {
            let page = app
                .alarms(
                    caller,
                    AlarmQuery {
                        selection: self.selection(app, &self.stations),
                        rule: None,
                        before,
                    },
                )
                .await?;
            before =
                page.last().map(|own| own.alarm.id).filter(|_| page.len() == LIST_PAGE as usize);
            all.extend(page);
            match before {
                Some(_) if all.len() > MOST_ALARMS => {
                    return Err(Error::TooLarge(format!("a report may hold {MOST_ALARMS} alarms")));
                }
                Some(_) => {}
                None => return Ok((all, None)),
            }
        }
    }

    fn add_alarms(&self, mut alarms: Vec<AlarmRecord>, figures: &mut Figures) {
        alarms.retain(|own| own.state != State::Withdrawn && own.alarm.episode.onset < self.to);
        alarms.sort_by_key(|own| (own.alarm.episode.onset, own.alarm.id));
        let mut rules = BTreeMap::new();
        for AlarmRecord { alarm, .. } in &alarms {
            let (rule, name, severity) = (alarm.rule.clone(), alarm.name.clone(), alarm.severity);
            let own = rules.entry(rule.clone()).or_insert(RuleFigures {
                rule,
                name,
                severity,
                alarms: 0,
                minutes: 0.0,
            });
            let length = alarm.episode.cleared.unwrap_or(Millis::MAX).min(self.to)
                - alarm.episode.raised.max(self.from);
            (own.alarms, own.minutes) =
                (own.alarms + 1, own.minutes + length.max(0) as f64 / 60_000.0);
        }
        figures.rules = rules.into_values().collect();
        figures.rules.sort_by_key(|own| std::cmp::Reverse(own.severity));
        let listed = |AlarmRecord { alarm, place, .. }| {
            let notes = alarm
                .notes
                .iter()
                .map(|own| format!("{}: {}", own.by, own.text).trim_end_matches(": ").into())
                .collect();
            let (onset, cleared, peak) =
                (alarm.episode.onset, alarm.episode.cleared, alarm.episode.peak);
            ListedAlarm { name: alarm.name, place, onset, cleared, peak, unit: alarm.unit, notes }
        };
        figures.alarms = alarms.into_iter().take(LISTED).map(listed).collect();
    }

    fn corrections(&self, app: &App, caller: &Caller) -> Result<Vec<Correction>> {
        let (mut corrections, mut before) = (Vec::new(), None);
        let std::ops::Range { start, end } = self.reach();
        let selection = Selection { period: start..end, ..self.selection(app, &self.stations) };
        while let page = app.overlays(caller, selection.clone(), None, before)?
            && let Some(last) = page.last()
        {
            before = Some(last.overlay.id);
            for crate::OverlayRecord { overlay, mut applies } in page {
                applies.retain(|own| own.from < end && own.to.is_none_or(|to| to > start));
                applies
                    .retain(|own| self.stations.is_empty() || self.stations.contains(&own.station));
                let (from, to) = (
                    applies.iter().map(|own| own.from).min(),
                    applies.iter().map(|own| own.to.unwrap_or(end)).max(),
                );
                let Some((from, to)) =
                    from.zip(to).filter(|_| overlay.kind != OverlayKind::Confirmation)
                else {
                    continue;
                };
                let stations = std::collections::BTreeSet::from_iter(
                    applies.into_iter().map(|own| own.station),
                )
                .into_iter()
                .collect();
                let (id, kind, quantity, formula) = (
                    overlay.id,
                    overlay.kind,
                    overlay.quantity,
                    overlay.calibration.and_then(|own| own.formula()),
                );
                let (by, reason) = (overlay.entered.by, overlay.entered.reason);
                corrections.push(Correction {
                    id,
                    kind,
                    stations,
                    quantity,
                    from: from.max(start),
                    to: to.min(end),
                    formula,
                    by,
                    reason,
                });
            }
        }
        corrections.sort_by_key(|own| (own.from, own.id));
        Ok(corrections)
    }

    pub(super) async fn merge(
        &self,
        app: &App,
        caller: &Caller,
        parts: Vec<Figures>,
    ) -> Result<Figures> {
        let (mut all, mut trends) = (Figures::default(), BTreeMap::<_, Vec<_>>::new());
        for part in parts {
            all.series.extend(part.series);
            all.compliance.extend(part.compliance);
            all.exceedances.extend(part.exceedances);
            part.trends
                .into_iter()
                .for_each(|own| trends.entry(own.quantity).or_default().extend(own.steps));
        }
        all.series.sort_by(|a, b| (&a.quantity, &a.station).cmp(&(&b.quantity, &b.station)));
        all.compliance.sort_by(|a, b| (&a.limit, &a.station).cmp(&(&b.limit, &b.station)));
        self.keep_worst(&mut all.exceedances);
        trends.values_mut().for_each(join_steps);
        all.trends =
            trends.into_iter().map(|(quantity, steps)| Trend { quantity, steps }).collect();
        let (alarms, wind) = self.alarms(app, caller).await?;
        self.add_alarms(alarms, &mut all);
        let stations = app
            .stations(caller)?
            .into_iter()
            .filter(|own| self.stations.is_empty() || self.stations.contains(&own.id));
        let names = stations.map(|own| (own.id.clone(), own.name().into())).collect();
        Ok(Figures {
            names,
            units: self.units.clone(),
            wind,
            corrections: self.corrections(app, caller)?,
            ..all
        })
    }
}
