use model::{Millis, Reading, envelope};

use super::{AuditEntry, Catalog};
use crate::{Result, database::values};

/// The oldest refusals go once there are this many bytes of them.
const KEPT_BYTES: i64 = 64 << 20;
/// About what a row takes besides its readings.
const ROW_BYTES: i64 = 256;

/// Lines or readings that one request had refused, for one station and kind of cause.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Refusal {
    /// Given by the catalog.
    #[sqlx(rename = "total_bytes")]
    pub id: i64,
    pub time_ms: Millis,
    pub sender: String,
    /// `None` for lines that could not be read.
    pub station: Option<String>,
    pub count: i64,
    /// That of the first.
    pub cause: String,
    /// Tells one kind of cause from another.
    pub kind: i64,
    pub admitted_by: Option<String>,
}

#[derive(Debug)]
pub struct Refusals {
    /// Newest first.
    pub kept: Vec<Refusal>,
    /// Lines and readings whose records have made way for newer ones.
    pub dropped: i64,
}

impl Catalog {
    pub async fn keep_refusals(&self, refusals: &[(Refusal, Vec<Reading>)]) -> Result<()> {
        let encoded = Vec::from_iter(
            refusals.iter().map(|(refusal, readings)| (refusal, envelope::encode(readings))),
        );
        let mut transaction = self.begin(None).await?;
        let totals = "SELECT total_bytes, total_count FROM refusals ORDER BY 1 DESC LIMIT 1";
        let (mut bytes, mut total): (i64, i64) =
            transaction.read(totals, &[]).await?.pop().unwrap_or_default();
        let rows = Vec::from_iter(encoded.iter().map(|(refusal, readings)| {
            let Refusal { time_ms, sender, station, count, cause, kind, .. } = refusal;
            (bytes, total) = (bytes + ROW_BYTES + readings.len() as i64, total + count);
            *values![
                bytes,
                total,
                *time_ms,
                sender,
                station.as_deref(),
                *count,
                cause,
                *kind,
                &readings[..]
            ]
        }));
        let into = "refusals (total_bytes, total_count, time_ms, sender, station, count, cause, kind, readings)";
        transaction.insert(into, &rows, "").await?;
        transaction
            .write("DELETE FROM refusals WHERE total_bytes < $1", values![bytes - KEPT_BYTES])
            .await?;
        transaction.commit().await
    }

    pub async fn refusals(&self, before: i64, limit: u32) -> Result<Refusals> {
        let kept = "SELECT total_bytes, time_ms, sender, station, count, cause, kind, admitted_by
                    FROM refusals WHERE total_bytes < $1 ORDER BY total_bytes DESC LIMIT $2";
        let kept = self.database.read(kept, values![before, limit]).await?;
        let oldest = "SELECT total_count - count FROM refusals ORDER BY total_bytes LIMIT 1";
        let (dropped,) = self.database.find(oldest, &[]).await?.unwrap_or_default();
        Ok(Refusals { kept, dropped })
    }

    /// This one if it has readings that are not yet admitted, and perhaps all like it.
    pub async fn refusals_to_admit(&self, id: i64, all_alike: bool) -> Result<Vec<i64>> {
        let alike = "SELECT other.total_bytes FROM refusals own JOIN refusals other
                     ON (other.sender, other.station, other.kind) = (own.sender, own.station, own.kind)
                     WHERE own.total_bytes = $1 AND other.admitted_by IS NULL
                       AND ($2 OR other.total_bytes = $1) ORDER BY 1";
        Ok(self
            .database
            .read(alike, values![id, all_alike])
            .await?
            .into_iter()
            .map(|(id,)| id)
            .collect())
    }

    pub async fn mark_admitted(&self, id: i64, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry, None).await?;
        transaction
            .write(
                "UPDATE refusals SET admitted_by = $2 WHERE total_bytes = $1",
                values![id, &entry.actor],
            )
            .await?;
        transaction.commit().await
    }

    /// The readings of one refusal, if it is still kept.
    pub async fn refused_readings(&self, id: i64) -> Result<Option<Vec<Reading>>> {
        let bytes: Option<(Vec<u8>,)> = self
            .database
            .find("SELECT readings FROM refusals WHERE total_bytes = $1", values![id])
            .await?;
        let readings = bytes.map(|(bytes,)| envelope::decode(&bytes)).transpose();
        Ok(readings.map_err(|cause| crate::Damage::new(format!("refusal {id}"), cause))?)
    }
}
