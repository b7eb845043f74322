//! Compares sensors with a reference that stood beside them, and corrects them by it.

use std::collections::{BTreeMap, BTreeSet};

use analysis::collocation::{Fit, Precision, pairs};
use model::{Millis, Quantity, StationId, Unit, quoted, time::rfc3339};
use query::{Aggregated, Grouping, Page, Selection, Series, Shown, Statistic};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Caller, Error, NewOverlay, OverlayKind, OverlayRecord, Permission, Result, Time};

const COMPLETE: f64 = 0.75;
const MOST_AVERAGES: usize = 5_000_000;
/// With less, inverting the fit would only magnify noise.
const LEAST_R_SQUARED: f64 = 0.5;
const FEWEST_PAIRS: usize = 12;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct CollocationStudy {
    /// Those with the sensors.
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    /// The station that has the reference's readings.
    #[schema(value_type = String)]
    pub reference: StationId,
    /// If it has another name there.
    #[schema(value_type = Option<String>)]
    pub reference_quantity: Option<Quantity>,
    pub from: Time,
    pub to: Time,
    /// Of the averages. `1h` by default.
    pub step: Option<String>,
    /// The reference's by default.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    /// Also enters each sensor's correction as a calibration.
    pub apply: Option<NewCorrection>,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewCorrection {
    pub reason: String,
    /// The start of the collocation by default.
    pub from: Option<Time>,
    pub to: Option<Time>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Collocation {
    #[schema(value_type = String)]
    pub unit: Unit,
    pub sensors: Vec<Comparison>,
    /// Null for a single sensor.
    pub precision: Option<Precision>,
    /// Those that `apply` entered.
    pub calibrations: Vec<OverlayRecord>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Comparison {
    #[schema(value_type = String)]
    pub station: StationId,
    /// The one that measured throughout. A correction then follows it to other stations.
    #[schema(value_type = Option<String>)]
    pub device: Option<StationId>,
    /// Periods in which both the sensor and the reference were 75% complete.
    pub pairs: usize,
    /// Null with under three pairs, or if either never varied.
    pub fit: Option<Fit>,
    /// The correction, `true = gain × raw + offset`. Null if the fit is too poor for one.
    pub gain: Option<f64>,
    pub offset: Option<f64>,
}

type Averages = BTreeMap<StationId, (Unit, Vec<(Millis, f64)>)>;

impl Comparison {
    fn calibration(
        &self,
        study: &CollocationStudy,
        apply: &NewCorrection,
        unit: Unit,
    ) -> Result<NewOverlay> {
        let (Some(fit), Some(_)) = (self.fit, self.gain) else {
            return Err(Error::Invalid(format!(
                "{} follows the reference too poorly to be corrected by it: it has {} pairs and R² {:.2}, and needs {FEWEST_PAIRS} and {LEAST_R_SQUARED}; nothing is applied",
                quoted(self.station.as_str()),
                self.pairs,
                self.fit.map_or(0.0, |fit| fit.r_squared)
            )));
        };
        let reason = format!(
            "{} (collocation with {} from {} to {}: {} pairs, R² {:.3})",
            crate::input::note("reason", &apply.reason)?,
            study.reference,
            rfc3339(study.from.0),
            rfc3339(study.to.0),
            self.pairs,
            fit.r_squared
        );
        Ok(NewOverlay {
            kind: OverlayKind::Calibration,
            station: self.device.is_none().then(|| self.station.clone()),
            group: None,
            device: self.device.clone(),
            quantity: Some(study.quantity.clone()),
            from: apply.from.or(Some(study.from)),
            to: apply.to,
            duration: None,
            reason,
            gain: self.gain,
            offset: self.offset,
            checks: Vec::new(),
            unit: Some(unit),
        })
    }
}

impl App {
    /// The complete ones, for each station. Every station must measure the quantity.
    async fn averages(
        &self,
        caller: &Caller,
        selection: Selection,
        grouping: &Grouping,
    ) -> Result<Averages> {
        let measuring = self.newest(caller, selection.clone()).await?.into_iter();
        let mut all =
            Averages::from_iter(measuring.map(|(own, _)| (own.station, (own.unit, Vec::new()))));
        let quantity = &selection.quantities[0];
        for station in &selection.stations {
            let name = quoted(station.as_str());
            let (unit, _) = all
                .get(station)
                .ok_or_else(|| Error::NotFound(format!("{name} has no readings of {quantity}")))?;
            if let Some(wanted) = selection.unit.filter(|wanted| wanted != unit) {
                return Err(Error::Invalid(format!(
                    "{name} has {quantity} in \"{unit}\", which does not convert to \"{wanted}\""
                )));
            }
        }
        let (page, found) =
            (Page { start: None, rows: MOST_AVERAGES }, Vec::<(Series, Aggregated)>::new());
        let (found, None) =
            self.aggregates(caller, selection, grouping.clone(), page, found).await?
        else {
            return Err(Error::TooLarge(format!(
                "a collocation takes {MOST_AVERAGES} averages at most; use a longer step"
            )));
        };
        for (series, own) in found {
            let complete = (0..own.start.len()).filter(|&at| own.columns[1][at] >= COMPLETE);
            all.entry(series.station)
                .or_insert((series.unit, Vec::new()))
                .1
                .extend(complete.map(|at| (own.start[at], own.columns[0][at])));
        }
        Ok(all)
    }

    /// The sensors go without their calibrations, since a new one takes the place of the old.
    pub async fn collocate(&self, caller: &Caller, study: CollocationStudy) -> Result<Collocation> {
        let (stations, period) =
            (BTreeSet::from_iter(study.stations.iter().cloned()), study.from.0..study.to.0);
        let (quantity, theirs) =
            (&study.quantity, study.reference_quantity.as_ref().unwrap_or(&study.quantity));
        let fault = match () {
            () if stations.is_empty() => Some("`stations` must name at least one"),
            () if period.is_empty() => Some("`from` must be before `to`"),
            () if *quantity == Quantity::WIND_DIRECTION => {
                Some("a line cannot be fitted to directions")
            }
            () if quantity == theirs && stations.contains(&study.reference) => {
                Some("the reference cannot be one of the sensors")
            }
            () => None,
        };
        fault.map_or(Ok(()), |fault| Err(Error::Invalid(fault.into())))?;
        if study.apply.is_some() {
            stations.iter().try_for_each(|own| caller.require_at(Permission::Calibrate, own))?;
        }
        let (step, zone) = (
            study.step.as_deref().unwrap_or("1h").parse()?,
            self.settings().site.time_zone.clone(),
        );
        let grouping = Grouping::new(step, zone, &[Statistic::Mean, Statistic::Coverage]);
        let select = |stations, quantity: &Quantity, unit, shown| Selection {
            stations,
            quantities: vec![quantity.clone()],
            period: period.clone(),
            unit,
            shown,
            ..self.select_all()
        };
        let _seat = self.analysis_seat().await?;
        let reference = select(vec![study.reference.clone()], theirs, study.unit, Shown::Corrected);
        let (unit, reference) =
            &self.averages(caller, reference, &grouping).await?[&study.reference];
        let sensors =
            select(stations.into_iter().collect(), quantity, Some(*unit), Shown::Uncalibrated);
        let (sensors, register) =
            (self.averages(caller, sensors, &grouping).await?, self.register());

        let compare = |(station, (_, averages)): (&StationId, &(Unit, Vec<_>))| {
            let (pairs, places) = (pairs(reference, averages), &register.places);
            let (first, last) = (
                averages.first().map_or(period.start, |own| own.0),
                averages.last().map_or(period.start, |own| own.0),
            );
            if let Some(swap) =
                places.next_swap(station, quantity, first).filter(|&swap| swap <= last)
            {
                let (station, swap) = (quoted(station.as_str()), rfc3339(swap));
                return Err(Error::Invalid(format!(
                    "{station} changed its device at {swap}; take the time before or after"
                )));
            }
            let device = places.device_at(station, quantity, first).map(|own| own.0.name.clone());
            let fit = Fit::of(&pairs);
            let correction = fit
                .filter(|own| {
                    own.slope > 0.0
                        && own.r_squared >= LEAST_R_SQUARED
                        && pairs.len() >= FEWEST_PAIRS
                })
                .map(|own| own.correction());
            let (gain, offset) = correction.unzip();
            Ok(Comparison {
                station: station.clone(),
                device,
                pairs: pairs.len(),
                fit,
                gain,
                offset,
            })
        };
        let comparisons = sensors.iter().map(compare).collect::<Result<Vec<_>>>()?;
        let mut calibrations = Vec::new();
        if let Some(apply) = &study.apply {
            let new = comparisons.iter().map(|own| own.calibration(&study, apply, *unit));
            calibrations = self.add_overlays(caller, new.collect::<Result<_>>()?).await?;
        }
        let precision = Precision::of(&Vec::from_iter(sensors.into_values().map(|own| own.1)));
        Ok(Collocation { unit: *unit, sensors: comparisons, precision, calibrations })
    }
}
