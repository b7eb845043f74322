//! `record = MARK, byte length (4, little-endian), envelope around a list of readings`.
//! The mark lets a reader find the next record after a damaged one.

use model::{
    Reading,
    envelope::{self, Unreadable},
};

const MARK: &[u8; 4] = b"\xA1RSH";
const HEADER: usize = 8;
/// Keeps a record, and so the uplink's batches, small.
const MAX_READINGS: usize = 1000;
/// No record is longer, even with the longest names.
pub const MAX_BYTES: usize = 1 << 20;

pub fn encode(readings: &[Reading]) -> Vec<u8> {
    let mut records = Vec::new();
    for readings in readings.chunks(MAX_READINGS) {
        let body = envelope::encode(readings);
        records.extend([&MARK[..], &(body.len() as u32).to_le_bytes(), &body].concat());
    }
    records
}

/// The record at the front of `bytes`, and its length.
pub fn decode(bytes: &[u8]) -> Result<(Vec<Reading>, usize), Unreadable> {
    let split = bytes.strip_prefix(MARK).and_then(|rest| rest.split_first_chunk());
    let body = split.and_then(|(length, rest)| rest.get(..u32::from_le_bytes(*length) as usize));
    let body = body.ok_or(Unreadable::Malformed)?;
    Ok((envelope::decode(body)?, HEADER + body.len()))
}

/// How far it is from a bad record at the front of `bytes` to the next mark.
pub fn next_mark(bytes: &[u8]) -> Option<usize> {
    memchr::memmem::find(bytes.get(1..)?, MARK).map(|at| at + 1)
}
