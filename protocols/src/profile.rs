use model::{Invalid, Quantity, Zone, quoted};
use serde::Deserialize;

use crate::{Channel, Sample, channel::TextPattern, line_protocol::Precision};

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../profiles/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = built_in![
    "airshed-station",
    "analog-h2s-100ppm",
    "chirpstack",
    "dfrobot-gas",
    "esphome",
    "hj212",
    "json",
    "jxct-h2s",
    "jxct-lel",
    "jxct-nh3",
    "jxct-tvoc",
    "line-protocol",
    "nmea",
    "renke-wind-direction",
    "renke-wind-speed",
    "seeed-h2s",
    "seeed-nh3",
    "senml",
    "spec-dgs",
    "tasmota",
    "text",
    "thingsboard",
    "ttn",
    "winsen-mh441d-lel",
    "winsen-mh441d-vol",
    "winsen-zce04b",
    "winsen-ze03",
    "winsen-ze08",
    "winsen-ze40",
    "xbee-analog",
    "zigbee2mqtt"
];

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Modbus,
    WinsenZe03,
    WinsenZe08,
    WinsenMh441d,
    WinsenZce04b,
    Dfrobot,
    SpecDgs,
    Nmea,
    Text,
    XbeeAnalog,
    Hj212,
    Json,
    MappedJson,
    Number,
    LineProtocol,
    Senml,
    Tasmota,
    Thingsboard,
}

impl Protocol {
    /// Whether it comes as MQTT messages, and not as a stream of bytes.
    pub fn is_message(self) -> bool {
        use Protocol::*;
        matches!(self, Json | MappedJson | Number | LineProtocol | Senml | Tasmota | Thingsboard)
    }

    pub fn has_winsen_frames(self) -> bool {
        use Protocol::*;
        matches!(self, WinsenZe03 | WinsenZe08 | WinsenMh441d | WinsenZce04b | Dfrobot)
    }

    /// Whether a device says nothing unless it is asked.
    pub fn only_answers(self) -> bool {
        matches!(self, Protocol::Modbus | Protocol::WinsenMh441d)
    }
}

/// A device model, as a TOML file describes it.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub protocol: Protocol,
    /// What the profile assumes that no maker's document confirms.
    pub unconfirmed: Option<String>,
    #[serde(default = "usual_baud")]
    pub baud: u32,
    /// The MQTT topics that it publishes on.
    pub topic: Option<String>,
    /// Those among them that carry no readings.
    pub ignore_topics: Option<TextPattern>,
    /// JSON pointers to the station, the time, and an object whose numbers are all readings.
    pub station: Option<String>,
    pub time: Option<String>,
    pub values: Option<String>,
    /// Of times that state none.
    pub time_zone: Option<Zone>,
    /// Line protocol: the unit of the times.
    pub precision: Option<String>,
    /// How long after power-on its values mean nothing.
    pub warmup: Option<jiff::SignedDuration>,
    #[serde(default, rename = "channel")]
    pub channels: Vec<Channel>,
}

fn usual_baud() -> u32 {
    9600
}

