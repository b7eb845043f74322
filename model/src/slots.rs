//! Stations hash to a fixed number of slots, which are what shards store and nodes own.

use std::ops::{BitAnd, BitOr, Sub};

use serde::{Deserialize, Serialize};

pub const SLOTS: usize = 64;

/// Part of the stored format: a station's slot must never change.
#[inline]
pub fn slot_of(station: &str) -> usize {
    crc32fast::hash(station.as_bytes()) as usize % SLOTS
}

/// A set of slots, one bit each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slots(pub u64);

impl Slots {
    pub const ALL: Self = Self(u64::MAX);
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn contains(self, slot: usize) -> bool {
        self.0 >> slot & 1 == 1
    }

    #[inline]
    pub fn holds(self, station: &str) -> bool {
        self == Self::ALL || self.contains(slot_of(station))
    }

    pub fn covers(self, other: Self) -> bool {
        other - self == Self::NONE
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        (0..SLOTS).filter(move |&slot| self.contains(slot))
    }
}

impl FromIterator<usize> for Slots {
    fn from_iter<I: IntoIterator<Item = usize>>(slots: I) -> Self {
        Self(slots.into_iter().fold(0, |bits, slot| bits | 1 << slot))
    }
}

impl BitOr for Slots {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Slots {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Slots {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
