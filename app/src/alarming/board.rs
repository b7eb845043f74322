//! The latest changes of alarms, which a node fetches once for all its live streams.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use alarms::Alarm;
use tokio::{sync::watch, time::timeout};

use crate::{App, Phase};

const KEPT: usize = 2000;
const PAGE: u32 = 500;
/// While anyone is following. Other nodes' changes wake nobody.
const LOOK_EVERY: Duration = Duration::from_millis(20);
const WAIT_FOR_CATALOG: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
struct Recent {
    /// Every later change is here.
    start: i64,
    changes: VecDeque<(i64, Arc<Alarm>)>,
}

impl Recent {
    fn newest(&self) -> i64 {
        self.changes.back().map_or(self.start, |last| last.0)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Board(watch::Sender<Option<Recent>>);

pub(crate) struct AlarmFollower {
    app: App,
    recent: watch::Receiver<Option<Recent>>,
    /// The number of the last change that it has returned. `None` until the catalog has answered.
    pub seen: Option<i64>,
}

impl App {
    /// From the change `after`, or from now. Readings must stream while the catalog is down.
    pub(crate) async fn follow_alarms(&self, after: Option<i64>) -> AlarmFollower {
        let (recent, last) = (
            self.board.0.subscribe(),
            timeout(WAIT_FOR_CATALOG, self.catalog.last_alarm_change()).await,
        );
        let seen = after.into_iter().chain(last.ok().and_then(Result::ok)).min();
        AlarmFollower { app: self.clone(), recent, seen }
    }

    pub(crate) async fn keep_board_fresh(self) {
        let (board, mut news) = (&self.board.0, self.catalog.alarm_news());
        while *self.phase.borrow() != Phase::Stopping {
            let (newest, is_followed) =
                (board.borrow().as_ref().map(Recent::newest), board.receiver_count() > 0);
            let pause = if is_followed && self.is_clustered() { LOOK_EVERY } else { IDLE };
            match newest {
                _ if !is_followed => _ = board.send_replace(None),
                None => {
                    _ = board.send_replace(
                        self.catalog
                            .last_alarm_change()
                            .await
                            .ok()
                            .map(|start| Recent { start, ..Recent::default() }),
                    )
                }
                Some(newest) => {
                    let changes =
                        self.catalog.alarms_changed(newest, PAGE).await.unwrap_or_default();
                    if !changes.is_empty() {
                        board.send_modify(|recent| {
                            recent.iter_mut().for_each(|own| own.add(&changes))
                        });
                        continue;
                    }
                }
            }
            let _ = timeout(pause, news.changed()).await;
        }
    }
}

impl Recent {
    fn add(&mut self, changes: &[(i64, Alarm)]) {
        self.changes
            .extend(changes.iter().map(|(number, alarm)| (*number, Arc::new(alarm.clone()))));
        let oldest = self.changes.drain(..self.changes.len().saturating_sub(KEPT)).next_back();
        self.start = oldest.map_or(self.start, |own| own.0);
    }
}

impl AlarmFollower {
    /// Safe to cancel. One that is far behind gets each alarm once, as it is now.
    pub async fn next(&mut self) -> Vec<Arc<Alarm>> {
        loop {
            let Some(seen) = self.seen else {
                self.seen = self
                    .recent
                    .wait_for(Option::is_some)
                    .await
                    .ok()
                    .and_then(|own| Some(own.as_ref()?.start));
                continue;
            };
            let kept = {
                let recent = self
                    .recent
                    .wait_for(|own| own.as_ref().is_some_and(|own| own.newest() > seen))
                    .await;
                let recent = recent.expect("the app is here");
                let recent = recent.as_ref().filter(|own| own.start <= seen);
                recent.map(|own| {
                    Vec::from_iter(
                        own.changes
                            .range(own.changes.partition_point(|own| own.0 <= seen)..)
                            .cloned(),
                    )
                })
            };
            let changes = match kept {
                Some(changes) => changes,
                None => {
                    let stored =
                        self.app.catalog.alarms_changed(seen, PAGE).await.unwrap_or_default();
                    stored.into_iter().map(|(number, alarm)| (number, Arc::new(alarm))).collect()
                }
            };
            if let Some(last) = changes.last() {
                self.seen = Some(last.0);
                return changes.into_iter().map(|own| own.1).collect();
            }
            tokio::time::sleep(IDLE).await;
        }
    }
}
