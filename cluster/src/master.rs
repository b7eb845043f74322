//! The master's one job: the next assignment.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use model::{SLOTS, Slots};

use crate::{
    Assignment, Member, Role, View,
    placement::{Hand, deal, gather},
};

/// A node resigns a shard that others reach and it does not, once that has lasted so long. In a
/// failover all nodes lose the shard and find it again, at slightly different moments.
const RESIGNS_AFTER: Duration = Duration::from_secs(3);

#[derive(Debug, Default)]
pub struct Master {
    /// Since when a node has been alone in not reaching some slots.
    cut_off: HashMap<String, (Slots, Instant)>,
    /// Those that it last dealt by.
    weights: Option<Vec<u32>>,
}

impl Master {
    /// `None` if the present one stands.
    pub fn next(&mut self, view: &View) -> Option<Assignment> {
        let mut nodes = Vec::from_iter(view.takers());
        if nodes.is_empty() {
            // A drained node is better than none.
            nodes.extend(view.members.iter().filter(|member| member.roles.contains(&Role::Ingest)));
        }
        let down = nodes.iter().fold(Slots::ALL, |down, node| down & node.unreachable);
        let earlier = std::mem::take(&mut self.cut_off);
        let hand = |node: &&Member| {
            let slots = node.unreachable - down;
            let since = earlier
                .get(&node.id)
                .filter(|known| known.0 == slots)
                .map_or_else(Instant::now, |known| known.1);
            self.cut_off.insert(node.id.clone(), (slots, since));
            let barred = if since.elapsed() >= RESIGNS_AFTER { slots } else { Slots::NONE };
            Hand { owned: view.assignment.slots_of(&node.id), barred, near: node.near }
        };
        let mut hands = Vec::from_iter(nodes.iter().map(hand));
        deal(&mut hands, &view.layout.weights, &view.layout.shards);
        // When nothing is being written, or the balancer asks, it may move more than it must.
        let is_reweighed = self
            .weights
            .replace(view.layout.weights.clone())
            .is_some_and(|old| old != view.layout.weights);
        let is_settled = nodes.iter().all(|node| {
            node.unreachable.is_empty() && node.open == view.assignment.slots_of(&node.id)
        });
        if is_reweighed || (is_settled && view.load_of(Slots::ALL) == 0) {
            gather(&mut hands, &view.layout.weights, &view.layout.shards);
        }
        let owner =
            |slot| Some(nodes[hands.iter().position(|hand| hand.owned.contains(slot))?].id.clone());
        let owners = (0..SLOTS).map(owner).collect::<Option<Vec<_>>>()?;
        let term = model::time::now().max(view.assignment.term + 1);
        (owners != view.assignment.owners).then_some(Assignment { term, owners })
    }
}
