//! The reviewing thread: what it takes up, and in which order.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use alarms::{LIVE, Rulebook};
use model::{Millis, Quantity, StationId, time};
use query::{Bookmark, Error, Overlays, Page, Selection, Source};
use tokio::time::{sleep, timeout};

use super::{
    Watcher, corrections,
    reviewer::{Left, Reviewer, selection},
    screen::Screen,
    tasks::{TIME_AT_ONCE, Task, next_batch, tasks_of},
};

/// A backlog comes in many batches, and each round reads the same chunks again.
const BACKLOG_GATHERS: Duration = Duration::from_millis(500);
const SCAN_ROWS: usize = 200_000;
const RULES_ARRIVE_WITHIN: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(200);
/// With nothing to review, the journal is released this often.
const RELEASE_EVERY: Duration = Duration::from_millis(100);

/// What the reviewing thread is in the middle of.
struct Work {
    rulebook: Arc<Rulebook>,
    overlays: Arc<Overlays>,
    /// Going over the recent readings again, for new rules or a new tenure.
    scan: Option<(Selection, Option<Bookmark>)>,
    /// Older tasks. Once they are done, so is every commit up to `through`.
    backlog: Vec<Task>,
    through: i64,
    /// Stations whose overlays have changed since the backlog was taken.
    corrected: BTreeSet<StationId>,
    /// What to store once it is done.
    records: BTreeMap<String, String>,
}

