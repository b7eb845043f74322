//! A radio base station's XBee API frames: `7E`, a length, the data, and `FF` less the data's sum.
//! Each remote radio's bytes go to a decoder of their own, since packets cut them anywhere.

use std::{collections::HashMap, str::FromStr, sync::Arc};

use model::{Invalid, StationId, quoted};
use serde::Deserialize;

use crate::{
    Decoded, Profile, StreamDecoder,
    framer::{Framer, Front},
};

const START: u8 = 0x7E;
const ESCAPE: u8 = 0x7D;
const RECEIVED: u8 = 0x90;
const RECEIVED_EXPLICIT: u8 = 0x91;
const IO_SAMPLE: u8 = 0x92;
/// No radio's packet is longer.
const MAX_DATA: usize = 512;
const MAX_RADIOS: usize = 4096;

/// The base radio's `AP` setting.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Mode {
    Plain,
    Escaped,
}

impl FromStr for Mode {
    type Err = Invalid;

    fn from_str(name: &str) -> Result<Self, Invalid> {
        match name {
            "api1" => Ok(Self::Plain),
            "api2" => Ok(Self::Escaped),
            _ => Err(Invalid(format!(
                "unknown radio mode {}; use api1, or api2 for escaped",
                quoted(name)
            ))),
        }
    }
}

impl TryFrom<String> for Mode {
    type Error = Invalid;

    fn try_from(name: String) -> Result<Self, Invalid> {
        name.parse()
    }
}

impl Mode {
    /// The frame's data, and its length on the wire. An error says what the bytes are instead.
    fn unwrap(self, bytes: &[u8]) -> Result<(Vec<u8>, usize), Front> {
        if bytes[0] != START {
            return Err(Front::Noise(1));
        }
        let mut at = 1;
        let mut next = || {
            let (byte, length) = match (self, &bytes[at..]) {
                (_, []) | (Mode::Escaped, [ESCAPE]) => return Err(Front::Incomplete),
                (Mode::Escaped, [START, ..] | [ESCAPE, START, ..]) => return Err(Front::Noise(1)),
                (Mode::Escaped, [ESCAPE, byte, ..]) => (byte ^ 0x20, 2),
                (_, [byte, ..]) => (*byte, 1),
            };
            at += length;
            Ok(byte)
        };
        let (length, kind) = (usize::from(u16::from_be_bytes([next()?, next()?])), next()?);
        // All that a radio reports has a type from 0x80 on.
        if !(1..=MAX_DATA).contains(&length) || kind < 0x80 {
            return Err(Front::Noise(1));
        }
        let mut data = [Ok(kind)]
            .into_iter()
            .chain((0..length).map(|_| next()))
            .collect::<Result<Vec<u8>, _>>()?;
        if sum(&data) != 0xFF {
            return Err(Front::Noise(1));
        }
        data.pop();
        Ok((data, at))
    }

    /// The frame in which a base radio passes on what `source` sent.
    pub fn received(self, source: u64, payload: &[u8]) -> Vec<u8> {
        let data = [&[RECEIVED][..], &source.to_be_bytes(), &[0xFF, 0xFE, 0x01], payload].concat();
        let mut frame = vec![START];
        for byte in [&(data.len() as u16).to_be_bytes()[..], &data, &[0xFF - sum(&data)]].concat() {
            match (self, byte) {
                (Mode::Escaped, START | ESCAPE | 0x11 | 0x13) => {
                    frame.extend([ESCAPE, byte ^ 0x20])
                }
                _ => frame.push(byte),
            }
        }
        frame
    }
}

fn sum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_add(*byte))
}

/// Each analog input's number and its 10-bit count.
fn analog_inputs(sample: &[u8]) -> impl Iterator<Item = (u8, f64)> {
    let (&[_count, digital_high, digital_low, mask], rest) =
        sample.split_first_chunk().unwrap_or((&[0; 4], &[]));
    let digital_states = if digital_high | digital_low == 0 { 0 } else { 2 };
    let (counts, _) = rest.get(digital_states..).unwrap_or_default().as_chunks();
    (0..8)
        .filter(move |pin| mask >> pin & 1 == 1)
        .zip(counts.iter().map(|count| u16::from_be_bytes(*count).into()))
}

/// The remote radios, by their 64-bit addresses. The 16-bit ones change.
#[derive(Debug)]
pub struct Network {
    mode: Mode,
    framer: Framer,
    radios: HashMap<u64, (StationId, StreamDecoder)>,
    /// Serves radios that were not added, each as a station named by its address.
    any_radio: Option<Arc<Profile>>,
}

impl Network {
    pub fn new(mode: Mode, any_radio: Option<Arc<Profile>>) -> Self {
        Self { mode, framer: Framer::default(), radios: HashMap::new(), any_radio }
    }

    pub fn add(&mut self, address: u64, station: StationId, profile: Arc<Profile>) {
        self.radios.insert(address, (station, StreamDecoder::new(profile)));
    }

