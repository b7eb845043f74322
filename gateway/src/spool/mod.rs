//! The disk queue between the sources and the uplink.
//!
//! Readings are appended to numbered segment files as [`record`]s. Invariants:
//! - An append is confirmed only after its sync, and the reader sees only what has been synced.
//! - A segment is written by one run of the process, so a torn record is always a segment's last.
//! - The file `unsent` lists what the server has yet to acknowledge. It is not synced: if it is
//!   lost or old, readings are sent again, which is harmless.
//! - Sending takes no new space, so a full disk can always be drained.
//! - Whatever is dropped is counted in a gap, which is kept until the server has it.

mod gaps;
mod ledger;
mod reader;
mod record;
mod segments;
#[cfg(test)]
mod tests;
mod writer;

use std::{
    fs::{DirBuilder, File, TryLockError},
    io,
    ops::Range,
    os::unix::fs::DirBuilderExt,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::Instant,
};

use gaps::Gaps;
use ledger::Ledger;
use model::{Millis, check_in::GapCause};
pub use reader::{Batch, Reader};
pub use record::Record;
use segments::{Position, Segments};
use tokio::sync::{mpsc, oneshot, watch};
use writer::{Append, Writer};

use crate::{Error, clock::Clock, kept::Kept};

/// Appends that may wait for the disk. Past this, sources wait.
const QUEUE: usize = 4096;

#[derive(Debug, Clone)]
pub struct Spool {
    queue: mpsc::Sender<Append>,
    shared: Arc<Shared>,
    pub clock: Clock,
}

#[derive(Debug)]
struct Shared {
    segments: Segments,
    ledger: watch::Sender<Ledger>,
    gaps: Mutex<Gaps>,
}

/// The era and time of the last reading that the gateway stamped.
fn last_stamp(segments: &Segments, ledger: &Ledger) -> Option<(u32, Millis)> {
    let mut last = None;
    if let Some((&segment, _)) = ledger.sizes.iter().rfind(|(_, size)| **size > 0) {
        // The uplink reports a segment that cannot be read.
        let _ = segments.read(Position::all_of(segment), |Record { era, readings }| {
            last = era.zip(readings.iter().map(|reading| reading.time).max()).or(last);
            Ok(true)
        });
    }
    last
}

impl Spool {
    pub fn open(folder: &Path, max_bytes: u64) -> Result<(Self, Reader), Error> {
        let failed = |cause| Error::Spool { path: folder.into(), cause };
        DirBuilder::new().recursive(true).mode(0o700).create(folder).map_err(failed)?;
        let lock = File::open(folder).map_err(failed)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::SpoolInUse(folder.into())),
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
            Ok(()) => Self::resume(folder, lock, max_bytes).map_err(failed),
        }
    }

    fn resume(folder: &Path, lock: File, max_bytes: u64) -> io::Result<(Self, Reader)> {
        let segments = Segments::new(folder.into(), lock);
        let mark = Kept::<Vec<Range<Position>>>::open(folder, "unsent", 8 << 10)?;
        let ledger = Ledger::new(segments.sizes()?, &mark);
        let (clock, due) = (Clock::open(folder, last_stamp(&segments, &ledger))?, ledger.synced);
        let (ledger, gaps) = (watch::Sender::new(ledger), Mutex::new(Gaps::open(folder)?));
        let shared = Arc::new(Shared { segments, ledger, gaps });
        let (queue, appends) = mpsc::channel(QUEUE);
        let writer = Writer::new(shared.clone(), max_bytes);
        std::thread::Builder::new().name("spool".into()).spawn(|| writer.run(appends))?;
        let spool = Self { queue, shared: shared.clone(), clock: clock.clone() };
        let (retry_from, batch_readings, unreadable_tried) =
            (Position::default(), reader::BATCH_READINGS, Instant::now());
        Ok((
            spool,
            Reader { shared, clock, mark, due, retry_from, batch_readings, unreadable_tried },
        ))
    }

    /// Never returns unless the readings are on disk. Urgent ones are sent without waiting.
    pub async fn append(&self, records: &[Record], is_urgent: bool) {
        let (records, (confirm, confirmation)) = (record::encode(records), oneshot::channel());
        if records.is_empty() {
            return;
        }
        let _ = self.queue.send(Append { records, is_urgent, confirm }).await;
        if confirmation.await.is_err() {
            std::future::pending().await
        }
    }

    /// For a source that cannot wait. While the disk fails and the queue is full, the readings are
    /// dropped and counted.
    pub async fn append_unconfirmed(&self, records: &[Record], is_urgent: bool) {
        let (bytes, mut ledger) = (record::encode(records), self.shared.ledger.subscribe());
        if bytes.is_empty() {
            return;
        }
        let append = Append { records: bytes, is_urgent, confirm: oneshot::channel().0 };
        let failing = async { ledger.wait_for(|ledger| ledger.failure.is_some()).await.is_ok() };
        tokio::select! {
            biased;
            _ = self.queue.send(append) => {}
            _ = failing => records.iter().for_each(|record| _ = self.gaps().add(GapCause::DiskFull, record)),
        }
    }

    pub fn gaps(&self) -> MutexGuard<'_, Gaps> {
        self.shared.gaps.lock().unwrap()
    }

    pub fn owed_bytes(&self) -> u64 {
        self.shared.ledger.borrow().owed_bytes()
    }

    /// What is wrong with the disk.
    pub fn problem(&self) -> Option<String> {
        let ledger = self.shared.ledger.borrow();
        let writing = ledger.failure.as_ref().map(|cause| format!("cannot write: {cause}"));
        writing.or(ledger.read_failure.clone())
    }

    pub async fn drained(&self) {
        let is_drained = |ledger: &Ledger| {
            !ledger.has_unsent_before(ledger.synced)
                && !ledger.has_deferred()
                && ledger.read_failure.is_none()
        };
        let _ = self.shared.ledger.subscribe().wait_for(is_drained).await;
    }
}
