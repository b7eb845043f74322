//! The two ways to state a calibration.

use model::decimal::amount;
use model::{Quantity, Unit, time::rfc3339};
use query::{Calibration, Curve, Line, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Result, Time};

/// A gain outside this is a slip of the unit, or a sensor that is dead.
const GAINS: std::ops::RangeInclusive<f64> = 1e-6..=1e6;
const LARGEST_OFFSET: f64 = 1e12;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct CalibrationTerms {
    /// `true = gain × raw + offset`. Both are null while it drifts between two checks.
    pub gain: Option<f64>,
    pub offset: Option<f64>,
    pub checks: Vec<SpanCheck>,
    /// Of the offset and the checks.
    #[schema(value_type = String)]
    pub unit: Unit,
    /// °C, for a series in another kind of unit.
    pub reference_temperature: f64,
}

impl CalibrationTerms {
    /// Unless it drifts.
    pub fn formula(&self) -> Option<String> {
        let (gain, offset) = self.gain.zip(self.offset)?;
        let sign = if offset < 0.0 { "−" } else { "+" };
        Some(format!("× {} {sign} {}", amount(gain, Unit::None), amount(offset.abs(), self.unit)))
    }
}

/// What the sensor read, with no calibration, on clean air and on span gas.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SpanCheck {
    pub time: Time,
    pub zero: f64,
    pub span: f64,
    /// The cylinder's concentration.
    pub span_gas: f64,
}

impl SpanCheck {
    fn response(&self) -> Response {
        Response { zero: self.zero, sensitivity: (self.span - self.zero) / self.span_gas }
    }
}

fn is_sensible(line: Line) -> bool {
    GAINS.contains(&line.gain) && line.offset.abs() <= LARGEST_OFFSET
}

impl CalibrationTerms {
    /// Checks the terms as they were given, and fills in what follows from them.
    pub(super) fn settled(mut self, quantity: &Quantity) -> Result<Self> {
        quantity.check_unit(self.unit)?;
        self.checks.sort_by_key(|check| check.time);
        if let Some(check) = self
            .checks
            .iter()
            .find(|own| own.span_gas <= 0.0 || !is_sensible(own.response().correction()))
        {
            return Err(Error::Invalid(format!(
                "in the check of {}, `span` must be above `zero`, and `span_gas` above 0",
                rfc3339(check.time.0)
            )));
        }
        let line = match (self.gain.or(self.offset), &self.checks[..]) {
            (Some(_), []) => {
                Line { gain: self.gain.unwrap_or(1.0), offset: self.offset.unwrap_or(0.0) }
            }
            (None, [only]) => only.response().correction(),
            (None, [first, last]) if first.time < last.time => return Ok(self),
            _ => {
                return Err(Error::Invalid(
                    "a calibration takes `gain` and `offset`, or else one or two `checks` at different times".into(),
                ));
            }
        };
        match is_sensible(line) {
            true => Ok(Self { gain: Some(line.gain), offset: Some(line.offset), ..self }),
            false => Err(Error::Invalid(
                "a gain lies between 0.000001 and 1000000, and an offset within ±1e12".into(),
            )),
        }
    }

    pub(super) fn calibration(&self) -> Calibration {
        let curve = match self.checks[..] {
            [first, last] => Curve::Drifting([first, last].map(|own| (own.time.0, own.response()))),
            _ => Curve::Constant(Line {
                gain: self.gain.unwrap_or(1.0),
                offset: self.offset.unwrap_or(0.0),
            }),
        };
        Calibration { unit: self.unit, reference_temperature: self.reference_temperature, curve }
    }
}
