use model::Millis;
use sqlx::{Sqlite, Transaction};

use super::Catalog;
use crate::Result;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct AuditEntry {
    /// Given by the catalog.
    pub id: i64,
    pub time_ms: Millis,
    pub actor: String,
    pub action: String,
    pub detail: String,
}

impl AuditEntry {
    pub fn new(actor: &str, action: &str, detail: impl Into<String>) -> Self {
        let (actor, action) = (actor.into(), action.into());
        Self { id: 0, time_ms: model::time::now(), actor, action, detail: detail.into() }
    }
}

impl Catalog {
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Sqlite>> {
        Ok(self.database.writer.begin_with("BEGIN IMMEDIATE").await?)
    }

    /// Begins a transaction that holds the entry. Dropping it takes the entry back.
    pub(super) async fn audited(&self, entry: &AuditEntry) -> Result<Transaction<'static, Sqlite>> {
        let mut transaction = self.begin().await?;
        sqlx::query("INSERT INTO audit (time_ms, actor, action, detail) VALUES ($1, $2, $3, $4)")
            .bind(entry.time_ms)
            .bind(&entry.actor)
            .bind(&entry.action)
            .bind(&entry.detail)
            .execute(&mut *transaction)
            .await?;
        Ok(transaction)
    }

    /// For an event that changes nothing else.
    pub async fn record(&self, entry: &AuditEntry) -> Result<()> {
        Ok(self.audited(entry).await?.commit().await?)
    }

    /// Newest first.
    pub async fn audit_log(&self, before: i64, limit: u32) -> Result<Vec<AuditEntry>> {
        let entries = sqlx::query_as("SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2");
        Ok(entries.bind(before).bind(limit).fetch_all(&self.database.readers).await?)
    }
}
