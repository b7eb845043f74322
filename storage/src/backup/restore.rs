//! Turns a backup into one machine's data folder.

use std::{fs, io::Read, path::Path};

use super::{Frame, Frames, bad};
use crate::{
    DataFolder, Error, Result, Shard, Verification,
    catalog::{self, copy::announce},
    database::{Database, sqlite},
    shard::{self, Refill},
};

const UNFINISHED: &str = "restoring";

/// The folder must be new or empty, and is left so if the backup is damaged.
pub async fn restore(input: impl Read, path: &Path) -> Result<Verification> {
    let failed = |cause| Error::Folder { path: path.into(), cause };
    let mut names =
        fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.file_name());
    if names
        .any(|name| ![crate::folder::LOCK, UNFINISHED, "lost+found"].iter().any(|own| name == *own))
    {
        return Err(Error::FolderNotEmpty(path.into()));
    }
    let (frames, is_new) = (Frames::new(input)?, !path.exists());
    let (_lock, unfinished) = (DataFolder::open(path)?, path.join(UNFINISHED));
    // Left by a restore that was killed.
    let _ = fs::remove_dir_all(&unfinished);
    let outcome = fill(frames, &DataFolder::open(&unfinished)?).await.and_then(|found| {
        // Without the last of them, nothing takes the folder for one with data.
        for name in [catalog::FILE, shard::FILE] {
            fs::rename(unfinished.join(name), path.join(name)).map_err(failed)?;
        }
        fs::File::open(path).and_then(|folder| folder.sync_all()).map(|()| found).map_err(failed)
    });
    fs::remove_dir_all(&unfinished).map_err(failed)?;
    if outcome.is_err() {
        let _ = fs::remove_file(path.join(crate::folder::LOCK));
        is_new.then(|| fs::remove_dir(path));
    }
    outcome
}

async fn fill(mut frames: Frames<impl Read>, folder: &DataFolder) -> Result<Verification> {
    let Some(Frame::Start { catalog_version, epoch }) = frames.next()? else {
        return Err(bad("it has no start"));
    };
    // The rows go into the tables that they came from, and later migrations then bring them up to date.
    let mut schema = catalog::schema();
    if !schema.version_exists(catalog_version) {
        return Err(bad("it was made by a newer Airshed; upgrade this one"));
    }
    schema.migrations.to_mut().retain(|migration| migration.version <= catalog_version);
    let catalog = Database::Sqlite(sqlite::File::open(folder, catalog::FILE, &schema).await?);
    let (mut rows, mut refill) = (catalog.begin().await?, Refill::begin(folder, epoch).await?);
    while let Some(frame) = frames.next()? {
        match frame {
            Frame::Stations(stations) => refill.add_stations(&stations).await?,
            Frame::Chunks(chunks) => refill.add_chunks(&chunks).await?,
            Frame::Commit { sequence, slots, bytes } => {
                refill.add_commit(sequence, slots, bytes).await?
            }
            Frame::Catalog(page) => page.add_to(&mut rows).await?,
            Frame::Start { .. } | Frame::End => return Err(bad("it has a second start")),
        }
    }
    announce(&mut rows).await?;
    rows.commit().await?;
    catalog.close().await;
    refill.close().await;
    crate::Catalog::open(folder).await?.close().await;
    let found = Shard::verify(folder).await?;
    found.damage.first().cloned().map_or(Ok(found), |damage| Err(bad(damage)))
}
