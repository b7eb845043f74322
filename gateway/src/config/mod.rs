//! Checks the gateway's own file and what a server publishes, and turns them into a [`Plan`].

mod file;
mod hj212;
mod lines;
mod mqtt;
mod plan;
mod sirens;
mod source;
#[cfg(test)]
mod tests;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use jiff::SignedDuration;
pub(crate) use lines::parity_of;
pub use plan::{MAX_PUBLISHED_BYTES, check_published};
pub(crate) use plan::{Plan, Source, Work};
pub use source::TomlFile;

use crate::Error;

pub const DEFAULT_SPOOL_BYTES: u64 = 4096 << 20;

/// The gateway's own file.
pub struct Config {
    pub(crate) file: TomlFile,
    pub(crate) spool: PathBuf,
    pub(crate) max_spool_bytes: u64,
    pub(crate) credential: Credential,
    /// PEM certificates to trust in place of the system's.
    pub(crate) authority: Option<String>,
    /// How long a published configuration has to reach a server.
    pub(crate) roll_back_after: Duration,
}

pub(crate) enum Credential {
    Token(String),
    EnrolmentCode(String),
}

fn duration(name: &str, given: SignedDuration) -> Result<Duration, String> {
    let sensible = Duration::from_millis(1)..=Duration::from_secs(86_400);
    let duration = Duration::try_from(given).ok().filter(|duration| sensible.contains(duration));
    duration.ok_or(format!("`{name}` must be between 1ms and 24h"))
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_toml(TomlFile::read(path)?)
    }

    pub fn from_toml(source: TomlFile) -> Result<Self, Error> {
        let file: file::File = source.parse()?;
        let (Some(spool), Some(uplink)) = (&file.spool, &file.uplink) else {
            return Err(source.error(0..0, "the file needs `spool` and [uplink]"));
        };
        let max_spool_bytes = match &file.spool_max_mb {
            Some(size) if *size.get_ref() == 0 => {
                return Err(source.error(size.span(), "the spool needs 1 MB or more"));
            }
            Some(size) => u64::from(*size.get_ref()) << 20,
            None => DEFAULT_SPOOL_BYTES,
        };
        let (in_uplink, uplink) = (|cause| source.error(uplink.span(), cause), uplink.get_ref());
        let authority = uplink.ca_file.as_deref().map(|path| source.read_beside(path));
        let roll_back_after = uplink.roll_back_after.unwrap_or(SignedDuration::from_mins(2));
        let config = Self {
            spool: source.resolve(spool.get_ref()),
            max_spool_bytes,
            credential: credential(&source, uplink).map_err(in_uplink)?,
            authority: authority.transpose().map_err(in_uplink)?,
            roll_back_after: duration("roll_back_after", roll_back_after).map_err(in_uplink)?,
            file: source,
        };
        config.plan("").map(|_| config)
    }
}

fn credential(source: &TomlFile, uplink: &file::Uplink) -> Result<Credential, String> {
    match (&uplink.enrolment_code, &uplink.token, &uplink.token_file) {
        (Some(code), None, None) => Ok(Credential::EnrolmentCode(code.clone())),
        (None, Some(token), None) => Ok(Credential::Token(token.clone())),
        (None, None, Some(path)) => source.read_beside(path).map(Credential::Token),
        (None, None, None) => std::env::var("AIRSHED_TOKEN").map(Credential::Token).map_err(|_| {
            "[uplink] needs `enrolment_code`, `token` or `token_file`, or AIRSHED_TOKEN in the \
             environment"
                .into()
        }),
        _ => Err("give only one of `enrolment_code`, `token` and `token_file`".into()),
    }
}
