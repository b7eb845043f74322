//! Checks the gateway's file, and turns it into the parts that run.

mod file;
mod hj212;
mod lines;
mod mqtt;
mod source;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

pub(crate) use lines::parity_of;
pub use source::TomlFile;

use crate::{
    Error,
    devices::Line,
    mqtt::{Broker, Listener},
    uplink::HttpUplink,
};

pub const DEFAULT_SPOOL_BYTES: u64 = 4096 << 20;

pub struct Config {
    pub(crate) spool: PathBuf,
    pub(crate) max_spool_bytes: u64,
    pub(crate) uplink: HttpUplink,
    pub(crate) lines: Vec<Line>,
    pub(crate) mqtt: Option<Listener>,
    pub(crate) hj212: Option<crate::hj212::Listener>,
    pub(crate) brokers: Vec<Broker>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_toml(&TomlFile::read(path)?)
    }

    pub fn from_toml(source: &TomlFile) -> Result<Self, Error> {
        let file: file::File = source.parse()?;
        let max_spool_bytes = match file.spool_max_mb {
            Some(size) if *size.get_ref() == 0 => {
                return Err(source.error(size.span(), "the spool needs 1 MB or more"));
            }
            size => size.map_or(DEFAULT_SPOOL_BYTES, |size| u64::from(size.into_inner()) << 20),
        };
        let packet_bytes = file.max_packet_bytes.map_or(model::limits::LINE_BYTES, usize::from);
        let brokers =
            file.broker.into_iter().map(|broker| mqtt::broker(source, broker, packet_bytes));
        let config = Self {
            spool: source.resolve(&file.spool),
            max_spool_bytes,
            uplink: uplink(source, file.uplink.get_ref())
                .map_err(|cause| source.error(file.uplink.span(), cause))?,
            lines: lines::all(source, &file.serial, &file.tcp)?,
            hj212: file.hj212.map(|listener| hj212::listener(source, listener)).transpose()?,
            mqtt: file
                .mqtt
                .map(|listener| mqtt::listener(source, listener, packet_bytes))
                .transpose()?,
            brokers: brokers.collect::<Result<_, _>>()?,
        };
        if config.lines.is_empty()
            && config.mqtt.is_none()
            && config.hj212.is_none()
            && config.brokers.is_empty()
        {
            return Err(source.error(
                0..0,
                "there is no source; add [[serial]], [[tcp]], [hj212], [mqtt] or [[broker]]",
            ));
        }
        Ok(config)
    }
}

fn uplink(source: &TomlFile, uplink: &file::Uplink) -> Result<HttpUplink, String> {
    let token = match (&uplink.token, &uplink.token_file) {
        (Some(token), None) => token.clone(),
        (None, Some(path)) => source.read_beside(path)?,
        (Some(_), Some(_)) => return Err("give `token` or `token_file`, not both".into()),
        (None, None) => std::env::var("AIRSHED_TOKEN").map_err(
            |_| "[uplink] needs `token` or `token_file`, or AIRSHED_TOKEN in the environment",
        )?,
    };
    let authority = uplink.ca_file.as_deref().map(|path| source.read_beside(path)).transpose()?;
    HttpUplink::new(&uplink.server, &token, authority.as_deref().map(str::as_bytes))
}
