use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::{Invalid, Quantity, decimal::without_noise, quoted};

/// Stored by position: only append, here and in `UNITS`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    /// An index, or a custom quantity whose unit was not stated.
    None,
    Ppb,
    Ppm,
    PercentVolume,
    MicrogramsPerM3,
    MilligramsPerM3,
    NanogramsPerM3,
    PercentLel,
    Percent,
    Celsius,
    Fahrenheit,
    Kelvin,
    MetresPerSecond,
    KilometresPerHour,
    MilesPerHour,
    Knots,
    Degrees,
    Volts,
    Millivolts,
    Hectopascals,
    Kilopascals,
    Pascals,
    MillimetresOfMercury,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    MixingRatio,
    MassConcentration,
    Temperature,
    Speed,
    Voltage,
    Pressure,
    /// Converts to nothing else.
    Alone,
}

/// Each unit's name, its other spellings (letters, digits and `%` only), its kind, and its size
/// relative to the others of that kind.
const UNITS: [(Unit, &str, &[&str], Kind, f64); 23] = [
    (Unit::None, "", &[], Kind::Alone, 1.0),
    (Unit::Ppb, "ppb", &["ppbv"], Kind::MixingRatio, 1.0),
    (Unit::Ppm, "ppm", &["ppmv"], Kind::MixingRatio, 1e3),
    (Unit::PercentVolume, "%vol", &["vol", "vol%", "pctvol"], Kind::MixingRatio, 1e7),
    (Unit::MicrogramsPerM3, "ug/m3", &["ugm3"], Kind::MassConcentration, 1.0),
    (Unit::MilligramsPerM3, "mg/m3", &["mgm3"], Kind::MassConcentration, 1e3),
    (Unit::NanogramsPerM3, "ng/m3", &["ngm3"], Kind::MassConcentration, 1e-3),
    (Unit::PercentLel, "%LEL", &["%lel", "pctlel"], Kind::Alone, 1.0),
    (Unit::Percent, "%", &["%rh", "pct", "percent"], Kind::Alone, 1.0),
    (Unit::Celsius, "degC", &["degc", "c", "cel"], Kind::Temperature, 1.0),
    (Unit::Fahrenheit, "degF", &["degf", "f"], Kind::Temperature, 5.0 / 9.0),
    (Unit::Kelvin, "K", &["k"], Kind::Temperature, 1.0),
    (Unit::MetresPerSecond, "m/s", &["ms", "mps", "ms1"], Kind::Speed, 1.0),
    (Unit::KilometresPerHour, "km/h", &["kmh", "kph"], Kind::Speed, 1.0 / 3.6),
    (Unit::MilesPerHour, "mph", &[], Kind::Speed, 0.44704),
    (Unit::Knots, "kn", &["kt", "knots"], Kind::Speed, 1852.0 / 3600.0),
    (Unit::Degrees, "deg", &["degrees"], Kind::Alone, 1.0),
    (Unit::Volts, "V", &["v"], Kind::Voltage, 1e3),
    (Unit::Millivolts, "mV", &["mv"], Kind::Voltage, 1.0),
    (Unit::Hectopascals, "hPa", &["hpa", "mbar"], Kind::Pressure, 100.0),
    (Unit::Kilopascals, "kPa", &["kpa"], Kind::Pressure, 1e3),
    (Unit::Pascals, "Pa", &["pa"], Kind::Pressure, 1.0),
    (Unit::MillimetresOfMercury, "mmHg", &["mmhg"], Kind::Pressure, 133.322_387_415),
];

/// Litres that a mole of gas fills at 101.325 kPa.
fn molar_volume(celsius: f64) -> f64 {
    8.314_462_618 * (celsius + 273.15) / 101.325
}

impl Unit {
    pub fn all() -> impl Iterator<Item = Unit> {
        UNITS.iter().map(|row| row.0)
    }

    #[inline]
    pub fn from_code(code: u8) -> Option<Unit> {
        UNITS.get(usize::from(code)).map(|row| row.0)
    }

