//! The most recent commits, for subscribers. Publishing only keeps the journal row; each subscriber
//! decodes it in its own time, so a slow one holds up nobody. A new owner starts with the rows that
//! it replayed, so a subscriber misses nothing when slots change hands.

use std::collections::VecDeque;

use model::{SLOTS, Slots};
use storage::{Commit, Shard};
use tokio::sync::watch;

const KEPT_BYTES: usize = 2 << 20;
/// What a commit takes in memory besides its bytes.
const OVERHEAD: usize = 64;
/// For one subscriber at a time.
const HANDED_BYTES: usize = 64 << 10;

/// For each slot, the sequence number of a commit.
pub type Marks = [i64; SLOTS];

#[derive(Debug)]
pub struct Recent {
    commits: VecDeque<Commit>,
    bytes: usize,
    /// Every later commit is here.
    start: Marks,
    newest: i64,
}

impl Default for Recent {
    fn default() -> Self {
        Self { commits: VecDeque::new(), bytes: 0, start: [0; SLOTS], newest: 0 }
    }
}

impl Recent {
    pub fn push(&mut self, commit: Commit) {
        while self.bytes > KEPT_BYTES
            && let Some(oldest) = self.commits.pop_front()
        {
            self.bytes -= oldest.size() + OVERHEAD;
            oldest
                .slots
                .iter()
                .for_each(|slot| self.start[slot] = self.start[slot].max(oldest.sequence));
        }
        self.newest = commit.sequence;
        self.bytes += commit.size() + OVERHEAD;
        self.commits.push_back(commit);
    }
}

#[derive(Debug)]
pub struct Feed(watch::Sender<Recent>);

impl Feed {
    pub fn new(mut replayed: Recent, shard: &Shard) -> Self {
        replayed.newest = shard.sequence();
        replayed
            .start
            .iter_mut()
            .zip(shard.journal_start())
            .for_each(|(own, journal)| *own = journal.max(*own));
        Self(watch::Sender::new(replayed))
    }

    pub fn publish(&self, commit: Commit) {
        self.0.send_modify(|recent| recent.push(commit));
    }

    pub fn newest(&self) -> i64 {
        self.0.borrow().newest
    }

    /// Waits for what comes after `seen` in these slots. Returns how far that reaches, and its
    /// commits unless some have been missed.
    pub async fn after(&self, slots: Slots, seen: &Marks) -> (i64, Option<Vec<Commit>>) {
        let mut recent = self.0.subscribe();
        let has_news = |recent: &Recent| slots.iter().any(|slot| seen[slot] != recent.newest);
        let recent = recent.wait_for(has_news).await.expect("the sender is here");
        if slots.iter().any(|slot| !(recent.start[slot]..=recent.newest).contains(&seen[slot])) {
            return (recent.newest, None);
        }
        let (oldest, mut bytes) = (slots.iter().map(|slot| seen[slot]).min().unwrap_or(0), 0);
        let new = recent
            .commits
            .range(recent.commits.partition_point(|commit| commit.sequence <= oldest)..);
        let fits = |commit: &&Commit| {
            bytes += commit.size();
            bytes - commit.size() < HANDED_BYTES
        };
        let commits = Vec::from_iter(new.take_while(fits).cloned());
        (commits.last().map_or(recent.newest, |last| last.sequence), Some(commits))
    }
}
