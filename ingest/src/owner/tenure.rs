//! One unbroken hold on some slots of a shard, with the threads that serve it.

use std::{sync::Arc, thread};

use model::Slots;
use storage::{Shard, Store, Write};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    committer::{Committer, CurrentRules, Waiting},
    feed::{Feed, Recent},
    not_the_owner,
    sealer::{Sealer, overloaded},
};
use crate::Result;

/// Writes that may wait for the committer. Senders bound the bytes that these hold.
const QUEUE: usize = 8192;

#[derive(Debug)]
pub struct Tenure {
    pub shard: Arc<Shard>,
    pub feed: Arc<Feed>,
    pub ended: CancellationToken,
    sealer: Arc<Sealer>,
    queue: mpsc::Sender<Waiting>,
    threads: TaskTracker,
}

impl Tenure {
    pub async fn begin(
        store: &Store,
        slots: Slots,
        term: i64,
        rules: CurrentRules,
    ) -> storage::Result<Self> {
        let mut recent = Recent::default();
        let shard = Arc::new(Shard::claim(store, slots, term, |commit| recent.push(commit)).await?);
        let (feed, sealer) =
            (Arc::new(Feed::new(recent, &shard)), Arc::new(Sealer::new(shard.clone())));
        let ((queue, waiting), ended, threads) =
            (mpsc::channel(QUEUE), CancellationToken::new(), TaskTracker::new());
        let committer =
            Committer { shard: shard.clone(), rules, live: feed.clone(), sealer: sealer.clone() };
        on_own_thread("commit", threads.track_future(committer.run(waiting, ended.clone())));
        on_own_thread("seal", threads.track_future(sealer.clone().run(ended.clone())));
        threads.close();
        Ok(Self { shard, feed, ended, sealer, queue, threads })
    }

    /// Returns once the write is durable and visible to queries, with its verdict filled in.
    pub async fn commit(&self, write: Write) -> Result<Write> {
        let (reply, outcome) = oneshot::channel();
        self.queue.try_send((write, reply)).map_err(|refusal| match refusal {
            mpsc::error::TrySendError::Full(_) => overloaded(),
            mpsc::error::TrySendError::Closed(_) => not_the_owner(),
        })?;
        outcome.await.map_err(|_| not_the_owner())?
    }

    pub fn is_running(&self) -> bool {
        self.threads.len() == 2
    }

    /// Does not wait for its threads: the next owner's epoch fences them.
    pub fn abandon(&self) {
        self.ended.cancel();
    }

    pub async fn finish(&self) {
        self.ended.cancel();
        self.threads.wait().await;
        let sealer = self.sealer.clone();
        let _ = crate::compute(move || Handle::current().block_on(sealer.seal_the_rest())).await;
        self.shard.close().await;
    }
}

/// For work that computes between its waits, and would stall the runtime's own threads.
fn on_own_thread(name: &str, work: impl Future<Output = ()> + Send + 'static) {
    let runtime = Handle::current();
    let thread = thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(work));
    thread.expect("the system can start a thread");
}
