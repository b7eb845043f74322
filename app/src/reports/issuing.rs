//! The jobs that issue a report, revise one, or only check it.

use model::time::{self, DAY, SECOND};
use query::Selection;
use serde::{Deserialize, Serialize};
use serde_json::json;
use storage::catalog::{Ending, ReportChange, ReportRow};
use words::Language;

use super::{
    Figures, NewReport, Report, ReportRecord, Revision, Terms, figures::Correction,
    terms::MOST_QUANTITIES,
};
use crate::{
    App, Caller, Error, JobKind, JobRecord, JobResult, Permission, Result,
    queue::{Run, Submission, Work},
};

/// In a task.
const SERIES_DAYS: i64 = 3000;
/// A report whose period keeps changing is being checked for at most this share of the time.
const CHECKING_SHARE: i64 = 20;
const SHORTEST_REST: i64 = 2 * SECOND;
const LONGEST_REST: i64 = 600 * SECOND;

#[derive(Serialize, Deserialize)]
pub(super) enum Purpose {
    /// With the channels to mail it to.
    Issue(Vec<String>, Language),
    Revise(i64),
    /// Of a report, and the doubt that it was under.
    Check(i64, i64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ReportWork {
    pub terms: Terms,
    purpose: Purpose,
    /// As they were before any task began.
    corrections: Vec<Correction>,
}

impl ReportWork {
    pub fn kind(&self) -> JobKind {
        match self.purpose {
            Purpose::Issue(..) => JobKind::Report,
            Purpose::Revise(_) => JobKind::Revision,
            Purpose::Check(..) => JobKind::Check,
        }
    }

    pub async fn merge(self, run: &Run, parts: Vec<Figures>) -> Result<Ending> {
        let (Run { app, caller, job, .. }, Self { terms, purpose, corrections }) = (run, self);
        let (figures, now) = (terms.merge(app, caller, parts).await?, time::now());
        if figures.corrections != corrections && !matches!(purpose, Purpose::Check(..)) {
            return Err(Error::Invalid(
                "its period was corrected while it was being worked out, so its figures would not agree; ask for it again".into(),
            ));
        }
        let revision = |number, figures, changes| Revision {
            number,
            author: caller.name.to_string(),
            issued: now,
            figures,
            changes,
        };
        let entry =
            |action: &str, id: i64| Some(caller.did(action, format!("{id}: {}", terms.label())));
        let (id, doubt) = match &purpose {
            Purpose::Issue(channels, language) => {
                let record = ReportRecord {
                    id: *job,
                    terms: terms.clone(),
                    revisions: 1,
                    is_outdated: false,
                    is_being_checked: true,
                };
                let report = Report {
                    record,
                    revision: revision(1, figures, Vec::new()),
                    pending: Vec::new(),
                };
                let message = json!({"event": "report", "title": report.title(*language), "text": report.summary(*language), "report": job, "language": language});
                let issue = ReportChange::Issue {
                    id: *job,
                    period: terms.reach(),
                    terms: json!(terms).to_string(),
                    body: json!(report.revision).to_string(),
                };
                let messages =
                    channels.iter().map(|own| (own.clone(), message.to_string())).collect();
                return Ok(Ending {
                    report: Some(issue),
                    messages,
                    entry: entry("issued a report", *job),
                    ..JobResult::Report(*job, 1).ending()
                });
            }
            Purpose::Revise(id) => (*id, None),
            Purpose::Check(id, doubt) => (*id, Some(*doubt)),
        };
        app.check_readings_remain(&terms)?;
        let last = app.report(caller, id, None).await?.revision;
        let changes = app.differences(caller, &terms, &last.figures, &figures);
        if doubt.is_none() && !changes.is_empty() {
            let number = last.number + 1;
            let revise = ReportChange::Revise {
                id,
                number,
                body: json!(revision(number, figures, changes)).to_string(),
            };
            return Ok(Ending {
                report: Some(revise),
                entry: entry("revised a report", id),
                ..JobResult::Report(id, number).ending()
            });
        }
        let pending = if changes.is_empty() { String::new() } else { json!(changes).to_string() };
        let rest_ms =
            now + (CHECKING_SHARE * (now - job / 1000)).clamp(SHORTEST_REST, LONGEST_REST);
        let check = ReportChange::Check {
            id,
            revision: last.number,
            doubt: doubt.unwrap_or(0),
            pending,
            rest_ms,
        };
        Ok(Ending { report: Some(check), ..JobResult::Report(id, last.number).ending() })
    }
}

impl App {
    pub(super) async fn report_job(
        &self,
        caller: &Caller,
        mut terms: Terms,
        purpose: Purpose,
    ) -> Result<Submission> {
        let series = self
            .series_of(caller, Selection { stations: terms.stations.clone(), ..self.select_all() })
            .await?;
        for own in
            series.iter().filter(|own| terms.has_every_pollutant && own.quantity.is_pollutant())
        {
            if terms.units.len() < MOST_QUANTITIES {
                terms.units.entry(own.quantity.clone()).or_insert(own.unit);
            }
        }
        let size = SERIES_DAYS
            / (((terms.to - terms.from) / DAY + 1)
                * (terms.units.len() + terms.limits.len()) as i64);
        let (named, tasks) = (
            terms.stations.clone(),
            self.split(series.into_iter().map(|own| own.station), size as usize),
        );
        Ok(Submission {
            named,
            tasks,
            ..Submission::new(
                terms.label(),
                Default::default(),
                Work::Report(ReportWork {
                    corrections: terms.corrections(self, caller)?,
                    terms,
                    purpose,
                }),
            )
        })
    }

    fn check_readings_remain(&self, terms: &Terms) -> Result<()> {
        match self.has_deleted_since(terms.reach().start) {
            true => Err(Error::Invalid(
                "its readings have been deleted as too old, so it stays as it is".into(),
            )),
            false => Ok(()),
        }
    }

    /// The report will have the job's id.
    pub async fn issue_report(&self, caller: &Caller, new: NewReport) -> Result<JobRecord> {
        let (priority, terms) = (new.priority, self.settle_report(caller, new).await?);
        if self.is_too_old(terms.from) {
            return Err(Error::Invalid(
                "readings of that period have been deleted as too old".into(),
            ));
        }
        let job =
            self.report_job(caller, terms, Purpose::Issue(Vec::new(), Language::English)).await?;
        self.submit(caller, Submission { priority, ..job }).await
    }

    /// If no figure has changed, there is no new revision.
    pub async fn revise_report(&self, caller: &Caller, id: i64) -> Result<JobRecord> {
        let ReportRecord { terms, .. } = ReportRecord::of(&self.report_row(id).await?)?;
        terms.check_caller(caller, Permission::Validate)?;
        self.check_readings_remain(&terms)?;
        self.submit(caller, self.report_job(caller, terms, Purpose::Revise(id)).await?).await
    }

    pub(super) async fn check_report(&self, caller: &Caller, row: &ReportRow) -> Result<()> {
        let terms = ReportRecord::of(row)?.terms;
        if self.check_readings_remain(&terms).is_err() {
            return Ok(self.catalog.drop_doubt(row.id).await?);
        }
        let job = self.report_job(caller, terms, Purpose::Check(row.id, row.doubt)).await?;
        self.enqueue(caller, job).await
    }
}
