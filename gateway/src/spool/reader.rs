use std::{
    io,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use model::{Reading, StationId};

use super::{Ledger, Position, Shared, ledger::Stations};
use crate::{clock::Clock, kept::Kept};

/// About what a slow cellular link carries in a few seconds.
pub const BATCH_READINGS: usize = 20_000;
const SMALLEST_BATCH: usize = 100;
const UNREADABLE_FOR: Duration = Duration::from_secs(60);

/// The uplink's end of the spool.
#[derive(Debug)]
pub struct Reader {
    pub(super) shared: Arc<Shared>,
    pub(super) clock: Clock,
    pub(super) mark: Kept<Vec<Range<Position>>>,
    /// What lies before this should be sent now.
    pub(super) due: Position,
    pub(super) retry_from: Position,
    pub(super) batch_readings: usize,
    pub(super) unreadable_tried: Instant,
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
    /// Reads from the front of `ranges` until it has seen `enough`. A segment that cannot be read
    /// is set aside, so that it holds up nothing else.
    fn collect(&self, mut ranges: Vec<Range<Position>>, enough: usize) -> Batch {
        let (mut batch, mut seen) = (Batch::default(), 0);
        ranges.reverse();
        while seen < enough
            && let Some(Range { start, end }) = ranges.pop()
        {
            let (part, before) =
                (start..end.min(Position::start_of(start.segment + 1)), batch.readings.len());
            ranges.extend(Some(part.end..end).filter(|rest| !rest.is_empty()));
            let mut repaired = None;
            let read = self.shared.segments.read(part.clone(), |mut record| {
                seen += record.readings.len();
                if let Some(only) = &self.only {
                    record.readings.retain(|reading| only.contains(&reading.station));
                }
                if let Some(era) = record.era {
                    let known = repaired.filter(|(known, _)| *known == era);
                    let repair =
                        known.map_or_else(|| self.clock.repair(era), |(_, repair)| Ok(repair))?;
                    record.readings.iter_mut().for_each(|reading| repair.apply(reading));
                    repaired = Some((era, repair));
                }
                batch.readings.append(&mut record.readings);
                Ok(seen < enough)
            });
            match read {
                Ok(end) => batch.ranges.push(start..end),
                Err(error) => {
                    batch.readings.truncate(before);
                    let cause = format!("cannot read segment {}: {error}", start.segment);
                    tracing::error!("the spool: {cause}");
                    self.shared.ledger.send_modify(|ledger| ledger.set_aside(part, cause));
                }
            }
        }
        batch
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
    pub async fn unsent(&mut self) -> io::Result<Batch> {
        if self.unreadable_tried.elapsed() > UNREADABLE_FOR {
            self.unreadable_tried = Instant::now();
            self.shared.ledger.send_modify(Ledger::try_unreadable_again);
        }
        let [live, backlog] = self.shared.ledger.borrow().live_and_backlog();
        let (collector, enough) = (self.collector(None), self.batch_readings);
        let batch = tokio::task::spawn_blocking(move || {
            let live = collector.collect(live, enough);
            // The backlog gets a share even of a batch that live readings have filled.
            let mut batch = collector
                .collect(backlog, enough.saturating_sub(live.readings.len()).max(enough / 4));
            batch.readings.extend(live.readings);
            batch.ranges.extend(live.ranges);
            batch
        });
        Ok(batch.await?)
    }

    /// A link may be too slow for a large batch, however often it is tried.
    pub fn failed(&mut self) {
        self.batch_readings = (self.batch_readings / 4).max(SMALLEST_BATCH);
    }

    /// The next part of what the server asked to have later.
    pub async fn deferred(&mut self) -> io::Result<Batch> {
        let (ranges, waiting) = self.shared.ledger.borrow().deferred_from(self.retry_from);
        let (collector, enough) = (self.collector(Some(waiting)), self.batch_readings);
        let batch = tokio::task::spawn_blocking(move || collector.collect(ranges, enough));
        let batch = batch.await?;
        self.retry_from = batch.ranges.last().map_or(self.retry_from, |last| last.end);
        Ok(Batch { is_retry: true, ..batch })
    }

    /// Lets go of a batch, apart from the readings of the stations in `later`.
    pub fn acknowledge(&mut self, batch: &Batch, later: &[StationId]) -> io::Result<()> {
        self.batch_readings = (self.batch_readings * 5 / 4).min(BATCH_READINGS);
        let (mut finished, mut owed) = Default::default();
        self.shared.ledger.send_modify(|ledger| {
            ledger.settle(&batch.ranges, batch.is_retry, later);
            (finished, owed) = (ledger.take_finished(), ledger.to_save());
        });
        finished.into_iter().try_for_each(|segment| self.shared.segments.remove(segment))?;
        self.mark.save_unsynced(owed)
    }
}
