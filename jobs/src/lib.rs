//! Decides which task gets which seat. It has no I/O and no clock, and knows nothing of what a task does.

mod policy;
mod scheduler;
mod shares;
#[cfg(test)]
mod tests;

use model::Millis;
pub use policy::{Order, Policy, Pool, Priority};
pub use scheduler::{Decision, Plan, Scheduler, places};
pub use shares::Share;

/// Tasks name one by its position in the list.
#[derive(Debug, Clone)]
pub struct Node {
    pub rack: String,
}

#[derive(Debug, Clone)]
pub struct Job {
    /// An earlier job has a lower one.
    pub id: i64,
    pub pool: String,
    pub priority: Priority,
    /// Some task of it has had a seat.
    pub has_begun: bool,
    /// Those that could start now.
    pub waiting: Vec<Task>,
    pub running: Vec<Running>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Task {
    pub number: i64,
    /// The node that owns its data, if it has any.
    pub home: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Running {
    pub task: Task,
    pub node: usize,
    pub since: Millis,
}
