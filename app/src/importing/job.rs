//! An import as a job. The file waits in the catalog. All runs of a job are one source, so one that
//! follows a broken run only adds the rest.

use std::{
    fs::File,
    io::{self, Write},
    sync::{Arc, atomic::Ordering},
};

use files::Options;
use jobs::Priority;
use model::{
    Millis,
    time::{self, SECOND},
};
use serde::{Deserialize, Serialize};
use storage::catalog::Ending;
use tempfile::NamedTempFile;

use super::{Import, ImportState, record::Kept};
use crate::{
    App, Caller, Error, JobRecord, JobResult, LIST_PAGE, Permission, Result, Role, compute,
    queue::{Run, Stop, Submission, Upload, Work, unwrapped},
};

/// A cancelled run that has not said so by then is taken for dead.
const STOPS_WITHIN: Millis = 10 * SECOND;

#[derive(Serialize, Deserialize)]
pub(crate) struct ImportWork {
    name: String,
    options: Options,
}

fn unkept(error: io::Error) -> Error {
    unwrapped(error, |error| Error::Unavailable(format!("cannot keep the file: {error}")))
}

impl ImportWork {
    pub async fn run(self, run: &Run) -> Result<Ending> {
        let (app, mut pieces) = (&run.app, run.app.pieces(run.job, vec![0]));
        let fetch = move || {
            let mut file = NamedTempFile::new()?;
            io::copy(&mut pieces, &mut file).map(|_| Arc::new(file.into_temp_path()))
        };
        let path = compute(fetch).await?.map_err(unkept)?;
        let permille = run.permille.clone();
        let progress =
            Box::new(move |done: f64| permille.store((1000.0 * done) as i64, Ordering::Relaxed));
        let import = Import { name: self.name, path, options: self.options, progress };
        let report = app.import_for(&run.caller, import, Some((run.job, run.stop.clone()))).await?;
        Ok(JobResult::Import(report.into()).ending())
    }
}

pub(super) fn source_name(job: i64) -> String {
    format!("import of job {job}")
}

impl App {
    /// Those of these jobs' imports that may still hold readings.
    async fn imports_of(&self, jobs: &[i64]) -> Result<Vec<Kept>> {
        let mut all = if jobs.is_empty() {
            Vec::new()
        } else {
            self.kept_imports(i64::MAX, LIST_PAGE).await?
        };
        all.retain(|own| {
            own.job.is_some_and(|job| jobs.contains(&job))
                && own.record.state != ImportState::Undone
        });
        Ok(all)
    }

    pub(crate) async fn has_left_readings(&self, job: i64) -> Result<bool> {
        Ok(!self.imports_of(&[job]).await?.is_empty())
    }

    /// The master's chore, so that it gets done whatever becomes of the run.
    pub(crate) async fn take_back_cancelled_imports(&self) -> Result<()> {
        for kept in self.imports_of(&self.catalog.cancelled_jobs().await?).await? {
            if kept.record.state != ImportState::Running
                || time::now() - kept.record.updated > STOPS_WITHIN
            {
                self.take_back(&Caller::internal(&kept.record.author, Role::Officer), kept).await?;
            }
        }
        Ok(())
    }

    pub async fn queue_import(
        &self,
        caller: &Caller,
        import: Import,
        priority: Priority,
    ) -> Result<JobRecord> {
        caller.require_somewhere(Permission::Write)?;
        self.check_room_in_queue(&caller.name).await?;
        let Import { name, path, options, progress: _its_seat } = import;
        let new = Submission::new(
            name.clone(),
            priority,
            Work::Import(ImportWork { name, options }.into()),
        );
        let mut upload = Upload::new(self, (new.id, 0), Stop::new());
        let keep = move || {
            io::copy(&mut File::open((*path).as_ref())?, &mut upload).and_then(|_| upload.flush())
        };
        ingest::in_background(compute(keep)).await?.map_err(unkept)?;
        self.submit(caller, new).await
    }
}
