//! A node's part: it runs the tasks that the catalog says are its own, and stops those that no longer are.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::Duration,
};

use storage::catalog::{Ending, TaskRow};
use tokio::time::{sleep, timeout};

use super::{Head, JobKind, Run, Stop, Work, no_job, parse};
use crate::{App, Caller, Error, Phase, Result};

const NOTE_EVERY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(15);

enum Done {
    Task(String),
    Job(Box<Ending>, JobKind),
}

impl App {
    async fn try_task(
        &self,
        task: &TaskRow,
        stop: &Stop,
        permille: &Arc<AtomicI64>,
    ) -> Result<Done> {
        self.catch_up().await?;
        let row = self.find_job(task.job).await?.ok_or_else(|| no_job(task.job))?;
        let (Head { role, scope, kind, .. }, texts) =
            (parse(&row.head)?, self.catalog.job_texts(task.job).await?);
        let (work, mut caller): (Work, _) =
            (parse(&texts.unwrap_or_default().0)?, Caller::internal(&row.pool, role));
        caller.scope = scope.into();
        let (job, number, id) = (task.job, task.number, task.run);
        let run = Run {
            app: self.clone(),
            caller,
            job,
            number,
            id,
            stop: stop.clone(),
            permille: permille.clone(),
        };
        if number == row.tasks - 1 {
            let parts =
                self.catalog.tasks_of(job, 0..number).await?.into_iter().map(|own| (own.1, own.2));
            return Ok(Done::Job(work.merge(&run, parts.collect()).await?.into(), kind));
        }
        let (stations, ..) =
            self.catalog.tasks_of(job, number..number + 1).await?.pop().unwrap_or_default();
        work.do_task(&run, parse(&stations)?).await.map(Done::Task)
    }

    async fn report_task(&self, task: &TaskRow, outcome: &Result<Done>) -> Result<()> {
        match outcome {
            Ok(Done::Task(outcome)) => self.catalog.finish_task(task, outcome, None).await?,
            Ok(Done::Job(ending, kind)) => {
                self.catalog.finish_task(task, "", Some(("done", ending))).await?;
                // Nobody asked for it, and there are many.
                if *kind == JobKind::Check {
                    self.catalog.forget_jobs(task.job, 0).await?;
                }
            }
            Err(error @ (Error::Unavailable(_) | Error::Busy(_))) => {
                tracing::warn!("a task of job {} will be tried again: {error}", task.job);
                sleep(
                    (Duration::from_millis(250) * (1 << task.failures.min(8))).min(LONGEST_RETRY),
                )
                .await;
                self.catalog.reseat(&[(task.clone(), true)], &[]).await?;
            }
            Err(error) => {
                let ending = Ending { outcome: error.to_string(), ..Ending::default() };
                self.catalog.finish_task(task, "", Some(("failed", &ending))).await?;
            }
        }
        Ok(())
    }

    async fn run_task(self, task: TaskRow, stop: Stop) {
        let permille = Arc::new(AtomicI64::new(0));
        let note_progress = async {
            loop {
                sleep(NOTE_EVERY).await;
                if let done @ 1.. = permille.load(Ordering::Relaxed) {
                    let _only_progress = self.catalog.note_progress(&task, done).await;
                }
            }
        };
        let outcome = tokio::select! {
            outcome = ingest::in_background(self.try_task(&task, &stop, &permille)) => outcome,
            () = stop.cancelled() => return,
            never = note_progress => never,
        };
        while !stop.is_cancelled() && self.report_task(&task, &outcome).await.is_err() {
            sleep(NOTE_EVERY).await;
        }
    }

    pub(crate) async fn keep_working(self) {
        let (name, roles) = {
            let own = self.ingest.own();
            let own = own.borrow();
            (own.id.clone(), own.roles.clone())
        };
        let (mut news, mut running, mut is_new) = (self.catalog.job_news(), HashMap::new(), true);
        let mut last_busy = tokio::time::Instant::now();
        while roles.contains(&cluster::Role::Ingest) && *self.phase.borrow() != Phase::Stopping {
            match self.catalog.open_tasks(Some(&name)).await {
                // What this node was doing before it started again may be half written.
                Ok(own) if is_new && !own.is_empty() => {
                    let lost = Vec::from_iter(own.into_iter().map(|own| (own, true)));
                    is_new = self.catalog.reseat(&lost, &[]).await.is_err();
                }
                Ok(own) => {
                    is_new = false;
                    running.retain(|run, _| own.iter().any(|own| own.run == *run));
                    for task in own {
                        last_busy = tokio::time::Instant::now();
                        running.entry(task.run).or_insert_with(|| {
                            let stop = Stop::new();
                            tokio::spawn(self.clone().run_task(task, stop.clone()));
                            stop.drop_guard()
                        });
                    }
                }
                // Its tasks go on, and wait for the catalog when they end.
                Err(_) => {}
            }
            let _ =
                timeout(self.queue_pause(last_busy.elapsed() < NOTE_EVERY), news.changed()).await;
        }
    }
}
