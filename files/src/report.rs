//! What the reader has to say about a file.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

const LISTED_LINES: usize = 100;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Understanding {
    pub columns: Vec<ColumnNote>,
    /// What was concluded from the file.
    pub notes: Vec<String>,
    /// Of a dry run: what would stop an import.
    pub obstacles: Vec<String>,
    pub readings: u64,
    /// Cells that are empty, or say that there is no value.
    pub missing: u64,
    /// Rows and cells that could not be read.
    pub skipped: Lines,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ColumnNote {
    pub name: String,
    pub read_as: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Lines {
    pub count: u64,
    /// The first hundred.
    pub listed: Vec<LineNote>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LineNote {
    pub line: u64,
    pub cause: String,
}

impl Lines {
    pub fn add(&mut self, line: u64, cause: impl FnOnce() -> String) {
        self.count += 1;
        if self.listed.len() < LISTED_LINES {
            self.listed.push(LineNote { line, cause: cause() });
        }
    }
}

/// Keeps a list free of repeats, and short.
pub(crate) fn mention(list: &mut Vec<String>, text: String) {
    if list.len() < LISTED_LINES && !list.contains(&text) {
        list.push(text);
    }
}
