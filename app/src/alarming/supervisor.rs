//! The master's round. All that it decides is stored with the alarms, so another can take over.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use alarms::{Alarm, Arrival, Kind, Rulebook, State};
use model::{
    Millis,
    time::{self, DAY, SECOND},
};
use storage::catalog::AlarmChanges;
use tokio::time::{sleep, timeout};

use super::listening::Listening;
use crate::{App, Caller, Error, Phase, Result, Role, register::Register};

const ROUND: Duration = Duration::from_millis(500);
/// So that a flood of changes is taken in a few rounds.
const REST: Duration = Duration::from_millis(25);
const LONGEST_LISTEN: Duration = Duration::from_secs(5);
const PAGE: u32 = 2000;
const GROUPED_AT_ONCE: usize = 1000;
/// An owner may know of a new rule before this node does.
const RULES_ARRIVE_WITHIN: Millis = 2 * SECOND;
/// Listening for silence takes at most one part in this many of the time.
const LISTENING_SHARE: u32 = 50;

struct Supervisor {
    app: App,
    caller: Caller,
    open: HashMap<i64, Alarm>,
    /// The number of the last change that is in `open`.
    seen: i64,
}

fn has_rule(rulebook: &Rulebook, alarm: &Alarm) -> bool {
    let is_its_rule = |own: &std::sync::Arc<alarms::Watch>| {
        own.id == alarm.rule
            && own.rule.quantity == alarm.quantity
            && (own.rule.kind == Kind::Silence) == (alarm.kind == Kind::Silence)
    };
    match &alarm.station {
        Some(station) => rulebook.at(Some(station.as_str())).any(is_its_rule),
        None => rulebook.all().any(is_its_rule),
    }
}

/// What follows for an alarm from the time, the rules, shelving, and the alarms after it.
fn tidied(
    alarm: &Alarm,
    register: &Register,
    is_orphan: bool,
    is_outdated: bool,
    now: Millis,
) -> Option<Alarm> {
    let mut new =
        if is_orphan && !alarm.is_over() { alarm.ended_by_rule(now) } else { alarm.clone() };
    let (is_over, books) = (new.is_over(), &mut new.books);
    books.suppressed = register
        .suppressed(alarm, now)
        .filter(|_| alarm.state() < State::Normal || alarm.is_untold());
    let has_passed_unseen = books.suppressed.is_some()
        && alarm.notified.is_none()
        && (is_over || alarm.arrival != Arrival::Live);
    let is_replaced =
        is_outdated && is_over && !alarm.is_untold() && alarm.state() != State::Unacknowledged;
    books.is_excused |= is_orphan || has_passed_unseen || is_replaced;
    books.over_since = books.over_since.or(Some(now)).filter(|_| is_over && alarm.is_end_untold());
    (new != *alarm).then_some(new)
}

