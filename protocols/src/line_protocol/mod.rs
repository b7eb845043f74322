//! InfluxDB line protocol: `measurement,station=ID[,tag=value...] field=value[,...] [time]`.
//!
//! The tag `station` names the station and each numeric field is a quantity. All else is checked
//! and ignored. This parser is the hottest code in a write, which is why it is our own.

mod scanner;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, str::FromStr};

use model::{Batch, Entry, Flag, Invalid, Millis, Point, Quantity, SourceId, Unit, quoted};
use scanner::{Scanner, Value, unescape};

/// The unit of a line's time.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Precision {
    #[default]
    Nanoseconds,
    Microseconds,
    Milliseconds,
    Seconds,
    Minutes,
    Hours,
}

impl Precision {
    #[inline]
    fn to_millis(self, time: i64) -> Millis {
        match self {
            Self::Nanoseconds => time.div_euclid(1_000_000),
            Self::Microseconds => time.div_euclid(1000),
            Self::Milliseconds => time,
            Self::Seconds => time.saturating_mul(1000),
            Self::Minutes => time.saturating_mul(60_000),
            Self::Hours => time.saturating_mul(3_600_000),
        }
    }
}

impl FromStr for Precision {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        Ok(match name {
            "" | "n" | "ns" => Self::Nanoseconds,
            "u" | "us" => Self::Microseconds,
            "ms" => Self::Milliseconds,
            "s" => Self::Seconds,
            "m" => Self::Minutes,
            "h" => Self::Hours,
            _ => {
                let name = quoted(name);
                return Err(Invalid(format!(
                    "unknown precision {name}; use ns, us, ms, s, m or h"
                )));
            }
        })
    }
}

/// Reads a body in slices, so that one of any size needs little memory.
#[derive(Debug, Clone)]
pub struct Parser {
    pub precision: Precision,
    /// The time of a line that has none.
    pub now: Millis,
    pub source: SourceId,
    pub max_line_bytes: usize,
    offset: usize,
    lines_read: u32,
}

#[derive(Debug, Default)]
pub struct Parsed {
    /// Line numbers and causes, of the first [`LISTED_BAD_LINES`].
    pub bad_lines: Vec<(u32, String)>,
    pub bad_line_count: usize,
    pub has_overlong_line: bool,
}

pub const LISTED_BAD_LINES: usize = 100;

impl Parser {
    pub fn new(precision: Precision, now: Millis, source: SourceId, max_line_bytes: usize) -> Self {
        Self { precision, now, source, max_line_bytes, offset: 0, lines_read: 0 }
    }

    pub fn is_done(&self, body: &[u8]) -> bool {
        self.offset >= body.len()
    }

    /// Reads the next whole lines, until it has passed `bytes` more of the body, into `batch`.
    pub fn next_slice(&mut self, body: &[u8], bytes: usize, batch: &mut Batch) -> Parsed {
        const BOM: &[u8] = "\u{feff}".as_bytes();
        if self.offset == 0 && body.starts_with(BOM) {
            self.offset = BOM.len();
        }
        let end = body.len().min(self.offset.saturating_add(bytes));
        let (mut parsed, mut fields) = (Parsed::default(), Fields::default());
        while self.offset < end {
            let rest = &body[self.offset..];
            let (line, kept) = (self.lines_read + 1, batch.entries.len());
            let mut scanner = Scanner::new(&rest[..rest.len().min(self.max_line_bytes + 2)]);
            let outcome = self.line(&mut scanner, &mut fields, batch, line);
            if outcome.is_ok() && scanner.line_length() <= self.max_line_bytes {
                self.offset += scanner.position();
                self.lines_read += 1 + scanner.quoted_newlines();
                continue;
            }
            let (length, quoted_newlines) = Scanner::measure_bad_line(rest, self.max_line_bytes);
            self.offset += length + 1;
            self.lines_read += 1 + quoted_newlines;
            batch.entries.truncate(kept);
            parsed.bad_line_count += 1;
            let cause = match outcome {
                Err(Invalid(cause)) if length <= self.max_line_bytes => cause,
                _ => {
                    parsed.has_overlong_line = true;
                    format!("the line is longer than the limit of {} bytes", self.max_line_bytes)
                }
            };
            if parsed.bad_lines.len() < LISTED_BAD_LINES {
                parsed.bad_lines.push((line, cause));
            }
        }
        parsed
    }

    #[inline]
    fn line<'a>(
        &self,
        scanner: &mut Scanner<'a>,
        fields: &mut Fields<'a>,
        batch: &mut Batch,
        line: u32,
    ) -> Result<(), Invalid> {
        if scanner.skip_blank_line() {
            return Ok(());
        }
        let station = match scanner.tags()? {
            Some(id) => batch.station_number(&unescape(id)?)?,
            None => NO_STATION,
        };
        let (first, mut previous) = (batch.entries.len(), 0);
        loop {
            let field = fields.next(scanner, &mut previous, batch)?;
            if let Value::Number(value) = scanner.value(field.key)? {
                let &(quantity, unit) = field.meaning.as_ref().map_err(Clone::clone)?;
                let point = Point { time: 0, value, source: self.source, unit, flag: Flag::Ok };
                batch.entries.push(Entry { station, quantity, line, point });
            }
            if !scanner.take(b',') {
                break;
            }
        }
        let time = scanner.time()?.map_or(self.now, |time| self.precision.to_millis(time));
        let entries = &mut batch.entries[first..];
        if station == NO_STATION && !entries.is_empty() {
            return Err(Invalid("no `station` tag; write it as air,station=ID h2s=0.01".into()));
        }
        entries.iter_mut().for_each(|entry| entry.point.time = time);
        Ok(())
    }
}

const NO_STATION: u32 = u32::MAX;

struct Field<'a> {
    /// As written, with its `=`.
    key: &'a [u8],
    /// The quantity's number in the batch, and the unit.
    meaning: Result<(u32, Unit), Invalid>,
    /// The field that followed it last time, and most likely will again.
    successor: usize,
}

/// The field names met so far. Entry 0 stands for the start of a line.
struct Fields<'a> {
    known: Vec<Field<'a>>,
    by_key: HashMap<&'a [u8], usize>,
}

impl Default for Fields<'_> {
    fn default() -> Self {
        let start = Field { key: &[], meaning: Ok((0, Unit::None)), successor: 0 };
        Self { known: vec![start], by_key: HashMap::new() }
    }
}

impl<'a> Fields<'a> {
    /// Reads a field's name and its `=`.
    #[inline]
    fn next(
        &mut self,
        scanner: &mut Scanner<'a>,
        previous: &mut usize,
        batch: &mut Batch,
    ) -> Result<&Field<'a>, Invalid> {
        let mut found = self.known[*previous].successor;
        if found == 0 || !scanner.take_all(self.known[found].key) {
            found = self.look_up(scanner.field_key()?, batch);
            self.known[*previous].successor = found;
        }
        *previous = found;
        Ok(&self.known[found])
    }

    fn look_up(&mut self, key: &'a [u8], batch: &mut Batch) -> usize {
        *self.by_key.entry(key).or_insert_with(|| {
            let meaning = unescape(&key[..key.len() - 1])
                .and_then(|name| Quantity::with_unit_suffix(&name))
                .map(|(quantity, unit)| (batch.quantity_number(&quantity), unit));
            self.known.push(Field { key, meaning, successor: 0 });
            self.known.len() - 1
        })
    }
}
