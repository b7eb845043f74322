//! A column of floats, which come back bit for bit. A byte names the form:
//!
//! - `0..=22`: decimals with that many places, as a column of integers. With `ODD` added, some
//!   values are not such decimals (a fault's NaN, -0): their count, positions and bits follow.
//! - `RAW`: eight bytes each.
//! - `PCO`: `pco`'s bytes.

use std::ops::Range;

use model::{
    decimal::{POWERS, scaled},
    envelope::Unreadable::Malformed,
};
use pco::{ChunkConfig, standalone};

use super::{
    Decoded, Effort, PCO_FROM, integers,
    varint::{self, Cursor},
};

const RAW: u8 = 30;
const PCO: u8 = 31;
const ODD: u8 = 32;

/// Buffers that outlive one column.
#[derive(Debug, Default)]
pub struct Values {
    integers: Vec<i64>,
    odd_positions: Vec<i64>,
    odd_bits: Vec<i64>,
}

impl Values {
    /// Finds the fewest decimal places that serve nearly all values, and scales them by it.
    #[inline]
    fn scale(&mut self, values: impl ExactSizeIterator<Item = f64> + Clone) -> Option<usize> {
        let count = values.len();
        let mut places = 0;
        'attempt: loop {
            self.integers.clear();
            self.odd_positions.clear();
            self.odd_bits.clear();
            let (mut finer, mut not_decimal) = (0, 0);
            for (position, value) in values.clone().enumerate() {
                if let Some(integer) = scaled(value, places) {
                    self.integers.push(integer);
                    continue;
                }
                match (places + 1..POWERS.len()).find(|&more| scaled(value, more).is_some()) {
                    Some(more) if finer >= count / 512 => {
                        places = more;
                        continue 'attempt;
                    }
                    Some(_) => finer += 1,
                    None if value.is_nan() || value == 0.0 => {}
                    None if not_decimal >= count / 8 => return None,
                    None => not_decimal += 1,
                }
                self.integers.push(self.integers.last().copied().unwrap_or(0));
                self.odd_positions.push(position as i64);
                self.odd_bits.push(value.to_bits() as i64);
            }
            return Some(places);
        }
    }

    /// The power of ten that makes every value an integer, if there is one.
    pub fn common_scale(
        &mut self,
        values: impl ExactSizeIterator<Item = f64> + Clone,
    ) -> Option<f64> {
        let places = self.scale(values)?;
        let harmless = |&bits: &i64| {
            let value = f64::from_bits(bits as u64);
            value.is_nan() || value == 0.0
        };
        self.odd_bits.iter().all(harmless).then_some(POWERS[places])
    }

    #[inline]
    pub fn write(
        &mut self,
        out: &mut Vec<u8>,
        values: impl ExactSizeIterator<Item = f64> + Clone,
        effort: Effort,
    ) {
        match self.scale(values.clone()) {
            Some(places) if self.odd_bits.is_empty() => {
                out.push(places as u8);
                integers::write(out, &self.integers, effort);
            }
            Some(places) => {
                out.push(places as u8 + ODD);
                integers::write(out, &self.integers, effort);
                varint::put(out, self.odd_bits.len() as u64);
                integers::write(out, &self.odd_positions, effort);
                integers::write(out, &self.odd_bits, effort);
            }
            None if effort == Effort::Dense && values.len() >= PCO_FROM => {
                let floats: Vec<f64> = values.collect();
                let packed = standalone::simple_compress(&floats, &ChunkConfig::default());
                out.push(PCO);
                varint::put_bytes(out, &packed.expect("the settings are valid"));
            }
            None => {
                out.push(RAW);
                out.extend(values.flat_map(f64::to_le_bytes));
            }
        }
    }

    /// Replaces the contents of `values` with the `rows` of a column of `count`.
    #[inline]
    pub fn read(
        &mut self,
        input: &mut Cursor,
        count: usize,
        rows: Range<usize>,
        values: &mut Vec<f64>,
    ) -> Decoded<()> {
        values.clear();
        let form = match input.byte()? {
            PCO => {
                integers::read_pco(input, rows.end, values)?;
                values.drain(..rows.start);
                return Ok(());
            }
            RAW => {
                let (floats, _) = input.take(count * 8)?.as_chunks();
                values.extend(floats[rows].iter().map(|bytes| f64::from_le_bytes(*bytes)));
                return Ok(());
            }
            form => form,
        };
        let power = *POWERS.get(usize::from(form & !ODD)).ok_or(Malformed)?;
        integers::read_first(input, count, rows.end, &mut self.integers)?;
        values.extend(self.integers[rows.clone()].iter().map(|&integer| integer as f64 / power));
        if form & ODD != 0 {
            let odd = input.count()?;
            integers::read(input, odd, &mut self.odd_positions)?;
            integers::read(input, odd, &mut self.odd_bits)?;
            for (&position, &bits) in self.odd_positions.iter().zip(&self.odd_bits) {
                if rows.contains(&(position as usize)) {
                    values[position as usize - rows.start] = f64::from_bits(bits as u64);
                }
            }
        }
        Ok(())
    }
}
