//! Readers and writers for users' files.
//!
//! [`source`] turns text, workbooks and Parquet into rows of text. [`reader`] works out from a sample
//! of those what each column holds, and then streams the readings.

pub mod csv_out;
mod options;
pub mod out;
mod reader;
mod report;
mod source;

pub use options::{BelowLimit, DateOrder, DecimalMark, Options, Pass, Repeats, Stamps};
pub use reader::{Contents, NO_STATION, Purpose, Reader, StationRow};
pub use report::{ColumnNote, LineNote, Lines, Understanding};
pub use source::{is_parquet, parquet_as_csv};

/// Names the line, the cause and the option that settles it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    fn on_line(line: u64, cause: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {cause}"))
    }

    fn unreadable(cause: impl std::fmt::Display) -> Self {
        Self(format!("cannot read the file: {cause}"))
    }
}
