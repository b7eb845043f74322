use std::{borrow::Borrow, fmt, str::FromStr};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{Invalid, limits::NAME_BYTES, quoted};

/// Names a place that is measured: any text of 1 to 128 bytes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "SmolStr")]
pub struct StationId(SmolStr);

impl StationId {
    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[inline]
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Invalid> {
    let fault = match name.len() {
        0 => "is empty".into(),
        bytes if bytes > NAME_BYTES => format!("has {bytes} bytes; the limit is {NAME_BYTES}"),
        // Databases end text at a NUL, which would merge two names into one.
        _ if name.as_bytes().contains(&0) => "holds a NUL character".into(),
        _ => return Ok(()),
    };
    Err(Invalid(format!("the {what} {} {fault}", quoted(name))))
}

impl FromStr for StationId {
    type Err = Invalid;

    #[inline]
    fn from_str(id: &str) -> Result<Self, Invalid> {
        check_name("station id", id)?;
        Ok(Self(id.into()))
    }
}

impl TryFrom<SmolStr> for StationId {
    type Error = Invalid;

    fn try_from(id: SmolStr) -> Result<Self, Invalid> {
        id.parse()
    }
}

impl Borrow<str> for StationId {
    #[inline]
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
