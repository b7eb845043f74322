//! What a shard keeps in memory: each station's series, and its head.

use std::collections::BTreeMap;

use foldhash::HashMap;
use model::{
    Millis, Point, Quantity, Slots, StationId, Unit,
    envelope::{self, Unreadable},
    quoted,
    time::EARLIEST,
};
use serde::{Deserialize, Serialize};

use super::{Commit, history::History, pace::Pace};
use crate::{
    Damage,
    codec::block::{Column, Extent},
};

/// How much of its buffer a head keeps when it has been sealed.
const KEPT_BYTES: usize = 4096;

#[derive(Debug, Default)]
pub struct State {
    /// Of the newest commit.
    pub sequence: i64,
    /// Every commit up to this one has been sealed.
    pub sealed: i64,
    /// And up to this one it has left the journal.
    pub trimmed: i64,
    pub stations: Vec<Station>,
    pub numbers: HashMap<StationId, usize>,
    pub in_order: BTreeMap<StationId, usize>,
    pub series_count: usize,
    pub head_bytes: usize,
    /// The most blocks that one station's head has held since sealing last began.
    pub longest_head: usize,
}

#[derive(Debug)]
pub struct Station {
    pub id: StationId,
    pub saved: Saved,
    pub head: Head,
}

/// The part of a station's state that is saved with each seal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Saved {
    /// Its readings in commits up to this one are in chunks.
    pub sealed_through: i64,
    /// No chunk holds a later time.
    pub sealed_until: Millis,
    /// No chunk of it has more bytes.
    pub largest_chunk: usize,
    /// One for each series, in the order of their quantities.
    pub tips: Vec<Tip>,
    /// Of each series' sealed points. Apart from the tips, since only those are read by every write.
    pub paces: Vec<Pace>,
    /// It is stored after the rest, and only by versions that keep one.
    #[serde(skip)]
    pub history: History,
}

/// What some points of a series tell about the whole of it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Tip {
    pub quantity: Quantity,
    pub newest: Point,
    pub first_unit: Unit,
    pub mixed_units: bool,
}

impl Tip {
    #[inline]
    pub fn of(column: Column) -> Self {
        let first_unit = column.points[0].unit;
        Self {
            quantity: column.quantity.clone(),
            newest: column.points[column.points.len() - 1],
            first_unit,
            mixed_units: column.points.iter().any(|point| point.unit != first_unit),
        }
    }

    #[inline]
    fn absorb(&mut self, other: &Tip) {
        self.mixed_units |= other.mixed_units || other.first_unit != self.first_unit;
        if other.newest.time > self.newest.time {
            self.newest = other.newest;
        }
    }

    /// The unit that the series is shown in, unless another is asked for.
    pub fn unit(&self) -> Unit {
        match self.quantity.default_unit() {
            default if self.mixed_units && default != Unit::None => default,
            _ => self.first_unit,
        }
    }
}

/// A station's committed blocks that are not yet sealed, in the order of their commits.
#[derive(Debug, Clone, Default)]
pub struct Head {
    bytes: Vec<u8>,
    /// Each block's period and weight (an [`Extent`], unpadded), and where it ends in `bytes`.
    index: Vec<(Millis, Millis, u32, u32)>,
    newest: Millis,
    /// Of the last commit that added to it.
    pub sequence: i64,
}

/// Doubling, as a `Vec` does by itself, would leave up to half of the head's memory unused.
#[inline]
fn make_room<T>(list: &mut Vec<T>, more: usize) {
    if list.capacity() - list.len() < more {
        list.reserve_exact(more + (list.len() / 3).max(256 / size_of::<T>()));
    }
}

impl Head {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn memory(&self) -> usize {
        self.bytes.len() + size_of_val(&self.index[..])
    }

    pub fn push(&mut self, extent: Extent, block: &[u8]) {
        make_room(&mut self.bytes, block.len());
        make_room(&mut self.index, 1);
        self.bytes.extend_from_slice(block);
        self.index.push((extent.first, extent.last, extent.weight, self.bytes.len() as u32));
        self.newest = self.newest.max(extent.last);
    }

    pub fn blocks(&self) -> impl Iterator<Item = (Extent, &[u8])> {
        let mut start = 0;
        self.index.iter().map(move |&(first, last, weight, end)| {
            let block = &self.bytes[start..end as usize];
            start = end as usize;
            (Extent { first, last, weight }, block)
        })
    }

    /// Copies in those of another's blocks that touch the period from `first` to `last`.
    #[inline]
    pub fn add_from(&mut self, other: &Head, first: Millis, last: Millis) {
        if first <= other.newest {
            let period = Extent { first, last, weight: 0 };
            let touching = other.blocks().filter(|(extent, _)| extent.overlaps(&period));
            touching.for_each(|(extent, block)| self.push(extent, block));
        }
    }

    pub fn drop_oldest(&mut self, count: usize) {
        let bytes = self.index.drain(..count).next_back().map_or(0, |last| last.3);
        self.bytes.drain(..bytes as usize);
        self.index.iter_mut().for_each(|entry| entry.3 -= bytes);
        self.newest = self.index.iter().map(|entry| entry.1).max().unwrap_or(0);
        // A small buffer is about to fill again, and a large one may be left from a backlog.
        self.bytes.shrink_to(KEPT_BYTES);
        self.index.shrink_to(KEPT_BYTES / 32);
    }

    /// The earliest and latest time in any block.
    pub fn period(&self) -> Option<(Millis, Millis)> {
        self.index.iter().map(|entry| entry.0).min().map(|first| (first, self.newest))
    }
}

