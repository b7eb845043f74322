//! Moves slots to another shard while they are in use.
//!
//! 1. [`Transfer::begin`] marks them *away* on the target, and [`Transfer::copy`] brings the chunks over.
//! 2. [`Loan`] takes them from their owner for a moment, and seals them.
//! 3. [`Transfer::finish`] copies the rest, and checks all of it.
//! 4. [`Loan::leave`] marks them away on the source. Only from here on is there no way back.
//! 5. [`Postgres::arrive`] opens them on the target, and [`Postgres::purge`] empties the source.
//!
//! So a slot is never open on two shards. Any step may be repeated, and each checks the move's id or
//! an epoch, so that a mover that was paused can spoil nothing.

mod fences;
pub(crate) mod rows;

use std::collections::HashSet;

pub use fences::Loan;
use model::Slots;
use rows::{Chunk, Listed};

use super::{Shard, Store, slots::Hold, verify::each_column};
use crate::{Damage, Postgres, Result, database::Database};

/// For one transaction.
const BYTES_AT_ONCE: i64 = 1 << 20;

#[derive(Debug)]
pub struct Transfer {
    source: Database,
    target: Database,
    /// On the target.
    hold: Hold,
    /// The target's chunks up to this id have been read back.
    checked_through: i64,
}

/// Runs of chunks that are small enough to be in memory together.
fn batches(mut chunks: &[Listed]) -> impl Iterator<Item = &[Listed]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fits = |chunk: &&Listed| {
            bytes += chunk.content.bytes;
            bytes - chunk.content.bytes < BYTES_AT_ONCE
        };
        let count = chunks.iter().take_while(fits).count();
        chunks.split_off(..count).filter(|batch| !batch.is_empty())
    })
}

/// Those of `chunks` that `others` has no equal of.
fn not_among(chunks: &[Listed], others: &[Listed]) -> Vec<Listed> {
    let mut others: HashSet<_> = others.iter().map(|other| &other.content).collect();
    chunks.iter().filter(|chunk| !others.remove(&chunk.content)).cloned().collect()
}

fn bytes_in(chunks: &[Listed]) -> u64 {
    chunks.iter().map(|chunk| chunk.content.bytes as u64).sum()
}

impl Transfer {
    /// Refuses a target that is serving readings of these slots.
    pub async fn begin(source: &Store, target: &Postgres, slots: Slots, id: i64) -> Result<Self> {
        let (source, target) = (source.database().await?, Database::Shard(target.primary()?));
        let hold = fences::hold_away(&target, slots, id).await?;
        Ok(Self { source, target, hold, checked_through: 0 })
    }

    /// Makes the target's stations and chunks equal to the source's, and tells `pace` of each lot of
    /// bytes. Returns whether anything differed.
    pub async fn copy(&self, mut pace: impl AsyncFnMut(u64)) -> Result<bool> {
        let (mut after, mut differed) = (String::new(), false);
        loop {
            let stations = rows::stations(&self.source, self.hold.slots, &after).await?;
            let Some(last) = stations.last() else { return Ok(differed) };
            // First, so that no chunk is ever without the row that it is found by.
            if rows::stations(&self.target, self.hold.slots, &after).await? != stations {
                differed = true;
                rows::save_stations(&self.target, self.hold, &stations).await?;
            }
            let wanted = rows::list(&self.source, &stations).await?;
            let there = rows::list(&self.target, &stations).await?;
            let (missing, replaced) = (not_among(&wanted, &there), not_among(&there, &wanted));
            differed |= !missing.is_empty() || !replaced.is_empty();
            for batch in batches(&replaced) {
                rows::delete(&self.target, self.hold, batch).await?;
            }
            for batch in batches(&missing) {
                // One that a seal has replaced meanwhile is left out, and a later pass sees to it.
                let chunks = rows::load(&self.source, batch).await?;
                chunks.iter().try_for_each(Chunk::check)?;
                rows::save(&self.target, self.hold, &chunks).await?;
                pace(bytes_in(batch)).await;
            }
            after = last.0.clone();
        }
    }

    /// Decodes those of the target's chunks that no earlier call has, and counts their readings.
    pub async fn read_back(&mut self, mut pace: impl AsyncFnMut(u64)) -> Result<usize> {
        let (mut after, mut readings, mut newest) = (String::new(), 0, self.checked_through);
        loop {
            let stations = rows::stations(&self.target, self.hold.slots, &after).await?;
            let Some(last) = stations.last() else { break };
            let mut listed = rows::list(&self.target, &stations).await?;
            listed.retain(|chunk| chunk.id > self.checked_through);
            for batch in batches(&listed) {
                for chunk in rows::load(&self.target, batch).await? {
                    chunk.check()?;
                    let count =
                        |column: crate::codec::block::Column| readings += column.points.len();
                    each_column(&chunk.station, &chunk.data(), count)?;
                }
                pace(bytes_in(batch)).await;
            }
            newest = listed.iter().map(|chunk| chunk.id).fold(newest, i64::max);
            after = last.0.clone();
        }
        self.checked_through = newest;
        Ok(readings)
    }

    /// `sealed` holds the slots on the source, and has nothing in its head. Returns how many readings
    /// it read back.
    pub async fn finish(&mut self, sealed: &Shard) -> Result<usize> {
        if self.copy(async |_| ()).await? && self.copy(async |_| ()).await? {
            // Unless the owner has taken them back, nothing can have changed.
            sealed.check_hold().await?;
            return Err(Damage::new("the copy", "it differs from its source").into());
        }
        let readings = self.read_back(async |_| ()).await?;
        fences::continue_sequence(&self.target, self.hold, sealed).await?;
        Ok(readings)
    }
}

impl Store {
    /// Of the slots' stations and chunks.
    pub async fn bytes_of(&self, slots: Slots) -> Result<u64> {
        let (database, mut after, mut bytes) = (self.database().await?, String::new(), 0);
        loop {
            let stations = rows::stations(&database, slots, &after).await?;
            let Some(last) = stations.last() else { return Ok(bytes) };
            bytes += rows::bytes_of(&database, &stations).await?;
            after = last.0.clone();
        }
    }
}

impl Postgres {
    /// Deletes slots that have left with this move, or that it failed to bring.
    pub async fn purge(&self, slots: Slots, id: i64, mut pace: impl AsyncFnMut(u64)) -> Result<()> {
        let database = Database::Shard(self.primary()?);
        let hold = fences::hold_away(&database, slots, id).await?;
        loop {
            let stations = rows::stations(&database, slots, "").await?;
            if stations.is_empty() {
                return Ok(());
            }
            for batch in batches(&rows::list(&database, &stations).await?) {
                rows::delete(&database, hold, batch).await?;
                pace(bytes_in(batch)).await;
            }
            rows::delete_stations(&database, hold, &stations).await?;
        }
    }
}
