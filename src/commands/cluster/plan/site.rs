//! The list of hosts that `plan` starts from. `deploy/cluster.toml` describes each key.

use std::{
    collections::HashSet,
    net::IpAddr,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use app::Settings;
use gateway::config::TomlFile;
use ipnet::IpNet;
use serde::Deserialize;

use crate::commands::cluster::{blueprint::Programs, node_file::check_name};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SiteFile {
    pub name: String,
    pub network: IpNet,
    pub shards: Vec<String>,
    #[serde(default = "default_port")]
    pub port: u16,
    #[serde(default = "default_failover")]
    pub failover_after: u64,
    #[serde(default)]
    pub folders: Folders,
    #[serde(default)]
    pub programs: Programs,
    #[serde(default)]
    site: toml::Table,
    #[serde(default)]
    limits: toml::Table,
    #[serde(default)]
    alarms: toml::Table,
    #[serde(default)]
    notifications: toml::Table,
    #[serde(rename = "host")]
    pub hosts: Vec<Host>,
}

fn default_port() -> u16 {
    8443
}

fn default_failover() -> u64 {
    20
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Folders {
    pub config: String,
    pub data: String,
}

impl Default for Folders {
    fn default() -> Self {
        Self { config: "/etc/airshed".into(), data: "/var/lib/airshed-cluster".into() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    Master,
    Ingest,
    Web,
    Zookeeper,
    Storage,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Host {
    pub name: String,
    pub address: IpAddr,
    pub rack: String,
    pub roles: Vec<Duty>,
    pub public_name: Option<String>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl Host {
    pub fn is(&self, duty: Duty) -> bool {
        self.roles.contains(&duty)
    }

    fn check(&self, network: IpNet) -> Result<()> {
        check_name("its `name`", &self.name, "-")?;
        check_name("its `rack`", &self.rack.to_lowercase(), "-_. ")?;
        ensure!(!self.roles.is_empty(), "it has no `roles`");
        ensure!(
            network.contains(&self.address),
            "{} is not in the `network`, {network}",
            self.address
        );
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-.".contains(letter);
        ensure!(
            self.public_name
                .as_ref()
                .is_none_or(|name| !name.is_empty() && name.chars().all(is_plain)),
            "its `public_name` is a name or an IPv4 address, with no port"
        );
        ensure!(
            self.certificate.is_some() == self.key.is_some(),
            "`certificate` and `key` go together"
        );
        ensure!(
            self.certificate.is_none() || !self.is(Duty::Ingest),
            "other nodes check an ingest node against the cluster's own authority, so it cannot have another `certificate`"
        );
        Ok(())
    }
}

impl SiteFile {
    pub fn load(path: &Path) -> Result<Self> {
        let site: Self = TomlFile::read(path)?.parse()?;
        site.check().with_context(|| path.display().to_string())?;
        Ok(site)
    }

    /// For every node's file.
    pub fn settings(&self) -> toml::Table {
        let tables = [
            ("site", &self.site),
            ("limits", &self.limits),
            ("alarms", &self.alarms),
            ("notifications", &self.notifications),
        ];
        let given = tables.into_iter().filter(|(_, table)| !table.is_empty());
        given.map(|(name, table)| (name.to_owned(), table.clone().into())).collect()
    }

    pub fn host(&self, name: &str) -> Option<&Host> {
        self.hosts.iter().find(|host| host.name == name)
    }

    fn check(&self) -> Result<()> {
        check_name("the cluster's `name`", &self.name, "_")?;
        Settings::deserialize(self.settings())?;
        ensure!((5..=60).contains(&self.failover_after), "`failover_after` is 5 to 60 seconds");
        ensure!(self.port >= 1024, "nodes have no privileges, so `port` is 1024 or more");
        ensure!((1..=model::SLOTS).contains(&self.shards.len()), "`shards` needs 1 to 64 names");
        self.shards.iter().try_for_each(|name| check_name("a shard's name", name, "-"))?;
        ensure!(
            HashSet::<_>::from_iter(&self.shards).len() == self.shards.len(),
            "two shards have one name"
        );
        let Programs { airshed, java, patroni, postgres, .. } = &self.programs;
        let programs = [airshed, java, patroni, postgres].map(|path| path.to_string_lossy());
        for path in
            programs.iter().map(|path| &**path).chain([&*self.folders.config, &self.folders.data])
        {
            // They go into units and commands as they are.
            let is_plain = |letter: char| letter.is_alphanumeric() || "/-_.+{}".contains(letter);
            ensure!(
                path.starts_with('/') && path.chars().all(is_plain),
                "{} is not an absolute path of letters, digits and -_.+",
                model::quoted(path)
            );
        }
        for (at, host) in self.hosts.iter().enumerate() {
            host.check(self.network)
                .with_context(|| format!("the host {}", model::quoted(&host.name)))?;
            for other in &self.hosts[..at] {
                let (one, two) = (&other.name, &host.name);
                ensure!(
                    one != two && other.address != host.address,
                    "{one} and {two} have one name or one address"
                );
                ensure!(
                    other.rack == host.rack
                        || other.rack.trim().to_lowercase() != host.rack.trim().to_lowercase(),
                    "{one} and {two} spell their rack in two ways"
                );
            }
        }
        for (duty, name) in [(Duty::Master, "master"), (Duty::Ingest, "ingest")] {
            ensure!(self.hosts.iter().any(|host| host.is(duty)), "no host has the role {name}");
        }
        Ok(())
    }
}
