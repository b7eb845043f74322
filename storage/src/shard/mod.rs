//! The readings of the slots that one owner holds in one database.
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
//! - A commit's sequence number starts with its epoch, so a slot's commits are in order whoever
//!   made them.
//! - After a write of unknown outcome the shard is lost, and must be opened again. That raises the
//!   epoch, a replicated write that settles all before it, and rebuilds the head.

mod admit;
mod chunk;
mod commit;
mod history;
mod journal;
mod pace;
mod plan;
mod read;
mod refill;
mod retract;
mod rewrite;
mod seal;
mod search;
mod slots;
mod sql;
mod state;
pub(crate) mod transfer;
mod unpacked;
mod verify;
mod view;
mod write;

use std::sync::{
    RwLock, RwLockReadGuard, RwLockWriteGuard,
    atomic::{AtomicI64, Ordering},
};

pub use admit::{Cause, Rules};
pub use journal::Commit;
pub use pace::Eras;
pub use read::{Detail, READ_STATIONS, SeriesInfo};
pub(crate) use refill::Refill;
pub use retract::Retraction;
pub use seal::{Backlog, Sealing};
use slots::Hold;
use state::State;
use tokio::sync::Mutex;
pub use transfer::{Loan, Transfer};
pub use verify::Verification;
pub use view::{Scratch, Segment, View};
pub use write::{Verdict, Write};

use model::{SLOTS, Slots};
use tokio_util::sync::CancellationToken;

use crate::{
    DataFolder, Error, Postgres, Result,
    database::{Database, sqlite},
};

pub(crate) const FILE: &str = "shard-0.db";
/// Of a sequence number, those below the epoch.
const COMMIT_BITS: u32 = 40;

/// Where a shard is kept.
#[derive(Debug, Clone)]
pub enum Store {
    Folder(DataFolder),
    Postgres(Postgres),
}

#[derive(Debug)]
pub struct Shard {
    database: Database,
    hold: Hold,
    fenced: CancellationToken,
    /// When it was opened, the journal held every later commit of each slot.
    journal_start: [i64; SLOTS],
    /// Of the commits that were made before it was opened.
    newest_replayed: i64,
    state: RwLock<State>,
    /// Held for the length of a commit.
    committing: Mutex<unpacked::Unpacked>,
    sealing: Mutex<()>,
    /// Later journal rows stay, though they are sealed.
    journal_kept_after: AtomicI64,
}

/// Of one machine's shard.
pub(crate) fn schema() -> sqlx::migrate::Migrator {
    sqlx::migrate!("../migrations/sqlite/shard")
}

async fn open_database(folder: &DataFolder) -> Result<Database> {
    sqlite::File::open(folder, FILE, &schema()).await.map(Database::Sqlite)
}

impl Store {
    async fn database(&self) -> Result<Database> {
        match self {
            Self::Folder(folder) => open_database(folder).await,
            Self::Postgres(postgres) => Ok(Database::Shard(postgres.primary()?)),
        }
    }
}

impl Shard {
    /// Takes over every slot of a folder.
    pub async fn open(folder: &DataFolder) -> Result<Self> {
        Self::claim(&Store::Folder(folder.clone()), Slots::ALL, 0, drop).await
    }

    /// Takes over those of the slots that are open on this shard, unless a later `term` has.
    pub async fn claim(
        store: &Store,
        slots: Slots,
        term: i64,
        replayed: impl FnMut(Commit),
    ) -> Result<Self> {
        let database = store.database().await?;
        let (hold, journal_start) = Hold::claim(&database, slots, term).await?;
        Self::load(database, hold, journal_start, replayed).await
    }

    /// Rebuilds the head from the journal.
    async fn load(
        database: Database,
        hold: Hold,
        journal_start: [i64; SLOTS],
        mut replayed: impl FnMut(Commit),
    ) -> Result<Self> {
        let (slots, mut newest_replayed) =
            (hold.slots, journal_start.into_iter().fold(0, i64::max));
        let mut state = State::new(hold.epoch << COMMIT_BITS);
        sql::each_station(&database, slots, |station, bytes| Ok(state.restore(station, bytes)?))
            .await?;
        slots::each_journal_row(&database, slots, |commit| {
            state.replay(&commit, slots)?;
            newest_replayed = newest_replayed.max(commit.sequence);
            replayed(commit);
            Ok(())
        })
        .await?;
        let (fenced, committing, sealing) = Default::default();
        Ok(Self {
            database,
            hold,
            fenced,
            journal_start,
            newest_replayed,
            state: RwLock::new(state),
            committing,
            sealing,
            journal_kept_after: i64::MAX.into(),
        })
    }

    pub fn slots(&self) -> Slots {
        self.hold.slots
    }

    /// Whether a move has opened any of these, or given it back.
    pub async fn could_claim(&self, slots: Slots) -> Result<bool> {
        slots::any_is_open(&self.database, slots).await
    }

    pub fn series_count(&self) -> usize {
        self.state().series_count
    }

    pub fn journal_start(&self) -> [i64; SLOTS] {
        self.journal_start
    }

    /// For the commits whose alarms have not been saved yet.
    pub fn keep_journal_after(&self, sequence: i64) {
        self.journal_kept_after.store(sequence, Ordering::Release);
    }

    pub fn journal_kept_after(&self) -> i64 {
        self.journal_kept_after.load(Ordering::Acquire)
    }

    pub async fn each_journal_row(&self, mut visit: impl FnMut(Commit)) -> Result<()> {
        slots::each_journal_row(&self.database, self.slots(), |commit| {
            visit(commit);
            Ok(())
        })
        .await
    }

    /// The lease on a read: if this succeeds after it, no other owner has written what it lacks.
    /// A folder's lock gives the same promise for free.
    pub async fn check_hold(&self) -> Result<()> {
        let Database::Shard(primary) = &self.database else { return Ok(()) };
        self.hold
            .check(&self.database, primary.needs_standby())
            .await
            .inspect_err(|error| self.note(error))
    }

    fn note(&self, error: &Error) {
        if matches!(error, Error::Fenced) {
            self.fenced.cancel();
        }
    }

    /// Returns once the shard is of no more use, and says why.
    pub async fn lost(&self) -> Error {
        let fenced = async { self.fenced.cancelled().await };
        match &self.database {
            Database::Shard(primary) => {
                tokio::select! { error = primary.lost() => return error, () = fenced => {} }
            }
            _ => fenced.await,
        }
        Error::Fenced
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
    pub async fn close_compacted(&self) -> Result<()> {
        self.seal(Sealing::Thorough).await?;
        self.database.close_packed().await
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
