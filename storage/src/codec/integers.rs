//! A column of integers whose length the reader knows. From four values on, a byte names the form:
//!
//! - `DELTAS`: each value's difference from the one before. Shorter columns are always this.
//! - `STEADY`: the first value and a constant step.
//! - `PCO + n`, or `RICE + n` for a short column: the first value, then each value's distance from
//!   a running average that moves 1/2ⁿ of the way to each value. Noise around a slow drift, which
//!   is what sensors give, is up to a third smaller measured from an average than from the last
//!   value. With n = 7 there is no average, and the values are stored as they are.

use model::envelope::Unreadable::Malformed;
use pco::{ChunkConfig, DeltaSpec, ModeSpec, standalone};

use super::{
    Decoded, Effort, PCO_FROM, rice,
    varint::{self, Cursor},
};

const FORM_FROM: usize = 4;
const DELTAS: u8 = 0;
const STEADY: u8 = 1;
const PCO: u8 = 8;
const RICE: u8 = 16;
const UNSMOOTHED: u8 = 7;
const RICE_FROM: usize = 16;
const MAX_SMOOTHING: u8 = 4;
/// Up to 32 bins. Noise around an average needs no more, and finding more is slow.
const PCO_LEVEL: usize = 5;

/// Wrapping is harmless, since the decoder wraps alike.
struct Average {
    /// In 256ths, and a half over, so that a shift rounds it.
    level: i64,
    smoothing: u8,
}

impl Average {
    fn new(first: i64, smoothing: u8) -> Self {
        Self { level: (first << 8) + 128, smoothing }
    }

    #[inline]
    fn expected(&self) -> i64 {
        self.level >> 8
    }

    /// Each step waits for the last, so it goes from the distance and not from the value.
    #[inline]
    fn follow(&mut self, distance: i64) {
        let way = ((distance << 8) + 128).wrapping_sub(self.level & 255);
        self.level = self.level.wrapping_add(way >> self.smoothing);
    }
}

fn distances(values: &[i64], smoothing: u8) -> impl Iterator<Item = i64> {
    let mut average = Average::new(values[0], smoothing);
    values.iter().map(move |&value| {
        let distance = value.wrapping_sub(average.expected());
        average.follow(distance);
        distance
    })
}

fn best_smoothing(values: &[i64]) -> u8 {
    // A float's bits rise with its logarithm, which is about what a distance costs to store.
    let cost = |distance: i64| u64::from(((distance as f32).abs() + 0.5).to_bits());
    let stretches = || values.chunks(64).step_by(values.len().div_ceil(512).max(3));
    let total = |&smoothing: &u8| {
        stretches().map(|stretch| distances(stretch, smoothing).map(cost).sum::<u64>()).sum::<u64>()
    };
    // In a short column the choice matters less than the time that it takes.
    if values.len() < 128 {
        return 1;
    }
    (0..=MAX_SMOOTHING).min_by_key(total).unwrap_or(0)
}

#[inline]
pub fn write(out: &mut Vec<u8>, values: &[i64], effort: Effort) {
    if values.len() >= FORM_FROM {
        let step = values[1].wrapping_sub(values[0]);
        if values.windows(2).all(|pair| pair[1].wrapping_sub(pair[0]) == step) {
            out.push(STEADY);
            varint::put_signed(out, values[0]);
            return varint::put_signed(out, step);
        }
        if effort == Effort::Dense && values.len() >= RICE_FROM {
            return write_dense(out, values);
        }
        out.push(DELTAS);
    }
    let mut previous = 0;
    for &value in values {
        varint::put_signed(out, value.wrapping_sub(previous));
        previous = value;
    }
}

/// As the gaps of a steady beat are. An average would gain nothing there, and takes time to follow.
fn mostly_one_value(values: &[i64]) -> bool {
    let share = |&candidate: &i64| {
        values.iter().filter(|&&value| value == candidate).count() * 10 / values.len()
    };
    values[..2].iter().any(|candidate| share(candidate) >= 9)
}

fn write_dense(out: &mut Vec<u8>, values: &[i64]) {
    let is_long = values.len() >= PCO_FROM;
    let smoothing =
        if is_long && mostly_one_value(values) { UNSMOOTHED } else { best_smoothing(values) };
    let distances: Vec<i64> = if smoothing == UNSMOOTHED {
        values.into()
    } else {
        distances(values, smoothing).collect()
    };
    out.push(if is_long { PCO } else { RICE } + smoothing);
    varint::put_signed(out, values[0]);
    if !is_long {
        return rice::write(out, &distances);
    }
    let config = ChunkConfig::default()
        .with_compression_level(PCO_LEVEL)
        .with_mode_spec(ModeSpec::Classic)
        .with_delta_spec(DeltaSpec::NoOp);
    let packed = standalone::simple_compress(&distances, &config).expect("the settings are valid");
    varint::put_bytes(out, &packed);
}

/// Replaces the contents of `values`.
#[inline]
pub fn read(input: &mut Cursor, count: usize, values: &mut Vec<i64>) -> Decoded<()> {
    read_first(input, count, count, values)
}

/// Like [`read`], but it may stop once it has `wanted` values.
#[inline]
pub fn read_first(
    input: &mut Cursor,
    count: usize,
    wanted: usize,
    values: &mut Vec<i64>,
) -> Decoded<()> {
    values.clear();
    match if count >= FORM_FROM { input.byte()? } else { DELTAS } {
        DELTAS => {
            let mut value = 0i64;
            values.reserve(count);
            for _ in 0..count {
                value = value.wrapping_add(input.signed()?);
                values.push(value);
            }
        }
        STEADY => {
            let (first, step) = (input.signed()?, input.signed()?);
            values.extend((0..count as i64).map(|n| first.wrapping_add(step.wrapping_mul(n))));
        }
        form @ PCO..=0x17 => {
            let mut average = Average::new(input.signed()?, form % 8);
            if form < RICE {
                read_pco(input, wanted, values)?;
            } else {
                values.resize(count, 0);
                rice::read(input, values)?;
            }
            if form % 8 == UNSMOOTHED {
                return Ok(());
            }
            for value in values {
                let distance = *value;
                *value = distance.wrapping_add(average.expected());
                average.follow(distance);
            }
        }
        _ => return Err(Malformed),
    }
    Ok(())
}

pub(super) fn read_pco<T: pco::data_types::Number>(
    input: &mut Cursor,
    count: usize,
    numbers: &mut Vec<T>,
) -> Decoded<()> {
    numbers.resize(count, T::default());
    match standalone::simple_decompress_into(input.bytes()?, numbers) {
        Ok(progress) if progress.n_processed == count => Ok(()),
        _ => Err(Malformed),
    }
}
