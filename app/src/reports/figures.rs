//! A report's numbers, as they are stored.

use std::collections::BTreeMap;

use alarms::Severity;
use model::{Quantity, StationId, Unit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Terms;
use crate::{OverlayKind, Wind};

pub const LISTED: usize = 500;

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
pub fn join_steps(steps: &mut Vec<TrendStep>) {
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
    pub(super) fn keep_worst(&self, exceedances: &mut Vec<Exceedance>) {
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
}
