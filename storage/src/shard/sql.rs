//! Every statement that runs on a shard. Lists of stations travel as one JSON parameter.

use std::ops::Range;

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
};
use crate::{Error, Result, codec::block::Extent, sqlite::Database};

/// How many chunks before new data a seal may merge it with. Their sizes halve, so this is ample.
const NEIGHBOURS: i64 = 12;

fn json(list: impl serde::Serialize) -> String {
    serde_json::to_string(&list).expect("lists of text and numbers serialize")
}

/// Reads the columns `first_ms, last_ms, blob` that start at column `at`.
fn blob(row: &SqliteRow, at: usize, is_summary: bool) -> sqlx::Result<Blob> {
    let (first, last) = (row.try_get(at)?, row.try_get(at + 1)?);
    Ok(Blob { first, last, is_summary, bytes: row.try_get(at + 2)? })
}

fn position(row: &SqliteRow) -> sqlx::Result<usize> {
    row.try_get::<i64, _>(0).map(|position| position as usize)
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
    let rows = sqlx::query(
        "SELECT w.key, c.id, c.first_ms, c.last_ms, c.weight
         FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.last_ms > coalesce(
             (SELECT last_ms FROM chunks WHERE station = w.value ->> 0 AND last_ms < w.value ->> 1
              ORDER BY last_ms DESC LIMIT 1 OFFSET $2), $3)",
    );
    let rows = rows.bind(json(wanted)).bind(NEIGHBOURS).bind(Millis::MIN);
    let piece = |row: SqliteRow| {
        let extent =
            Extent { first: row.try_get(2)?, last: row.try_get(3)?, weight: row.try_get(4)? };
        Ok((position(&row)?, Piece { extent, origin: Origin::Chunk(row.try_get(1)?) }))
    };
    Ok(rows.try_map(piece).fetch_all(&database.readers).await?)
}

pub async fn load_chunks(database: &Database, ids: &[i64]) -> Result<HashMap<i64, Blob>> {
    let rows = sqlx::query(
        "SELECT id, first_ms, last_ms, data FROM chunks WHERE id IN (SELECT value FROM json_each($1))",
    );
    let rows = rows.bind(json(ids)).try_map(|row| Ok((row.try_get(0)?, blob(&row, 1, false)?)));
    Ok(rows.fetch(&database.readers).try_collect().await?)
}

/// The chunks that overlap any `(station, first, last, tag)`, each once, with the tag.
pub async fn overlapping_chunks(
    database: &Database,
    wanted: &[(&str, Millis, Millis, usize)],
) -> Result<Vec<(usize, Blob)>> {
    let rows = sqlx::query(
        "SELECT found.tag, first_ms, last_ms, data FROM (
             SELECT DISTINCT w.value ->> 3 AS tag, c.id
             FROM json_each($1) AS w CROSS JOIN chunks AS c
             WHERE c.station = w.value ->> 0 AND c.first_ms <= w.value ->> 2
               AND c.last_ms BETWEEN w.value ->> 1 AND coalesce(
                   (SELECT min(last_ms) FROM chunks
                    WHERE station = w.value ->> 0 AND last_ms >= w.value ->> 2), $2)
         ) AS found CROSS JOIN chunks USING (id)",
    );
    let rows = rows.bind(json(wanted)).bind(Millis::MAX);
    let rows = rows.try_map(|row| Ok((position(&row)?, blob(&row, 1, false)?)));
    Ok(rows.fetch_all(&database.readers).await?)
}

pub struct Window {
    pub period: Range<Millis>,
    /// A chunk that lies within this may come as its summary.
    pub summaries: Range<Millis>,
    /// Bytes, after which the read stops.
    pub budget: usize,
}

/// Each station's chunks in time order, and whether the budget cut the list short. A station comes
/// with the period of its head; chunks that overlap that always come as points.
pub async fn read_chunks<'a>(
    database: &Database,
    stations: impl Iterator<Item = (&'a str, Option<(Millis, Millis)>)>,
    window: &Window,
) -> Result<(Vec<(usize, Blob)>, bool)> {
    let stations = stations.map(|(station, head)| (station, head.map(|h| h.0), head.map(|h| h.1)));
    // The upper bound on `last_ms` keeps the index scan from running on through later history.
    let rows = sqlx::query(
        "SELECT key, brief, first_ms, last_ms, iif(brief, summary, data) FROM (
             SELECT w.rowid AS turn, w.key, c.*,
                    c.first_ms >= $4 AND c.last_ms < $5 AND c.summary IS NOT NULL AND NOT
                    coalesce(c.last_ms >= w.value ->> 1 AND c.first_ms <= w.value ->> 2, false) AS brief
             FROM json_each($1) AS w CROSS JOIN chunks AS c
             WHERE c.station = w.value ->> 0 AND c.first_ms < $3
               AND c.last_ms BETWEEN $2 AND coalesce(
                   (SELECT min(last_ms) FROM chunks WHERE station = w.value ->> 0 AND last_ms >= $3), $3)
         ) ORDER BY turn, last_ms",
    );
    let rows = rows.bind(json(Vec::from_iter(stations)));
    let rows = rows.bind(window.period.start).bind(window.period.end);
    let rows = rows.bind(window.summaries.start).bind(window.summaries.end);
    let mut rows = rows.fetch(&database.readers);
    let (mut chunks, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.try_next().await? {
        let chunk = blob(&row, 2, row.try_get(1)?)?;
        bytes += chunk.bytes.len();
        chunks.push((position(&row)?, chunk));
        if bytes >= window.budget {
            return Ok((chunks, true));
        }
    }
    Ok((chunks, false))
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
        let summary = summary.map(|bytes| Blob { bytes, is_summary: true, ..data });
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
