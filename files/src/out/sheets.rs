//! A workbook of small tables for people to read.

use std::io;

use model::{Millis, Zone};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use super::workbook::serial_date;

const WIDEST: usize = 60;

#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Text(String),
    Count(u64),
    Number(Option<f64>),
    /// From 0 to 1.
    Share(Option<f64>),
    Time(Option<Millis>),
}

#[derive(Debug, Clone)]
pub struct Sheet {
    /// Up to 31 characters.
    pub name: String,
    pub headings: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

fn write(sheets: &[Sheet], zone: &Zone) -> Result<Vec<u8>, XlsxError> {
    let [share, time] = ["0.0%", "yyyy-mm-dd hh:mm"].map(|own| Format::new().set_num_format(own));
    let mut book = Workbook::new();
    for Sheet { name, headings, rows } in sheets {
        let sheet = book.add_worksheet().set_name(name)?.set_freeze_panes(1, 0)?;
        for (heading, column) in headings.iter().zip(0u16..) {
            let width = |own: &Value| if let Value::Text(text) = own { text.len() } else { 14 };
            let widest =
                rows.iter().filter_map(|own| own.get(usize::from(column))).map(width).max();
            sheet.set_column_width(
                column,
                (widest.unwrap_or(0).max(heading.len()).min(WIDEST) + 2) as u32,
            )?;
            sheet.write_string_with_format(0, column, heading, &Format::new().set_bold())?;
        }
        for (values, row) in rows.iter().zip(1..) {
            for (value, column) in values.iter().zip(0..) {
                match *value {
                    // A string cell is never run as a formula.
                    Value::Text(ref text) => sheet.write_string(
                        row,
                        column,
                        &text[..text.floor_char_boundary(32_000)],
                    )?,
                    Value::Count(count) => sheet.write_number(row, column, count as f64)?,
                    Value::Number(Some(number)) => sheet.write_number(row, column, number)?,
                    Value::Share(Some(own)) => {
                        sheet.write_number_with_format(row, column, own, &share)?
                    }
                    Value::Time(Some(own)) => sheet.write_number_with_format(
                        row,
                        column,
                        serial_date(zone, own),
                        &time,
                    )?,
                    Value::Number(None) | Value::Share(None) | Value::Time(None) => continue,
                };
            }
        }
    }
    book.save_to_buffer()
}

/// As xlsx, with times on the clock of `zone`.
pub fn workbook_of(sheets: &[Sheet], zone: &Zone) -> io::Result<Vec<u8>> {
    write(sheets, zone).map_err(io::Error::other)
}
