use proptest::test_runner::{Config, RngSeed};

use crate::Decoded;

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), ..Config::default() }
}

pub fn hex(text: &str) -> Vec<u8> {
    text.split_whitespace().map(|byte| u8::from_str_radix(byte, 16).unwrap()).collect()
}

/// Each sample as `quantity value unit`, with its flag unless that is `ok`.
pub fn listed(decoded: &Decoded) -> Vec<String> {
    let line = |sample: &crate::Sample| {
        let value = sample.value.map_or("-".into(), |value| value.to_string());
        let line = format!("{} {value} {} {}", sample.quantity, sample.unit, sample.flag.name());
        line.trim_end_matches(" ok").trim_end().to_owned()
    };
    decoded.samples.iter().map(line).collect()
}
