//! A chunk's statistics by UTC hour, so that long queries need not read its points.
//!
//! ```text
//! summary = byte length, block of the first and last minute, column*
//! column  = quantity, byte length, unit, hour count,
//!           hours, counts, masks of empty minutes, divisors, minima, maxima, totals
//! ```
//!
//! A mean is the mean of minute means, and the first and last minute may continue in a neighbouring
//! chunk or in the head. So those two stay points, and the hours cover what lies between. An hour's
//! sum of minute means is `total / divisor`: the divisor clears the fractions, which keeps the
//! total a short, exact decimal.

use model::{
    Millis, Point, Quantity, Unit,
    envelope::Unreadable::Malformed,
    time::{HOUR, MINUTE},
};

use super::{
    Decoded, Effort,
    block::{Codec, Column, find_column, put_quantity, shared_times},
    integers,
    varint::{self, Cursor},
};

/// With fewer rows in an hour, or in all, the points are about as quick to read as a summary.
const MIN_ROWS_AN_HOUR: i64 = 20;
const MIN_ROWS: usize = 256;
const ALL_MINUTES: u64 = (1 << 60) - 1;
const MAX_DIVISOR: i64 = 100_000;

/// The counting points of one series in one UTC hour, or in part of it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hour {
    pub start: Millis,
    pub unit: Unit,
    pub count: u32,
    /// Bit n is set if minute n holds a point.
    pub minutes: u64,
    pub min: f64,
    pub max: f64,
    pub sum_of_minute_means: f64,
}

/// Directions cannot be averaged as numbers, so their queries always read points.
pub fn covers(quantity: &Quantity) -> bool {
    *quantity != Quantity::WIND_DIRECTION
}

pub fn is_worthwhile(times: &[Millis], columns: &[Column]) -> bool {
    let hours = (times[times.len() - 1] - times[0]) / HOUR + 1;
    let one_unit = |column: &Column| column.points.iter().all(|p| p.unit == column.points[0].unit);
    times.len() >= MIN_ROWS
        && times.len() as i64 >= hours * MIN_ROWS_AN_HOUR
        && times[times.len() - 1] - times[0] >= 10 * MINUTE
        && columns.iter().all(one_unit)
}

/// Splits off the points that share the first one's period.
fn split_period<'a>(points: &mut &'a [Point], period: Millis) -> Option<(Millis, &'a [Point])> {
    let time = points.first()?.time;
    let start = time - time.rem_euclid(period);
    let length = points.iter().take_while(|point| point.time < start + period).count();
    Some((start, points.split_off(..length)?))
}

fn least_common_multiple(a: i64, b: i64) -> i64 {
    (1..=b).map(|times| a * times).find(|multiple| multiple % b == 0).unwrap_or(a * b)
}

/// Each hour, with the least common multiple of its minutes' counts (if that is not too large).
fn hours(mut points: &[Point]) -> Vec<(Hour, Option<i64>)> {
    let mut hours: Vec<(Hour, Option<i64>)> = Vec::new();
    let mut previous_count = 0;
    while let Some((minute, points)) = split_period(&mut points, MINUTE) {
        let (mut count, mut sum, mut min, mut max) = (0, 0.0, f64::MAX, f64::MIN);
        for point in points.iter().filter(|point| point.counts()) {
            count += 1;
            sum += point.value;
            min = if point.value < min { point.value } else { min };
            max = if point.value > max { point.value } else { max };
        }
        if count == 0 {
            continue;
        }
        if hours.last().is_none_or(|(hour, _)| minute >= hour.start + HOUR) {
            let (start, unit) = (minute - minute.rem_euclid(HOUR), points[0].unit);
            let hour =
                Hour { start, unit, count: 0, minutes: 0, min, max, sum_of_minute_means: 0.0 };
            hours.push((hour, Some(1)));
            previous_count = 1;
        }
        let (hour, divisor) = hours.last_mut().expect("pushed above");
        hour.count += count;
        hour.minutes |= 1 << ((minute - hour.start) / MINUTE);
        hour.min = if min < hour.min { min } else { hour.min };
        hour.max = if max > hour.max { max } else { hour.max };
        hour.sum_of_minute_means += sum / f64::from(count);
        if count != previous_count {
            *divisor = divisor.map(|divisor| least_common_multiple(divisor, count.into()));
            *divisor = divisor.filter(|&divisor| divisor <= MAX_DIVISOR);
            previous_count = count;
        }
    }
    hours
}

