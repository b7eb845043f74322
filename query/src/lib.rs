//! Stored readings become the numbers that people see. Charts, the API and exports all come
//! through here, so they cannot disagree.
//!
//! The queries compute between their waits: run them off the runtime's own threads.

mod aggregate;
mod buckets;
mod calibration;
mod coverage;
mod overlays;
mod readings;
mod rolling;
mod statistic;
mod tally;
mod units;
mod walk;

use std::{ops::Range, sync::Arc};

pub use aggregate::{Aggregated, Grouping, aggregates};
pub use buckets::{Buckets, Step};
pub use calibration::{Calibration, Curve, Line, Response};
use model::{Millis, Quantity, Slots, StationId, Unit};
pub use overlays::{Corrector, Effect, Overlay, Overlays, Stretch};
pub use readings::{committed, latest, readings};
use serde::{Deserialize, Serialize};
pub use statistic::{Ingredient, Statistic};
pub use tally::direction_of;

/// Wider than any reading's time, and within the calendar's range.
pub const ALL_TIME: Range<Millis> = 0..180_000_000_000_000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] storage::Error),
    #[error("a percentile may cover {0} readings, and one bucket has more; use a shorter step")]
    BucketTooLarge(usize),
}

impl From<storage::Damage> for Error {
    fn from(damage: storage::Damage) -> Self {
        Self::Storage(damage.into())
    }
}

/// What a query reads.
#[derive(Debug, Clone)]
pub struct Source {
    pub shard: Arc<storage::Shard>,
    pub overlays: Arc<Overlays>,
}

/// How much of the overlays a query follows.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Shown {
    Corrected,
    /// With their flags, but not their calibrations.
    Uncalibrated,
    /// With none, and each reading in the unit that it was sent in.
    AsStored,
}

/// Which readings, and in what unit. An empty list means all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Selection {
    pub stations: Vec<StationId>,
    pub quantities: Vec<Quantity>,
    pub period: Range<Millis>,
    /// Series that it does not apply to keep their own.
    pub unit: Option<Unit>,
    /// °C
    pub reference_temperature: f64,
    pub shown: Shown,
    /// Of the stations that this owner is to answer for.
    pub slots: Slots,
}

/// What a run of results belongs to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub station: StationId,
    pub quantity: Quantity,
    pub unit: Unit,
}

/// Where a page of results starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub station: StationId,
    pub quantity: Quantity,
    pub time: Millis,
}

impl Bookmark {
    fn is_in(&self, series: &Series) -> bool {
        (&self.station, &self.quantity) == (&series.station, &series.quantity)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Page {
    pub start: Option<Bookmark>,
    /// Readings or buckets.
    pub rows: usize,
}

impl Page {
    pub const ALL: Self = Self { start: None, rows: usize::MAX };
}

/// Takes a query's results a series at a time, on the query's thread.
pub trait Sink<Rows: ?Sized>: Send + 'static {
    fn add(&mut self, series: &Series, rows: &Rows);
}

impl<Rows: ToOwned<Owned: Send + 'static> + ?Sized> Sink<Rows> for Vec<(Series, Rows::Owned)> {
    fn add(&mut self, series: &Series, rows: &Rows) {
        self.push((series.clone(), rows.to_owned()));
    }
}
