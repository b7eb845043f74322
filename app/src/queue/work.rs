//! The kinds of job, and what their tasks and merges do.

use std::sync::{Arc, atomic::AtomicI64};

use ::files::out::Format;
use model::{Millis, StationId};
use serde::{Deserialize, Serialize};
use storage::catalog::Ending;

use super::{JobKind, Stop, json};
use crate::{
    App, Caller, Finding, ImportReport, Outlooks, Result, Study, Trial, alarming::TrialWork,
    exporting::ExportWork, importing::ImportWork, reports::ReportWork,
};

#[derive(Serialize, Deserialize)]
pub(crate) enum Work {
    Import(Box<ImportWork>),
    Export(ExportWork),
    RuleTrial(TrialWork),
    Report(ReportWork),
    Study(Study),
    /// From the hours before this time.
    Forecasts(Millis),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum JobResult {
    Import(Box<ImportReport>),
    File(Format),
    RuleTrial(Trial),
    /// Its id, and its newest revision.
    Report(i64, i64),
    Study(Finding),
    Forecasts(Outlooks),
}

/// One try at one task.
pub(crate) struct Run {
    pub app: App,
    pub caller: Caller,
    pub job: i64,
    pub number: i64,
    pub id: i64,
    pub stop: Stop,
    pub permille: Arc<AtomicI64>,
}

impl JobResult {
    pub(crate) fn ending(&self) -> Ending {
        Ending { outcome: json(self), ..Ending::default() }
    }
}

impl Work {
    pub(super) fn kind(&self) -> JobKind {
        match self {
            Self::Import(_) => JobKind::Import,
            Self::Export(_) => JobKind::Export,
            Self::RuleTrial(_) => JobKind::RuleTrial,
            Self::Report(own) => own.kind(),
            Self::Study(_) => JobKind::Study,
            Self::Forecasts(_) => JobKind::Forecasts,
        }
    }

    /// Returns what the merge needs, as JSON. Doing it again must be harmless.
    pub(super) async fn do_task(self, run: &Run, stations: Vec<StationId>) -> Result<String> {
        Ok(match self {
            Self::Import(_) => {
                unreachable!("a file is read in order, so an import is only its merge")
            }
            Self::Study(_) => {
                unreachable!("a study fits all stations at once, so it is only its merge")
            }
            Self::Forecasts(issued) => {
                json(run.app.outlooks_of(&run.caller, stations, issued).await?)
            }
            Self::Export(own) => json(own.write_part(run, stations).await?),
            Self::RuleTrial(own) => json(run.app.replay_rule(&run.caller, &own, stations).await?),
            Self::Report(own) => {
                json(own.terms.work_out_part(&run.app, &run.caller, stations).await?)
            }
        })
    }

    /// `parts` has each task's outcome and run.
    pub(super) async fn merge(self, run: &Run, parts: Vec<(String, i64)>) -> Result<Ending> {
        fn all<T: serde::de::DeserializeOwned>(parts: &[(String, i64)]) -> Result<Vec<T>> {
            parts.iter().map(|own| super::parse(&own.0)).collect()
        }
        match self {
            Self::Import(own) => own.run(run).await,
            Self::Export(own) => own.merge(run, parts.iter().map(|own| own.1).collect()).await,
            Self::RuleTrial(own) => Ok(JobResult::RuleTrial(own.sum_up(all(&parts)?)?).ending()),
            Self::Report(own) => own.merge(run, all(&parts)?).await,
            Self::Study(own) => {
                Ok(JobResult::Study(Box::pin(run.app.study(&run.caller, own)).await?).ending())
            }
            Self::Forecasts(issued) => {
                Ok(JobResult::Forecasts(Outlooks::merge(issued, all(&parts)?)).ending())
            }
        }
    }
}
