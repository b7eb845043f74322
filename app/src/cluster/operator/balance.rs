//! Decides what to move, so that disk is even between shards and load between nodes.

use cluster::{Hand, Master, View, deal, weights_for};
use model::{SLOTS, Slots, quoted, size};
use storage::{
    Store,
    catalog::{Drainable, Placement},
};

use super::{Operator, PATIENCE, moves::Throttle, patiently, shard_named};
use crate::{Error, Result};

/// Nothing moves until the fullest has this many times the mean.
const UNEVEN: f64 = 1.1;

#[derive(Debug, Clone, Copy)]
pub struct Balancing {
    /// Only says what it would do.
    pub is_dry_run: bool,
    pub bytes_a_second: f64,
}

fn sum(amounts: &[u64], slots: Slots) -> u64 {
    slots.iter().map(|slot| amounts[slot]).sum()
}

/// How many times the mean the largest share is.
fn unevenness(amounts: &[u64], shares: impl Iterator<Item = Slots> + Clone) -> f64 {
    let most = shares.clone().map(|slots| sum(amounts, slots)).max().unwrap_or(0);
    most as f64 * shares.count() as f64 / sum(amounts, Slots::ALL).max(1) as f64
}

impl Operator {
    pub async fn balance(&self, how: Balancing) -> Result<()> {
        let work = async {
            self.balance_disk(how, None).await?;
            self.balance_load(how).await
        };
        if how.is_dry_run { work.await } else { self.locked(work).await }
    }

    /// Returns once other shards store all its slots.
    pub async fn drain_shard(&self, name: &str, how: Balancing) -> Result<()> {
        let placement = self.placement().await?;
        shard_named(&self.shards, name)?;
        let mut others =
            self.shards.iter().map(|shard| shard.name()).filter(|other| *other != name);
        if others.all(|other| placement.is_drained(Drainable::Shard, other)) {
            return Err(Error::Invalid("no other shard could take its slots".into()));
        }
        let work = async {
            self.set_drained(Drainable::Shard, name, true).await?;
            self.balance_disk(how, None).await
        };
        if how.is_dry_run {
            self.balance_disk(how, Some(name)).await
        } else {
            self.locked(work).await
        }
    }

    async fn balance_disk(&self, how: Balancing, as_if_drained: Option<&str>) -> Result<()> {
        let mut throttle = Throttle::new(how.bytes_a_second);
        for found in self.placement().await?.moves {
            let (slot, source, target) = (found.slot, &found.source, &found.target);
            self.progress
                .say(&format!("Slot {slot} was left on its way from {source} to {target}."));
            if !how.is_dry_run {
                self.progress.begin(found.total_bytes - found.copied_bytes);
                self.finish_move(slot, &mut throttle).await?;
            }
        }
        let mut placement = self.placement().await?;
        placement.drained.extend(as_if_drained.map(|name| (Drainable::Shard, name.into())));
        if !how.is_dry_run {
            self.check_is_open(&placement).await?;
        }
        let sizes = self.sizes(&placement).await?;
        let moves = self.plan_moves(&placement, &sizes);
        for target in moves.iter().map(|planned| planned.1) {
            if let Some(node) = self
                .view()
                .await?
                .members
                .iter()
                .find(|node| !node.shards.iter().any(|own| own == target))
            {
                let (node, target) = (&node.id, quoted(target));
                return Err(Error::Invalid(format!(
                    "{node} does not know the shard {target}; list it in that node's file, and restart it"
                )));
            }
        }
        let bytes = moves.iter().map(|planned| sizes[planned.0]).sum();
        let verb = if how.is_dry_run { "Would move" } else { "Moving" };
        self.progress.say(&match moves.len() {
            0 => "Disk is as even as it can be.".into(),
            count => format!("{verb} {count} slots, with {}.", size(bytes)),
        });
        if how.is_dry_run || moves.is_empty() {
            return Ok(());
        }
        self.progress.begin(bytes);
        for (slot, target) in moves {
            let entry = self.did("moved a slot", format!("{slot} to shard {target}"));
            let begin =
                async || Ok(self.catalog.begin_move(slot, target, sizes[slot], &entry).await?);
            patiently(PATIENCE, begin).await?;
            self.finish_move(slot, &mut throttle).await?;
        }
        self.settled(|_| None).await.map(drop)
    }

