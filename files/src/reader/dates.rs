//! Dates and times of day, as people write them.

use jiff::civil::Date;
use model::{
    Millis,
    time::{DAY, HOUR, MINUTE, SECOND},
};

use super::words::narrow;
use crate::DateOrder;

const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";
/// A spreadsheet's number for 1970-01-01.
const SPREADSHEET_EPOCH: f64 = 25_569.0;

/// A date as far as its cell settles it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Day {
    year: i16,
    /// Month and day or, if not `is_ordered`, the first and second number.
    pair: (i8, i8),
    is_ordered: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Clock {
    /// Since midnight. `24:00` is a whole day.
    pub time: Millis,
    /// How far it says that it is ahead of UTC.
    pub offset: Option<Millis>,
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn number_in(list: &str, name: &str) -> Option<i8> {
    let position = list.split(' ').position(|full| name.len() >= 3 && full.starts_with(name));
    position.map(|position| position as i8 + 1)
}

fn year(text: &str) -> Option<i16> {
    let this_year = || model::Zone::utc().local(model::time::now()).year();
    match (text.len(), text.parse::<i16>().ok()?) {
        (4, year @ 1900..=2199) => Some(year),
        (2, year) => Some(if 2000 + year > this_year() { 1900 + year } else { 2000 + year }),
        _ => None,
    }
}

impl Day {
    pub fn of_parts(year_text: &str, month: &str, day: &str) -> Option<Self> {
        let month = month.parse().ok().or_else(|| number_in(MONTHS, &month.to_lowercase()))?;
        let pair = (month, day.parse().ok()?);
        Some(Self { year: year(year_text)?, pair, is_ordered: true }).filter(Self::is_plausible)
    }

    fn is_plausible(&self) -> bool {
        let (first, second) = self.pair;
        first.min(second) >= 1
            && first.max(second) <= 31
            && (first <= 12 || second <= 12 && !self.is_ordered)
    }

    pub fn read(text: &str) -> Option<Self> {
        if text.len() == 8 && is_digits(text) {
            return Self::of_parts(&text[..4], &text[4..6], &text[6..]);
        }
        let text = text.to_lowercase();
        let parts = text.split([' ', '-', '/', '.', ',', '_', '年', '月', '日']);
        let parts =
            parts.filter(|part| !["", "at"].contains(part) && number_in(WEEKDAYS, part).is_none());
        let parts = Vec::from_iter(parts.take(4).map(|part| {
            ["st", "nd", "rd", "th"]
                .iter()
                .find_map(|end| part.strip_suffix(end).filter(|rest| is_digits(rest)))
                .unwrap_or(part)
        }));
        let &[a, b, c] = &parts[..] else { return None };
        match (is_digits(a), is_digits(b)) {
            (false, _) => Self::of_parts(c, a, b),
            _ if a.len() == 4 => Self::of_parts(a, b, c),
            (_, false) => Self::of_parts(c, b, a),
            _ => {
                let pair = (a.parse().ok()?, b.parse().ok()?);
                Some(Self { year: year(c)?, pair, is_ordered: false }).filter(Self::is_plausible)
            }
        }
    }

    /// Whether its meaning depends on the order of day and month.
    pub fn is_open(self) -> bool {
        !self.is_ordered && self.pair.0 != self.pair.1
    }

    pub fn proven_order(self) -> Option<DateOrder> {
        match self.pair {
            (13.., _) if !self.is_ordered => Some(DateOrder::Dmy),
            (_, 13..) if !self.is_ordered => Some(DateOrder::Mdy),
            _ => None,
        }
    }

    /// Its start, on a clock that shows UTC.
    pub fn start(self, order: Option<DateOrder>) -> Option<Millis> {
        let is_swapped = !self.is_ordered && order == Some(DateOrder::Dmy);
        let (month, day) = if is_swapped { (self.pair.1, self.pair.0) } else { self.pair };
        let since =
            Date::new(self.year, month, day).ok()?.duration_since(Date::constant(1970, 1, 1));
        Some(since.as_millis() as Millis)
    }
}

/// Takes one or two digits off the front.
#[inline]
fn two_digits(text: &mut &[u8]) -> Option<Millis> {
    let (number, rest) = match **text {
        [tens @ b'0'..=b'9', ones @ b'0'..=b'9', ref rest @ ..] => {
            ((tens - b'0') * 10 + ones - b'0', rest)
        }
        [ones @ b'0'..=b'9', ref rest @ ..] => (ones - b'0', rest),
        _ => return None,
    };
    *text = rest;
    Some(number.into())
}

/// `+08:00`, `-0500` or `+8`.
#[inline]
pub fn offset(text: &str) -> Option<Millis> {
    let (sign, mut rest) = match text.as_bytes() {
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let hours = two_digits(&mut rest).filter(|hours| *hours <= 14)?;
    rest = rest.strip_prefix(b":").unwrap_or(rest);
    let minutes = if rest.is_empty() { 0 } else { two_digits(&mut rest)? };
    (rest.is_empty() && minutes % 15 == 0).then_some(sign * (hours * HOUR + minutes * MINUTE))
}

impl Clock {
    /// Reads `8`, `8:05`, `08.05.00`, `080500` and `8:05:00.5 pm +08:00`.
    #[inline]
    pub fn read(text: &str) -> Option<Self> {
        let mut rest = text.as_bytes();
        let mut parts = [two_digits(&mut rest)?, 0, 0];
        let mut read = 1;
        while read < 3 {
            match rest {
                [b':' | b'.' | b'h', b'0'..=b'9', b'0'..=b'9', ..] | [b':', b'0'..=b'9', ..] => {
                    rest = &rest[1..]
                }
                [b'0'..=b'9', b'0'..=b'9', ..] => {}
                _ => break,
            }
            (parts[read], read) = (two_digits(&mut rest)?, read + 1);
        }
        let mut millis = 0;
        if let (3, [b'.' | b',', fraction @ ..]) = (read, rest) {
            let digits = fraction.iter().take_while(|byte| byte.is_ascii_digit()).count();
            millis = fraction[..digits]
                .iter()
                .zip([100, 10, 1])
                .map(|(digit, worth)| Millis::from(digit - b'0') * worth)
                .sum();
            rest = &fraction[digits..];
        }
        let [hour, minute, second] = parts;
        let time = hour * HOUR + minute * MINUTE + second * SECOND + millis;
        let clock = Some(Self { time, offset: None })
            .filter(|_| minute < 60 && second < 60 && time <= DAY)?;
        match &text[text.len() - rest.len()..] {
            "" => Some(clock),
            "Z" => Some(Self { offset: Some(0), ..clock }),
            words => offset(words)
                .map(|own| Self { offset: Some(own), ..clock })
                .or_else(|| clock.with_words(words)),
        }
    }

    fn with_words(mut self, words: &str) -> Option<Self> {
        let words = words.to_lowercase().replace('.', "");
        let mut rest = words.split('(').next()?.trim();
        for (word, hours) in [("am", 0), ("pm", 12)] {
            if let Some(after) = rest.strip_prefix(word).filter(|_| self.time < 13 * HOUR) {
                (self.time, rest) = (self.time % (12 * HOUR) + hours * HOUR, after.trim());
            }
        }
        self.offset =
            match rest.trim_start_matches("utc").trim_start_matches("gmt").trim_end_matches(" utc")
            {
                "" | "z" => (!rest.is_empty()).then_some(0),
                // The end of a period that starts here.
                end if end.starts_with("- ") || end.starts_with(['~', '–']) => None,
                text => Some(offset(text)?),
            };
        Some(self)
    }

    /// In a column of their own, `10:00-11:00` is a period, and `930` may be half past nine.
    pub fn read_alone(text: &str, has_no_colons: bool) -> Option<Self> {
        let text = text.trim_matches('\'');
        let is_period = |(start, end): &(&str, &str)| start.len().abs_diff(end.len()) <= 1;
        let start = text.split_once('-').filter(is_period).map_or(text, |period| period.0.trim());
        match start.len() {
            ..=3 if has_no_colons => Self::read(&format!("{start:0>4}")),
            5 if has_no_colons => Self::read(&format!("0{start}")),
            _ => Self::read(start).or_else(|| Self::read(&plain_clock(start))),
        }
    }
}

/// Spells `下午 3时05分` as `3:05 pm`.
fn plain_clock(text: &str) -> String {
    let half = [("上午", " am"), ("下午", " pm")].into_iter().find(|half| text.contains(half.0));
    let (word, suffix) = half.unwrap_or_default();
    let digits =
        narrow(text).replacen(word, "", 1).replace(['时', '時', '分', '点'], ":").replace('秒', "");
    format!("{}{suffix}", digits.trim().trim_end_matches(':'))
}

/// Cuts a cell before its time of day, if it has one with a colon.
#[inline]
pub fn split_at_clock(cell: &str) -> Option<(&str, &str)> {
    let colon = cell.bytes().position(|byte| byte == b':')?;
    let digits =
        cell.as_bytes()[..colon].iter().rev().take(2).take_while(|byte| byte.is_ascii_digit());
    let (day, clock) = cell.split_at(colon - digits.count());
    Some((
        day.strip_suffix(['T', 't'])
            .filter(|day| day.ends_with(|last: char| last.is_ascii_digit()))
            .unwrap_or(day),
        clock,
    ))
}

/// A cell with a date, and perhaps a time of day.
pub fn read(cell: &str) -> Option<(Day, Option<Clock>)> {
    if cell.len() > 80 {
        return None;
    }
    let cell = narrow(cell);
    let cell = cell.trim().trim_matches('\'');
    let both = |(day, clock): (&str, &str)| {
        Some((
            Day::read(day)?,
            Some(Clock::read(clock.trim()).or_else(|| Clock::read(&plain_clock(clock)))?),
        ))
    };
    let before = |word: &str| cell.find(word).map(|at| cell.split_at(at));
    let compact =
        cell.split_at_checked(8).filter(|_| [10, 12, 14].contains(&cell.len()) && is_digits(cell));
    let cuts = [
        split_at_clock(cell),
        before("上午"),
        before("下午"),
        cell.split_once('日'),
        cell.rsplit_once([' ', 'T', '_']),
        compact,
    ];
    Day::read(cell).map(|day| (day, None)).or_else(|| cuts.into_iter().flatten().find_map(both))
}

/// Seconds to nanoseconds since 1970, from 1980 on. Smaller numbers are more likely counters.
pub fn unix_time(cell: &str) -> Option<Millis> {
    if let Ok(nanoseconds @ 320_000_000_000_000_000..) = cell.parse::<i64>() {
        return Some(nanoseconds / 1_000_000);
    }
    match cell.parse::<f64>().ok()? {
        seconds @ 3.2e8..1e10 => Some((seconds * 1000.0).round() as Millis),
        millis @ 3.2e11..1e13 => Some(millis as Millis),
        micros @ 3.2e14..1e16 => Some((micros / 1000.0) as Millis),
        _ => None,
    }
}

/// A spreadsheet's count of days, on a clock that shows UTC. It is only good to the second.
pub fn spreadsheet_time(cell: &str) -> Option<Millis> {
    let days = cell
        .replace(',', ".")
        .parse::<f64>()
        .ok()
        .filter(|days| (29_221.0..73_050.0).contains(days))?;
    Some(((days - SPREADSHEET_EPOCH) * 86_400.0).round() as Millis * SECOND)
}
