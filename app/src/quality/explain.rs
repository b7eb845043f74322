//! Everything behind one average.

use std::collections::{BTreeMap, BTreeSet};

use model::{Flag, Point, Quantity, Unit, Zone, quoted};
use query::{
    Aggregated, Corrector, Grouping, Ingredient, Page, Selection, Series, Shown, Sink, Statistic,
    Step,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Caller, Error, OverlayRecord, Result, Stay};

const LISTED_READINGS: usize = 10_000;
const PAGE_ROWS: usize = 500_000;
const STATISTICS: [Statistic; 7] = [
    Statistic::Mean,
    Statistic::Min,
    Statistic::Max,
    Statistic::Count,
    Statistic::Coverage,
    Statistic::Ingredient(Ingredient::Minutes),
    Statistic::Ingredient(Ingredient::ReportingPeriod),
];

#[derive(Debug, Serialize, ToSchema)]
pub struct Explanation {
    pub station: String,
    pub quantity: String,
    pub from: i64,
    pub to: i64,
    pub unit: String,
    /// As `aggregates` gives them. Null with no counting reading.
    pub mean: Option<f64>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub count: u64,
    /// How the mean was made, in words.
    pub method: String,
    pub completeness: Completeness,
    pub left_out: Vec<LeftOut>,
    /// The calibrations that changed a reading, and whatever flagged one.
    pub overlays: Vec<OverlayRecord>,
    /// One for each other unit that readings were sent in.
    pub conversions: Vec<UnitConversion>,
    pub devices: Vec<Stay>,
    /// The first 10,000, with those that were left out.
    pub readings: Vec<ExplainedReading>,
    /// How many more there are.
    pub unlisted: u64,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Completeness {
    pub coverage: f64,
    /// Those that hold a counting reading.
    pub minutes: u64,
    /// Coverage counts periods of this length, or minutes if it is shorter.
    pub reporting_period_seconds: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct LeftOut {
    pub flag: &'static str,
    /// The one that flagged them. Null if the instrument or the file did.
    pub overlay: Option<i64>,
    pub count: u64,
}

/// `value = factor × sent + shift`
#[derive(Debug, Serialize, ToSchema)]
pub struct UnitConversion {
    pub from_unit: String,
    pub factor: f64,
    pub shift: f64,
    /// Both are null unless it is between a mixing ratio and a mass concentration.
    pub molar_mass: Option<f64>,
    pub reference_temperature: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ExplainedReading {
    pub time: i64,
    /// As it was sent.
    pub raw: Option<f64>,
    pub raw_unit: &'static str,
    /// Calibrated and converted.
    pub value: Option<f64>,
    pub flag: &'static str,
    pub counts: bool,
    /// The overlays' ids.
    pub calibrated_by: Option<i64>,
    pub flagged_by: Option<i64>,
}

fn number(value: f64) -> Option<f64> {
    (!value.is_nan()).then_some(value)
}

/// Goes through the readings as they are stored.
struct Tracer {
    corrector: Corrector,
    left_out: BTreeMap<(&'static str, Option<i64>), u64>,
    overlays: BTreeSet<i64>,
    units: Vec<Unit>,
    listed: Vec<ExplainedReading>,
    unlisted: u64,
}

impl Sink<[Point]> for Tracer {
    fn add(&mut self, _: &Series, points: &[Point]) {
        for point in points {
            let stretch = self.corrector.stretch_at(point.time);
            let flagged = stretch.and_then(|own| own.flag).filter(|_| point.flag.counts());
            let (flagged_by, calibrated_by) =
                (flagged.map(|own| own.0), stretch.and_then(|own| Some(own.calibration?.0)));
            let flag: Flag = flagged.map_or(point.flag, |own| own.1);
            let counts = Point { flag, ..*point }.counts();
            if !counts {
                *self.left_out.entry((flag.name(), flagged_by)).or_default() += 1;
            }
            self.overlays.extend(flagged_by.into_iter().chain(calibrated_by));
            if !self.units.contains(&point.unit) {
                self.units.push(point.unit);
            }
            if self.listed.len() == LISTED_READINGS {
                self.unlisted += 1;
                continue;
            }
            let (time, raw, raw_unit, flag) =
                (point.time, number(point.value), point.unit.name(), flag.name());
            self.listed.push(ExplainedReading {
                time,
                raw,
                raw_unit,
                value: None,
                flag,
                counts,
                calibrated_by,
                flagged_by,
            });
        }
    }
}

fn conversion(from: Unit, series: &Series, celsius: f64) -> Option<UnitConversion> {
    let at = |celsius| from.conversion(series.unit, &series.quantity, celsius);
    let (own, is_by_mass) =
        (at(celsius).filter(|_| from != series.unit)?, at(celsius) != at(celsius + 1.0));
    Some(UnitConversion {
        from_unit: from.to_string(),
        factor: own.gain(),
        shift: own.apply(0.0),
        molar_mass: series.quantity.molar_mass().filter(|_| is_by_mass),
        reference_temperature: is_by_mass.then_some(celsius),
    })
}

impl App {
    /// The selection has one station and one quantity, and its period is the average's.
    pub async fn explain(&self, caller: &Caller, selection: Selection) -> Result<Explanation> {
        let ([station], [quantity]) = (&selection.stations[..], &selection.quantities[..]) else {
            return Err(Error::Invalid("give one `station` and one `quantity`".into()));
        };
        let missing = || {
            Error::NotFound(format!("{} has no readings of {quantity}", quoted(station.as_str())))
        };
        let (series, _) =
            self.newest(caller, selection.clone()).await?.pop().ok_or_else(missing)?;
        let (_seat, period) = (self.analysis_seat().await?, selection.period.clone());
        let corrector =
            Corrector::new(&self.ingest.overlays(), &series, period.clone(), selection.shown);
        let grouping = Grouping::new(Step::Whole, Zone::utc(), &STATISTICS);
        let found = self
            .all_aggregates(caller, &selection, &grouping, Vec::<(Series, Aggregated)>::new())
            .await?;
        let [mean, min, max, count, coverage, minutes, reporting_period] =
            std::array::from_fn(|at| found.first().and_then(|(_, own)| number(own.columns[at][0])));

        let (left_out, overlays, units, listed) = Default::default();
        let (mut tracer, mut start) =
            (Tracer { corrector, left_out, overlays, units, listed, unlisted: 0 }, None);
        while {
            let stored = Selection { shown: Shown::AsStored, ..selection.clone() };
            (tracer, start) =
                self.readings(caller, stored, Page { start, rows: PAGE_ROWS }, tracer).await?;
            start.is_some()
        } {}
        let (page, shown) =
            (Page { start: None, rows: LISTED_READINGS }, Vec::<(Series, Vec<Point>)>::new());
        let (shown, _) = self.readings(caller, selection.clone(), page, shown).await?;
        let shown = BTreeMap::from_iter(
            shown.iter().flat_map(|own| &own.1).map(|own| (own.time, own.value)),
        );
        tracer
            .listed
            .iter_mut()
            .for_each(|own| own.value = shown.get(&own.time).copied().and_then(number));

        let (register, count, minutes) =
            (self.register(), count.unwrap_or(0.0) as u64, minutes.unwrap_or(0.0) as u64);
        let kind = if *quantity == Quantity::WIND_DIRECTION {
            "direction of the mean unit vector"
        } else {
            "mean"
        };
        Ok(Explanation {
            station: station.to_string(),
            quantity: quantity.to_string(),
            from: period.start,
            to: period.end,
            unit: series.unit.to_string(),
            mean,
            min,
            max,
            count,
            method: format!(
                "Each of {count} counting readings is calibrated, and then converted. They fall in {minutes} minutes, and the result is the {kind} of those minutes' means."
            ),
            completeness: Completeness {
                coverage: coverage.unwrap_or(0.0),
                minutes,
                reporting_period_seconds: reporting_period.map(|millis| millis / 1e3),
            },
            left_out: tracer
                .left_out
                .into_iter()
                .map(|((flag, overlay), count)| LeftOut { flag, overlay, count })
                .collect(),
            overlays: tracer
                .overlays
                .iter()
                .map(|&id| register.overlay_record(caller, id))
                .collect::<Result<_>>()?,
            conversions: tracer
                .units
                .iter()
                .filter_map(|&unit| conversion(unit, &series, selection.reference_temperature))
                .collect(),
            devices: register.places.stays(station, &period),
            readings: tracer.listed,
            unlisted: tracer.unlisted,
        })
    }
}
