//! Every statement that runs on a shard. Lists of stations travel as one JSON parameter.

use std::ops::Range;

use bytes::Bytes;
use foldhash::HashMap;
use futures_util::TryStreamExt;
use model::Millis;
use sqlx::{Row, Sqlite, Transaction, sqlite::SqliteRow};

use super::{
    Commit,
    chunk::Blob,
    plan::{Origin, Piece},
    seal::Job,
    slot_of,
    unpacked::Probe,
};
use crate::{Damage, Error, Result, codec::block::Extent, sqlite::Database};

/// How many chunks before new data a seal may merge it with. Their sizes halve, so this is ample.
const NEIGHBOURS: i64 = 12;

fn json(list: impl serde::Serialize) -> String {
    serde_json::to_string(&list).expect("lists of text and numbers serialize")
}

/// NULL, which is what no rows add up to, is an empty list.
fn from_json<T: serde::de::DeserializeOwned>(list: Option<&str>) -> sqlx::Result<Vec<T>> {
    serde_json::from_str(list.unwrap_or("[]")).map_err(|error| sqlx::Error::Decode(error.into()))
}

/// Reads the columns `first_ms, last_ms, blob` that start at column `at`.
fn blob(row: &SqliteRow, at: usize, is_summary: bool) -> sqlx::Result<Blob> {
    let (first, last) = (row.try_get(at)?, row.try_get(at + 1)?);
    Ok(Blob { first, last, is_summary, bytes: Bytes::copy_from_slice(row.try_get(at + 2)?) })
}

/// Raises every slot's epoch. Returns the new one, and the commit up to which all are sealed.
pub async fn claim_slots(database: &Database, slots: u32) -> Result<(i64, i64)> {
    let claimed: Vec<(i64, i64)> = sqlx::query_as(
        "INSERT INTO slots (slot, epoch, sealed) SELECT value, 1, 0 FROM json_each($1) WHERE true
         ON CONFLICT (slot) DO UPDATE SET epoch = epoch + 1 RETURNING epoch, sealed",
    )
    .bind(json(Vec::from_iter(0..slots)))
    .fetch_all(&database.writer)
    .await?;
    claimed.into_iter().min().ok_or(Error::Fenced)
}

/// A row with this number can only be left by a commit that failed, and was never acknowledged.
pub async fn append_to_journal(database: &Database, epoch: i64, commit: &Commit) -> Result<()> {
    let done = sqlx::query(
        "INSERT OR REPLACE INTO journal (sequence, data)
         SELECT $1, $2 WHERE NOT EXISTS (SELECT 1 FROM slots WHERE epoch <> $3)",
    )
    .bind(commit.sequence)
    .bind(&commit.bytes[..])
    .bind(epoch)
    .execute(&database.writer)
    .await?;
    if done.rows_affected() == 0 { Err(Error::Fenced) } else { Ok(()) }
}

async fn begin_fenced(database: &Database, epoch: i64) -> Result<Transaction<'static, Sqlite>> {
    let mut transaction = database.writer.begin_with("BEGIN IMMEDIATE").await?;
    let taken = sqlx::query("SELECT 1 FROM slots WHERE epoch <> $1").bind(epoch);
    match taken.fetch_optional(&mut *transaction).await? {
        Some(_) => Err(Error::Fenced),
        None => Ok(transaction),
    }
}

/// Swaps chunks and moves each station's watermark, all or nothing.
pub async fn save_sealed(database: &Database, epoch: i64, jobs: &[Job]) -> Result<()> {
    let mut transaction = begin_fenced(database, epoch).await?;
    sqlx::query("DELETE FROM chunks WHERE id IN (SELECT value FROM json_each($1))")
        .bind(json(Vec::from_iter(jobs.iter().flat_map(|job| &job.replaced))))
        .execute(&mut *transaction)
        .await?;

    let chunks = jobs.iter().flat_map(|job| job.chunks.iter().map(move |chunk| (job, chunk)));
    for rows in in_powers_of_two(&Vec::from_iter(chunks)) {
        sqlx::QueryBuilder::new(
            "INSERT INTO chunks (station, first_ms, last_ms, weight, summary, data) ",
        )
        .push_values(rows, |mut row, (job, chunk)| {
            let Extent { first, last, weight } = chunk.extent;
            row.push_bind(job.station.as_str()).push_bind(first).push_bind(last);
            row.push_bind(weight).push_bind(&chunk.summary).push_bind(&chunk.data);
        })
        .build()
        .execute(&mut *transaction)
        .await?;
    }
    for rows in in_powers_of_two(jobs) {
        sqlx::QueryBuilder::new("INSERT OR REPLACE INTO stations (station, slot, state) ")
            .push_values(rows, |mut row, job| {
                row.push_bind(job.station.as_str()).push_bind(slot_of(job.station.as_str()));
                row.push_bind(job.saved.encode(&job.station));
            })
            .build()
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// Multi-row inserts are far quicker than single ones; few sizes keep few statements prepared.
fn in_powers_of_two<T>(mut rows: &[T]) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || rows.split_off(..1 << rows.len().min(128).checked_ilog2()?))
}

