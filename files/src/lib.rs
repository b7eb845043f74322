//! Readers and writers for users' files.

pub mod csv_out;
mod dates;
mod numbers;
pub mod recording;
mod table;

/// Names the line, the cause and the option that settles it.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn on_line(line: u64, cause: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {cause}"))
    }
}

pub use dates::DateOrder;
