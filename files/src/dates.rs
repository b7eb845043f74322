//! Times as people write them. Nothing is guessed: what a column leaves open is an error.

use std::str::FromStr;

use jiff::{
    civil::{Date, DateTime, Time},
    tz::AmbiguousOffset,
};
use model::{Millis, Zone, quoted};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Which comes first in a date such as 01/02/2024.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err("use dmy or mdy"),
        }
    }
}

/// A time as far as one cell settles it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Written {
    Instant(Millis),
    Clock {
        year: i16,
        /// Month and day or, if not `ordered`, the first and second number.
        pair: (i8, i8),
        ordered: bool,
        time: Time,
        /// `24:00` is the end of its day.
        next_day: bool,
        zone: Option<Millis>,
    },
}

/// Seconds or milliseconds since 1980. Smaller numbers are more likely counters or spreadsheet days.
fn unix_time(cell: &str) -> Option<Millis> {
    match cell.parse::<f64>().ok()? {
        seconds @ 3.2e8..1e10 => Some((seconds * 1000.0).round() as Millis),
        millis @ 3.2e11..1e13 => Some(millis as Millis),
        _ => None,
    }
}

/// Reads `8:05:00.5 pm +08:00`, and gives the time, whether it was `24:00`, and the offset.
fn clock(text: &str) -> Option<(Time, bool, Option<Millis>)> {
    let digits =
        text.find(|c: char| !c.is_ascii_digit() && !":.,".contains(c)).unwrap_or(text.len());
    let mut parts = text[..digits].split(':');
    let (mut hour, minute): (i8, i8) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    let seconds: f64 =
        parts.next().map_or(Some(0.0), |seconds| seconds.replace(',', ".").parse().ok())?;
    let mut rest = text[digits..].trim();
    for (suffix, hours) in [("am", 0), ("pm", 12)] {
        if let Some(after) = rest.strip_prefix(suffix).filter(|_| (1..=12).contains(&hour)) {
            (hour, rest) = (hour % 12 + hours, after.trim());
        }
    }
    let zone = match rest.trim_start_matches("utc").trim_start_matches("gmt") {
        "" | "z" => (!rest.is_empty()).then_some(0),
        offset if offset.starts_with(['+', '-']) => Some(offset.parse::<Zone>().ok()?.offset(0)),
        _ => return None,
    };
    let next_day = (hour, minute, seconds) == (24, 0, 0.0);
    let nanoseconds = (seconds.fract() * 1000.0).round().min(999.0) as i32 * 1_000_000;
    let time =
        Time::new(if next_day { 0 } else { hour }, minute, seconds as i8, nanoseconds).ok()?;
    Some((time, next_day, zone))
}

/// Gives the year, the other two numbers, and whether they are known to be month and day.
fn date(text: &str) -> Option<(i16, (i8, i8), bool)> {
    let parts = text.trim_end_matches('t').split(|c: char| !c.is_ascii_alphanumeric());
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    let month =
        |name: &str| MONTHS.iter().position(|month| name.len() >= 3 && month.starts_with(name));
    let number = |part: &str| part.parse::<i8>().ok();
    let year = |part: &str| match (part.len(), part.parse::<i16>().ok()?) {
        (4, year) => Some(year),
        (2, year) => Some(year + if year < 80 { 2000 } else { 1900 }),
        _ => None,
    };
    let &[a, b, c] = &parts[..] else { return None };
    Some(match (month(a), month(b)) {
        (Some(month), _) => (year(c)?, (month as i8 + 1, number(b)?), true),
        (_, Some(month)) if a.len() == 4 => (year(a)?, (month as i8 + 1, number(c)?), true),
        (_, Some(month)) => (year(c)?, (month as i8 + 1, number(a)?), true),
        _ if a.len() == 4 => (year(a)?, (number(b)?, number(c)?), true),
        _ => (year(c)?, (number(a)?, number(b)?), false),
    })
}

impl Written {
    pub fn read(cell: &str) -> Option<Self> {
        if let Some(instant) = unix_time(cell) {
            return Some(Self::Instant(instant));
        }
        let text = cell.to_lowercase();
        let hour_start = |colon| text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
        let (day, time) = text.split_at(text.find(':').map_or(text.len(), hour_start));
        let (time, next_day, zone) =
            if time.is_empty() { (Time::MIN, false, None) } else { clock(time)? };
        let (year, pair, ordered) = date(day)?;
        Some(Self::Clock { year, pair, ordered, time, next_day, zone })
    }

