//! A Parquet file's flat columns.

use std::{
    fs::File,
    io::{Read, Write},
    ops::ControlFlow,
    path::Path,
};

use model::time::{DAY, timestamp};
use parquet::{
    basic::{LogicalType, TimeUnit},
    file::reader::{FileReader, SerializedFileReader},
    record::Field,
};

use super::{Row, Visit};
use crate::{Error, Result};

pub const MAGIC: &[u8; 4] = b"PAR1";

/// A damaged one can make its reader use any amount of memory, so a server reads none.
pub fn is_parquet(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *MAGIC
}

pub fn parquet_as_csv(path: &Path, out: impl Write) -> Result<()> {
    let failed = |cause| Error(format!("cannot turn it into CSV: {cause}"));
    let mut out = csv::Writer::from_writer(out);
    each_row(File::open(path).map_err(Error::unreadable)?, &mut |row| {
        // The reader of text takes one such mark off.
        let guarded = |cell: &str| match cell.strip_prefix('\'') {
            Some(rest) if rest.starts_with(crate::csv_out::GUARDED) => format!("'{cell}"),
            _ => cell.into(),
        };
        out.write_record(row.cells.iter().map(guarded)).map_err(failed)?;
        Ok(ControlFlow::Continue(()))
    })?;
    out.flush().map_err(|cause| failed(cause.into()))
}

fn damaged(cause: parquet::errors::ParquetError) -> Error {
    Error(format!("cannot read it as Parquet: {cause}"))
}

fn text_of(field: &Field, kind: Option<&LogicalType>) -> String {
    let (is_utc, in_nanoseconds) = match kind {
        Some(LogicalType::Timestamp(own)) => {
            (own.is_adjusted_to_u_t_c, own.unit == TimeUnit::NANOS)
        }
        _ => (false, false),
    };
    let time = |millis| timestamp(millis).to_string().replace('Z', if is_utc { "Z" } else { "" });
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Double(number) => number.to_string(),
        Field::Float(number) => number.to_string(),
        Field::Date(days) => time(i64::from(*days) * DAY),
        Field::TimestampMillis(millis) => time(*millis),
        Field::TimestampMicros(micros) => time(micros.div_euclid(1000)),
        Field::Long(nanoseconds) if in_nanoseconds => time(nanoseconds.div_euclid(1_000_000)),
        other => other.to_string(),
    }
}

pub fn each_row(file: File, visit: Visit) -> Result<()> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let about = reader.metadata().file_metadata();
    let (columns, rows) = (about.schema().get_fields(), about.num_rows().max(1) as f64);
    let mut row =
        Row { line: 1, progress: 0.0, cells: columns.iter().map(|column| column.name()).collect() };
    let mut records = reader.get_row_iter(None).map_err(damaged)?;
    while visit(&mut row)?.is_continue()
        && let Some(record) = records.next()
    {
        row.cells.clear();
        for ((_, field), column) in record.map_err(damaged)?.get_column_iter().zip(columns) {
            row.cells.push_field(&text_of(field, column.get_basic_info().logical_type_ref()));
        }
        (row.progress, row.line) = (row.line as f64 / rows, row.line + 1);
    }
    Ok(())
}
