use std::{io, ops::Range, sync::Arc};

use model::{Reading, StationId};

use super::{Position, Shared, ledger::Stations};
use crate::{clock::Clock, kept::Kept};

/// About what a slow cellular link carries in a few seconds.
const BATCH_READINGS: usize = 20_000;
/// The backlog's share of a batch that live readings have filled.
const BACKLOG_READINGS: usize = 5_000;

/// The uplink's end of the spool.
#[derive(Debug)]
pub struct Reader {
    pub(super) shared: Arc<Shared>,
    pub(super) clock: Clock,
    pub(super) mark: Kept<Vec<Range<Position>>>,
    /// What lies before this should be sent now.
    pub(super) due: Position,
    pub(super) retry_from: Position,
}

/// It may be empty.
#[derive(Debug, Default)]
pub struct Batch {
    pub readings: Vec<Reading>,
    ranges: Vec<Range<Position>>,
    is_retry: bool,
}

struct Collector {
    shared: Arc<Shared>,
    clock: Clock,
    only: Option<Stations>,
}

impl Collector {
    /// Reads from the front of `ranges` until it has seen `enough`, and repairs the times.
    fn collect(&self, ranges: Vec<Range<Position>>, enough: usize) -> io::Result<Batch> {
        let (mut batch, mut seen, mut repaired) = (Batch::default(), 0, None);
        for range in ranges {
            let end = self.shared.segments.read(range.clone(), |mut record| {
                seen += record.readings.len();
                if let Some(only) = &self.only {
                    record.readings.retain(|reading| only.contains(&reading.station));
                }
                if let Some(era) = record.era {
                    let (_, repair) = *match repaired.take().filter(|(known, _)| *known == era) {
                        Some(known) => repaired.insert(known),
                        None => repaired.insert((era, self.clock.repair(era)?)),
                    };
                    record.readings.iter_mut().for_each(|reading| repair.apply(reading));
                }
                batch.readings.append(&mut record.readings);
                Ok(seen < enough)
            })?;
            batch.ranges.push(range.start..end);
            if seen >= enough {
                break;
            }
        }
        Ok(batch)
    }
}

impl Reader {
    /// Makes all that is in the spool due.
    pub fn flush(&mut self) {
        self.due = self.shared.ledger.borrow().synced;
    }

    /// Waits until something should be sent. With `at_once`, everything should.
    pub async fn due(&self, at_once: bool) {
        let mut ledger = self.shared.ledger.subscribe();
        let _ = ledger
            .wait_for(|ledger| {
                // On a full disk, sending is the only way to make room.
                let all = at_once || ledger.failure.is_some();
                ledger.has_unsent_before(if all {
                    ledger.synced
                } else {
                    self.due.max(ledger.urgent)
                })
            })
            .await;
    }

    pub fn has_deferred(&self) -> bool {
        self.shared.ledger.borrow().has_deferred()
    }

    fn collector(&self, only: Option<Stations>) -> Collector {
        Collector { shared: self.shared.clone(), clock: self.clock.clone(), only }
    }

    /// The live readings, and as much of the backlog as fits.
    pub async fn unsent(&self) -> io::Result<Batch> {
        let [live, backlog] = self.shared.ledger.borrow().live_and_backlog();
        let collector = self.collector(None);
        tokio::task::spawn_blocking(move || {
            let live = collector.collect(live, BATCH_READINGS)?;
            let room = BATCH_READINGS.saturating_sub(live.readings.len()).max(BACKLOG_READINGS);
            let mut batch = collector.collect(backlog, room)?;
            batch.readings.extend(live.readings);
            batch.ranges.extend(live.ranges);
            Ok(batch)
        })
        .await?
    }

    /// The next part of what the server asked to have later.
    pub async fn deferred(&mut self) -> io::Result<Batch> {
        let (ranges, waiting) = self.shared.ledger.borrow().deferred_from(self.retry_from);
        let collector = self.collector(Some(waiting));
        let batch = tokio::task::spawn_blocking(move || collector.collect(ranges, BATCH_READINGS));
        let batch = batch.await??;
        self.retry_from = batch.ranges.last().map_or(self.retry_from, |last| last.end);
        Ok(Batch { is_retry: true, ..batch })
    }

    /// Lets go of a batch, apart from the readings of the stations in `later`.
    pub fn acknowledge(&mut self, batch: &Batch, later: &[StationId]) -> io::Result<()> {
        let (mut finished, mut owed) = Default::default();
        self.shared.ledger.send_modify(|ledger| {
            ledger.settle(&batch.ranges, batch.is_retry, later);
            (finished, owed) = (ledger.take_finished(), ledger.to_save());
        });
        finished.into_iter().try_for_each(|segment| self.shared.segments.remove(segment))?;
        self.mark.save_unsynced(owed)
    }
}
