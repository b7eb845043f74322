//! Turns a batch into blocks. This needs nothing of the shard, so senders do it side by side and
//! the one committer is left with little to do.

use std::ops::Range;

use model::{Batch, Entry, Millis, Point, StationId, time::DAY};

use super::{Cause, state::Tip};
use crate::codec::{
    Effort,
    block::{Codec, Column, Extent, shared_times},
};

/// A block ends at a longer silence, so that one late reading sent among live ones does not make
/// it overlap every chunk in between.
const LONGEST_GAP: Millis = DAY;

/// A batch on its way into a shard.
#[derive(Debug, Default)]
pub struct Write {
    pub(super) batch: Batch,
    /// Positions in the batch, by station, then quantity, then time, then arrival.
    pub(super) order: Vec<u32>,
    pub(super) parts: Vec<Part>,
    pub(super) encoded: Encoded,
    pub(super) verdict: Verdict,
}

/// One station's share of a write. The ranges point into `order` and `encoded`.
#[derive(Debug, Clone)]
pub(super) struct Part {
    pub station: u32,
    pub entries: Range<usize>,
    pub blocks: Range<usize>,
    pub tips: Range<usize>,
    /// Two of its entries share quantity and time, so its blocks hold only one of them.
    pub repeats_itself: bool,
}

#[derive(Debug, Default)]
pub(super) struct Encoded {
    bytes: Vec<u8>,
    blocks: Vec<(Extent, Range<usize>)>,
    tips: Vec<Tip>,
}

/// What became of a write's readings.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Verdict {
    pub stored: usize,
    /// Already stored, with the same value.
    pub repeated: usize,
    pub refused: Vec<(Entry, Cause)>,
}

#[derive(Default)]
pub(super) struct Encoder {
    pub codec: Codec,
    points: Vec<Point>,
    /// Each column's quantity and its place in `points`.
    columns: Vec<(u32, Range<usize>)>,
    times: Vec<Millis>,
}

/// A stable counting sort, which takes linear time.
fn sorted_by(positions: impl Iterator<Item = u32>, keys: &[u32], key_count: usize) -> Vec<u32> {
    let mut starts = vec![0u32; key_count + 1];
    keys.iter().for_each(|&key| starts[key as usize + 1] += 1);
    (1..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
    let mut sorted = vec![0; keys.len()];
    for position in positions {
        let next = &mut starts[keys[position as usize] as usize];
        sorted[*next as usize] = position;
        *next += 1;
    }
    sorted
}

impl Write {
    pub fn new(batch: Batch) -> Self {
        Self::default().reused_for(batch)
    }

    /// Like [`Write::new`], in the memory of a write that is over. Getting megabytes afresh from
    /// the system costs as much as filling them.
    pub fn reused_for(mut self, batch: Batch) -> Self {
        let (stations, quantities): (Vec<u32>, Vec<u32>) =
            batch.entries.iter().map(|entry| (entry.station, entry.quantity)).unzip();
        let order = sorted_by(0..stations.len() as u32, &quantities, batch.quantities().len());
        self.order = sorted_by(order.into_iter(), &stations, batch.stations().len());
        (self.batch, self.verdict) = (batch, Verdict::default());
        self.parts.clear();
        self.encoded.bytes.clear();
        self.encoded.blocks.clear();
        self.encoded.tips.clear();

        let (mut encoder, mut start) = (Encoder::default(), 0);
        while let Some(&first) = self.order.get(start) {
            let station = stations[first as usize];
            let same = |position: &&u32| stations[**position as usize] == station;
            let end = start + self.order[start..].iter().take_while(same).count();
            let part = self.encode(&mut encoder, station, start..end);
            self.parts.push(part);
            start = end;
        }
        self
    }

    pub fn readings(&self) -> usize {
        self.order.len()
    }

    /// Those that it has readings for.
    pub fn stations(&self) -> impl Iterator<Item = &StationId> {
        self.parts.iter().map(|part| self.station(part))
    }

    pub fn finish(&mut self) -> (Batch, Verdict) {
        (std::mem::take(&mut self.batch), std::mem::take(&mut self.verdict))
    }

    /// Encodes one station's entries, which are already grouped by quantity.
    pub(super) fn encode(&mut self, encoder: &mut Encoder, station: u32, at: Range<usize>) -> Part {
        let (entries, order) = (&self.batch.entries, &mut self.order[at.clone()]);
        let mut repeats_itself = false;
        if !encoder.gather(entries, order) {
            let key = |&position: &u32| {
                let entry = &entries[position as usize];
                (entry.quantity, entry.point.time)
            };
            order.sort_by_key(key);
            let mut distinct = order.to_vec();
            distinct.dedup_by_key(|position| key(position));
            repeats_itself = distinct.len() < order.len();
            encoder.gather(entries, &distinct);
        }

        let Encoder { codec, points, columns, times } = encoder;
        let quantities = self.batch.quantities();
        let columns = columns.iter().map(|(quantity, range)| Column {
            quantity: &quantities[*quantity as usize],
            points: &points[range.clone()],
        });
        let Encoded { bytes, blocks, tips } = &mut self.encoded;
        let (first_block, first_tip) = (blocks.len(), tips.len());
        tips.extend(columns.clone().map(Tip::of));
        shared_times(columns.clone(), times);
        for stretch in times.chunk_by(|a, b| b - a <= LONGEST_GAP) {
            let start = bytes.len();
            let extent = codec.write(bytes, stretch, columns.clone(), Effort::Quick);
            blocks.push((extent, start..bytes.len()));
        }
        let (blocks, tips) = (first_block..blocks.len(), first_tip..tips.len());
        Part { station, entries: at, blocks, tips, repeats_itself }
    }

    #[inline]
    pub(super) fn station(&self, part: &Part) -> &StationId {
        &self.batch.stations()[part.station as usize]
    }

    #[inline]
    pub(super) fn blocks(&self, part: &Part) -> impl Iterator<Item = (Extent, &[u8])> + Clone {
        let blocks = self.encoded.blocks[part.blocks.clone()].iter();
        blocks.map(|(extent, range)| (*extent, &self.encoded.bytes[range.clone()]))
    }

    #[inline]
    pub(super) fn tips(&self, part: &Part) -> &[Tip] {
        &self.encoded.tips[part.tips.clone()]
    }

    /// The first and last time of a part that has blocks.
    #[inline]
    pub(super) fn period(&self, part: &Part) -> (Millis, Millis) {
        let blocks = &self.encoded.blocks;
        (blocks[part.blocks.start].0.first, blocks[part.blocks.end - 1].0.last)
    }
}

impl Encoder {
    /// Lays the entries out as columns, and says whether time rises strictly within each.
    #[inline]
    fn gather(&mut self, entries: &[Entry], order: &[u32]) -> bool {
        self.points.clear();
        self.columns.clear();
        let (mut rising, mut quantity, mut time) = (true, u32::MAX, 0);
        let columns = &mut self.columns;
        self.points.extend(order.iter().enumerate().map(|(at, &position)| {
            let entry = &entries[position as usize];
            if entry.quantity == quantity {
                rising &= entry.point.time > time;
            } else {
                columns.last_mut().into_iter().for_each(|column| column.1.end = at);
                columns.push((entry.quantity, at..order.len()));
            }
            (quantity, time) = (entry.quantity, entry.point.time);
            entry.point
        }));
        rising
    }
}
