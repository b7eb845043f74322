use proptest::{collection::vec, prelude::*};

use crate::{
    Decoded, Profile, StreamDecoder,
    testing::{hex, listed, seeded},
};

/// A profile, what a device sends (in hexadecimal if it starts with FF), and the samples.
const EXAMPLES: &[(&str, &str, &str)] = &[
    ("winsen-ze03", "FF 86 00 19 02 00 00 00 5F", "nh3 25 ppm"),
    ("winsen-ze03", "FF 86 00 FF 03 01 00 00 77", "h2s 25.5 ppm"),
    ("winsen-ze03", "FF 86 00 D1 00 00 00 00 A9", "gas 209 ppm"),
    ("winsen-ze08", "FF 17 04 00 00 25 13 88 25", "hcho 37 ppb"),
    ("winsen-ze40", "FF 86 00 2A 00 00 00 20 30", "voc 32 ppb"),
    ("winsen-mh441d-lel", "FF 86 02 60 47 00 00 00 D1", "lel 608 %LEL over_range"),
    ("winsen-mh441d-vol", "FF 86 02 60 47 00 00 00 D1", "ch4 6.08 %vol over_range"),
    ("winsen-mh441d-vol", "FF 86 00 7D 41 00 00 00 BC", "ch4 1.25 %vol"),
    (
        "winsen-zce04b",
        "FF 86 00 05 00 02 00 D1 00 0A 98",
        "co 5 ppm; h2s 2 ppm; o2 20.9 %vol; lel 10 %LEL",
    ),
    ("dfrobot-gas", "FF 78 01 00 00 00 00 00 87", ""),
    ("dfrobot-gas", "FF 88 00 0C 02 00 02 00 68", "nh3 12 ppm; temperature 25 degC"),
    ("dfrobot-gas", "FF 88 00 07 03 00 03 20 6B", "h2s 7 ppm; temperature -5.1 degC"),
    ("dfrobot-gas", "FF 88 00 07 03 00 03 20 4B", "h2s 7 ppm; temperature -5.1 degC"),
    ("dfrobot-gas", "FF 88 00 07 03 00 00 00 6E", "h2s 7 ppm; temperature - degC fault"),
    (
        "spec-dgs",
        "032122030234, 1588, 2436, 3278, 32291, 26636, 20390 ",
        "gas 1588 ppb; temperature 24.36 degC; humidity 32.78 %",
    ),
    (
        "spec-dgs",
        "010203040506, -35, -512, 8150, 32700, 15500, 45900",
        "gas -35 ppb; temperature -5.12 degC; humidity 81.5 %",
    ),
    (
        "spec-dgs",
        "010203040506, 212, 23, 41, 32950, 26100, 24700, 00, 01, 15, 07",
        "gas 212 ppb; temperature 23 degC; humidity 41 %",
    ),
    (
        "spec-dgs",
        "010203040506, 212, 23, 41, 32950, 26100, 24700, 00, 00, 15, 07",
        "gas 212 ppb warmup; temperature 23 degC; humidity 41 %",
    ),
    ("nmea", "$WIMWV,320,R,15.0,M,A*0B", "wind_direction 320 deg; wind_speed 15 m/s"),
    ("nmea", "$WIMWV,320,R,15.0,M", "wind_direction 320 deg; wind_speed 15 m/s"),
    ("nmea", "$IIMWV,336,R,13.41,N,A*22", "wind_direction 336 deg; wind_speed 6.899 m/s"),
    ("nmea", "$WIMWV,000,R,000.00,M,V*19", "wind_direction - deg fault; wind_speed - m/s fault"),
    (
        "nmea",
        "$WIXDR,C,-4.2,C,0,H,81.5,P,0,P,1.0132,B,0*62",
        "temperature -4.2 degC; humidity 81.5 %; pressure 1013.2 hPa",
    ),
    (
        "nmea",
        "$WIMDA,,I,+0.985,B,+03.1,C,+5.6,C,40.0,3.0,+3.4,C,90.0,T,85.0,M,10.0,N,,M*1A",
        "pressure 985 hPa; temperature 3.1 degC; humidity 40 %; wind_direction 90 deg; wind_speed 5.144 m/s",
    ),
    (
        "nmea",
        "$GPGGA,120000,4530.000,S,01015.600,E,1,08",
        "latitude -45.5 deg; longitude 10.26 deg",
    ),
    ("nmea", "$GPRMC,120000,V,4530.000,S,01015.600,E", ""),
    ("text", "nh3: 1.2, H2S=ERR", "nh3 1.2 ppm; h2s - ppm fault"),
];

