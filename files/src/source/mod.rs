//! A file's tables, as rows of text.

mod ahead;
mod parquet;
mod text;
mod workbook;

use std::{
    fs::File,
    io::Read,
    ops::ControlFlow,
    path::{Path, PathBuf},
};

pub use parquet::{is_parquet, parquet_as_csv};

use crate::{Error, Result};

/// What the kind of file, its encoding and its separator are told from.
const START_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Default)]
pub struct Row {
    pub line: u64,
    /// How much of its table lies before it, from 0 to 1.
    pub progress: f64,
    pub cells: csv::StringRecord,
}

impl Row {
    /// Trimmed, and empty if the row is too short to have it.
    #[inline]
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim_ascii()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> + Clone {
        (0..self.width()).map(|column| self.cell(column))
    }

    /// Without empty cells at the end.
    #[inline]
    pub fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }
}

pub type Visit<'a> = &'a mut dyn FnMut(&mut Row) -> Result<ControlFlow<()>>;

#[derive(Debug, Clone)]
enum Kind {
    Text(text::Dialect),
    Sheet(workbook::Sheet),
    Parquet,
}

#[derive(Debug, Clone)]
pub struct Table {
    path: PathBuf,
    kind: Kind,
}

impl Table {
    /// `is_typed` tells a number or a time from other text.
    pub fn all_in(path: &Path, is_typed: fn(&str) -> bool) -> Result<Vec<Self>> {
        let mut start = Vec::new();
        let read = File::open(path).and_then(|file| file.take(START_BYTES).read_to_end(&mut start));
        read.map_err(Error::unreadable)?;
        let kinds = match &start[..] {
            [] => return Err(Error("the file is empty".into())),
            [b'P', b'K', 3, 4, ..] => {
                workbook::sheets(path)?.into_iter().map(Kind::Sheet).collect()
            }
            _ if start.starts_with(parquet::MAGIC) => vec![Kind::Parquet],
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                return Err(Error(
                    "it is an old or a locked Excel file; save it as xlsx, with no password".into(),
                ));
            }
            [0x1f, 0x8b, ..] => {
                return Err(Error("the file is compressed; unpack it first".into()));
            }
            _ => vec![Kind::Text(text::Dialect::of(&start, is_typed))],
        };
        Ok(kinds.into_iter().map(|kind| Self { path: path.into(), kind }).collect())
    }

    pub fn sheet(&self) -> Option<&str> {
        if let Kind::Sheet(sheet) = &self.kind { Some(&sheet.name) } else { None }
    }

    /// Only there does a leading `'` guard text that looks like a formula.
    pub fn is_text(&self) -> bool {
        matches!(self.kind, Kind::Text(_))
    }

    /// There an empty cell leaves no trace.
    pub fn is_split_at_spaces(&self) -> bool {
        matches!(&self.kind, Kind::Text(dialect) if dialect.separator == b' ')
    }

    /// Leaves out empty rows.
    pub fn each_row(&self, visit: Visit) -> Result<()> {
        let file = File::open(&self.path).map_err(Error::unreadable)?;
        let mut visit = |row: &mut Row| {
            if row.width() == 0 { Ok(ControlFlow::Continue(())) } else { visit(row) }
        };
        match &self.kind {
            Kind::Text(dialect) => {
                let size = file.metadata().map_err(Error::unreadable)?.len();
                dialect.each_row(file, size, &mut visit)
            }
            Kind::Sheet(sheet) => workbook::each_row(file, sheet, &mut visit),
            Kind::Parquet => parquet::each_row(file, &mut visit),
        }
    }

    pub fn first_rows(&self, count: usize) -> Result<Vec<Row>> {
        /// However long the rows are.
        const BYTES: usize = 4 << 20;
        let (mut rows, mut bytes) = (Vec::new(), 0);
        self.each_row(&mut |row| {
            let mut cells =
                csv::StringRecord::with_capacity(row.cells.as_slice().len(), row.cells.len());
            cells.extend(&row.cells);
            rows.push(Row { cells, ..*row });
            bytes += row.cells.as_slice().len() + row.cells.len();
            let is_enough = rows.len() >= count || bytes >= BYTES;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(rows)
    }
}
