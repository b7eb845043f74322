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

pub async fn next_epoch(transaction: &mut Transaction) -> Result<i64> {
    transaction.number("UPDATE epochs SET last = last + 1 RETURNING last", &[]).await
}

/// Selects those of the slots `$1` that no move has closed.
fn select_open(database: &Database) -> String {
    format!(
        "SELECT CAST(slot AS BIGINT), sealed, term FROM slots WHERE ($1 >> slot) & 1 = 1 {} ORDER BY slot",
        database.dialect("", "AND NOT away AND lent_until < now()")
    )
}

pub async fn any_is_open(database: &Database, slots: Slots) -> Result<bool> {
    let open = AssertSqlSafe(select_open(database));
    Ok(database.find::<(i64,)>(open, values![slots]).await?.is_some())
}

impl Hold {
    /// Gives those of the slots that are open here a new epoch. Also returns the commit up to which
    /// each is sealed.
    pub async fn claim(
        database: &Database,
        slots: Slots,
        term: i64,
    ) -> Result<(Self, [i64; SLOTS])> {
        let mut transaction = database.begin().await?;
        let epoch = next_epoch(&mut transaction).await?;
        let lock = format!("{} {}", select_open(database), database.dialect("", "FOR UPDATE"));
        let open: Vec<(i64, i64, i64)> =
            transaction.read(AssertSqlSafe(lock), values![slots]).await?;
        let slots: Slots = open.iter().map(|row| row.0 as usize).collect();
        match open.iter().map(|row| row.2).max() {
            None => return Err(Error::Away),
            Some(latest) if latest > term => return Err(Error::Fenced),
            Some(_) => {}
        }
        let claim = "UPDATE slots SET epoch = $1, term = $2 WHERE ($3 >> slot) & 1 = 1";
        transaction.write(claim, values![epoch, term, slots]).await?;
        transaction.commit().await?;
        let mut sealed = [0; SLOTS];
        open.into_iter().for_each(|(slot, through, _)| sealed[slot as usize] = through);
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
