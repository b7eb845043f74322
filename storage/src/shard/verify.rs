//! Reads back everything that a shard stores, and sets aside what is damaged.

use std::{collections::BTreeSet, fs, path::PathBuf};

use model::{Slots, StationId};
use rayon::prelude::*;

use super::{
    Shard,
    chunk::Blob,
    open_database, slots,
    sql::{self, Removal},
    state::State,
};
use crate::{
    Damage, DataFolder, Error, Result,
    codec::block::{Codec, Column, Table},
    database::Database,
};

#[derive(Debug, Default)]
pub struct Verification {
    pub stations: usize,
    pub chunks: usize,
    pub readings: usize,
    pub damage: Vec<Damage>,
    /// The damaged rows, with their bytes.
    removals: Vec<(Removal, bytes::Bytes)>,
    /// Stations whose list of series is damaged or missing, or stands on a damaged chunk.
    unlisted: BTreeSet<String>,
}

/// Decoded together, on every core.
const CHUNKS_AT_ONCE: usize = 512;

struct Stored {
    id: i64,
    station: String,
    data: Blob,
    summary: Option<Blob>,
}

pub(super) fn each_column(
    station: &str,
    chunk: &Blob,
    visit: impl FnMut(Column),
) -> Result<(), Damage> {
    let mut buffers = Default::default();
    decode(&mut buffers, station, chunk)?.columns().for_each(visit);
    Ok(())
}

fn decode<'a>(
    (codec, table): &'a mut (Codec, Table),
    station: &str,
    chunk: &Blob,
) -> Result<&'a Table, Damage> {
    let read = codec.open(chunk.open(station)?).and_then(|block| block.read_all(table).map(drop));
    read.map(|()| &*table).map_err(|cause| chunk.damage(station, cause))
}

impl Verification {
    fn check_chunks(&mut self, chunks: Vec<Stored>, state: &State) {
        let count = |buffers: &mut _, own: &Stored| {
            decode(buffers, &own.station, &own.data).map(Table::point_count)
        };
        let counts: Vec<_> = chunks.par_iter().map_init(Default::default, count).collect();
        for (Stored { id, station, data, summary }, count) in chunks.into_iter().zip(counts) {
            self.chunks += 1;
            match count {
                Ok(count) => self.readings += count,
                Err(damage) => {
                    self.damage.push(damage);
                    self.unlisted.insert(station);
                    self.removals.push((Removal::Chunk(id), data.bytes));
                    continue;
                }
            }
            if let Some(summary) = summary
                && let Err(Damage { place, cause }) = summary.open(&station)
            {
                self.damage.push(Damage::new(format!("the hourly summary of {place}"), cause));
                self.removals.push((Removal::Summary(id), summary.bytes));
            }
            if state.station(&station).is_none() && self.unlisted.insert(station.clone()) {
                let place = Damage::period(&station, data.first, data.last);
                self.damage.push(Damage::new(place, "the station has no series list"));
            }
        }
    }

    async fn of(database: &Database) -> Result<Self> {
        let mut found = Self { damage: database.check().await, ..Self::default() };
        let mut state = State::default();
        sql::each_station(database, Slots::ALL, |station, bytes| {
            if let Err(damage) = state.restore(station, bytes) {
                found.damage.push(damage);
                found.unlisted.insert(station.to_owned());
            }
            Ok(())
        })
        .await?;
        let mut chunks = Vec::new();
        sql::each_chunk(database, |id, station, data, summary| {
            chunks.push(Stored { id, station: station.into(), data, summary });
            if chunks.len() == CHUNKS_AT_ONCE {
                found.check_chunks(std::mem::take(&mut chunks), &state);
            }
        })
        .await?;
        found.check_chunks(chunks, &state);
        slots::each_journal_row(database, Slots::ALL, |commit| {
            let counted = commit.each_series(|id, _, points| {
                let station = state.number_or_insert(id);
                if commit.sequence > state.stations[station].saved.sealed_through {
                    found.readings += points.len();
                }
            });
            if let Err(damage) = counted {
                found.damage.push(damage);
                found.removals.push((Removal::Commit(commit.sequence), commit.bytes));
            }
            Ok(())
        })
        .await?;
        found.stations = state.stations.len();
        Ok(found)
    }
}

/// Works out the stations' series again from their chunks. Whatever the journal still holds for
/// them is then replayed and sealed once more, which is harmless.
async fn relist(database: &Database, stations: &BTreeSet<String>) -> Result<()> {
    let mut state = State::default();
    sql::each_chunk(database, |_, station, data, _| {
        let Ok(id) = station.parse::<StationId>() else { return };
        if stations.contains(station) {
            let number = state.number_or_insert(&id);
            let _intact = each_column(station, &data, |column| {
                let saved = &mut state.stations[number].saved;
                saved.note_chunk(data.last, data.bytes.len());
                saved.take_in_sealed(column);
            });
        }
    })
    .await?;
    for name in stations {
        let listed = state.station(name).map(|station| station.saved.encode(&station.id));
        sql::replace_station(database, name, listed).await?;
    }
    Ok(())
}

impl Shard {
    pub async fn verify(folder: &DataFolder) -> Result<Verification> {
        let database = open_database(folder).await?;
        let found = Verification::of(&database).await;
        database.close().await;
        found
    }

    /// Moves the damaged rows that `found` lists into files, and rebuilds what can be rebuilt, so
    /// that the rest can be used again. Returns the folder of those files.
    pub async fn repair(folder: &DataFolder, found: &Verification) -> Result<PathBuf> {
        let aside = folder.path().join("damaged");
        let database = open_database(folder).await?;
        for (removal, bytes) in &found.removals {
            let name = format!("{}-{removal:?}", model::time::now()).replace(['(', ')'], "");
            fs::create_dir_all(&aside)
                .and_then(|()| fs::write(aside.join(name), bytes))
                .map_err(|cause| Error::Folder { path: aside.clone(), cause })?;
            sql::remove(&database, *removal).await?;
        }
        relist(&database, &found.unlisted).await?;
        database.close().await;
        Ok(aside)
    }
}
