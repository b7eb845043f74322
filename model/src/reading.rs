use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Flag, Millis, Quantity, StationId, Unit};

/// One measurement that stands by itself, as it travels from a sensor to the server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub station: StationId,
    pub quantity: Quantity,
    pub time: Millis,
    /// `None` for a fault with no number.
    pub value: Option<f64>,
    pub unit: Unit,
    pub flag: Flag,
    /// The gateway's name for the instrument or feed that it came from.
    pub device: SmolStr,
}

/// The catalog's number for whatever sent a reading: a device, a token or an import.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceId(pub u32);

impl SourceId {
    const IMPORT: u32 = 1 << 31;
    const SENDER: u32 = 1 << 30;

    pub fn of_import(number: u32) -> Self {
        Self(number | Self::IMPORT)
    }

    /// For readings that are filed at another station than the one that they named.
    pub fn of_sender(number: u32) -> Self {
        Self(number | Self::SENDER)
    }

    pub fn is_sender(self) -> bool {
        self.0 & Self::SENDER != 0
    }

    /// Its readings may be retracted, so they do not stand in for another sender's.
    #[inline]
    pub fn is_import(self) -> bool {
        self.0 & Self::IMPORT != 0
    }
}

/// One measurement within a series, which gives its station and quantity.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Point {
    pub time: Millis,
    /// NaN for a fault with no number.
    pub value: f64,
    pub source: SourceId,
    pub unit: Unit,
    pub flag: Flag,
}

impl Point {
    /// Whether it takes part in statistics.
    #[inline]
    pub fn counts(&self) -> bool {
        self.flag.counts() && !self.value.is_nan()
    }
}

/// Equal to the bit, so that a missing value equals a missing value.
impl PartialEq for Point {
    fn eq(&self, other: &Self) -> bool {
        let key = |p: &Point| (p.time, p.value.to_bits(), p.source, p.unit, p.flag);
        key(self) == key(other)
    }
}

impl Reading {
    pub fn point(&self, source: SourceId) -> Point {
        let value = self.value.filter(|value| value.is_finite());
        // What has no number must never pass for a measurement.
        let flag = if value.is_none() && self.flag.counts() { Flag::Fault } else { self.flag };
        Point { time: self.time, value: value.unwrap_or(f64::NAN), source, unit: self.unit, flag }
    }
}
