//! One unbroken hold on some slots of a shard, with the threads that serve it.

use std::{sync::Arc, thread, time::Duration};

use model::Slots;
use storage::{Shard, Store, Write};
use tokio::{
    runtime::Handle,
    sync::{Semaphore, mpsc, oneshot},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    committer::{Committer, CurrentRules, Waiting},
    feed::{Feed, Recent},
    not_the_owner,
    sealer::{Sealer, overloaded},
    watch::{Surroundings, Watcher},
};
use crate::Result;

/// Writes that may wait for the committer, and the readings that they may hold between them.
const QUEUE: usize = 8192;
const QUEUED_READINGS: usize = 4 << 20;
/// On a clean stop. The rest is done at the next start.
const WAIT_FOR_ALARMS: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Tenure {
    pub shard: Arc<Shard>,
    pub feed: Arc<Feed>,
    pub ended: CancellationToken,
    pub sealer: Arc<Sealer>,
    pub watcher: Arc<Watcher>,
    /// It outlasts the commits, to see to their alarms.
    watching: (CancellationToken, TaskTracker),
    queue: mpsc::Sender<Waiting>,
    room: Arc<Semaphore>,
    threads: TaskTracker,
}

impl Tenure {
    pub async fn begin(
        store: &Store,
        slots: Slots,
        term: i64,
        rules: CurrentRules,
        site: Surroundings,
    ) -> storage::Result<Self> {
        let mut recent = Recent::default();
        let shard = Arc::new(Shard::claim(store, slots, term, |commit| recent.push(commit)).await?);
        let (feed, sealer) =
            (Arc::new(Feed::new(recent, &shard)), Arc::new(Sealer::new(shard.clone())));
        let ((queue, waiting), ended, threads) =
            (mpsc::channel(QUEUE), CancellationToken::new(), TaskTracker::new());
        let (watcher, watching) = (
            Arc::new(Watcher::new(shard.clone(), site)),
            (CancellationToken::new(), TaskTracker::new()),
        );
        let committer = Committer {
            watcher: watcher.clone(),
            shard: shard.clone(),
            rules,
            live: feed.clone(),
            sealer: sealer.clone(),
            is_replicated: matches!(store, Store::Postgres(_)),
        };
        let (stop, own_sealer) = (ended.clone(), sealer.clone());
        on_own_thread("commit", &ended, &threads, move || committer.run(waiting, stop));
        let stop = ended.clone();
        on_own_thread("seal", &ended, &threads, move || own_sealer.run(stop));
        let (stop, own_watcher) = (watching.0.clone(), watcher.clone());
        on_own_thread("alarms", &ended, &watching.1, move || {
            stop.run_until_cancelled_owned(own_watcher.run())
        });
        threads.close();
        watching.1.close();
        Ok(Self {
            shard,
            feed,
            ended,
            sealer,
            watcher,
            watching,
            queue,
            room: Semaphore::new(QUEUED_READINGS).into(),
            threads,
        })
    }

    /// Returns once the write is durable and visible to queries, with its verdict filled in.
    pub async fn commit(&self, write: Write) -> Result<Write> {
        let (reply, outcome) = oneshot::channel();
        let room =
            self.room.clone().try_acquire_many_owned(write.readings().min(QUEUED_READINGS) as u32);
        self.queue.try_send((write, (reply, room.map_err(|_| overloaded())?))).map_err(
            |refusal| match refusal {
                mpsc::error::TrySendError::Full(_) => overloaded(),
                mpsc::error::TrySendError::Closed(_) => not_the_owner(),
            },
        )?;
        outcome.await.map_err(|_| not_the_owner())?
    }

    /// Does not wait for its threads: the next owner's epoch fences them.
    pub fn abandon(&self) {
        self.ended.cancel();
        self.watching.0.cancel();
    }

    pub async fn finish(&self) {
        self.ended.cancel();
        self.threads.wait().await;
        let _ = tokio::time::timeout(WAIT_FOR_ALARMS, self.watcher.catch_up()).await;
        self.watching.0.cancel();
        self.watching.1.wait().await;
        let sealer = self.sealer.clone();
        let _ = crate::compute(move || Handle::current().block_on(sealer.seal_the_rest())).await;
        self.shard.close().await;
    }
}

/// For work that computes between its waits, and would stall the runtime's own threads. If it
/// panics, the tenure ends.
fn on_own_thread<F: Future>(
    name: &str,
    ended: &CancellationToken,
    threads: &TaskTracker,
    work: impl FnOnce() -> F + Send + 'static,
) {
    let (runtime, end) = (Handle::current(), (ended.clone().drop_guard(), threads.token()));
    let thread = thread::Builder::new().name(name.into()).spawn(move || {
        let _end = end;
        runtime.block_on(work());
    });
    thread.expect("the system can start a thread");
}
