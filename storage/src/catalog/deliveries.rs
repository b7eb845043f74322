//! The outbox. A message is added together with the change that it tells of.

use model::Millis;

use super::{AuditEntry, Catalog};
use crate::{
    Result,
    database::{Transaction, values},
};

/// For one channel. Beyond that the oldest are marked `dropped`.
const MOST_PENDING: i64 = 1000;
const MOST_LOGGED: i64 = 20_000;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Delivery {
    pub id: i64,
    pub channel: String,
    pub created_ms: Millis,
    pub message: String,
    /// `pending`, `delivered`, `failed` or `dropped`.
    pub state: String,
    pub attempts: i64,
    pub due_ms: Millis,
    pub cause: String,
}

/// Returns its id.
pub(super) async fn add(
    transaction: &mut Transaction,
    channel: &str,
    message: &str,
    due: Millis,
) -> Result<i64> {
    let add =
        "INSERT INTO deliveries SELECT coalesce(max(id), 0) + 1, $1, $2, $3, 'pending', 0, $4, ''
               FROM deliveries RETURNING id";
    let id = transaction.number(add, values![channel, model::time::now(), message, due]).await?;
    let drop = "UPDATE deliveries SET state = 'dropped' WHERE state = 'pending' AND channel = $1 AND id <= (
                    SELECT id FROM deliveries WHERE state = 'pending' AND channel = $1
                    ORDER BY id DESC LIMIT 1 OFFSET $2)";
    transaction.write(drop, values![channel, MOST_PENDING]).await?;
    let forget = "DELETE FROM deliveries WHERE id <= $1 AND state <> 'pending'";
    transaction.write(forget, values![id - MOST_LOGGED]).await.map(|_| id)
}

impl Catalog {
    /// For a message that the caller will try itself before `due`.
    pub async fn add_delivery(
        &self,
        channel: &str,
        message: &str,
        due: Millis,
        entry: &AuditEntry,
    ) -> Result<i64> {
        let mut transaction = self.audited(entry, None).await?;
        let id = add(&mut transaction, channel, message, due).await?;
        transaction.commit().await.map(|()| id)
    }

    /// The channels that have a message due.
    pub async fn channels_due(&self, now: Millis) -> Result<Vec<String>> {
        let select =
            "SELECT DISTINCT channel FROM deliveries WHERE state = 'pending' AND due_ms <= $1";
        Ok(self
            .database
            .read(select, values![now])
            .await?
            .into_iter()
            .map(|(channel,)| channel)
            .collect())
    }

    /// Takes a channel's next message, the least tried first. Nobody else will take it before `until`.
    pub async fn take_delivery(
        &self,
        channel: &str,
        now: Millis,
        until: Millis,
    ) -> Result<Option<Delivery>> {
        let take = "UPDATE deliveries SET due_ms = $3 WHERE id = (
                        SELECT id FROM deliveries WHERE state = 'pending' AND channel = $1 AND due_ms <= $2
                        ORDER BY attempts, id LIMIT 1) RETURNING *";
        let mut transaction = self.begin(None).await?;
        let taken = transaction.read(take, values![channel, now, until]).await?.pop();
        transaction.commit().await.map(|()| taken)
    }

    /// The channel's oldest message before this one that has been tried, and is waiting.
    pub async fn held_up_before(&self, later: &Delivery) -> Result<Option<Delivery>> {
        let select = "SELECT * FROM deliveries WHERE state = 'pending' AND channel = $1 AND id < $2
                      AND attempts > 0 ORDER BY id LIMIT 1";
        self.database.find(select, values![later.channel.as_str(), later.id]).await
    }

    pub async fn note_attempt(&self, id: i64, state: &str, due: Millis, cause: &str) -> Result<()> {
        let note =
            "UPDATE deliveries SET state = $2, attempts = attempts + 1, due_ms = $3, cause = $4
                    WHERE id = $1 AND state <> 'delivered'";
        self.database.write(note, values![id, state, due, cause]).await.map(drop)
    }

    /// Newest first.
    pub async fn deliveries(&self, before: i64, limit: u32) -> Result<Vec<Delivery>> {
        let select = "SELECT * FROM deliveries WHERE id < $1 ORDER BY id DESC LIMIT $2";
        self.database.read(select, values![before, limit]).await
    }
}
