//! The most recent commits, for subscribers. Publishing only keeps the journal row; each subscriber
//! decodes it in its own time, so a slow one holds up nobody.

use std::{collections::VecDeque, fmt, str::FromStr};

use storage::{Commit, Shard};
use tokio::sync::watch;

const KEPT_BYTES: usize = 2 << 20;
/// What a commit takes in memory besides its bytes.
const OVERHEAD: usize = 64;

/// A place in the stream of commits.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Position {
    epoch: i64,
    sequence: i64,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.epoch, self.sequence)
    }
}

impl FromStr for Position {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (epoch, sequence) = text.split_once('-').unwrap_or_default();
        Ok(Self { epoch: epoch.parse()?, sequence: sequence.parse()? })
    }
}

#[derive(Debug)]
pub enum Update {
    Commit(Commit),
    /// Commits were missed. The subscriber should query afresh.
    Reset,
}

#[derive(Debug)]
struct Recent {
    commits: VecDeque<Commit>,
    bytes: usize,
    newest: Position,
}

#[derive(Debug)]
pub struct Feed(watch::Sender<Recent>);

impl Feed {
    pub fn new(shard: &Shard) -> Self {
        let newest = Position { epoch: shard.epoch(), sequence: shard.sequence() };
        Self(watch::Sender::new(Recent { commits: VecDeque::new(), bytes: 0, newest }))
    }

    pub fn publish(&self, commit: Commit) {
        self.0.send_modify(|recent| {
            while recent.bytes > KEPT_BYTES
                && let Some(oldest) = recent.commits.pop_front()
            {
                recent.bytes -= oldest.size() + OVERHEAD;
            }
            recent.newest.sequence = commit.sequence;
            recent.bytes += commit.size() + OVERHEAD;
            recent.commits.push_back(commit);
        });
    }

    pub fn subscribe(&self, position: Option<Position>) -> Subscription {
        let position = position.unwrap_or_else(|| self.0.borrow().newest);
        Subscription { recent: self.0.subscribe(), position }
    }
}

#[derive(Debug)]
pub struct Subscription {
    recent: watch::Receiver<Recent>,
    position: Position,
}

impl Subscription {
    /// Of the last update returned.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Waits for the next update. Safe to cancel.
    pub async fn next(&mut self) -> Option<Update> {
        let seen = self.position;
        let recent = self.recent.wait_for(|recent| recent.newest != seen).await.ok()?;
        let behind = usize::try_from(recent.newest.sequence.saturating_sub(seen.sequence)).ok();
        let next = behind
            .filter(|_| recent.newest.epoch == seen.epoch)
            .and_then(|behind| recent.commits.get(recent.commits.len().checked_sub(behind)?));
        self.position = recent.newest;
        Some(next.map_or(Update::Reset, |commit| {
            self.position.sequence = commit.sequence;
            Update::Commit(commit.clone())
        }))
    }
}
