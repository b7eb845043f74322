//! Which periods of a station were changed by which commits, for those who keep a copy.
//!
//! It may name a period that did not change, but never leaves out one that did. To stay small,
//! old entries are merged, so an old position gets a coarser answer.

use std::ops::Range;

use model::{
    Millis, Slots, StationId, slot_of,
    time::{HOUR, MINUTE},
};
use serde::{Deserialize, Serialize};

use super::{Shard, state::Head};

const MOST_ENTRIES: usize = 12;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Entry {
    /// Of the last commit that changed it.
    sequence: i64,
    first: Millis,
    last: Millis,
}

impl Entry {
    fn join(self, other: Self) -> Self {
        Self {
            sequence: self.sequence.max(other.sequence),
            first: self.first.min(other.first),
            last: self.last.max(other.last),
        }
    }
}

/// Of what has left the head, in the order of the commits.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct History(Vec<Entry>);

/// A backlog from last year and today's readings stay apart.
fn runs(head: &Head) -> Vec<Entry> {
    let entry = |(own, _): (crate::codec::block::Extent, _)| Entry {
        sequence: head.sequence,
        first: own.first,
        last: own.last,
    };
    let mut runs = Vec::from_iter(head.blocks().map(entry));
    runs.sort_unstable_by_key(|own| own.first);
    runs.dedup_by(|next, run| {
        let is_near = next.first <= run.last + HOUR;
        if is_near {
            *run = run.join(*next);
        }
        is_near
    });
    runs
}

impl History {
    pub fn note(&mut self, sequence: i64, first: Millis, last: Millis) {
        self.0.reserve_exact(1);
        self.0.push(Entry { sequence, first, last });
        if self.0.len() > MOST_ENTRIES {
            let newest = self.0.iter().map(|own| own.last).max().unwrap_or(last);
            // The longer ago, the longer an entry may be.
            let coarseness = |&at: &usize| {
                let joined = self.0[at].join(self.0[at + 1]);
                1000 * (joined.last - joined.first) / (newest - joined.last + MINUTE)
            };
            let at = (0..MOST_ENTRIES).min_by_key(coarseness).unwrap_or(0);
            self.0[at] = self.0[at].join(self.0[at + 1]);
            self.0.remove(at + 1);
        }
    }

    pub fn note_sealed(&mut self, head: &Head) {
        runs(head).into_iter().for_each(|own| self.note(own.sequence, own.first, own.last));
    }
}

impl Shard {
    /// The newest commit, and what has changed since the commit that `seen` gives for each slot. With
    /// no `stations`, at all of them.
    pub fn changes(
        &self,
        slots: Slots,
        stations: &[StationId],
        seen: &[i64],
    ) -> (i64, Vec<(StationId, Range<Millis>)>) {
        let (state, mut found) = (self.state(), Vec::new());
        let named = stations.iter().filter_map(|id| state.station(id.as_str()));
        let all = state.stations.iter().filter(|_| stations.is_empty());
        for station in named.chain(all).filter(|own| slots.holds(own.id.as_str())) {
            let seen = seen.get(slot_of(station.id.as_str())).copied().unwrap_or(-1);
            let unsealed = if station.head.sequence > seen { runs(&station.head) } else { vec![] };
            let new = station.saved.history.0.iter().chain(&unsealed);
            let new = new.filter(|own| own.sequence > seen);
            found.extend(new.map(|own| (station.id.clone(), own.first..own.last + 1)));
        }
        (state.sequence, found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shard::state::Saved;

    #[test]
    fn a_station_that_was_stored_with_no_history_may_have_changed_at_any_time() {
        let (id, until): (StationId, _) = ("north".parse().unwrap(), 1_767_225_600_000);
        let old = Saved { sealed_through: 9, sealed_until: until, ..Saved::default() };
        let (_, saved) = Saved::decode("north", &model::envelope::encode(&(&id, old))).unwrap();
        let entry = Entry { sequence: 9, first: model::time::EARLIEST, last: until };
        assert_eq!((saved.sealed_until, &saved.history.0[..]), (until, &[entry][..]));
        assert_eq!(Saved::decode("north", &saved.encode(&id)).unwrap().1.history.0, [entry]);
    }

    #[test]
    fn after_a_year_of_seals_a_position_gets_little_more_than_it_missed() {
        let (mut history, seals) = (History::default(), 365 * 144);
        (0..seals).for_each(|at| history.note(at, at * 10 * MINUTE, (at + 1) * 10 * MINUTE - 1));
        for missed in [1, 6, 144, 1008, 20_000] {
            let new = history.0.iter().filter(|own| own.sequence >= seals - missed);
            let told = seals - new.map(|own| own.first).min().unwrap() / (10 * MINUTE);
            assert!((missed..=12 * missed).contains(&told), "{told} for {missed}");
        }
    }
}
