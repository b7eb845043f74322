use model::Millis;

use super::{Catalog, Subject};
use crate::{
    Result,
    database::{Transaction, values},
};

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

    pub(super) async fn add_to(&self, transaction: &mut Transaction) -> Result<()> {
        let row = *values![self.time_ms, &self.actor, &self.action, &self.detail];
        transaction.insert("audit (time_ms, actor, action, detail)", &[row], "").await
    }
}

impl Catalog {
    /// Begins a transaction that holds the entry. Dropping it takes the entry back.
    pub(super) async fn audited(
        &self,
        entry: &AuditEntry,
        changes: Option<Subject>,
    ) -> Result<Transaction> {
        let mut transaction = self.begin(changes).await?;
        entry.add_to(&mut transaction).await?;
        Ok(transaction)
    }

    /// For an action that changes nothing.
    pub async fn note(&self, entry: &AuditEntry) -> Result<()> {
        self.audited(entry, None).await?.commit().await
    }

    /// Newest first.
    pub async fn audit_log(&self, before: i64, limit: u32) -> Result<Vec<AuditEntry>> {
        self.database
            .read(
                "SELECT * FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2",
                values![before, limit],
            )
            .await
    }
}
