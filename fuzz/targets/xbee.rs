#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| airshed_fuzz::radios(input));
