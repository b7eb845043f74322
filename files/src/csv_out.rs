//! Writes CSV that a spreadsheet opens safely: users' text never becomes a formula.

use jiff::fmt::temporal::DateTimePrinter;
use model::{Flag, Millis, time::timestamp};

pub const READINGS_HEADER: &str = "station,quantity,time,value,unit,flag\n";

/// Cells of text that many rows share, quoted once. It ends with the comma that follows them.
pub fn text_cells(cells: &[&str]) -> Vec<u8> {
    let guarded =
        cells.iter().map(|cell| match cell.starts_with(['=', '+', '-', '@', '\'', '\t', '\r']) {
            true => format!("'{cell}"),
            false => cell.to_string(),
        });
    let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    writer.write_record(guarded.chain([String::new()])).expect("writing to memory cannot fail");
    let mut bytes = writer.into_inner().expect("writing to memory cannot fail");
    bytes.pop();
    bytes
}

/// In RFC 3339, with `offset` (milliseconds east of UTC) unless that is zero.
pub fn put_time(out: &mut Vec<u8>, time: Millis, offset: Millis) {
    const PRINTER: DateTimePrinter = DateTimePrinter::new();
    let written = match jiff::tz::Offset::from_seconds((offset / 1000) as i32) {
        Ok(offset) if !offset.is_zero() => {
            PRINTER.print_timestamp_with_offset(&timestamp(time), offset, out)
        }
        _ => PRINTER.print_timestamp(&timestamp(time), out),
    };
    written.expect("writing to memory cannot fail");
}

/// The shortest text that reads back as the same number. NaN is an empty cell.
pub fn put_number(out: &mut Vec<u8>, number: f64) {
    if number.is_finite() {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(number);
        out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes());
    }
}

/// One row under [`READINGS_HEADER`]. `names` is the [`text_cells`] of station and quantity.
pub fn put_reading(
    out: &mut Vec<u8>,
    names: &[u8],
    time: Option<Millis>,
    value: f64,
    unit: model::Unit,
    flag: Flag,
) {
    out.extend_from_slice(names);
    if let Some(time) = time {
        put_time(out, time, 0);
    }
    out.push(b',');
    put_number(out, value);
    for cell in [unit.name(), flag.name()] {
        out.push(b',');
        out.extend_from_slice(cell.as_bytes());
    }
    out.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_numbers_stay_numbers() {
        let (mut out, names) = (Vec::new(), text_cells(&["=1+1", "a,\"b\""]));
        put_reading(&mut out, &names, Some(1_767_225_600_500), -2.0, model::Unit::Ppb, Flag::Ok);
        put_reading(
            &mut out,
            &text_cells(&["", "h2s"]),
            None,
            f64::NAN,
            model::Unit::None,
            Flag::Fault,
        );
        assert_eq!(
            String::from_utf8(out).unwrap(),
            "'=1+1,\"a,\"\"b\"\"\",2026-01-01T00:00:00.5Z,-2,ppb,ok\n,h2s,,,,fault\n"
        );
    }
}
