//! Long work, as jobs. A job's tasks each take some stations, and its merge waits for them all. The
//! master gives out the seats (see the `jobs` crate), and each ingest node runs what it is given.

mod files;
mod master;
mod pools;
mod work;
mod worker;

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicI64, Ordering},
};

pub(crate) use files::{Stop, Upload, unwrapped};
use jobs::Priority;
use model::{Millis, StationId, slot_of, time};
pub use pools::PoolShares;
use serde::{Deserialize, Serialize};
use storage::catalog::{Ending, JobRow, NewJob};
use utoipa::ToSchema;
pub use work::JobResult;
pub(crate) use work::{Run, Work};

use crate::{App, Caller, Download, Error, LIST_PAGE, Permission, Result, Role, Scope};

/// The pool of the work that the server gives itself. No name starts with a space.
pub const OWN_POOL: &str = " Airshed";
const MOST_OPEN: usize = 500;
const MOST_OPEN_IN_A_POOL: usize = 50;
const MOST_TASKS: usize = 256;
pub const JOB_DAYS: Millis = 7;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobKind {
    Import,
    Export,
    RuleTrial,
    Report,
    Revision,
    /// Of whether a report's figures still hold.
    Check,
    Study,
    Forecasts,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobState {
    Waiting,
    Running,
    Done,
    Failed,
    Cancelled,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct JobRecord {
    pub id: i64,
    pub kind: JobKind,
    /// A file's name, a rule's, or a period.
    pub subject: String,
    pub owner: String,
    pub priority: Priority,
    pub state: JobState,
    /// From 0 to 1.
    pub progress: f64,
    /// While it is waiting. 1 is next.
    pub place: Option<usize>,
    /// With the merge.
    pub tasks: i64,
    pub running_tasks: i64,
    /// Those that ran on the node that owns their data.
    pub local_tasks: i64,
    pub submitted: i64,
    pub ended: Option<i64>,
    /// Why it failed.
    pub cause: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Head {
    kind: JobKind,
    subject: String,
    priority: Priority,
    /// It runs with the rights that its owner had when they asked.
    role: Role,
    scope: Scope,
    /// Those whose data its result holds. `None` for the whole site.
    stations: Option<Vec<StationId>>,
}

/// What is to be queued.
pub(crate) struct Submission {
    pub id: i64,
    pub subject: String,
    pub priority: Priority,
    /// Empty for the whole site.
    pub named: Vec<StationId>,
    pub token: Option<String>,
    pub work: Work,
    /// Each one's stations.
    pub tasks: Vec<Vec<StationId>>,
}

/// It tells the time of its making. Its last digits keep nodes apart.
pub(crate) fn new_id() -> i64 {
    static LAST: AtomicI64 = AtomicI64::new(0);
    let id = 1000 * time::now() + i64::from(getrandom::u32().unwrap_or(0) % 900);
    id.max(
        LAST.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |last| Some(id.max(last + 1)))
            .unwrap_or(0)
            + 1,
    )
}

fn json(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("it serializes")
}

pub(crate) fn parse<T: serde::de::DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Error::Internal(format!("a job or a report cannot be read: {error}")))
}

fn no_job(id: i64) -> Error {
    Error::NotFound(format!("there is no job {id}; jobs are kept for {JOB_DAYS} days"))
}

/// A name may pass to a token that is kept to other stations.
fn may_see(caller: &Caller, row: &JobRow) -> bool {
    let is_within = |head: Head| match head.stations {
        Some(stations) => stations.iter().all(|own| caller.reaches(own)),
        None => caller.scope.stations.is_none(),
    };
    caller.require(Permission::Administer).is_ok()
        || *row.pool == *caller.name && parse(&row.head).is_ok_and(is_within)
}

impl Submission {
    pub fn new(subject: String, priority: Priority, work: Work) -> Self {
        Self {
            id: new_id(),
            subject,
            priority,
            named: Vec::new(),
            token: None,
            work,
            tasks: Vec::new(),
        }
    }
}

