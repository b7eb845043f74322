use model::{Invalid, Quantity, quoted};
use serde::Deserialize;

use crate::Channel;

macro_rules! built_in {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../profiles/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] =
    built_in!["airshed-station", "json", "winsen-mh441d-lel", "winsen-ze03", "winsen-ze40"];

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    Modbus,
    WinsenZe03,
    WinsenZe08,
    WinsenMh441d,
    Json,
}

impl Protocol {
    /// Whether it comes as MQTT messages, and not as a stream of bytes.
    pub fn is_message(self) -> bool {
        self == Protocol::Json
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
        let [channel] = &mut self.channels[..] else {
            return Err(Invalid(format!(
                "`quantity` needs a profile with one channel, unlike {}",
                self.name
            )));
        };
        (channel.unit, channel.quantity) = (Some(channel.unit()), quantity);
        self.check().map_err(Invalid)?;
        Ok(self)
    }

    fn check(&self) -> Result<(), String> {
        for (at, channel) in self.channels.iter().enumerate() {
            let fault = |cause: &str| format!("channel {}: {cause}", channel.quantity);
            channel.check().map_err(|cause| fault(&cause))?;
            let end = channel
                .register
                .and_then(|start| start.checked_add(channel.number_type.registers() - 1));
            if self.protocol == Protocol::Modbus && end.is_none() {
                return Err(fault("it needs a `register`, from 0 to 65535"));
            }
            if self.channels[..at].iter().any(|earlier| earlier.quantity == channel.quantity) {
                return Err(fault("the quantity appears twice; give the second another name"));
            }
        }
        if self.channels.is_empty() && !self.protocol.is_message() {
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
