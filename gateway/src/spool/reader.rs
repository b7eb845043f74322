use std::{io, sync::Arc};

use model::Reading;
use tokio::sync::watch;

use super::{Position, Progress, Segments};

const BATCH_READINGS: usize = 5000;

/// The uplink's end of the spool.
#[derive(Debug)]
pub struct Reader {
    segments: Arc<Segments>,
    progress: watch::Sender<Progress>,
    /// Where the last batch ended.
    read_to: Position,
}

impl Reader {
    pub(super) fn new(segments: Arc<Segments>, progress: watch::Sender<Progress>) -> Self {
        let read_to = progress.borrow().sent;
        Self { segments, progress, read_to }
    }

    /// Waits for the oldest readings that are not yet acknowledged. The batch may be empty.
    pub async fn oldest(&mut self) -> io::Result<Vec<Reading>> {
        let mut progress = self.progress.subscribe();
        let waiting = progress.wait_for(|progress| progress.sent < progress.synced).await;
        let Progress { synced, mut sent } = *waiting.map_err(io::Error::other)?;
        let segments = self.segments.clone();
        let read = tokio::task::spawn_blocking(move || {
            let mut readings = Vec::new();
            while sent < synced && readings.len() < BATCH_READINGS {
                let end = if sent.segment == synced.segment { synced.offset } else { u64::MAX };
                sent = match segments.read(sent, end, &mut readings)? {
                    offset if offset > sent.offset => Position { offset, ..sent },
                    _ => Position { segment: sent.segment + 1, offset: 0 }.min(synced),
                };
            }
            io::Result::Ok((readings, sent))
        });
        let (readings, read_to) = read.await??;
        self.read_to = read_to;
        Ok(readings)
    }

    /// Lets go of the last batch.
    pub fn acknowledge(&mut self) -> io::Result<()> {
        let before = self.progress.borrow().sent;
        self.progress.send_modify(|progress| progress.sent = self.read_to);
        if before.segment < self.read_to.segment {
            let done = self
                .segments
                .list()?
                .into_iter()
                .filter(|(segment, _)| *segment < self.read_to.segment);
            done.into_iter().try_for_each(|(segment, _)| self.segments.remove(segment))?;
        }
        self.segments.mark_sent(self.read_to)
    }
}