impl Profile {
    pub fn built_in_names() -> impl Iterator<Item = &'static str> {
        BUILT_IN.iter().map(|profile| profile.0)
    }

    pub fn built_in(name: &str) -> Result<Self, Invalid> {
        let found = BUILT_IN.iter().find(|profile| profile.0 == name).ok_or_else(|| {
            let names = Self::built_in_names().collect::<Vec<_>>().join(", ");
            Invalid(format!(
                "unknown profile {}; use a .toml file's path, or one of {names}",
                quoted(name)
            ))
        })?;
        Self::from_toml(name, found.1)
    }

    pub fn from_toml(name: &str, text: &str) -> Result<Self, Invalid> {
        let invalid = |cause: String| Invalid(format!("profile {name}: {}", cause.trim_end()));
        let profile: Self = toml::from_str(text).map_err(|error| invalid(error.to_string()))?;
        profile.check().map_err(invalid)?;
        Ok(Self { name: name.into(), ..profile })
    }

    /// For a model that is sold for several gases: says which one this device measures.
    pub fn measuring(mut self, quantity: Quantity) -> Result<Self, Invalid> {
        let (is_gas_first, name) =
            (matches!(self.protocol, Protocol::SpecDgs | Protocol::Dfrobot), &self.name);
        let channel = match &mut self.channels[..] {
            [channel] => channel,
            [channel, ..] if is_gas_first => channel,
            _ => {
                return Err(Invalid(format!(
                    "`quantity` needs a profile for one gas, unlike {name}"
                )));
            }
        };
        (channel.unit, channel.quantity) = (Some(channel.unit()), quantity);
        self.check().map_err(Invalid)?;
        Ok(self)
    }

    /// A payload's field, by the channel that names it or else by its own name.
    pub(crate) fn sample(&self, field: &str, value: Option<f64>) -> Result<Sample, Invalid> {
        match self.channels.iter().find(|channel| channel.is_named(field)) {
            Some(channel) => Ok(channel.sample(value)),
            None => Quantity::with_unit_suffix(field)
                .map(|(quantity, unit)| Sample::new(quantity, value, unit)),
        }
    }

    fn check(&self) -> Result<(), String> {
        for (at, channel) in self.channels.iter().enumerate() {
            let fault = |cause: &str| format!("channel {}: {cause}", channel.quantity);
            channel.check().map_err(|cause| fault(&cause))?;
            let end = channel
                .register
                .and_then(|start| start.checked_add(channel.number_type.registers() - 1));
            let lacking = match self.protocol {
                Protocol::Modbus if end.is_none() => Some("a `register`, from 0 to 65535"),
                Protocol::Text if channel.pattern.is_none() => Some("a `pattern`"),
                Protocol::XbeeAnalog if channel.pin.is_none_or(|pin| pin > 7) => {
                    Some("a `pin`, from 0 to 7")
                }
                Protocol::Hj212 | Protocol::MappedJson if channel.field.is_none() => {
                    Some("a `field`")
                }
                _ => None,
            };
            if let Some(key) = lacking {
                return Err(fault(&format!("it needs {key}")));
            }
            if self.channels[..at].iter().any(|earlier| earlier.quantity == channel.quantity) {
                return Err(fault("the quantity appears twice; give the second another name"));
            }
        }
        self.precision
            .as_deref()
            .unwrap_or_default()
            .parse::<Precision>()
            .map_err(|invalid| invalid.0)?;
        if [&self.station, &self.time, &self.values]
            .into_iter()
            .flatten()
            .any(|at| !at.is_empty() && !at.starts_with('/'))
        {
            return Err(
                "`station`, `time` and `values` are JSON pointers, such as \"/device/id\"".into()
            );
        }
        if self.protocol == Protocol::Hj212 && self.time_zone.is_none() {
            return Err("it needs a `time_zone`, such as \"+08:00\"".into());
        }
        if self.channels.is_empty()
            && !self.protocol.is_message()
            && self.protocol != Protocol::Nmea
        {
            return Err("it needs at least one [[channel]]".into());
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_profile_file_is_built_in_and_valid() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/profiles")).unwrap();
        assert_eq!(files.count(), BUILT_IN.len());
        for name in Profile::built_in_names() {
            assert!(!Profile::built_in(name).unwrap().description.is_empty());
        }
    }

    #[test]
    fn a_mistake_in_a_profile_is_named() {
        let error = |channel: &str| {
            let text = format!("protocol = 'modbus'\n[[channel]]\nquantity = 'h2s'\n{channel}");
            Profile::from_toml("mine", &text).unwrap_err().0
        };
        assert!(error("regster = 1").contains("line 4"));
        assert!(error("scale = 0.1").contains("channel h2s: it needs a `register`"));
        assert!(error("register = 1\nunit = 'degC'").contains("h2s is not measured in"));
    }
}
