//! An export as a job. Each task writes its stations' rows as CSV. Those are the file already, or
//! the merge turns them into another format.

use files::out::{Format, Table};
use jobs::Priority;
use model::{
    StationId,
    time::{self, DAY},
};
use query::Selection;
use serde::{Deserialize, Serialize};
use storage::catalog::Ending;

use super::{Columns, Export, Exporter, unwritable};
use crate::{
    App, Caller, JobRecord, JobResult, Result, compute,
    queue::{Run, Submission, Upload, Work},
};

/// In a task: some seconds of work at a reading every 10 s.
const SERIES_DAYS: i64 = 500;

#[derive(Serialize, Deserialize)]
pub(crate) struct ExportWork {
    export: Export,
    columns: Columns,
}

impl ExportWork {
    pub async fn write_part(self, run: &Run, stations: Vec<StationId>) -> Result<()> {
        let selection = Selection { stations, ..self.export.selection.clone() };
        let series = run.app.series_of(&run.caller, selection.clone()).await?;
        let is_first = run.number == 0 && self.export.format == Format::Csv;
        let exporter = Exporter::new(
            &run.app,
            &run.caller,
            Export { selection, format: Format::Csv, ..self.export },
            self.columns,
        );
        let out = Box::new(Upload::new(&run.app, (run.job, run.id), run.stop.clone()));
        compute(move || {
            let table = if is_first {
                exporter.table(out)?
            } else {
                Table::more_csv(out, exporter.export.zone.clone())
            };
            exporter.write(&series, table)
        })
        .await?
    }

    pub async fn merge(self, run: &Run, runs: Vec<i64>) -> Result<Ending> {
        let ending = JobResult::File(self.export.format).ending();
        if self.export.format == Format::Csv && !runs.is_empty() {
            return Ok(Ending { file_of: 0..run.number, ..ending });
        }
        let (parts, exporter) = (
            run.app.pieces(run.job, runs),
            Exporter::new(&run.app, &run.caller, self.export, self.columns),
        );
        let out = Box::new(Upload::new(&run.app, (run.job, run.id), run.stop.clone()));
        compute(move || {
            let mut table = exporter.table(out)?;
            table
                .copy_csv(parts, &exporter.headings())
                .and_then(|()| table.finish())
                .map_err(unwritable)
        })
        .await??;
        Ok(Ending { file_of: run.number..run.number + 1, ..ending })
    }
}

impl App {
    pub async fn queue_export(
        &self,
        caller: &Caller,
        export: Export,
        priority: Priority,
    ) -> Result<JobRecord> {
        let series = self.series_of(caller, export.selection.clone()).await?;
        let (Selection { period, stations: named, .. }, stations) =
            (export.selection.clone(), series.chunk_by(|a, b| a.station == b.station));
        let days = (period.end.min(time::now()) - period.start) / DAY + 1;
        let size =
            SERIES_DAYS * stations.clone().count() as i64 / (days * series.len() as i64).max(1);
        let (subject, tasks) = (
            format!("airshed.{}", export.format.extension()),
            self.split(stations.map(|own| own[0].station.clone()), size as usize),
        );
        let work = Work::Export(ExportWork { export, columns: Columns::of(&series) });
        self.submit(caller, Submission { named, tasks, ..Submission::new(subject, priority, work) })
            .await
    }
}
