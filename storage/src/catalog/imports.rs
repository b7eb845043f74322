//! The record of each import, as JSON.

use model::SourceId;

use super::{AuditEntry, Catalog};
use crate::{Result, database::values};

impl Catalog {
    pub async fn save_import(
        &self,
        id: SourceId,
        record: &str,
        entry: Option<&AuditEntry>,
    ) -> Result<()> {
        let save = "INSERT INTO imports VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET record = $2";
        let mut transaction = match entry {
            Some(entry) => self.audited(entry, None).await?,
            None => self.database.begin().await?,
        };
        transaction.write(save, values![id.0, record]).await?;
        transaction.commit().await
    }

    /// Newest first.
    pub async fn imports(&self, before: i64, limit: u32) -> Result<Vec<String>> {
        let list = "SELECT record FROM imports WHERE id < $1 ORDER BY id DESC LIMIT $2";
        let records = self.database.read(list, values![before, limit]).await?;
        Ok(records.into_iter().map(|(record,)| record).collect())
    }
}
