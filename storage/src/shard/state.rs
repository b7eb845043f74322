//! What a shard keeps in memory: each station's series, and its head.

use std::collections::BTreeMap;

use foldhash::HashMap;
use model::{
    Millis, Point, Quantity, StationId, Unit,
    envelope::{self, Unreadable},
    quoted,
};
use serde::{Deserialize, Serialize};

use super::{Commit, gaps::Gaps};
use crate::{
    Damage,
    codec::block::{Column, Extent},
};

#[derive(Debug, Default)]
pub struct State {
    /// Of the newest commit.
    pub sequence: i64,
    /// Every commit up to this one has been sealed, and has left the journal.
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
    /// In the order of their quantities.
    pub series: Vec<Series>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Series {
    pub tip: Tip,
    /// Of the sealed points.
    pub gaps: Gaps,
    pub sealed_until: Millis,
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
}

impl Head {
    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn memory(&self) -> usize {
        self.bytes.len() + size_of_val(&self.index[..])
    }

    fn push(&mut self, extent: Extent, block: &[u8]) {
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

    /// A copy of the blocks that touch the period from `first` to `last`.
    #[inline]
    pub fn within(&self, first: Millis, last: Millis) -> Head {
        let mut part = Head::default();
        if first <= self.newest {
            let period = Extent { first, last, weight: 0 };
            let touching = self.blocks().filter(|(extent, _)| extent.overlaps(&period));
            touching.for_each(|(extent, block)| part.push(extent, block));
        }
        part
    }

    pub fn without_oldest(&self, count: usize) -> Head {
        let mut rest = Head::default();
        self.blocks().skip(count).for_each(|(extent, block)| rest.push(extent, block));
        rest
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
        if self.series.get(guess).is_some_and(|series| series.tip.quantity == *quantity) {
            return Ok(guess);
        }
        self.series.binary_search_by(|series| series.tip.quantity.cmp(quantity))
    }

    #[inline]
    pub fn find(&self, quantity: &Quantity, guess: usize) -> Option<&Series> {
        self.position(quantity, guess).ok().map(|at| &self.series[at])
    }

    pub fn decode(station: &str, bytes: &[u8]) -> Result<(StationId, Saved), Damage> {
        let decoded = envelope::decode::<(StationId, Saved)>(bytes);
        let own = |saved: (StationId, _)| match saved.0.as_str() == station {
            true => Ok(saved),
            false => Err(Unreadable::Malformed),
        };
        let place = || format!("the series list of station {}", quoted(station));
        decoded.and_then(own).map_err(|cause| Damage::new(place(), cause))
    }

    pub fn encode(&self, station: &StationId) -> Vec<u8> {
        envelope::encode(&(station, self))
    }
}

impl Default for Saved {
    fn default() -> Self {
        Self { sealed_through: 0, sealed_until: Millis::MIN, series: Vec::new() }
    }
}

impl State {
    pub fn new(sealed: i64) -> Self {
        Self { sequence: sealed, trimmed: sealed, ..Self::default() }
    }

    #[inline]
    pub fn station(&self, id: &str) -> Option<&Station> {
        self.numbers.get(id).map(|&number| &self.stations[number])
    }

    fn insert(&mut self, id: StationId, saved: Saved) -> usize {
        let number = self.stations.len();
        self.series_count += saved.series.len();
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
    pub fn append(&mut self, station: usize, extent: Extent, block: &[u8]) {
        let head = &mut self.stations[station].head;
        self.head_bytes -= head.memory();
        head.push(extent, block);
        self.head_bytes += head.memory();
        self.longest_head = self.longest_head.max(head.len());
    }

    #[inline]
    pub fn learn(&mut self, station: usize, tips: &[Tip]) {
        let saved = &mut self.stations[station].saved;
        for (guess, tip) in tips.iter().enumerate() {
            match saved.position(&tip.quantity, guess) {
                Ok(at) => saved.series[at].tip.absorb(tip),
                Err(at) => {
                    let series =
                        Series { tip: tip.clone(), gaps: Gaps::default(), sealed_until: 0 };
                    saved.series.insert(at, series);
                    self.series_count += 1;
                }
            }
        }
    }

    pub fn restore(&mut self, station: &str, bytes: &[u8]) -> Result<(), Damage> {
        let (id, saved) = Saved::decode(station, bytes)?;
        self.sequence = self.sequence.max(saved.sealed_through);
        self.insert(id, saved);
        Ok(())
    }

    pub fn replay(&mut self, commit: &Commit) -> Result<(), Damage> {
        self.sequence = self.sequence.max(commit.sequence);
        commit.each_block(|id, extent, block, columns| {
            let station = self.number_or_insert(id);
            if commit.sequence > self.stations[station].saved.sealed_through {
                self.append(station, extent, block);
                self.learn(station, &columns.iter().copied().map(Tip::of).collect::<Vec<_>>());
            }
        })
    }
}
