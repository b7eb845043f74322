//! Runs the slots that this node owns: checks readings, commits them in groups, publishes them
//! live, and keeps the head small by sealing it.

mod committer;
mod live;
mod sealer;
mod validate;

use std::{sync::Arc, thread};

pub use live::{Position, Subscription, Update};
use storage::{Rules, Shard, Write};
use tokio::{
    runtime::Handle,
    sync::{mpsc, oneshot},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use validate::{Untimely, remove_untimely};

/// Writes that may wait for the committer. Senders bound the bytes that these hold.
const QUEUE: usize = 8192;

/// Either way, the sender should try again later.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("the server is taking in more than it can store; send this again in a moment")]
    Overloaded,
    #[error("the readings could not be stored: {0}; send them again later")]
    Failed(String),
}

#[derive(Debug)]
pub struct Ingest {
    shard: Arc<Shard>,
    queue: mpsc::Sender<committer::Waiting>,
    live: Arc<live::Feed>,
    stopping: CancellationToken,
    threads: TaskTracker,
}

impl Ingest {
    pub fn start(shard: Arc<Shard>, rules: Rules) -> Self {
        let (queue, waiting) = mpsc::channel(QUEUE);
        let live = Arc::new(live::Feed::new(&shard));
        let (stopping, threads) = (CancellationToken::new(), TaskTracker::new());
        let sealer = Arc::new(sealer::Sealer::new(shard.clone()));
        let committer = committer::Committer {
            shard: shard.clone(),
            rules,
            live: live.clone(),
            sealer: sealer.clone(),
        };
        on_own_thread("commit", threads.track_future(committer.run(waiting, stopping.clone())));
        on_own_thread("seal", threads.track_future(sealer.run(stopping.clone())));
        threads.close();
        Self { shard, queue, live, stopping, threads }
    }

    /// Returns once the write is on disk and visible to queries, with its verdict filled in.
    pub async fn commit(&self, write: Write) -> Result<Write, Error> {
        let stopped = || Error::Failed("the server is stopping".into());
        let (reply, outcome) = oneshot::channel();
        self.queue.try_send((write, reply)).map_err(|refusal| match refusal {
            mpsc::error::TrySendError::Full(_) => Error::Overloaded,
            mpsc::error::TrySendError::Closed(_) => stopped(),
        })?;
        outcome.await.map_err(|_| stopped())?
    }

    /// Commits after `position`, or from now on.
    pub fn subscribe(&self, position: Option<Position>) -> Subscription {
        self.live.subscribe(position)
    }

    pub fn is_running(&self) -> bool {
        self.threads.len() == 2
    }

    /// Finishes the commit in hand, seals the head and closes the shard.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.threads.wait().await;
        self.shard.close().await;
    }
}

/// For work that computes between its waits, and would stall the runtime's own threads.
fn on_own_thread(name: &str, work: impl Future<Output = ()> + Send + 'static) {
    let runtime = Handle::current();
    let thread = thread::Builder::new().name(name.into()).spawn(move || runtime.block_on(work));
    thread.expect("the system can start a thread");
}
