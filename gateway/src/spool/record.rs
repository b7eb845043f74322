//! `record = MARK, byte length (4, little-endian), envelope around (era, packed readings)`.
//! The mark lets a reader find the next record after a damaged one.

use model::{
    Packed, Reading,
    envelope::{self, Unreadable},
};

pub const MARK: &[u8; 4] = b"\xA1RSH";
pub const HEADER: usize = 8;
/// Keeps a record, and so the uplink's batches, small.
const MAX_READINGS: usize = 1000;
/// No record is longer, even with the longest names.
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// Set if the times are from the gateway's own clock.
    pub era: Option<u32>,
    pub readings: Vec<Reading>,
}

pub fn encode(records: &[Record]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for Record { era, readings } in records {
        for readings in readings.chunks(MAX_READINGS) {
            let body = envelope::encode(&(era, Packed::new(readings)));
            bytes.extend(MARK.iter().chain(&(body.len() as u32).to_le_bytes()).chain(&body));
        }
    }
    bytes
}

/// What the record at the front of `bytes` says its length is.
pub fn length(bytes: &[u8]) -> Option<usize> {
    let length = u32::from_le_bytes(*bytes.strip_prefix(MARK)?.first_chunk()?) as usize;
    (length <= MAX_BYTES).then_some(HEADER + length)
}

/// The record at the front of `bytes`, and its length.
pub fn decode(bytes: &[u8]) -> Result<(Record, usize), Unreadable> {
    let body = length(bytes).and_then(|length| bytes.get(HEADER..length));
    let body = body.ok_or(Unreadable::Malformed)?;
    let (era, packed): (_, Packed) = envelope::decode(body)?;
    Ok((Record { era, readings: packed.unpack()? }, HEADER + body.len()))
}

/// How far it is from a bad record at the front of `bytes` to the next mark.
pub fn next_mark(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes.get(1..)?, MARK).map(|at| at + 1)
}
