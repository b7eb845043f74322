//! Reports. One is worked out by a job, from the same queries as the API, and is then frozen. The
//! master follows the change feed, has the reports that it touches worked out again, and marks
//! those whose figures would now differ.

mod differences;
mod figures;
mod issuing;
mod mailing;
mod merge;
mod part;
mod schedules;
mod tables;
mod terms;
mod watching;

pub use differences::{Cause, ChangedFigure};
pub use figures::{Figures, Trend};
pub(crate) use issuing::ReportWork;
pub use schedules::{Schedule, ScheduleRecord};
use serde::{Deserialize, Serialize};
use storage::catalog::ReportRow;
pub use tables::Table;
pub use terms::{NewReport, ReportKind, Terms};
use utoipa::ToSchema;

use crate::{App, Caller, Error, LIST_PAGE, Permission, Result, queue::parse};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ReportRecord {
    pub id: i64,
    pub terms: Terms,
    /// How many it has. The first is number 1.
    pub revisions: i64,
    /// Its figures would now differ from those of its newest revision.
    pub is_outdated: bool,
    /// Something has touched its period, and whether that matters is not known yet.
    pub is_being_checked: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Revision {
    pub number: i64,
    pub author: String,
    pub issued: i64,
    pub figures: Figures,
    /// From the revision before.
    pub changes: Vec<ChangedFigure>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Report {
    #[serde(flatten)]
    pub record: ReportRecord,
    pub revision: Revision,
    /// What a new revision would change.
    pub pending: Vec<ChangedFigure>,
}

impl ReportRecord {
    fn of(row: &ReportRow) -> Result<Self> {
        let (id, revisions, is_outdated) = (row.id, row.revision, row.is_outdated);
        Ok(Self {
            id,
            terms: parse(&row.terms)?,
            revisions,
            is_outdated,
            is_being_checked: row.doubt > 0,
        })
    }
}

impl App {
    /// Those whose stations the caller may all read, the newest first.
    pub async fn reports(&self, caller: &Caller, before: Option<i64>) -> Result<Vec<ReportRecord>> {
        caller.require_somewhere(Permission::Read)?;
        let (mut found, mut before) = (Vec::new(), before.unwrap_or(i64::MAX));
        while found.len() < LIST_PAGE as usize {
            let rows = self.catalog.reports(before, LIST_PAGE).await?;
            let Some(last) = rows.last() else { break };
            before = last.id;
            found.extend(rows.iter().map(ReportRecord::of).collect::<Result<Vec<_>>>()?);
            found.retain(|own: &ReportRecord| {
                own.terms.check_caller(caller, Permission::Read).is_ok()
            });
        }
        found.truncate(LIST_PAGE as usize);
        Ok(found)
    }

    async fn report_row(&self, id: i64) -> Result<ReportRow> {
        let found =
            self.catalog.reports(id.saturating_add(1), 1).await?.pop().filter(|own| own.id == id);
        found.ok_or_else(|| Error::NotFound(format!("there is no report {id}")))
    }

    /// Its file's name, and the file.
    pub async fn report_workbook(
        &self,
        caller: &Caller,
        id: i64,
        revision: Option<i64>,
        language: words::Language,
    ) -> Result<(String, Vec<u8>)> {
        let report = self.report(caller, id, revision).await?;
        let label = report.record.terms.label().replace([' ', ':'], "-");
        let name = format!("report-{label}-revision-{}.xlsx", report.revision.number);
        Ok((name, crate::compute(move || report.workbook(language)).await??))
    }

    /// Its newest revision, unless another is named.
    pub async fn report(&self, caller: &Caller, id: i64, revision: Option<i64>) -> Result<Report> {
        let record = ReportRecord::of(&self.report_row(id).await?)?;
        record.terms.check_caller(caller, Permission::Read)?;
        let number = revision.unwrap_or(record.revisions);
        let missing = || Error::NotFound(format!("report {id} has no revision {number}"));
        let (body, pending) = self.catalog.revision(id, number).await?.ok_or_else(missing)?;
        let pending = if pending.is_empty() { Vec::new() } else { parse(&pending)? };
        Ok(Report { record, revision: parse(&body)?, pending })
    }
}
