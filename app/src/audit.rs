use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Caller, Permission, Result};

#[derive(Debug, Serialize, ToSchema)]
pub struct AuditRecord {
    pub id: i64,
    /// Unix milliseconds.
    pub time: i64,
    pub actor: String,
    pub action: String,
    pub detail: String,
}

impl App {
    /// The newest entries, or those before the entry `before`.
    pub async fn audit_log(
        &self,
        caller: &Caller,
        before: Option<i64>,
    ) -> Result<Vec<AuditRecord>> {
        caller.require(Permission::Administer)?;
        let entries = self.catalog.audit_log(before.unwrap_or(i64::MAX), crate::LIST_PAGE).await?;
        let record = |storage::catalog::AuditEntry { id, time_ms, actor, action, detail }| {
            AuditRecord { id, time: time_ms, actor, action, detail }
        };
        Ok(entries.into_iter().map(record).collect())
    }
}
