//! What is kept about each import, and undoing one.

use model::{Millis, Slots, SourceId, StationId, time};
use serde::{Deserialize, Serialize};
use storage::Retraction;
use utoipa::ToSchema;

use crate::{App, Caller, Error, LIST_PAGE, Permission, Result};

/// A running import notes its progress far more often.
const STALLS_AFTER: Millis = 90 * time::SECOND;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ImportState {
    Running,
    Done,
    /// Part of the file is stored. Importing it again adds the rest.
    Interrupted,
    Undone,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ImportRecord {
    pub id: u32,
    pub name: String,
    pub author: String,
    /// Unix milliseconds.
    pub started: Millis,
    pub updated: Millis,
    pub state: ImportState,
    /// From 0 to 1.
    pub progress: f64,
    pub stored: u64,
}

/// A record, with what undoing needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Kept {
    pub record: ImportRecord,
    /// Known only once it has ended.
    pub reach: Option<(Slots, Millis, Millis)>,
    /// Some of the stations that it created.
    pub created: Vec<StationId>,
    pub job: Option<i64>,
}

impl App {
    pub(super) async fn save_import(
        &self,
        kept: &mut Kept,
        caller: &Caller,
        action: Option<&str>,
    ) -> Result<()> {
        kept.record.updated = time::now();
        let ImportRecord { id, name, stored, .. } = &kept.record;
        let entry =
            action.map(|action| caller.did(action, format!("{id}: {name}, {stored} readings")));
        let json = serde_json::to_string(kept).expect("it serializes");
        Ok(self.catalog.save_import(SourceId(*id), &json, entry.as_ref()).await?)
    }

    pub(super) async fn kept_imports(&self, before: i64, count: u32) -> Result<Vec<Kept>> {
        let read = |json: String| {
            let mut kept: Kept = serde_json::from_str(&json).map_err(|error| {
                Error::Internal(format!("the record of an import is damaged: {error}"))
            })?;
            // One machine's imports end with it.
            let alive = (time::now() - STALLS_AFTER).max(if self.is_clustered() {
                0
            } else {
                self.started
            });
            if kept.record.state == ImportState::Running && kept.record.updated < alive {
                kept.record.state = ImportState::Interrupted;
            }
            Ok(kept)
        };
        self.catalog.imports(before, count).await?.into_iter().map(read).collect()
    }

    pub(super) async fn kept_import(&self, id: u32) -> Result<Option<Kept>> {
        Ok(self.kept_imports(i64::from(id) + 1, 1).await?.pop().filter(|own| own.record.id == id))
    }

    /// The newest, or those before the import `before`.
    pub async fn imports(&self, caller: &Caller, before: Option<i64>) -> Result<Vec<ImportRecord>> {
        caller.require(Permission::Read).or(caller.require_somewhere(Permission::Write))?;
        let all = self.kept_imports(before.unwrap_or(i64::MAX), LIST_PAGE).await?.into_iter();
        let may_see = |record: &ImportRecord| {
            caller.require(Permission::Read).is_ok() || *record.author == *caller.name
        };
        Ok(all.map(|kept| kept.record).filter(may_see).collect())
    }

    /// Retracts every reading that the import stored, and returns how many. Doing it again is harmless.
    pub async fn undo_import(&self, caller: &Caller, id: u32) -> Result<u64> {
        caller.require(Permission::Validate)?;
        let found = self.kept_import(id).await?;
        let kept = found.ok_or_else(|| Error::NotFound(format!("there is no import {id}")))?;
        if kept.record.state == ImportState::Running {
            return Err(Error::Invalid(format!(
                "import {id} is still running; undo it once it has ended"
            )));
        }
        let (app, caller) = (self.clone(), caller.clone());
        let undo = tokio::spawn(async move { app.take_back(&caller, kept).await });
        undo.await.map_err(|panic| Error::Internal(panic.to_string()))?
    }

    pub(super) async fn take_back(&self, caller: &Caller, mut kept: Kept) -> Result<u64> {
        // Until all of it is gone.
        kept.record.state = ImportState::Interrupted;
        self.save_import(&mut kept, caller, Some("began to undo an import")).await?;
        let (slots, first, last) = kept.reach.unwrap_or((Slots::ALL, 0, Millis::MAX - 1));
        let retracted = self
            .ingest
            .retract(
                Retraction::Source(SourceId::of_import(kept.record.id)),
                first..last + 1,
                slots,
            )
            .await?;
        self.remove_unused_stations(caller, &kept.created).await?;
        kept.record.state = ImportState::Undone;
        self.save_import(&mut kept, caller, Some("undid an import")).await.map(|()| retracted)
    }
}
