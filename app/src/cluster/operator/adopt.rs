//! Moves one machine's install into a new cluster. The cluster's slots are closed until all of it is
//! there and verified, so nobody sees a part.

use std::path::Path;

use model::Slots;
use storage::{Catalog, DataFolder, Sealing, Shard, Store, Transfer};

use super::{Operator, PATIENCE, patiently};
use crate::{Error, Result, Settings};

impl Operator {
    /// `settings` are those of the machine's file.
    pub async fn adopt(&self, data: &Path, settings: Option<Settings>) -> Result<()> {
        let folder = DataFolder::open_existing(data)?;
        self.locked(async {
            let mut is_new = self.placement().await?.moves.is_empty();
            for shard in &self.shards {
                is_new &= patiently(PATIENCE, async || Ok(shard.is_empty().await?)).await?;
            }
            let id = match self.catalog.adoption().await? {
                _ if is_new => self.copy_install(&folder, settings).await?,
                Some(id) => {
                    self.progress.say("Opening what an earlier run copied and verified. Nothing that the folder has taken since is moved.");
                    id
                }
                None => return Err(Error::Invalid("the cluster holds readings already; only a new one can adopt an install".into())),
            };
            for shard in &self.shards {
                patiently(PATIENCE, async || Ok(shard.arrive(Slots::ALL, id).await?)).await?;
            }
            self.catalog.end_adoption().await?;
            self.settled(|_| None).await.map(drop)
        })
        .await
    }

    async fn copy_install(&self, folder: &DataFolder, settings: Option<Settings>) -> Result<i64> {
        let placement = self.placement().await?;
        self.progress.say("Checking the folder.");
        let source = Shard::open(folder).await?;
        source.seal(Sealing::Routine).await?;
        let found = Shard::verify(folder).await?;
        if let Some(damage) = found.damage.first() {
            return Err(storage::Error::Damaged(damage.clone()).into());
        }

        let (store, id) = (Store::Folder(folder.clone()), self.catalog.new_move_id().await?);
        let mut readings = 0;
        self.progress.begin(store.bytes_of(Slots::ALL).await?);
        for shard in &self.shards {
            self.progress.step(&format!("copying to shard {}", shard.name()));
            let copy = async || {
                let slots = placement.slots_in(shard.name());
                let mut transfer = Transfer::begin(&store, shard, slots, id).await?;
                transfer.copy(async |bytes| self.progress.advance(bytes)).await?;
                Ok(transfer.finish(&source).await?)
            };
            readings += patiently(PATIENCE, copy).await?;
        }
        source.close().await;
        if readings != found.readings {
            return Err(Error::Internal(format!(
                "the cluster has {readings} readings and the folder {}; was another folder being adopted?",
                found.readings
            )));
        }

        let catalog = Catalog::open(folder).await?;
        let entry = self.did("adopted an install", format!("{readings} readings"));
        let settings = settings.map(|settings| settings.changes_from_default()).unwrap_or_default();
        self.catalog.adopt(&catalog, &settings, id, &entry).await?;
        catalog.close().await;
        self.progress.say(&format!(
            "Verified: all {readings} readings of {} stations are in the cluster, with the people, tokens, gateways and settings.",
            found.stations
        ));
        Ok(id)
    }
}
