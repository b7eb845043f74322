//! The time of readings that bring none. The machine's clock may start in 1970, or jump.
//!
//! Such a reading is spooled with the clock's time and the id of its *era*: a stretch of one boot
//! in which the clock was not set. Nothing is sent before a server has told its time. Each era's
//! repair then follows from the uptime, and is saved before any reading of the era is sent.

mod eras;
#[cfg(test)]
mod tests;

use std::{
    fs, io,
    path::Path,
    sync::{Arc, Mutex},
};

use eras::{Eras, TOLERANCE, Truth};
pub use eras::{Moment, PLAUSIBLE, Repair};
use model::{Millis, time};
use rustix::time::{ClockId, clock_gettime};
use tokio::sync::watch;

use crate::{kept::Kept, problems::Problems};

/// On a link where every reply is slow, the best of so many must do.
const SLOW_REPLIES: u32 = 5;

#[derive(Debug, Clone)]
pub struct Clock(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    boot: u64,
    eras: Mutex<State>,
    truth: watch::Sender<Option<Truth>>,
    problems: Problems,
}

#[derive(Debug)]
struct State {
    /// Ahead of `saved` while the disk fails.
    wanted: Eras,
    saved: Kept<Eras>,
    best: Option<Truth>,
    replies: u32,
}

pub fn uptime() -> Millis {
    let since_boot = clock_gettime(ClockId::Boottime);
    since_boot.tv_sec * time::SECOND + since_boot.tv_nsec as Millis / 1_000_000
}

pub fn random_id() -> u32 {
    getrandom::u32().expect("the system has a source of randomness")
}

impl Clock {
    /// `last_stamp` is the era and time of the last reading that an earlier run spooled.
    pub fn open(folder: &Path, last_stamp: Option<(u32, Millis)>) -> io::Result<Self> {
        let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id")?.replace('-', "");
        let boot = u128::from_str_radix(boot_id.trim(), 16).map_err(io::Error::other)? as u64;
        let saved = Kept::<Eras>::open(folder, "clock", 24 << 10)?;
        let mut wanted = saved.clone();
        last_stamp.inspect(|&(era, time)| wanted.lasted_until(era, time));
        let (eras, truth) =
            (Mutex::new(State { wanted, saved, best: None, replies: 0 }), watch::Sender::new(None));
        let clock =
            Self(Arc::new(Shared { boot, eras, truth, problems: Problems::of("the clock") }));
        clock.stamp(None);
        Ok(clock)
    }

    pub fn boot(&self) -> u64 {
        self.0.boot
    }

    fn moment(&self) -> Moment {
        Moment { boot: self.0.boot, uptime: uptime(), wall: time::now() }
    }

    /// The present era, and the time by the machine's clock. `latest` is the last that was given
    /// to a reading.
    pub fn stamp(&self, latest: Option<(u32, Millis)>) -> (u32, Millis) {
        let (mut state, truth) = (self.0.eras.lock().unwrap(), *self.0.truth.borrow());
        if let Some(stamp) = state.wanted.current(self.moment(), truth) {
            return stamp;
        }
        latest.inspect(|&(era, time)| state.wanted.lasted_until(era, time));
        // Read again, in case the process was paused between its two clocks.
        let now = self.moment();
        let stamp = state.wanted.current(now, truth).unwrap_or_else(|| {
            let era = random_id();
            (era, state.wanted.begin(era, now, truth))
        });
        if let Err(error) = self.save(&mut state) {
            self.0.problems.report(format_args!("cannot save a change of the clock: {error}"));
        }
        stamp
    }

    fn save(&self, state: &mut State) -> io::Result<()> {
        self.0.truth.borrow().inspect(|&truth| state.wanted.settle(self.moment(), truth));
        if state.wanted == *state.saved { Ok(()) } else { state.saved.save(state.wanted.clone()) }
    }

    /// Takes a server's time, which was at most `delay` on its way. Returns false if that was too
    /// long to go by, and the server should be asked again.
    pub fn learn(&self, time: Millis, delay: Millis) -> bool {
        let mut state = self.0.eras.lock().unwrap();
        let told = Truth { offset: time - uptime(), tolerance: TOLERANCE + delay.max(0) };
        let is_slow = told.tolerance > 2 * TOLERANCE;
        let is_better = |best: &Truth| {
            is_slow
                && best.tolerance < told.tolerance
                && (best.offset - told.offset).abs() <= told.tolerance
        };
        let truth = state.best.filter(is_better).unwrap_or(told);
        (state.best, state.replies) = (Some(truth), state.replies.saturating_add(1));
        if truth.tolerance > 2 * TOLERANCE && state.replies < SLOW_REPLIES {
            return false;
        }
        let is_first = self.0.truth.send_replace(Some(truth)).is_none();
        if let Some(error) = self.error().filter(|error| is_first && error.abs() > truth.tolerance)
        {
            let seconds = error / time::SECOND;
            tracing::warn!("the clock is {seconds:+} s from the server's; readings are repaired");
        }
        // If this fails, so does `repair`, which holds the readings back and says why.
        let _ = self.save(&mut state);
        true
    }

    pub async fn learned(&self) {
        let _ = self.0.truth.subscribe().wait_for(Option::is_some).await;
    }

    /// How far the machine's clock is ahead of the server's.
    pub fn error(&self) -> Option<Millis> {
        self.0.truth.borrow().map(|truth| self.moment().offset() - truth.offset)
    }

    /// Only ever gives one that is on disk.
    pub fn repair(&self, era: u32) -> io::Result<Repair> {
        let mut state = self.0.eras.lock().unwrap();
        self.save(&mut state)?;
        state.saved.repair(era).ok_or_else(|| io::Error::other("no server has told its time yet"))
    }

    /// A time that has surely come, even if the machine's clock or a server's was years ahead.
    pub fn surely_past(&self) -> Millis {
        let known = self.0.truth.borrow().map(|truth| truth.offset + uptime());
        let known = known.or_else(|| self.0.eras.lock().unwrap().wanted.confirmed);
        known.unwrap_or(Millis::MAX).min(time::now()).max(PLAUSIBLE)
    }
}
