use std::{cmp::Ordering, fmt, str::FromStr, sync::Arc};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smol_str::SmolStr;

use crate::{Invalid, Unit, quoted, station::check_name};

/// What is measured: a built-in quantity, or any other name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Quantity(Kind);

#[derive(Clone, PartialEq, Eq, Hash)]
enum Kind {
    BuiltIn(u8),
    Custom(Arc<String>),
}

struct BuiltIn {
    name: &'static str,
    label: &'static str,
    unit: Unit,
    /// g/mol, for gases.
    molar_mass: Option<f64>,
}

const fn gas(name: &'static str, label: &'static str, unit: Unit, molar_mass: f64) -> BuiltIn {
    BuiltIn { name, label, unit, molar_mass: Some(molar_mass) }
}

const fn other(name: &'static str, label: &'static str, unit: Unit) -> BuiltIn {
    BuiltIn { name, label, unit, molar_mass: None }
}

/// Stored by position: only append.
const BUILT_IN: [BuiltIn; 21] = [
    gas("voc", "VOC", Unit::Ppm, 56.108), // as isobutylene
    gas("nh3", "NH₃", Unit::Ppm, 17.031),
    gas("h2s", "H₂S", Unit::Ppm, 34.08),
    other("lel", "Combustible gas", Unit::PercentLel),
    gas("ch4", "CH₄", Unit::Ppm, 16.043),
    other("temperature", "Temperature", Unit::Celsius),
    other("humidity", "Humidity", Unit::Percent),
    other("wind_speed", "Wind speed", Unit::MetresPerSecond),
    other("wind_direction", "Wind direction", Unit::Degrees),
    other("battery", "Battery", Unit::Volts),
    other("pressure", "Pressure", Unit::Hectopascals),
    gas("so2", "SO₂", Unit::Ppm, 64.066),
    gas("no", "NO", Unit::Ppm, 30.006),
    gas("no2", "NO₂", Unit::Ppm, 46.006),
    gas("nox", "NOx", Unit::Ppm, 46.006), // as NO2
    gas("o3", "O₃", Unit::Ppm, 47.998),
    gas("co", "CO", Unit::Ppm, 28.010),
    gas("co2", "CO₂", Unit::Ppm, 44.009),
    gas("benzene", "Benzene", Unit::Ppm, 78.11),
    other("pm25", "PM2.5", Unit::MicrogramsPerM3),
    other("pm10", "PM10", Unit::MicrogramsPerM3),
];

impl Quantity {
    pub const VOC: Self = Self(Kind::BuiltIn(0));
    pub const NH3: Self = Self(Kind::BuiltIn(1));
    pub const H2S: Self = Self(Kind::BuiltIn(2));
    pub const LEL: Self = Self(Kind::BuiltIn(3));
    pub const TEMPERATURE: Self = Self(Kind::BuiltIn(5));
    pub const HUMIDITY: Self = Self(Kind::BuiltIn(6));
    pub const WIND_SPEED: Self = Self(Kind::BuiltIn(7));
    pub const WIND_DIRECTION: Self = Self(Kind::BuiltIn(8));
    pub const BATTERY: Self = Self(Kind::BuiltIn(9));
    pub const PRESSURE: Self = Self(Kind::BuiltIn(10));
    pub const GASES: [Self; 4] = [Self::VOC, Self::NH3, Self::H2S, Self::LEL];

    /// Reads a field name such as `h2s` or `h2s_ppb` as a quantity and the unit of its values.
    pub fn with_unit_suffix(field: &str) -> Result<(Self, Unit), Invalid> {
        if let Some((name, suffix)) = field.rsplit_once('_')
            && let (Ok(quantity), Ok(unit)) = (name.parse::<Self>(), suffix.parse::<Unit>())
            // In a custom name, an ending such as `_v` or `_ms` may mean anything. And `h2s_mv` or
            // `battery_percent` is another quantity, not a mistake.
            && (quantity.code().is_some() || unit.is_concentration())
            && quantity.check_unit(unit).is_ok()
        {
            return Ok((quantity, unit));
        }
        let quantity: Self = field.parse()?;
        let unit = quantity.default_unit();
        Ok((quantity, unit))
    }

    /// A gas, dust, or one of the site's own: not the weather, nor a station's health.
    pub fn is_pollutant(&self) -> bool {
        self.default_unit().is_concentration() || *self == Self::LEL || self.code().is_none()
    }

