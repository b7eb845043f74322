//! The queue. Every change to a task names the run that it is about, so a deposed master or a worker
//! that was given up for dead changes nothing.

use model::{Millis, time};
use tokio::sync::watch;

use super::{AuditEntry, Catalog, ReportChange, deliveries};
use crate::{
    Result,
    database::{Transaction, values},
};

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct JobRow {
    pub id: i64,
    pub pool: String,
    pub state: String,
    pub ended_ms: Option<Millis>,
    pub head: String,
    pub tasks: i64,
    /// Of all its tasks together.
    pub permille: i64,
    pub running: i64,
    pub begun: i64,
    /// Those that ran on the owner of their data.
    pub local: i64,
}

/// One that is waiting or running.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct TaskRow {
    pub job: i64,
    pub number: i64,
    pub slot: Option<i64>,
    pub state: String,
    pub run: i64,
    pub node: String,
    pub started_ms: Millis,
    pub failures: i64,
}

pub struct NewJob {
    pub id: i64,
    pub token: Option<String>,
    pub pool: String,
    pub head: String,
    pub work: String,
    /// Each one's slot, and its stations. A merge is added.
    pub tasks: Vec<(Option<i64>, String)>,
}

/// What a job leaves. It all appears together with the job's end.
#[derive(Debug, Default)]
pub struct Ending {
    pub outcome: String,
    /// The numbers of the tasks whose files make up its own.
    pub file_of: std::ops::Range<i64>,
    pub report: Option<ReportChange>,
    /// Each a channel, and a message for it.
    pub messages: Vec<(String, String)>,
    pub entry: Option<AuditEntry>,
}

