//! Decides how wrong the machine's clock was, for each stretch of time in which it ran evenly.

use std::ops::Range;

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
/// An era that overlaps the last by more is left so, since one of the two is plainly wrong.
const MAX_OVERLAP: Millis = MINUTE;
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
    /// The earliest uptime that it gives out as a time.
    began: Millis,
    /// The latest that is known to lie within it.
    uptime: Millis,
    /// Never changes once it is set, so that a reading that is sent again has the same time.
    repair: Option<Repair>,
}

impl Era {
    /// When the machine started, once repaired.
    fn checked_offset(&self) -> Option<Millis> {
        Some(self.offset + self.repair?.shift)
    }

    /// How much later it must begin to give no time that the one before has given. Two readings of
    /// a series at one time would clash.
    fn overlap(&self, before: &Era) -> Option<Millis> {
        let end = before.checked_offset()? + before.uptime.max(before.began);
        Some(end + 1 - self.checked_offset()? - self.began)
            .filter(|overlap| (1..=MAX_OVERLAP).contains(overlap))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Eras {
    /// Oldest first.
    list: Vec<Era>,
    /// A time that a server has given.
    pub confirmed: Option<Millis>,
}

impl Eras {
    /// The last era and its time, if `now` lies within it and its repair still holds.
    pub fn current(&self, now: Moment, truth: Option<Truth>) -> Option<(u32, Millis)> {
        let era = self.list.last()?;
        let holds = (era.checked_offset().zip(truth))
            .is_none_or(|(offset, truth)| (offset - truth.offset).abs() <= truth.tolerance);
        (era.boot == now.boot && (era.offset - now.offset()).abs() <= STEP && holds)
            .then_some((era.id, now.wall.max(era.offset + era.began)))
    }

    /// Gives the new era's first time. If the repair steps back, the time stands still until it
    /// has caught up.
    pub fn begin(&mut self, id: u32, now: Moment, truth: Option<Truth>) -> Millis {
        let Moment { boot, uptime, .. } = now;
        let offset = now.offset();
        self.list.push(Era { id, boot, offset, began: uptime, uptime, repair: None });
        self.list.drain(..self.list.len().saturating_sub(MAX_ERAS));
        if let Some(truth) = truth {
            let open = self.decide(now, truth);
            self.keep_apart(open..self.list.len() - 1);
        }
        let [.., before, era] = &mut self.list[..] else { return now.wall };
        era.began += era.overlap(before).unwrap_or(0);
        offset + era.began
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

    /// Decides every open era.
    pub fn settle(&mut self, now: Moment, truth: Truth) {
        let open = self.decide(now, truth);
        self.keep_apart(open..self.list.len());
    }

    /// Puts each of these eras after the one before it.
    fn keep_apart(&mut self, eras: Range<usize>) {
        for index in eras.filter(|&index| index > 0) {
            let overlap = self.list[index].overlap(&self.list[index - 1]);
            if let Some((overlap, repair)) = overlap.zip(self.list[index].repair.as_mut()) {
                repair.shift += overlap;
                repair.is_estimate |= overlap > TOLERANCE;
            }
        }
    }

    /// Works back from this boot. Returns the first era that was open.
    fn decide(&mut self, now: Moment, truth: Truth) -> usize {
        let open = self.list.iter().take_while(|era| era.repair.is_some()).count();
        let time = truth.offset + now.uptime;
        if self.confirmed.is_none_or(|confirmed| (time - confirmed).abs() > CONFIRM_EVERY) {
            self.confirmed = Some(time);
        }
        let (mut next_boot, mut starts_right) = (truth.offset, true);
        for boot in self.list.chunk_by_mut(|a, b| a.boot == b.boot).rev() {
            let last = boot[boot.len() - 1].clone();
            let latest = next_boot - REBOOT - last.uptime;
            let checked = boot.iter().rev().find_map(Era::checked_offset);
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
        open
    }
}
