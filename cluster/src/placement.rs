//! Deals the slots out evenly, and moves as few as it can.

use model::{SLOTS, Slots};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hand {
    pub owned: Slots,
    /// Those that it may not own.
    pub barred: Slots,
}

/// `shards` hold the slots of each shard. Where it has a choice, it spreads a shard over the nodes.
pub fn deal(hands: &mut [Hand], shards: &[Slots]) {
    let shard_of =
        |slot| shards.iter().copied().find(|shard| shard.contains(slot)).unwrap_or_default();
    let share = |hand: &Hand, slot| (hand.owned & shard_of(slot)).len() as isize;
    hands.iter_mut().for_each(|hand| hand.owned = hand.owned - hand.barred);
    for slot in 0..SLOTS {
        let is_owned = hands.iter().any(|hand| hand.owned.contains(slot));
        let takers = hands.iter_mut().filter(|hand| !is_owned && !hand.barred.contains(slot));
        if let Some(taker) = takers.min_by_key(|hand| (hand.owned.len(), share(hand, slot))) {
            taker.owned = taker.owned | Slots::from_iter([slot]);
        }
    }
    loop {
        let pairs = (0..hands.len()).flat_map(|from| (0..hands.len()).map(move |to| (from, to)));
        let moves = pairs.flat_map(|(from, to)| {
            let (giver, taker) = (hands[from], hands[to]);
            let excess = giver.owned.len().saturating_sub(taker.owned.len());
            let movable = if excess > 1 { giver.owned - taker.barred } else { Slots::NONE };
            movable.iter().map(move |slot| {
                (excess, share(&giver, slot) - share(&taker, slot), slot, from, to)
            })
        });
        let Some((.., slot, from, to)) = moves.max() else { return };
        let slot = Slots::from_iter([slot]);
        (hands[from].owned, hands[to].owned) = (hands[from].owned - slot, hands[to].owned | slot);
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    const SHARDS: [Slots; 2] = [Slots(0x5555_5555_5555_5555), Slots(0xAAAA_AAAA_AAAA_AAAA)];

    #[test]
    fn a_node_that_cannot_reach_a_shard_takes_more_of_the_other() {
        let mut hands = [Hand { owned: Slots::NONE, barred: Slots::NONE }; 3];
        deal(&mut hands, &SHARDS);
        assert!(hands.iter().all(|hand| (10..=11).contains(&(hand.owned & SHARDS[0]).len())));
        hands[0].barred = SHARDS[0];
        deal(&mut hands, &SHARDS);
        assert!(SHARDS[1].covers(hands[0].owned));
        assert!(hands.iter().all(|hand| (21..=22).contains(&hand.owned.len())));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        /// Owners past the last node have died.
        #[test]
        fn it_is_even_with_the_fewest_moves(nodes in 1..9usize, owners in vec(0..6usize, SLOTS)) {
            let owned = |node| (0..SLOTS).filter(|&slot| owners[slot] == node).collect();
            let before = Vec::from_iter((0..nodes).map(|node| Hand { owned: owned(node), barred: Slots::NONE }));
            let mut after = before.clone();
            deal(&mut after, &SHARDS);

            let least = SLOTS / nodes;
            prop_assert!(after.iter().all(|hand| (least..=least + 1).contains(&hand.owned.len())));
            prop_assert!((0..SLOTS).all(|slot| after.iter().filter(|hand| hand.owned.contains(slot)).count() == 1));
            let kept: usize = before.iter().zip(&after).map(|(a, b)| (a.owned & b.owned).len()).sum();
            let can_keep_one_more = before.iter().filter(|hand| hand.owned.len() > least).count();
            let best: usize = before.iter().map(|hand| hand.owned.len().min(least)).sum();
            prop_assert_eq!(kept, best + can_keep_one_more.min(SLOTS % nodes));
        }
    }
}
