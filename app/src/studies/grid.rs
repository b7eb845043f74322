//! Series as the mathematics wants them: a value for every step, and NaN where there is none.

use std::ops::Range;

use model::{Millis, Quantity, StationId, Unit, Zone, time::HOUR};
use query::{Aggregated, Buckets, Grouping, Selection, Series, Sink, Statistic, Step};

use crate::{App, Caller, Error, Result};

/// Ten years of minutes.
const MOST_STEPS: usize = 5_300_000;

/// No sensor means such a value, and its square would overflow.
const WILDEST: f64 = 1e15;

/// Steps of an hour or less, on the site's clock.
#[derive(Debug, Clone, Copy)]
pub struct Steps {
    pub start: Millis,
    pub length: Millis,
    pub count: usize,
}

/// The start of the hour that holds `time`.
pub fn hour_of(zone: &Zone, time: Millis) -> Millis {
    Buckets::new(Step::Within(HOUR), zone).around(time).start
}

impl Steps {
    /// The fewest that cover `period`.
    pub fn over(zone: &Zone, period: &Range<Millis>, length: Millis) -> Result<Self> {
        let start = Buckets::new(Step::Within(length), zone).around(period.start).start;
        let count = ((period.end - start).max(0) as u64).div_ceil(length as u64) as usize;
        let too_many = || {
            Error::TooLarge(format!(
                "that is more than {MOST_STEPS} steps; ask for less time, or a longer step"
            ))
        };
        (count <= MOST_STEPS).then_some(Self { start, length, count }).ok_or_else(too_many)
    }

    pub fn time(&self, at: usize) -> Millis {
        self.start + at as Millis * self.length
    }

    pub fn period(&self) -> Range<Millis> {
        self.start..self.time(self.count)
    }

    /// The step of each bucket.
    pub fn places(self, buckets: &Aggregated) -> impl Iterator<Item = usize> {
        buckets.start.iter().map(move |start| {
            (((start - self.start).max(0) / self.length) as usize).min(self.count - 1)
        })
    }
}

#[derive(Debug)]
pub struct Row {
    pub series: Series,
    /// One for each statistic.
    pub columns: Vec<Vec<f64>>,
}

struct Rows(Steps, Vec<Row>);

impl Sink<Aggregated> for Rows {
    fn add(&mut self, series: &Series, buckets: &Aggregated) {
        let Self(steps, rows) = self;
        if rows.last().is_none_or(|own| own.series != *series) {
            let columns = vec![vec![f64::NAN; steps.count]; buckets.columns.len()];
            rows.push(Row { series: series.clone(), columns });
        }
        let row = rows.last_mut().expect("it has just been added");
        for (column, values) in row.columns.iter_mut().zip(&buckets.columns) {
            steps
                .places(buckets)
                .zip(values)
                .filter(|own| own.1.abs() < WILDEST)
                .for_each(|(at, &value)| column[at] = value);
        }
    }
}

impl App {
    pub(super) fn select(
        &self,
        stations: Vec<StationId>,
        quantity: &Quantity,
        unit: Option<Unit>,
    ) -> Selection {
        Selection { stations, quantities: vec![quantity.clone()], unit, ..self.select_all() }
    }

    /// The buckets that lie within both the selection's period and the steps.
    pub(super) async fn stepped<S: Sink<Aggregated>>(
        &self,
        caller: &Caller,
        mut selection: Selection,
        (steps, statistics): (Steps, &[Statistic]),
        sink: S,
    ) -> Result<S> {
        selection.period =
            selection.period.start.max(steps.start)..selection.period.end.min(steps.period().end);
        if selection.period.is_empty() || selection.stations.is_empty() {
            return Ok(sink);
        }
        let zone = self.settings().site.time_zone.clone();
        let grouping = Grouping::new(Step::Within(steps.length), zone, statistics);
        // Studies wait for many queries at once, whose states would not fit on a stack.
        Box::pin(self.all_aggregates(caller, &selection, &grouping, sink)).await
    }

    /// For the selected series that have anything in those steps. No stations means none, here.
    pub(super) async fn rows(
        &self,
        caller: &Caller,
        selection: Selection,
        steps: Steps,
        statistics: &[Statistic],
    ) -> Result<Vec<Row>> {
        Ok(self.stepped(caller, selection, (steps, statistics), Rows(steps, Vec::new())).await?.1)
    }

    /// The one series' unit, or why there is no such series.
    pub(super) async fn unit_at(&self, caller: &Caller, selection: &Selection) -> Result<Unit> {
        let (station, quantity) = (&selection.stations[0], &selection.quantities[0]);
        self.station(caller, station)?;
        let missing = || {
            Error::NotFound(format!(
                "{} has no readings of {quantity}",
                model::quoted(station.as_str())
            ))
        };
        let unit = self.series_of(caller, selection.clone()).await?.pop().ok_or_else(missing)?.unit;
        match selection.unit {
            _ if *quantity == Quantity::WIND_DIRECTION => {
                Err(Error::Invalid("directions cannot be studied this way".into()))
            }
            Some(asked) if asked != unit => Err(Error::Invalid(format!(
                "{quantity} in {} cannot be given in {}",
                unit.name(),
                asked.name()
            ))),
            _ => Ok(unit),
        }
    }
}