impl Saved {
    /// The series' position, or where it would go. `guess` is tried first, since senders tend
    /// to list a station's quantities in one order.
    #[inline]
    pub fn position(&self, quantity: &Quantity, guess: usize) -> Result<usize, usize> {
        if self.tips.get(guess).is_some_and(|tip| tip.quantity == *quantity) {
            return Ok(guess);
        }
        self.tips.binary_search_by(|tip| tip.quantity.cmp(quantity))
    }

    #[inline]
    pub fn find(&self, quantity: &Quantity, guess: usize) -> Option<&Tip> {
        self.position(quantity, guess).ok().map(|at| &self.tips[at])
    }

    /// Returns the series' position.
    #[inline]
    fn learn(&mut self, tip: &Tip, guess: usize) -> usize {
        let found = self.position(&tip.quantity, guess);
        match found {
            Ok(at) => self.tips[at].absorb(tip),
            Err(at) => {
                self.tips.insert(at, tip.clone());
                self.paces.insert(at, Pace::default());
            }
        }
        found.unwrap_or_else(|at| at)
    }

    /// For working it out again from chunks.
    pub fn take_in_sealed(&mut self, column: Column) {
        let at = self.learn(&Tip::of(column), 0);
        self.paces[at].add(&mut None, column.points);
    }

    pub fn note_chunk(&mut self, last: Millis, bytes: usize) {
        self.sealed_until = self.sealed_until.max(last);
        self.largest_chunk = self.largest_chunk.max(bytes);
    }

    pub fn decode(station: &str, bytes: &[u8]) -> Result<(StationId, Saved), Damage> {
        // Each version has put more at the end.
        let without_history = |_| {
            let ((id, saved), mut history) =
                (envelope::decode::<(StationId, Saved)>(bytes)?, History::default());
            history.note(saved.sealed_through, EARLIEST, saved.sealed_until.max(EARLIEST));
            Ok((id, saved, history))
        };
        let without_hours =
            |_| envelope::decode(bytes).or_else(without_history).map(|rest| (rest, Vec::new()));
        let decoded = envelope::decode(bytes).or_else(without_hours);
        let decoded = decoded.map(|((id, mut saved, history), hours): ((_, Saved, _), _)| {
            let mut hours = hours.into_iter();
            saved.paces.iter_mut().for_each(|own| own.restore_steady_hours(&mut hours));
            (id, Saved { history, ..saved })
        });
        let own = |saved: (StationId, _)| match saved.0.as_str() == station {
            true => Ok(saved),
            false => Err(Unreadable::Malformed),
        };
        let place = || format!("the series list of station {}", quoted(station));
        decoded.and_then(own).map_err(|cause| Damage::new(place(), cause))
    }

    pub fn encode(&self, station: &StationId) -> Vec<u8> {
        let hours = Vec::from_iter(self.paces.iter().flat_map(Pace::steady_hours));
        envelope::encode(&(station, self, &self.history, hours))
    }
}

impl Default for Saved {
    fn default() -> Self {
        Self {
            sealed_through: 0,
            sealed_until: Millis::MIN,
            largest_chunk: 0,
            tips: Vec::new(),
            paces: Vec::new(),
            history: History::default(),
        }
    }
}

impl State {
    pub fn new(sequence: i64) -> Self {
        Self { sequence, sealed: sequence, trimmed: sequence, ..Self::default() }
    }

    #[inline]
    pub fn station(&self, id: &str) -> Option<&Station> {
        self.numbers.get(id).map(|&number| &self.stations[number])
    }

    fn insert(&mut self, id: StationId, saved: Saved) -> usize {
        let number = self.stations.len();
        self.series_count += saved.tips.len();
        self.numbers.insert(id.clone(), number);
        self.in_order.insert(id.clone(), number);
        self.stations.push(Station { id, saved, head: Head::default() });
        number
    }

    #[inline]
    pub fn number_or_insert(&mut self, id: &StationId) -> usize {
        self.numbers.get(id).copied().unwrap_or_else(|| self.insert(id.clone(), Saved::default()))
    }

    /// Makes a committed block visible.
    #[inline]
    pub fn append(&mut self, sequence: i64, station: usize, extent: Extent, block: &[u8]) {
        let head = &mut self.stations[station].head;
        self.head_bytes -= head.memory();
        head.push(extent, block);
        head.sequence = sequence;
        self.head_bytes += head.memory();
        self.longest_head = self.longest_head.max(head.len());
    }

    #[inline]
    pub fn learn(&mut self, station: usize, tips: &[Tip]) {
        let saved = &mut self.stations[station].saved;
        self.series_count -= saved.tips.len();
        tips.iter().enumerate().for_each(|(guess, tip)| _ = saved.learn(tip, guess));
        self.series_count += saved.tips.len();
    }

    pub fn restore(&mut self, station: &str, bytes: &[u8]) -> Result<(), Damage> {
        let (id, saved) = Saved::decode(station, bytes)?;
        self.insert(id, saved);
        Ok(())
    }

    pub fn replay(&mut self, commit: &Commit, slots: Slots) -> Result<(), Damage> {
        self.trimmed = self.trimmed.min(commit.sequence - 1);
        self.sealed = self.trimmed;
        commit.each_block(
            |id| slots.holds(id),
            |id, extent, block, table| {
                let station = self.number_or_insert(id);
                if commit.sequence > self.stations[station].saved.sealed_through {
                    self.append(commit.sequence, station, extent, block);
                    self.learn(station, &Vec::from_iter(table.columns().map(Tip::of)));
                }
            },
        )
    }
}
