//! Takes out readings that were filed by mistake or are too old, which frees their identities.
//!
//! Each station's chunks and its list of series change in one transaction.

use std::{
    ops::{Bound, Range},
    time::{Duration, Instant},
};

use model::{Millis, Point, Quantity, Slots, SourceId, StationId};
use serde::{Deserialize, Serialize};

use super::{
    Sealing, Shard,
    chunk::{Blob, NewChunk},
    plan::{Origin, Piece},
    search,
    sql::{self, Replacement},
    state::{Saved, Tip},
};
use crate::{
    Damage, Result,
    codec::block::{Codec, Column, Table, shared_times},
};

const CHUNKS_AT_ONCE: usize = 64;
/// One call does no more, so that it answers in time and lets seals through.
const STINT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Retraction {
    /// All that an import stored.
    Source(SourceId),
    /// Just these of one station, each series in time order. One that another source has stored
    /// in such a reading's place stays.
    Readings(StationId, Vec<(Quantity, Vec<(Millis, SourceId)>)>),
    /// All that is older than the site keeps.
    Before(Millis),
}

impl Retraction {
    fn bears_on(&self, station: &StationId) -> bool {
        !matches!(self, Self::Readings(own, _) if own != station)
    }

    fn spare(&self, column: Column) -> Vec<Point> {
        let points = column.points.iter().copied();
        match self {
            Self::Source(source) => points.filter(|point| point.source != *source).collect(),
            Self::Before(time) => points.filter(|point| point.time >= *time).collect(),
            Self::Readings(_, series) => {
                let own = series.iter().find(|own| own.0 == *column.quantity);
                let listed = own.map_or(&[][..], |own| &own.1);
                let is_listed = |point: &Point| {
                    let at = listed.binary_search_by_key(&point.time, |own| own.0);
                    at.is_ok_and(|at| listed[at].1 == point.source)
                };
                points.filter(|point| !is_listed(point)).collect()
            }
        }
    }
}

/// What is left of a station, as its chunks are gone through.
#[derive(Default)]
struct Remains {
    saved: Saved,
    replaced: Vec<i64>,
    chunks: Vec<NewChunk>,
    retracted: u64,
    /// The first and last time of each chunk that has lost some.
    touched: Vec<(Millis, Millis)>,
}

impl Remains {
    fn take_in(
        &mut self,
        codec: &mut Codec,
        station: &StationId,
        (id, chunk): (i64, &Blob),
        table: &Table,
        what: &Retraction,
    ) {
        let kept = Vec::from_iter(table.columns().map(|column| what.spare(column)));
        let columns = table.columns().zip(&kept).map(|(old, points)| Column { points, ..old });
        let (columns, mut times) =
            (Vec::from_iter(columns.filter(|own| !own.points.is_empty())), Vec::new());
        shared_times(columns.iter().copied(), &mut times);
        columns.iter().for_each(|&column| self.saved.take_in_sealed(column));
        let gone = table.point_count() - kept.iter().map(Vec::len).sum::<usize>();
        if gone > 0 {
            self.retracted += gone as u64;
            self.replaced.push(id);
            self.touched.push((chunk.first, chunk.last));
            self.chunks.extend(
                (!times.is_empty()).then(|| NewChunk::new(codec, station, &times, &columns)),
            );
        }
        let largest = self.chunks.last().map_or(0, |chunk| chunk.data.len()).max(chunk.bytes.len());
        times.last().inspect(|&&last| self.saved.note_chunk(last, largest));
    }
}

