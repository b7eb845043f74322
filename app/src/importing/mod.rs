//! Loads users' files. Each import is a source of its own, so that it can be undone as a whole.

mod job;
mod readings;
mod record;
mod stations;

use std::{path::Path, sync::Arc};

use files::{Contents, Lines, Options, Purpose, Understanding};
pub(crate) use job::ImportWork;
use model::{Batch, Flag, Millis};
pub use record::{ImportRecord, ImportState};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Result, compute, queue::Stop};

const PREVIEW_READINGS: usize = 20;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ImportReport {
    /// For undoing it. A dry run and a table of stations have none.
    pub id: Option<u32>,
    #[serde(flatten)]
    pub file: Understanding,
    /// Readings that were new.
    pub stored: u64,
    /// Readings that were already stored with the same value.
    pub repeated: u64,
    /// Readings that were already stored with another value, which stands.
    pub conflicts: Lines,
    /// Readings that were not stored for another reason.
    pub refused: Lines,
    /// Of a table of stations: how many it has, and how many of those are new or changed.
    pub stations: Option<(usize, usize)>,
    /// Of a dry run: the first few readings.
    pub preview: Vec<PreviewReading>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PreviewReading {
    pub station: String,
    pub quantity: String,
    pub time: Millis,
    pub value: Option<f64>,
    pub unit: String,
    #[schema(value_type = String)]
    pub flag: Flag,
}

/// A file, and how to read it.
pub struct Import {
    /// For the record.
    pub name: String,
    pub path: Arc<dyn AsRef<Path> + Send + Sync>,
    pub options: Options,
    /// Is told how much is done, from 0 to 1.
    pub progress: Box<dyn Fn(f64) + Send + Sync>,
}

impl From<files::Error> for Error {
    fn from(error: files::Error) -> Self {
        Self::Invalid(error.0)
    }
}

fn preview(batch: &Batch, count: usize) -> impl Iterator<Item = PreviewReading> {
    batch.entries.iter().take(count).map(|entry| {
        let model::Reading { station, quantity, time, value, unit, flag, .. } =
            batch.reading(entry, "");
        let station =
            if station.as_str() == files::NO_STATION { String::new() } else { station.to_string() };
        PreviewReading {
            station,
            quantity: quantity.to_string(),
            time,
            value,
            unit: unit.to_string(),
            flag,
        }
    })
}

impl App {
    /// An import holds its seat from before its file is received.
    pub fn import_seat(&self, caller: &Caller) -> Result<tokio::sync::OwnedSemaphorePermit> {
        caller.require_somewhere(Permission::Write)?;
        let seat = self.import_seats.clone().try_acquire_owned();
        seat.map_err(|_| {
            Error::Busy("too many imports are running; try again when one has ended".into())
        })
    }

    /// Reads the whole file, and stores nothing.
    pub async fn try_import(&self, caller: &Caller, import: Import) -> Result<ImportReport> {
        caller.require_somewhere(Permission::Write)?;
        let read = move || {
            let mut report = ImportReport::default();
            report.file =
                match Contents::of((*import.path).as_ref(), &import.options, Purpose::Show)? {
                    Contents::Stations(rows, file) => {
                        report.stations = Some((rows.len(), 0));
                        file
                    }
                    Contents::Readings(reader) => reader.read(|batch, _| {
                        report
                            .preview
                            .extend(preview(batch, PREVIEW_READINGS - report.preview.len()));
                        Ok::<_, Error>(())
                    })?,
                };
            Ok(report)
        };
        compute(read).await?
    }

    /// If the file turns out to need an option, whatever was stored from it is taken out again. It
    /// runs to its end even if the caller goes away.
    pub async fn import(&self, caller: &Caller, import: Import) -> Result<ImportReport> {
        self.import_for(caller, import, None).await
    }

    async fn import_for(
        &self,
        caller: &Caller,
        import: Import,
        job: Option<(i64, Stop)>,
    ) -> Result<ImportReport> {
        caller.require_somewhere(Permission::Write)?;
        let (app, caller, runtime) =
            (self.clone(), caller.clone(), tokio::runtime::Handle::current());
        let work =
            move || match Contents::of((*import.path).as_ref(), &import.options, Purpose::Store)? {
                Contents::Stations(rows, file) => {
                    runtime.block_on(app.import_stations(&caller, rows, file))
                }
                Contents::Readings(reader) => app.import_readings(&caller, &import, reader, job),
            };
        compute(work).await?
    }
}
