//! Times and notes, as callers give them.

use model::{
    Invalid, Millis,
    time::{EARLIEST, parse_rfc3339, rfc3339},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const NOTE_BYTES: usize = 2000;

/// Replies give Unix milliseconds. Requests may give those, RFC 3339, or a local time with
/// its zone, as in `2026-03-03T10:00[Asia/Shanghai]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "Spelt")]
#[schema(value_type = Spelt)]
pub struct Time(pub Millis);

#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "a time, in RFC 3339 or Unix milliseconds")]
#[schema(as = Instant)]
pub enum Spelt {
    Millis(i64),
    Text(String),
}

impl TryFrom<Spelt> for Time {
    type Error = Invalid;

    fn try_from(spelt: Spelt) -> Result<Self, Invalid> {
        let time = match spelt {
            Spelt::Millis(time) => time,
            Spelt::Text(text) => match text.parse::<jiff::ZonedDateTime>() {
                Ok(local) => local.timestamp().as_millisecond(),
                Err(_) => parse_rfc3339(&text)?,
            },
        };
        match (EARLIEST..query::ALL_TIME.end).contains(&time) {
            true => Ok(Self(time)),
            false => Err(Invalid(format!(
                "{} is before 1980 or ages ahead; a number must be in milliseconds",
                rfc3339(time)
            ))),
        }
    }
}

/// A reason, a source or the like, which must say something.
pub(crate) fn note(field: &str, text: &str) -> Result<String, Invalid> {
    match text.trim() {
        text if (1..=NOTE_BYTES).contains(&text.len()) && !text.contains('\0') => Ok(text.into()),
        _ => Err(Invalid(format!("`{field}` needs 1 to {NOTE_BYTES} bytes of text"))),
    }
}