    /// Refuses a unit that a built-in quantity cannot be measured in.
    pub fn check_unit(&self, unit: Unit) -> Result<(), Invalid> {
        if self.code().is_none() || unit.converts_to(self.default_unit(), self) {
            return Ok(());
        }
        let fitting = Unit::all().filter(|other| other.converts_to(self.default_unit(), self));
        let fitting = fitting.map(Unit::name).collect::<Vec<_>>().join(", ");
        Err(Invalid(format!("{self} is not measured in {}; use {fitting}", quoted(unit.name()))))
    }

    /// The number that stands for a built-in quantity in stored data.
    #[inline]
    pub fn code(&self) -> Option<u8> {
        match self.0 {
            Kind::BuiltIn(code) => Some(code),
            Kind::Custom(_) => None,
        }
    }

    #[inline]
    pub fn from_code(code: u8) -> Option<Self> {
        (usize::from(code) < BUILT_IN.len()).then_some(Self(Kind::BuiltIn(code)))
    }

    #[inline]
    fn built_in(&self) -> Option<&'static BuiltIn> {
        self.code().map(|code| &BUILT_IN[usize::from(code)])
    }

    #[inline]
    pub fn name(&self) -> &str {
        match &self.0 {
            Kind::BuiltIn(code) => BUILT_IN[usize::from(*code)].name,
            Kind::Custom(name) => name,
        }
    }

    /// The name as people write it.
    pub fn label(&self) -> &str {
        self.built_in().map_or(self.name(), |known| known.label)
    }

    #[inline]
    pub fn default_unit(&self) -> Unit {
        self.built_in().map_or(Unit::None, |known| known.unit)
    }

    pub fn molar_mass(&self) -> Option<f64> {
        self.built_in()?.molar_mass
    }
}

impl FromStr for Quantity {
    type Err = Invalid;

    /// Built-in names match in any letter case, so that `H2S` cannot slip past what watches `h2s`.
    fn from_str(name: &str) -> Result<Self, Invalid> {
        check_name("quantity name", name)?;
        let code = BUILT_IN.iter().position(|known| known.name.eq_ignore_ascii_case(name));
        Ok(Self(match code {
            Some(code) => Kind::BuiltIn(code as u8),
            None => Kind::Custom(Arc::new(name.to_owned())),
        }))
    }
}

/// Built-in quantities in the order of their table, then custom ones by name.
impl Ord for Quantity {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (&self.0, &other.0) {
            (Kind::BuiltIn(a), Kind::BuiltIn(b)) => a.cmp(b),
            (Kind::BuiltIn(_), Kind::Custom(_)) => Ordering::Less,
            (Kind::Custom(_), Kind::BuiltIn(_)) => Ordering::Greater,
            (Kind::Custom(a), Kind::Custom(b)) => a.cmp(b),
        }
    }
}

impl PartialOrd for Quantity {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.name())
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        SmolStr::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn field(name: &str) -> (String, &'static str) {
        let (quantity, unit) = Quantity::with_unit_suffix(name).unwrap();
        (quantity.to_string(), unit.name())
    }

    #[test]
    fn a_suffix_names_the_unit() {
        assert_eq!(field("h2s"), ("h2s".into(), "ppm"));
        assert_eq!(field("H2S_PPB"), ("h2s".into(), "ppb"));
        assert_eq!(field("nh3_mgm3"), ("nh3".into(), "mg/m3"));
        assert_eq!(field("wind_speed_mph"), ("wind_speed".into(), "mph"));
        assert_eq!(field("toluene_ugm3"), ("toluene".into(), "ug/m3"));
    }

    #[test]
    fn any_other_name_is_a_custom_quantity() {
        for name in ["h2s_raw", "h2s_mv", "battery_percent", "fan_ms", "h2s_", "_ppb", "噪声"] {
            assert_eq!(field(name), (name.into(), ""));
        }
    }

    #[test]
    fn a_unit_that_cannot_apply_is_refused_with_those_that_can() {
        let error = "pm25".parse::<Quantity>().unwrap().check_unit(Unit::Ppb).unwrap_err();
        assert_eq!(error.0, "pm25 is not measured in \"ppb\"; use ug/m3, mg/m3, ng/m3");
    }

    #[test]
    fn constants_match_the_table() {
        let named = [Quantity::TEMPERATURE, Quantity::HUMIDITY, Quantity::WIND_SPEED];
        let all = Quantity::GASES.into_iter().chain(named);
        let all = all.chain([Quantity::WIND_DIRECTION, Quantity::BATTERY, Quantity::PRESSURE]);
        assert_eq!(
            all.map(|quantity| quantity.to_string()).collect::<Vec<_>>().join(" "),
            "voc nh3 h2s lel temperature humidity wind_speed wind_direction battery pressure"
        );
    }
}
