//! Turns the rows of one table into readings, once its layout is known.

use foldhash::HashMap;
use model::{Batch, Entry, Flag, Millis, Point, SourceId, quoted};

use super::{
    Fault, NO_STATION, Purpose,
    codes::Status,
    columns::station_in,
    dates::Clock,
    layout::{Layout, ValueColumn},
    numbers::{Value, is_below_limit},
    targets::Targets,
    timeline::Timeline,
    words::{Words, unguarded},
};
use crate::{Error, Options, Repeats, Result, Understanding, report::mention, source::Row};

/// Of each kind of cell that is remembered, so that free text cannot fill the memory.
pub const REMEMBERED: usize = 4096;
/// So many cells such as `<0.5` are not left out unasked.
const MANY_BELOW_LIMIT: usize = 10;

#[derive(Debug, Clone)]
pub struct Rows<'a> {
    pub layout: Layout,
    pub timeline: Timeline,
    pub options: &'a Options,
    pub purpose: Purpose,
    pub header: Row,
    /// How many cells a row may have, and where empty ones leave no trace, must have.
    pub widths: std::ops::RangeInclusive<usize>,
    pub is_text: bool,
    /// The one station that the file names, where `--station` stands in for it.
    pub renamed: Option<String>,
    pub memory: Memory,
    pub targets: Targets,
}

#[derive(Debug, Clone, Default)]
pub struct Memory {
    statuses: [HashMap<String, Status>; 2],
    /// Each series' last time, and how many rows have had it.
    repeats: HashMap<String, (Millis, Millis)>,
    below_limit: usize,
}

