use std::{
    fs::File,
    io::{BufReader, Read},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use app::Download;
use storage::backup::{self, MAGIC};

use super::remote::{Place, copy, save};

#[derive(clap::Args)]
pub struct Backup {
    /// An earlier backup of this name is replaced once the new one is whole
    file: PathBuf,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Restore {
    /// A backup of one machine, or of a cluster
    file: PathBuf,
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
}

pub async fn backup(Backup { file, place }: Backup) -> Result<()> {
    if let Ok(old) = File::open(&file) {
        let mut start = Vec::new();
        ensure!(
            old.metadata()?.is_file()
                && old.take(MAGIC.len() as u64).read_to_end(&mut start).is_ok()
                && MAGIC.starts_with(&start),
            "{} exists, and is no backup; give another name",
            file.display()
        );
    }
    save(&file, async |new| {
        match (place.remote()?, &place.data) {
            (Some(remote), _) => remote.download("backup", new).await?,
            (None, folder) => {
                let backup = backup::Backup::of_folder(
                    folder.as_deref().context("give --server or --data")?,
                )
                .await?;
                copy(Download::of_backup(backup, None), new).await?;
            }
        }
        Ok(backup::check(BufReader::new(new.reopen()?))?)
    })
    .await?;
    println!("Wrote and checked {}, {}.", file.display(), model::size(file.metadata()?.len()));
    Ok(())
}

pub async fn restore(Restore { file, data }: Restore) -> Result<()> {
    let input = File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
    let found = backup::restore(BufReader::new(input), &data).await?;
    println!(
        "Restored and verified {} readings of {} stations in {}.",
        found.readings,
        found.stations,
        data.display()
    );
    Ok(())
}
