//! The statements that find chunks. Lists of stations travel as one JSON parameter.
//!
//! They are the ones that the databases cannot share. On SQLite, handing a row between threads
//! costs more than finding it, so all rows come as one, in JSON.

use std::ops::Range;

use bytes::Bytes;
use model::Millis;
use serde::de::DeserializeOwned;

use super::{
    chunk::Blob,
    plan::{Origin, Piece},
    sql::json,
    unpacked::Probe,
};
use crate::{
    Damage, Result,
    codec::block::Extent,
    database::{Database, Row, Value, values},
};

/// How many chunks before new data a seal may merge it with. Their sizes halve, so this is ample.
const NEIGHBOURS: i64 = 12;

/// NULL, which is what no rows add up to, is an empty list.
fn from_json<T: DeserializeOwned>(list: Option<&str>) -> Result<Vec<T>> {
    Ok(serde_json::from_str(list.unwrap_or("[]"))
        .map_err(|error| sqlx::Error::Decode(error.into()))?)
}

async fn rows<T: Row + DeserializeOwned>(
    database: &Database,
    [sqlite, postgres]: [&'static str; 2],
    values: &[Value<'_>],
) -> Result<Vec<T>> {
    if database.file().is_none() {
        return database.read(postgres, values).await;
    }
    let list: Option<(Option<String>,)> = database.find(sqlite, values).await?;
    from_json(list.and_then(|list| list.0).as_deref())
}

/// For each `(station, time)`, the chunks that end at or after the time and a few before them.
pub async fn list_chunks(
    database: &Database,
    wanted: &[(&str, Millis)],
) -> Result<Vec<(usize, Piece)>> {
    let statements = [
        "SELECT '[' || group_concat(format('[%d,%d,%d,%d,%d]', w.key, c.id, c.first_ms, c.last_ms,
                                           c.weight)) || ']'
         FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.last_ms > coalesce(
             (SELECT last_ms FROM chunks WHERE station = w.value ->> 0 AND last_ms < w.value ->> 1
              ORDER BY last_ms DESC LIMIT 1 OFFSET $2 + 0), $3)",
        "SELECT w.turn - 1, c.id, c.first_ms, c.last_ms, c.weight
         FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS w (value, turn), LATERAL (
             SELECT * FROM chunks WHERE station = w.value ->> 0 AND last_ms > coalesce(
                 (SELECT last_ms FROM chunks
                  WHERE station = w.value ->> 0 AND last_ms < (w.value ->> 1)::bigint
                  ORDER BY last_ms DESC LIMIT 1 OFFSET $2), $3)
             ORDER BY last_ms) AS c",
    ];
    let found = rows(database, statements, values![&json(wanted), NEIGHBOURS, Millis::MIN]).await?;
    let piece = |(station, id, first, last, weight): (i64, _, _, _, i64)| {
        (
            station as usize,
            Piece {
                extent: Extent { first, last, weight: weight as u32 },
                origin: Origin::Chunk(id),
            },
        )
    };
    Ok(found.into_iter().map(piece).collect())
}

