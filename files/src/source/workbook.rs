//! The sheets of an xlsx file, a cell at a time.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use model::time::{DAY, HOUR, MINUTE, SECOND};

use super::{Row, Visit};
use crate::{Error, Result};

/// Excel's own limit.
const COLUMNS: usize = 16_384;

const ROW_BYTES: usize = 1 << 20;
/// The texts and styles, which are read into memory whole.
const SHARED_BYTES: u64 = 256 << 20;
/// Real workbooks are packed some ten to one.
const MOST_PACKED: u64 = 100;

#[derive(Debug, Clone)]
pub struct Sheet {
    pub name: String,
    /// Cells that are merged down a column, by their first row.
    merged: Vec<Dimensions>,
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error(format!(
        "it is not a sound xlsx workbook ({cause}); if it is a zip archive, unpack it first"
    ))
}

fn open(file: File) -> Result<Xlsx<BufReader<File>>> {
    Xlsx::new(BufReader::new(file)).map_err(damaged)
}

/// By unpacking it, since the sizes that an archive states may be false.
fn check_unpacked_size(file: File) -> Result<()> {
    let size = file.metadata().map_err(Error::unreadable)?.len();
    let (mut for_all, mut for_shared) = ((size * MOST_PACKED).max(64 << 20), SHARED_BYTES);
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    for number in 0..archive.len() {
        let part = archive.by_index(number).map_err(damaged)?;
        let is_shared = !part.name().is_ok_and(|name| name.starts_with("xl/worksheets/"));
        let room = if is_shared { for_all.min(for_shared) } else { for_all };
        let bytes = io::copy(&mut part.take(room + 1), &mut io::sink()).map_err(damaged)?;
        if bytes > room {
            return Err(Error("the workbook unpacks to too much; save it as CSV".into()));
        }
        for_all -= bytes;
        for_shared -= if is_shared { bytes } else { 0 };
    }
    Ok(())
}

pub fn sheets(path: &Path) -> Result<Vec<Sheet>> {
    let file = || File::open(path).map_err(Error::unreadable);
    check_unpacked_size(file()?)?;
    let mut workbook = open(file()?)?;
    let shown = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    });
    let names = Vec::from_iter(shown.map(|sheet| sheet.name.clone()));
    let sheet = |name: String| {
        let mut merged = workbook.merge_cells_by_sheet_name(&name).map_err(damaged)?;
        merged.retain(|own| own.end.0 > own.start.0);
        merged.sort_by_key(|own| own.start);
        Ok(Sheet { name, merged })
    };
    names.into_iter().map(sheet).collect()
}

fn time_text(time: ExcelDateTime) -> String {
    let days = time.as_f64();
    if !(0.0..3e6).contains(&days) {
        return days.to_string();
    }
    // Times that a formula has added up are a little off.
    let ms = (days.fract() * DAY as f64).round() as i64;
    let ms = if (ms + 5) % SECOND <= 10 { (ms + 5) / SECOND * SECOND } else { ms };
    if days <= 1.0 {
        let ms = if days == 1.0 { DAY } else { ms };
        return format!(
            "{:02}:{:02}:{:02}.{:03}",
            ms / HOUR,
            ms / MINUTE % 60,
            ms / SECOND % 60,
            ms % SECOND
        );
    }
    let (year, month, day, hour, ..) = time.to_ymd_hms_milli();
    let date = jiff::civil::Date::new(year as i16, month as i8, day as i8);
    // The library may itself have rounded into the next day.
    let ms = if hour == 0 && ms > 23 * HOUR { ms - DAY } else { ms };
    let start = date.map(|date| date.to_datetime(jiff::civil::Time::MIN));
    let time = start.and_then(|start| start.checked_add(jiff::SignedDuration::from_millis(ms)));
    time.map_or(days.to_string(), |time| time.to_string())
}

fn text_of(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        // Beside text with decimal commas, the point of 1.234 would be taken for thousands.
        DataRef::Float(number) if number.fract() != 0.0 => format!("{number}e0"),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.clone()
        }
        DataRef::SharedString(text) => (*text).into(),
        DataRef::Bool(truth) => truth.to_string(),
        DataRef::DateTime(time) => time_text(*time),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

/// Repeats a merged cell, such as a day's date, in each row of readings that it spans.
struct Spans<'a> {
    coming: &'a [Dimensions],
    /// The column, the last line and the text of each that has begun.
    open: Vec<(usize, u64, String)>,
}

impl Spans<'_> {
    fn fill(&mut self, row: &mut Row) {
        self.open.retain(|span| span.1 >= row.line);
        // A heading that is merged over two rows must not make the second a row of names.
        if !self.open.is_empty() && row.cells().any(|cell| cell.parse::<f64>().is_ok()) {
            let mut cells = Vec::from_iter(row.cells.iter());
            for (column, _, text) in &self.open {
                cells.resize(cells.len().max(column + 1), "");
                cells[*column] = text;
            }
            row.cells = cells.into_iter().collect();
        }
        let begun = self.coming.partition_point(|own| u64::from(own.start.0) < row.line);
        for own in self.coming.split_off(..begun).unwrap_or_default() {
            let (column, last) = (own.start.1 as usize, u64::from(own.end.0) + 1);
            if column < row.cells.len() && self.open.len() < COLUMNS {
                self.open.push((column, last, row.cell(column).chars().take(256).collect()));
            }
        }
    }
}

pub fn each_row(file: File, sheet: &Sheet, visit: Visit) -> Result<()> {
    let mut workbook = open(file)?;
    let mut cells = workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?;
    let (mut row, rows) = (Row::default(), f64::from(cells.dimensions().end.0) + 1.0);
    let mut spans = Spans { coming: &sheet.merged, open: Vec::new() };
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        if line != row.line {
            spans.fill(&mut row);
            if visit(&mut row)?.is_break() {
                return Ok(());
            }
            row.cells.clear();
            (row.line, row.progress) = (line, (line as f64 / rows).min(1.0));
        }
        (row.cells.len()..column.min(COLUMNS)).for_each(|_| row.cells.push_field(""));
        row.cells.push_field(&text_of(cell.get_value()));
        if row.cells.len() > COLUMNS || row.cells.as_slice().len() > ROW_BYTES {
            return Err(Error::on_line(line, "the row is too long to be one of readings"));
        }
    }
    spans.fill(&mut row);
    visit(&mut row).map(drop)
}
