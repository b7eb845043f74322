use model::{SourceId, StationId};

use super::{AuditEntry, Catalog};
use crate::Result;

impl Catalog {
    /// Each station's id, and its details as JSON.
    pub async fn stations(&self) -> Result<Vec<(String, String)>> {
        let stations = sqlx::query_as("SELECT id, details FROM stations");
        Ok(stations.fetch_all(&self.database.readers).await?)
    }

    /// Adds stations with no details. Those that exist are left alone.
    pub async fn add_stations(&self, ids: &[StationId], entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        sqlx::query(
            "INSERT INTO stations (id, details) SELECT value, '{}' FROM json_each($1) WHERE true
             ON CONFLICT DO NOTHING",
        )
        .bind(serde_json::to_string(ids).expect("text serializes"))
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    pub async fn save_station(
        &self,
        id: &StationId,
        details: &str,
        entry: &AuditEntry,
    ) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        sqlx::query(
            "INSERT INTO stations (id, details) VALUES ($1, $2)
             ON CONFLICT (id) DO UPDATE SET details = $2",
        )
        .bind(id.as_str())
        .bind(details)
        .execute(&mut *transaction)
        .await?;
        Ok(transaction.commit().await?)
    }

    /// The id of a named source, which is given on first use and never changes.
    pub async fn source(&self, name: &str) -> Result<SourceId> {
        // `fetch_all` runs the statement to its end, and so waits for the commit.
        let ids: Vec<u32> = sqlx::query_scalar(
            "INSERT INTO sources (name, id) SELECT $1, count(*) + 1 FROM sources WHERE true
             ON CONFLICT (name) DO UPDATE SET id = id RETURNING id",
        )
        .bind(name)
        .fetch_all(&self.database.writer)
        .await?;
        Ok(SourceId(*ids.first().ok_or(sqlx::Error::RowNotFound)?))
    }

    pub async fn sources(&self) -> Result<Vec<(String, SourceId)>> {
        let sources = sqlx::query_as("SELECT name, id FROM sources");
        let sources = sources.fetch_all(&self.database.readers).await?;
        Ok(sources.into_iter().map(|(name, id)| (name, SourceId(id))).collect())
    }
}
