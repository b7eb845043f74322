//! The disk queue between the sources and the uplink.
//!
//! Readings are appended to numbered segment files as [`record`]s. Invariants:
//! - An append is confirmed only after its sync, and the reader sees only what has been synced.
//! - A segment is written by one run of the process, so a torn record is always a segment's last.
//! - The file `sent` marks how far the server has acknowledged. It is not synced: if it is lost,
//!   readings are sent again, which is harmless.
//! - Past its size cap the spool drops its oldest segment, and logs how many readings that held.

mod reader;
mod record;
mod segments;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::Arc,
};

use model::Reading;
pub use reader::Reader;
use segments::{Position, Segments};
use tokio::sync::{mpsc, oneshot, watch};

use crate::Error;

/// Appends that may wait for the disk. Past this, sources wait.
const QUEUE: usize = 4096;

#[derive(Debug, Clone)]
pub struct Spool {
    queue: mpsc::Sender<writer::Append>,
    progress: watch::Sender<Progress>,
}

#[derive(Debug, Clone, Copy)]
struct Progress {
    synced: Position,
    sent: Position,
}

/// An append that has been queued.
pub struct Appended(Option<oneshot::Receiver<()>>);

impl Appended {
    /// Never returns unless the readings are on disk.
    pub async fn synced(self) {
        if let Some(confirmation) = self.0
            && confirmation.await.is_err()
        {
            std::future::pending().await
        }
    }
}

impl Spool {
    pub fn open(folder: &Path, max_bytes: u64) -> Result<(Self, Reader), Error> {
        let failed = |cause| Error::Spool { path: folder.into(), cause };
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        let lock = File::open(folder).map_err(failed)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::SpoolInUse(folder.into())),
            other => other.map_err(|error| failed(error.into()))?,
        }
        let segments = Arc::new(Segments::new(folder.into(), lock));
        let (sent, next) = segments.resume().map_err(failed)?;
        let progress =
            watch::Sender::new(Progress { synced: Position { segment: next, offset: 0 }, sent });
        let (queue, appends) = mpsc::channel(QUEUE);
        let writer = writer::Writer::new(segments.clone(), progress.clone(), max_bytes);
        std::thread::Builder::new()
            .name("spool".into())
            .spawn(|| writer.run(appends))
            .map_err(failed)?;
        Ok((Self { queue, progress: progress.clone() }, Reader::new(segments, progress)))
    }

    pub async fn append(&self, readings: &[Reading]) -> Appended {
        if readings.is_empty() {
            return Appended(None);
        }
        let (confirm, confirmation) = oneshot::channel();
        // If the writer has died the confirmation never comes, so nothing is acknowledged.
        let _ = self.queue.send((record::encode(readings), confirm)).await;
        Appended(Some(confirmation))
    }

    pub async fn drained(&self) {
        let _ =
            self.progress.subscribe().wait_for(|progress| progress.sent >= progress.synced).await;
    }
}
