//! What every node must agree on.

use super::{AuditEntry, Catalog, Subject};
use crate::{Result, database::values};

impl Catalog {
    /// Each key, and its value as JSON.
    pub async fn settings(&self) -> Result<Vec<(String, String)>> {
        self.database.read("SELECT key, value FROM settings", &[]).await
    }

    /// A key with no value is removed.
    pub async fn change_settings(
        &self,
        changes: &[(String, Option<String>)],
        entry: &AuditEntry,
    ) -> Result<()> {
        let mut transaction = self.audited(entry, Some(Subject::Settings)).await?;
        for (key, value) in changes {
            transaction.write("DELETE FROM settings WHERE key = $1", values![key]).await?;
            if let Some(value) = value {
                transaction
                    .write("INSERT INTO settings VALUES ($1, $2)", values![key, value])
                    .await?;
            }
        }
        transaction.commit().await
    }
}
