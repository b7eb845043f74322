//! The readings of the stations whose slots live in one database.
//!
//! A write becomes blocks, which one synced **journal** row makes durable and the **head** keeps
//! in memory. Sealing later merges them into **chunks**, and the journal rows go.
//!
//! Invariants:
//! - A committed reading is in the head, in a chunk, or for a moment in both. A reader copies the
//!   head first and reads chunks second, so it may meet a reading twice but never misses one.
//! - A station's chunks never overlap in time; head blocks may overlap anything.
//! - No two stored readings share station, quantity and time with different values.
//! - Every write to the database checks the slots' epoch.

mod admit;
mod chunk;
mod commit;
mod journal;
mod pace;
mod plan;
mod read;
mod rewrite;
mod seal;
mod sql;
mod state;
mod unpacked;
mod verify;
mod view;
mod write;

use std::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use admit::{Cause, Rules};
pub use journal::Commit;
pub use read::{Detail, READ_STATIONS, SeriesInfo};
pub use seal::{Backlog, Sealing};
use state::State;
use tokio::sync::Mutex;
pub use verify::Verification;
pub use view::{Scratch, Segment, View};
pub use write::{Verdict, Write};

use crate::{DataFolder, Result, sqlite::Database};

pub(crate) const FILE: &str = "shard-0.db";
const SLOTS: u32 = 64;

/// Part of the stored format: a station's slot must never change.
fn slot_of(station: &str) -> u32 {
    crc32fast::hash(station.as_bytes()) % SLOTS
}

#[derive(Debug)]
pub struct Shard {
    database: Database,
    epoch: i64,
    state: RwLock<State>,
    /// Held for the length of a commit.
    committing: Mutex<unpacked::Unpacked>,
    sealing: Mutex<()>,
}

async fn open_database(folder: &DataFolder) -> Result<Database> {
    Database::open(folder, FILE, &sqlx::migrate!("../migrations/sqlite/shard")).await
}

impl Shard {
    /// Takes over every slot, and rebuilds the head from the journal.
    pub async fn open(folder: &DataFolder) -> Result<Self> {
        let database = open_database(folder).await?;
        let (epoch, sealed) = sql::claim_slots(&database, SLOTS).await?;
        let mut state = State::new(sealed);
        sql::each_station(&database, |station, bytes| Ok(state.restore(station, bytes)?)).await?;
        sql::each_journal_row(&database, |commit| Ok(state.replay(&commit)?)).await?;
        let (committing, sealing) = Default::default();
        Ok(Self { database, epoch, state: RwLock::new(state), committing, sealing })
    }

    /// Rises each time that the shard is opened.
    pub fn epoch(&self) -> i64 {
        self.epoch
    }

    /// The sequence number of the newest commit.
    pub fn sequence(&self) -> i64 {
        self.state().sequence
    }

    /// Returns the space that sealing freed to the file system.
    pub async fn shrink(&self) -> Result<()> {
        self.database.shrink().await
    }

    /// Seals everything into as few chunks as possible, and leaves no slack in the file.
    pub async fn compact(&self) -> Result<()> {
        self.seal(Sealing::Thorough).await?;
        self.database.vacuum().await
    }

    pub async fn close(&self) {
        self.database.close().await;
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap()
    }

    fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap()
    }
}