impl Shard {
    /// Goes through the stations of `slots` that come after `after`. Returns how many readings it took
    /// out and, unless it is done, the last station that it went through.
    ///
    /// This computes between its waits, and must not be cancelled: give it a thread of its own.
    pub async fn retract(
        &self,
        what: &Retraction,
        period: Range<Millis>,
        slots: Slots,
        mut after: Option<StationId>,
    ) -> Result<(u64, Option<StationId>)> {
        if after.is_none() && self.backlog().has_commits {
            self.seal(Sealing::Routine).await?;
        }
        let (_no_seal, began, mut retracted) = (self.sealing.lock().await, Instant::now(), 0);
        while began.elapsed() < STINT {
            let next = {
                let (state, start) =
                    (self.state(), after.as_ref().map_or(Bound::Unbounded, Bound::Excluded));
                let mut rest = state.in_order.range::<StationId, _>((start, Bound::Unbounded));
                rest.find(|(id, _)| slots.holds(id.as_str()) && what.bears_on(id))
                    .map(|(id, &number)| (id.clone(), number))
            };
            let Some((station, number)) = next else { return Ok((retracted, None)) };
            let all =
                search::list_chunks(&self.database, &[(station.as_str(), Millis::MIN)]).await?;
            let all = Vec::from_iter(all.into_iter().map(|(_, piece)| piece));
            let is_near =
                |own: &Piece| own.extent.first < period.end && own.extent.last >= period.start;
            let near = Vec::from_iter(all.iter().copied().filter(is_near));
            let mut remains = self.without(what, &station, &near).await?;
            if remains.retracted > 0 && near.len() < all.len() {
                remains = self.without(what, &station, &all).await?;
            }
            if remains.retracted > 0 {
                retracted += remains.retracted;
                self.keep(number, &station, remains).await?;
            }
            after = Some(station);
        }
        Ok((retracted, after))
    }

    async fn without(
        &self,
        what: &Retraction,
        station: &StationId,
        pieces: &[Piece],
    ) -> Result<Remains> {
        let (mut remains, mut codec, mut table) =
            (Remains::default(), Codec::default(), Table::default());
        let id = |piece: &Piece| if let Origin::Chunk(id) = piece.origin { Some(id) } else { None };
        for ids in Vec::from_iter(pieces.iter().filter_map(id)).chunks(CHUNKS_AT_ONCE) {
            let chunks = sql::load_chunks(&self.database, ids).await?;
            for id in ids {
                // Only another owner could have replaced it.
                let chunk = chunks.get(id).ok_or(crate::Error::Fenced)?;
                let read = codec
                    .open(chunk.open(station.as_str())?)
                    .and_then(|block| block.read_all(&mut table).map(drop));
                read.map_err(|cause| chunk.damage(station.as_str(), cause))?;
                remains.take_in(&mut codec, station, (*id, chunk), &table, what);
            }
        }
        Ok(remains)
    }

    async fn keep(
        &self,
        number: usize,
        station: &StationId,
        Remains { mut saved, replaced, chunks, touched, .. }: Remains,
    ) -> Result<()> {
        let _no_commit = self.committing.lock().await;
        let (head, mut tips) = (self.state().stations[number].head.clone(), Vec::new());
        let (mut codec, mut table) = (Codec::default(), Table::default());
        for (extent, block) in head.blocks() {
            let read = codec.open(block).and_then(|block| block.read_all(&mut table).map(drop));
            read.map_err(|cause| {
                Damage::readings(station.as_str(), extent.first, extent.last, cause)
            })?;
            tips.extend(table.columns().map(Tip::of));
        }
        saved.sealed_through = self.state().stations[number].saved.sealed_through;
        saved.history = self.state().stations[number].saved.history.clone();
        // It has no number of its own, so it counts as part of the next commit.
        touched.iter().for_each(|own| saved.history.note(self.sequence() + 1, own.0, own.1));
        let replacement =
            Replacement { station, saved: &saved, replaced: &replaced, chunks: &chunks };
        sql::save_sealed(&self.database, self.hold, &[replacement])
            .await
            .inspect_err(|error| self.note(error))?;
        let mut state = self.state_mut();
        state.series_count =
            state.series_count + saved.tips.len() - state.stations[number].saved.tips.len();
        state.stations[number].saved = saved;
        state.learn(number, &tips);
        Ok(())
    }
}
