use model::{Flag, Quantity, Unit, decimal::without_noise};
use serde::Deserialize;

use crate::{
    Sample,
    modbus::{NumberType, Table, WordOrder},
};

/// Noise around zero is kept, but a value this share of the span below the range is a fault.
const UNDER_RANGE: f64 = 0.1;

/// One quantity that a device measures: where its number is, and what the number means.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Channel {
    pub quantity: Quantity,
    /// The quantity's default unit if absent.
    pub unit: Option<Unit>,
    /// The value is `raw * scale + offset`.
    #[serde(default = "one")]
    pub scale: f64,
    #[serde(default)]
    pub offset: f64,
    pub range: Option<[f64; 2]>,
    /// Raw numbers that mean a fault.
    #[serde(default)]
    pub faults: Vec<f64>,

    /// Modbus: the address on the wire, from 0.
    pub register: Option<u16>,
    #[serde(default)]
    pub table: Table,
    #[serde(default, rename = "type")]
    pub number_type: NumberType,
    #[serde(default)]
    pub order: WordOrder,
}

fn one() -> f64 {
    1.0
}

impl Channel {
    pub fn unit(&self) -> Unit {
        self.unit.unwrap_or(self.quantity.default_unit())
    }

    pub fn sample(&self, raw: Option<f64>) -> Sample {
        let value = raw.filter(|raw| !self.faults.contains(raw)).map(|raw| {
            if (self.scale, self.offset) == (1.0, 0.0) {
                return raw;
            }
            let value = raw * self.scale + self.offset;
            without_noise(value, value.abs().max(self.offset.abs()))
        });
        let mut sample = Sample::new(self.quantity.clone(), value, self.unit());
        if let (Some(value), Some([low, high])) = (sample.value, self.range) {
            if value > high {
                sample.flag = Flag::OverRange;
            } else if value < low - UNDER_RANGE * (high - low) {
                sample.flag = Flag::Fault;
            }
        }
        sample
    }

    /// The raw number that a device would send for a value.
    pub fn raw(&self, value: f64) -> f64 {
        (value - self.offset) / self.scale
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.quantity.check_unit(self.unit()).map_err(|invalid| invalid.0)?;
        if !self.scale.is_normal() || !self.offset.is_finite() {
            return Err("`scale` and `offset` must be numbers, and `scale` not 0".into());
        }
        match self.range {
            Some([low, high]) if low >= high => Err("`range` must be [lowest, highest]".into()),
            _ => Ok(()),
        }
    }
}
