//! Which parts of the spool the server has yet to acknowledge.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    sync::Arc,
};

use model::StationId;
use rangemap::RangeSet;

use super::Position;

/// The newest this many bytes, and up to as many again, count as live. That is a few rounds of a
/// whole site.
const LIVE_BYTES: u64 = 64 << 10;
/// Bounds each set of ranges.
const MAX_RANGES: usize = 100;

pub type Stations = Arc<HashSet<StationId>>;

#[derive(Debug)]
pub struct Ledger {
    pub sizes: BTreeMap<u64, u64>,
    /// The end of what is on disk.
    pub synced: Position,
    /// The end of the last readings that must not wait for their batch.
    pub urgent: Position,
    /// Why the disk takes no more.
    pub failure: Option<String>,
    /// Reaches to `Position::END`, and so covers what is still to come.
    unsent: RangeSet<Position>,
    /// Sent, but the server could not yet store the readings of `waiting`.
    deferred: RangeSet<Position>,
    waiting: Stations,
    /// What the disk would not give back, and why. It is tried again from time to time.
    unreadable: RangeSet<Position>,
    pub read_failure: Option<String>,
    /// Where the live part starts, and where it will start next.
    live: [Position; 2],
    since_live: u64,
}

fn within(ranges: &RangeSet<Position>, bounds: Range<Position>) -> Vec<Range<Position>> {
    let cut = |range: &Range<Position>| range.start.max(bounds.start)..range.end.min(bounds.end);
    if bounds.is_empty() { Vec::new() } else { ranges.overlapping(&bounds).map(cut).collect() }
}

impl Ledger {
    /// `saved` is from [`Self::to_save`], or empty if that was lost.
    pub fn new(sizes: BTreeMap<u64, u64>, saved: &[Range<Position>]) -> Self {
        // Past the saved ranges too, so that they can never cover new readings.
        let after = sizes.keys().copied().chain(saved.iter().map(|range| range.start.segment));
        let next = Position::start_of(after.max().unwrap_or(0) + 1);
        let oldest = sizes.keys().next().map_or(next, |&first| Position::start_of(first));
        let everything = oldest..Position::END;
        let saved = if saved.is_empty() { std::slice::from_ref(&everything) } else { saved };
        let kept = saved.iter().map(|range| range.start.max(oldest)..range.end);
        Self {
            sizes,
            synced: next,
            urgent: next,
            failure: None,
            unsent: kept.filter(|range| !range.is_empty()).collect(),
            deferred: RangeSet::new(),
            waiting: Arc::default(),
            unreadable: RangeSet::new(),
            read_failure: None,
            live: [next; 2],
            since_live: 0,
        }
    }

    /// After a restart, what was deferred is sent again whole.
    pub fn to_save(&self) -> Vec<Range<Position>> {
        (&(&self.unsent | &self.deferred) | &self.unreadable).into_iter().collect()
    }

    pub fn set_aside(&mut self, range: Range<Position>, cause: String) {
        self.unsent.remove(range.clone());
        self.deferred.remove(range.clone());
        self.unreadable.insert(range);
        self.read_failure = Some(cause);
    }

    pub fn try_unreadable_again(&mut self) {
        self.unsent.extend(std::mem::take(&mut self.unreadable));
        self.read_failure = None;
    }

    pub fn appended(&mut self, bytes: u64) {
        self.synced.offset += bytes;
        self.sizes.insert(self.synced.segment, self.synced.offset);
        self.since_live += bytes;
        if self.since_live >= LIVE_BYTES {
            (self.live, self.since_live) = ([self.live[1], self.synced], 0);
        }
    }

    pub fn has_unsent_before(&self, end: Position) -> bool {
        self.unsent.first().is_some_and(|first| first.start < end)
    }

    pub fn has_deferred(&self) -> bool {
        !self.deferred.is_empty()
    }

    /// The live part, and the backlog. Sending the live part first splits a range, so once there
    /// are too many the oldest go first.
    pub fn live_and_backlog(&self) -> [Vec<Range<Position>>; 2] {
        let split = if self.unsent.len() < MAX_RANGES { self.live[0] } else { self.synced };
        [split..self.synced, Position::default()..split].map(|part| within(&self.unsent, part))
    }

    /// The deferred ranges, going round from `start`, and the stations that they wait for.
    pub fn deferred_from(&self, start: Position) -> (Vec<Range<Position>>, Stations) {
        let halves = [start..Position::END, Position::default()..start];
        (halves.map(|half| within(&self.deferred, half)).concat(), self.waiting.clone())
    }

    /// Both what is unsent and what is deferred, with the stations that the latter waits for.
    pub fn owed_in(&self, segment: u64) -> Vec<(Range<Position>, Option<Stations>)> {
        let part = |ranges| within(ranges, Position::all_of(segment)).into_iter();
        let deferred = part(&self.deferred).map(|range| (range, Some(self.waiting.clone())));
        part(&self.unsent)
            .chain(part(&self.unreadable))
            .map(|range| (range, None))
            .chain(deferred)
            .collect()
    }

    /// `later` are the stations whose readings in these ranges must be sent again.
    pub fn settle(&mut self, ranges: &[Range<Position>], was_retry: bool, later: &[StationId]) {
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            if was_retry { &mut self.deferred } else { &mut self.unsent }.remove(range.clone());
            if !later.is_empty() {
                self.deferred.insert(range.clone());
            }
        }
        // Joining two only means that some readings are sent twice.
        while self.deferred.len() > MAX_RANGES
            && let [first, second] = Vec::from_iter(self.deferred.iter().take(2))[..]
        {
            self.deferred.insert(first.end..second.start);
        }
        match self.deferred.is_empty() {
            true => self.waiting = Arc::default(),
            false => Arc::make_mut(&mut self.waiting).extend(later.iter().cloned()),
        }
    }

    /// Gives up a segment and all before it.
    pub fn forget_through(&mut self, segment: u64) {
        let all = Position::default()..Position::start_of(segment + 1);
        self.unsent.remove(all.clone());
        self.unreadable.remove(all.clone());
        self.deferred.remove(all);
        self.sizes.remove(&segment);
    }

    /// Takes out the segments that hold nothing more to send.
    pub fn take_finished(&mut self) -> Vec<u64> {
        let is_finished = |&segment: &u64, _: &mut u64| {
            let all = Position::all_of(segment);
            [&self.unsent, &self.deferred, &self.unreadable].iter().all(|owed| !owed.overlaps(&all))
        };
        self.sizes.extract_if(.., is_finished).map(|(segment, _)| segment).collect()
    }

    pub fn owed_bytes(&self) -> u64 {
        let bytes = |Range { start, end }: Range<Position>| -> u64 {
            let part = |(&segment, &size): (&u64, &u64)| {
                let from = if segment == start.segment { start.offset } else { 0 };
                (if segment == end.segment { end.offset } else { size }).saturating_sub(from)
            };
            self.sizes.range(start.segment..=end.segment).map(part).sum()
        };
        self.to_save().into_iter().map(bytes).sum()
    }
}
