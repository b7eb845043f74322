//! The vocabulary that every other crate speaks. No I/O.

mod batch;
pub mod check_in;
pub mod decimal;
pub mod envelope;
mod flag;
pub mod limits;
mod packed;
mod quantity;
mod reading;
mod slots;
mod station;
pub mod time;
mod unit;
pub mod uplink;

pub use batch::{Batch, Entry};
pub use flag::Flag;
pub use packed::Packed;
pub use quantity::Quantity;
pub use reading::{Point, Reading, SourceId};
pub use slots::{SLOTS, Slots, slot_of};
pub use station::StationId;
pub use time::{Millis, Zone};
pub use unit::{Conversion, Unit};

/// A name or value that the vocabulary does not allow. The text names the cause and the remedy.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(pub String);

/// Quotes a user's text for a message, cut short and with control characters escaped.
pub fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(60);
    let more = if end < text.len() { "…" } else { "" };
    format!("{:?}{more}", &text[..end])
}

/// A number of bytes, for people.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..10_000 => format!("{bytes} B"),
        10_000..10_000_000 => format!("{} kB", bytes / 1000),
        10_000_000..10_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{} GB", bytes / 1_000_000_000),
    }
}
