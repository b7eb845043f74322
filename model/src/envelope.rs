//! The wrapper of everything that is stored or sent in binary:
//! `format version (1 byte) | body | CRC-32 of all before it (4 bytes, little-endian)`.

const VERSION: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("its checksum does not match")]
    Checksum,
    #[error("it has format version {0}, which needs a newer Airshed")]
    Newer(u8),
    #[error("its contents are malformed")]
    Malformed,
}

/// Appends the envelope around whatever `body` writes.
pub fn wrap(out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(VERSION);
    body(out);
    let checksum = crc32fast::hash(&out[start..]);
    out.extend(checksum.to_le_bytes());
}

/// Checks the envelope and returns its body.
pub fn open(bytes: &[u8]) -> Result<&[u8], Unreadable> {
    let (covered, checksum) = bytes.split_last_chunk::<4>().ok_or(Unreadable::Checksum)?;
    match covered.split_first() {
        _ if crc32fast::hash(covered) != u32::from_le_bytes(*checksum) => Err(Unreadable::Checksum),
        Some((&VERSION, body)) => Ok(body),
        Some((&version, _)) => Err(Unreadable::Newer(version)),
        None => Err(Unreadable::Checksum),
    }
}

/// A value in the `postcard` format, in an envelope.
pub fn encode<T: serde::Serialize + ?Sized>(value: &T) -> Vec<u8> {
    let mut bytes = Vec::new();
    wrap(&mut bytes, |out| {
        postcard::to_io(value, out).expect("writing to memory cannot fail");
    });
    bytes
}

pub fn decode<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, Unreadable> {
    postcard::from_bytes(open(bytes)?).map_err(|_| Unreadable::Malformed)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::{Flag, Reading, Unit};

    fn reading() -> impl Strategy<Value = Reading> {
        let value = proptest::option::of(-1e9..1e9);
        ("\\PC{1,20}", "[a-z2]{1,5}", any::<i64>(), value, 0..23u8, 0..8usize).prop_map(
            |(station, quantity, time, value, unit, flag)| Reading {
                station: station.parse().unwrap(),
                quantity: quantity.parse().unwrap(),
                time,
                value,
                unit: Unit::from_code(unit).unwrap(),
                flag: Flag::ALL[flag],
                device: "bus".into(),
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn readings_come_back_whole_and_any_flipped_bit_is_noticed(
            readings in proptest::collection::vec(reading(), 0..8),
            bit: usize,
        ) {
            let mut bytes = encode(&readings);
            prop_assert_eq!(decode(&bytes), Ok(readings));
            let bit = bit % (bytes.len() * 8);
            bytes[bit / 8] ^= 1 << (bit % 8);
            prop_assert_eq!(decode::<Vec<Reading>>(&bytes), Err(Unreadable::Checksum));
        }
    }
}
