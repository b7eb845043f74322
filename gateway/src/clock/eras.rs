//! Decides how wrong the machine's clock was, for each stretch of time in which it ran evenly.

use model::{
    Flag, Millis, Reading,
    time::{MINUTE, SECOND},
};
use serde::{Deserialize, Serialize};

/// 2026-01-01. A clock that shows less has not been set.
pub const PLAUSIBLE: Millis = 1_767_225_600_000;
/// A clock this close to the truth is left alone.
pub const TOLERANCE: Millis = 2 * SECOND;
/// A smaller change of the offset is the jitter of reading two clocks.
const STEP: Millis = 500;
const MAX_ERAS: usize = 500;
/// The least that it takes a machine to go down and come up again.
const REBOOT: Millis = SECOND;
/// How often the server's time is saved, for judging certificates after the next boot.
const CONFIRM_EVERY: Millis = 360 * MINUTE;

/// Where the machine's clocks stand.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    /// From the kernel's boot id.
    pub boot: u64,
    pub uptime: Millis,
    pub wall: Millis,
}

impl Moment {
    /// When the machine started, by its own clock. It changes only when that is set.
    pub fn offset(&self) -> Millis {
        self.wall - self.uptime
    }
}

/// What the server's time shows.
#[derive(Debug, Clone, Copy)]
pub struct Truth {
    /// When the machine really started.
    pub offset: Millis,
    pub tolerance: Millis,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    pub shift: Millis,
    is_estimate: bool,
}

impl Repair {
    /// A flag that says more, such as `over_range`, stays.
    pub fn apply(self, reading: &mut Reading) {
        reading.time = reading.time.saturating_add(self.shift);
        if self.is_estimate && reading.flag == Flag::Ok {
            reading.flag = Flag::TimeEstimated;
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Era {
    id: u32,
    boot: u64,
    offset: Millis,
    /// The latest that is known to lie within it.
    uptime: Millis,
    /// Never changes once it is set, so that a reading that is sent again has the same time.
    repair: Option<Repair>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Eras {
    /// Oldest first.
    list: Vec<Era>,
    /// A time that a server has given.
    pub confirmed: Option<Millis>,
}

impl Eras {
    /// The last era, if `now` lies within it and its repair still holds.
    pub fn current(&self, now: Moment, truth: Option<Truth>) -> Option<u32> {
        let era = self.list.last()?;
        let holds = era.repair.zip(truth).is_none_or(|(repair, truth)| {
            (era.offset + repair.shift - truth.offset).abs() <= truth.tolerance
        });
        (era.boot == now.boot && (era.offset - now.offset()).abs() <= STEP && holds)
            .then_some(era.id)
    }

    pub fn begin(&mut self, id: u32, now: Moment) {
        let Moment { boot, uptime, .. } = now;
        self.list.push(Era { id, boot, offset: now.offset(), uptime, repair: None });
        self.list.drain(..self.list.len().saturating_sub(MAX_ERAS));
    }

    /// Notes that the era gave out this time.
    pub fn lasted_until(&mut self, id: u32, time: Millis) {
        for era in self.list.iter_mut().filter(|era| era.id == id) {
            era.uptime = era.uptime.max(time - era.offset);
        }
    }

    /// `None` until it is decided. An era that has been forgotten needs none.
    pub fn repair(&self, id: u32) -> Option<Repair> {
        let era = self.list.iter().rfind(|era| era.id == id);
        era.map_or(Some(Repair::default()), |era| era.repair)
    }

    /// Decides every open era, working back from this boot.
    pub fn settle(&mut self, now: Moment, truth: Truth) {
        let time = truth.offset + now.uptime;
        if self.confirmed.is_none_or(|confirmed| (time - confirmed).abs() > CONFIRM_EVERY) {
            self.confirmed = Some(time);
        }
        let (mut next_boot, mut starts_right) = (truth.offset, true);
        for boot in self.list.chunk_by_mut(|a, b| a.boot == b.boot).rev() {
            let last = boot[boot.len() - 1].clone();
            let latest = next_boot - REBOOT - last.uptime;
            let checked = boot.iter().rev().find_map(|era| Some(era.offset + era.repair?.shift));
            let is_possible = |era: &&Era| {
                era.offset + era.uptime >= PLAUSIBLE && era.offset <= latest + REBOOT + TOLERANCE
            };
            let (offset, tolerance, is_sure) = match (checked, boot.iter().rfind(is_possible)) {
                // Each estimate differs a little, so the last stands while it can: then no two
                // eras overlap.
                _ if last.boot == now.boot => {
                    let holds = |offset: &Millis| (offset - truth.offset).abs() <= truth.tolerance;
                    (checked.filter(holds).unwrap_or(truth.offset), truth.tolerance, true)
                }
                (Some(offset), _) => (offset, TOLERANCE, true),
                // Set during that boot, or kept by a clock that has proved to outlast power cuts.
                (None, Some(era)) => (era.offset, TOLERANCE, era.id != boot[0].id || starts_right),
                // Nothing tells how long the power was off, so it is taken to have been short.
                (None, None) => (latest, 0, false),
            };
            let right = if last.boot == now.boot { truth.offset } else { offset };
            for era in boot.iter_mut().filter(|era| era.repair.is_none()) {
                let is_right = (right - era.offset).abs() <= tolerance;
                let shift = if is_right { 0 } else { offset - era.offset };
                era.repair = Some(Repair { shift, is_estimate: !is_right || !is_sure });
            }
            starts_right &= boot[0].repair == Some(Repair::default());
            next_boot = offset;
        }
    }
}
