//! Decides when to seal, and holds writes back when sealing falls behind.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use storage::{Backlog, Sealing, Shard};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::Error;

/// The head is sealed at this size. The share for each station keeps a large site's chunks from
/// being tiny.
const HEAD_BYTES: usize = 6 << 20;
const HEAD_BYTES_A_STATION: usize = 1024;
/// An import fills whole chunks at once, which then need no merging.
const HEAD_BYTES_IMPORTING: usize = 18 << 20;
const LONGEST_HEAD: usize = 4096;
/// A pause this long after a burst of writes is a good moment to seal.
const QUIET: Duration = Duration::from_millis(250);
const OLDEST_HEAD: Duration = Duration::from_secs(600);
/// For one that was replayed. Else owners that change often would let the journal grow.
const OLDEST_INHERITED_HEAD: Duration = Duration::from_secs(5);
/// How long a write may wait for room in the head before its sender is told to try later.
const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_secs(1);

pub fn overloaded() -> Error {
    Error::Busy(
        "the server is taking in more than it can store; send this again in a moment".into(),
    )
}

#[derive(Debug)]
pub struct Sealer {
    shard: Arc<Shard>,
    wake: Notify,
    is_importing: AtomicBool,
    /// Why the last seal failed, if it did.
    failure: watch::Sender<Option<String>>,
}

impl Sealer {
    pub fn new(shard: Arc<Shard>) -> Self {
        Self {
            shard,
            wake: Notify::new(),
            is_importing: false.into(),
            failure: watch::Sender::new(None),
        }
    }

    pub fn wake_if_due(&self) {
        if self.is_full(&self.shard.backlog()) {
            self.wake.notify_one();
        }
    }

    /// The head may grow to one and a half times its budget while a seal runs.
    pub async fn wait_for_room(&self) -> Result<(), Error> {
        let began = Instant::now();
        loop {
            let backlog = self.shard.backlog();
            if backlog.bytes < self.budget(&backlog) * 3 / 2 {
                return Ok(());
            }
            if let Some(cause) = self.failure.borrow().clone() {
                return Err(Error::Unavailable(cause));
            }
            if began.elapsed() > PATIENCE {
                return Err(overloaded());
            }
            sleep(Duration::from_millis(2)).await;
        }
    }

    /// The head may be larger until a seal has emptied it.
    pub fn expect_import(&self) {
        self.is_importing.store(true, Relaxed);
    }

    fn budget(&self, backlog: &Backlog) -> usize {
        let least = if self.is_importing.load(Relaxed) { HEAD_BYTES_IMPORTING } else { HEAD_BYTES };
        least + backlog.stations * HEAD_BYTES_A_STATION
    }

    fn is_full(&self, backlog: &Backlog) -> bool {
        backlog.bytes >= self.budget(backlog) || backlog.longest_head >= LONGEST_HEAD
    }

    pub async fn run(self: Arc<Self>, stopping: CancellationToken) {
        let (mut sealed_at, mut seen, mut has_slack) =
            (Instant::now(), self.shard.sequence(), true);
        let is_inherited = self.shard.backlog().has_commits;
        let mut oldest = if is_inherited { OLDEST_INHERITED_HEAD } else { OLDEST_HEAD };
        while stopping.run_until_cancelled(timeout(QUIET, self.wake.notified())).await.is_some() {
            let (backlog, sequence) = (self.shard.backlog(), self.shard.sequence());
            let quiet = std::mem::replace(&mut seen, sequence) == sequence;
            let old = sealed_at.elapsed() >= oldest;
            let after_burst = quiet && backlog.bytes >= self.budget(&backlog) / 32;
            let retry = self.failure.borrow().is_some();
            if backlog.has_commits && (self.is_full(&backlog) || after_burst || old || retry) {
                if !self.seal().await {
                    stopping.run_until_cancelled(sleep(RETRY)).await;
                }
                (sealed_at, has_slack, oldest) = (Instant::now(), true, OLDEST_HEAD);
                self.is_importing.fetch_and(self.shard.backlog().bytes >= HEAD_BYTES, Relaxed);
            }
            // If it fails, so will the next seal, which says why.
            has_slack |= self.shard.trim().await.unwrap_or(false);
            // Under load the free pages are about to be used again.
            if has_slack && (quiet || old) {
                has_slack = false;
                if let Err(error) = self.shard.shrink().await {
                    tracing::warn!("could not give free space back: {error}");
                }
            }
        }
    }

    pub async fn seal_the_rest(&self) {
        if self.shard.backlog().has_commits {
            self.seal().await;
        }
        let _left_for_the_next_start = self.shard.trim().await;
    }

    async fn seal(&self) -> bool {
        let failure = match self.shard.seal(Sealing::Routine).await {
            // The next tenure starts from the journal.
            Err(storage::Error::Fenced | storage::Error::NoPrimary { .. }) => return false,
            outcome => outcome.err().map(|error| error.to_string()),
        };
        match (self.failure.send_replace(failure.clone()), &failure) {
            (None, Some(cause)) => {
                tracing::error!("sealing failed, and readings stay safe in the journal: {cause}");
            }
            (Some(_), None) => tracing::info!("sealing works again"),
            _ => {}
        }
        failure.is_none()
    }
}
