//! Reads users' tables as they are.
//!
//! A sample settles the [`header`], the [`times`] and the [`layout`]. Then [`rows`] streams the whole.
//! What cannot be told from the file stops the reading, and a row or cell that is plainly no reading
//! is skipped and reported.

mod codes;
mod columns;
mod dates;
mod header;
mod layout;
mod markers;
mod meaning;
mod naming;
mod numbers;
mod rows;
mod stations;
mod targets;
#[cfg(test)]
mod tests;
mod timeline;
mod times;
mod units;
mod words;

use std::{ops::ControlFlow, path::Path};

use header::Header;
use layout::Layout;
use model::{Batch, quoted};
use rows::Rows;
pub use stations::StationRow;

use crate::{
    Error, Options, Result, Understanding,
    report::mention,
    source::{Row, Table},
};

/// In a dry run, stands for a station that nothing names.
pub const NO_STATION: &str = "\u{1}";
const SAMPLE_ROWS: usize = 20_000;
/// These are read once beforehand, so that most mistakes show before anything is stored.
const TRIAL_ROWS: usize = 1000;
const BATCH_READINGS: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Purpose {
    /// A dry run. A station or a unit that the file does not give is left empty.
    Show,
    Store,
    /// Like `Store`, but a column that the user names has its quantity's default unit.
    Replay,
}

#[derive(Debug)]
enum Fault {
    /// Of this row or cell alone.
    Skip(String),
    /// The user must settle it.
    Stop(String),
}

pub enum Contents<'a> {
    Readings(Reader<'a>),
    Stations(Vec<StationRow>, Understanding),
}

pub struct Reader<'a> {
    /// Each with the line at which its data starts.
    tables: Vec<(Table, u64, Rows<'a>)>,
    report: Understanding,
}

fn find_column(header: &Header, name: &str) -> Result<usize> {
    words::position(&header.names, name).ok_or_else(|| {
        let found = Vec::from_iter(header.names.iter().take(40).map(|own| quoted(own))).join(", ");
        Error::on_line(
            header.row.line,
            format!("there is no column {} among {found}", quoted(name)),
        )
    })
}

fn on_sheet(table: &Table) -> impl Fn(Error) -> Error {
    |error| {
        table
            .sheet()
            .map_or(error.clone(), |sheet| Error(format!("sheet {}: {error}", quoted(sheet))))
    }
}

/// Says so if many rows share their time with another, and differ from it.
fn shared_times(batch: &mut Batch) -> Option<String> {
    batch.entries.sort_by_key(|entry| (entry.station, entry.quantity, entry.point.time));
    let clashes = batch.entries.windows(2).filter(|pair| {
        let key = |at: usize| (pair[at].station, pair[at].quantity, pair[at].point.time);
        key(0) == key(1) && pair[0].point != pair[1].point
    });
    let (first, second) = clashes.clone().map(|pair| (pair[0].line, pair[1].line)).min()?;
    (clashes.count() > 5 + batch.entries.len() / 10).then(|| format!(
        "lines {first} and {second} have one time and other values, as do many more. If the times have lost their \
         seconds, give --repeats keep or first; if the rows are of several stations or quantities, give --station-column or --quantity-column"
    ))
}

/// `None` if the table has no times.
fn survey<'a>(
    table: &Table,
    sample: &[Row],
    options: &'a Options,
    purpose: Purpose,
    report: &mut Understanding,
) -> Result<Option<(u64, Rows<'a>)>> {
    let Some(mut header) = Header::of_readings(sample, options.header.as_deref())? else {
        return Ok(None);
    };
    let (rows, mut notes) = (&sample[header.data..], Vec::new());
    header.fit_to(rows, table.is_split_at_spaces());
    if header.row.line > rows[0].line {
        notes.push(format!("The header is below the readings, on line {}.", header.row.line));
    }
    let Some(timeline) = times::timeline(table, &header, rows, options, &mut notes)? else {
        return Ok(None);
    };
    let layout = Layout::of(&header, rows, &timeline, options, &mut notes)?;

    let station_in = |row: &Row| {
        Vec::from_iter(layout.station.iter().map(|&column| words::unguarded(row.cell(column))))
            .join("-")
    };
    let is_reading = |row: &&Row| {
        row.cells().any(header::is_typed) && row.width() > 2 && !layout.station.is_empty()
    };
    let in_rows = rows.iter().filter(is_reading).map(station_in);
    let above = layout
        .values
        .iter()
        .filter_map(|own| own.station.clone())
        .filter(|_| layout.station.is_empty());
    let mut names = in_rows.chain(above).filter(|name| !name.is_empty());
    let first = names.next().unwrap_or_default();
    let renamed = names.all(|name| name == first).then_some(first);
    if renamed.is_none() && options.station.is_some() {
        notes.push("The file names several stations, so --station does not apply.".into());
    }
    let most = header.names.len();
    let widths = match table.is_text() {
        true => (if table.is_split_at_spaces() { most } else { 0 })..=most,
        // A note beside a sheet's row has moved nothing.
        false => 0..=usize::MAX,
    };
    match markers::doubtful_unit(&layout.values, rows) {
        Some(cause) if purpose == Purpose::Store => return Err(Error(cause)),
        cause => report.obstacles.extend(cause),
    }
    report.columns.extend(
        layout
            .columns
            .iter()
            .filter(|own| {
                !report
                    .columns
                    .iter()
                    .any(|known| known.name == own.name && known.read_as == own.read_as)
            })
            .cloned()
            .collect::<Vec<_>>(),
    );
    notes.into_iter().for_each(|note| mention(&mut report.notes, note));
    let (header, is_text, (memory, targets)) = (header.row, table.is_text(), Default::default());
    let reader = Rows {
        layout,
        timeline,
        options,
        purpose,
        header,
        widths,
        is_text,
        renamed,
        memory,
        targets,
    };

    let (mut trial, mut batch) = (reader.clone(), Batch::default());
    trial.begin_batch();
    rows.iter()
        .take(TRIAL_ROWS)
        .try_for_each(|row| trial.read(row, &mut batch, &mut Understanding::default()))?;
    match shared_times(&mut batch).filter(|_| options.repeats.is_none()) {
        Some(cause) if purpose == Purpose::Store => return Err(Error(cause)),
        cause => report.obstacles.extend(cause),
    }
    Ok(Some((rows[0].line, reader)))
}