impl Watcher {
    async fn patiently<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T, Error>) -> T {
        let mut has_said = false;
        loop {
            match attempt().await {
                Ok(done) => return done,
                Err(error) if !std::mem::replace(&mut has_said, true) => {
                    tracing::warn!("alarms are held up: {error}")
                }
                Err(_) => {}
            }
            sleep(RETRY).await;
        }
    }

    async fn get_ready(&self, rulebook: &Arc<Rulebook>) -> Result<(), Error> {
        let mut screen = Screen::default();
        screen.set_rules(rulebook);
        for (station, quantity, end) in
            self.site.catalog.last_alarm_ends(self.shard.slots()).await?
        {
            station
                .parse()
                .ok()
                .zip(quantity.parse().ok())
                .inspect(|key| screen.note_alarm(key, end));
        }
        *self.screen.lock().unwrap() = Some(screen);
        let sequence = self.shard.sequence();
        self.shard.each_journal_row(|commit| self.screen(&commit)).await?;
        self.with_screen(|screen| screen.sequence = screen.sequence.max(sequence));
        Ok(())
    }

    fn recent(&self, rulebook: &Rulebook) -> Option<(Selection, Option<Bookmark>)> {
        let quantities =
            self.with_screen(|screen| screen.quantities.to_vec()).filter(|own| !own.is_empty())?;
        let reach = rulebook
            .all()
            .filter(|own| own.rule.kind != alarms::Kind::Silence)
            .map(|own| own.rule.reach())
            .max()?;
        Some((
            Selection {
                quantities,
                ..selection(rulebook, time::now() - LIVE - reach..Millis::MAX)
            },
            None,
        ))
    }

    /// Takes in new rules and overlays.
    fn follow_site(&self, work: &mut Work) {
        let (rulebook, overlays) =
            (self.site.rulebook.borrow().clone(), self.site.overlays.borrow().clone());
        if let Some(rulebook) = rulebook.filter(|new| !Arc::ptr_eq(new, &work.rulebook)) {
            self.with_screen(|screen| screen.set_rules(&rulebook));
            (work.scan, work.rulebook) = (self.recent(&rulebook), rulebook);
        }
        let old = std::mem::replace(&mut work.overlays, overlays);
        if Arc::ptr_eq(&old, &work.overlays) {
            return;
        }
        for (station, overlay) in old.differences(&work.overlays) {
            if self.shard.slots().holds(station.as_str()) {
                self.correct(&work.rulebook, station, &overlay.period, |own| overlay.covers(own));
                work.corrected.insert(station.clone());
            }
        }
    }

    fn correct(
        &self,
        rulebook: &Rulebook,
        station: &StationId,
        period: &Range<Millis>,
        is_covered: impl Fn(&Quantity) -> bool,
    ) {
        let measured =
            rulebook.at(Some(station.as_str())).filter_map(|own| own.rule.quantity.as_ref());
        for quantity in BTreeSet::from_iter(measured.filter(|own| is_covered(own))) {
            if let Some(info) = self.shard.one_series(station, quantity) {
                let period = period.start.max(time::EARLIEST)..period.end.min(info.newest.time + 1);
                self.with_screen(|screen| {
                    screen.corrected.add((station.clone(), quantity.clone()), period)
                });
            }
        }
    }

    fn source(&self) -> Source {
        Source { shard: self.shard.clone(), overlays: self.site.overlays.borrow().clone() }
    }

    /// A rule that another node has just changed or removed must not ring as it was.
    async fn wait_for_rules(&self) {
        let (mut overlays, catalog) = (self.site.overlays.clone(), &self.site.catalog);
        let wanted = self.patiently(async || Ok(catalog.last_record_change().await?)).await;
        let _ = timeout(RULES_ARRIVE_WITHIN, overlays.wait_for(|own| own.version >= wanted)).await;
    }

    async fn review(&self, work: &mut Work, batch: Vec<Task>) {
        self.wait_for_rules().await;
        self.follow_site(work);
        let review = async || {
            Reviewer {
                source: self.source(),
                catalog: &self.site.catalog,
                rulebook: &work.rulebook,
            }
            .run(&batch)
            .await
        };
        let left = self.patiently(review).await;
        self.with_screen(|screen| {
            for (task, left) in batch.into_iter().zip(left) {
                match left {
                    Left::Calm(newest) => screen.note_calm(&task.key, newest),
                    Left::InThePast(end) => screen.note_alarm(&task.key, end),
                    Left::InAlarm => screen.note_alarm(&task.key, Millis::MAX),
                    Left::Unfinished(from) => {
                        screen.note_alarm(&task.key, Millis::MAX);
                        work.backlog.push(Task { period: from..from + TIME_AT_ONCE, ..task });
                    }
                }
            }
        });
    }

    async fn scan_on(&self, selection: &Selection, start: Option<Bookmark>) -> Option<Bookmark> {
        let (page, live) = (Page { start, rows: SCAN_ROWS }, time::now() - LIVE);
        let take = |series: &query::Series, points: &[model::Point]| {
            self.with_screen(|screen| {
                if let Some((key, period)) =
                    screen.take(series.station.as_str(), &series.quantity, points)
                {
                    screen.live.add(key, period.start.max(live)..period.end);
                }
            });
        };
        self.patiently(async || {
            match query::readings(&self.source(), selection, &page, take).await {
                Err(Error::Storage(storage::Error::Damaged(_))) => Ok(None),
                other => other,
            }
        })
        .await
    }

    /// This computes between its waits, and may be cancelled.
    pub async fn run(self: Arc<Self>) {
        let mut site = self.site.clone();
        let Ok(Some(rulebook)) =
            site.rulebook.wait_for(Option::is_some).await.map(|own| own.clone())
        else {
            return;
        };
        let overlays = site.overlays.borrow().clone();
        self.patiently(async || self.get_ready(&rulebook).await).await;
        let mut work = Work {
            scan: self.recent(&rulebook),
            rulebook,
            overlays,
            backlog: Vec::new(),
            through: 0,
            corrected: BTreeSet::new(),
            records: BTreeMap::new(),
        };
        let records = self.patiently(async || Ok(site.catalog.reviewed_overlays().await?)).await;
        for (station, period) in corrections::unreviewed(&work.overlays, records) {
            if self.shard.slots().holds(station.as_str()) {
                self.correct(&work.rulebook, &station, &period, |_| true);
                work.corrected.insert(station);
            }
        }
        loop {
            self.follow_site(&mut work);
            let is_new_round =
                work.backlog.is_empty() && Instant::now() >= *self.next_round.lock().unwrap();
            let mut live = self
                .with_screen(|screen| {
                    if is_new_round {
                        work.backlog.extend(tasks_of(std::mem::take(&mut screen.corrected), false));
                        work.backlog.extend(tasks_of(std::mem::take(&mut screen.late), true));
                        work.backlog.sort_by_key(|task| std::cmp::Reverse(task.period.start));
                        work.through = screen.sequence;
                        if !work.backlog.is_empty() {
                            *self.next_round.lock().unwrap() = Instant::now() + BACKLOG_GATHERS;
                        }
                        let corrected = std::mem::take(&mut work.corrected);
                        work.records.extend(
                            corrected.iter().map(|own| corrections::record(&work.overlays, own)),
                        );
                    }
                    Vec::from_iter(tasks_of(std::mem::take(&mut screen.live), true))
                })
                .unwrap_or_default();
            live.sort_by_key(|task| std::cmp::Reverse(task.period.start));
            while !live.is_empty() {
                self.review(&mut work, next_batch(&mut live)).await;
            }
            if let Some((selection, start)) = work.scan.take() {
                work.scan =
                    self.scan_on(&selection, start).await.map(|next| (selection, Some(next)));
                continue;
            }
            if !work.backlog.is_empty() {
                let batch = next_batch(&mut work.backlog);
                self.review(&mut work, batch).await;
            }
            if work.backlog.is_empty() {
                let records = Vec::from_iter(std::mem::take(&mut work.records));
                if !records.is_empty() {
                    self.patiently(async || {
                        Ok(site.catalog.note_reviewed_overlays(&records).await?)
                    })
                    .await;
                }
                self.shard.keep_journal_after(work.through);
                tokio::select! {
                    _ = timeout(RELEASE_EVERY, self.wake.notified()) => {}
                    Ok(()) = site.rulebook.changed() => {}
                    Ok(()) = site.overlays.changed() => {}
                }
            }
        }
    }
}
