use model::{SourceId, StationId};
use sqlx::AssertSqlSafe;

use super::{AuditEntry, Catalog, Subject};
use crate::{Result, database::values};

const VERSION: &str = "(SELECT version FROM versions WHERE subject = 'stations')";

impl Catalog {
    /// The id, and the details as JSON, of each station that has changed since a version. One
    /// that has been removed has `null`.
    pub async fn stations(&self, since: i64) -> Result<Vec<(String, String)>> {
        self.database
            .read("SELECT id, details FROM stations WHERE changed > $1", values![since])
            .await
    }

    /// Adds stations with no details. Those that exist are left alone.
    pub async fn add_stations(&self, ids: &[StationId], entry: &AuditEntry) -> Result<()> {
        let list = self.database.dialect("json_each($1)", "json_array_elements_text($1::json)");
        let add = format!(
            "INSERT INTO stations (id, details, changed) SELECT value, '{{}}', {VERSION} FROM {list}
             WHERE true ON CONFLICT (id) DO UPDATE SET details = '{{}}', changed = excluded.changed
             WHERE stations.details = 'null'"
        );
        let ids = serde_json::to_string(ids).expect("text serializes");
        let mut transaction = self.audited(entry, Some(Subject::Stations)).await?;
        transaction.write(AssertSqlSafe(add), values![&ids]).await?;
        transaction.commit().await
    }

    pub async fn save_stations(
        &self,
        stations: &[(&StationId, String)],
        entry: &AuditEntry,
    ) -> Result<()> {
        let save = format!(
            "INSERT INTO stations (id, details, changed) VALUES ($1, $2, {VERSION})
             ON CONFLICT (id) DO UPDATE SET details = $2, changed = excluded.changed"
        );
        let mut transaction = self.audited(entry, Some(Subject::Stations)).await?;
        for (id, details) in stations {
            transaction.write(AssertSqlSafe(save.as_str()), values![id.as_str(), details]).await?;
        }
        transaction.commit().await
    }

    /// The id of a named source, which is given on first use and never changes.
    pub async fn source(&self, name: &str) -> Result<SourceId> {
        let give = "INSERT INTO sources (name, id) SELECT $1, count(*) + 1 FROM sources WHERE true
                    ON CONFLICT (name) DO UPDATE SET id = sources.id RETURNING id";
        let mut transaction = self.begin(Some(Subject::Sources)).await?;
        let id = transaction.number(give, values![name]).await?;
        transaction.commit().await.map(|()| SourceId(id as u32))
    }

    /// It goes through a commit, so that no id is used which a failover could give out again.
    pub async fn sources(&self) -> Result<Vec<(String, SourceId)>> {
        let mut transaction = self.database.begin().await?;
        let sources: Vec<(String, i64)> =
            transaction.read("SELECT name, id FROM sources", &[]).await?;
        transaction.commit().await?;
        Ok(sources.into_iter().map(|(name, id)| (name, SourceId(id as u32))).collect())
    }
}