pub async fn trim_journal(database: &Database, epoch: i64, through: i64) -> Result<()> {
    let mut transaction = begin_fenced(database, epoch).await?;
    sqlx::query(
        "UPDATE slots SET sealed = $1;
         DELETE FROM journal WHERE sequence <= (SELECT min(sealed) FROM slots)",
    )
    .bind(through)
    .execute(&mut *transaction)
    .await?;
    Ok(transaction.commit().await?)
}

/// For each `(station, time)`, the chunks that end at or after the time and a few before them.
pub async fn list_chunks(
    database: &Database,
    wanted: &[(&str, Millis)],
) -> Result<Vec<(usize, Piece)>> {
    let list = sqlx::query_scalar(
        "SELECT '[' || group_concat(format('[%d,%d,%d,%d,%d]', w.key, c.id, c.first_ms, c.last_ms,
                                           c.weight)) || ']'
         FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.last_ms > coalesce(
             (SELECT last_ms FROM chunks WHERE station = w.value ->> 0 AND last_ms < w.value ->> 1
              ORDER BY last_ms DESC LIMIT 1 OFFSET $2 + 0), $3)",
    );
    let list = list.bind(json(wanted)).bind(NEIGHBOURS).bind(Millis::MIN);
    let list: Option<String> = list.fetch_one(&database.readers).await?;
    let piece = |(station, id, first, last, weight)| {
        (station, Piece { extent: Extent { first, last, weight }, origin: Origin::Chunk(id) })
    };
    Ok(from_json(list.as_deref())?.into_iter().map(piece).collect())
}

pub async fn load_chunks(database: &Database, ids: &[i64]) -> Result<HashMap<i64, Blob>> {
    if ids.is_empty() {
        return Ok(HashMap::default());
    }
    let rows = sqlx::query(
        "SELECT id, first_ms, last_ms, data FROM chunks WHERE id IN (SELECT value FROM json_each($1))",
    );
    let rows = rows.bind(json(ids)).try_map(|row| Ok((row.try_get(0)?, blob(&row, 1, false)?)));
    Ok(rows.fetch(&database.readers).try_collect().await?)
}

/// The ids of the chunks that overlap any probe, each once, after the position of such a probe.
pub async fn overlapping_chunks(
    database: &Database,
    probes: &[Probe<'_>],
) -> Result<Vec<(usize, i64)>> {
    let list = sqlx::query_scalar(
        "SELECT json_group_array(json_array(w.key, c.id))
         FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.first_ms <= w.value ->> 2
           AND c.last_ms BETWEEN w.value ->> 1 AND coalesce(
               (SELECT min(last_ms) FROM chunks
                WHERE station = w.value ->> 0 AND last_ms >= w.value ->> 2), $2)",
    );
    let list: String =
        list.bind(json(probes)).bind(Millis::MAX).fetch_one(&database.readers).await?;
    let mut found: Vec<(usize, i64)> = from_json(Some(&list))?;
    found.sort_by_key(|found| found.1);
    found.dedup_by_key(|found| found.1);
    Ok(found)
}

pub struct Window {
    pub period: Range<Millis>,
    /// A chunk that lies within this may come as its summary.
    pub summaries: Range<Millis>,
    /// Whether any of the stations has chunks that end after the period.
    pub has_later_chunks: bool,
    pub max_chunks: usize,
}

/// Each station's chunks, in the order of the stations and then of time. A station comes with the
/// period of its head; chunks that overlap that always come as points.
pub async fn read_chunks<'a>(
    database: &Database,
    stations: impl Iterator<Item = (&'a str, Option<(Millis, Millis)>)>,
    window: &Window,
) -> Result<Vec<(usize, Blob)>> {
    let mut heads = serde_json::Serializer::new(Vec::new());
    serde::Serializer::collect_map(&mut heads, stations).expect("text and numbers serialize");
    // - Handing a row between threads costs more than finding it, so all come as one.
    // - CROSS JOIN and the index give the order. ORDER BY would sort all before the LIMIT applies.
    // - The upper bound on `last_ms` keeps the scan from running on through later history.
    // - A bare parameter as a LIMIT would make SQLite plan the statement anew each time.
    let row = sqlx::query(
        "SELECT '[' || group_concat(format('[%d,%d,%d,%d,%d]', turn, brief, first_ms, last_ms,
                                           length(bytes))) || ']',
                CAST(group_concat(bytes, '') AS BLOB)
         FROM (
             SELECT turn, brief, first_ms, last_ms, iif(brief, summary, data) AS bytes FROM (
                 SELECT w.rowid AS turn, c.*,
                        CASE WHEN c.first_ms < $4 OR c.last_ms >= $5 OR c.summary IS NULL THEN false
                             WHEN w.type = 'null' THEN true
                             ELSE c.last_ms < w.value ->> 0 OR c.first_ms > w.value ->> 1 END AS brief
                 FROM json_each($1) AS w CROSS JOIN chunks AS c INDEXED BY chunks_by_time
                 WHERE c.station = w.key AND c.first_ms < $3 AND c.last_ms BETWEEN $2 AND iif($6,
                     coalesce((SELECT min(last_ms) FROM chunks WHERE station = w.key AND last_ms >= $3), $3),
                     9223372036854775807)
             ) LIMIT $7 + 0
         )",
    );
    let row = row.bind(String::from_utf8(heads.into_inner()).expect("JSON is UTF-8"));
    let row = row.bind(window.period.start).bind(window.period.end);
    let row = row.bind(window.summaries.start).bind(window.summaries.end);
    let row = row.bind(window.has_later_chunks).bind(window.max_chunks as i64);
    let row = row.fetch_one(&database.readers).await?;

    let index: Vec<(usize, u8, Millis, Millis, usize)> = from_json(row.try_get(0)?)?;
    let mut joined = Bytes::from(row.try_get::<Option<Vec<u8>>, _>(1)?.unwrap_or_default());
    let chunk = |(station, brief, first, last, length): (_, _, _, _, usize)| {
        let bytes = joined.split_to(length.min(joined.len()));
        (station, Blob { first, last, is_summary: brief == 1, bytes })
    };
    let chunks: Vec<_> = index.into_iter().map(chunk).collect();
    match chunks.is_sorted_by_key(|(station, chunk)| (*station, chunk.last)) {
        true => Ok(chunks),
        false => Err(Damage::new("the index of chunks", "it is out of order").into()),
    }
}

