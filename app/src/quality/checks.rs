//! Runs the automatic checks. They only suggest: a finding goes once its readings have been
//! invalidated, corrected or confirmed.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use analysis::checks::{self, Check, Day, Finding};
use futures_util::future::try_join_all;
use model::{
    Flag, Millis, Point, Quantity, StationId, Zone,
    time::{self, DAY, HOUR},
};
use query::{Aggregated, Grouping, Page, Selection, Series, Shown, Sink, Statistic, Step};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Caller, Error, OverlayKind, Result, Station, compute};

const LONGEST: Millis = 367 * DAY;
/// Of one series: a year at one every 8 s.
const MOST_READINGS: usize = 4_000_000;
const MOST_SUGGESTIONS: usize = 100_000;
const PAGE_ROWS: usize = 500_000;
/// What came before the period shows what is normal. Drift takes a week to see.
const READINGS_BEFORE: Millis = 2 * DAY;
const DAYS_BEFORE: Millis = 14 * DAY;
const NEIGHBOURS: usize = 6;
const NEIGHBOURS_WITHIN_METRES: f64 = 2000.0;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Suggestion {
    #[schema(value_type = String)]
    pub station: StationId,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    /// Unix milliseconds, which an invalidation or a confirmation takes as they are.
    pub from: i64,
    pub to: i64,
    pub check: Check,
    pub evidence: String,
}

type Found = Vec<(Series, Finding)>;

/// Checks each series once all its readings have come.
#[derive(Default)]
struct ReadingChecker {
    current: Option<(Series, Vec<Point>)>,
    found: Found,
}

impl ReadingChecker {
    fn check_current(&mut self) {
        if let Some((series, mut points)) = self.current.take() {
            points.retain(|own| own.counts() || own.flag == Flag::Invalid && !own.value.is_nan());
            let findings = [
                checks::stuck(&points, &series.quantity),
                checks::spikes(&points, &series.quantity),
            ];
            self.found.extend(findings.into_iter().flatten().map(|own| (series.clone(), own)));
        }
    }
}

impl Sink<[Point]> for ReadingChecker {
    fn add(&mut self, series: &Series, points: &[Point]) {
        if self.current.as_ref().is_some_and(|current| current.0 != *series) {
            self.check_current();
        }
        let (_, all) = self.current.get_or_insert_with(|| (series.clone(), Vec::new()));
        all.extend_from_slice(points);
    }
}

/// Keeps each station's days, and the hours of one that a page may have cut.
#[derive(Default)]
struct Days {
    whole: BTreeMap<StationId, Vec<Day>>,
    last: Option<(StationId, Aggregated)>,
}

impl Sink<Aggregated> for Days {
    fn add(&mut self, series: &Series, hours: &Aggregated) {
        let mut all = hours.clone();
        if let Some((_, mut earlier)) = self.last.take().filter(|last| last.0 == series.station) {
            earlier.append(all);
            all = earlier;
        }
        self.whole.insert(series.station.clone(), Day::all_of(&all.start, &all.columns[0]));
        self.last = Some((series.station.clone(), all));
    }
}

/// The nearest of `all` to the one `at`. They are in order of latitude, so the search ends soon.
fn neighbours<'a>(all: &[(&Station, &'a [Day])], at: usize) -> Vec<&'a [Day]> {
    let (mut near, mut reach) = (Vec::<(f64, &[Day])>::new(), NEIGHBOURS_WITHIN_METRES);
    let (mut south, mut north) = (all[..at].iter().rev(), all[at + 1..].iter());
    let mut consider = |other: Option<&(&Station, &'a [Day])>| {
        let way = other.and_then(|own| Some((all[at].0.way_to(own.0)?, own.1)));
        let Some(((east, north), days)) = way.filter(|own| own.0.1.abs() <= reach) else {
            return false;
        };
        let metres = east.hypot(north);
        if metres <= reach {
            near.insert(near.partition_point(|own| own.0 <= metres), (metres, days));
            near.truncate(NEIGHBOURS);
            reach = near.get(NEIGHBOURS - 1).map_or(reach, |own| own.0);
        }
        true
    };
    while consider(south.next()) | consider(north.next()) {}
    near.into_iter().map(|own| own.1).collect()
}

fn overlaps(a: &Range<Millis>, b: &Range<Millis>) -> bool {
    a.start < b.end && b.start < a.end
}

impl App {
    /// Calibration would blur a stuck value, so these go without.
    async fn check_readings(&self, caller: &Caller, selection: &Selection) -> Result<Found> {
        let period = (selection.period.start - READINGS_BEFORE).max(0)..selection.period.end;
        let selection = Selection { period, shown: Shown::Uncalibrated, ..selection.clone() };
        let (mut checker, mut start) = (ReadingChecker::default(), None);
        loop {
            (checker, start) = self
                .readings(caller, selection.clone(), Page { start, rows: PAGE_ROWS }, checker)
                .await?;
            if checker.current.as_ref().is_some_and(|own| own.1.len() > MOST_READINGS)
                || checker.found.len() > MOST_SUGGESTIONS
            {
                return Err(Error::TooLarge(format!(
                    "the checks take {MOST_READINGS} readings of a series, and make {MOST_SUGGESTIONS} suggestions, at most; ask for less time"
                )));
            }
            if start.is_none() {
                return Ok(compute(move || {
                    checker.check_current();
                    checker.found
                })
                .await?);
            }
        }
    }

