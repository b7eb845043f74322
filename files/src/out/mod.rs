//! Writes a table as CSV, xlsx or Parquet, a row at a time.

mod parquet;
mod sheets;
mod workbook;

use std::io::{self, Read, Write};

use bytes::Bytes;
use model::{Millis, Zone};
use serde::{Deserialize, Serialize};
pub use sheets::{Sheet, Value, workbook_of};
use utoipa::ToSchema;

use crate::csv_out::{GUARDED, Times, put_number, text_cells};

#[derive(
    Debug, Clone, Copy, Default, PartialEq, clap::ValueEnum, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Csv,
    Xlsx,
    Parquet,
}

impl Format {
    pub fn extension(self) -> &'static str {
        ["csv", "xlsx", "parquet"][self as usize]
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv; charset=utf-8",
            Self::Xlsx => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
            Self::Parquet => "application/vnd.apache.parquet",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Time,
    /// A spreadsheet's own kind of time, which charts need, and which has no zone. Other formats
    /// leave the column out.
    Clock,
    Number,
}

/// Text that many rows share, made ready once.
#[derive(Debug, Clone)]
pub struct Text {
    plain: Bytes,
    /// With the comma after it.
    csv: Vec<u8>,
}

#[derive(Debug, Clone, Copy)]
pub enum Cell<'a> {
    Text(&'a Text),
    Time(Millis),
    Clock(Millis),
    /// NaN is an empty cell.
    Number(f64),
}

impl Text {
    pub fn new(text: &str) -> Self {
        Self { plain: Bytes::copy_from_slice(text.as_bytes()), csv: text_cells(&[text]) }
    }

    fn as_str(&self) -> &str {
        str::from_utf8(&self.plain).expect("it was made from text")
    }
}

pub type Output = Box<dyn Write + Send>;

pub struct Csv {
    out: Output,
    buffer: Vec<u8>,
    times: Times,
}

pub enum Table {
    Csv(Csv),
    Workbook(Box<workbook::Workbook>),
    Parquet(Box<parquet::Parquet>),
}

const BUFFER_BYTES: usize = 256 << 10;

impl Csv {
    #[inline]
    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for cell in cells {
            match *cell {
                Cell::Text(text) => {
                    self.buffer.extend_from_slice(&text.csv);
                    continue;
                }
                Cell::Clock(_) => continue,
                Cell::Time(time) => self.times.put(&mut self.buffer, time),
                Cell::Number(number) => put_number(&mut self.buffer, number),
            }
            self.buffer.push(b',');
        }
        self.buffer.last_mut().into_iter().for_each(|comma| *comma = b'\n');
        if self.buffer.len() >= BUFFER_BYTES {
            self.out.write_all(&self.buffer)?;
            self.buffer.clear();
        }
        Ok(())
    }
}

impl Table {
    /// Times are shown on the clock of `zone`. Excel reads CSV that is not plain ASCII right only if
    /// it starts with a byte order mark, which scripts would rather do without.
    pub fn new(
        format: Format,
        out: Output,
        columns: &[(String, Kind)],
        zone: Zone,
        is_ascii: bool,
    ) -> io::Result<Self> {
        let shown = columns.iter().filter(|column| column.1 != Kind::Clock);
        Ok(match format {
            Format::Xlsx => Self::Workbook(workbook::Workbook::new(out, columns, zone)?.into()),
            Format::Parquet => Self::Parquet(parquet::Parquet::new(out, shown)?.into()),
            Format::Csv => {
                let buffer = if is_ascii { Vec::new() } else { "\u{feff}".into() };
                let (mut csv, names) = (
                    Csv { out, buffer, times: Times::new(zone) },
                    Vec::from_iter(shown.map(|own| Text::new(&own.0))),
                );
                csv.row(&Vec::from_iter(names.iter().map(Cell::Text)))?;
                Self::Csv(csv)
            }
        })
    }

    /// Rows with no heading, to follow those of another table.
    pub fn more_csv(out: Output, zone: Zone) -> Self {
        Self::Csv(Csv { out, buffer: Vec::new(), times: Times::new(zone) })
    }

    /// Adds the rows that [`Self::more_csv`] wrote for the same `columns`.
    pub fn copy_csv(&mut self, rows: impl Read, columns: &[(String, Kind)]) -> io::Result<()> {
        let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(rows);
        let (mut record, mut texts) =
            (csv::StringRecord::new(), vec![Text::new(""); columns.len()]);
        while reader.read_record(&mut record).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => error,
            other => io::Error::other(format!("{other:?}")),
        })? {
            let (mut fields, mut cells, mut first_time) =
                (record.iter(), Vec::with_capacity(columns.len()), None);
            for ((_, kind), text) in columns.iter().zip(&mut texts) {
                let mut field = || fields.next().unwrap_or_default();
                cells.push(match kind {
                    Kind::Clock => Cell::Clock(first_time.unwrap_or_default()),
                    Kind::Number => Cell::Number(field().parse().unwrap_or(f64::NAN)),
                    Kind::Time => {
                        let time = model::time::parse_rfc3339(field()).map_err(io::Error::other)?;
                        first_time.get_or_insert(time);
                        Cell::Time(time)
                    }
                    Kind::Text => {
                        let field = field();
                        let plain = field
                            .strip_prefix('\'')
                            .filter(|own| own.starts_with(GUARDED))
                            .unwrap_or(field);
                        if text.plain != plain {
                            *text = Text::new(plain);
                        }
                        Cell::Text(text)
                    }
                });
            }
            self.row(&cells)?;
        }
        Ok(())
    }

    #[inline]
    pub fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        match self {
            Self::Csv(csv) => csv.row(cells),
            Self::Workbook(workbook) => workbook.row(cells).map_err(io::Error::other),
            Self::Parquet(parquet) => Ok(parquet.row(cells)?),
        }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Csv(mut csv) => csv.out.write_all(&csv.buffer).and_then(|()| csv.out.flush()),
            Self::Workbook(workbook) => workbook.finish(),
            Self::Parquet(parquet) => parquet.finish(),
        }
    }
}
