//! The gateway's TOML file, as it is written. `docs/gateway.md` describes each key.

use std::{collections::BTreeMap, net::SocketAddr, path::PathBuf};

use jiff::SignedDuration;
use model::{Quantity, StationId, Unit, Zone};
use protocols::{hj212::Record, modbus::Framing, xbee};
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
    pub serial: Vec<Spanned<Line>>,
    #[serde(default)]
    pub tcp: Vec<Spanned<Line>>,
    pub hj212: Option<Hj212>,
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
pub struct Line {
    pub port: Option<PathBuf>,
    pub address: Option<String>,
    pub framing: Option<Framing>,
    pub radio: Option<xbee::Mode>,
    pub baud: Option<std::num::NonZeroU32>,
    pub parity: Option<String>,
    pub stop_bits: Option<u8>,
    pub poll: Option<SignedDuration>,
    pub timeout: Option<SignedDuration>,
    #[serde(default)]
    pub device: Vec<Spanned<Device>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hj212 {
    pub listen: Option<SocketAddr>,
    pub device: Vec<Spanned<Hj212Device>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hj212Device {
    pub id: String,
    pub password: String,
    pub station: StationId,
    #[serde(default)]
    pub record: Record,
    pub profile: Option<String>,
    pub time_zone: Option<Zone>,
    #[serde(default)]
    pub units: BTreeMap<String, Unit>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub station: StationId,
    pub profile: String,
    pub address: Option<u8>,
    pub radio_address: Option<String>,
    pub quantity: Option<Quantity>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mqtt {
    pub listen: Option<SocketAddr>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    #[serde(default)]
    pub allow_anonymous: bool,
    #[serde(default)]
    pub user: Vec<Spanned<User>>,
    #[serde(default)]
    pub feed: Vec<Spanned<Feed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct User {
    pub name: String,
    pub password: Option<String>,
    pub token: Option<String>,
    pub station: Option<StationId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Broker {
    pub host: String,
    pub port: Option<u16>,
    #[serde(default)]
    pub tls: bool,
    pub ca_file: Option<PathBuf>,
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
