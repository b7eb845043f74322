//! Alarm rules as state machines, and the life of an alarm. No I/O, and no clock.
//!
//! A series' alarms are a function of its readings. [`Machine`] finds them, for a trial of a rule and
//! live alike. Nothing of its state is kept: new readings, in any order, make [`Review`] run it again
//! over the time that they can affect, and compare what it finds with the alarms that are stored.

mod alarm;
mod incident;
mod machine;
mod review;
mod rule;
mod rulebook;
mod signal;
pub mod silence;
#[cfg(test)]
mod tests;

pub use alarm::{Alarm, Arrival, Books, Note, State, Suppressed};
pub use incident::{Event, Pacing, next_notice};
pub use machine::{Episode, Machine};
pub use review::Review;
pub use rule::{Kind, Rule, Severity};
pub use rulebook::{Gate, Rulebook, Watch};

/// A reading that is younger than this rings, in whatever order it comes.
pub const LIVE: model::Millis = 15 * model::time::MINUTE;
