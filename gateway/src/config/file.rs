//! The gateway's TOML file, as it is written. `docs/gateway.md` describes each key.

use std::{collections::BTreeMap, net::SocketAddr, ops::Range, path::PathBuf};

use jiff::SignedDuration;
use model::{Quantity, StationId, Unit, Zone};
use protocols::{hj212::Record, modbus::Framing, xbee};
use serde::Deserialize;
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub spool: Option<Spanned<PathBuf>>,
    pub spool_max_mb: Option<Spanned<u32>>,
    pub max_packet_bytes: Option<std::num::NonZeroUsize>,
    pub uplink: Option<Spanned<Uplink>>,
    #[serde(default)]
    pub serial: Vec<Spanned<Line>>,
    #[serde(default)]
    pub tcp: Vec<Spanned<Line>>,
    pub hj212: Option<Spanned<Hj212>>,
    pub mqtt: Option<Spanned<Mqtt>>,
    #[serde(default)]
    pub broker: Vec<Spanned<Broker>>,
    #[serde(default)]
    pub threshold: Vec<Spanned<Threshold>>,
    #[serde(default)]
    pub program: Vec<Spanned<Program>>,
    /// Each is read when a device names it.
    #[serde(default, rename = "profiles")]
    _profiles: BTreeMap<String, toml::Table>,
}

impl File {
    /// One that a server may not set, and where it is.
    pub fn first_local_key(&self) -> Option<(&'static str, Range<usize>)> {
        let in_uplink = |is_set: fn(&Uplink) -> bool| {
            self.uplink.as_ref().filter(|uplink| is_set(uplink.get_ref())).map(Spanned::span)
        };
        let keys = [
            ("[[program]]", self.program.first().map(Spanned::span)),
            ("`spool`", self.spool.as_ref().map(Spanned::span)),
            ("`spool_max_mb`", self.spool_max_mb.as_ref().map(Spanned::span)),
            ("`enrolment_code`", in_uplink(|uplink| uplink.enrolment_code.is_some())),
            ("`token`", in_uplink(|uplink| uplink.token.is_some())),
            ("`token_file`", in_uplink(|uplink| uplink.token_file.is_some())),
            ("the uplink's `ca_file`", in_uplink(|uplink| uplink.ca_file.is_some())),
            ("`roll_back_after`", in_uplink(|uplink| uplink.roll_back_after.is_some())),
        ];
        keys.into_iter().find_map(|(key, at)| Some((key, at?)))
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Threshold {
    pub quantity: Quantity,
    pub unit: Option<Unit>,
    pub above: f64,
    pub clear_below: Option<f64>,
    #[serde(default)]
    pub stations: Vec<StationId>,
    pub siren: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    pub siren: String,
    pub command: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Coil {
    pub siren: String,
    pub address: Option<u8>,
    pub coil: u16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Uplink {
    pub server: Option<String>,
    #[serde(default)]
    pub servers: Vec<String>,
    pub batch_every: Option<SignedDuration>,
    pub roll_back_after: Option<SignedDuration>,
    pub enrolment_code: Option<String>,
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
    #[serde(default)]
    pub coil: Vec<Spanned<Coil>>,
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
