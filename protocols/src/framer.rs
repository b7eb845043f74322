//! Finds frames in a stream of bytes that is split, joined and corrupted anywhere.

use crate::{Decoded, hex_preview};

/// What the bytes at the front of a stream are.
pub enum Front {
    /// A frame of this length, with a good checksum if it has one.
    Frame(usize),
    /// Perhaps the start of one. Every protocol limits how long that may be.
    Incomplete,
    /// This many bytes are no frame. It is 1 after a bad checksum, since a frame may start within.
    Noise(usize),
    /// One byte that belongs between frames.
    Padding,
}

#[derive(Debug, Default)]
pub struct Framer {
    pending: Vec<u8>,
    /// A stretch of noise is reported once.
    in_noise: bool,
    /// No more is coming, so what is incomplete is noise.
    pub has_ended: bool,
}

impl Framer {
    /// `kind` names the frames, for messages.
    pub fn push(
        &mut self,
        bytes: &[u8],
        kind: &str,
        out: &mut Decoded,
        front: impl Fn(&[u8]) -> Front,
        mut take: impl FnMut(&[u8], &mut Decoded),
    ) {
        self.pending.extend_from_slice(bytes);
        let mut rest = &self.pending[..];
        while !rest.is_empty() {
            let noise = match front(rest) {
                Front::Incomplete if !self.has_ended => break,
                Front::Incomplete => 1,
                Front::Noise(length) => length,
                Front::Padding => {
                    rest = &rest[1..];
                    continue;
                }
                Front::Frame(length) => {
                    take(&rest[..length], out);
                    (rest, self.in_noise) = (&rest[length..], false);
                    continue;
                }
            };
            if !std::mem::replace(&mut self.in_noise, true) {
                out.problems.push(format!(
                    "skipped bytes that are no {kind} frame ({}); if this goes on, check the \
                     wiring, the baud rate and the profile",
                    hex_preview(rest)
                ));
            }
            rest = &rest[noise..];
        }
        self.pending.drain(..self.pending.len() - rest.len());
    }

    pub fn held_bytes(&self) -> usize {
        self.pending.len()
    }
}
