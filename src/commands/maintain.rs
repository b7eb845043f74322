//! Commands for a data folder whose server is stopped.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use storage::{Catalog, DataFolder, Shard};

#[derive(clap::Args)]
pub struct Compact {
    /// The data folder of a stopped server
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
}

#[derive(clap::Args)]
pub struct Verify {
    /// The data folder of a stopped server
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// Move damaged readings into DIR/damaged, so that the rest can be used and they can be sent again
    #[arg(long)]
    repair: bool,
}

fn megabytes(folder: &Path) -> Result<f64> {
    let sizes = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.metadata()?.len()));
    Ok(sizes.sum::<Result<u64>>()? as f64 / 1e6)
}

pub async fn compact(Compact { data }: Compact) -> Result<()> {
    let before = DataFolder::check_has_data(&data).map(|()| megabytes(&data))??;
    // After a crash the journal may hold readings whose alarms have not been saved.
    app::App::open(&data, "", Default::default(), None).await?.close().await;
    let folder = DataFolder::open_existing(&data)?;
    let (shard, catalog) = (Shard::open(&folder).await?, Catalog::open(&folder).await?);
    shard.close_compacted().await.and(catalog.close_compacted().await)?;
    println!("Compacted {} from {before:.2} MB to {:.2} MB.", data.display(), megabytes(&data)?);
    Ok(())
}

pub async fn verify(Verify { data, repair }: Verify) -> Result<()> {
    let folder = DataFolder::open_existing(&data)?;
    let mut found = Shard::verify(&folder).await?;
    let is_repaired = repair && !found.damage.is_empty();
    if is_repaired {
        found.damage.iter().for_each(|damage| println!("Repairing {damage}"));
        let aside = Shard::repair(&folder, &found).await?;
        println!(
            "Whatever could not be rebuilt is now in {}. Send those periods again.",
            aside.display()
        );
        found = Shard::verify(&folder).await?;
    }
    let catalog = Catalog::open(&folder).await?;
    found.damage.extend(catalog.verify().await);
    catalog.close().await;

    found.damage.iter().for_each(|damage| println!("Found {damage}"));
    let (readings, stations) = (found.readings, found.stations);
    match found.damage.len() {
        0 if is_repaired => {
            println!("Repaired: {readings} readings of {stations} stations remain.")
        }
        0 => println!("No damage: {readings} readings of {stations} stations are intact."),
        faults if repair => {
            bail!("{faults} fault(s) cannot be repaired; restore a backup")
        }
        faults => bail!(
            "{faults} fault(s), and {readings} readings intact; restore a backup, or run this again with --repair"
        ),
    }
    Ok(())
}
