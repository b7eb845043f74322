//! Sends the spool's readings to the server: live ones first, then the backlog.

mod http;
mod servers;

use std::time::Duration;

pub use http::{Failure, HttpUplink};
use model::{
    Reading, quoted,
    uplink::{Outcome, Receipt},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    backoff::Backoff,
    problems::Problems,
    spool::{Batch, Reader},
};

/// The way to a server.
pub trait Uplink: Send + Sync + 'static {
    /// After an error, which names its cause, the gateway keeps everything and tries again.
    fn send(&self, readings: &[Reading]) -> impl Future<Output = Result<Receipt, String>> + Send;
}

/// How long readings wait for their batch. Without it they go at once.
pub(crate) type Pace = Option<Duration>;

struct Sender<U> {
    reader: Reader,
    uplink: U,
    problems: Problems,
    /// Of the readings that the server asked to have later.
    retries: Backoff,
    retry_at: Instant,
    flushed_at: Instant,
}

pub(crate) async fn forward(
    mut reader: Reader,
    uplink: impl Uplink,
    mut pace: watch::Receiver<Pace>,
) {
    let (problems, mut backoff, now) =
        (Problems::of("the uplink"), Backoff::default(), Instant::now());
    let (retry_at, flushed_at, retries) = (now, now, Backoff::default());
    // Whoever has just installed it is waiting for the first reading.
    reader.flush();
    let mut sender = Sender { reader, uplink, problems, retries, retry_at, flushed_at };
    loop {
        let is_retry = sender.wait(&mut pace).await;
        match sender.send(is_retry, backoff.is_failing()).await {
            Ok(()) => {
                backoff.succeeded();
                sender.problems.working();
            }
            Err(cause) => {
                sender.problems.failing(format_args!("{cause}; the readings stay in the spool"));
                backoff.wait().await;
            }
        }
    }
}

impl<U: Uplink> Sender<U> {
    /// Waits until there is something to send, and returns whether that is a retry.
    async fn wait(&mut self, pace: &mut watch::Receiver<Pace>) -> bool {
        loop {
            let every = *pace.borrow_and_update();
            tokio::select! {
                () = self.reader.due(every.is_none()) => return false,
                () = sleep_until(self.retry_at), if self.reader.has_deferred() => return true,
                () = sleep_until(self.flushed_at + every.unwrap_or_default()), if every.is_some() => {
                    self.reader.flush();
                    self.flushed_at = Instant::now();
                }
                Ok(()) = pace.changed() => {}
            }
        }
    }

    async fn send(&mut self, is_retry: bool, has_failed: bool) -> Result<(), String> {
        if has_failed {
            // An empty batch finds out whether the link is back, for a few bytes.
            self.uplink.send(&[]).await?;
        }
        let spool_failed = |error| format!("cannot use the spool: {error}");
        let batch =
            if is_retry { self.reader.deferred().await } else { self.reader.unsent().await };
        let batch: Batch = batch.map_err(spool_failed)?;
        let receipt = match batch.readings.is_empty() {
            true => Receipt::default(),
            false => {
                self.uplink.send(&batch.readings).await.inspect_err(|_| self.reader.failed())?
            }
        };
        let mut later = Vec::new();
        for exception in receipt.exceptions {
            let (name, cause) = (quoted(exception.station.as_str()), exception.message);
            self.problems.report(match exception.outcome {
                Outcome::Refused => format!("the server refused readings of {name}: {cause}"),
                Outcome::TryLater => {
                    later.push(exception.station);
                    format!("the server cannot store readings of {name} for now: {cause}")
                }
            });
        }
        if is_retry && later.is_empty() {
            self.retries.succeeded();
        } else if is_retry || !(later.is_empty() || self.reader.has_deferred()) {
            self.retry_at = Instant::now() + self.retries.next();
        }
        self.reader.acknowledge(&batch, &later).map_err(spool_failed)
    }
}
