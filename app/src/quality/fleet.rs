//! Which stations need a visit, and why.

use std::{collections::BTreeMap, ops::Range};

use analysis::{checks::Check, statistics::mean};
use model::{
    Millis, Quantity, StationId, Unit, Zone,
    decimal::to_step,
    time::{self, DAY, HOUR},
};
use query::{Aggregated, Effect, Grouping, Selection, Series, Shown, Sink, Statistic, Step};
use serde::Serialize;
use utoipa::ToSchema;

use super::diagnosis::{Cause, History, Symptom};
use crate::{App, Caller, Condition, Error, OverlayKind, Result, Stay, register::Register};

const MOST_DAYS: u32 = 92;
/// What the checks found before this is no reason to drive out.
const RECENT: Millis = 2 * DAY;
const DUE_SOON: Millis = 14 * DAY;

#[derive(Debug, Serialize, ToSchema)]
pub struct Visit {
    #[schema(value_type = String)]
    pub station: StationId,
    pub name: String,
    /// The sum of its symptoms' weights. With 0 it needs no visit.
    pub urgency: u32,
    /// That of its gravest symptom.
    pub cause: Option<Cause>,
    /// Gravest first.
    pub symptoms: Vec<Symptom>,
    /// The mean of `capture_by_quantity`, over its gases if it has any.
    pub capture: f64,
    /// The share of the time that has counting readings. A new series counts from its first day.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub capture_by_quantity: BTreeMap<Quantity, f64>,
    pub last_reading: Option<i64>,
    /// Volts.
    pub battery: Option<f64>,
    /// Those that are there now.
    pub devices: Vec<Stay>,
    pub calibrations: Vec<CalibrationDue>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct CalibrationDue {
    #[schema(value_type = String)]
    pub quantity: Quantity,
    /// Of the sensor that is there now.
    pub last: Option<i64>,
    /// Counted from that, or else from its install. Null if neither is known.
    pub due: Option<i64>,
}

fn is_gas(quantity: &Quantity) -> bool {
    quantity.default_unit().is_concentration() || *quantity == Quantity::LEL
}

#[derive(Default)]
struct Histories(BTreeMap<StationId, History>);

impl Sink<Aggregated> for Histories {
    fn add(&mut self, series: &Series, hours: &Aggregated) {
        let history = self.0.entry(series.station.clone()).or_default();
        for run in hours.start.chunk_by(|a, b| b - a <= HOUR) {
            history.heard.insert(run[0]..run[run.len() - 1] + HOUR);
        }
        if series.quantity == Quantity::BATTERY {
            history
                .battery
                .extend(hours.start.iter().copied().zip(hours.columns[0].iter().copied()));
        }
    }
}

/// For each series, when it was first seen and its covered time within the period.
struct Captures(Range<Millis>, BTreeMap<(StationId, Quantity), (Millis, f64)>);

impl Sink<Aggregated> for Captures {
    fn add(&mut self, series: &Series, days: &Aggregated) {
        let own = self
            .1
            .entry((series.station.clone(), series.quantity.clone()))
            .or_insert((days.start[0], 0.0));
        let within = (0..days.start.len()).filter(|&at| days.start[at] >= self.0.start);
        own.1 += within
            .map(|at| days.columns[0][at] * (days.end[at] - days.start[at]) as f64)
            .sum::<f64>();
    }
}

impl Captures {
    fn of(&self, station: &StationId, quantity: &Quantity) -> f64 {
        let found = self.1.get(&(station.clone(), quantity.clone()));
        found.map_or(0.0, |(first, covered)| {
            to_step(covered / (self.0.end - self.0.start.max(*first)) as f64, 1e-4)
        })
    }
}

/// For each series, the date of the last calibration that has borne on it, and when that began there.
fn last_calibrations(
    register: &Register,
    now: Millis,
) -> BTreeMap<(&StationId, &Quantity), Vec<(Millis, Millis)>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (id, placed) in &register.placed {
        let overlay = &register.records.overlays[id];
        let checks = overlay.calibration.iter().flat_map(|own| &own.checks).map(|own| own.time.0);
        let dated = checks.max().unwrap_or(overlay.from);
        for own in
            placed.iter().filter(|own| overlay.kind == OverlayKind::Calibration && own.from <= now)
        {
            own.quantity.iter().for_each(|quantity| {
                all.entry((&own.station, quantity)).or_default().push((dated, own.from))
            });
        }
    }
    all
}