fn bytes(example: &str) -> Vec<u8> {
    if example.starts_with("FF") { hex(example) } else { format!("{example}\r\n").into() }
}

fn decode(profile: &str, bytes: &[u8], piece: usize) -> Decoded {
    let (mut decoder, mut out) =
        (StreamDecoder::new(Profile::built_in(profile).unwrap().into()), Decoded::default());
    for piece in bytes.chunks(piece) {
        decoder.push(piece, &mut out);
        assert!(decoder.held_bytes() <= 1024);
    }
    out
}

#[test]
fn every_example_decodes_whole_and_split_anywhere() {
    for (profile, example, expected) in EXAMPLES {
        for piece in 1..=bytes(example).len() {
            let out = decode(profile, &bytes(example), piece);
            assert_eq!((listed(&out).join("; "), out.problems), (expected.to_string(), vec![]));
        }
    }
}

#[test]
fn framing_recovers_and_the_error_is_counted_once() {
    let stream = hex(&format!("FF 86 00 {}", "FF 86 00 19 00 00 00 00 61 ".repeat(10)));
    for piece in 1..=stream.len() {
        let out = decode("winsen-ze03", &stream, piece);
        assert_eq!((listed(&out), out.problems.len()), (vec!["gas 25 ppm".into(); 10], 1));
    }
}

#[test]
fn what_is_cut_or_corrupt_gives_no_value() {
    for (profile, line) in [
        ("nmea", "$WIMWV,320,R,16.0,M,A*0B"),
        ("nmea", "$WIMWV,32"),
        ("spec-dgs", "Gas= H2S"),
        ("spec-dgs", "0506, -35, -512, 8150, 32700, 15500, 45900"),
        ("text", "NH3=1\x002.5"),
    ] {
        assert_eq!(decode(profile, &bytes(line), 7).samples, [], "{line}");
    }
}

#[test]
fn the_only_requests_are_reads() {
    let requests = Profile::built_in_names()
        .filter_map(|name| super::request(Profile::built_in(name).unwrap().protocol));
    for request in requests {
        assert!(request == hex("FF 01 86 00 00 00 00 00 79") || request == b"\r");
        assert!(!super::dgs::could_be_calibrated_by(request));
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn garbage_is_reported_and_costs_no_later_frame(
        (profile, example, expected) in prop::sample::select(EXAMPLES),
        garbage in prop_oneof![vec(any::<u8>(), 8..60), vec(b' '..b'~', 2000..3000)],
        piece in 1..700usize,
    ) {
        // A line with no mark at its start cannot be told from garbage that runs into it.
        let end = if profile == "text" { &b"\n"[..] } else { b"" };
        let out = decode(profile, &[&garbage, end, &bytes(example), &bytes(example)].concat(), piece);
        let twice = [expected, expected].join("; ");
        prop_assert!(listed(&out).join("; ").ends_with(twice.trim_matches([';', ' '])));
        prop_assert!(!out.problems.is_empty() || profile == "spec-dgs");
    }

    #[test]
    fn what_is_encoded_decodes(
        name in prop::sample::select(&["winsen-ze08", "winsen-mh441d-lel", "winsen-zce04b", "dfrobot-gas", "spec-dgs", "text"][..]),
        value in 1..60u8,
    ) {
        let profile = Profile::built_in(name).unwrap();
        let out = decode(name, &super::encode(&profile, |_| value.into()), 5);
        prop_assert_eq!(out.samples.len(), profile.channels.len());
        prop_assert!(out.samples.iter().all(|sample| (sample.value.unwrap() - f64::from(value)).abs() < 0.11));
    }
}

#[test]
fn the_end_of_a_line_is_not_taken_for_a_whole_one() {
    let profile = "protocol = 'text'\nchannel = [{quantity = 'nh3', pattern = '^(.+)'}]";
    let mut decoder = StreamDecoder::new(Profile::from_toml("bare", profile).unwrap().into());
    let mut out = Decoded::default();
    for (may, bytes) in [(true, "2."), (false, "5\n12.5\n")] {
        decoder.may_begin_midway(may);
        decoder.push(bytes.as_bytes(), &mut out);
    }
    assert_eq!((listed(&out), out.problems.len()), (vec!["nh3 12.5 ppm".into()], 1));
}
