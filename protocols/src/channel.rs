use model::{
    Flag, Quantity, Unit,
    decimal::{to_step, without_noise},
};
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
    /// The smallest step that it shows, and the least that it can tell from nothing.
    pub resolution: Option<f64>,
    pub detection_limit: Option<f64>,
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

    /// 4-20 mA: the values at the two ends. `scale` and `offset` then give milliamperes.
    pub span: Option<[f64; 2]>,
    /// The transmitter's own signal levels, which go before the standard ones.
    #[serde(default)]
    pub levels: Vec<Level>,

    /// Text: its first group is the number.
    pub pattern: Option<TextPattern>,
    /// Its names in a payload, with `|` between them, or a JSON pointer.
    pub field: Option<String>,
    /// XBee: the analog input.
    pub pin: Option<u8>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Level {
    milliamps: [f64; 2],
    flag: Flag,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct TextPattern(pub(crate) regex::Regex);

impl TryFrom<String> for TextPattern {
    type Error = regex::Error;

    fn try_from(pattern: String) -> Result<Self, regex::Error> {
        regex::Regex::new(&pattern).map(Self)
    }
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
        let mut sample = match value.zip(self.span) {
            Some((milliamps, span)) => self.sample_from_current(milliamps, span),
            None => Sample::new(self.quantity.clone(), value, self.unit()),
        };
        if self.quantity == Quantity::WIND_DIRECTION && self.offset != 0.0 {
            sample.value =
                sample.value.map(|degrees| without_noise(degrees.rem_euclid(360.0), 360.0));
        }
        if let (Some(value), Some([low, high]), Flag::Ok) = (sample.value, self.range, sample.flag)
        {
            if value > high {
                sample.flag = Flag::OverRange;
            } else if value < low - UNDER_RANGE * (high - low) {
                sample.flag = Flag::Fault;
            }
        }
        sample
    }

    /// The levels of NAMUR NE 43.
    fn sample_from_current(&self, milliamps: f64, [low, high]: [f64; 2]) -> Sample {
        let own = self
            .levels
            .iter()
            .find(|level| (level.milliamps[0]..=level.milliamps[1]).contains(&milliamps));
        let flag = match (own, milliamps) {
            (Some(level), _) => level.flag,
            (_, ..=3.6 | 21.0..) => Flag::Fault,
            (_, ..3.8) => Flag::Invalid,
            (_, ..=20.0) => Flag::Ok,
            _ => Flag::OverRange,
        };
        let value =
            without_noise(low + (milliamps - 4.0) / 16.0 * (high - low), high.abs().max(low.abs()));
        // Below the measuring band, the current is a signal and not an amount.
        let value =
            Some(value).filter(|value| value.is_finite() && flag != Flag::Fault && milliamps > 3.6);
        let sample = Sample::new(self.quantity.clone(), value, self.unit());
        if value.is_none() && flag.counts() { sample } else { Sample { flag, ..sample } }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.field
            .iter()
            .flat_map(|names| names.split('|'))
            .any(|own| own.eq_ignore_ascii_case(name))
    }

    /// The raw number that a device would send for a value.
    pub fn raw(&self, value: f64) -> f64 {
        let value = self.resolution.map_or(value, |step| to_step(value, step));
        let signal =
            self.span.map_or(value, |[low, high]| 4.0 + 16.0 * (value - low) / (high - low));
        (signal - self.offset) / self.scale
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        self.quantity.check_unit(self.unit()).map_err(|invalid| invalid.0)?;
        if !self.scale.is_normal() || !self.offset.is_finite() {
            return Err("`scale` and `offset` must be numbers, and `scale` not 0".into());
        }
        if self
            .resolution
            .iter()
            .chain(&self.detection_limit)
            .any(|&size| size <= 0.0 || size.is_nan())
        {
            return Err("`resolution` and `detection_limit` must be above 0".into());
        }
        if self.pattern.as_ref().is_some_and(|pattern| pattern.0.captures_len() < 2) {
            return Err("`pattern` needs brackets round the number, as in NH3=(\\S+)".into());
        }
        match self.range.iter().chain(&self.span).all(|[low, high]| low < high) {
            true => Ok(()),
            false => Err("`range` and `span` are written [lowest, highest]".into()),
        }
    }
}