impl CalibrationDue {
    fn symptom(&self, now: Millis) -> Option<Symptom> {
        let (left, quantity) = (self.due? - now, &self.quantity);
        let (weight, when) = match left {
            ..0 if left > -2 * DAY => (20, "has just become overdue".into()),
            ..0 => (20, format!("is {} days overdue", -left / DAY)),
            _ if left < 2 * DAY => (5, "is due within 2 days".into()),
            0..DUE_SOON => (5, format!("is due in {} days", left / DAY)),
            _ => return None,
        };
        Some(Symptom::new(
            Cause::Calibration,
            weight,
            format!("the calibration of {quantity} {when}"),
        ))
    }
}

impl App {
    async fn histories(
        &self,
        caller: &Caller,
        period: &Range<Millis>,
    ) -> Result<BTreeMap<StationId, History>> {
        // The days before show a battery's normal voltage, and an outage's start.
        let earlier = (period.start - 7 * DAY)..period.end;
        let selection = Selection {
            period: earlier.clone(),
            unit: Some(Unit::Volts),
            shown: Shown::Uncalibrated,
            ..self.select_all()
        };
        let hourly = Grouping::new(Step::Within(HOUR), Zone::utc(), &[Statistic::Min]);
        let newest = self.newest(caller, selection.clone()).await?;
        // Directions have no summaries, and tell nothing that their speeds do not.
        let quantities =
            std::collections::BTreeSet::from_iter(newest.iter().map(|own| own.0.quantity.clone()));
        let quantities =
            quantities.into_iter().filter(|own| *own != Quantity::WIND_DIRECTION).collect();
        let Histories(mut all) = self
            .all_aggregates(
                caller,
                &Selection { quantities, ..selection },
                &hourly,
                Histories::default(),
            )
            .await?;

        let gateways =
            if caller.scope.stations.is_none() { self.gateways(caller).await? } else { Vec::new() };
        let silent = Vec::from_iter(
            gateways.iter().filter(|own| own.condition == Condition::Silent).map(|own| &own.name),
        );
        let carriers = self.carriers();
        let waits = self
            .longest_normal_waits(
                caller,
                &Vec::from_iter(newest.iter().map(|own| &own.0)),
                period.end..period.end + 1,
            )
            .await?;
        for ((Series { station, quantity, .. }, point), wait) in newest.into_iter().zip(waits) {
            let history = all.entry(station).or_default();
            history.silent_gateway = history
                .silent_gateway
                .take()
                .or(carriers.get(&point.source.0).filter(|own| silent.contains(own)).cloned());
            history.newest.push((quantity, point, wait));
        }
        let overlays = self.ingest.overlays();
        for (station, history) in &mut all {
            let flags = overlays
                .by_station
                .get(station)
                .into_iter()
                .flatten()
                .filter(|own| matches!(own.effect, Effect::Flag(_)));
            let flagged = flags
                .map(|own| own.period.start.max(earlier.start)..own.period.end.min(earlier.end));
            history.heard.extend(flagged.filter(|own| !own.is_empty()));
        }
        Ok(all)
    }

