//! The gateway's TOML file, as it is written. `docs/gateway.md` describes each key.

use std::{net::SocketAddr, path::PathBuf};

use jiff::SignedDuration;
use model::{Quantity, StationId};
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub spool: PathBuf,
    pub spool_max_mb: Option<Spanned<u32>>,
    pub max_packet_bytes: Option<std::num::NonZeroUsize>,
    pub uplink: Spanned<Uplink>,
    #[serde(default)]
    pub serial: Vec<Spanned<Serial>>,
    pub mqtt: Option<Spanned<Mqtt>>,
    #[serde(default)]
    pub broker: Vec<Spanned<Broker>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uplink {
    pub server: String,
    pub token: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Serial {
    pub port: PathBuf,
    pub baud: Option<std::num::NonZeroU32>,
    #[serde(default)]
    pub parity: Parity,
    pub stop_bits: Option<u8>,
    pub poll: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    #[serde(default)]
    pub device: Vec<Spanned<Device>>,
}

#[derive(Default, Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Parity {
    #[default]
    None,
    Even,
    Odd,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub station: StationId,
    pub profile: String,
    pub address: Option<u8>,
    pub quantity: Option<Quantity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub listen: Option<SocketAddr>,
    #[serde(default)]
    pub allow_anonymous: bool,
    #[serde(default)]
    pub user: Vec<User>,
    #[serde(default)]
    pub feed: Vec<Spanned<Feed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    pub password: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Broker {
    pub host: String,
    pub port: Option<u16>,
    pub client_id: Option<String>,
    pub username: Option<String>,
    pub password: Option<String>,
    #[serde(default)]
    pub feed: Vec<Spanned<Feed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Feed {
    pub profile: String,
    pub topic: Option<String>,
    pub station: Option<StationId>,
}
