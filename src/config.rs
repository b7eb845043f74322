//! The server's TOML file. `docs/server.md` describes each key.

use std::path::{Path, PathBuf};

use anyhow::Result;
use app::{Limits, Settings, Site};
use gateway::config::TomlFile;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    site: Site,
    limits: Limits,
    pub tls: Option<Tls>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let file = TomlFile::read(path)?;
        let mut config: Self = file.parse()?;
        if let Some(Tls { certificate, key }) = &mut config.tls {
            (*certificate, *key) = (file.resolve(certificate), file.resolve(key));
        }
        Ok(config)
    }

    pub fn settings(&self) -> Settings {
        Settings { site: self.site.clone(), limits: self.limits.clone() }
    }
}
