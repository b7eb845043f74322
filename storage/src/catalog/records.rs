//! JSON documents of which every node keeps a copy. Changes are numbered, so a node fetches only
//! what is new, and a change that was worked out from an old copy can be turned down.

use super::{AuditEntry, Catalog, Subject};
use crate::{Result, database::values};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Record {
    pub kind: String,
    pub key: String,
    /// `null` for one that has been removed.
    pub body: String,
    /// Given by the catalog.
    pub changed: i64,
}

const LAST_CHANGE: &str = "SELECT coalesce(max(changed), 0) FROM records";

impl Catalog {
    pub async fn last_record_change(&self) -> Result<i64> {
        Ok(self.database.find(LAST_CHANGE, &[]).await?.map_or(0, |(last,)| last))
    }

    pub async fn records(&self, changed_after: i64) -> Result<Vec<Record>> {
        self.database.read("SELECT * FROM records WHERE changed > $1", values![changed_after]).await
    }

    /// False, and nothing is changed, unless `last_change` is still the last.
    pub async fn change_records(
        &self,
        last_change: i64,
        records: &[Record],
        entry: Option<&AuditEntry>,
    ) -> Result<bool> {
        let mut transaction = self.begin(Some(Subject::Records)).await?;
        if transaction.number(LAST_CHANGE, &[]).await? != last_change {
            return Ok(false);
        }
        if let Some(entry) = entry {
            entry.add_to(&mut transaction).await?;
        }
        let rows =
            records.iter().map(|own| *values![&own.kind, &own.key, &own.body, last_change + 1]);
        let replace = "ON CONFLICT (kind, key) DO UPDATE SET body = excluded.body, changed = excluded.changed";
        transaction
            .insert("records (kind, key, body, changed)", &Vec::from_iter(rows), replace)
            .await?;
        transaction.commit().await.map(|()| true)
    }
}
