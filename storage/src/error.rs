use std::{fmt, io, path::PathBuf};

use model::{Millis, envelope::Unreadable, quoted, time::rfc3339};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use the data folder {path}: {cause}")]
    Folder { path: PathBuf, cause: io::Error },
    #[error("the data folder {0} is in use by another Airshed process; stop that one first")]
    FolderInUse(PathBuf),
    #[error("{0} holds no Airshed data; check the path")]
    NoData(PathBuf),
    #[error("{0} is not empty; restore into a new folder")]
    FolderNotEmpty(PathBuf),
    #[error("the backup cannot be used: {0}")]
    BadBackup(String),
    #[error("{0} was written by a newer Airshed; upgrade this one")]
    Newer(PathBuf),
    #[error("cannot open {path}: {cause}")]
    Open { path: PathBuf, cause: String },
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("this is the only administrator; add another first")]
    LastAdministrator,
    #[error("the database refused a value: {0}")]
    Refused(String),
    #[error("shard {shard} has no usable primary ({cause})")]
    NoPrimary { shard: String, cause: String },
    #[error("another node has taken over these readings")]
    Fenced,
    #[error("their slots are moving to another shard")]
    Away,
    #[error("the shard that was to take these slots is serving readings of them")]
    NotEmpty,
    #[error("{0}; stop the server and run `airshed verify`")]
    Damaged(Damage),
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        Self::Database(error)
    }
}

impl From<Damage> for Error {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

/// Stored bytes that cannot be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("damage in {place}: {cause}")]
pub struct Damage {
    pub place: String,
    pub cause: String,
}

impl Damage {
    pub(crate) fn new(place: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn readings(station: &str, first: Millis, last: Millis, cause: Unreadable) -> Self {
        Self::new(Self::period(station, first, last), cause)
    }

    pub(crate) fn period(station: &str, first: Millis, last: Millis) -> String {
        let (station, first, last) = (quoted(station), rfc3339(first), rfc3339(last));
        format!("the readings of station {station} from {first} to {last}")
    }
}