/// The ids of the chunks that overlap any probe, each once, after the position of such a probe.
pub async fn overlapping_chunks(
    database: &Database,
    probes: &[Probe<'_>],
) -> Result<Vec<(usize, i64)>> {
    let statements = [
        "SELECT json_group_array(json_array(w.key, c.id))
         FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.first_ms <= w.value ->> 2
           AND c.last_ms BETWEEN w.value ->> 1 AND coalesce(
               (SELECT min(last_ms) FROM chunks
                WHERE station = w.value ->> 0 AND last_ms >= w.value ->> 2), $2)",
        "SELECT w.turn - 1, c.id
         FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS w (value, turn), LATERAL (
             SELECT id FROM chunks
             WHERE station = w.value ->> 0 AND first_ms <= (w.value ->> 2)::bigint
               AND last_ms BETWEEN (w.value ->> 1)::bigint AND coalesce(
                   (SELECT min(last_ms) FROM chunks
                    WHERE station = w.value ->> 0 AND last_ms >= (w.value ->> 2)::bigint), $2)
             ORDER BY last_ms) AS c",
    ];
    let mut found: Vec<(i64, i64)> =
        rows(database, statements, values![&json(probes), Millis::MAX]).await?;
    found.sort_by_key(|found| found.1);
    found.dedup_by_key(|found| found.1);
    Ok(found.into_iter().map(|(probe, id)| (probe as usize, id)).collect())
}

/// The data of those chunks that are still there, each after its position among the wanted
/// `(station, first time, last time)`.
pub async fn points_of_chunks(
    database: &Database,
    wanted: &[(&str, Millis, Millis)],
) -> Result<Vec<(i64, Vec<u8>)>> {
    let statement = database.dialect(
        "SELECT w.key, c.data FROM json_each($1) AS w CROSS JOIN chunks AS c
         WHERE c.station = w.value ->> 0 AND c.last_ms = w.value ->> 2 AND c.first_ms = w.value ->> 1",
        "SELECT w.turn - 1, c.data
         FROM jsonb_array_elements($1::jsonb) WITH ORDINALITY AS w (value, turn), LATERAL (
             SELECT data FROM chunks
             WHERE station = w.value ->> 0 AND last_ms = (w.value ->> 2)::bigint
               AND first_ms = (w.value ->> 1)::bigint
             LIMIT 1) AS c",
    );
    database.read(statement, values![&json(wanted)]).await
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
    Window { period, summaries, has_later_chunks, max_chunks }: &Window,
) -> Result<Vec<(usize, Blob)>> {
    let mut heads = serde_json::Serializer::new(Vec::new());
    serde::Serializer::collect_map(&mut heads, stations).expect("text and numbers serialize");
    let heads = String::from_utf8(heads.into_inner()).expect("JSON is UTF-8");
    let values = values![
        &heads,
        period.start,
        period.end,
        summaries.start,
        summaries.end,
        *has_later_chunks,
        *max_chunks
    ];
    // In both, the upper bound on `last_ms` keeps the scan from running on through later history.
    let chunks = match database.file() {
        Some(_) => read_from_sqlite(database, values).await?,
        None => read_from_postgres(database, values).await?,
    };
    match chunks.is_sorted_by_key(|(station, chunk)| (*station, chunk.last)) {
        true => Ok(chunks),
        false => Err(Damage::new("the index of chunks", "it is out of order").into()),
    }
}

async fn read_from_sqlite(database: &Database, values: &[Value<'_>]) -> Result<Vec<(usize, Blob)>> {
    // - CROSS JOIN and the index give the order. ORDER BY would sort all before the LIMIT applies.
    // - A bare parameter as a LIMIT would make SQLite plan the statement anew each time.
    let row = database.find(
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
        values,
    );
    let (index, joined): (Option<String>, Option<Vec<u8>>) = row.await?.unwrap_or_default();
    let mut joined = Bytes::from(joined.unwrap_or_default());
    let chunk = |(station, brief, first, last, length): (usize, u8, Millis, Millis, usize)| {
        let bytes = joined.split_to(length.min(joined.len()));
        (station, Blob { first, last, is_summary: brief == 1, bytes })
    };
    Ok(from_json(index.as_deref())?.into_iter().map(chunk).collect())
}

async fn read_from_postgres(
    database: &Database,
    values: &[Value<'_>],
) -> Result<Vec<(usize, Blob)>> {
    let rows = database.read(
        "SELECT w.turn - 1, c.brief, c.first_ms, c.last_ms,
                CASE WHEN c.brief THEN c.summary ELSE c.data END
         FROM json_each($1::json) WITH ORDINALITY AS w (key, value, turn), LATERAL (
             SELECT *, first_ms >= $4 AND last_ms < $5 AND summary IS NOT NULL AND coalesce(
                 last_ms < (w.value ->> 0)::bigint OR first_ms > (w.value ->> 1)::bigint, true) AS brief
             FROM chunks
             WHERE station = w.key AND first_ms < $3 AND last_ms BETWEEN $2 AND CASE WHEN $6 THEN
                 coalesce((SELECT min(last_ms) FROM chunks WHERE station = w.key AND last_ms >= $3), $3)
                 ELSE 9223372036854775807 END
             ORDER BY last_ms LIMIT $7) AS c
         ORDER BY w.turn, c.last_ms LIMIT $7",
        values,
    );
    let chunk = |(station, is_summary, first, last, bytes): (i64, _, _, _, Vec<u8>)| {
        (station as usize, Blob { first, last, is_summary, bytes: bytes.into() })
    };
    Ok(rows.await?.into_iter().map(chunk).collect())
}
