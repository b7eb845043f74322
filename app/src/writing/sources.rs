use std::sync::RwLock;

use foldhash::HashMap;
use model::SourceId;

use crate::{App, Result};

/// The ids of senders and their devices, kept in memory in front of the catalog.
#[derive(Debug, Default)]
pub(crate) struct Sources(RwLock<HashMap<String, SourceId>>);

impl App {
    pub(crate) async fn reload_sources(&self) -> Result<()> {
        let sources = self.catalog.sources().await?;
        *self.sources.0.write().unwrap() = sources.into_iter().collect();
        Ok(())
    }

    /// Those that a gateway's readings carry.
    pub(crate) fn sources_of(&self, gateway: &str) -> Vec<SourceId> {
        let (all, prefix) = (self.sources.0.read().unwrap(), format!("{gateway}/"));
        all.iter().filter(|(name, _)| name.starts_with(&prefix)).map(|(_, &id)| id).collect()
    }

    pub(super) async fn source(&self, name: &str) -> Result<SourceId> {
        if let Some(&id) = self.sources.0.read().unwrap().get(name) {
            return Ok(id);
        }
        let id = self.catalog.source(name).await?;
        self.sources.0.write().unwrap().insert(name.to_owned(), id);
        Ok(id)
    }
}
