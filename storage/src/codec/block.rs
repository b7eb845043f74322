//! A block: some readings of one station. The journal, the head and chunks all hold blocks.
//!
//! ```text
//! block    = row count, tick (ms), first time and gaps in ticks, usual source, column*
//! column   = quantity, byte length, shape, [count, row numbers], [run count, run*], values
//! quantity = code + 1 for a built-in one, or 0 and a name
//! run      = length, unit, flag, source
//! ```
//!
//! Columns share the times. Row numbers appear if a column skips rows (`SPARSE`); runs appear
//! (`RUNS`) unless every point is `ok`, in the default unit and from the usual source.

use std::ops::Range;

use model::{
    Flag, Millis, Point, Quantity, SourceId, Unit, envelope::Unreadable::Malformed, time::SECOND,
};

use super::{
    Decoded, Effort, integers,
    values::Values,
    varint::{self, Cursor},
};

const SPARSE: u8 = 1;
const RUNS: u8 = 2;

/// One quantity's points, in strictly rising time.
#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    pub quantity: &'a Quantity,
    pub points: &'a [Point],
}

/// All the columns of a block, decoded.
#[derive(Debug, Default)]
pub struct Table {
    points: Vec<Point>,
    columns: Vec<(Quantity, Range<usize>)>,
}

impl Table {
    pub fn columns(&self) -> impl Iterator<Item = Column<'_>> + Clone {
        self.columns
            .iter()
            .map(|(quantity, range)| Column { quantity, points: &self.points[range.clone()] })
    }

    pub fn point_count(&self) -> usize {
        self.points.len()
    }
}

/// The period that a block covers (both ends included), and a measure of its size.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Extent {
    pub first: Millis,
    pub last: Millis,
    /// Rows, plus a sixteenth of the points: what it costs to read one column, and to rewrite all.
    pub weight: u32,
}

impl Extent {
    #[inline]
    pub fn overlaps(&self, other: &Extent) -> bool {
        self.first <= other.last && other.first <= self.last
    }

    #[inline]
    pub fn of(times: &[Millis], points: usize) -> Self {
        let weight = (times.len() + points / 16) as u32;
        Self { first: times[0], last: times[times.len() - 1], weight }
    }
}

/// Replaces `times` with every time at which any of the columns has a point.
#[inline]
pub fn shared_times<'a>(columns: impl Iterator<Item = Column<'a>>, times: &mut Vec<Millis>) {
    times.clear();
    let mut first_rows = 0;
    for column in columns {
        let own = column.points.iter().map(|point| point.time);
        if first_rows == 0 {
            times.extend(own);
            first_rows = times.len();
        } else if !own.clone().eq(times[..first_rows].iter().copied()) {
            times.extend(own);
        }
    }
    if times.len() > first_rows {
        times.sort();
        times.dedup();
    }
}

#[inline]
pub fn put_quantity(out: &mut Vec<u8>, quantity: &Quantity) {
    match quantity.code() {
        Some(code) => out.push(code + 1),
        None => {
            out.push(0);
            varint::put_bytes(out, quantity.name().as_bytes());
        }
    }
}

/// The bytes of the next column, and its quantity.
#[inline]
pub fn next_column<'a>(input: &mut Cursor<'a>) -> Decoded<(Quantity, Cursor<'a>)> {
    let quantity = match input.byte()? {
        0 => input.text()?.parse().ok(),
        code => Quantity::from_code(code - 1),
    };
    Ok((quantity.ok_or(Malformed)?, Cursor(input.bytes()?)))
}

#[inline]
pub fn find_column<'a>(mut input: Cursor<'a>, wanted: &Quantity) -> Decoded<Option<Cursor<'a>>> {
    while !input.0.is_empty() {
        let found = match input.byte()? {
            0 => input.bytes()? == wanted.name().as_bytes(),
            code => wanted.code() == Some(code - 1),
        };
        let column = Cursor(input.bytes()?);
        if found {
            return Ok(Some(column));
        }
    }
    Ok(None)
}