    /// Every station, the most urgent first. The period is today and the `days` UTC days before.
    pub async fn fleet(&self, caller: &Caller, days: u32) -> Result<Vec<Visit>> {
        if !(1..=MOST_DAYS).contains(&days) {
            return Err(Error::Invalid(format!("`days` is from 1 to {MOST_DAYS}")));
        }
        let (stations, _seat, now) =
            (self.stations(caller)?, self.analysis_seat().await?, time::now());
        let period = now / DAY * DAY - Millis::from(days) * DAY..now;
        let selection = Selection { period: period.start - 30 * DAY..now, ..self.select_all() };
        let daily = Grouping::new(Step::Days(1), Zone::utc(), &[Statistic::Coverage]);
        let (mut histories, captures, suggestions) =
            tokio::try_join!(
                Box::pin(self.histories(caller, &period)),
                Box::pin(self.all_aggregates(
                    caller,
                    &selection,
                    &daily,
                    Captures(period.clone(), BTreeMap::new())
                )),
                Box::pin(self.run_checks(
                    caller,
                    Selection { period: now - RECENT..now, ..selection.clone() }
                )),
            )?;
        let (register, settings) = (self.register(), self.settings());
        let calibrated = last_calibrations(&register, now);

        let visit = |station: crate::Station| {
            let (id, history) = (&station.id, histories.remove(&station.id).unwrap_or_default());
            let measured = || history.newest.iter().map(|own| &own.0);
            let due = |quantity: &Quantity| {
                let device = register.places.device_at(id, quantity, now);
                let installed = device.and_then(|own| own.1.from).map(|time| time.0);
                let all = calibrated.get(&(id, quantity)).into_iter().flatten();
                let last = all.filter(|own| Some(own.1) >= installed).map(|own| own.0).max();
                let days = device
                    .and_then(|own| own.0.calibration_days)
                    .unwrap_or(settings.site.calibration_days.get().into());
                CalibrationDue {
                    quantity: quantity.clone(),
                    last,
                    due: last.or(installed).map(|time| time + Millis::from(days) * DAY),
                }
            };
            let calibrations = Vec::from_iter(measured().filter(|own| is_gas(own)).map(due));
            let mut symptoms = history.symptoms(&period, &settings.site.time_zone);
            let own = &suggestions[suggestions.partition_point(|own| own.station < *id)..];
            let latest = BTreeMap::from_iter(
                own.iter()
                    .take_while(|own| own.station == *id)
                    .map(|own| ((&own.quantity, own.check), own)),
            );
            symptoms.extend(latest.into_values().map(|own| {
                let weight = if own.check == Check::Spike { 15 } else { 50 };
                Symptom::new(Cause::Sensor, weight, format!("{}: {}", own.quantity, own.evidence))
            }));
            symptoms.extend(
                calibrations.iter().filter_map(|own| own.symptom(now)).max_by_key(|own| own.weight),
            );
            symptoms.sort_by_key(|own| std::cmp::Reverse(own.weight));
            let by_quantity =
                BTreeMap::from_iter(measured().map(|own| (own.clone(), captures.of(id, own))));
            let counted = by_quantity.iter().filter(|own| is_gas(own.0) || !measured().any(is_gas));
            Visit {
                name: station.name().into(),
                urgency: symptoms.iter().map(|own| own.weight).sum(),
                cause: symptoms.first().map(|own| own.cause),
                symptoms,
                capture: to_step(mean(counted.map(|own| *own.1)).max(0.0), 1e-4),
                capture_by_quantity: by_quantity,
                last_reading: history.newest.iter().map(|own| own.1.time).max(),
                battery: history
                    .newest
                    .iter()
                    .find(|own| own.0 == Quantity::BATTERY && own.1.counts())
                    .map(|own| own.1.value),
                devices: register.places.stays(id, &(now..now + 1)),
                calibrations,
                station: station.id,
            }
        };
        let mut visits = Vec::from_iter(stations.into_iter().map(visit));
        visits.sort_by(|a, b| b.urgency.cmp(&a.urgency).then(a.capture.total_cmp(&b.capture)));
        Ok(visits)
    }
}