impl Codec {
    /// `columns` must hold only the chunk's points, and [`is_worthwhile`] must hold.
    pub fn write_summary(&mut self, out: &mut Vec<u8>, times: &[Millis], columns: &[Column]) {
        let (first, last) = (times[0], times[times.len() - 1]);
        let inner_first = first - first.rem_euclid(MINUTE) + MINUTE;
        let inner_last = last - last.rem_euclid(MINUTE) - 1;
        let columns = || columns.iter().filter(|column| covers(column.quantity));

        let edges: Vec<Vec<Point>> = columns()
            .map(|c| {
                [c.within(first, inner_first - 1).points, c.within(inner_last + 1, last).points]
            })
            .map(|ends| ends.concat())
            .collect();
        let edges = || columns().zip(&edges).map(|(column, points)| Column { points, ..*column });
        let (mut edge_times, mut edge_block) = (Vec::new(), Vec::new());
        shared_times(edges(), &mut edge_times);
        if !edge_times.is_empty() {
            self.write(&mut edge_block, &edge_times, edges(), Effort::Dense);
        }
        varint::put_bytes(out, &edge_block);

        for column in columns() {
            let points = column.within(inner_first, inner_last).points;
            if !points.is_empty() {
                self.encode_hours(points);
                put_quantity(out, column.quantity);
                varint::put_bytes(out, &self.column);
            }
        }
    }

    fn encode_hours(&mut self, points: &[Point]) {
        let scale = self.values.common_scale(points.iter().map(|point| point.value));
        let hours = hours(points);
        let divisor_and_total = |&(hour, divisor): &(Hour, Option<i64>)| {
            let sum = hour.sum_of_minute_means;
            let Some((divisor, scale)) = divisor.zip(scale) else { return (1, sum) };
            // Rounding only removes the error that the additions made, never a real digit.
            (divisor, (sum * divisor as f64 * scale).round() / scale + 0.0)
        };
        let totals: Vec<(i64, f64)> = hours.iter().map(divisor_and_total).collect();

        let out = &mut self.column;
        out.clear();
        out.push(points[0].unit as u8);
        varint::put(out, hours.len() as u64);
        let whole: [fn(&Hour) -> i64; 3] = [
            |hour| hour.start / HOUR,
            |hour| hour.count.into(),
            |hour| (hour.minutes ^ ALL_MINUTES) as i64,
        ];
        for field in whole {
            let column: Vec<i64> = hours.iter().map(|(hour, _)| field(hour)).collect();
            integers::write(out, &column, Effort::Dense);
        }
        let divisors: Vec<i64> = totals.iter().map(|total| total.0).collect();
        integers::write(out, &divisors, Effort::Dense);
        self.values.write(out, hours.iter().map(|(hour, _)| hour.min), Effort::Dense);
        self.values.write(out, hours.iter().map(|(hour, _)| hour.max), Effort::Dense);
        self.values.write(out, totals.iter().map(|total| total.1), Effort::Dense);
    }

    /// Appends one quantity's points of the first and last minute, and the hours between them.
    pub fn read_summary(
        &mut self,
        bytes: &[u8],
        quantity: &Quantity,
        edges: &mut Vec<Point>,
        hours: &mut Vec<Hour>,
    ) -> Decoded<()> {
        let mut input = Cursor(bytes);
        let edge_block = input.bytes()?;
        if !edge_block.is_empty() {
            self.open(edge_block)?.read(quantity, edges)?;
        }
        let Some(mut input) = find_column(input, quantity)? else { return Ok(()) };
        let unit = Unit::from_code(input.byte()?).ok_or(Malformed)?;
        let (count, start) = (input.count()?, hours.len());
        let blank = Hour {
            start: 0,
            unit,
            count: 0,
            minutes: 0,
            min: 0.0,
            max: 0.0,
            sum_of_minute_means: 0.0,
        };
        hours.resize(start + count, blank);
        let hours = &mut hours[start..];

        let fields = &mut Fields { codec: self, input, hours };
        fields.whole(|hour, number| hour.start = number.wrapping_mul(HOUR))?;
        fields.whole(|hour, count| hour.count = count as u32)?;
        fields.whole(|hour, empty| hour.minutes = empty as u64 ^ ALL_MINUTES)?;
        fields.whole(|hour, divisor| hour.sum_of_minute_means = divisor as f64)?;
        fields.float(|hour, min| hour.min = min)?;
        fields.float(|hour, max| hour.max = max)?;
        fields.float(|hour, total| hour.sum_of_minute_means = total / hour.sum_of_minute_means)
    }
}

/// Reads one stored column after another into a field of each hour.
struct Fields<'a> {
    codec: &'a mut Codec,
    input: Cursor<'a>,
    hours: &'a mut [Hour],
}

impl Fields<'_> {
    fn whole(&mut self, set: impl Fn(&mut Hour, i64)) -> Decoded<()> {
        integers::read(&mut self.input, self.hours.len(), &mut self.codec.integers)?;
        self.hours
            .iter_mut()
            .zip(&self.codec.integers)
            .for_each(|(hour, &number)| set(hour, number));
        Ok(())
    }

    fn float(&mut self, set: impl Fn(&mut Hour, f64)) -> Decoded<()> {
        self.codec.values.read(
            &mut self.input,
            self.hours.len(),
            0..self.hours.len(),
            &mut self.codec.floats,
        )?;
        self.hours.iter_mut().zip(&self.codec.floats).for_each(|(hour, &value)| set(hour, value));
        Ok(())
    }
}
