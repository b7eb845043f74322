//! The mathematics: slices in, results out. No I/O.

pub mod boundary;
pub mod checks;
pub mod collocation;
pub mod statistics;