    async fn check_is_open(&self, placement: &Placement) -> Result<()> {
        for shard in &self.shards {
            let slots = placement.slots_in(shard.name());
            let is_open = async || Ok(shard.may_leave(slots, i64::MAX).await?);
            if !slots.is_empty() && !patiently(PATIENCE, is_open).await? {
                return Err(Error::Invalid(
                    "the slots are closed; run `airshed cluster adopt` again first".into(),
                ));
            }
        }
        Ok(())
    }

    async fn sizes(&self, placement: &Placement) -> Result<Vec<u64>> {
        let mut sizes = Vec::new();
        for (slot, (shard, _)) in placement.slots.iter().enumerate() {
            let store = Store::Postgres(shard_named(&self.shards, shard)?.clone());
            let measure = async || Ok(store.bytes_of(Slots::from_iter([slot])).await?);
            sizes.push(patiently(PATIENCE, measure).await?);
        }
        Ok(sizes)
    }

    /// Each slot that is to move, and its target.
    fn plan_moves(&self, placement: &Placement, sizes: &[u64]) -> Vec<(usize, &str)> {
        let before = Vec::from_iter(self.shards.iter().map(|shard| {
            let is_drained = placement.is_drained(Drainable::Shard, shard.name());
            let barred = if is_drained { Slots::ALL } else { Slots::NONE };
            Hand { owned: placement.slots_in(shard.name()), barred, near: Slots::NONE }
        }));
        let in_use = before.iter().filter(|hand| hand.barred.is_empty()).map(|hand| hand.owned);
        let mut after = before.clone();
        if before.iter().any(|hand| hand.owned.is_empty() == hand.barred.is_empty())
            || unevenness(sizes, in_use) > UNEVEN
        {
            deal(&mut after, &weights_for(sizes), &[]);
        }
        let mut moves = Vec::new();
        for ((shard, before), after) in self.shards.iter().zip(before).zip(after) {
            self.compare(
                &format!("Shard {}", shard.name()),
                [before.owned, after.owned],
                |slots| size(sum(sizes, slots)),
            );
            moves.extend((after.owned - before.owned).iter().map(|slot| (slot, shard.name())));
        }
        moves
    }

    fn compare(&self, name: &str, [before, after]: [Slots; 2], amount: impl Fn(Slots) -> String) {
        let share = |slots: Slots| format!("{} slots, {}", slots.len(), amount(slots));
        let change = if before == after { String::new() } else { format!(" -> {}", share(after)) };
        self.progress.say(&format!("{name}: {}{change}", share(before)));
    }

    /// The master deals by the weights, so it also keeps the load even when nodes come and go.
    async fn balance_load(&self, how: Balancing) -> Result<()> {
        let before = self.settled(|_| None).await?;
        let loads = Vec::from_iter((0..SLOTS).map(|slot| before.load_of(Slots::from_iter([slot]))));
        let ratio = |view: &View| {
            unevenness(&loads, view.takers().map(|node| view.assignment.slots_of(&node.id)))
        };
        let mut after = before.clone();
        after.layout.weights = weights_for(&loads);
        let mut master = Master::default();
        master.next(&before);
        after.assignment = master.next(&after).unwrap_or(after.assignment.clone());
        let is_better = ratio(&before) > UNEVEN && ratio(&after) < ratio(&before);
        if !is_better {
            after = before.clone();
        } else if !how.is_dry_run {
            let (weights, entry) = (&after.layout.weights, self.did("weighed the slots", ""));
            patiently(PATIENCE, async || Ok(self.catalog.set_weights(weights, &entry).await?))
                .await?;
            let is_due = |view: &View| Master::default().next(view).is_some();
            after = self
                .settled(|view| is_due(view).then(|| "the master has yet to deal".into()))
                .await?;
        }
        for node in before.takers() {
            let shares = [&before, &after].map(|view| view.assignment.slots_of(&node.id));
            let load = |slots| format!("{} readings a minute", sum(&loads, slots));
            self.compare(&format!("Node {}", node.id), shares, load);
        }
        let (old, new) = (ratio(&before), ratio(&after));
        self.progress.say(&match (is_better, how.is_dry_run) {
            _ if old == 0.0 => "No readings are coming in.".into(),
            (false, _) => format!("The busiest node has {old:.2} times the mean load."),
            (_, true) => format!(
                "The busiest node would have {new:.2} times the mean load, down from {old:.2}."
            ),
            _ => format!("The busiest node has {new:.2} times the mean load, down from {old:.2}."),
        });
        Ok(())
    }
}
