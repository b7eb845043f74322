//! Reports that recur. Each period is queued under a token of its own, so one that was missed is made
//! up, and none is issued twice.

use jiff::civil::Date;
use model::{
    Millis, quoted,
    time::{self, DAY, HOUR, Length},
};
use query::Buckets;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use words::Language;

use super::{NewReport, issuing::Purpose, terms::start_of};
use crate::{App, Caller, Error, Permission, Result, Role, queue::Submission, register::Change};

const MOST_SCHEDULES: usize = 200;
const RETRY_AFTER: Millis = HOUR;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Schedule {
    /// With a `date`, it starts from that period, and else from the present one.
    pub report: NewReport,
    /// After a period's end, for late readings. An hour by default, and 30 days at most.
    #[schema(value_type = Option<String>)]
    pub wait: Option<Length>,
    /// The names of email channels.
    #[serde(default)]
    pub channels: Vec<String>,
    /// Of the mail: `en`, the default, or `zh`.
    #[serde(default)]
    #[schema(value_type = String)]
    pub language: Language,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ScheduleRecord {
    pub name: String,
    pub schedule: Schedule,
    /// Its jobs run in this person's pool.
    pub owner: String,
    pub created: i64,
    /// The start of the next period to be issued.
    pub next: i64,
    /// Why that could not be queued, or why an earlier one failed. It is tried again.
    pub problem: Option<String>,
}

impl ScheduleRecord {
    /// Its jobs' tokens go on with the date, and for a later try with the job that failed.
    fn token_start(&self) -> String {
        format!("{} {} {:?} ", self.name, self.created, self.schedule.report.kind)
    }
}

fn no_schedule(name: &str) -> Error {
    Error::NotFound(format!("there is no schedule {}", quoted(name)))
}

impl App {
    pub fn schedules(&self, caller: &Caller) -> Result<Vec<ScheduleRecord>> {
        caller.require(Permission::Read)?;
        Ok(self.register().records.schedules.values().cloned().collect())
    }

    /// One that is replaced carries on from where it was, unless it is given another `date`.
    pub async fn save_schedule(
        &self,
        caller: &Caller,
        name: &str,
        schedule: Schedule,
    ) -> Result<ScheduleRecord> {
        let (name, mailable) = (crate::access::check_name(name)?, self.mail_channels(caller)?);
        let step = schedule
            .report
            .kind
            .step()
            .filter(|_| schedule.wait.is_none_or(|own| (0..=30 * DAY).contains(&own.0)));
        let step = step.ok_or_else(|| {
            Error::Invalid("a schedule is daily, monthly or yearly, and waits up to 30 days".into())
        })?;
        if let Some(name) = schedule.channels.iter().find(|own| !mailable.contains(own)) {
            return Err(Error::Invalid(format!("there is no email channel {}", quoted(name))));
        }
        let zone = self
            .settle_report(caller, NewReport { date: None, ..schedule.report.clone() })
            .await?
            .time_zone;
        let first = schedule.report.date.map(|own| start_of(&zone, own)).transpose()?;
        self.change_register(|register| {
            let all = &register.records.schedules;
            if all.len() >= MOST_SCHEDULES && !all.contains_key(name) {
                return Err(Error::TooLarge(format!("a site may have {MOST_SCHEDULES} schedules")));
            }
            let old = all.get(name);
            let first = first
                .filter(|_| old.is_none_or(|own| own.schedule.report.date != schedule.report.date));
            let next = Buckets::new(step, &zone)
                .around(first.or(old.map(|own| own.next)).unwrap_or(time::now()))
                .start;
            let record = ScheduleRecord {
                name: name.into(),
                schedule: schedule.clone(),
                owner: caller.name.to_string(),
                created: old.map_or(time::now(), |own| own.created),
                next,
                problem: None,
            };
            let entry =
                caller.did("saved a schedule", format!("{name}: {}", serde_json::json!(schedule)));
            Ok((vec![Change::Schedule(name.into(), Some(record.clone()))], Some(entry), record))
        })
        .await
    }

    pub async fn remove_schedule(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require(Permission::SetLimits)?;
        self.change_register(|register| {
            register.records.schedules.get(name).ok_or_else(|| no_schedule(name))?;
            Ok((
                vec![Change::Schedule(name.into(), None)],
                Some(caller.did("removed a schedule", name)),
                (),
            ))
        })
        .await
    }

    async fn queue_period(&self, record: &ScheduleRecord, date: Date, token: &str) -> Result<()> {
        let (schedule, caller) = (&record.schedule, Caller::internal(&record.owner, Role::Officer));
        let report = NewReport { date: Some(date), ..schedule.report.clone() };
        let terms = self.settle_report(&caller, report).await?;
        if self.is_too_old(terms.from) {
            return Ok(());
        }
        let purpose = Purpose::Issue(schedule.channels.clone(), schedule.language);
        let job = self.report_job(&caller, terms, purpose).await?;
        let (token, priority) = (Some(record.token_start() + token), schedule.report.priority);
        self.enqueue(&caller, Submission { token, priority, ..job }).await
    }

    /// Returns the start of the period that is then next.
    async fn queue_next(&self, record: &ScheduleRecord) -> Result<Millis> {
        let ScheduleRecord { schedule, next, .. } = record;
        let (zone, Some(step)) = (&self.settings().site.time_zone, schedule.report.kind.step())
        else {
            return Ok(*next);
        };
        // Well within it, in case the site's clock has been changed.
        let period = Buckets::new(step, zone).around(next + 12 * HOUR);
        if time::now() < period.end + schedule.wait.map_or(HOUR, |own| own.0) {
            return Ok(*next);
        }
        let date = zone.local(period.start).date();
        self.queue_period(record, date, &date.to_string()).await.map(|()| period.end)
    }

    /// Queues its failed reports again, after a while or a restart. Returns why one of them failed.
    async fn retry_failed(&self, record: &ScheduleRecord) -> Result<Option<String>> {
        let mut problem = None;
        for (id, token, ended, cause) in self.catalog.failed_jobs().await? {
            let rest = token.strip_prefix(&record.token_start());
            let Some(date) = rest.and_then(|own| own.split(' ').next()?.parse().ok()) else {
                continue;
            };
            if ended < self.started.max(time::now() - RETRY_AFTER) {
                self.queue_period(record, date, &format!("{date} {id}")).await?;
                self.catalog.forget_jobs(id, 0).await?;
            }
            problem = Some(format!("{date}: {cause}"));
        }
        Ok(problem)
    }

    pub(super) async fn issue_what_is_due(&self) {
        for mut record in Vec::from_iter(self.register().records.schedules.values().cloned()) {
            let old = (record.next, record.problem.take());
            record.problem = self.retry_failed(&record).await.unwrap_or(old.1.clone());
            loop {
                match self.queue_next(&record).await {
                    Ok(next) if next > record.next => record.next = next,
                    Ok(_) | Err(Error::Busy(_) | Error::Unavailable(_)) => break,
                    Err(error) => break record.problem = Some(error.to_string()),
                }
            }
            let save = |register: &crate::register::Register| {
                let is_untouched = register
                    .records
                    .schedules
                    .get(&record.name)
                    .is_some_and(|own| own.schedule == record.schedule && own.next == old.0);
                Ok((
                    Vec::from_iter(
                        is_untouched
                            .then(|| Change::Schedule(record.name.clone(), Some(record.clone()))),
                    ),
                    None,
                    (),
                ))
            };
            if (record.next, &record.problem) != (old.0, &old.1) {
                let _tokens_make_a_repeat_harmless = self.change_register(save).await;
            }
        }
    }
}
