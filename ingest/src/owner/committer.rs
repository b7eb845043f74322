//! Group commit: all the writes that arrived during one sync share the next.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use storage::{Commit, Rules, Shard, Write};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{feed::Feed, sealer::Sealer, watch::Watcher};
use crate::Error;

/// A group takes no more writes once it has this many readings.
const GROUP_READINGS: usize = 250_000;
/// A replicated commit costs three machines about as much as this many readings do.
const COMMIT_COSTS_READINGS: usize = 16_000;
/// Fewer come from a sender that waits for each reply, and would feel a pause.
const BULK_READINGS: usize = 1000;
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub type Waiting = (Write, (oneshot::Sender<Result<Write, Error>>, OwnedSemaphorePermit));

pub type CurrentRules = Box<dyn Fn() -> Rules + Send + Sync>;

pub struct Committer {
    pub shard: Arc<Shard>,
    pub rules: CurrentRules,
    pub live: Arc<Feed>,
    pub sealer: Arc<Sealer>,
    pub watcher: Arc<Watcher>,
    pub is_replicated: bool,
}

/// After a small replicated commit, lets more writes gather for the next. The pause follows what
/// the commit took, so it is long only on a busy machine.
fn pause_after(took: Duration, readings: usize, is_shared: bool) -> Duration {
    match readings {
        COMMIT_COSTS_READINGS.. => Duration::ZERO,
        ..BULK_READINGS if !is_shared => Duration::ZERO,
        ..BULK_READINGS => took.min(LONGEST_PAUSE),
        _ => (8 * took).min(LONGEST_PAUSE),
    }
}

impl Committer {
    pub async fn run(self, mut queue: mpsc::Receiver<Waiting>, stopping: CancellationToken) {
        let (mut failing, mut not_before) = (false, Instant::now());
        while let Some(Some(first)) = stopping.run_until_cancelled(queue.recv()).await {
            if let Some(pause) = not_before.checked_duration_since(Instant::now()) {
                tokio::time::sleep(pause).await;
            }
            let room = self.sealer.wait_for_room().await;
            let mut readings = first.0.readings();
            let more = std::iter::from_fn(|| {
                let next = (readings < GROUP_READINGS).then(|| queue.try_recv().ok())??;
                readings += next.0.readings();
                Some(next)
            });
            // A sender that has given up is sending it again.
            let awaited =
                [first].into_iter().chain(more).filter(|(_, (reply, _))| !reply.is_closed());
            let (mut writes, replies): (Vec<_>, Vec<_>) = awaited.unzip();
            let began = Instant::now();
            let outcome = match room {
                Ok(()) => self.commit(&mut writes).await,
                Err(error) => Err(error),
            };
            match (&outcome, failing) {
                (Err(Error::Moving(_)), _) => {}
                (Err(error), false) => tracing::error!("refusing writes: {error}"),
                (Ok(_), true) => tracing::info!("storing writes again"),
                _ => {}
            }
            failing = outcome.is_err();
            if self.is_replicated {
                let is_shared = writes.len() > 1 || !queue.is_empty();
                not_before = Instant::now() + pause_after(began.elapsed(), readings, is_shared);
            }
            for (write, (reply, _room)) in writes.into_iter().zip(replies) {
                let _ = reply.send(outcome.clone().map(|_| write));
            }
            outcome.iter().flatten().for_each(|commit| self.watcher.screen(commit));
        }
    }

    async fn commit(&self, writes: &mut [Write]) -> Result<Option<Commit>, Error> {
        let commit = self.shard.commit(writes, &(self.rules)()).await?;
        if let Some(commit) = &commit {
            self.live.publish(commit.clone());
            self.sealer.wake_if_due();
        }
        Ok(commit)
    }
}
