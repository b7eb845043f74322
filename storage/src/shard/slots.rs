//! The statements that fence a shard: claiming slots, and the journal.

use model::{SLOTS, Slots};
use sqlx::AssertSqlSafe;

use super::Commit;
use crate::{
    Error, Result,
    database::{Database, Transaction, values},
};

/// An owner's hold on its slots.
#[derive(Debug, Clone, Copy)]
pub struct Hold {
    pub slots: Slots,
    pub epoch: i64,
}

/// Counts the slots that still have the epoch `$1`, and keeps others from claiming them until the
/// commit. Rows are always locked in order, so that no two writers deadlock.
fn count_held(database: &Database, lock: &str) -> String {
    let lock = database.dialect("", lock);
    format!(
        "SELECT count(*) FROM (SELECT 1 FROM slots WHERE epoch = $1 ORDER BY slot {lock}) AS held"
    )
}

impl Hold {
    /// Gives the slots a new epoch. Also returns the commit up to which each is sealed.
    pub async fn claim(
        database: &Database,
        slots: Slots,
        term: i64,
    ) -> Result<(Self, [i64; SLOTS])> {
        let mut transaction = database.begin().await?;
        let epoch =
            transaction.number("UPDATE epochs SET last = last + 1 RETURNING last", &[]).await?;
        let claim = format!(
            "UPDATE slots SET epoch = $1, term = $2 WHERE slot IN (
                 SELECT slot FROM slots WHERE ($3 >> slot) & 1 = 1 AND term <= $2 ORDER BY slot {})
             RETURNING CAST(slot AS BIGINT), sealed",
            database.dialect("", "FOR UPDATE")
        );
        let claimed: Vec<(i64, i64)> =
            transaction.read(AssertSqlSafe(claim), values![epoch, term, slots]).await?;
        if claimed.len() != slots.len() {
            return Err(Error::Fenced);
        }
        transaction.commit().await?;
        let mut sealed = [0; SLOTS];
        claimed.into_iter().for_each(|(slot, through)| sealed[slot as usize] = through);
        Ok((Self { slots, epoch }, sealed))
    }

    fn is_whole(self, held: i64) -> Result<()> {
        if held == self.slots.len() as i64 { Ok(()) } else { Err(Error::Fenced) }
    }

    /// If it succeeds, nobody else can have written before it was called. A primary that has been
    /// deposed still shows the old epoch, but has lost its standby.
    pub async fn check(self, database: &Database, needs_standby: bool) -> Result<()> {
        let held = "SELECT count(*) FROM slots
                    WHERE epoch = $1 AND NOT pg_is_in_recovery() AND (NOT $2 OR EXISTS (
                        SELECT FROM pg_stat_get_wal_senders() WHERE sync_state IN ('sync', 'quorum')))";
        let held: Option<(i64,)> = database.find(held, values![self.epoch, needs_standby]).await?;
        self.is_whole(held.map_or(0, |held| held.0))
    }

    pub async fn begin(self, database: &Database, lock: &str) -> Result<Transaction> {
        let mut transaction = database.begin().await?;
        self.is_whole(
            transaction
                .number(AssertSqlSafe(count_held(database, lock)), values![self.epoch])
                .await?,
        )?;
        Ok(transaction)
    }

    /// Checks and writes in one statement, so that a paused owner can hold no lock. A row with this
    /// number can only be left by a commit that failed, and was never acknowledged.
    pub async fn append(self, database: &Database, commit: &Commit) -> Result<()> {
        let append = format!(
            "INSERT INTO journal (sequence, slots, data) SELECT $2, $3, $4 WHERE ({}) = $5
             ON CONFLICT (sequence) DO UPDATE SET data = excluded.data",
            count_held(database, "FOR SHARE")
        );
        let values =
            values![self.epoch, commit.sequence, self.slots, &commit.bytes[..], self.slots.len()];
        if database.write(AssertSqlSafe(append), values).await? == 0 {
            Err(Error::Fenced)
        } else {
            Ok(())
        }
    }

    /// Notes that the slots are sealed this far. A journal row goes once all of its slots are,
    /// and by now they may have several owners.
    pub async fn trim(self, database: &Database, through: i64) -> Result<()> {
        let mut transaction = self.begin(database, "FOR UPDATE").await?;
        transaction
            .write("UPDATE slots SET sealed = $2 WHERE epoch = $1", values![self.epoch, through])
            .await?;
        let all: Vec<(i64, i64)> =
            transaction.read("SELECT CAST(slot AS BIGINT), sealed FROM slots", &[]).await?;
        transaction.commit().await?;
        let delete = format!(
            "DELETE FROM journal WHERE sequence IN (
                 SELECT sequence FROM journal WHERE sequence <= $1 AND slots & $2 = 0 {})",
            database.dialect("", "FOR UPDATE SKIP LOCKED")
        );
        for mark in std::collections::BTreeSet::from_iter(all.iter().map(|&(_, sealed)| sealed)) {
            let behind: Slots =
                all.iter().filter(|slot| slot.1 < mark).map(|slot| slot.0 as usize).collect();
            if mark > 0 && mark <= through {
                database.write(AssertSqlSafe(delete.as_str()), values![mark, behind]).await?;
            }
        }
        Ok(())
    }
}

/// The rows that may hold readings of `slots`, in order.
pub async fn each_journal_row(
    database: &Database,
    slots: Slots,
    mut visit: impl FnMut(Commit) -> Result<()>,
) -> Result<()> {
    let rows = "SELECT sequence, slots, data FROM journal WHERE slots & $1 <> 0 ORDER BY sequence";
    let commit = |(sequence, slots, bytes): (i64, i64, Vec<u8>)| Commit {
        sequence,
        slots: Slots(slots as u64),
        bytes: bytes.into(),
    };
    database.each(rows, values![slots], |row| visit(commit(row))).await
}
