//! Makes a backup, while writes go on.

use std::path::Path;

use model::{Slots, envelope};
use tokio::sync::mpsc;

use super::{Frame, MAGIC};
use crate::{
    Catalog, Error, Postgres, Result,
    catalog::{self, copy::Pages},
    database::{Database, Transaction, sqlite, values},
    shard::transfer::rows::{Chunk, Station},
};

const ROWS_AT_ONCE: usize = 128;

pub struct Backup {
    shards: Vec<(Transaction, Slots)>,
    catalog: Catalog,
}

struct Out {
    parts: mpsc::Sender<Vec<u8>>,
    count: u64,
}

impl Out {
    async fn put(&mut self, frame: Frame) -> Result<()> {
        let bytes = envelope::encode(&(self.count, frame));
        let start = if self.count == 0 { MAGIC } else { &[] };
        self.count += 1;
        let part = [start, &(bytes.len() as u32).to_le_bytes(), &bytes].concat();
        self.parts.send(part).await.map_err(|_| Error::BadBackup("nobody is reading it".into()))
    }
}

impl Backup {
    /// It only reads, so a server may be running on the folder.
    pub async fn of_folder(folder: &Path) -> Result<Self> {
        let shard =
            sqlite::File::to_read(folder, crate::shard::FILE, &crate::shard::schema()).await?;
        let catalog = sqlite::File::to_read(folder, catalog::FILE, &catalog::schema()).await?;
        let shards = vec![(Database::Sqlite(shard).snapshot().await?, Slots::ALL)];
        Ok(Self { shards, catalog: Catalog::new(Database::Sqlite(catalog)) })
    }

    /// Each shard comes with its slots. Fails if one of them is moving at this moment.
    pub async fn of_cluster(catalog: &Catalog, placed: &[(&Postgres, Slots)]) -> Result<Self> {
        let mut shards = Vec::new();
        for &(shard, slots) in placed.iter().filter(|own| !own.1.is_empty()) {
            let mut snapshot = Database::Shard(shard.primary()?).snapshot().await?;
            // A primary that has since become a standby may lack what was acknowledged.
            let open = "SELECT count(*) FROM slots
                        WHERE ($1 >> slot) & 1 = 1 AND NOT away AND NOT pg_is_in_recovery()";
            if snapshot.number(open, values![slots]).await? != slots.len() as i64 {
                return Err(Error::Away);
            }
            shards.push((snapshot, slots));
        }
        Ok(Self { shards, catalog: catalog.clone() })
    }

    pub async fn send(mut self, parts: mpsc::Sender<Vec<u8>>) -> Result<()> {
        let (mut out, mut epoch) = (Out { parts, count: 0 }, 0);
        for (snapshot, _) in &mut self.shards {
            epoch = epoch.max(snapshot.number("SELECT last FROM epochs", &[]).await?);
        }
        let catalog_version = catalog::schema().iter().map(|own| own.version).max().unwrap_or(0);
        out.put(Frame::Start { catalog_version, epoch }).await?;
        for (mut snapshot, slots) in self.shards {
            send_stations(&mut snapshot, slots, &mut out).await?;
            send_chunks(&mut snapshot, slots, &mut out).await?;
            send_journal(&mut snapshot, slots, &mut out).await?;
        }
        let mut pages = Pages::of(&self.catalog).await?;
        while let Some(page) = pages.next().await? {
            out.put(Frame::Catalog(page)).await?;
        }
        out.put(Frame::End).await
    }
}

async fn send_stations(snapshot: &mut Transaction, slots: Slots, out: &mut Out) -> Result<()> {
    let mut after = String::new();
    loop {
        let next = crate::shard::transfer::rows::NEXT_STATIONS;
        let stations: Vec<Station> =
            snapshot.read(next, values![&after, slots, ROWS_AT_ONCE]).await?;
        let Some(last) = stations.last() else { return Ok(()) };
        after = last.0.clone();
        out.put(Frame::Stations(stations)).await?;
    }
}

async fn send_chunks(snapshot: &mut Transaction, slots: Slots, out: &mut Out) -> Result<()> {
    let mut after = 0i64;
    loop {
        let next = "SELECT * FROM chunks WHERE id > $1 ORDER BY id LIMIT $2";
        let mut chunks: Vec<Chunk> = snapshot.read(next, values![after, ROWS_AT_ONCE]).await?;
        let Some(last) = chunks.last() else { return Ok(()) };
        after = last.id;
        chunks.retain(|chunk| slots.holds(&chunk.station));
        // A backup that cannot be restored is worse than none.
        chunks.iter().try_for_each(Chunk::check)?;
        out.put(Frame::Chunks(chunks)).await?;
    }
}

async fn send_journal(snapshot: &mut Transaction, slots: Slots, out: &mut Out) -> Result<()> {
    let mut after = 0i64;
    loop {
        let next = "SELECT sequence, data FROM journal WHERE sequence > $1 AND slots & $2 <> 0
                    ORDER BY sequence LIMIT 16";
        let rows: Vec<(i64, Vec<u8>)> = snapshot.read(next, values![after, slots]).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = last.0;
        for (sequence, bytes) in rows {
            envelope::open(&bytes)
                .map_err(|cause| crate::Damage::new(format!("journal row {sequence}"), cause))?;
            out.put(Frame::Commit { sequence, slots, bytes }).await?;
        }
    }
}
