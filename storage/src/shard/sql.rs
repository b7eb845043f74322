//! The statements that save and load chunks and stations.

use foldhash::HashMap;
use model::{Millis, Slots, StationId, slot_of};
use sqlx::AssertSqlSafe;

use super::{
    chunk::{Blob, NewChunk},
    slots::Hold,
    state::Saved,
};
use crate::{
    Result,
    codec::block::Extent,
    database::{Database, values},
};

pub const CHUNKS: &str = "chunks (station, first_ms, last_ms, weight, summary, data)";
pub const STATIONS: &str = "stations (station, slot, state)";
pub const OR_REPLACE: &str = "ON CONFLICT (station) DO UPDATE SET state = excluded.state";

pub fn json(list: impl serde::Serialize) -> String {
    serde_json::to_string(&list).expect("lists of text and numbers serialize")
}

/// Ends a statement with the test that `id` is in the JSON list `$1`.
pub fn with_ids(database: &Database, statement: &str) -> AssertSqlSafe<String> {
    let test = database.dialect(
        "IN (SELECT value FROM json_each($1))",
        "= ANY (ARRAY(SELECT json_array_elements_text($1::json)::bigint))",
    );
    AssertSqlSafe(format!("{statement} WHERE id {test}"))
}

/// A station's new chunks, those that they take the place of, and its state with them.
pub struct Replacement<'a> {
    pub station: &'a StationId,
    pub saved: &'a Saved,
    pub replaced: &'a [i64],
    pub chunks: &'a [NewChunk],
}

/// Swaps chunks and moves each station's watermark, all or nothing.
pub async fn save_sealed(database: &Database, hold: Hold, jobs: &[Replacement<'_>]) -> Result<()> {
    let replaced = json(Vec::from_iter(jobs.iter().flat_map(|job| job.replaced)));
    let chunks = Vec::from_iter(jobs.iter().flat_map(|job| {
        job.chunks.iter().map(|chunk| {
            let Extent { first, last, weight } = chunk.extent;
            *values![
                job.station.as_str(),
                first,
                last,
                weight,
                chunk.summary.as_deref(),
                &chunk.data[..]
            ]
        })
    }));
    let states = Vec::from_iter(
        jobs.iter().map(|job| (job.station.as_str(), job.saved.encode(job.station))),
    );
    let stations =
        Vec::from_iter(states.iter().map(|(id, state)| *values![*id, slot_of(id), &state[..]]));

    let mut transaction = hold.begin(database, "FOR SHARE").await?;
    transaction.write(with_ids(database, "DELETE FROM chunks"), values![&replaced]).await?;
    transaction.insert(CHUNKS, &chunks, "").await?;
    transaction.insert(STATIONS, &stations, OR_REPLACE).await?;
    transaction.commit().await
}

pub async fn load_chunks(database: &Database, ids: &[i64]) -> Result<HashMap<i64, Blob>> {
    if ids.is_empty() {
        return Ok(HashMap::default());
    }
    let statement = with_ids(database, "SELECT id, first_ms, last_ms, data FROM chunks");
    let chunk = |(id, first, last, bytes): (i64, _, _, Vec<u8>)| {
        (id, Blob { first, last, is_summary: false, bytes: bytes.into() })
    };
    Ok(database.read(statement, values![&json(ids)]).await?.into_iter().map(chunk).collect())
}

/// As bytes, since damage may have left a name that is not text.
fn station_name(database: &Database) -> &'static str {
    database.dialect("CAST(station AS BLOB)", "convert_to(station, 'UTF8')")
}

pub async fn each_station(
    database: &Database,
    slots: Slots,
    mut visit: impl FnMut(&str, &[u8]) -> Result<()>,
) -> Result<()> {
    let rows = format!(
        "SELECT {}, state FROM stations WHERE ($1 >> slot) & 1 = 1",
        station_name(database)
    );
    let visit =
        |(station, state): (Vec<u8>, Vec<u8>)| visit(&String::from_utf8_lossy(&station), &state);
    database.each(AssertSqlSafe(rows), values![slots], visit).await
}

/// Every chunk's id, station, points and summary.
pub async fn each_chunk(
    database: &Database,
    mut visit: impl FnMut(i64, &str, Blob, Option<Blob>),
) -> Result<()> {
    type Row = (i64, Vec<u8>, Millis, Millis, Vec<u8>, Option<Vec<u8>>);
    let rows = format!(
        "SELECT id, {}, first_ms, last_ms, data, summary FROM chunks",
        station_name(database)
    );
    let visit = |(id, station, first, last, data, summary): Row| {
        let blob =
            |is_summary, bytes: Vec<u8>| Blob { first, last, is_summary, bytes: bytes.into() };
        visit(
            id,
            &String::from_utf8_lossy(&station),
            blob(false, data),
            summary.map(|bytes| blob(true, bytes)),
        );
        Ok(())
    };
    database.each(AssertSqlSafe(rows), &[], visit).await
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
    database.write(statement, values![key]).await.map(drop)
}

/// `None` removes the row.
pub async fn replace_station(
    database: &Database,
    station: &str,
    state: Option<Vec<u8>>,
) -> Result<()> {
    let mut transaction = database.begin().await?;
    transaction.write("DELETE FROM stations WHERE station = $1", values![station]).await?;
    if let Some(state) = state {
        transaction
            .insert(STATIONS, &[*values![station, slot_of(station), &state[..]]], "")
            .await?;
    }
    transaction.commit().await
}
