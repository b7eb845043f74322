//! Winsen's UART modules: `FF`, seven bytes, and a checksum that makes those eight add up to 0.
//! A reply does not tell the model, so the profile must.

use model::{Flag, Quantity, Unit, decimal::POWERS};

use crate::{Channel, Decoded, Profile, Protocol, Sample, stream::Front};

/// Commands 0x87 and 0x88 start a calibration on some models, so this is the only one we send.
pub const READ: [u8; 9] = frame([0x01, REPLY, 0, 0, 0, 0, 0]);
const START: u8 = 0xFF;
const REPLY: u8 = 0x86;
/// The ZE08 and ZE40 push this in place of a reply.
const PUSHED: u8 = 0x17;
const MODE_CHANGED: u8 = 0x78;
const PPB: u8 = 0x04;

const GASES: [(u8, &str); 13] = [
    (0x02, "nh3"),
    (0x03, "h2s"),
    (0x04, "co"),
    (0x05, "o2"),
    (0x06, "h2"),
    (0x17, "hcho"),
    (0x2A, "o3"),
    (0x2B, "so2"),
    (0x2C, "no2"),
    (0x2E, "hcl"),
    (0x31, "cl2"),
    (0x33, "hf"),
    (0x45, "ph3"),
];

const fn checksum(bytes: &[u8]) -> u8 {
    match bytes {
        [] => 0,
        [first, rest @ ..] => checksum(rest).wrapping_sub(*first),
    }
}

const fn frame(body: [u8; 7]) -> [u8; 9] {
    let [a, b, c, d, e, f, g] = body;
    [START, a, b, c, d, e, f, g, checksum(&body)]
}

pub(crate) fn front(bytes: &[u8]) -> Front {
    match bytes {
        [START] => Front::Incomplete,
        // 0x01 is our own request, which some adapters echo.
        [START, REPLY | PUSHED | MODE_CHANGED | 0x01, ..] => match bytes.get(1..9) {
            None => Front::Incomplete,
            Some(covered) if checksum(covered) == 0 => Front::Frame(9),
            Some(_) => Front::Noise,
        },
        _ => Front::Noise,
    }
}

pub(crate) fn decode(profile: &Profile, frame: &[u8], out: &mut Decoded) {
    let word = |at: usize| f64::from(u16::from_be_bytes([frame[at], frame[at + 1]]));
    let channel = &profile.channels[0];
    let sample = match (profile.protocol, frame[1]) {
        (Protocol::WinsenZe03, REPLY) => named_gas(channel, word(2), frame[4], frame[5]),
        (Protocol::WinsenMh441d, REPLY) => Ok(channel.sample(Some(word(2)))),
        (Protocol::WinsenZe08, REPLY) => Ok(channel.sample(Some(word(6)))),
        (Protocol::WinsenZe08, PUSHED) if frame[2] == PPB && frame[3] <= 2 => {
            let mut sample = channel.sample(Some(word(4) / POWERS[usize::from(frame[3])]));
            if word(4) >= word(6) && word(6) > 0.0 && sample.flag == Flag::Ok {
                sample.flag = Flag::OverRange;
            }
            Ok(sample)
        }
        (_, PUSHED) => {
            Err(format!("a frame of another model came to the profile {}", profile.name))
        }
        _ => return,
    };
    match sample {
        Ok(sample) => out.samples.push(sample),
        Err(problem) => out.problems.push(problem),
    }
}

/// A frame that may name its gas and its decimals. Older firmware leaves both 0.
fn named_gas(channel: &Channel, raw: f64, gas: u8, decimals: u8) -> Result<Sample, String> {
    if gas == 0 && decimals == 0 {
        return Ok(channel.sample(Some(raw)));
    }
    let name = GASES.iter().find(|known| known.0 == gas).map(|known| known.1);
    let quantity = match name.and_then(|name| name.parse::<Quantity>().ok()) {
        _ if decimals > 2 => {
            return Err(format!("a frame claims {decimals} decimals; check the profile"));
        }
        None if gas != 0 => return Err(format!("unknown gas code 0x{gas:02X}; check the profile")),
        named => named.unwrap_or_else(|| channel.quantity.clone()),
    };
    let unit = Some(if name == Some("o2") { Unit::PercentVolume } else { Unit::Ppm });
    let scale = 1.0 / POWERS[usize::from(decimals)];
    Ok(Channel { quantity, unit, scale, ..channel.clone() }.sample(Some(raw)))
}

/// The frame that a module would send for a value in its channel's unit.
pub fn encode(profile: &Profile, value: f64) -> [u8; 9] {
    let channel = &profile.channels[0];
    let word = |raw: f64| (raw.round() as u16).to_be_bytes();
    let gas = GASES.iter().find(|known| known.1 == channel.quantity.name());
    match (profile.protocol, gas) {
        (Protocol::WinsenZe08, _) => {
            let [high, low] = word(channel.raw(value));
            frame([PUSHED, PPB, 0, high, low, 0xEA, 0x60])
        }
        (Protocol::WinsenZe03, Some(&(code, _))) => {
            let [high, low] = word(value * 100.0);
            frame([REPLY, high, low, code, 2, 0, 0])
        }
        _ => {
            let [high, low] = word(channel.raw(value));
            frame([REPLY, high, low, 0, 0, 0, 0])
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use crate::{
        Decoded, Profile, StreamDecoder,
        testing::{hex, listed, seeded},
    };

    fn decode(profile: &str, bytes: &[u8], piece: usize) -> Decoded {
        let mut decoder = StreamDecoder::new(Profile::built_in(profile).unwrap().into());
        let mut out = Decoded::default();
        bytes.chunks(piece).for_each(|piece| decoder.push(piece, &mut out));
        out
    }

    #[test]
    fn the_makers_frames_decode() {
        assert_eq!(super::READ[..], hex("FF 01 86 00 00 00 00 00 79"));
        for (profile, frame, expected) in [
            ("winsen-ze03", "FF 86 00 19 02 00 00 00 5F", "nh3 25 ppm"),
            ("winsen-ze03", "FF 86 00 FF 03 01 00 00 77", "h2s 25.5 ppm"),
            ("winsen-ze40", "FF 17 04 00 00 25 13 88 25", "voc 37 ppb"),
            ("winsen-mh441d-lel", "FF 86 02 60 47 00 00 00 D1", "lel 608 %LEL over_range"),
        ] {
            assert_eq!(listed(&decode(profile, &hex(frame), 9)), [expected]);
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn noise_costs_no_later_frame(noise in vec(any::<u8>(), 0..60), piece in 1..40usize) {
            let frames = hex("FF 86 00 19 02 00 00 00 5F ").repeat(3);
            let found = listed(&decode("winsen-ze03", &[noise, frames].concat(), piece));
            prop_assert_eq!(&found[found.len() - 3..], ["nh3 25 ppm"; 3]);
        }
    }
}
