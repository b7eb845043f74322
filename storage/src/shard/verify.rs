//! Reads back everything that a shard stores, and sets aside what is damaged.

use std::{collections::BTreeSet, fs, path::PathBuf};

use model::{Slots, StationId};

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

pub(super) fn each_column(
    station: &str,
    chunk: &Blob,
    visit: impl FnMut(Column),
) -> Result<(), Damage> {
    let (mut codec, mut table) = (Codec::default(), Table::default());
    let read = codec.open(chunk.open(station)?).and_then(|block| block.read_all(&mut table));
    read.map_err(|cause| chunk.damage(station, cause))?;
    table.columns().for_each(visit);
    Ok(())
}

impl Verification {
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
        sql::each_chunk(database, |id, station, data, summary| {
            found.chunks += 1;
            let counted =
                each_column(station, &data, |column| found.readings += column.points.len());
            if let Err(damage) = counted {
                found.damage.push(damage);
                found.unlisted.insert(station.to_owned());
                return found.removals.push((Removal::Chunk(id), data.bytes));
            }
            if let Some(summary) = summary
                && let Err(Damage { place, cause }) = summary.open(station)
            {
                found.damage.push(Damage::new(format!("the hourly summary of {place}"), cause));
                found.removals.push((Removal::Summary(id), summary.bytes));
            }
            if state.station(station).is_none() && found.unlisted.insert(station.to_owned()) {
                let place = Damage::period(station, data.first, data.last);
                found.damage.push(Damage::new(place, "the station has no series list"));
            }
        })
        .await?;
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
