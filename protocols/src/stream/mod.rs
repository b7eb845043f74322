//! Devices that send frames or lines, by themselves or when asked.

pub mod dgs;
mod nmea;
#[cfg(test)]
mod tests;
mod text;
mod winsen;

use std::sync::Arc;

use crate::{Channel, Decoded, Profile, Protocol, framer::Framer, hj212};

/// Decodes one device's stream.
#[derive(Debug)]
pub struct StreamDecoder {
    profile: Arc<Profile>,
    framer: Framer,
    has_begun: bool,
    skips_first_line: bool,
}

/// What asks a device for a reading. These two are all that such a device is ever sent, since
/// other commands calibrate.
pub fn request(protocol: Protocol) -> Option<&'static [u8]> {
    match protocol {
        Protocol::SpecDgs => Some(dgs::READ),
        _ => protocol.has_winsen_frames().then_some(&winsen::READ),
    }
}

/// What a device would send if its channels had these values.
pub fn encode(profile: &Profile, value: impl Fn(&Channel) -> f64) -> Vec<u8> {
    let values: Vec<f64> = profile.channels.iter().map(value).collect();
    match profile.protocol {
        Protocol::SpecDgs => dgs::encode(&values),
        Protocol::Text => text::encode(profile, &values),
        _ => winsen::encode(profile, &values),
    }
}

pub use nmea::encode as encode_nmea;

impl StreamDecoder {
    pub fn new(profile: Arc<Profile>) -> Self {
        Self { profile, framer: Framer::default(), has_begun: false, skips_first_line: false }
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// Says whether bytes that come now may be the end of a line, if they are the first. With no
    /// checksum, `12.5` could pass as `2.5`, so such a line is not read.
    pub fn may_begin_midway(&mut self, may: bool) {
        if !self.has_begun {
            self.skips_first_line = may;
        }
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut Decoded) {
        self.has_begun |= !bytes.is_empty();
        let Self { profile, framer, skips_first_line, .. } = self;
        let (protocol, name) = (profile.protocol, &profile.name);
        match protocol {
            Protocol::Nmea => framer
                .push(bytes, name, out, nmea::front, |line, out| nmea::decode(profile, line, out)),
            Protocol::SpecDgs => framer
                .push(bytes, name, out, text::front, |line, out| dgs::decode(profile, line, out)),
            Protocol::Text => framer.push(bytes, name, out, text::front, |line, out| {
                match std::mem::take(skips_first_line) {
                    true => out.problems.push(
                        "passed over the first line, which may have begun before the port was open"
                            .into(),
                    ),
                    false => text::decode(profile, line, out),
                }
            }),
            Protocol::Hj212 => framer.push(bytes, name, out, hj212::front, |frame, out| {
                if let Some(packet) = hj212::Packet::read(frame, out) {
                    packet.decode(profile, out);
                }
            }),
            _ if protocol.has_winsen_frames() => {
                let front = |bytes: &[u8]| winsen::front(protocol, bytes);
                framer.push(bytes, name, out, front, |frame, out| {
                    winsen::decode(profile, frame, out)
                });
            }
            _ if bytes.is_empty() => {}
            _ => out.problems.push(format!("the profile {name} reads no stream of bytes")),
        }
    }

    /// For the end of a recording, whose last line may have no ending.
    pub fn finish(&mut self, out: &mut Decoded) {
        self.framer.has_ended = true;
        let has_lines =
            matches!(self.profile.protocol, Protocol::Nmea | Protocol::SpecDgs | Protocol::Text);
        self.push(if has_lines { b"\n" } else { b"" }, out);
    }

    pub fn held_bytes(&self) -> usize {
        self.framer.held_bytes()
    }
}