pub async fn each_station(
    database: &Database,
    mut visit: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let rows = sqlx::query("SELECT CAST(station AS BLOB), state FROM stations");
    let mut rows = rows.fetch(&database.readers);
    while let Some(row) = rows.try_next().await? {
        visit(&String::from_utf8_lossy(row.try_get(0)?), row.try_get(1)?)?;
    }
    Ok(())
}

pub async fn each_journal_row(
    database: &Database,
    mut visit: impl FnMut(Commit) -> Result<()>,
) -> Result<()> {
    let rows = sqlx::query_as("SELECT sequence, data FROM journal ORDER BY sequence");
    let mut rows = rows.fetch(&database.readers);
    while let Some((sequence, bytes)) = rows.try_next().await? {
        visit(Commit { sequence, bytes: Vec::into(bytes) })?;
    }
    Ok(())
}

/// Every chunk's id, station, points and summary.
pub async fn each_chunk(
    database: &Database,
    mut visit: impl FnMut(i64, &str, Blob, Option<Blob>),
) -> Result<()> {
    let rows = sqlx::query(
        "SELECT id, CAST(station AS BLOB), first_ms, last_ms, data, summary FROM chunks",
    );
    let mut rows = rows.fetch(&database.readers);
    while let Some(row) = rows.try_next().await? {
        let data = blob(&row, 2, false)?;
        let summary = row.try_get::<Option<Vec<u8>>, _>(5)?;
        let summary = summary.map(|bytes| Blob { bytes: bytes.into(), is_summary: true, ..data });
        visit(row.try_get(0)?, &String::from_utf8_lossy(row.try_get(1)?), data, summary);
    }
    Ok(())
}

/// A row that a repair takes out.
#[derive(Debug, Clone, Copy)]
pub enum Removal {
    Chunk(i64),
    /// Queries then read the chunk's points.
    Summary(i64),
    Commit(i64),
}

pub async fn remove(database: &Database, removal: Removal) -> Result<()> {
    let (statement, key) = match removal {
        Removal::Chunk(id) => ("DELETE FROM chunks WHERE id = $1", id),
        Removal::Summary(id) => ("UPDATE chunks SET summary = NULL WHERE id = $1", id),
        Removal::Commit(sequence) => ("DELETE FROM journal WHERE sequence = $1", sequence),
    };
    sqlx::query(statement).bind(key).execute(&database.writer).await?;
    Ok(())
}

/// `None` removes the row.
pub async fn replace_station(
    database: &Database,
    station: &str,
    state: Option<Vec<u8>>,
) -> Result<()> {
    let statement = match state {
        Some(_) => "INSERT OR REPLACE INTO stations (station, slot, state) VALUES ($1, $2, $3)",
        None => "DELETE FROM stations WHERE station = $1",
    };
    sqlx::query(statement)
        .bind(station)
        .bind(slot_of(station))
        .bind(state)
        .execute(&database.writer)
        .await?;
    Ok(())
}
