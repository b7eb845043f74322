//! Times are Unix milliseconds everywhere inside Airshed.

use std::{fmt, str::FromStr};

use jiff::{
    Timestamp,
    civil::DateTime,
    tz::{Offset, TimeZone},
};
use serde::{Deserialize, Serialize};

use crate::{Invalid, quoted};

pub type Millis = i64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;
/// 1980-01-01. An earlier time comes from an unset clock or a wrong precision.
pub const EARLIEST: Millis = 315_532_800_000;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

/// Times beyond the calendar's range become its first or last instant.
pub fn timestamp(time: Millis) -> Timestamp {
    let bound = if time < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_millisecond(time).unwrap_or(bound)
}

pub fn rfc3339(time: Millis) -> impl fmt::Display {
    timestamp(time)
}

pub fn parse_rfc3339(text: &str) -> Result<Millis, Invalid> {
    text.parse::<Timestamp>().map(|time| time.as_millisecond()).map_err(|_| {
        Invalid(format!("{} is not an RFC 3339 time such as 2026-01-31T08:00:00Z", quoted(text)))
    })
}

/// A length of time, written like `90s`, `-8h` or `3d 2h 30m`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Length(pub Millis);

impl FromStr for Length {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
        let length =
            text.trim().parse::<jiff::Span>().and_then(|own| own.to_duration(days_are_24_hours));
        length.map(|length| Self(length.as_millis() as Millis)).map_err(|_| {
            Invalid(format!(
                "{} is no length of time; write it like 90s or 3d 2h, in days at most",
                quoted(text)
            ))
        })
    }
}

impl TryFrom<String> for Length {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Length> for String {
    fn from(length: Length) -> Self {
        length.to_string()
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let printer =
            jiff::fmt::friendly::SpanPrinter::new().direction(jiff::fmt::friendly::Direction::Sign);
        f.pad(&printer.duration_to_string(&jiff::SignedDuration::from_millis(self.0)))
    }
}

/// The clock that people at a site read: an IANA zone or a fixed offset.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Zone {
    name: String,
    rules: TimeZone,
}

impl Zone {
    pub fn utc() -> Self {
        Self { name: "UTC".into(), rules: TimeZone::UTC }
    }

    pub fn rules(&self) -> &TimeZone {
        &self.rules
    }

    pub fn local(&self, time: Millis) -> DateTime {
        self.rules.to_datetime(timestamp(time))
    }

    /// How far the local clock is ahead of UTC.
    pub fn offset(&self, time: Millis) -> Millis {
        Millis::from(self.rules.to_offset(timestamp(time)).seconds()) * SECOND
    }
}

fn fixed_offset(text: &str) -> Option<Offset> {
    let offset = jiff::fmt::temporal::Pieces::parse(&format!("2000-01-01T00:00{text}"))
        .ok()?
        .to_numeric_offset()?;
    (offset.seconds() % 60 == 0).then_some(offset)
}

impl FromStr for Zone {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        let named = TimeZone::get(name).ok().filter(|rules| !rules.is_unknown());
        let rules = named.or_else(|| fixed_offset(name).map(TimeZone::fixed)).ok_or_else(|| {
            Invalid(format!(
                "unknown time zone {}; use a name such as Asia/Shanghai or an offset such as +08:00",
                quoted(name)
            ))
        })?;
        Ok(Self { name: name.into(), rules })
    }
}

impl TryFrom<String> for Zone {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zones_are_names_or_offsets() {
        let offset = |name: &str| name.parse::<Zone>().map(|zone| zone.offset(EARLIEST) / MINUTE);
        assert_eq!(offset("Asia/Kolkata"), Ok(330));
        assert_eq!(offset("+05:45"), Ok(345));
        assert_eq!(offset("-08"), Ok(-480));
        assert_eq!(offset("Z"), Ok(0));
        assert!(offset("Mars/Olympus").unwrap_err().0.contains("unknown time zone"));
    }
}
