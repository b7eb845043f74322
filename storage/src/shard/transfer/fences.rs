//! The statements that say on which shard a slot is open.

use std::time::Duration;

use model::{SLOTS, Slots};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    Error, Postgres, Result, Sealing, Shard,
    database::{Database, values},
    shard::slots::{Hold, next_epoch},
};

/// How long a slot stays out of service if its mover dies.
const LOAN_MS: i64 = 4000;
const RENEW_EVERY: Duration = Duration::from_millis(500);
const LEND: &str = "UPDATE slots SET lent_until = now() + $2 * interval '1 ms' WHERE epoch = $1";

/// Closes the slots here, and fences any other mover.
pub async fn hold_away(database: &Database, slots: Slots, id: i64) -> Result<Hold> {
    let mut transaction = database.begin().await?;
    let epoch = next_epoch(&mut transaction).await?;
    let lock = "SELECT slot::bigint, away FROM slots
                WHERE ($1 >> slot) & 1 = 1 AND (move < $2 OR move = $2 AND away)
                ORDER BY slot FOR UPDATE";
    let rows: Vec<(i64, bool)> = transaction.read(lock, values![slots, id]).await?;
    if rows.len() != slots.len() {
        return Err(Error::Fenced);
    }
    let open: Slots = rows.iter().filter(|row| !row.1).map(|row| row.0 as usize).collect();
    if transaction.number(HOLDS_READINGS, values![open]).await? > 0 {
        return Err(Error::NotEmpty);
    }
    let close = "UPDATE slots SET away = true, move = $2, epoch = $3 WHERE ($1 >> slot) & 1 = 1";
    transaction.write(close, values![slots, id, epoch]).await?;
    transaction.commit().await.map(|()| Hold { slots, epoch })
}

const HOLDS_READINGS: &str = "SELECT count(*) WHERE $1 <> 0 AND (
    EXISTS (SELECT FROM stations WHERE ($1 >> slot) & 1 = 1)
    OR EXISTS (SELECT FROM journal WHERE slots & $1 <> 0))";

/// Later commits on the target must follow those that the stations' watermarks name. A subscriber
/// that has seen the source's last commit carries on from there.
pub async fn continue_sequence(target: &Database, hold: Hold, source: &Shard) -> Result<()> {
    let raise = "UPDATE epochs SET last = greatest(last, $1)";
    target.write(raise, values![source.hold.epoch]).await?;
    let mut transaction = hold.begin(target, "FOR UPDATE").await?;
    let sealed = "UPDATE slots SET sealed = greatest(sealed, $2) WHERE epoch = $1";
    transaction.write(sealed, values![hold.epoch, source.newest_replayed]).await?;
    transaction.commit().await
}

/// A slot that has been taken from its owner and sealed. Unless it leaves, the owner gets it back.
#[derive(Debug)]
pub struct Loan {
    pub shard: Shard,
    _renewal: JoinSet<()>,
}

impl Loan {
    /// This computes between its waits.
    pub async fn take(source: &Postgres, slot: usize) -> Result<Self> {
        let database = Database::Shard(source.primary()?);
        let mut transaction = database.begin().await?;
        let epoch = next_epoch(&mut transaction).await?;
        let take = "UPDATE slots SET epoch = $1 WHERE slot = $2 AND NOT away RETURNING sealed";
        let taken: Vec<(i64,)> = transaction.read(take, values![epoch, slot]).await?;
        let mut sealed = [0; SLOTS];
        sealed[slot] = taken.first().ok_or(Error::Fenced)?.0;
        transaction.write(LEND, values![epoch, LOAN_MS]).await?;
        transaction.commit().await?;

        let (mut renewal, lender) = (JoinSet::new(), database.clone());
        renewal.spawn(async move {
            while lender.write(LEND, values![epoch, LOAN_MS]).await.is_ok_and(|rows| rows > 0) {
                sleep(RENEW_EVERY).await;
            }
        });
        let hold = Hold { slots: Slots::from_iter([slot]), epoch };
        let shard = Shard::load(database, hold, sealed, drop).await?;
        shard.seal(Sealing::Routine).await?;
        Ok(Self { shard, _renewal: renewal })
    }

    pub async fn leave(self, id: i64) -> Result<()> {
        let leave = "UPDATE slots SET away = true, move = $2, epoch = 0, lent_until = DEFAULT
                     WHERE epoch = $1 AND move < $2";
        let left = self.shard.database.write(leave, values![self.shard.hold.epoch, id]).await?;
        if left == 0 { Err(Error::Fenced) } else { Ok(()) }
    }
}

impl Postgres {
    async fn change_slots(&self, statement: &'static str, slots: Slots, id: i64) -> Result<bool> {
        let database = Database::Shard(self.primary()?);
        Ok(database.write(statement, values![slots, id]).await? > 0)
    }

    /// It writes, so that no failover can take a yes back.
    pub async fn has_left(&self, slots: Slots, id: i64) -> Result<bool> {
        let confirm =
            "UPDATE slots SET away = true WHERE ($1 >> slot) & 1 = 1 AND move = $2 AND away";
        self.change_slots(confirm, slots, id).await
    }

    /// Makes sure that the slots never leave with this move. Returns false if they have.
    pub async fn keep(&self, slots: Slots, id: i64) -> Result<bool> {
        let keep =
            "UPDATE slots SET move = $2 WHERE ($1 >> slot) & 1 = 1 AND move <= $2 AND NOT away";
        self.change_slots(keep, slots, id).await
    }

    /// Whether they are open here, and no [`Self::keep`] has called this move off.
    pub async fn may_leave(&self, slots: Slots, id: i64) -> Result<bool> {
        let open =
            "SELECT count(*) FROM slots WHERE ($1 >> slot) & 1 = 1 AND move < $2 AND NOT away";
        let open = Database::Shard(self.primary()?).find(open, values![slots, id]).await?;
        Ok(open == Some((slots.len() as i64,)))
    }

    /// Only for slots that have left their source.
    pub async fn arrive(&self, slots: Slots, id: i64) -> Result<()> {
        let open = "UPDATE slots SET away = false, epoch = 0
                    WHERE ($1 >> slot) & 1 = 1 AND move = $2 AND away";
        self.change_slots(open, slots, id).await.map(drop)
    }

    pub async fn is_empty(&self) -> Result<bool> {
        let database = Database::Shard(self.primary()?);
        let open = "SELECT coalesce(bit_or(1::bigint << slot), 0) FROM slots WHERE NOT away";
        let (open,): (i64,) = database.find(open, &[]).await?.unwrap_or_default();
        Ok(database.find(HOLDS_READINGS, values![open]).await? == Some((0i64,)))
    }
}
