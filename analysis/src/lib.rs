//! The mathematics: slices in, results out. No I/O.

pub mod boundary;
pub mod capacity;
pub mod checks;
pub mod collocation;
pub mod forecast;
pub mod plume;
pub mod projection;
pub mod roses;
pub mod sources;
pub mod statistics;
pub mod trend;
pub mod wind;