impl App {
    /// Into tasks of up to `size` stations, each with one owner's. On one machine they stay in order.
    pub(crate) fn split(
        &self,
        stations: impl IntoIterator<Item = StationId>,
        size: usize,
    ) -> Vec<Vec<StationId>> {
        let (owners, mut by_owner) =
            (self.ingest.view().assignment.owners, BTreeMap::<_, Vec<_>>::new());
        for id in std::collections::BTreeSet::from_iter(stations) {
            by_owner.entry(owners.get(slot_of(id.as_str())).cloned()).or_default().push(id);
        }
        let size =
            size.max(by_owner.values().map(Vec::len).sum::<usize>().div_ceil(MOST_TASKS)).max(1);
        by_owner.values().flat_map(|own| own.chunks(size)).map(<[_]>::to_vec).collect()
    }

    pub(crate) async fn check_room_in_queue(&self, pool: &str) -> Result<()> {
        let open = self.catalog.open_jobs().await?;
        match open.len() < MOST_OPEN
            && open.iter().filter(|own| own.pool == pool).count() < MOST_OPEN_IN_A_POOL
        {
            true => Ok(()),
            false => Err(Error::Busy(format!(
                "the queue holds {MOST_OPEN} jobs, and {MOST_OPEN_IN_A_POOL} of one person's; wait for one, or cancel it"
            ))),
        }
    }

    pub(crate) async fn enqueue(&self, caller: &Caller, new: Submission) -> Result<()> {
        self.check_room_in_queue(&caller.name).await?;
        let Submission { id, subject, priority, named, token, work, tasks } = new;
        let reached = caller.scope.stations.as_ref().map(|own| own.iter().cloned().collect());
        let (stations, scope) =
            (Some(named).filter(|own| !own.is_empty()).or(reached), Scope::clone(&caller.scope));
        let head =
            json(Head { kind: work.kind(), subject, priority, role: caller.role, scope, stations });
        let task =
            |own: &Vec<StationId>| (own.first().map(|id| slot_of(id.as_str()) as i64), json(own));
        let (pool, tasks) = (caller.name.to_string(), tasks.iter().map(task).collect());
        Ok(self.catalog.add_job(&NewJob { id, token, pool, head, work: json(work), tasks }).await?)
    }

    pub(crate) async fn submit(&self, caller: &Caller, new: Submission) -> Result<JobRecord> {
        let id = new.id;
        self.enqueue(caller, new).await?;
        self.job(caller, id).await
    }

    async fn job_records(&self, rows: Vec<JobRow>) -> Result<Vec<JobRecord>> {
        let is_waiting = |own: &JobRow| own.state == "open" && own.running == 0;
        let (places, mut records) = (
            if rows.iter().any(is_waiting) { self.places().await? } else { Vec::new() },
            Vec::new(),
        );
        for row in rows {
            let Head { kind, subject, priority, .. } = parse(&row.head)?;
            let state = match &*row.state {
                "open" if is_waiting(&row) => JobState::Waiting,
                "open" => JobState::Running,
                other => parse(&json(other))?,
            };
            let cause = if state == JobState::Failed {
                self.catalog.job_texts(row.id).await?.map(|own| own.1)
            } else {
                None
            };
            // The merge is quick, unless there is nothing else.
            let progress = (row.permille as f64 / (1000 * (row.tasks - 1).max(1)) as f64).min(0.99);
            records.push(JobRecord {
                id: row.id,
                kind,
                subject,
                priority,
                state,
                progress: match state {
                    JobState::Done => 1.0,
                    JobState::Failed => 0.0,
                    _ => progress,
                },
                place: (state == JobState::Waiting)
                    .then(|| places.iter().position(|&own| own == row.id).unwrap_or(0) + 1),
                tasks: row.tasks,
                running_tasks: row.running,
                local_tasks: row.local,
                submitted: row.id / 1000,
                ended: row.ended_ms,
                cause,
                owner: row.pool.trim().into(),
            });
        }
        Ok(records)
    }

