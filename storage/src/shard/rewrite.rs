//! Merges a run of blocks and chunks into new chunks. It sweeps forward in time and lets go of each
//! chunk as it fills, so memory does not grow with the length of the run.

use model::{Millis, Point, StationId};

use super::{chunk::NewChunk, plan::FULL, state::Saved};
use crate::codec::{
    Decoded,
    block::{Codec, Column, Extent, shared_times},
};

/// Puts overlapping stretches of points in order, and drops the second copy of any, or an imported one.
#[inline]
pub fn settle(points: &mut Vec<Point>) {
    if !points.is_sorted_by(|a, b| a.time < b.time) {
        points.sort_by_key(|point| (point.time, point.source.is_import()));
        points.dedup_by_key(|point| point.time);
    }
}

/// One series' points that are not yet in a new chunk.
#[derive(Debug, Default)]
struct Pending {
    points: Vec<Point>,
    /// The last time in the run's old chunks, and in its new ones, for the tally of gaps.
    old_end: Option<Millis>,
    new_end: Option<Millis>,
}

/// Holds the buffers, which serve one run after another.
#[derive(Debug, Default)]
pub struct Rewriter {
    codec: Codec,
    /// In the order of the station's series.
    pending: Vec<Pending>,
    times: Vec<Millis>,
    weight: u64,
}

/// The station that is being rewritten.
pub struct Target<'a> {
    pub station: &'a StationId,
    pub saved: &'a mut Saved,
    pub chunks: &'a mut Vec<NewChunk>,
}

impl Rewriter {
    /// Takes the run's next piece. Pieces come in the order of their first times.
    pub fn add(
        &mut self,
        to: &mut Target,
        extent: Extent,
        block: &[u8],
        sealed: bool,
    ) -> Decoded<()> {
        if self.weight >= 2 * FULL {
            self.emit(to, Some(extent.first));
        }
        if self.pending.len() < to.saved.tips.len() {
            self.pending.resize_with(to.saved.tips.len(), Pending::default);
        }
        let mut block = self.codec.open(block)?;
        for (guess, column) in block.columns().enumerate() {
            let (quantity, column) = column?;
            let at = to.saved.position(&quantity, guess);
            let at = at.map_err(|_| model::envelope::Unreadable::Malformed)?;
            let pending = &mut self.pending[at];
            let start = pending.points.len();
            block.decode(&quantity, column, &mut pending.points)?;
            if sealed {
                to.saved.paces[at].remove(&mut pending.old_end, &pending.points[start..]);
            }
        }
        self.weight += u64::from(extent.weight);
        Ok(())
    }

    pub fn finish(&mut self, to: &mut Target) {
        self.emit(to, None);
        self.pending
            .iter_mut()
            .for_each(|pending| (pending.old_end, pending.new_end) = (None, None));
    }

    /// Makes chunks of everything, or, when more is to come from `next` on, full chunks of what
    /// lies before that.
    fn emit(&mut self, to: &mut Target, next: Option<Millis>) {
        self.pending.iter_mut().for_each(|pending| settle(&mut pending.points));
        let columns: Vec<Column> = (to.saved.tips.iter().zip(&self.pending))
            .map(|(tip, pending)| Column { quantity: &tip.quantity, points: &pending.points })
            .collect();
        shared_times(columns.iter().copied(), &mut self.times);
        if self.times.is_empty() {
            return;
        }
        let (rows, points) = (self.times.len(), columns.iter().map(|c| c.points.len()).sum());
        let weight = u64::from(Extent::of(&self.times, points).weight);
        let (ready, chunk_rows) = match next {
            None => (rows, rows.div_ceil(weight.div_ceil(FULL) as usize)),
            Some(next) => {
                let chunk_rows = (rows as u64 * FULL / weight).max(1) as usize;
                let ready = self.times.partition_point(|&time| time < next);
                (ready - ready % chunk_rows, chunk_rows)
            }
        };
        for times in self.times[..ready].chunks(chunk_rows) {
            to.chunks.push(NewChunk::new(&mut self.codec, to.station, times, &columns));
        }
        // If nothing was ready, wait for as much again before sorting it all once more.
        self.weight = (weight * (rows - ready) as u64 / rows as u64).min(FULL);
        if let Some(&last) = self.times[..ready].last() {
            for chunk in to.chunks.iter() {
                to.saved.note_chunk(chunk.extent.last, chunk.data.len());
            }
            self.release(to.saved, last);
        }
    }

    /// Drops the points up to `last`, which are now in new chunks.
    fn release(&mut self, saved: &mut Saved, last: Millis) {
        for (pace, pending) in saved.paces.iter_mut().zip(&mut self.pending) {
            let done = pending.points.partition_point(|point| point.time <= last);
            pace.add(&mut pending.new_end, &pending.points[..done]);
            pending.points.drain(..done);
        }
    }
}