impl Rows<'_> {
    pub fn begin_batch(&mut self) {
        self.targets.of_columns = vec![None; self.layout.values.len()];
        self.targets.of_cells.clear();
    }

    /// An export's names may begin or end with a space.
    #[inline]
    pub fn name_in<'r>(&self, row: &'r Row, column: usize) -> &'r str {
        let is_exact = self.layout.is_export
            && self.header.cells.get(1).is_some_and(|name| name.trim() == name);
        let cell = if is_exact {
            row.cells.get(column).unwrap_or_default()
        } else {
            row.cell(column).trim_matches(|edge: char| edge.is_whitespace() || edge == '\0')
        };
        if self.is_text { unguarded(cell) } else { cell }
    }

    fn series_of(&self, row: &Row) -> String {
        let columns = self.layout.station.iter().chain(&self.layout.quantity);
        columns.flat_map(|&column| [row.cell(column), "\0"]).collect()
    }

    #[inline]
    fn station(&self, row: &Row, above: Option<&str>, batch: &mut Batch) -> Result<u32, Fault> {
        let joined;
        let own = match self.layout.station[..] {
            [] => above.unwrap_or_default(),
            [column] => self.name_in(row, column),
            ref columns => {
                joined = Vec::from_iter(columns.iter().map(|&column| row.cell(column))).join("-");
                &joined
            }
        };
        let given = self.options.station.as_ref().map(|id| id.as_str());
        let id = match (given, &self.renamed) {
            (Some(given), Some(only)) if own.is_empty() || own == only => given,
            (Some(_), Some(only)) => {
                let (only, own) = (quoted(only), quoted(own));
                return Err(Fault::Stop(format!(
                    "the file has readings of {only} and of {own}; leave out --station"
                )));
            }
            (Some(given), None) if own.is_empty() && self.layout.station.is_empty() => given,
            _ if !own.is_ascii() && own.contains('\u{fffd}') && !self.layout.is_export => {
                return Err(Fault::Stop(format!(
                    "{} is not in the encoding of the file's start; save the file as UTF-8",
                    quoted(own)
                )));
            }
            _ if !own.is_empty() => own,
            _ if self.purpose == Purpose::Show
                && (self.layout.station.is_empty() || self.layout.is_export) =>
            {
                NO_STATION
            }
            _ if self.layout.station.is_empty() => {
                return Err(Fault::Stop(
                    "nothing says whose readings these are; give --station, or --station-column"
                        .into(),
                ));
            }
            _ => return Err(Fault::Skip("it names no station".into())),
        };
        batch.station_number(id).map_err(|invalid| Fault::Skip(invalid.0))
    }

    fn status(
        &mut self,
        row: &Row,
        (column, says_valid): (usize, bool),
        report: &mut Understanding,
    ) -> Status {
        let (cell, known) = (row.cell(column), &mut self.memory.statuses[usize::from(says_valid)]);
        known.get(cell).copied().unwrap_or_else(|| {
            let status = Status::read(cell, says_valid, &self.options.valid);
            if status.is_unknown {
                let code = quoted(cell);
                mention(&mut report.notes, format!("The quality code {code} is taken for invalid. If it is good, give --valid {code}."));
            }
            if known.len() < REMEMBERED {
                known.insert(cell.into(), status);
            }
            status
        })
    }

    /// `Ok(None)` for a cell with no value.
    #[inline]
    fn reading(
        &mut self,
        row: &Row,
        column: usize,
        batch: &mut Batch,
        report: &mut Understanding,
    ) -> Result<Option<(u32, Point)>, Fault> {
        let own = &self.layout.values[column];
        let (value, status_at) = (own.numbers.read(row.cell(own.at))?, own.status_at);
        let status = status_at.map(|at| self.status(row, at, report));
        let (coded, unit) = status.map_or((Flag::Ok, None), |status| (status.flag, status.unit));
        let Value { number, flag, unit } = match value {
            Some(value) => Value {
                flag: if coded == Flag::Ok { value.flag } else { coded },
                unit: value.unit.or(unit),
                ..value
            },
            // An export has a row for each fault. In other files, a code is what fills a gap.
            None if self.layout.is_export && !coded.counts() => {
                Value { number: f64::NAN, flag: coded, unit }
            }
            None => return Ok(None),
        };
        let point = |(quantity, unit)| {
            (quantity, Point { time: 0, value: number, source: SourceId(0), unit, flag })
        };
        Ok(self.target(row, column, unit, batch, report)?.map(point))
    }

    /// How many rows before this one had the same time, if they are to be kept apart.
    #[inline]
    fn repeats(&mut self, row: &Row, time: Millis) -> Millis {
        if self.options.repeats != Some(Repeats::Keep) {
            return 0;
        }
        let (last, count) =
            self.memory.repeats.entry(self.series_of(row)).or_insert((Millis::MIN, 0));
        *count = if std::mem::replace(last, time) == time { *count + 1 } else { 0 };
        *count
    }

    #[inline]
    fn instant(&mut self, shown: Clock, row: &Row) -> Result<Millis, Fault> {
        let columns = self.layout.station.iter().chain(&self.layout.quantity);
        self.timeline
            .instant(shown, row, || columns.flat_map(|&column| [row.cell(column), "\0"]).collect())
    }

    fn count_below_limit(&mut self, cell: &str, report: &mut Understanding) -> Result<(), Fault> {
        if self.options.below_limit.is_some() || !is_below_limit(cell) {
            return Ok(());
        }
        self.memory.below_limit += 1;
        if self.memory.below_limit == MANY_BELOW_LIMIT {
            let cause = format!(
                "many cells are like {}, and without them means would be too high; say what they stand for with --below-limit half, zero or skip",
                quoted(cell)
            );
            if self.purpose != Purpose::Show {
                return Err(Fault::Stop(cause));
            }
            mention(&mut report.obstacles, cause);
        }
        Ok(())
    }

    /// What a row with no time is.
    fn other_row(&mut self, row: &Row, fault: Fault) -> Result<(), Fault> {
        let is_header = row.cell(0) == self.header.cell(0) && row.cell(1) == self.header.cell(1);
        if self.layout.station.is_empty() && !is_header && station_in(row, row.width()).is_some() {
            let name = |own: &ValueColumn| station_in(row, own.at).map(String::from);
            self.layout.values.iter_mut().for_each(|own| own.station = name(own));
            return Ok(());
        }
        let has_times_name = self.timeline.columns().any(|column| {
            let name = Words::of(self.header.cell(column));
            !name.0.is_empty() && row.cells().any(|cell| Words::of(cell) == name)
        });
        let words = |row: &Row| Vec::from_iter(row.cells().map(Words::of));
        match fault {
            _ if row.cell(0).starts_with('#') || words(row) == words(&self.header) => Ok(()),
            _ if has_times_name && row.width() > 1 && !row.cells().any(super::header::is_typed) => {
                Err(Fault::Stop(
                    "another table starts here, with other columns; save it as a file of its own"
                        .into(),
                ))
            }
            fault => Err(fault),
        }
    }

    #[inline]
    fn read_row(
        &mut self,
        row: &Row,
        batch: &mut Batch,
        report: &mut Understanding,
    ) -> Result<(), Fault> {
        let shown = match self.timeline.clock_of(row) {
            Ok(shown) => shown,
            Err(fault) => return self.other_row(row, fault),
        };
        if !self.widths.contains(&row.cells.len()) && !self.widths.contains(&row.width()) {
            let (cells, names) = (row.width(), self.widths.end());
            let hint = if cells > *names { "; a decimal comma needs quotes" } else { "" };
            return Err(Fault::Skip(format!("it has {cells} cells, and the header {names}{hint}")));
        }
        let (mut of_row, line) = (None, row.line.min(u32::MAX.into()) as u32);
        for column in 0..self.layout.values.len() {
            // Most cells are a plain number, in a column that says all the rest.
            let own = &self.layout.values[column];
            if let (Some((station, time)), Some((quantity, unit))) =
                (of_row, self.targets.of_columns[column])
                && own.status_at.is_none()
                && own.after.is_none()
                && own.station.is_none()
                && let Some(value) =
                    own.numbers.read_plain(row.cells.get(own.at).unwrap_or_default())
            {
                let point = Point { time, value, source: SourceId(0), unit, flag: Flag::Ok };
                batch.entries.push(Entry { station, quantity, line, point });
                continue;
            }
            let (quantity, point) = match self.reading(row, column, batch, report) {
                Ok(Some(reading)) => reading,
                Ok(None) => {
                    report.missing += 1;
                    continue;
                }
                Err(Fault::Skip(cause)) if self.purpose == Purpose::Replay => {
                    return Err(Fault::Stop(cause));
                }
                Err(Fault::Skip(cause)) => {
                    self.count_below_limit(row.cell(self.layout.values[column].at), report)?;
                    report.skipped.add(row.line, || {
                        format!("in {}, {cause}", quoted(&self.layout.values[column].name))
                    });
                    continue;
                }
                Err(stop) => return Err(stop),
            };
            let ValueColumn { after, station, .. } = &self.layout.values[column];
            let (station, time) = match of_row {
                Some(known) if after.is_none() && station.is_none() => known,
                _ => {
                    let (after, station) = (*after, self.station(row, station.as_deref(), batch)?);
                    let time = match of_row {
                        Some((_, time)) if after.is_none() => time,
                        _ => {
                            let time = self.instant(
                                Clock { time: shown.time + after.unwrap_or(0), ..shown },
                                row,
                            )?;
                            time + self.repeats(row, time)
                        }
                    };
                    *of_row.insert((station, time))
                }
            };
            batch.entries.push(Entry { station, quantity, line, point: Point { time, ..point } });
        }
        Ok(())
    }

    /// Adds the row's readings to the batch, and to the report what it cannot read.
    #[inline]
    pub fn read(&mut self, row: &Row, batch: &mut Batch, report: &mut Understanding) -> Result<()> {
        match self.read_row(row, batch, report) {
            Ok(()) => {}
            Err(Fault::Skip(cause)) => report.skipped.add(row.line, || cause),
            Err(Fault::Stop(cause)) => return Err(Error::on_line(row.line, cause)),
        }
        Ok(())
    }
}
