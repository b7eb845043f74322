//! How far the numbers can be trusted.

mod checks;
mod collocation;
mod diagnosis;
mod explain;
mod fleet;

pub use checks::Suggestion;
pub use collocation::{Collocation, CollocationStudy, NewCorrection};
pub use explain::Explanation;
pub use fleet::Visit;
