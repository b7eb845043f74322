use model::{Invalid, Zone};
use serde::{Deserialize, Deserializer, de::Error};

#[derive(Debug, Clone, Default)]
pub struct Settings {
    pub site: Site,
    pub limits: Limits,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    pub name: String,
    pub time_zone: Zone,
    /// °C, for converting between ppm and mg/m³.
    #[serde(deserialize_with = "reference_temperature")]
    pub reference_temperature: f64,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of one request, after decompression.
    pub write_bytes: usize,
    /// Of one line or MQTT packet.
    pub line_bytes: usize,
    pub quantities_per_station: usize,
    pub series: usize,
}

impl Default for Site {
    fn default() -> Self {
        let reference_temperature = storage::Rules::default().reference_temperature;
        Self { name: "Airshed".into(), time_zone: Zone::utc(), reference_temperature }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let storage::Rules { quantities_per_station, series, .. } = storage::Rules::default();
        let line_bytes = model::limits::LINE_BYTES;
        Self { write_bytes: 64 << 20, line_bytes, quantities_per_station, series }
    }
}

impl Site {
    pub fn check_reference_temperature(celsius: f64) -> Result<f64, Invalid> {
        match celsius {
            -50.0..=100.0 => Ok(celsius),
            _ => Err(Invalid(format!(
                "a reference temperature of {celsius} is not between -50 and 100; give it in °C"
            ))),
        }
    }
}

fn reference_temperature<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Site::check_reference_temperature(f64::deserialize(deserializer)?).map_err(D::Error::custom)
}

impl Settings {
    pub(crate) fn rules(&self) -> storage::Rules {
        storage::Rules {
            quantities_per_station: self.limits.quantities_per_station,
            series: self.limits.series,
            reference_temperature: self.site.reference_temperature,
        }
    }
}
