#![no_main]

use protocols::Protocol;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Also in a packet with a good CRC, which chance would seldom find.
    let packet = protocols::hj212::packet(&String::from_utf8_lossy(input));
    airshed_fuzz::stream(&[input, &packet].concat(), |p| p == Protocol::Hj212);
});