#[inline]
fn labels(point: &Point) -> (Unit, Flag, SourceId) {
    (point.unit, point.flag, point.source)
}

/// Encodes and decodes blocks. It only holds buffers, which are worth keeping between blocks.
#[derive(Debug, Default)]
pub struct Codec {
    pub(super) values: Values,
    pub(super) integers: Vec<i64>,
    pub(super) floats: Vec<f64>,
    pub(super) column: Vec<u8>,
    times: Vec<Millis>,
}

/// A block whose times have been read into its [`Codec`].
pub struct Block<'a> {
    codec: &'a mut Codec,
    source: SourceId,
    columns: Cursor<'a>,
    /// Points outside it are not decoded.
    period: Range<Millis>,
}

impl Codec {
    /// Appends a block of those points that lie within `times`, a stretch of [`shared_times`].
    pub fn write<'a>(
        &mut self,
        out: &mut Vec<u8>,
        times: &[Millis],
        columns: impl Iterator<Item = Column<'a>>,
        effort: Effort,
    ) -> Extent {
        let tick = if times.iter().all(|time| time % SECOND == 0) { SECOND } else { 1 };
        let in_ticks = |time: Millis| if tick == 1 { time } else { time / SECOND };
        self.integers.clear();
        self.integers.extend(times.windows(2).map(|pair| in_ticks(pair[1] - pair[0])));
        varint::put(out, times.len() as u64);
        varint::put(out, tick as u64);
        varint::put_signed(out, in_ticks(times[0]));
        integers::write(out, &self.integers, effort);

        let (mut usual_source, mut points) = (None, 0);
        for column in columns {
            let column = column.within(times[0], times[times.len() - 1]);
            let Some(first) = column.points.first() else { continue };
            let source = *usual_source.get_or_insert_with(|| {
                varint::put(out, first.source.0.into());
                first.source
            });
            self.encode_column(column, times, source, effort);
            put_quantity(out, column.quantity);
            varint::put_bytes(out, &self.column);
            points += column.points.len();
        }
        Extent::of(times, points)
    }

    #[inline]
    fn encode_column(
        &mut self,
        column: Column,
        times: &[Millis],
        source: SourceId,
        effort: Effort,
    ) {
        let (out, points) = (&mut self.column, column.points);
        let plain = (column.quantity.default_unit(), Flag::Ok, source);
        let sparse = points.len() < times.len();
        let has_runs = points.iter().any(|point| labels(point) != plain);
        out.clear();
        out.push(if sparse { SPARSE } else { 0 } | if has_runs { RUNS } else { 0 });
        if sparse {
            let mut row = 0;
            self.integers.clear();
            self.integers.extend(points.iter().map(|point| {
                row += times[row..].iter().take_while(|&&time| time < point.time).count();
                row as i64
            }));
            varint::put(out, points.len() as u64);
            integers::write(out, &self.integers, effort);
        }
        if has_runs {
            let runs = || points.chunk_by(|a, b| labels(a) == labels(b));
            varint::put(out, runs().count() as u64);
            for run in runs() {
                varint::put(out, run.len() as u64);
                out.extend([run[0].unit as u8, run[0].flag as u8]);
                varint::put(out, run[0].source.0.into());
            }
        }
        self.values.write(out, points.iter().map(|point| point.value), effort);
    }

    #[inline]
    pub fn open<'a>(&'a mut self, bytes: &'a [u8]) -> Decoded<Block<'a>> {
        let mut input = Cursor(bytes);
        let (rows, tick) = (input.count()?, input.count()? as i64);
        let mut time = input.signed()?.wrapping_mul(tick);
        integers::read(&mut input, rows.checked_sub(1).ok_or(Malformed)?, &mut self.integers)?;
        self.times.clear();
        self.times.push(time);
        self.times.extend(self.integers.iter().map(|gap| {
            time = time.wrapping_add(gap.wrapping_mul(tick));
            time
        }));
        Ok(Block {
            source: SourceId(input.number()? as u32),
            columns: input,
            codec: self,
            period: Millis::MIN..Millis::MAX,
        })
    }
}

