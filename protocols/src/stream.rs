//! Finds frames in a stream of bytes that is split, joined and corrupted anywhere.

use std::sync::Arc;

use crate::{Decoded, Profile, Protocol, sample::hex_preview, winsen};

/// What the bytes at the front of a stream are.
pub(crate) enum Front {
    /// A frame of this length, with a good checksum.
    Frame(usize),
    /// Perhaps the start of one. Every protocol limits how long that may be.
    Incomplete,
    /// Not the start of one.
    Noise,
}

/// Decodes one device's stream.
#[derive(Debug)]
pub struct StreamDecoder {
    profile: Arc<Profile>,
    pending: Vec<u8>,
    /// A stretch of noise is reported once.
    in_noise: bool,
}

impl StreamDecoder {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self { profile, pending: Vec::new(), in_noise: false }
    }

    /// What asks the device for a reading. It only reads: nothing here may ever calibrate.
    pub fn request(&self) -> Option<&'static [u8]> {
        match self.profile.protocol {
            Protocol::WinsenZe03 | Protocol::WinsenZe08 | Protocol::WinsenMh441d => {
                Some(&winsen::READ)
            }
            Protocol::Modbus | Protocol::Json => None,
        }
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut Decoded) {
        self.pending.extend_from_slice(bytes);
        let mut rest = &self.pending[..];
        while !rest.is_empty() {
            match winsen::front(rest) {
                Front::Incomplete => break,
                Front::Frame(length) => {
                    winsen::decode(&self.profile, &rest[..length], out);
                    (rest, self.in_noise) = (&rest[length..], false);
                }
                // A frame may start at the very next byte.
                Front::Noise => {
                    if !std::mem::replace(&mut self.in_noise, true) {
                        out.problems.push(format!(
                            "skipped bytes that are no {} frame ({}); if this goes on, check the \
                             wiring, the baud rate and the profile",
                            self.profile.name,
                            hex_preview(rest)
                        ));
                    }
                    rest = &rest[1..];
                }
            }
        }
        self.pending.drain(..self.pending.len() - rest.len());
    }
}
