use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

use super::*;

const SHARDS: [Slots; 2] = [Slots(0x5555_5555_5555_5555), Slots(0xAAAA_AAAA_AAAA_AAAA)];

/// Owners past the last node have died.
fn hands(nodes: usize, owners: &[usize]) -> Vec<Hand> {
    let owned = |node| (0..SLOTS).filter(|&slot| owners[slot] == node).collect();
    (0..nodes).map(|node| Hand { owned: owned(node), ..Hand::default() }).collect()
}

#[test]
fn a_node_that_cannot_reach_a_shard_takes_more_of_the_other() {
    let mut hands = [Hand::default(); 3];
    deal(&mut hands, &[], &SHARDS);
    hands[0].barred = SHARDS[0];
    deal(&mut hands, &[], &SHARDS);
    assert!(SHARDS[1].covers(hands[0].owned));
    assert!(hands.iter().all(|hand| (21..=22).contains(&hand.owned.len())));
}

#[test]
fn a_node_takes_the_shard_whose_primary_is_in_its_rack() {
    for near in SHARDS {
        let mut hands =
            [Hand { owned: Slots::ALL, ..Hand::default() }, Hand { near, ..Hand::default() }];
        deal(&mut hands, &[], &SHARDS);
        assert_eq!(hands[1].owned, near);
    }
}

#[test]
fn two_busy_slots_are_parted() {
    let weights =
        weights_for(&Vec::from_iter((0..SLOTS).map(|slot| if slot < 2 { 130 } else { 12 })));
    let mut hands =
        hands(5, &Vec::from_iter((0..SLOTS).map(|slot| if slot < 2 { 0 } else { 1 + slot % 4 })));
    deal(&mut hands, &weights, &SHARDS);
    assert!(hands.iter().all(|hand| !hand.owned.covers(Slots(0b11))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn it_is_even_with_the_fewest_moves(nodes in 1..9usize, owners in vec(0..6usize, SLOTS)) {
        let before = hands(nodes, &owners);
        let mut after = before.clone();
        deal(&mut after, &[], &SHARDS);

        let least = SLOTS / nodes;
        prop_assert!(after.iter().all(|hand| (least..=least + 1).contains(&hand.owned.len())));
        prop_assert!((0..SLOTS).all(|slot| after.iter().filter(|hand| hand.owned.contains(slot)).count() == 1));
        let kept: usize = before.iter().zip(&after).map(|(a, b)| (a.owned & b.owned).len()).sum();
        let can_keep_one_more = before.iter().filter(|hand| hand.owned.len() > least).count();
        let best: usize = before.iter().map(|hand| hand.owned.len().min(least)).sum();
        prop_assert_eq!(kept, best + can_keep_one_more.min(SLOTS % nodes));
    }

    #[test]
    fn gathering_leaves_few_parts_and_then_stays(nodes in 1..9usize, owners in vec(0..9usize, SLOTS)) {
        let shards = [0, 1, 2, 3].map(|shard| Slots(0x1111_1111_1111_1111 << shard));
        let mut hands = hands(nodes, &owners);
        deal(&mut hands, &[], &shards);
        gather(&mut hands, &[], &shards);
        prop_assert!(parts(&hands, &shards) < nodes + shards.len());
        let settled = hands.clone();
        deal(&mut hands, &[], &shards);
        gather(&mut hands, &[], &shards);
        prop_assert_eq!(hands, settled);
    }

    #[test]
    fn skewed_loads_come_close_to_even_and_then_stay(
        nodes in 2..9usize, owners in vec(0..6usize, SLOTS), roots in vec(0..12u64, SLOTS),
    ) {
        let loads = Vec::from_iter(roots.iter().map(|root| root.pow(4)));
        let mut hands = hands(nodes, &owners);
        deal(&mut hands, &weights_for(&loads), &SHARDS);
        let mean = loads.iter().sum::<u64>() / nodes as u64;
        let limit = mean.max(*loads.iter().max().unwrap()) * 12 / 10;
        prop_assert!(hands.iter().all(|hand| hand.owned.iter().map(|slot| loads[slot]).sum::<u64>() <= limit));
        let settled = hands.clone();
        deal(&mut hands, &weights_for(&loads), &SHARDS);
        prop_assert_eq!(hands, settled);
    }
}
