//! Sensor bytes to readings and back. No I/O.
//!
//! A [`Profile`] describes a device model. Modbus devices are asked through [`modbus`], devices
//! that send frames or lines are read by a [`StreamDecoder`] (behind [`xbee`] radios too), HJ 212
//! stations by [`hj212`], and MQTT payloads by a [`Feed`].

mod channel;
mod framer;
pub mod hj212;
pub mod line_protocol;
mod messages;
pub mod modbus;
mod profile;
mod sample;
pub mod stream;
pub mod xbee;

pub use channel::Channel;
pub use messages::{Feed, json};
pub use profile::{Profile, Protocol};
pub use sample::{Decoded, Sample, hex_preview};
pub use stream::StreamDecoder;

#[cfg(test)]
mod testing;
