//! The one thread that appends. All that arrives during one sync shares the next.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc};

use tokio::sync::{mpsc, oneshot, watch};

use super::{Position, Progress, Segments};
use crate::{backoff::Backoff, problems::Problems};

const SEGMENT_BYTES: u64 = 4 << 20;
const GROUP_BYTES: usize = 1 << 20;

/// Encoded records, and where to confirm them.
pub type Append = (Vec<u8>, oneshot::Sender<()>);

pub struct Writer {
    segments: Arc<Segments>,
    progress: watch::Sender<Progress>,
    max_bytes: u64,
    file: Option<File>,
    dropped: usize,
}

impl Writer {
    pub fn new(segments: Arc<Segments>, progress: watch::Sender<Progress>, max_bytes: u64) -> Self {
        Self { segments, progress, max_bytes, file: None, dropped: 0 }
    }

    pub fn run(mut self, mut appends: mpsc::Receiver<Append>) {
        let (problems, mut backoff) = (Problems::of("the spool"), Backoff::default());
        while let Some((mut bytes, confirm)) = appends.blocking_recv() {
            let mut confirms = vec![confirm];
            while bytes.len() < GROUP_BYTES
                && let Ok((more, confirm)) = appends.try_recv()
            {
                bytes.extend(more);
                confirms.push(confirm);
            }
            while let Err(error) = self.write(&bytes) {
                problems.report(format_args!("cannot write, so sources are waiting: {error}"));
                // What a failed sync left in the file cannot be trusted, and once this segment
                // is closed the uplink can free it.
                self.close_segment();
                std::thread::sleep(backoff.next());
            }
            if backoff.succeeded() {
                problems.recovered();
            }
            confirms.into_iter().for_each(|confirm| _ = confirm.send(()));
        }
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Position { segment, offset } = self.progress.borrow().synced;
        let file = match self.file.take() {
            Some(file) => file,
            None => self.make_room().and_then(|()| self.segments.create(segment))?,
        };
        let file = self.file.insert(file);
        file.write_all_at(bytes, offset).and_then(|()| file.sync_data()).inspect_err(|_| {
            let _ = file.set_len(offset);
        })?;
        let offset = offset + bytes.len() as u64;
        self.progress.send_modify(|progress| progress.synced.offset = offset);
        if offset >= SEGMENT_BYTES.min(self.max_bytes / 8) {
            self.close_segment();
        }
        Ok(())
    }

    fn close_segment(&mut self) {
        self.file = None;
        self.progress.send_modify(|Progress { synced, .. }| {
            *synced =
                Position { segment: synced.segment + u64::from(synced.offset > 0), offset: 0 };
        });
    }

    /// Drops the oldest segments while the spool is over its cap.
    fn make_room(&mut self) -> io::Result<()> {
        let segments = self.segments.list()?;
        let mut total: u64 = segments.iter().map(|(_, size)| size).sum();
        for (segment, size) in segments {
            if total <= self.max_bytes {
                break;
            }
            let (mut unsent, mut readings) =
                (self.progress.borrow().sent.max(Position { segment, offset: 0 }), Vec::new());
            while unsent.segment == segment && unsent.offset < size {
                let next = self.segments.read(unsent, size, &mut readings)?;
                unsent.offset = if next > unsent.offset { next } else { size };
                self.dropped += readings.drain(..).len();
            }
            self.segments.remove(segment)?;
            total -= size;
            tracing::error!(
                "the spool is full, and has dropped its oldest readings: {} so far; \
                 mend the uplink, or raise spool_max_mb",
                self.dropped
            );
        }
        Ok(())
    }
}
