//! Deals the slots out evenly by weight, and moves as few as it can. The hands are nodes for the
//! master, and shards for the balancer.

use std::cmp::Reverse;

use model::{SLOTS, Slots};

/// The mean weight. A finer scale would move slots for gains that nobody notices.
const USUAL_WEIGHT: f64 = 32.0;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Hand {
    pub owned: Slots,
    /// Those that it may not own.
    pub barred: Slots,
    /// Those that it had better own.
    pub near: Slots,
}

/// Each slot's weight, for what has been measured of it.
pub fn weights_for(amounts: &[u64]) -> Vec<u32> {
    let unit = amounts.iter().sum::<u64>().max(1) as f64 / SLOTS as f64 / USUAL_WEIGHT;
    amounts.iter().map(|&amount| ((amount as f64 / unit).round() as u32).max(1)).collect()
}

struct Dealer<'a> {
    weights: &'a [u32],
    shards: &'a [Slots],
}

fn pass(hands: &mut [Hand], slot: usize, to: usize) {
    let slot = Slots::from_iter([slot]);
    hands.iter_mut().for_each(|hand| hand.owned = hand.owned - slot);
    hands[to].owned = hands[to].owned | slot;
}

impl Dealer<'_> {
    fn weight(&self, slot: usize) -> i64 {
        self.weights.get(slot).map_or(1, |&weight| weight.into())
    }

    fn load(&self, hand: &Hand) -> i64 {
        hand.owned.iter().map(|slot| self.weight(slot)).sum()
    }

    fn heaviest(&self, hands: &[Hand]) -> i64 {
        hands.iter().map(|hand| self.load(hand)).max().unwrap_or(0)
    }

    /// A write costs a commit for each shard that a node has slots of, so these are kept together.
    fn affinity(&self, hand: &Hand, slot: usize) -> isize {
        let shard = self.shards.iter().find(|shard| shard.contains(slot));
        let together = (hand.owned & shard.copied().unwrap_or_default()).len();
        (together + usize::from(hand.near.contains(slot)) * SLOTS) as isize
    }

    fn give_out(&self, hands: &mut [Hand]) {
        let mut free =
            Vec::from_iter(hands.iter().fold(Slots::ALL, |free, hand| free - hand.owned).iter());
        let open = |hands: &[Hand], free: &[usize]| {
            let choices = free.iter().flat_map(|&slot| (0..hands.len()).map(move |to| (slot, to)));
            choices.filter(|&(slot, to)| !hands[to].barred.contains(slot)).min_by_key(
                |&(slot, to)| {
                    let hand = &hands[to];
                    (
                        Reverse(self.weight(slot)),
                        self.load(hand),
                        Reverse(self.affinity(hand, slot)),
                    )
                },
            )
        };
        while let Some((slot, to)) = open(hands, &free) {
            free.retain(|&other| other != slot);
            pass(hands, slot, to);
        }
    }

    /// Passes one slot at a time to a lighter hand, for as long as that narrows the gap.
    fn settle(&self, hands: &mut [Hand], pinned: Slots) {
        loop {
            let loads = Vec::from_iter(hands.iter().map(|hand| self.load(hand)));
            let mut best = None;
            for (giver, load) in hands.iter().zip(&loads) {
                for (to, taker) in hands.iter().enumerate() {
                    for slot in (giver.owned - taker.barred - pinned).iter() {
                        let gain = self.weight(slot) * (load - loads[to] - self.weight(slot));
                        if gain > 0 {
                            let affinity = self.affinity(taker, slot) - self.affinity(giver, slot);
                            best = best.max(Some((gain, affinity, slot, to)));
                        }
                    }
                }
            }
            let Some((.., slot, to)) = best else { return };
            pass(hands, slot, to);
        }
    }

    /// A hand of only heavy slots can pass one on if the taker then sheds light ones.
    fn relieve(&self, hands: &[Hand]) -> Option<Vec<Hand>> {
        let (most, total) =
            (self.heaviest(hands), hands.iter().map(|hand| self.load(hand)).sum::<i64>());
        let takers = Vec::from_iter((0..hands.len()).filter(|&to| hands[to].barred != Slots::ALL));
        let giver = hands.iter().find(|hand| self.load(hand) == most)?;
        let slot = giver.owned.iter().min_by_key(|&slot| self.weight(slot))?;
        let is_uneven = 20 * most * takers.len() as i64 > 21 * total && self.weight(slot) > 1;
        let tries = takers.into_iter().filter(|&to| is_uneven && !hands[to].barred.contains(slot));
        let outcomes = tries.map(|to| {
            let mut hands = hands.to_vec();
            pass(&mut hands, slot, to);
            self.settle(&mut hands, Slots::from_iter([slot]));
            self.settle(&mut hands, Slots::NONE);
            hands
        });
        let spread = |hands: &[Hand]| hands.iter().map(|hand| self.load(hand).pow(2)).sum::<i64>();
        let best = outcomes.min_by_key(|outcome| spread(outcome))?;
        (spread(&best) < spread(hands)).then_some(best)
    }
}

/// `shards` hold the slots of each shard. A slot with no weight weighs 1.
pub fn deal(hands: &mut [Hand], weights: &[u32], shards: &[Slots]) {
    let dealer = Dealer { weights, shards };
    hands.iter_mut().for_each(|hand| hand.owned = hand.owned - hand.barred);
    dealer.give_out(hands);
    dealer.settle(hands, Slots::NONE);
    while let Some(better) = dealer.relieve(hands) {
        hands.copy_from_slice(&better);
    }
}

/// Deals afresh, a shard at a time, if that is as even and leaves the hands with parts of fewer
/// shards. It moves many slots.
pub fn gather(hands: &mut [Hand], weights: &[u32], shards: &[Slots]) {
    let dealer = Dealer { weights, shards };
    let total: i64 = hands.iter().map(|hand| dealer.load(hand)).sum();
    let mut fresh = Vec::from_iter(hands.iter().map(|hand| Hand { owned: Slots::NONE, ..*hand }));
    let (mut waiting, mut taker, mut dealt) = (Vec::from_iter(0..hands.len()), None, 0);
    for slot in shards.iter().flat_map(|shard| shard.iter()) {
        let share = total * (hands.len() - waiting.len()) as i64 / hands.len().max(1) as i64;
        if let Some(next) =
            (0..waiting.len()).max_by_key(|&at| dealer.affinity(&hands[waiting[at]], slot))
            && (taker.is_none() || dealt + dealer.weight(slot) / 2 >= share)
        {
            taker = Some(waiting.remove(next));
        }
        taker.inspect(|&taker| pass(&mut fresh, slot, taker));
        dealt += dealer.weight(slot);
    }
    deal(&mut fresh, weights, shards);
    if parts(&fresh, shards) < parts(hands, shards)
        && 100 * dealer.heaviest(&fresh) <= 103 * dealer.heaviest(hands)
    {
        hands.copy_from_slice(&fresh);
    }
}

/// How many commits a write to every slot takes.
fn parts(hands: &[Hand], shards: &[Slots]) -> usize {
    hands
        .iter()
        .flat_map(|hand| shards.iter().filter(|shard| !(hand.owned & **shard).is_empty()))
        .count()
}

#[cfg(test)]
mod tests;
