//! Group commit: all the writes that arrived during one sync share the next.

use std::sync::Arc;

use storage::{Rules, Shard, Write};
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::{feed::Feed, sealer::Sealer};
use crate::Error;

/// A group takes no more writes once it has this many readings.
const GROUP_READINGS: usize = 250_000;

pub type Waiting = (Write, (oneshot::Sender<Result<Write, Error>>, OwnedSemaphorePermit));

pub type CurrentRules = Box<dyn Fn() -> Rules + Send + Sync>;

pub struct Committer {
    pub shard: Arc<Shard>,
    pub rules: CurrentRules,
    pub live: Arc<Feed>,
    pub sealer: Arc<Sealer>,
}

impl Committer {
    pub async fn run(self, mut queue: mpsc::Receiver<Waiting>, stopping: CancellationToken) {
        let mut failing = false;
        while let Some(Some(first)) = stopping.run_until_cancelled(queue.recv()).await {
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
            let outcome = match room {
                Ok(()) => self.commit(&mut writes).await,
                Err(error) => Err(error),
            };
            match (&outcome, failing) {
                (Err(Error::Moving(_)), _) => {}
                (Err(error), false) => tracing::error!("refusing writes: {error}"),
                (Ok(()), true) => tracing::info!("storing writes again"),
                _ => {}
            }
            failing = outcome.is_err();
            for (write, (reply, _room)) in writes.into_iter().zip(replies) {
                let _ = reply.send(outcome.clone().map(|()| write));
            }
        }
    }

    async fn commit(&self, writes: &mut [Write]) -> Result<(), Error> {
        let rules = (self.rules)();
        if let Some(commit) = self.shard.commit(writes, &rules).await? {
            self.live.publish(commit);
            self.sealer.wake_if_due();
        }
        Ok(())
    }
}
