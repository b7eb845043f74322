//! Signs of a faulty sensor. They must leave real air alone, so each asks for something that air
//! does not do.
//!
//! [`stuck`] and [`spikes`] take a series' counting and invalidated readings in time order, and
//! report only counting ones. [`drift`] and
//! [`disagreements`] take its [`Day`]s, in the quantity's default unit.

mod days;
mod spikes;
mod stuck;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub use days::{Day, disagreements, drift, tolerance};
use model::{Millis, Point, Quantity, decimal::amount};
use serde::Serialize;
pub use spikes::spikes;
pub use stuck::stuck;
use utoipa::ToSchema;

use crate::statistics::median;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    Stuck,
    Spike,
    Drift,
    Disagreement,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    pub check: Check,
    pub period: Range<Millis>,
    /// What was seen, in words.
    pub evidence: String,
}

fn usual_gap(points: &[Point]) -> Millis {
    let some = points.windows(2).step_by(points.len() / 500 + 1);
    median(some.map(|pair| (pair[1].time - pair[0].time) as f64)) as Millis
}

fn is_weather(quantity: &Quantity) -> bool {
    [Quantity::TEMPERATURE, Quantity::HUMIDITY, Quantity::PRESSURE].contains(quantity)
}

/// The smallest step that the series takes.
fn resolution(points: &[Point]) -> f64 {
    let steps = points.windows(2).map(|pair| (pair[1].value - pair[0].value).abs());
    steps.filter(|&step| step > 0.0).fold(f64::INFINITY, f64::min)
}