macro_rules! select_jobs {
    ($rest:literal) => {
        concat!(
            "SELECT j.id, j.pool, j.state, j.ended_ms, j.head, count(*) AS tasks,
                CAST(sum(t.permille) AS BIGINT) AS permille, CAST(sum(t.is_local) AS BIGINT) AS local,
                count(*) FILTER (WHERE t.state = 'running') AS running,
                count(*) FILTER (WHERE t.started_ms > 0) AS begun
             FROM (SELECT id, pool, state, ended_ms, head FROM jobs ",
            $rest,
            ") AS j JOIN tasks AS t ON t.job = j.id GROUP BY j.id, j.pool, j.state, j.ended_ms, j.head
             ORDER BY j.id DESC"
        )
    };
}

async fn close(
    transaction: &mut Transaction,
    id: i64,
    state: &str,
    ending: &Ending,
) -> Result<bool> {
    let end = "UPDATE jobs SET state = $2, ended_ms = $3, outcome = $4, work = '' WHERE id = $1 AND state = 'open'";
    if transaction.write(end, values![id, state, time::now(), &ending.outcome]).await? == 0 {
        return Ok(false);
    }
    let tidy = "UPDATE tasks SET stations = '', outcome = '',
                    state = CASE WHEN state = 'done' THEN state ELSE 'dropped' END,
                    run = CASE WHEN number >= $2 AND number < $3 THEN run ELSE -1 END WHERE job = $1";
    transaction.write(tidy, values![id, ending.file_of.start, ending.file_of.end]).await?;
    if let Some(report) = &ending.report {
        report.make(transaction).await?;
    }
    for (channel, message) in &ending.messages {
        deliveries::add(transaction, channel, message, time::now()).await?;
    }
    if let Some(entry) = &ending.entry {
        entry.add_to(transaction).await?;
    }
    Ok(true)
}

impl Catalog {
    /// Tells of changes to the queue that this process makes.
    pub fn job_news(&self) -> watch::Receiver<()> {
        self.job_news.subscribe()
    }

    async fn commit_queue(&self, transaction: Transaction) -> Result<()> {
        transaction.commit().await.map(|()| self.job_news.send_replace(()))
    }

    /// Nothing is added if a job has its token.
    pub async fn add_job(&self, job: &NewJob) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let add = "INSERT INTO jobs VALUES ($1, $2, $3, 'open', NULL, $4, '', $5) ON CONFLICT (token) DO NOTHING";
        if transaction
            .write(add, values![job.id, job.token.as_deref(), &job.pool, &job.head, &job.work])
            .await?
            == 0
        {
            return Ok(());
        }
        let tasks = job.tasks.iter().map(|own| (own.0, &*own.1)).chain([(None, "[]")]).enumerate();
        let row = |(number, (slot, stations)): (usize, (Option<i64>, _))| {
            *values![
                job.id, number, slot, "waiting", -1i64, "", 0i64, 0i64, 0i64, 0i64, stations, ""
            ]
        };
        transaction.insert("tasks", &Vec::from_iter(tasks.map(row)), "").await?;
        self.commit_queue(transaction).await
    }

    pub async fn open_jobs(&self) -> Result<Vec<JobRow>> {
        self.database.read(select_jobs!("WHERE state = 'open'"), &[]).await
    }

    pub async fn cancelled_jobs(&self) -> Result<Vec<i64>> {
        let ids: Vec<(i64,)> =
            self.database.read("SELECT id FROM jobs WHERE state = 'cancelled'", &[]).await?;
        Ok(ids.into_iter().map(|own| own.0).collect())
    }

    /// Of the failed jobs that have a token: the id, the token, the end and the cause.
    pub async fn failed_jobs(&self) -> Result<Vec<(i64, String, Millis, String)>> {
        let select = "SELECT id, token, ended_ms, outcome FROM jobs WHERE state = 'failed' AND token IS NOT NULL";
        self.database.read(select, &[]).await
    }

    /// Newest first. With no `pool`, everyone's.
    pub async fn jobs(&self, pool: Option<&str>, before: i64, limit: u32) -> Result<Vec<JobRow>> {
        let select =
            select_jobs!("WHERE id < $1 AND pool = coalesce($2, pool) ORDER BY id DESC LIMIT $3");
        self.database.read(select, values![before, pool, limit]).await
    }

    /// Its work while it is open, and then its outcome.
    pub async fn job_texts(&self, id: i64) -> Result<Option<(String, String)>> {
        self.database.find("SELECT work, outcome FROM jobs WHERE id = $1", values![id]).await
    }

    /// By job, and then in order. With a `node`, only those that it is to run.
    pub async fn open_tasks(&self, node: Option<&str>) -> Result<Vec<TaskRow>> {
        let select = "SELECT job, number, slot, state, run, node, started_ms, failures FROM tasks
                      WHERE state IN ('waiting', 'running') AND node = coalesce($1, node) ORDER BY job, number";
        self.database.read(select, values![node]).await
    }

    /// Each one's stations, outcome and run, in order. The last is the merge.
    pub async fn tasks_of(
        &self,
        job: i64,
        numbers: std::ops::Range<i64>,
    ) -> Result<Vec<(String, String, i64)>> {
        let select = "SELECT stations, outcome, run FROM tasks WHERE job = $1 AND number >= $2 AND number < $3 ORDER BY number";
        self.database.read(select, values![job, numbers.start, numbers.end]).await
    }

    /// Takes the seats of `stopped`, each with whether that counts as its failure. Then starts `started`
    /// on their `node` under their `run`, each with whether that node is its home.
    pub async fn reseat(
        &self,
        stopped: &[(TaskRow, bool)],
        started: &[(TaskRow, bool)],
    ) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let stop = "UPDATE tasks SET state = 'waiting', node = '', permille = 0, is_local = 0, failures = failures + $4
                    WHERE job = $1 AND number = $2 AND run = $3 AND state = 'running'";
        for (own, has_failed) in stopped {
            transaction
                .write(stop, values![own.job, own.number, own.run, i64::from(*has_failed)])
                .await?;
        }
        let start = "UPDATE tasks SET state = 'running', run = $3, node = $4, started_ms = $5, is_local = $6
                     WHERE job = $1 AND number = $2 AND state = 'waiting'";
        for (own, is_local) in started {
            transaction
                .write(
                    start,
                    values![
                        own.job,
                        own.number,
                        own.run,
                        &own.node,
                        own.started_ms,
                        i64::from(*is_local)
                    ],
                )
                .await?;
        }
        self.commit_queue(transaction).await
    }

    pub async fn note_progress(&self, task: &TaskRow, permille: i64) -> Result<()> {
        let note = "UPDATE tasks SET permille = $4 WHERE job = $1 AND number = $2 AND run = $3 AND state = 'running'";
        self.database
            .write(note, values![task.job, task.number, task.run, permille])
            .await
            .map(drop)
    }

    /// With `end`, which is a state and what goes with it, the whole job ends.
    pub async fn finish_task(
        &self,
        task: &TaskRow,
        outcome: &str,
        end: Option<(&str, &Ending)>,
    ) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let finish = "UPDATE tasks SET state = 'done', permille = 1000, outcome = $4
                      WHERE job = $1 AND number = $2 AND run = $3 AND state = 'running'";
        if transaction.write(finish, values![task.job, task.number, task.run, outcome]).await? == 1
            && let Some((state, ending)) = end
        {
            close(&mut transaction, task.job, state, ending).await?;
        }
        self.commit_queue(transaction).await?;
        self.alarm_news.send_if_modified(|()| end.is_some_and(|own| !own.1.messages.is_empty()));
        Ok(())
    }

    /// False if it had already ended.
    pub async fn end_job(&self, id: i64, state: &str, ending: &Ending) -> Result<bool> {
        let mut transaction = self.begin(None).await?;
        let has_ended = close(&mut transaction, id, state, ending).await?;
        self.commit_queue(transaction).await.map(|()| has_ended)
    }

    /// Forgets the job `id` if it has ended, and all that ended before `time`.
    pub async fn forget_jobs(&self, id: i64, time: Millis) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let tasks = "DELETE FROM tasks WHERE job IN (SELECT id FROM jobs WHERE state <> 'open' AND (id = $1 OR ended_ms < $2))";
        transaction.write(tasks, values![id, time]).await?;
        transaction
            .write(
                "DELETE FROM jobs WHERE state <> 'open' AND (id = $1 OR ended_ms < $2)",
                values![id, time],
            )
            .await?;
        transaction.write("DELETE FROM pool_shares WHERE time_ms < $1", values![time]).await?;
        transaction.commit().await
    }

    /// Each is a pool, what it held, and its fair share.
    pub async fn note_shares(&self, time: Millis, shares: &[(String, i64, i64)]) -> Result<()> {
        let mut transaction = self.begin(None).await?;
        let rows = Vec::from_iter(shares.iter().map(|own| *values![time, &own.0, own.1, own.2]));
        transaction.insert("pool_shares", &rows, "ON CONFLICT DO NOTHING").await?;
        transaction.commit().await
    }

    /// Summed over each `step`, by pool and then by time.
    pub async fn shares(
        &self,
        period: std::ops::Range<Millis>,
        step: Millis,
    ) -> Result<Vec<(String, Millis, i64, i64)>> {
        let select = "SELECT pool, time_ms / $3 * $3, CAST(sum(held) AS BIGINT), CAST(sum(fair) AS BIGINT)
                      FROM pool_shares WHERE time_ms >= $1 AND time_ms < $2 GROUP BY 1, 2 ORDER BY 1, 2";
        self.database.read(select, values![period.start, period.end, step]).await
    }
}
