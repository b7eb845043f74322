//! Keeps what a node has copied from the catalog up to date. While the catalog's shard fails over,
//! the copies serve as they are, so that writes go on.

use std::time::{Duration, Instant};

use storage::catalog::Subject;
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use crate::{App, Error, Phase, Result};

const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How long a request waits for fresh copies.
const PATIENCE: Duration = Duration::from_secs(1);

/// When the last refresh began, and the versions that it found.
#[derive(Debug, Default)]
pub(crate) struct Copies(Mutex<Option<(Instant, [i64; Subject::ALL.len()])>>);

impl App {
    /// Callers that come while one refresh runs share the next.
    pub(crate) async fn refresh_copies(&self) -> Result<()> {
        let (asked, mut last) = (Instant::now(), self.copies.0.lock().await);
        if last.is_some_and(|(began, _)| began > asked) {
            return Ok(());
        }
        // A failover can take back a change that was never acknowledged, and reuse its version.
        let (began, versions) =
            (Instant::now(), self.catalog.versions().await.inspect_err(|_| *last = None)?);
        for (at, subject) in Subject::ALL.into_iter().enumerate() {
            let known = last.map_or(-1, |(_, known)| known[at]);
            match subject {
                _ if versions[at] == known => {}
                Subject::Access => self.reload_access().await?,
                Subject::Stations => self.reload_stations(known).await?,
                Subject::Sources => self.reload_sources().await?,
                Subject::Settings => self.reload_settings().await?,
                Subject::Placement => self.reload_placement().await?,
                Subject::Records => self.reload_register(known < 0).await?,
                Subject::GatewayOrders => self.gateway_news.send_replace(()),
            }
        }
        *last = Some((began, versions));
        Ok(())
    }

    /// Takes in every change that another node has acknowledged.
    pub async fn catch_up(&self) -> Result<()> {
        if self.cluster.is_none() {
            return Ok(());
        }
        let slow = |_| Error::Unavailable("the catalog is slow to answer; try again".into());
        timeout(PATIENCE, self.refresh_copies()).await.map_err(slow)?
    }

    pub(super) async fn keep_copies_fresh(self) {
        while *self.phase.borrow() != Phase::Stopping {
            sleep(LOOK_EVERY).await;
            match self.refresh_copies().await {
                // The shard's own watcher reports that.
                Ok(()) | Err(Error::Unavailable(_)) => {}
                Err(error) => tracing::error!("cannot take in a change of the catalog: {error}"),
            }
        }
    }
}
