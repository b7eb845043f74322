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

    /// For each source but imports, the gateway or the token that its readings came through.
    pub(crate) fn carriers(&self) -> HashMap<u32, String> {
        let (all, register) = (self.sources.0.read().unwrap(), self.register());
        let carriers = self.access.names_with_slash();
        let carrier = |name: &String| {
            let own = carriers
                .iter()
                .filter(|own| name.strip_prefix(&***own).is_some_and(|rest| rest.starts_with('/')));
            own.max_by_key(|own| own.len())
                .map_or_else(|| name.split('/').next().unwrap_or(name).into(), ToString::to_string)
        };
        let refiled = register
            .records
            .senders
            .values()
            .filter_map(|own| Some((own.source.0, own.via.clone()?.0)));
        all.iter().map(|(name, id)| (id.0, carrier(name))).chain(refiled).collect()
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
