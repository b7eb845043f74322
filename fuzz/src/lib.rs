//! What must hold for any input. The first byte picks a profile, and the second a piece size.

use std::sync::{Arc, LazyLock};

use protocols::{Decoded, Feed, Profile, Protocol, StreamDecoder, modbus::Recording, xbee};

/// An HJ 212 packet, which is the longest frame.
const MAX_HELD: usize = 10_010;

static PROFILES: LazyLock<Vec<Arc<Profile>>> = LazyLock::new(|| {
    Profile::built_in_names().map(|name| Profile::built_in(name).unwrap().into()).collect()
});

/// Decodes the bytes whole and in pieces, which must give the same sound samples.
fn check(
    input: &[u8],
    fits: impl Fn(Protocol) -> bool,
    decode: impl Fn(Arc<Profile>, &[u8], usize) -> Decoded,
) {
    let &[choice, piece, ref bytes @ ..] = input else { return };
    let profiles = Vec::from_iter(PROFILES.iter().filter(|profile| fits(profile.protocol)));
    let profile = profiles[usize::from(choice) % profiles.len()];
    let whole = decode(profile.clone(), bytes, usize::MAX).samples;
    for sample in &whole {
        assert!(sample.quantity.check_unit(sample.unit).is_ok(), "{sample:?}");
        assert!(sample.value.is_none_or(f64::is_finite), "{sample:?}");
    }
    assert_eq!(decode(profile.clone(), bytes, usize::from(piece) + 1).samples, whole);
}

pub fn stream(input: &[u8], fits: impl Fn(Protocol) -> bool) {
    check(input, fits, |profile, bytes, piece| {
        let (mut decoder, mut out) = (StreamDecoder::new(profile), Decoded::default());
        for piece in bytes.chunks(piece) {
            decoder.push(piece, &mut out);
            assert!(decoder.held_bytes() <= MAX_HELD);
        }
        decoder.finish(&mut out);
        out
    });
}

pub fn radios(input: &[u8]) {
    let fits = |protocol| matches!(protocol, Protocol::XbeeAnalog | Protocol::Dfrobot);
    for mode in [xbee::Mode::Plain, xbee::Mode::Escaped] {
        check(input, fits, |profile, bytes, piece| {
            let (mut network, mut out) =
                (xbee::Network::new(mode, Some(profile)), Decoded::default());
            for piece in bytes.chunks(piece) {
                network.push(piece, &mut out);
                assert!(network.held_bytes() <= MAX_HELD);
            }
            out
        });
    }
}

pub fn modbus(input: &[u8]) {
    check(
        input,
        |protocol| protocol == Protocol::Modbus,
        |profile, bytes, _| {
            let mut recording = Recording::new(profile);
            let mut out = recording.push(Some(bytes));
            out.samples.extend(recording.push(None).samples);
            out
        },
    );
}

pub fn message(input: &[u8], fits: impl Fn(Protocol) -> bool) {
    check(input, fits, |profile, bytes, _| {
        let feed = Feed::new(profile, Some("{station}/{quantity}"), None).unwrap();
        feed.decode("north/h2s", bytes, Some(0)).unwrap()
    });
}