impl Supervisor {
    async fn refresh(&mut self) -> Result<()> {
        loop {
            let changes = self.app.catalog.alarms_changed(self.seen, PAGE).await?;
            let is_last = changes.len() < PAGE as usize;
            for (number, alarm) in changes {
                self.seen = number;
                if alarm.is_open() {
                    self.open.insert(alarm.id, alarm)
                } else {
                    self.open.remove(&alarm.id)
                };
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// Live alarms first, and then a day of past events. Returns whether any are left.
    async fn group(&mut self) -> Result<bool> {
        let mut new = Vec::from_iter(self.open.values().filter(|own| own.incident.is_none()));
        let order = |own: &Alarm| (own.arrival != Arrival::Live, own.episode.onset);
        let Some((is_past, start)) = new.iter().map(|own| order(own)).min() else {
            return Ok(false);
        };
        let count = new.len();
        new.retain(|own| order(own) < (is_past, start + DAY));
        new.sort_by_key(|own| order(own));
        let mut new = Vec::from_iter(new.into_iter().take(GROUPED_AT_ONCE).cloned());
        self.app.group_into_incidents(&mut new).await?;
        let assign = |mut current: HashMap<i64, Alarm>| {
            let assign = |new: &Alarm| {
                let known = current
                    .remove(&new.id)
                    .filter(|own| own.incident.is_none() && own.arrival == new.arrival)?;
                Some(Alarm { incident: new.incident, ..known })
            };
            AlarmChanges {
                alarms: new.iter().filter_map(assign).collect(),
                ..AlarmChanges::default()
            }
        };
        self.app
            .catalog
            .change_alarms(&Vec::from_iter(new.iter().map(|own| own.id)), assign)
            .await?;
        self.refresh().await.map(|()| count > new.len())
    }

    async fn tidy(&mut self) -> Result<()> {
        let (rulebook, register, now) =
            (self.app.ingest.rulebook(), self.app.register(), time::now());
        let mut newest = HashMap::new();
        let live = || {
            self.open.values().filter(|own| own.arrival == Arrival::Live && own.withdrawn.is_none())
        };
        for alarm in live() {
            let onset = newest.entry(alarm.subject()).or_insert(0);
            *onset = alarm.episode.onset.max(*onset);
        }
        let tidy = |alarm: &Alarm| {
            let is_orphan = (!alarm.is_over() || alarm.state() < State::Normal)
                && now - alarm.learned > RULES_ARRIVE_WITHIN
                && !has_rule(&rulebook, alarm);
            let later = newest.get(&alarm.subject()).copied();
            let is_outdated = alarm.arrival == Arrival::Live
                && later.is_some_and(|onset| onset > alarm.episode.onset);
            tidied(alarm, &register, is_orphan, is_outdated, now)
        };
        let ids = Vec::from_iter(self.open.values().filter_map(tidy).map(|own| own.id));
        if ids.is_empty() {
            return Ok(());
        }
        self.app.catch_up().await?;
        if *self.app.ingest.rulebook() != *rulebook {
            return Ok(());
        }
        let change = |current: HashMap<i64, Alarm>| AlarmChanges {
            alarms: current.values().filter_map(tidy).collect(),
            ..AlarmChanges::default()
        };
        self.app.catalog.change_alarms(&ids, change).await?;
        self.refresh().await
    }

    /// Until it is no longer the master, or something fails.
    async fn run(app: App) -> Result<()> {
        let (mut news, (open, seen)) = (app.catalog.alarm_news(), app.catalog.open_alarms().await?);
        let (caller, open) = (
            Caller::internal("the server", Role::Administrator),
            open.into_iter().map(|own| (own.id, own)).collect(),
        );
        let (mut own, mut listening, mut listen_at) =
            (Self { app, caller, open, seen }, None::<Listening>, Instant::now());
        while own.app.is_master() && *own.app.phase.borrow() != Phase::Stopping {
            own.refresh().await?;
            let has_more = own.group().await?;
            own.tidy().await?;
            own.app.send_notices(&own.caller, &Vec::from_iter(own.open.values())).await?;
            if Instant::now() >= listen_at {
                let began = Instant::now();
                let mut state = match listening.take() {
                    Some(state) => state,
                    None => own.app.begin_listening().await?,
                };
                own.refresh().await?;
                // While readings cannot be read they cannot be written either, which is no station's fault.
                let open = Vec::from_iter(own.open.values());
                let heard =
                    timeout(LONGEST_LISTEN, own.app.listen(&own.caller, &mut state, &open)).await;
                listening = matches!(heard, Ok(Ok(()))).then_some(state);
                listen_at =
                    Instant::now() + (began.elapsed() * LISTENING_SHARE).clamp(ROUND, 60 * ROUND);
            }
            if !has_more {
                sleep(REST).await;
                let _ = timeout(ROUND, news.changed()).await;
            }
        }
        Ok(())
    }
}

impl App {
    pub(crate) async fn supervise_alarms(self) {
        while *self.phase.borrow() != Phase::Stopping {
            match if self.is_master() { Supervisor::run(self.clone()).await } else { Ok(()) } {
                // The shard's own watcher reports that.
                Ok(()) | Err(Error::Unavailable(_)) => {}
                Err(error) => tracing::error!("alarms cannot be seen to: {error}"),
            }
            sleep(ROUND).await;
        }
    }
}
