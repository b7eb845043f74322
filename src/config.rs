//! The server's TOML file. `docs/server.md` describes each key.

use std::path::{Path, PathBuf};

use anyhow::Result;
use app::{AlarmSettings, Limits, Notifications, Settings, Site};
use gateway::config::TomlFile;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    site: Site,
    limits: Limits,
    alarms: AlarmSettings,
    notifications: Notifications,
    pub tls: Option<Tls>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Tls {
    pub fn beside(self, file: &TomlFile) -> Self {
        Self { certificate: file.resolve(&self.certificate), key: file.resolve(&self.key) }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let file = TomlFile::read(path)?;
        let config: Self = file.parse()?;
        Ok(Self { tls: config.tls.map(|tls| tls.beside(&file)), ..config })
    }

    pub fn settings(&self) -> Settings {
        Settings {
            site: self.site.clone(),
            limits: self.limits.clone(),
            alarms: self.alarms,
            notifications: self.notifications.clone(),
        }
    }
}
