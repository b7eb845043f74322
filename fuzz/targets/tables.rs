#![no_main]

use files::{Contents, Error, Options, Purpose};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let options = Options { tz: "Europe/Berlin".parse().ok(), ..Options::default() };
    if let Ok(Contents::Readings(reader)) = Contents::of(file.path(), &options, Purpose::Show) {
        let _refused = reader.read(|batch, _| {
            assert!(
                batch
                    .entries
                    .iter()
                    .all(|own| own.point.value.is_finite() || !own.point.flag.counts())
            );
            Ok::<_, Error>(())
        });
    }
});
