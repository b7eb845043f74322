//! Winsen's UART modules, and DFRobot's boards: `FF`, seven bytes (nine from the ZCE04B), and a
//! checksum that makes all after `FF` add up to 0.
//! A reply does not tell the model, so the profile must.

use model::{
    Flag, Quantity, Unit,
    decimal::{POWERS, to_step},
};

use crate::{Channel, Decoded, Profile, Protocol, Sample, framer::Front};

/// Commands 0x87 and 0x88 start a calibration on some models, so this is the only one we send.
pub const READ: [u8; 9] = [START, 0x01, REPLY, 0, 0, 0, 0, 0, checksum(&[0x01, REPLY])];
const START: u8 = 0xFF;
const REPLY: u8 = 0x86;
/// The ZE08 and ZE40 push this in place of a reply.
const PUSHED: u8 = 0x17;
const MODE_CHANGED: u8 = 0x78;
/// DFRobot only.
const WITH_TEMPERATURE: u8 = 0x88;
const ONLY_TEMPERATURE: u8 = 0x87;
const THERMISTOR_BETA: f64 = 3380.13;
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

pub fn front(protocol: Protocol, bytes: &[u8]) -> Front {
    let length = match (bytes, protocol) {
        ([START], _) => return Front::Incomplete,
        ([START, REPLY, ..], Protocol::WinsenZce04b) => 11,
        ([START, WITH_TEMPERATURE | ONLY_TEMPERATURE, ..], Protocol::Dfrobot) => 9,
        // 0x01 is our own request, which some adapters echo.
        ([START, REPLY | PUSHED | MODE_CHANGED | 0x01, ..], _) => 9,
        _ => return Front::Noise(1),
    };
    match bytes.get(1..length) {
        None => Front::Incomplete,
        Some(covered) if checksum(covered) == 0 => Front::Frame(length),
        // DFRobot's own drivers leave byte 7 out of the sum.
        Some(covered) if bytes[1] == WITH_TEMPERATURE && checksum(&covered[..6]) == covered[7] => {
            Front::Frame(length)
        }
        Some(_) => Front::Noise(1),
    }
}

pub fn decode(profile: &Profile, frame: &[u8], out: &mut Decoded) {
    let word = |at: usize| f64::from(u16::from_be_bytes([frame[at], frame[at + 1]]));
    let channel = &profile.channels[0];
    let sample = match (profile.protocol, frame[1]) {
        (Protocol::WinsenZe03 | Protocol::Dfrobot, REPLY | WITH_TEMPERATURE) => {
            named_gas(channel, word(2), frame[4], frame[5])
        }
        (Protocol::WinsenMh441d, REPLY) => Ok(channel.sample(Some(word(2)))),
        (Protocol::WinsenZce04b, REPLY) => {
            let channels = profile.channels.iter().zip([2, 4, 6, 8]);
            return out
                .samples
                .extend(channels.map(|(channel, at)| channel.sample(Some(word(at)))));
        }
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
        Err(problem) => return out.problems.push(problem),
    }
    let board = profile.channels.get(1).filter(|_| frame[1] == WITH_TEMPERATURE);
    out.samples.extend(board.map(|channel| channel.sample(board_temperature(word(6)))));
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

/// A DFRobot board's thermistor, read by a 10-bit converter. Its ends mean a broken one.
fn board_temperature(count: f64) -> Option<f64> {
    let kelvin = 1.0 / (1.0 / 298.15 + (count / (1024.0 - count)).ln() / THERMISTOR_BETA);
    (1.0..1024.0).contains(&count).then(|| to_step(kelvin - 273.15, 0.1))
}

fn thermistor_count(celsius: f64) -> f64 {
    let ratio = (THERMISTOR_BETA * (1.0 / (celsius + 273.15) - 1.0 / 298.15)).exp();
    1024.0 * ratio / (1.0 + ratio)
}

/// The frame that a module would send for its channels' values.
pub fn encode(profile: &Profile, values: &[f64]) -> Vec<u8> {
    let word = |raw: f64| (raw.round() as u16).to_be_bytes();
    let raw = |at: usize| {
        profile.channels.get(at).map_or([0; 2], |channel| word(channel.raw(values[at])))
    };
    let gas = match GASES.iter().find(|known| known.1 == profile.channels[0].quantity.name()) {
        Some(&(code, _)) => [word(values[0] * 100.0), [code, 2]].concat(),
        None => [raw(0), [0; 2]].concat(),
    };
    let body = match profile.protocol {
        Protocol::WinsenZe08 => [&[PUSHED, PPB, 0][..], &raw(0), &[0xEA, 0x60]].concat(),
        Protocol::WinsenZce04b => [&[REPLY][..], &[0, 1, 2, 3].map(raw).concat()].concat(),
        Protocol::WinsenZe03 => [&[REPLY][..], &gas, &[0; 2]].concat(),
        Protocol::Dfrobot => [
            &[WITH_TEMPERATURE][..],
            &gas,
            &word(thermistor_count(*values.get(1).unwrap_or(&25.0))),
        ]
        .concat(),
        _ => [&[REPLY][..], &raw(0), &[0; 4]].concat(),
    };
    [&[START][..], &body, &[checksum(&body)]].concat()
}
