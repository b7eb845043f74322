//! The one thread that appends. All that arrives during one sync shares the next.

use std::{fs::File, io, os::unix::fs::FileExt, sync::Arc, time::Duration};

use model::check_in::GapCause;
use tokio::sync::{mpsc, oneshot};

use super::{Position, Shared};
use crate::problems::Problems;

const SEGMENT_BYTES: u64 = 4 << 20;
const GROUP_BYTES: usize = 1 << 20;
const RETRY_EVERY: Duration = Duration::from_millis(500);

pub struct Append {
    pub records: Vec<u8>,
    pub is_urgent: bool,
    pub confirm: oneshot::Sender<()>,
}

pub struct Writer {
    shared: Arc<Shared>,
    max_bytes: u64,
    file: Option<File>,
}

impl Writer {
    pub fn new(shared: Arc<Shared>, max_bytes: u64) -> Self {
        Self { shared, max_bytes, file: None }
    }

    pub fn run(mut self, mut appends: mpsc::Receiver<Append>) {
        let problems = Problems::of("the spool");
        while let Some(Append { mut records, mut is_urgent, confirm }) = appends.blocking_recv() {
            let mut confirms = vec![confirm];
            while records.len() < GROUP_BYTES
                && let Ok(more) = appends.try_recv()
            {
                records.extend(more.records);
                is_urgent |= more.is_urgent;
                confirms.push(more.confirm);
            }
            while let Err(error) = self.write(&records, is_urgent) {
                problems.failing(format_args!("cannot write, so sources are waiting: {error}"));
                self.shared.ledger.send_modify(|ledger| ledger.failure = Some(error.to_string()));
                // What a failed sync left in the file cannot be trusted, and once this segment
                // is closed the uplink can free it.
                self.close_segment();
                let _ = self.shared.gaps.lock().unwrap().save();
                std::thread::sleep(RETRY_EVERY);
            }
            problems.working();
            confirms.into_iter().for_each(|confirm| _ = confirm.send(()));
        }
    }

    fn write(&mut self, bytes: &[u8], is_urgent: bool) -> io::Result<()> {
        let Position { segment, offset } = self.shared.ledger.borrow().synced;
        let file = match self.file.take() {
            Some(file) => file,
            None => self.make_room().and_then(|()| self.shared.segments.create(segment))?,
        };
        let file = self.file.insert(file);
        file.write_all_at(bytes, offset).and_then(|()| file.sync_data()).inspect_err(|_| {
            let _ = file.set_len(offset);
        })?;
        self.shared.ledger.send_modify(|ledger| {
            ledger.appended(bytes.len() as u64);
            ledger.failure = None;
            ledger.urgent = if is_urgent { ledger.synced } else { ledger.urgent };
        });
        if offset + bytes.len() as u64 >= SEGMENT_BYTES.min(self.max_bytes / 8) {
            self.close_segment();
        }
        Ok(())
    }

    fn close_segment(&mut self) {
        self.file = None;
        self.shared.ledger.send_modify(|ledger| {
            let Position { segment, offset } = ledger.synced;
            ledger.synced = Position::start_of(segment + u64::from(offset > 0));
        });
    }

    /// Drops the oldest segments until a new one fits under the cap. Each is counted first.
    fn make_room(&self) -> io::Result<()> {
        let (shared, room) = (&self.shared, self.max_bytes - SEGMENT_BYTES.min(self.max_bytes / 8));
        loop {
            let (oldest, owed) = {
                let ledger = shared.ledger.borrow();
                match ledger.sizes.keys().next() {
                    Some(&oldest) if ledger.sizes.values().sum::<u64>() > room => {
                        (oldest, ledger.owed_in(oldest))
                    }
                    _ => return Ok(()),
                }
            };
            let mut dropped = 0;
            for (range, stations) in owed {
                let counted = shared.segments.read(range, |mut record| {
                    if let Some(stations) = &stations {
                        record.readings.retain(|reading| stations.contains(&reading.station));
                    }
                    dropped =
                        dropped.max(shared.gaps.lock().unwrap().add(GapCause::SpoolFull, &record));
                    Ok(true)
                });
                if let Err(error) = counted {
                    tracing::error!(
                        "the spool is full, and drops a segment that it cannot read: {error}"
                    );
                }
            }
            shared.ledger.send_modify(|ledger| ledger.forget_through(oldest));
            shared.gaps.lock().unwrap().save()?;
            shared.segments.remove(oldest)?;
            if dropped > 0 {
                tracing::error!(
                    "the spool is full, and has dropped its oldest readings: {dropped} so far; \
                     mend the uplink, or raise spool_max_mb"
                );
            }
        }
    }
}
