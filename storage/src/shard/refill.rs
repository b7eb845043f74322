//! Fills a new folder's shard with the rows of others.

use foldhash::HashMap;
use model::{Slots, StationId};

use super::{
    COMMIT_BITS, Commit, open_database,
    slots::Hold,
    state::Saved,
    transfer::rows::{self, Chunk, Station},
};
use crate::{
    DataFolder, Result,
    database::{Database, values},
};

pub struct Refill {
    database: Database,
    hold: Hold,
    sequence: i64,
    /// As each station's old shard numbered its commits.
    sealed_through: HashMap<StationId, i64>,
}

impl Refill {
    /// None of the old shards has passed `epoch`.
    pub async fn begin(folder: &DataFolder, epoch: i64) -> Result<Self> {
        let database = open_database(folder).await?;
        database.write("UPDATE epochs SET last = $1", values![epoch]).await?;
        let (hold, _) = Hold::claim(&database, Slots::ALL, 0).await?;
        Ok(Self {
            database,
            hold,
            sequence: hold.epoch << COMMIT_BITS,
            sealed_through: HashMap::default(),
        })
    }

    pub async fn add_stations(&mut self, stations: &[Station]) -> Result<()> {
        for (name, state) in stations {
            let (id, saved) = Saved::decode(name, state)?;
            self.sealed_through.insert(id, saved.sealed_through);
        }
        rows::save_stations(&self.database, self.hold, stations).await
    }

    pub async fn add_chunks(&self, chunks: &[Chunk]) -> Result<()> {
        rows::save(&self.database, self.hold, chunks).await
    }

    /// Commits again what is not yet in chunks, since the old shards' numbers may clash.
    pub async fn add_commit(&mut self, sequence: i64, slots: Slots, bytes: Vec<u8>) -> Result<()> {
        let is_unsealed = |station: &str| {
            slots.holds(station)
                && self.sealed_through.get(station).is_none_or(|&sealed| sequence > sealed)
        };
        let (old, mut blocks) = (Commit { sequence, slots, bytes: bytes.into() }, Vec::new());
        old.each_block(is_unsealed, |station, _, block, _| {
            blocks.push((station.clone(), block.to_vec()))
        })?;
        if blocks.is_empty() {
            return Ok(());
        }
        self.sequence += 1;
        let new =
            Commit::new(self.sequence, Slots::ALL, blocks.iter().map(|own| (&own.0, &own.1[..])));
        self.hold.append(&self.database, &new).await
    }

    pub async fn close(self) {
        self.database.close().await;
    }
}
