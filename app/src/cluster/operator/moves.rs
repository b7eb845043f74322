//! Takes one slot from shard to shard, from whichever step the catalog has recorded.

use std::time::{Duration, Instant};

use model::Slots;
use storage::{
    Catalog, Loan, Postgres, Store, Transfer,
    catalog::{Drainable, Move, Step},
};
use tokio::time::sleep;

use super::{Operator, PATIENCE, patiently, shard_named};
use crate::Result;

const NOTE_EVERY: Duration = Duration::from_secs(1);

/// If the slot has left its source, opens it on the target and changes the map.
pub async fn complete_switch(catalog: &Catalog, shards: &[Postgres], found: &Move) -> Result<bool> {
    let slots = Slots::from_iter([found.slot]);
    let has_left = shard_named(shards, &found.source)?.has_left(slots, found.id).await?;
    if has_left {
        shard_named(shards, &found.target)?.arrive(slots, found.id).await?;
        catalog.note_move(found.id, Step::Deleting, found.total_bytes).await?;
    }
    Ok(has_left)
}

/// Keeps to a number of bytes a second.
pub struct Throttle {
    rate: f64,
    last: Instant,
}

impl Throttle {
    pub fn new(rate: f64) -> Self {
        Self { rate, last: Instant::now() }
    }

    async fn pass(&mut self, bytes: u64) {
        let due = Duration::from_secs_f64(bytes as f64 / self.rate);
        sleep(due.saturating_sub(self.last.elapsed())).await;
        self.last = Instant::now();
    }
}

impl Operator {
    /// Returns once the slot has no move on record.
    pub(super) async fn finish_move(&self, slot: usize, throttle: &mut Throttle) -> Result<()> {
        loop {
            let placement = self.placement().await?;
            let Some(found) = placement.moves.iter().find(|found| found.slot == slot) else {
                return Ok(());
            };
            let is_unwanted = placement.is_drained(Drainable::Shard, &found.target);
            patiently(PATIENCE, async || self.take_step(found, is_unwanted, throttle).await)
                .await?;
        }
    }

    async fn take_step(
        &self,
        found: &Move,
        is_unwanted: bool,
        throttle: &mut Throttle,
    ) -> Result<()> {
        let (source, slots) =
            (shard_named(&self.shards, &found.source)?, Slots::from_iter([found.slot]));
        let leftover = match found.step {
            Step::Deleting => Some(source),
            _ if complete_switch(&self.catalog, &self.shards, found).await? => return Ok(()),
            // A target that is gone for good keeps what it has.
            _ if (is_unwanted || !source.may_leave(slots, found.id).await?)
                && source.keep(slots, found.id).await? =>
            {
                shard_named(&self.shards, &found.target)
                    .ok()
                    .filter(|target| target.primary_rack().is_some())
            }
            _ => return self.copy_and_switch(found, throttle).await,
        };
        if let Some(shard) = leftover {
            self.tell(found, "deleting the spare copy");
            shard.purge(slots, found.id, async |bytes| throttle.pass(bytes).await).await?;
        }
        Ok(self.catalog.end_move(found.id).await?)
    }

    fn tell(&self, Move { slot, source, target, .. }: &Move, step: &str) {
        self.progress.step(&format!("slot {slot}, {source} to {target}: {step}"));
    }

    async fn copy_and_switch(&self, found: &Move, throttle: &mut Throttle) -> Result<()> {
        let (source, target) =
            (shard_named(&self.shards, &found.source)?, shard_named(&self.shards, &found.target)?);
        let (store, slots) = (Store::Postgres(source.clone()), Slots::from_iter([found.slot]));
        self.tell(found, "copying");
        let mut transfer = Transfer::begin(&store, target, slots, found.id).await?;
        let (mut noted, mut unnoted) = (Instant::now(), 0);
        let mut pace = async |bytes, is_copied: bool| {
            throttle.pass(bytes).await;
            let copied = if is_copied { bytes } else { 0 };
            self.progress.advance(copied);
            unnoted += copied;
            if noted.elapsed() > NOTE_EVERY
                && self.catalog.note_move(found.id, Step::Copying, unnoted).await.is_ok()
            {
                (noted, unnoted) = (Instant::now(), 0);
            }
        };
        // The second round takes what came during the first, which keeps the pause short.
        for _ in 0..2 {
            transfer.copy(async |bytes| pace(bytes, true).await).await?;
            transfer.read_back(async |bytes| pace(bytes, false).await).await?;
        }

        self.catalog.note_move(found.id, Step::Switching, unnoted).await?;
        self.tell(found, "switching");
        let loan = Loan::take(source, found.slot).await?;
        transfer.finish(&loan.shard).await?;
        loan.leave(found.id).await?;
        complete_switch(&self.catalog, &self.shards, found).await.map(drop)
    }
}