    /// The order of day and month that this time proves, if any.
    pub fn proven_order(&self) -> Option<DateOrder> {
        match self {
            Self::Clock { ordered: false, pair: (13.., _), .. } => Some(DateOrder::DayFirst),
            Self::Clock { ordered: false, pair: (_, 13..), .. } => Some(DateOrder::MonthFirst),
            _ => None,
        }
    }

    /// One instant, or the two that a time in autumn's repeated hour may be.
    pub fn instants(
        self,
        cell: &str,
        order: Option<DateOrder>,
        zone: Option<&Zone>,
    ) -> Result<(Millis, Millis), String> {
        let (cell, Self::Clock { year, pair, ordered, time, next_day, zone: offset }) =
            (quoted(cell), self)
        else {
            let Self::Instant(instant) = self else { unreachable!("there are two kinds") };
            return Ok((instant, instant));
        };
        let (month, day) = match order {
            _ if ordered || pair.0 == pair.1 => pair,
            Some(DateOrder::MonthFirst) => pair,
            Some(DateOrder::DayFirst) => (pair.1, pair.0),
            None => {
                return Err(format!(
                    "{cell} may be day or month first; say which with --date-order dmy or mdy"
                ));
            }
        };
        let date = Date::new(year, month, day)
            .and_then(|date| if next_day { date.tomorrow() } else { Ok(date) });
        let local =
            date.map_err(|_| format!("{cell} is no date; check --date-order"))?.to_datetime(time);
        let on_clock =
            local.duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0)).as_millis() as Millis;
        let at = |offset: jiff::tz::Offset| on_clock - Millis::from(offset.seconds()) * 1000;
        match (offset, zone) {
            (Some(offset), _) => Ok((on_clock - offset, on_clock - offset)),
            (None, None) => Err(format!(
                "{cell} has no time zone; give it with --tz, such as --tz Asia/Kolkata"
            )),
            (None, Some(zone)) => match zone.rules().to_ambiguous_timestamp(local).offset() {
                AmbiguousOffset::Unambiguous { offset } => Ok((at(offset), at(offset))),
                AmbiguousOffset::Fold { before, after } => Ok((at(before), at(after))),
                AmbiguousOffset::Gap { .. } => Err(format!(
                    "{cell} never happened in {zone}, whose clocks skipped it; if the logger keeps \
                     standard time all year, give --tz as an offset such as +01:00"
                )),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn instant(cell: &str, order: Option<DateOrder>) -> Result<Millis, String> {
        let written = Written::read(cell).ok_or("unreadable")?;
        Ok(written.instants(cell, order, Some(&"+01:00".parse().unwrap()))?.0)
    }

    #[test]
    fn what_is_open_or_impossible_is_an_error() {
        assert!(instant("01/02/2024 10:00", None).unwrap_err().contains("--date-order"));
        assert!(instant("2024-02-30", None).unwrap_err().contains("is no date"));
        assert_eq!(instant("2024-01-31 24:00", None), instant("2024-02-01", None));
        assert_eq!((Written::read("45292.5"), Written::read("2024-01-01 10:00 EST")), (None, None));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_spelling_gives_the_same_instant(minute in 6_000_000..40_000_000i64) {
            let local = Zone::utc().local((minute + 60) * 60_000);
            for (format, order) in [
                ("%Y-%m-%dT%H:%M:%S.000+01:00", None),
                ("%Y/%-m/%-d %-H:%M", None),
                ("%d-%b-%Y %H:%M", None),
                ("%B %-d, %Y %I:%M %p", None),
                ("%Y年%m月%d日 %H:%M", None),
                ("%d.%m.%Y %H:%M:%S", Some(DateOrder::DayFirst)),
                ("%-m/%-d/%y %-I:%M:%S %p", Some(DateOrder::MonthFirst)),
            ] {
                prop_assert_eq!(instant(&local.strftime(format).to_string(), order), Ok(minute * 60_000));
            }
        }

        #[test]
        fn no_text_causes_a_panic(cell in "[0-9:/. tapmz+é-]{0,24}") {
            if let Some(written) = Written::read(&cell) {
                let instants = written.instants(&cell, Some(DateOrder::DayFirst), Some(&Zone::utc()));
                prop_assert!(instants.is_err() || instants.is_ok_and(|(first, second)| first == second));
            }
        }
    }
}
