//! How a sensor's readings become true values.

use model::{Millis, Quantity, Unit, decimal::without_noise};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Calibration {
    /// That of the curve's offset or zeros.
    pub unit: Unit,
    /// °C, for a series in another kind of unit.
    pub reference_temperature: f64,
    pub curve: Curve,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Curve {
    Constant(Line),
    /// The response changes evenly from one check to the other, and holds outside them.
    Drifting([(Millis, Response); 2]),
}

/// `true = gain × raw + offset`. The gain is above zero, so it keeps order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Line {
    pub gain: f64,
    pub offset: f64,
}

/// `raw = zero + sensitivity × true`
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Response {
    pub zero: f64,
    pub sensitivity: f64,
}

impl Response {
    pub fn correction(self) -> Line {
        Line { gain: 1.0 / self.sensitivity, offset: -self.zero / self.sensitivity }
    }
}

impl Line {
    #[inline]
    pub fn apply(self, raw: f64) -> f64 {
        let value = self.gain * raw + self.offset;
        if raw.is_nan() { raw } else { without_noise(value, value.abs().max(self.offset.abs())) }
    }
}

impl Calibration {
    pub fn is_drifting(&self) -> bool {
        matches!(self.curve, Curve::Drifting(_))
    }

    /// The correction of a reading in `unit`, unless that does not convert to the calibration's.
    pub fn line(&self, time: Millis, quantity: &Quantity, unit: Unit) -> Option<Line> {
        let line = match self.curve {
            Curve::Constant(line) => line,
            Curve::Drifting([(start, first), (end, last)]) => {
                let share = ((time - start) as f64 / (end - start) as f64).clamp(0.0, 1.0);
                let between = |first: f64, last: f64| first + share * (last - first);
                let zero = between(first.zero, last.zero);
                Response { zero, sensitivity: between(first.sensitivity, last.sensitivity) }
                    .correction()
            }
        };
        if unit == self.unit {
            return Some(line);
        }
        let there = unit.conversion(self.unit, quantity, self.reference_temperature)?;
        let back = self.unit.conversion(unit, quantity, self.reference_temperature)?;
        Some(Line { offset: back.apply(line.apply(there.apply(0.0))), ..line })
    }
}