impl<'a> Column<'a> {
    /// The points from `first` to `last`, both included.
    #[inline]
    pub fn within(mut self, first: Millis, last: Millis) -> Self {
        if self.points.first().is_some_and(|point| point.time < first) {
            self.points = &self.points[self.points.partition_point(|point| point.time < first)..];
        }
        if self.points.last().is_some_and(|point| point.time > last) {
            self.points = &self.points[..self.points.partition_point(|point| point.time <= last)];
        }
        self
    }
}

impl<'a> Block<'a> {
    pub fn within(self, period: Range<Millis>) -> Self {
        Self { period, ..self }
    }

    pub fn times(&self) -> &[Millis] {
        &self.codec.times
    }

    /// Appends the points of one quantity, if the block has it.
    #[inline]
    pub fn read(&mut self, quantity: &Quantity, points: &mut Vec<Point>) -> Decoded<()> {
        match find_column(self.columns, quantity)? {
            Some(column) => self.decode(quantity, column, points),
            None => Ok(()),
        }
    }

    /// Replaces the contents of `table`, and returns the block's times.
    pub fn read_all(mut self, table: &mut Table) -> Decoded<&'a [Millis]> {
        table.points.clear();
        table.columns.clear();
        for column in self.columns() {
            let ((quantity, column), start) = (column?, table.points.len());
            self.decode(&quantity, column, &mut table.points)?;
            table.columns.push((quantity, start..table.points.len()));
        }
        Ok(&self.codec.times)
    }

    /// Each column's quantity and bytes, for [`Block::decode`].
    pub fn columns(&self) -> impl Iterator<Item = Decoded<(Quantity, Cursor<'a>)>> + use<'a> {
        let mut input = self.columns;
        std::iter::from_fn(move || (!input.0.is_empty()).then(|| next_column(&mut input)))
    }

    #[inline]
    pub fn decode(
        &mut self,
        quantity: &Quantity,
        mut input: Cursor,
        points: &mut Vec<Point>,
    ) -> Decoded<()> {
        let Codec { values, integers: rows, floats, times, .. } = &mut *self.codec;
        let shape = input.byte()?;
        let times = if shape & SPARSE == 0 {
            times
        } else {
            let count = input.count()?;
            integers::read(&mut input, count, rows)?;
            for row in rows.iter_mut() {
                *row = *times.get(*row as usize).ok_or(Malformed)?;
            }
            rows
        };
        let run_count = if shape & RUNS == 0 { 0 } else { input.count()? };
        let mut runs = input;
        for _ in 0..run_count {
            read_run(&mut input)?;
        }
        let before = |end: Millis| times.partition_point(|&time| time < end);
        let start = before(self.period.start);
        let wanted = start..before(self.period.end).max(start);
        values.read(&mut input, times.len(), wanted.clone(), floats)?;

        let (unit, flag, source) = (quantity.default_unit(), Flag::Ok, self.source);
        let pairs = times[wanted.clone()].iter().zip(floats.iter());
        let (kept, mut row) = (points.len(), 0);
        points.extend(pairs.map(|(&time, &value)| Point { time, value, source, unit, flag }));
        let place = |row: usize| kept + row.clamp(wanted.start, wanted.end) - wanted.start;
        for _ in 0..run_count {
            let (length, labels) = read_run(&mut runs)?;
            for point in &mut points[place(row)..place(row + length)] {
                (point.unit, point.flag, point.source) = labels;
            }
            row += length;
        }
        Ok(())
    }
}

fn read_run(input: &mut Cursor) -> Decoded<(usize, (Unit, Flag, SourceId))> {
    let length = input.count()?;
    let unit = Unit::from_code(input.byte()?).ok_or(Malformed)?;
    let flag = *Flag::ALL.get(usize::from(input.byte()?)).ok_or(Malformed)?;
    Ok((length, (unit, flag, SourceId(input.number()? as u32))))
}