impl<'a> Contents<'a> {
    pub fn of(path: &Path, options: &'a Options, purpose: Purpose) -> Result<Self> {
        let mut all = Table::all_in(path, header::is_typed)?;
        if let Some(wanted) = &options.sheet {
            let names = Vec::from_iter(all.iter().filter_map(Table::sheet).map(quoted)).join(", ");
            all.retain(|table| {
                table.sheet().is_some_and(|name| name.to_lowercase() == wanted.to_lowercase())
            });
            all.first().ok_or_else(|| {
                Error(format!("there is no sheet {} among [{names}]", quoted(wanted)))
            })?;
        }
        let (mut tables, mut timeless, mut report) =
            (Vec::new(), Vec::new(), Understanding::default());
        for table in all {
            let sample = table.first_rows(SAMPLE_ROWS)?;
            let found = if options.stations {
                None
            } else {
                survey(&table, &sample, options, purpose, &mut report).map_err(on_sheet(&table))?
            };
            match found {
                Some((start, rows)) => tables.push((table, start, rows)),
                None if sample.is_empty() => {}
                None => timeless.push((table, sample)),
            }
        }
        if !tables.is_empty() {
            let sheets = timeless.iter().filter_map(|own| own.0.sheet());
            report.notes.extend(sheets.map(|sheet| {
                format!("The sheet {} has no readings, and is left out.", quoted(sheet))
            }));
            return Ok(Self::Readings(Reader { tables, report }));
        }
        for (table, sample) in &timeless {
            if let Some(stations) = stations::read(table, sample, options, &mut report)?
                .filter(|found| !found.is_empty())
            {
                return Ok(Self::Stations(stations, report));
            }
        }
        Err(Error(match timeless.first().map(|own| &own.1[..]) {
            None => "the file is empty".into(),
            Some([only]) => format!("line {}: there are no rows below this", only.line),
            Some(_) => "no column holds times such as 2026-01-31 08:00 below a header, and it is no table of stations".into(),
        }))
    }
}

impl Reader<'_> {
    /// Hands over the readings in batches, each with how much of the file is done. `take` may keep
    /// a batch, or leave it to be used again.
    pub fn read<E: From<Error>>(
        self,
        mut take: impl FnMut(&mut Batch, f64) -> Result<(), E>,
    ) -> Result<Understanding, E> {
        let (Self { tables, mut report }, mut batch) = (self, Batch::default());
        let count = tables.len() as f64;
        let has_picked = tables.iter().any(|own| !own.2.options.column.is_empty());
        for (number, (table, start, mut rows)) in tables.into_iter().enumerate() {
            let (mut outcome, listed) = (Ok(()), report.skipped.listed.len());
            let mut hand_over = |batch: &mut Batch, report: &mut Understanding, progress: f64| {
                report.readings += batch.entries.len() as u64;
                take(batch, (number as f64 + progress) / count).map(|()| batch.clear())
            };
            rows.begin_batch();
            let read = table.each_row_ahead(&mut |row| {
                if row.line >= start {
                    rows.read(row, &mut batch, &mut report)?;
                }
                if batch.entries.len() >= BATCH_READINGS {
                    outcome = hand_over(&mut batch, &mut report, row.progress);
                    rows.begin_batch();
                }
                Ok(if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            });
            outcome?;
            read.and_then(|()| rows.timeline.check_repeated_hours()).map_err(on_sheet(&table))?;
            hand_over(&mut batch, &mut report, 1.0)?;
            for own in report.skipped.listed[listed..].iter_mut().filter(|_| count > 1.0) {
                own.cause = on_sheet(&table)(Error(own.cause.clone())).0;
            }
        }
        match report.skipped.listed.first() {
            Some(first) if report.readings == 0 => {
                Err(Error::on_line(first.line, format!("{}; no row gives a reading", first.cause))
                    .into())
            }
            None if report.readings == 0 && has_picked => {
                Err(Error("no row has a reading of what --column names".into()).into())
            }
            _ => Ok(report),
        }
    }
}
