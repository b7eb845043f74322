//! Runs the alarm rules on a tenure's readings.
//!
//! The committer passes each commit through the [`screen`], after it has replied. What that picks out
//! is reviewed on a thread of its own, the last 15 minutes first. A journal row stays until its alarms
//! are saved, and a new tenure screens the journal again. Reviews can be repeated, so a crash at any
//! point misses no alarm and doubles none.

mod corrections;
mod reviewer;
mod rounds;
mod screen;
mod tasks;

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use alarms::{LIVE, Rulebook};
use model::{Millis, Slots, time};
use query::Overlays;
use screen::Screen;
use storage::{Catalog, Commit, Shard};
use tokio::{
    sync::{Notify, watch},
    time::sleep,
};

/// What the node knows of the site.
#[derive(Debug, Clone)]
pub struct Surroundings {
    pub catalog: Catalog,
    /// `None` until it has been loaded, and the overlays with it.
    pub rulebook: watch::Receiver<Option<Arc<Rulebook>>>,
    pub overlays: watch::Receiver<Arc<Overlays>>,
}

#[derive(Debug)]
pub struct Watcher {
    shard: Arc<Shard>,
    site: Surroundings,
    /// `None` until it is ready. What is committed meanwhile is read from the journal.
    screen: Mutex<Option<Screen>>,
    wake: Notify,
    /// No older readings are taken up before then.
    next_round: Mutex<Instant>,
}

impl Watcher {
    pub fn new(shard: Arc<Shard>, site: Surroundings) -> Self {
        shard.keep_journal_after(0);
        Self {
            shard,
            site,
            screen: Mutex::default(),
            wake: Notify::new(),
            next_round: Instant::now().into(),
        }
    }

    fn with_screen<T>(&self, work: impl FnOnce(&mut Screen) -> T) -> Option<T> {
        self.screen.lock().unwrap().as_mut().map(work)
    }

    pub fn screen(&self, commit: &Commit) {
        let (overlays, now, slots) =
            (self.site.overlays.borrow().clone(), time::now(), self.shard.slots());
        let has_news = self.with_screen(|screen| {
            self.site.rulebook.borrow().iter().for_each(|own| screen.set_rules(own));
            let (quantities, is_all_own) = (screen.quantities.clone(), slots.covers(commit.slots));
            let is_own =
                |station: &str| !quantities.is_empty() && (is_all_own || slots.holds(station));
            let screened = commit.each_column(is_own, &quantities, |station, quantity, points| {
                screen.take_stored(&overlays, station, quantity, points, now)
            });
            screened.unwrap_or_else(|damage| {
                tracing::error!("alarms cannot be worked out for {damage}")
            });
            screen.sequence = screen.sequence.max(commit.sequence);
            !screen.live.0.is_empty()
        });
        if has_news == Some(true) {
            self.wake.notify_one();
        }
    }

    /// Readings of these slots have been retracted.
    pub fn reconsider(&self, slots: Slots, period: Range<Millis>) {
        self.with_screen(|screen| {
            let alarmed = Vec::from_iter(
                screen.alarmed_since(period.start).filter(|key| slots.holds(key.0.as_str())),
            );
            let period = period.start.max(time::EARLIEST)..period.end.min(time::now() + LIVE);
            alarmed.into_iter().for_each(|key| screen.corrected.add(key, period.clone()));
        });
        self.wake.notify_one();
    }

    /// Waits until the alarms of all that has been committed are saved.
    pub async fn catch_up(&self) {
        while self.site.rulebook.borrow().is_some()
            && self.shard.journal_kept_after() < self.shard.sequence()
        {
            *self.next_round.lock().unwrap() = Instant::now();
            self.wake.notify_one();
            sleep(Duration::from_millis(2)).await;
        }
    }
}
