#![no_main]

use protocols::Protocol;

libfuzzer_sys::fuzz_target!(
    |input: &[u8]| airshed_fuzz::message(input, |p| p == Protocol::LineProtocol)
);