    /// See [`StreamDecoder::may_begin_midway`].
    pub fn may_begin_midway(&mut self, may: bool) {
        self.radios.values_mut().for_each(|(_, decoder)| decoder.may_begin_midway(may));
    }

    pub fn push(&mut self, bytes: &[u8], out: &mut Decoded) {
        let Self { mode, framer, radios, any_radio } = self;
        let front = |bytes: &[u8]| {
            mode.unwrap(bytes).map_or_else(|other| other, |(_, length)| Front::Frame(length))
        };
        let kind = if *mode == Mode::Plain { "XBee api1" } else { "XBee api2" };
        framer.push(bytes, kind, out, front, |frame, out| {
            let Ok((data, _)) = mode.unwrap(frame) else { return };
            let header = match data[0] {
                RECEIVED | IO_SAMPLE => 12,
                RECEIVED_EXPLICIT => 18,
                _ => return,
            };
            let (Some(address), Some(payload)) = (data[1..].first_chunk(), data.get(header..))
            else {
                return;
            };
            let address = u64::from_be_bytes(*address);
            if let Some(profile) = any_radio.clone().filter(|_| radios.len() < MAX_RADIOS) {
                let station = format!("{address:016X}").parse().expect("the id is valid");
                radios.entry(address).or_insert_with(|| (station, StreamDecoder::new(profile)));
            }
            let Some((station, decoder)) = radios.get_mut(&address) else {
                return out.problems.push(format!(
                    "dropped a packet from radio {address:016X}, which no device names"
                ));
            };
            let mut own = Decoded::default();
            if data[0] == IO_SAMPLE {
                let channel = |pin| {
                    decoder.profile().channels.iter().find(|channel| channel.pin == Some(pin))
                };
                own.samples.extend(
                    analog_inputs(payload)
                        .filter_map(|(pin, count)| Some(channel(pin)?.sample(Some(count)))),
                );
            } else {
                decoder.push(payload, &mut own);
            }
            out.absorb(own, station, &format!("radio {address:016X}"));
        });
    }

    /// For the end of a recording.
    pub fn finish(&mut self, out: &mut Decoded) {
        self.framer.has_ended = true;
        self.push(&[], out);
        for (address, (station, decoder)) in &mut self.radios {
            let mut own = Decoded::default();
            decoder.finish(&mut own);
            out.absorb(own, station, &format!("radio {address:016X}"));
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.framer.held_bytes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::{hex, listed, seeded};

    fn decode(mode: Mode, profile: &str, bytes: &[u8], piece: usize) -> Decoded {
        let (mut network, mut out) = (
            Network::new(mode, Some(Profile::built_in(profile).unwrap().into())),
            Decoded::default(),
        );
        bytes.chunks(piece).for_each(|piece| network.push(piece, &mut out));
        network.finish(&mut out);
        out
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn published_frames_decode(piece in 1..30usize) {
            let data = hex("7E 00 12 90 00 13 A2 00 40 52 2B AA 7D 84 01 52 78 44 61 74 61 0D");
            prop_assert!(decode(Mode::Plain, "text", &data, piece).problems[0].contains("0013A20040522BAA: no channel's pattern matches the line \"RxData\""));
            let sample = hex("7E 00 14 92 00 13 A2 00 40 52 2B AA 7D 84 01 01 00 1C 02 00 14 02 25 F5");
            prop_assert_eq!(listed(&decode(Mode::Plain, "xbee-analog", &sample, piece)), ["ad1 643.98798 mV"]);
            let escaped = hex("7E 00 7D 33 90 00 7D 33 A2 00 41 00 0A 5C FF FE 01 4E 48 33 3D 31 2E 32 7D 5E");
            prop_assert_eq!(&Mode::Escaped.received(0x0013_A200_4100_0A5C, b"NH3=1.2"), &escaped);
            prop_assert_eq!(listed(&decode(Mode::Escaped, "text", &escaped, piece)), ["nh3 1.2 ppm"]);
            prop_assert!(decode(Mode::Plain, "text", &escaped, piece).problems[0].contains("no XBee api1 frame"));
        }

        #[test]
        fn radios_do_not_mix(escaped: bool, cut in 1..9usize, piece in 1..60usize, noise in vec(any::<u8>(), 0..30)) {
            let mode = if escaped { Mode::Escaped } else { Mode::Plain };
            let (a, b) = (hex("FF 86 00 19 02 00 00 00 5F"), hex("FF 86 00 FF 03 01 00 00 77"));
            let packets = [(0x7E11, &a[..cut]), (0x7D13, &b[..cut]), (0x7E11, &a[cut..]), (0x7D13, &b[cut..])];
            let frames = packets.map(|(radio, payload)| mode.received(radio, payload)).concat();
            let out = decode(mode, "winsen-ze03", &[noise, frames].concat(), piece);
            prop_assert_eq!(listed(&out), ["nh3 25 ppm", "h2s 25.5 ppm"]);
            prop_assert_eq!(out.samples[1].station.as_ref().unwrap().as_str(), "0000000000007D13");
        }
    }
}
