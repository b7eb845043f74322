//! Settings start from the server's file. What is changed through the API is kept in the catalog,
//! and takes effect on every node at once.

use std::sync::Arc;

use model::{Invalid, Zone, quoted};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Result};

const LARGEST_LIMIT: usize = u32::MAX as usize;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub site: Site,
    pub limits: Limits,
    pub alarms: AlarmSettings,
    /// Only the server's own file can set these.
    #[serde(skip)]
    pub notifications: Notifications,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AlarmSettings {
    /// An alarm joins an incident that has one this near, in place and in onset.
    pub incident_metres: u32,
    pub incident_minutes: u16,
    /// How long an incident's first message waits for more alarms.
    pub gather_seconds: u16,
    /// Between its messages, unless it gets graver. Also how long it must stay clear to be over.
    pub update_seconds: u16,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Notifications {
    /// Loopback, private or link-local networks that channels may reach.
    pub allow: Vec<ipnet::IpNet>,
    /// A `mailto:` or `https:` address at which a push service can reach the site's operator.
    pub push_contact: String,
}

impl Default for Notifications {
    fn default() -> Self {
        Self { allow: Vec::new(), push_contact: "mailto:operator@example.com".into() }
    }
}

impl Default for AlarmSettings {
    fn default() -> Self {
        Self {
            incident_metres: 1000,
            incident_minutes: 30,
            gather_seconds: 10,
            update_seconds: 300,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Site {
    pub name: String,
    #[schema(value_type = String)]
    pub time_zone: Zone,
    /// °C, for converting between ppm and mg/m³.
    #[serde(deserialize_with = "reference_temperature")]
    pub reference_temperature: f64,
    /// How long a calibration lasts before the next is due, unless its device says otherwise.
    #[schema(value_type = u16, minimum = 1)]
    pub calibration_days: std::num::NonZeroU16,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Of one request, after decompression.
    #[serde(deserialize_with = "limit")]
    pub write_bytes: usize,
    /// Of a file that is imported through the API.
    #[serde(deserialize_with = "limit")]
    pub import_bytes: usize,
    /// Of one line or MQTT packet.
    #[serde(deserialize_with = "limit")]
    pub line_bytes: usize,
    #[serde(deserialize_with = "limit")]
    pub quantities_per_station: usize,
    #[serde(deserialize_with = "limit")]
    pub series: usize,
}

impl Default for Site {
    fn default() -> Self {
        let reference_temperature = storage::Rules::default().reference_temperature;
        let calibration_days = 180.try_into().expect("it is not zero");
        Self {
            name: "Airshed".into(),
            time_zone: Zone::utc(),
            reference_temperature,
            calibration_days,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        let storage::Rules { quantities_per_station, series, .. } = storage::Rules::default();
        let line_bytes = model::limits::LINE_BYTES;
        Self {
            write_bytes: 64 << 20,
            import_bytes: 2 << 30,
            line_bytes,
            quantities_per_station,
            series,
        }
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
    Site::check_reference_temperature(f64::deserialize(deserializer)?)
        .map_err(serde::de::Error::custom)
}

fn limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    let limit =
        Some(usize::deserialize(deserializer)?).filter(|limit| (1..=LARGEST_LIMIT).contains(limit));
    limit.ok_or_else(|| {
        serde::de::Error::custom(format!("a limit is between 1 and {LARGEST_LIMIT}"))
    })
}

impl Settings {
    pub(crate) fn rules(&self) -> storage::Rules {
        storage::Rules {
            quantities_per_station: self.limits.quantities_per_station,
            series: self.limits.series,
            series_elsewhere: 0,
            reference_temperature: self.site.reference_temperature,
        }
    }

    /// As the catalog keeps them.
    pub(crate) fn changes_from_default(&self) -> Vec<(String, String)> {
        let [own, default] = [self, &Self::default()].map(|settings| serde_json::json!(settings));
        let sections = own.as_object().into_iter().flatten();
        let all = sections.flat_map(|(section, settings)| {
            let settings = settings.as_object().into_iter().flatten();
            settings.map(move |(key, value)| (format!("{section}/{key}"), value))
        });
        let changed = all.filter(|(key, value)| default.pointer(&format!("/{key}")) != Some(value));
        changed.map(|(key, value)| (key, value.to_string())).collect()
    }

    /// A change has a key such as `site/name`, and a value in JSON unless it changes nothing.
    fn with<'a>(&self, changes: impl Iterator<Item = (&'a str, Option<&'a str>)>) -> Result<Self> {
        let mut all = serde_json::to_value(self).expect("settings serialize");
        for (key, value) in changes {
            let name = quoted(&key.replace('/', "."));
            let setting = all
                .pointer_mut(&format!("/{key}"))
                .ok_or_else(|| Error::Invalid(format!("there is no setting {name}")))?;
            let wrong =
                |error: serde_json::Error| Error::Invalid(format!("the setting {name}: {error}"));
            *setting = value.map_or(Ok(setting.clone()), serde_json::from_str).map_err(wrong)?;
            Self::deserialize(&all).map_err(wrong)?;
        }
        Ok(Self::deserialize(&all).expect("each change has been checked"))
    }
}

impl App {
    pub fn settings(&self) -> Arc<Settings> {
        self.settings.read().unwrap().clone()
    }

    pub fn show_settings(&self, caller: &Caller) -> Result<Settings> {
        caller.require_somewhere(Permission::Read).map(|()| Settings::clone(&self.settings()))
    }

    /// `changes` has the layout of the settings. A null gives a setting back to the server's file.
    pub async fn change_settings(&self, caller: &Caller, changes: Value) -> Result<Settings> {
        caller.require(Permission::Administer)?;
        let malformed =
            || Error::Invalid(r#"give settings like {"site": {"name": "North works"}}"#.into());
        let mut listed = Vec::new();
        for (section, settings) in changes.as_object().ok_or_else(malformed)? {
            let change = |(key, value): (&String, &Value)| {
                (format!("{section}/{key}"), (!value.is_null()).then(|| value.to_string()))
            };
            listed.extend(settings.as_object().ok_or_else(malformed)?.iter().map(change));
        }
        self.file_settings.with(listed.iter().map(|(key, value)| (&**key, value.as_deref())))?;
        self.catalog
            .change_settings(&listed, &caller.did("changed settings", changes.to_string()))
            .await?;
        self.reload_settings().await?;
        self.show_settings(caller)
    }

    pub(crate) async fn reload_settings(&self) -> Result<()> {
        let _in_order = self.reloading.lock().await;
        let changed = self.catalog.settings().await?;
        let settings =
            self.file_settings.with(changed.iter().map(|(key, value)| (&**key, Some(&**value))))?;
        self.ingest.set_rules(settings.rules());
        *self.settings.write().unwrap() = settings.into();
        self.publish_rulebook();
        Ok(())
    }
}
