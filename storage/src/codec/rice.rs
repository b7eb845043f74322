//! Rice codes, for columns too short to repay `pco`'s header and set-up time.
//!
//! Each group of 32 zigzagged numbers starts with 5 bits: 0 if all are zero, or else `k + 1`. A
//! number is then `number >> k` zero bits, a one, and its low `k` bits. After `ESCAPE` zero bits come
//! its length less one (6 bits) and all of it. Bits fill each byte from its lowest.

use model::envelope::Unreadable::Malformed;

use super::{
    Decoded,
    varint::{Cursor, unzigzag, zigzag},
};

const GROUP: usize = 32;
const MAX_K: u32 = 30;
const ESCAPE: u32 = 20;

struct Writer<'a> {
    out: &'a mut Vec<u8>,
    bits: u128,
    count: u32,
}

impl Writer<'_> {
    #[inline]
    fn put(&mut self, bits: u64, count: u32) {
        self.bits |= u128::from(bits) << self.count;
        self.count += count;
        if self.count >= 64 {
            self.out.extend((self.bits as u64).to_le_bytes());
            (self.bits, self.count) = (self.bits >> 64, self.count - 64);
        }
    }
}

/// Near the logarithm of the mean, unless a few outliers make that worse than nothing.
fn best_k(group: &[i64]) -> Option<u32> {
    let sizes = || group.iter().map(|&number| zigzag(number).min(1 << 40));
    let total = Some(sizes().sum::<u64>()).filter(|&total| total > 0)?;
    let k = (total * 9 / (8 * group.len() as u64)).checked_ilog2().unwrap_or(0).min(MAX_K);
    let cost = |k: u32| sizes().map(|size| (size >> k).min(40) + u64::from(k)).sum::<u64>();
    Some(if k > 2 && cost(0) < cost(k) { 0 } else { k })
}

pub fn write(out: &mut Vec<u8>, numbers: &[i64]) {
    let mut writer = Writer { out, bits: 0, count: 0 };
    for group in numbers.chunks(GROUP) {
        let k = best_k(group);
        writer.put(k.map_or(0, |k| k + 1).into(), 5);
        let Some(k) = k else { continue };
        for number in group.iter().map(|&number| zigzag(number)) {
            if number >> k < ESCAPE.into() {
                let zeros = (number >> k) as u32;
                writer.put(((number & ((1 << k) - 1)) << 1 | 1) << zeros, zeros + 1 + k);
            } else {
                writer.put(u64::from(number.ilog2()) << ESCAPE, ESCAPE + 6);
                writer.put(number, number.ilog2() + 1);
            }
        }
    }
    let Writer { out, bits, count } = writer;
    out.extend(&bits.to_le_bytes()[..count.div_ceil(8) as usize]);
}

/// At least 57 bits from bit `at` on, with zeros past the end.
#[inline]
fn peek(bytes: &[u8], at: usize) -> u64 {
    let rest = bytes.get(at / 8..).unwrap_or_default();
    let word = match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    word >> (at % 8)
}

/// Fills `numbers`, which must hold zeros.
pub fn read(input: &mut Cursor, numbers: &mut [i64]) -> Decoded<()> {
    let (bytes, mut at) = (input.0, 0);
    for group in numbers.chunks_mut(GROUP) {
        let k = (peek(bytes, at) as u32 & 31).checked_sub(1);
        at += 5;
        if at > 8 * bytes.len() {
            return Err(Malformed);
        }
        let Some(k) = k else { continue };
        // One load serves several short codes.
        let (mut bits, mut left) = (0, 0);
        for number in group {
            if left < ESCAPE + 6 + k {
                (bits, left) = (peek(bytes, at), 57);
            }
            let zeros = (bits | 1 << ESCAPE).trailing_zeros();
            *number = unzigzag(if zeros < ESCAPE {
                let (low, length) = (bits >> (zeros + 1) & ((1 << k) - 1), zeros + 1 + k);
                (bits, left, at) = (bits >> length, left - length, at + length as usize);
                u64::from(zeros) << k | low
            } else {
                let (start, length) = (at + ESCAPE as usize + 6, (bits >> ESCAPE & 63) + 1);
                (left, at) = (0, start + length as usize);
                let whole = peek(bytes, start) & 0xffff_ffff | peek(bytes, start + 32) << 32;
                whole & u64::MAX >> (64 - length)
            });
        }
    }
    input.take(at.div_ceil(8)).map(drop)
}
