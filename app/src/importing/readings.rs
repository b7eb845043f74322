//! One thread reads and encodes the next batch, while the last is being committed.

use std::{
    sync::mpsc::{Receiver, Sender, channel},
    time::{Duration, Instant},
};

use files::Reader;
use model::{Batch, Millis, Slots, SourceId, time};
use storage::{Cause, Write};
use tokio::{
    runtime::Handle,
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{Import, ImportRecord, ImportReport, ImportState, job::source_name, record::Kept};
use crate::{
    App, Caller, Error, Result,
    queue::Stop,
    writing::{Prepared, Refused, Stored, slots_of},
};

const NOTE_EVERY: Duration = Duration::from_secs(1);
/// Outlasts a shard's failover.
const PATIENCE: Duration = Duration::from_secs(60);
const REMEMBERED_STATIONS: usize = 1000;

type Spare = (Batch, Write);

impl ImportReport {
    fn add(&mut self, sender: &Caller, stored: &Stored) {
        self.stored += stored.stored as u64;
        self.repeated += stored.repeated as u64;
        for (entry, cause) in &stored.refused {
            let is_conflict = matches!(cause, Refused::Storage(Cause::Conflict { .. }));
            let lines = if is_conflict { &mut self.conflicts } else { &mut self.refused };
            lines.add(entry.line.into(), || match cause {
                Refused::Time(_) => format!(
                    "{} is before 1980, or in the future; check --tz and --date-order",
                    time::rfc3339(entry.point.time)
                ),
                _ => cause.tell(sender, &stored.batch, entry),
            });
        }
    }
}

impl App {
    /// Blocks.
    pub(super) fn import_readings(
        &self,
        caller: &Caller,
        import: &Import,
        reader: Reader,
        job: Option<(i64, Stop)>,
    ) -> Result<ImportReport> {
        let (runtime, started) = (Handle::current(), time::now());
        let unique = || format!("import {started} {}", getrandom::u64().unwrap_or_default());
        let name = job.as_ref().map_or_else(unique, |own| source_name(own.0));
        let id = runtime.block_on(self.catalog.source(&name))?.0;
        let source = SourceId::of_import(id);
        let (name, author, state) =
            (import.name.clone(), caller.name.to_string(), ImportState::Running);
        let record = ImportRecord {
            id,
            name,
            author,
            started,
            updated: started,
            state,
            progress: 0.0,
            stored: 0,
        };
        let mut kept =
            Kept { record, reach: None, created: Vec::new(), job: job.as_ref().map(|own| own.0) };
        let earlier = runtime
            .block_on(self.kept_import(id))?
            .filter(|own| own.record.state != ImportState::Undone);
        let is_resumed = earlier.is_some();
        if let Some(earlier) = earlier {
            (kept.record.stored, kept.created) = (earlier.record.stored, earlier.created);
        }
        runtime.block_on(self.save_import(&mut kept, caller, None))?;
        // A job that was cancelled before it had a record may be forgotten already.
        if let Some((id, stop)) = &job
            && runtime.block_on(self.job_state(*id))?.as_deref() != Some("open")
        {
            stop.cancel();
        }

        let ((to_commit, prepared), (spend, spares)) = (mpsc::channel(1), channel());
        let committer =
            runtime.spawn(self.clone().commit_import(caller.clone(), kept, prepared, spend));
        let mut reach = (Slots::NONE, Millis::MAX, Millis::MIN);
        let read = reader.read(|batch, progress| {
            if job.as_ref().is_some_and(|own| own.1.is_cancelled()) {
                return Err(Error::Busy("its job has lost its seat".into()));
            }
            let prepared = self.prepare_import(caller, batch, source, &spares, &mut reach);
            (import.progress)(progress);
            to_commit
                .blocking_send((prepared, progress))
                .map_err(|_| Error::Internal(String::new()))
        });
        drop(to_commit);
        let (mut kept, committed) =
            runtime.block_on(committer).map_err(|panic| Error::Internal(panic.to_string()))?;
        // An earlier run may have got further.
        let is_whole = read.is_ok() || !is_resumed;
        kept.reach =
            is_whole.then(|| (reach.0, reach.1, reach.2.max(reach.1).min(Millis::MAX - 1)));
        runtime.block_on(async {
            match (committed, read) {
                (Ok(report), Ok(mut file)) => {
                    let retention = self.register().records.retention.and_then(|own| own.kept_from);
                    file.notes.extend(retention.filter(|&own| reach.1 < own).map(|own| format!(
                        "Its readings from before {} are older than the site keeps, and will be deleted within an hour.",
                        time::rfc3339(own)
                    )));
                    kept.record.state = ImportState::Done;
                    self.save_import(&mut kept, caller, Some("imported a file")).await?;
                    Ok(ImportReport { id: Some(id), file, ..report })
                }
                (Ok(_), Err(error @ Error::Busy(_))) => {
                    if self.job_state(kept.job.unwrap_or(0)).await?.is_some_and(|own| own != "done") {
                        kept.record.state = ImportState::Interrupted;
                        self.save_import(&mut kept, caller, None).await?;
                    }
                    Err(error)
                }
                (Ok(_), Err(error)) => {
                    self.take_back(caller, kept).await?;
                    Err(Error::Invalid(format!("{error}. Nothing of the file is kept")))
                }
                (Err(error), _) => {
                    kept.record.state = ImportState::Interrupted;
                    let _shown_as_such_later = self.save_import(&mut kept, caller, Some("imported part of a file")).await;
                    Err(Error::Unavailable(format!("import {id} was interrupted: {error}. Importing the file again adds the rest")))
                }
            }
        })
    }

    fn prepare_import(
        &self,
        caller: &Caller,
        batch: &mut Batch,
        source: SourceId,
        spares: &Receiver<Spare>,
        (slots, first, last): &mut (Slots, Millis, Millis),
    ) -> Prepared {
        for entry in &mut batch.entries {
            entry.point.source = source;
            (*first, *last) = (entry.point.time.min(*first), entry.point.time.max(*last));
        }
        self.register().filing.file_named(batch);
        *slots = *slots | slots_of(batch.stations().iter());
        let (next, spare) = spares.try_recv().unwrap_or_default();
        self.prepare(caller, std::mem::replace(batch, next), spare)
    }

    async fn commit_import(
        self,
        caller: Caller,
        mut kept: Kept,
        mut batches: mpsc::Receiver<(Prepared, f64)>,
        spend: Sender<Spare>,
    ) -> (Kept, Result<ImportReport>) {
        let (mut report, mut noted) = (ImportReport::default(), Instant::now());
        let earlier = kept.record.stored;
        loop {
            // Its record shows that it is alive, even while the reader finds nothing to store.
            if noted.elapsed() >= NOTE_EVERY {
                let _only_progress = self.save_import(&mut kept, &caller, None).await;
                noted = Instant::now();
            }
            let Ok(next) = timeout(NOTE_EVERY, batches.recv()).await else { continue };
            let Some((prepared, progress)) = next else {
                // This run met what earlier ones stored as repeats.
                let own = earlier.min(report.repeated);
                (report.stored, report.repeated) = (report.stored + own, report.repeated - own);
                return (kept, Ok(report));
            };
            let room = REMEMBERED_STATIONS.saturating_sub(kept.created.len());
            kept.created.extend(prepared.new_stations.iter().take(room).cloned());
            match self.commit_patiently(&caller, prepared, &mut report).await {
                Ok(stored) => _ = spend.send((stored.batch, stored.spent)),
                Err(error) => return (kept, Err(error)),
            }
            (kept.record.stored, kept.record.progress) = (earlier + report.stored, progress);
        }
    }

    /// Sends again what a failover or a full head has held up.
    async fn commit_patiently(
        &self,
        caller: &Caller,
        mut prepared: Prepared,
        report: &mut ImportReport,
    ) -> Result<Stored> {
        let began = Instant::now();
        loop {
            self.ingest.make_room_for_import().await;
            let mut stored = self.commit(caller, prepared, None).await?;
            if let Some((entry, cause)) =
                stored.refused.iter().find(|(_, cause)| cause.is_temporary())
            {
                return Err(Error::Unavailable(cause.describe(&stored.batch, entry)));
            }
            report.add(caller, &stored);
            let Some((_, error)) = stored.held_up.first() else { return Ok(stored) };
            if began.elapsed() > PATIENCE {
                return Err(error.clone());
            }
            sleep(Duration::from_millis(250)).await;
            let held_up = stored.held_up.iter().fold(Slots::NONE, |all, own| all | own.0);
            let is_due =
                Vec::from_iter(stored.batch.stations().iter().map(|id| held_up.holds(id.as_str())));
            stored.batch.entries.retain(|entry| is_due[entry.station as usize]);
            prepared = self.prepare(caller, stored.batch, stored.spent);
        }
    }
}
