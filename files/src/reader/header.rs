//! Finds the header among titles, notes and rows of units.

use std::collections::HashSet;

use super::{
    dates::{self, Clock},
    meaning::Meaning,
    numbers::is_number,
    units::unit_of,
    words::{Words, unguarded},
};
use crate::{Error, Result, source::Row};

const WITHIN_ROWS: usize = 200;
/// Rows of units and remarks that may stand between the header and the data.
const ROWS_BETWEEN: usize = 6;
pub const TIME_TERMS: &str = "time date datetime timestamp ts epoch unix utc gmt local created start end from to \
    period day year zeit datum fecha hora heure 일시 측정일시 时间 時間 日期 时刻";

#[derive(Debug)]
pub struct Header {
    pub names: Vec<String>,
    /// As it stands, to know it if it comes again.
    pub row: Row,
    pub above: Vec<Row>,
    /// Between it and the data.
    pub below: Vec<Row>,
    /// The position of the first row of data in the sample.
    pub data: usize,
}

/// Whether a cell is a number or a time, and not a name.
pub fn is_typed(cell: &str) -> bool {
    cell.contains(|letter: char| letter.is_ascii_digit())
        && (is_number(cell) || dates::read(cell).is_some() || Clock::read(cell).is_some())
}

fn date_column(row: &Row) -> Option<usize> {
    row.cells().position(|cell| dates::read(cell).is_some() || dates::unix_time(cell).is_some())
}

/// Where `row` has a time, if `header` names the columns.
fn time_column(header: &Row, row: &Row) -> Option<usize> {
    let is_named_time = |(name, cell): (&str, &str)| {
        (dates::spreadsheet_time(cell).is_some() && Words::of(name).has(TIME_TERMS))
            || (cell.parse::<u16>().is_ok() && Words::of(name).is(super::times::YEAR))
    };
    let column =
        date_column(row).or_else(|| header.cells().zip(row.cells()).position(is_named_time));
    column.filter(|_| row.width() > 1)
}

/// How much the row looks like the header of that data.
fn likeness(row: &Row, data: &[Row], time: usize) -> isize {
    let width = data.iter().take(20).map(|own| own.cells.len()).max().unwrap_or(0);
    let names = HashSet::<_>::from_iter(
        row.cells().take(width).filter(|cell| !cell.is_empty() && unit_of(cell).is_none()),
    );
    let is_named = row.cells().any(|cell| cell.len() < 40 && Words::of(cell).has(TIME_TERMS));
    let is_over_time = Words::of(row.cell(time)).has(TIME_TERMS);
    let following = data.iter().take(3).filter(|own| time_column(row, own) == Some(time)).count();
    let has_values =
        data.iter().take(3).any(|own| own.cells().filter(|cell| is_typed(cell)).count() > 1);
    let bonus = 2 * (usize::from(is_named) + usize::from(is_over_time) + usize::from(has_values));
    (names.len() + following + bonus) as isize - row.width().saturating_sub(width) as isize
}

fn could_be_header(row: &Row) -> bool {
    let filled = row.cells().filter(|cell| !cell.is_empty()).count();
    let (numbers, hours) = (row.cells().filter(|cell| is_number(cell)).count(), 24);
    row.width() > 1 && date_column(row).is_none() && (2 * numbers <= filled || numbers == hours)
}

fn names_quantities(row: &Row) -> bool {
    let is_known =
        |cell: &&str| Meaning::of(cell, None).is_ok_and(|own| own.quantity.code().is_some());
    row.cells().filter(is_known).count() > 1
}

/// Of a header in two rows, where each upper name spans the columns up to the next.
fn joined(upper: &[String], lower: &Row) -> Vec<String> {
    let mut group = "";
    let name = |column: usize| {
        let own = upper.get(column).map_or("", |name| name);
        group = if own.is_empty() && !lower.cell(column).is_empty() { group } else { own };
        format!("{group} {}", lower.cell(column)).trim().to_owned()
    };
    (0..upper.len().max(lower.width())).map(name).collect()
}

