//! The sheets of an xlsx file, a cell at a time.

use std::{fs::File, io::BufReader, path::Path};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use model::time::{DAY, HOUR, MINUTE, SECOND};

use super::{Row, Visit};
use crate::{Error, Result};

/// Excel's own limit.
const COLUMNS: usize = 16_384;

fn damaged(cause: calamine::XlsxError) -> Error {
    Error(format!(
        "it is not a sound xlsx workbook ({cause}); if it is a zip archive, unpack it first"
    ))
}

fn open(file: File) -> Result<Xlsx<BufReader<File>>> {
    Xlsx::new(BufReader::new(file)).map_err(damaged)
}

pub fn sheets(path: &Path) -> Result<Vec<String>> {
    let workbook = open(File::open(path).map_err(Error::unreadable)?)?;
    let shown = workbook.sheets_metadata().iter().filter(|sheet| {
        sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible
    });
    Ok(shown.map(|sheet| sheet.name.clone()).collect())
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

pub fn each_row(file: File, sheet: &str, visit: Visit) -> Result<()> {
    let mut workbook = open(file)?;
    let mut cells = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut row, rows) = (Row::default(), f64::from(cells.dimensions().end.0) + 1.0);
    while let Some(cell) = cells.next_cell().map_err(damaged)? {
        let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
        if line != row.line {
            if visit(&row)?.is_break() {
                return Ok(());
            }
            row.cells.clear();
            (row.line, row.progress) = (line, (line as f64 / rows).min(1.0));
        }
        (row.cells.len()..column.min(COLUMNS)).for_each(|_| row.cells.push_field(""));
        row.cells.push_field(&text_of(cell.get_value()));
    }
    visit(&row).map(drop)
}
