//! The master casts doubt on the reports whose period the change feed names, and has them checked.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    ops::Range,
    time::Duration,
};

use model::{
    Millis,
    time::{self, DAY, MINUTE},
};
use query::ALL_TIME;
use rangemap::RangeSet;

use crate::{App, Caller, Phase, Result, Role, queue::OWN_POOL};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// An older position only costs some checks, so it is seldom saved.
const SAVE_EVERY: Millis = 5 * MINUTE;
/// Before a check that came to nothing is queued again.
const CHECK_LOST_AFTER: Millis = 3 * MINUTE;
const QUEUED_CHECKS: usize = 4;

#[derive(Default)]
struct Watch {
    position: Option<String>,
    saved: Millis,
    /// Alarms follow their readings by a moment, so each change casts doubt twice.
    last: Vec<Range<Millis>>,
    /// A hash of the stations' declared reporting periods and the day, as last seen.
    background: Option<u64>,
}

impl App {
    async fn follow_changes(&self, caller: &Caller, watch: &mut Watch) -> Result<()> {
        let (Some(latest), stored) = self.catalog.report_cursor().await? else { return Ok(()) };
        let feed = self
            .changes(caller, self.select_all(), watch.position.as_deref().or(stored.as_deref()))
            .await?;
        // The feed does not tell of reporting periods. Undeclared ones drift, so all are checked daily.
        let mut hasher = DefaultHasher::new();
        (time::now() / DAY).hash(&mut hasher);
        for own in self.stations(caller)? {
            let declared = (own.details.period_seconds, &own.details.quantity_period_seconds);
            if declared.0.is_some() || !declared.1.is_empty() {
                (&own.id, declared).hash(&mut hasher);
            }
        }
        let background = hasher.finish();
        let doubts_all = feed.reset || watch.background.is_some_and(|own| own != background);
        let periods = feed
            .changes
            .iter()
            .map(|own| own.from..own.to.unwrap_or(ALL_TIME.end))
            .chain(doubts_all.then_some(ALL_TIME));
        let periods = Vec::from_iter(RangeSet::from_iter(periods.filter(|own| own.start < latest)));
        let (all, now) = ([&periods[..], &watch.last].concat(), time::now());
        if !all.is_empty() || now - watch.saved > SAVE_EVERY {
            self.catalog.doubt_reports(&all, &feed.cursor).await?;
            watch.saved = now;
        }
        (watch.position, watch.last, watch.background) =
            (Some(feed.cursor), periods, Some(background));
        Ok(())
    }

    async fn queue_checks(&self, caller: &Caller) -> Result<()> {
        let queued =
            self.catalog.open_jobs().await?.iter().filter(|own| own.pool == OWN_POOL).count();
        for _ in queued..QUEUED_CHECKS {
            let Some(row) = self
                .catalog
                .take_doubted_report(time::now(), time::now() + CHECK_LOST_AFTER)
                .await?
            else {
                break;
            };
            self.check_report(caller, &row).await?;
        }
        Ok(())
    }

    pub(crate) async fn look_after_reports(self) {
        let (caller, mut watch) = (Caller::internal(OWN_POOL, Role::Officer), Watch::default());
        while *self.phase.borrow() != Phase::Stopping {
            if self.is_master() {
                self.issue_what_is_due().await;
                // Whatever fails here is tried again from the same position.
                let _ = self.follow_changes(&caller, &mut watch).await;
                let _ = self.queue_checks(&caller).await;
            } else {
                watch = Watch::default();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