    #[inline]
    pub fn name(self) -> &'static str {
        UNITS[self as usize].1
    }

    /// Takes units as people write them: `ug/m3`, `µg/m³`, `ugm-3`, `°C`.
    pub fn spelt(text: &str) -> Option<Self> {
        if let Some(row) = UNITS.iter().find(|row| row.1 == text) {
            return Some(row.0);
        }
        let spelt = text.to_lowercase().replace(['µ', 'μ'], "u").replace('³', "3");
        let mut plain = spelt.replace('°', "deg").replace('℃', "degc");
        plain.retain(|c| c.is_alphanumeric() || c == '%');
        UNITS[1..].iter().find(|row| row.1 == plain || row.2.contains(&&*plain)).map(|row| row.0)
    }

    /// The name as it is printed for people.
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::MicrogramsPerM3 => "µg/m³",
            Unit::MilligramsPerM3 => "mg/m³",
            Unit::NanogramsPerM3 => "ng/m³",
            Unit::Celsius => "°C",
            Unit::Fahrenheit => "°F",
            Unit::Degrees => "°",
            other => other.name(),
        }
    }

    fn kind(self) -> Kind {
        UNITS[self as usize].3
    }

    /// What this unit reads where the others of its kind are counted from.
    fn origin(self) -> f64 {
        match self {
            Unit::Fahrenheit => 32.0,
            Unit::Kelvin => 273.15,
            _ => 0.0,
        }
    }

    pub fn is_concentration(self) -> bool {
        matches!(self.kind(), Kind::MixingRatio | Kind::MassConcentration)
    }

    #[inline]
    pub fn converts_to(self, to: Unit, quantity: &Quantity) -> bool {
        self == to || self.conversion(to, quantity, 25.0).is_some()
    }

    /// Whether a number with no unit could be taken in another.
    pub fn has_others(self, quantity: &Quantity) -> bool {
        Unit::all().any(|other| other != self && other.converts_to(self, quantity))
    }

    /// How values of `quantity` in this unit become values in `to`, if they can. The reference
    /// temperature (°C) matters between mixing ratios and mass concentrations.
    pub fn conversion(self, to: Unit, quantity: &Quantity, reference: f64) -> Option<Conversion> {
        if self == to {
            return Some(Conversion::NONE);
        }
        let ugm3_per_ppb = || Some(quantity.molar_mass()? / molar_volume(reference));
        let across_kinds = match (self.kind(), to.kind()) {
            (Kind::MixingRatio, Kind::MassConcentration) => ugm3_per_ppb()?,
            (Kind::MassConcentration, Kind::MixingRatio) => 1.0 / ugm3_per_ppb()?,
            (from, to) if from == to && from != Kind::Alone => 1.0,
            _ => return None,
        };
        let gain = UNITS[self as usize].4 * across_kinds / UNITS[to as usize].4;
        Some(Conversion { before: self.origin(), gain, after: to.origin() })
    }
}

/// A change of unit. It keeps order, so it applies to minima, maxima and means alike.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Conversion {
    before: f64,
    gain: f64,
    after: f64,
}

impl Conversion {
    pub const NONE: Self = Self { before: 0.0, gain: 1.0, after: 0.0 };

    pub fn gain(&self) -> f64 {
        without_noise(self.gain, self.gain)
    }

    /// Rounds, so that 0.03 ppm is 30 ppb and not 30.000000000000004.
    #[inline]
    pub fn apply(&self, value: f64) -> f64 {
        if *self == Self::NONE {
            return value;
        }
        let converted = (value - self.before) * self.gain + self.after;
        without_noise(converted, converted.abs().max(self.before).max(self.after))
    }
}

impl FromStr for Unit {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::spelt(text).ok_or_else(|| {
            let known = Unit::all().skip(1).map(Unit::name).collect::<Vec<_>>().join(", ");
            Invalid(format!("unknown unit {}; use one of {known}", quoted(text)))
        })
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Unit {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Unit {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SmolStr::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(value: f64, from: &str, to: &str, quantity: &str, reference: f64) -> Option<f64> {
        let (from, to) = (from.parse::<Unit>().unwrap(), to.parse().unwrap());
        Some(from.conversion(to, &quantity.parse().unwrap(), reference)?.apply(value))
    }

    #[test]
    fn the_table_is_in_the_order_of_the_enum() {
        assert!(Unit::all().enumerate().all(|(position, unit)| unit as usize == position));
    }

    #[test]
    fn decimal_conversions_stay_round() {
        assert_eq!(convert(0.03, "ppm", "ppb", "h2s", 25.0), Some(30.0));
        assert_eq!(convert(7.0, "ppb", "ppm", "h2s", 25.0), Some(0.007));
        assert_eq!(convert(1.25, "%vol", "ppm", "ch4", 25.0), Some(12_500.0));
        assert_eq!(convert(68.0, "°F", "degC", "temperature", 25.0), Some(20.0));
        assert_eq!(convert(273.25, "K", "degC", "temperature", 25.0), Some(0.1));
        assert_eq!(convert(0.0, "ppb", "ppm", "h2s", 25.0), Some(0.0));
    }

    #[test]
    fn mass_concentration_depends_on_the_reference_temperature() {
        let at = |celsius| convert(30.0, "ppb", "µg/m³", "h2s", celsius).unwrap();
        assert_eq!(format!("{:.1} {:.1}", at(25.0), at(0.0)), "41.8 45.6");
    }

    #[test]
    fn what_has_no_molar_mass_does_not_convert() {
        assert_eq!(convert(1.0, "ug/m3", "ppb", "pm25", 25.0), None);
        assert_eq!(convert(1.0, "%LEL", "%", "lel", 25.0), None);
    }
}
