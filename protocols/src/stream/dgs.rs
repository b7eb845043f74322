//! SPEC Sensors' DGS (11 fields) and DGS2 (7 fields): `serial, ppb, °C, %RH, three ADC values`, and
//! on the DGS its uptime. There is no checksum, so every field's shape is checked.

use std::{sync::LazyLock, time::Duration};

use model::{Flag, quoted};
use regex::bytes::Regex;

use crate::{Decoded, Profile};

/// The first one only wakes a sleeping module.
pub const READ: &[u8] = b"\r";
pub const BAUD: u32 = 9600;

static LINE: LazyLock<Regex> = LazyLock::new(|| {
    let uptime = "(?:, ([0-9]+), ([0-9]{1,2}), ([0-9]{1,2}), ([0-9]{1,2}))?";
    let line = format!(
        "[0-9A-Za-z]{{12}}, (-?[0-9]+), (-?[0-9]+), ([0-9]+)(?:, [0-9]{{1,6}}){{3}}{uptime} *(?:$|[\r\n])"
    );
    Regex::new(&line).expect("the pattern is valid")
});

/// A module takes single letters as commands, and these rewrite its calibration. So bytes meant for
/// another kind of device can do harm if a module is there instead.
pub fn could_be_calibrated_by(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| b"ZSBTL".contains(byte))
}

pub fn has_reading(heard: &[u8]) -> bool {
    LINE.is_match(heard)
}

pub(super) fn decode(profile: &Profile, line: &[u8], out: &mut Decoded) {
    let Some(fields) = LINE.captures(line) else {
        let line = quoted(&String::from_utf8_lossy(line));
        return out.problems.push(format!("skipped a line that is no reading: {line}"));
    };
    let number = |group| str::from_utf8(fields.get(group)?.as_bytes()).ok()?.parse::<f64>().ok();
    let uptime: Option<f64> = (4..)
        .zip([86_400.0, 3600.0, 60.0, 1.0])
        .map(|(group, seconds)| Some(number(group)? * seconds))
        .sum();
    let hundredths = if uptime.is_some() { 1.0 } else { 100.0 };
    let warmup = profile.warmup.map_or(Duration::ZERO, |warmup| warmup.unsigned_abs());
    for ((group, divisor), channel) in
        (1..).zip([1.0, hundredths, hundredths]).zip(&profile.channels)
    {
        let mut sample = channel.sample(number(group).map(|number| number / divisor));
        if group == 1
            && sample.flag == Flag::Ok
            && uptime.is_some_and(|uptime| uptime < warmup.as_secs_f64())
        {
            sample.flag = Flag::Warmup;
        }
        out.samples.push(sample);
    }
}

/// As a DGS2.
pub(super) fn encode(values: &[f64]) -> Vec<u8> {
    let field = |at: usize, times: f64| (values.get(at).unwrap_or(&0.0) * times).round() as i64;
    format!(
        "000000000001, {}, {}, {}, 32768, 26000, 20000 \r\n",
        field(0, 1.0),
        field(1, 100.0),
        field(2, 100.0)
    )
    .into()
}
