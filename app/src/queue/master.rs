//! The master's part: it reads the queue, asks the scheduler, and writes the answer back. All that it
//! keeps in memory is the scheduler's timers, so the next master simply carries on.

use std::time::Duration;

use cluster::View;
use jobs::{Job, Node, Running, Scheduler, Task};
use model::time::{self, DAY, HOUR};
use storage::catalog::{Ending, TaskRow};
use tokio::time::{sleep, timeout};

use super::{Head, JOB_DAYS, new_id, parse, pools::Tally};
use crate::{App, Phase, Result};

/// Enough to outlast a failover. A task that takes its node down each time must not do so for ever.
const MOST_FAILURES: i64 = 10;
const SWEEP_EVERY: Duration = Duration::from_secs(2);

/// The queue, in the scheduler's terms.
struct Queue {
    nodes: Vec<Node>,
    names: Vec<String>,
    jobs: Vec<Job>,
    tasks: Vec<TaskRow>,
    /// Those whose node has gone.
    orphans: Vec<TaskRow>,
}

impl App {
    /// How long to wait for news, which comes only from this process.
    pub(super) fn queue_pause(&self, is_busy: bool) -> Duration {
        Duration::from_millis(match (self.is_clustered(), is_busy) {
            (true, true) => 10,
            (true, false) | (false, true) => 100,
            (false, false) => 2000,
        })
    }

    async fn queue(&self, view: &View) -> Result<Queue> {
        let tasks = self.catalog.open_tasks(None).await?;
        let open = if tasks.is_empty() { Vec::new() } else { self.catalog.open_jobs().await? };
        let (names, nodes): (Vec<_>, _) =
            view.takers().map(|own| (own.id.clone(), Node { rack: own.rack.clone() })).unzip();
        let node = |name: &String| names.iter().position(|own| own == name);
        let task = |own: &TaskRow| {
            let owner = own.slot.and_then(|slot| view.assignment.owners.get(slot as usize));
            Task { number: own.number, home: owner.and_then(node) }
        };
        let (mut jobs, mut orphans) = (Vec::new(), Vec::new());
        for own in tasks.chunk_by(|a, b| a.job == b.job) {
            let Some(row) = open.iter().find(|row| row.id == own[0].job) else { continue };
            let (id, pool, priority) = (
                row.id,
                row.pool.clone(),
                parse::<Head>(&row.head).map(|own| own.priority).unwrap_or_default(),
            );
            let mut job = Job {
                id,
                pool,
                priority,
                has_begun: row.begun > 0,
                waiting: Vec::new(),
                running: Vec::new(),
            };
            // The barrier: the merge, which is last, is offered only when it is all that is left.
            for row in &own[..(own.len() - 1).max(1)] {
                match (&*row.state, node(&row.node)) {
                    ("waiting", _) => job.waiting.push(task(row)),
                    (_, Some(node)) => {
                        job.running.push(Running { task: task(row), node, since: row.started_ms })
                    }
                    (_, None) => orphans.push(row.clone()),
                }
            }
            jobs.push(job);
        }
        Ok(Queue { nodes, names, jobs, tasks, orphans })
    }

    pub(super) async fn places(&self) -> Result<Vec<i64>> {
        Ok(jobs::places(
            &self.register().records.scheduling(),
            &self.queue(&self.ingest.view()).await?.jobs,
        ))
    }

    /// Returns whether there are jobs.
    async fn give_out_seats(&self, scheduler: &mut Scheduler, tally: &mut Tally) -> Result<bool> {
        let (Queue { nodes, names, mut jobs, tasks, orphans }, now) =
            (self.queue(&self.ingest.view()).await?, time::now());
        if let Some(task) = tasks.iter().find(|own| own.failures >= MOST_FAILURES) {
            let outcome =
                format!("a task was broken off {MOST_FAILURES} times; the server's log says why");
            return Ok(self
                .catalog
                .end_job(task.job, "failed", &Ending { outcome, ..Ending::default() })
                .await?);
        }
        let plan = scheduler.plan(&self.register().records.scheduling(), &nodes, &mut jobs, now);
        let row = |own: &jobs::Decision| {
            tasks
                .iter()
                .find(|row| (row.job, row.number) == (own.job, own.running.task.number))
                .cloned()
        };
        let preempted = plan.preempted.iter().filter_map(row).map(|own| (own, false));
        let stopped = Vec::from_iter(preempted.chain(orphans.into_iter().map(|own| (own, true))));
        let started = Vec::from_iter(plan.started.iter().filter_map(|own| {
            let Running { task, node, .. } = own.running;
            Some((
                TaskRow { run: new_id(), node: names[node].clone(), started_ms: now, ..row(own)? },
                task.home == Some(node),
            ))
        }));
        if !stopped.is_empty() || !started.is_empty() {
            self.catalog.reseat(&stopped, &started).await?;
        }
        if let Some((time, shares)) = tally.add(plan.shares, now) {
            self.catalog.note_shares(time, &shares).await?;
        }
        Ok(!jobs.is_empty())
    }

    pub(crate) async fn keep_scheduling(self) {
        let (mut news, (mut scheduler, mut tally)) = (self.catalog.job_news(), Default::default());
        while *self.phase.borrow() != Phase::Stopping {
            let is_busy = match self.is_master() {
                true => self.give_out_seats(&mut scheduler, &mut tally).await.unwrap_or(false),
                false => {
                    (scheduler, tally) = Default::default();
                    false
                }
            };
            let _ = timeout(self.queue_pause(is_busy), news.changed()).await;
        }
    }

    /// Removes what cancelled imports stored, old jobs, and the files that nothing needs.
    pub(crate) async fn keep_sweeping(self) {
        let mut swept = 0;
        while *self.phase.borrow() != Phase::Stopping {
            sleep(SWEEP_EVERY).await;
            let now = time::now();
            if self.is_master()
                && self.take_back_cancelled_imports().await.is_ok()
                && now - swept > HOUR
                && self.catalog.forget_jobs(0, now - JOB_DAYS * DAY).await.is_ok()
            {
                swept = now;
            }
            while self.is_master()
                && self.catalog.sweep_pieces(1000 * (now - HOUR)).await.unwrap_or(false)
            {
            }
        }
    }
}
