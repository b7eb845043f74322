//! The statements that copy stations and chunks as they are.

use model::{Millis, Slots, slot_of};
use sqlx::AssertSqlSafe;

use crate::{
    Damage, Result,
    database::{Database, values},
    shard::{
        chunk::Blob,
        slots::Hold,
        sql::{CHUNKS, OR_REPLACE, STATIONS, json, with_ids},
    },
};

const STATIONS_AT_ONCE: usize = 128;

/// Its name and its state.
pub type Station = (String, Vec<u8>);

/// Tells a chunk from any other, on any shard, without reading it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, sqlx::FromRow)]
pub struct Content {
    station: String,
    first_ms: Millis,
    last_ms: Millis,
    weight: i64,
    pub bytes: i64,
    checksum: Vec<u8>,
}

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Listed {
    pub id: i64,
    #[sqlx(flatten)]
    pub content: Content,
}

/// Backups hold it as it is.
#[derive(sqlx::FromRow, serde::Serialize, serde::Deserialize)]
pub struct Chunk {
    #[serde(skip)]
    pub id: i64,
    pub station: String,
    first_ms: Millis,
    last_ms: Millis,
    weight: i64,
    #[serde(with = "serde_bytes")]
    summary: Option<Vec<u8>>,
    #[serde(with = "serde_bytes")]
    data: Vec<u8>,
}

impl Chunk {
    fn blob(&self, is_summary: bool, bytes: &[u8]) -> Blob {
        Blob { first: self.first_ms, last: self.last_ms, is_summary, bytes: bytes.to_vec().into() }
    }

    pub fn data(&self) -> Blob {
        self.blob(false, &self.data)
    }

    pub fn check(&self) -> Result<(), Damage> {
        let summary = self.summary.iter().map(|summary| self.blob(true, summary));
        summary.chain([self.data()]).try_for_each(|blob| blob.open(&self.station).map(drop))
    }
}

const BYTES: &str = "length(data) + coalesce(length(summary), 0)";

/// Ends a statement with the test that `station` is in the JSON list `$1`.
fn with_stations(database: &Database, statement: &str) -> AssertSqlSafe<String> {
    let test = database.dialect(
        "IN (SELECT value FROM json_each($1))",
        "= ANY (ARRAY(SELECT json_array_elements_text($1::json)))",
    );
    AssertSqlSafe(format!("{statement} WHERE station {test}"))
}

fn names(stations: &[Station]) -> String {
    json(Vec::from_iter(stations.iter().map(|station| &station.0)))
}

fn ids(chunks: &[Listed]) -> String {
    json(Vec::from_iter(chunks.iter().map(|chunk| chunk.id)))
}

/// The `$3` stations of the slots `$2` that come after `$1`.
pub const NEXT_STATIONS: &str = "SELECT station, state FROM stations
    WHERE station > $1 AND ($2 >> slot) & 1 = 1 ORDER BY station LIMIT $3";

pub async fn stations(database: &Database, slots: Slots, after: &str) -> Result<Vec<Station>> {
    database.read(NEXT_STATIONS, values![after, slots, STATIONS_AT_ONCE]).await
}

pub async fn list(database: &Database, stations: &[Station]) -> Result<Vec<Listed>> {
    let list = format!(
        "SELECT id, station, first_ms, last_ms, weight, CAST({BYTES} AS BIGINT) AS bytes,
                substr(data, length(data) - 3) AS checksum FROM chunks"
    );
    database.read(with_stations(database, &list), values![&names(stations)]).await
}

pub async fn bytes_of(database: &Database, stations: &[Station]) -> Result<u64> {
    let sum = format!("SELECT coalesce(sum({BYTES}), 0) FROM chunks");
    let sum = database.find(with_stations(database, &sum), values![&names(stations)]).await?;
    let states: usize = stations.iter().map(|station| station.1.len()).sum();
    Ok(sum.map_or(0, |(bytes,): (i64,)| bytes as u64) + states as u64)
}

pub async fn load(database: &Database, chunks: &[Listed]) -> Result<Vec<Chunk>> {
    database.read(with_ids(database, "SELECT * FROM chunks"), values![&ids(chunks)]).await
}

pub async fn save(database: &Database, hold: Hold, chunks: &[Chunk]) -> Result<()> {
    let rows = Vec::from_iter(chunks.iter().map(|chunk| {
        let Chunk { station, first_ms, last_ms, weight, summary, data, .. } = chunk;
        *values![station, *first_ms, *last_ms, *weight, summary.as_deref(), &data[..]]
    }));
    let mut transaction = hold.begin(database, "FOR SHARE").await?;
    transaction.insert(CHUNKS, &rows, "").await?;
    transaction.commit().await
}

pub async fn save_stations(database: &Database, hold: Hold, stations: &[Station]) -> Result<()> {
    let rows =
        Vec::from_iter(stations.iter().map(|(id, state)| *values![id, slot_of(id), &state[..]]));
    let mut transaction = hold.begin(database, "FOR SHARE").await?;
    transaction.insert(STATIONS, &rows, OR_REPLACE).await?;
    transaction.commit().await
}

pub async fn delete(database: &Database, hold: Hold, chunks: &[Listed]) -> Result<()> {
    let mut transaction = hold.begin(database, "FOR SHARE").await?;
    transaction.write(with_ids(database, "DELETE FROM chunks"), values![&ids(chunks)]).await?;
    transaction.commit().await
}

pub async fn delete_stations(database: &Database, hold: Hold, stations: &[Station]) -> Result<()> {
    let (delete, names) = (with_stations(database, "DELETE FROM stations"), names(stations));
    let mut transaction = hold.begin(database, "FOR SHARE").await?;
    transaction.write(delete, values![&names]).await?;
    transaction.commit().await
}
