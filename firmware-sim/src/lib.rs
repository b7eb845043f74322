//! Stations that behave like real ones: a seeded [`Site`] with wind and plumes, whose instruments
//! speak on [`ports`], over [`mqtt`] or in [`hj212`].

mod faults;
pub mod hj212;
mod instrument;
pub mod mqtt;
pub mod payload;
mod plume;
pub mod ports;
pub mod pty;
pub mod replay;
mod site;
mod weather;

pub use faults::{FORTNIGHT, Fault, FaultKind};
pub use site::{INSTRUMENTS, SOURCES, Site, Source, Station, position_of};