    /// The caller's own, or for an administrator everyone's. Newest first.
    pub async fn jobs(&self, caller: &Caller, before: Option<i64>) -> Result<Vec<JobRecord>> {
        caller
            .require_somewhere(Permission::Read)
            .or(caller.require_somewhere(Permission::Write))?;
        let pool = caller.require(Permission::Administer).is_err().then_some(&*caller.name);
        let mut rows = self.catalog.jobs(pool, before.unwrap_or(i64::MAX), LIST_PAGE).await?;
        rows.retain(|own| may_see(caller, own));
        self.job_records(rows).await
    }

    /// Everyone's, for counting.
    pub async fn open_jobs(&self, caller: &Caller) -> Result<Vec<JobState>> {
        caller.require(Permission::Read)?;
        let state =
            |own: &JobRow| if own.running == 0 { JobState::Waiting } else { JobState::Running };
        Ok(self.catalog.open_jobs().await?.iter().map(state).collect())
    }

    async fn find_job(&self, id: i64) -> Result<Option<JobRow>> {
        Ok(self.catalog.jobs(None, id.saturating_add(1), 1).await?.pop().filter(|own| own.id == id))
    }

    pub(crate) async fn job_state(&self, id: i64) -> Result<Option<String>> {
        Ok(self.find_job(id).await?.map(|own| own.state))
    }

    async fn job_row(&self, caller: &Caller, id: i64) -> Result<JobRow> {
        let found = self.find_job(id).await?;
        found.filter(|own| may_see(caller, own)).ok_or_else(|| no_job(id))
    }

    pub async fn job(&self, caller: &Caller, id: i64) -> Result<JobRecord> {
        self.job_records(vec![self.job_row(caller, id).await?])
            .await?
            .pop()
            .ok_or_else(|| no_job(id))
    }

    /// Cancels it. One that has ended is forgotten, with its file.
    pub async fn cancel_job(&self, caller: &Caller, id: i64) -> Result<()> {
        let row = self.job_row(caller, id).await?;
        if row.state == "cancelled" && self.has_left_readings(id).await? {
            return Err(Error::Invalid(format!(
                "job {id} is cancelled, and its readings are still being taken out"
            )));
        } else if row.state != "open" {
            return Ok(self.catalog.forget_jobs(id, 0).await?);
        }
        let entry = Some(caller.did("cancelled a job", format!("{id}, of {}", row.pool)));
        match self.catalog.end_job(id, "cancelled", &Ending { entry, ..Ending::default() }).await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!("job {id} has just ended"))),
        }
    }

    /// The caller must still be allowed its data.
    pub async fn job_result(&self, caller: &Caller, id: i64) -> Result<JobResult> {
        let row = self.job_row(caller, id).await?;
        let head: Head = parse(&row.head)?;
        let permission =
            if head.kind == JobKind::Import { Permission::Write } else { Permission::Read };
        match &head.stations {
            Some(stations) => {
                stations.iter().try_for_each(|own| caller.require_at(permission, own))?
            }
            None => caller.require(permission)?,
        }
        let (_, outcome) = self.catalog.job_texts(id).await?.ok_or_else(|| no_job(id))?;
        match &*row.state {
            "done" => parse(&outcome),
            "failed" => Err(Error::Invalid(outcome)),
            "open" => Err(Error::Invalid(format!("job {id} has not ended yet"))),
            _ => Err(Error::Invalid(format!("job {id} was cancelled"))),
        }
    }

    /// Of a job whose result is a file.
    pub async fn job_file(&self, caller: &Caller, id: i64) -> Result<Download> {
        self.job_result(caller, id).await?;
        let runs = self.catalog.tasks_of(id, 0..i64::MAX).await?.into_iter().map(|own| own.2);
        Ok(self.download_pieces(id, runs.filter(|&run| run > 0).collect()))
    }
}
