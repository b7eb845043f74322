//! An xlsx file. Rows wait in temporary files, and go on to a new sheet when one is full.

use std::io::{self, BufWriter, Write};

use model::{Millis, Zone, time::DAY};
use rust_xlsxwriter::{Format, Worksheet, XlsxError};

use super::{Cell, Kind, Output};
use crate::csv_out::Times;

const SHEET_ROWS: u32 = 1 << 20;
/// Each waits on disk, at some 300 MB, until the last is done.
const SHEETS: usize = 20;
const SHEET_COLUMNS: usize = 1 << 14;
/// A spreadsheet's number for 1970-01-01.
const EPOCH: f64 = 25_569.0;

pub(super) fn serial_date(zone: &Zone, time: Millis) -> f64 {
    EPOCH + (time + zone.offset(time)) as f64 / DAY as f64
}

pub struct Workbook {
    out: Output,
    book: rust_xlsxwriter::Workbook,
    columns: Vec<(String, Kind)>,
    sheets: usize,
    row: u32,
    zone: Zone,
    times: Times,
    clock: Format,
}

impl Workbook {
    pub fn new(out: Output, columns: &[(String, Kind)], zone: Zone) -> io::Result<Self> {
        if columns.len() > SHEET_COLUMNS {
            return Err(io::Error::other(format!(
                "a sheet has {SHEET_COLUMNS} columns at most; ask for the long layout"
            )));
        }
        let (book, clock) =
            (rust_xlsxwriter::Workbook::new(), Format::new().set_num_format("yyyy-mm-dd hh:mm:ss"));
        let times = Times::new(zone.clone());
        let mut own =
            Self { out, book, columns: columns.into(), sheets: 0, row: 0, zone, times, clock };
        own.add_sheet().map_err(io::Error::other)?;
        Ok(own)
    }

    fn add_sheet(&mut self) -> Result<(), XlsxError> {
        if self.sheets == SHEETS {
            let cause = format!("it is over {SHEETS} sheets; ask for CSV, Parquet or less");
            return Err(XlsxError::CustomError(cause));
        }
        (self.sheets, self.row) = (self.sheets + 1, 1);
        let sheet = self.book.add_worksheet_with_constant_memory()?;
        sheet.set_name(if self.sheets == 1 {
            "Readings".into()
        } else {
            format!("Readings {}", self.sheets)
        })?;
        sheet.set_freeze_panes(1, 0)?;
        for ((name, kind), column) in self.columns.iter().zip(0..) {
            let least = [14, 26, 20, 10][*kind as usize];
            sheet.set_column_width(column, (name.chars().count() as u32 + 2).max(least))?;
            sheet.write_string_with_format(0, column, name, &Format::new().set_bold())?;
        }
        Ok(())
    }

    pub fn row(&mut self, cells: &[Cell]) -> Result<(), XlsxError> {
        // Nothing is sent before the end, so ask now and then whether anyone still waits.
        if self.row.is_multiple_of(1 << 16) {
            self.out.flush()?;
        }
        if self.row == SHEET_ROWS {
            self.add_sheet()?;
        }
        let (sheet, row): (&mut Worksheet, _) =
            (self.book.worksheet_from_index(self.sheets - 1)?, self.row);
        for (cell, column) in cells.iter().zip(0..) {
            match *cell {
                // A string cell is never run as a formula.
                Cell::Text(text) => sheet.write_string(row, column, text.as_str())?,
                Cell::Number(number) if number.is_finite() => {
                    sheet.write_number(row, column, number)?
                }
                Cell::Number(_) => continue,
                Cell::Time(time) => {
                    let mut text = Vec::new();
                    self.times.put(&mut text, time);
                    sheet.write_string(row, column, String::from_utf8_lossy(&text))?
                }
                Cell::Clock(time) => {
                    let days = serial_date(&self.zone, time);
                    sheet.write_number_with_format(row, column, days, &self.clock)?
                }
            };
        }
        self.row += 1;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(super::BUFFER_BYTES, self.out);
        self.book.save_to_writer(&mut out).map_err(io::Error::other)?;
        out.flush()
    }
}
