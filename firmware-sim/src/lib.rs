//! Stations that behave like real ones: a seeded [`Site`] with wind and plumes, whose instruments
//! speak on pseudo-terminals ([`serial`]) or over MQTT ([`mqtt`]).

pub mod mqtt;
mod plume;
mod pty;
pub mod replay;
pub mod serial;
mod site;
mod weather;

pub use site::{INSTRUMENTS, Site, Station};