    async fn check_days(
        &self,
        caller: &Caller,
        selection: &Selection,
        quantity: Quantity,
    ) -> Result<Found> {
        let (all, chosen) =
            (self.stations(caller)?, BTreeSet::from_iter(selection.stations.iter().cloned()));
        let is_chosen = move |station: &Station| chosen.is_empty() || chosen.contains(&station.id);
        let (unit, period) = (
            quantity.default_unit(),
            (selection.period.start - DAYS_BEFORE).max(0) / DAY * DAY..selection.period.end,
        );
        let stations = match selection.stations.is_empty() {
            true => Vec::new(),
            false => {
                let centres = Vec::from_iter(all.iter().filter(|own| is_chosen(own)));
                let is_near = |own: &&Station| {
                    centres.iter().any(|centre| {
                        centre.id == own.id
                            || centre
                                .metres_to(own)
                                .is_some_and(|metres| metres <= NEIGHBOURS_WITHIN_METRES)
                    })
                };
                all.iter().filter(is_near).map(|own| own.id.clone()).collect()
            }
        };
        let selection = Selection {
            stations,
            quantities: vec![quantity.clone()],
            period,
            unit: Some(unit),
            ..self.select_all()
        };
        let grouping = Grouping::new(Step::Within(HOUR), Zone::utc(), &[Statistic::Mean]);
        let days = self.all_aggregates(caller, &selection, &grouping, Days::default()).await?.whole;
        let check = move || {
            let mut measuring =
                Vec::from_iter(all.iter().filter_map(|own| Some((own, &days.get(&own.id)?[..]))));
            let latitude = |own: &Station| own.position().map_or(f64::MAX, |own| own.latitude);
            measuring.sort_by(|a, b| latitude(a.0).total_cmp(&latitude(b.0)));
            let mut found = Found::new();
            for (at, (station, days)) in
                measuring.iter().enumerate().filter(|own| is_chosen(own.1.0))
            {
                let (near, series) = (
                    neighbours(&measuring, at),
                    Series { station: station.id.clone(), quantity: quantity.clone(), unit },
                );
                let findings = [
                    checks::drift(days, &near, &quantity),
                    checks::disagreements(days, &near, &quantity),
                ];
                found.extend(findings.into_iter().flatten().map(|own| (series.clone(), own)));
            }
            found
        };
        Ok(compute(check).await?)
    }

    /// What the checks find that overlaps the period, by station, quantity and time.
    pub async fn suggestions(
        &self,
        caller: &Caller,
        selection: Selection,
    ) -> Result<Vec<Suggestion>> {
        selection.stations.iter().try_for_each(|own| self.station(caller, own).map(drop))?;
        let _seat = self.analysis_seat().await?;
        self.run_checks(caller, selection).await
    }

    pub(super) async fn run_checks(
        &self,
        caller: &Caller,
        mut selection: Selection,
    ) -> Result<Vec<Suggestion>> {
        selection.period.end = selection.period.end.min(time::now() + HOUR);
        if selection.period.end - selection.period.start > LONGEST {
            return Err(Error::TooLarge(
                "the checks take a year at most; give a later `from`".into(),
            ));
        }
        let series = self.series_of(caller, selection.clone()).await?;
        let measured = series.iter().map(|own| own.quantity.clone());
        // A battery on its charger is meant to hold one value.
        let measured = BTreeSet::from_iter(measured.filter(|own| *own != Quantity::BATTERY));
        if measured.is_empty() {
            return Ok(Vec::new());
        }
        selection.quantities = measured.iter().cloned().collect();
        // A share of the stations for each core.
        let stations =
            Vec::from_iter(BTreeSet::from_iter(series.into_iter().map(|own| own.station)));
        let shares = stations.chunks(stations.len().div_ceil(ingest::seats() / 2));
        let shares = Vec::from_iter(
            shares.map(|own| Selection { stations: own.into(), ..selection.clone() }),
        );
        let by_days = measured.into_iter().filter(|own| checks::tolerance(own).is_some());
        let (of_readings, of_days) = tokio::try_join!(
            try_join_all(shares.iter().map(|own| self.check_readings(caller, own))),
            try_join_all(by_days.map(|own| self.check_days(caller, &selection, own))),
        )?;
        let mut found = Vec::from_iter(of_readings.into_iter().chain(of_days).flatten());
        found.sort_by(|a, b| {
            (&a.0.station, &a.0.quantity, a.1.period.start).cmp(&(
                &b.0.station,
                &b.0.quantity,
                b.1.period.start,
            ))
        });

        let (register, mut suggestions) = (self.register(), Vec::new());
        let confirmations = register
            .placed
            .iter()
            .filter(|own| register.records.overlays[own.0].kind == OverlayKind::Confirmation);
        let confirmations = Vec::from_iter(confirmations.flat_map(|own| own.1));
        for own in
            found.chunk_by(|a, b| (&a.0.station, &a.0.quantity) == (&b.0.station, &b.0.quantity))
        {
            let Series { station, quantity, .. } = &own[0].0;
            let confirmed = confirmations.iter().filter(|own| own.covers(station, quantity));
            let confirmed = rangemap::RangeSet::from_iter(confirmed.map(|own| own.period()));
            for (_, Finding { check, period, evidence }) in own {
                // A stuck or drifting sensor disagrees as well.
                let has_cause = |other: &Finding| {
                    matches!(other.check, Check::Stuck | Check::Drift)
                        && overlaps(&other.period, period)
                };
                if overlaps(period, &selection.period)
                    && confirmed.gaps(period).next().is_some()
                    && (*check != Check::Disagreement
                        || !own.iter().any(|other| has_cause(&other.1)))
                {
                    let (station, quantity, evidence) =
                        (station.clone(), quantity.clone(), evidence.clone());
                    suggestions.push(Suggestion {
                        station,
                        quantity,
                        from: period.start,
                        to: period.end,
                        check: *check,
                        evidence,
                    });
                }
            }
        }
        Ok(suggestions)
    }
}
