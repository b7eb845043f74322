use model::{Millis, Reading, envelope};

use super::{AuditEntry, Catalog};
use crate::Result;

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
        let mut transaction = self.begin().await?;
        let totals = "SELECT total_bytes, total_count FROM refusals ORDER BY 1 DESC LIMIT 1";
        let totals = sqlx::query_as(totals).fetch_optional(&mut *transaction).await?;
        let (mut bytes, mut count): (i64, i64) = totals.unwrap_or_default();
        for rows in refusals.chunks(256) {
            sqlx::QueryBuilder::new(
                "INSERT INTO refusals
                 (total_bytes, total_count, time_ms, sender, station, count, cause, kind, readings) ",
            )
            .push_values(rows, |mut row, (refusal, readings)| {
                let readings = envelope::encode(readings);
                bytes += ROW_BYTES + readings.len() as i64;
                count += refusal.count;
                row.push_bind(bytes).push_bind(count).push_bind(refusal.time_ms);
                row.push_bind(&refusal.sender).push_bind(&refusal.station).push_bind(refusal.count);
                row.push_bind(&refusal.cause).push_bind(refusal.kind).push_bind(readings);
            })
            .build()
            .persistent(false)
            .execute(&mut *transaction)
            .await?;
        }
        let trim =
            sqlx::query("DELETE FROM refusals WHERE total_bytes < $1").bind(bytes - KEPT_BYTES);
        trim.execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    pub async fn refusals(&self, before: i64, limit: u32) -> Result<Refusals> {
        let readers = &self.database.readers;
        let kept = sqlx::query_as(
            "SELECT total_bytes, time_ms, sender, station, count, cause, kind, admitted_by FROM refusals
             WHERE total_bytes < $1 ORDER BY total_bytes DESC LIMIT $2",
        );
        let kept = kept.bind(before).bind(limit).fetch_all(readers).await?;
        let oldest = "SELECT total_count - count FROM refusals ORDER BY total_bytes LIMIT 1";
        let dropped = sqlx::query_scalar(oldest).fetch_optional(readers).await?;
        Ok(Refusals { kept, dropped: dropped.unwrap_or(0) })
    }

    /// This one if it has readings that are not yet admitted, and perhaps all like it.
    pub async fn refusals_to_admit(&self, id: i64, all_alike: bool) -> Result<Vec<i64>> {
        let ids = sqlx::query_scalar(
            "SELECT other.total_bytes FROM refusals own JOIN refusals other
             ON (other.sender, other.station, other.kind) = (own.sender, own.station, own.kind)
             WHERE own.total_bytes = $1 AND other.admitted_by IS NULL
               AND ($2 OR other.total_bytes = $1) ORDER BY 1",
        );
        Ok(ids.bind(id).bind(all_alike).fetch_all(&self.database.readers).await?)
    }

    pub async fn mark_admitted(&self, id: i64, entry: &AuditEntry) -> Result<()> {
        let mut transaction = self.audited(entry).await?;
        let mark = sqlx::query("UPDATE refusals SET admitted_by = $2 WHERE total_bytes = $1");
        mark.bind(id).bind(&entry.actor).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    /// The readings of one refusal, if it is still kept.
    pub async fn refused_readings(&self, id: i64) -> Result<Option<Vec<Reading>>> {
        let bytes = sqlx::query_scalar("SELECT readings FROM refusals WHERE total_bytes = $1");
        let bytes: Option<Vec<u8>> = bytes.bind(id).fetch_optional(&self.database.readers).await?;
        let readings = bytes.map(|bytes| envelope::decode(&bytes)).transpose();
        Ok(readings.map_err(|cause| crate::Damage::new(format!("refusal {id}"), cause))?)
    }
}