impl Header {
    fn new(sample: &[Row], at: Option<usize>, row: Row, data: usize) -> Self {
        let mut names = Vec::from_iter(row.cells().map(|name| unguarded(name.trim()).to_owned()));
        names
            .iter_mut()
            .take(1)
            .for_each(|first| *first = first.trim_start_matches(['#', ' ']).into());
        let (above, below) =
            at.map_or((&sample[..data], &[][..]), |at| (&sample[..at], &sample[at + 1..data]));
        if let Some(lower) = below.first().filter(|lower| names_quantities(lower)) {
            names = joined(&names, lower);
        }
        Self { names, row, above: above.into(), below: below.into(), data }
    }

    /// `None` if no row has a time.
    pub fn of_readings(sample: &[Row], given: Option<&str>) -> Result<Option<Self>> {
        let start = &sample[..sample.len().min(WITHIN_ROWS)];
        if let Some(names) = given {
            let row = Row { cells: names.split(',').collect(), ..Row::default() };
            let data = start.iter().position(|own| time_column(&row, own).is_some());
            return Ok(data.map(|data| Self::new(sample, None, row, data)));
        }
        let candidates =
            start.iter().enumerate().filter(|(_, row)| could_be_header(row)).filter_map(
                |(at, row)| {
                    let mut below = (at + 1..sample.len()).take(ROWS_BETWEEN);
                    let (data, time) =
                        below.find_map(|data| Some((data, time_column(row, &sample[data])?)))?;
                    let is_wide_enough = 2 * row.width() > sample[data].width();
                    is_wide_enough.then(|| (likeness(row, &sample[data..], time), at, data))
                },
            );
        if let Some((_, at, data)) = candidates.rev().max_by_key(|candidate| candidate.0) {
            return Ok(Some(Self::new(sample, Some(at), sample[at].clone(), data)));
        }
        let is_data = |row: &Row| row.cells().filter(|cell| is_typed(cell)).count() > 1;
        let Some((data, time)) = start
            .iter()
            .enumerate()
            .find_map(|(at, row)| Some((at, date_column(row).filter(|_| is_data(row))?)))
        else {
            return Ok(None);
        };
        // Sorting a file's lines leaves its header at the foot.
        let fits = |row: &&Row| {
            row.width() == sample[data].cells.len()
                && could_be_header(row)
                && Words::of(row.cell(time)).has(TIME_TERMS)
        };
        let cause = "the readings start here, but no header names their columns; give the names with --header time,h2s_ppb,...";
        let row = sample[data..]
            .iter()
            .find(fits)
            .ok_or_else(|| Error::on_line(sample[data].line, cause))?;
        Ok(Some(Self::new(sample, None, row.clone(), data)))
    }

    /// The first row that has one of these terms as a name.
    pub fn with_any(sample: &[Row], terms: &str) -> Option<Self> {
        let mut start = sample.iter().take(WITHIN_ROWS);
        let at = start
            .position(|row| row.width() > 1 && row.cells().any(|cell| Words::of(cell).is(terms)))?;
        Some(Self::new(sample, Some(at), sample[at].clone(), at + 1))
    }

    /// Mends a header that has one name fewer than the rows have cells.
    pub fn fit_to(&mut self, rows: &[Row], is_split_at_spaces: bool) {
        let start = || rows.iter().take(20);
        let Some(time) = start().find_map(date_column).filter(|_| {
            start().all(|row| row.width() == self.row.cells.len().max(self.names.len()) + 1)
        }) else {
            return;
        };
        if is_split_at_spaces
            && start().all(|row| {
                Clock::read(row.cell(time + 1)).is_some() && row.cell(time + 1).contains(':')
            })
        {
            self.names.insert(
                (time + 1).min(self.names.len()),
                self.names.get(time).cloned().unwrap_or_default(),
            );
        } else if time > 0
            && self.names.get(time - 1).is_some_and(|name| Words::of(name).has(TIME_TERMS))
        {
            // R writes row numbers with no name.
            self.names.insert(0, String::new());
        }
    }

    /// All the text above the data, in small letters.
    pub fn title(&self) -> String {
        Vec::from_iter(self.above.iter().flat_map(Row::cells)).join(" ").to_lowercase()
    }
}
