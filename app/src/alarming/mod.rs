//! Alarms as people meet them. Owners find them (see `ingest`); the master groups them, watches for
//! silence and decides on messages; any node lists them and takes acknowledgements.

mod board;
mod incidents;
mod listening;
mod notices;
mod rules;
mod supervisor;
mod suppressions;
mod trial;
mod wind;

use alarms::{Alarm, Books, Note, State, Suppressed};
pub(crate) use board::{AlarmFollower, Board};
pub use incidents::Incident;
use model::{Millis, time};
use query::Selection;
pub use rules::RuleRecord;
pub(crate) use rules::{SavedRule, default_rules};
use serde::Serialize;
use storage::catalog::{AlarmChanges, AlarmFilter};
pub use suppressions::{NewSuppression, Suppression};
pub(crate) use trial::TrialWork;
pub use trial::{NewTrial, Trial};
use utoipa::ToSchema;
pub use wind::Wind;

use crate::{App, Caller, Error, LIST_PAGE, Permission, Result, input, register::Register};

const MOST_NOTES: usize = 50;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AlarmRecord {
    #[serde(flatten)]
    pub alarm: Alarm,
    pub state: State,
    /// The station's name, or the gateway's.
    pub place: String,
}

/// Which alarms or incidents to list.
#[derive(Debug, Clone)]
pub struct AlarmQuery {
    /// Only its stations and period count.
    pub selection: Selection,
    pub rule: Option<String>,
    /// The id of the last one seen.
    pub before: Option<i64>,
}

impl Caller {
    pub(crate) fn sees(&self, alarm: &Alarm) -> bool {
        alarm.stations().any(|own| self.reaches(own))
    }
}

impl App {
    pub(crate) fn alarm_record(
        &self,
        caller: &Caller,
        register: &Register,
        alarm: &Alarm,
    ) -> AlarmRecord {
        let state = match (alarm.state(), register.suppressed(alarm, time::now())) {
            (state, Some(Suppressed::Shelved)) if state < State::Normal => State::Shelved,
            (state, Some(Suppressed::OutOfService)) if state < State::Normal => State::OutOfService,
            (state, _) => state,
        };
        let name =
            |id| self.known_station(id).map_or_else(|_| id.to_string(), |own| own.name().into());
        let gateway = || format!("gateway {}", alarm.gateway.as_deref().unwrap_or_default());
        let place = alarm.station.as_ref().map_or_else(gateway, name);
        let mut alarm = Alarm { books: Books::default(), ..alarm.clone() };
        alarm.gateway_stations.retain(|own| caller.reaches(own));
        AlarmRecord { alarm, state, place }
    }

    fn records_for(&self, caller: &Caller, alarms: &[Alarm]) -> Vec<AlarmRecord> {
        let register = self.register();
        alarms
            .iter()
            .filter(|own| caller.sees(own))
            .map(|own| self.alarm_record(caller, &register, own))
            .collect()
    }

    pub async fn alarm(&self, caller: &Caller, id: i64) -> Result<AlarmRecord> {
        caller.require_somewhere(Permission::Read)?;
        let found = Vec::from_iter(self.catalog.alarm(id).await?);
        self.records_for(caller, &found)
            .pop()
            .ok_or_else(|| Error::NotFound(format!("there is no alarm {id}")))
    }

    /// It rises with every change to any alarm.
    pub async fn alarm_version(&self) -> Result<i64> {
        Ok(self.catalog.last_alarm_change().await?)
    }

    /// All that are not back to normal: the unanswered first, then the gravest, then the newest.
    pub async fn standing_alarms(
        &self,
        caller: &Caller,
        selection: Selection,
    ) -> Result<Vec<AlarmRecord>> {
        let (stations, (mut open, _)) =
            (caller.narrow(selection)?.stations, self.catalog.open_alarms().await?);
        open.retain(|own| {
            own.state() < State::Normal
                && (stations.is_empty() || own.stations().any(|own| stations.contains(own)))
        });
        let mut records = self.records_for(caller, &open);
        records.sort_by_key(|own| {
            (own.state, std::cmp::Reverse((own.alarm.severity, own.alarm.episode.raised)))
        });
        Ok(records)
    }

    async fn filter_for(
        &self,
        caller: &Caller,
        query: AlarmQuery,
        one_an_incident: bool,
    ) -> Result<AlarmFilter> {
        let (Selection { stations, period, .. }, mut before) =
            (caller.narrow(query.selection)?, (Millis::MAX, 0));
        if let Some(id) = query.before {
            let last = self
                .catalog
                .alarm(id)
                .await?
                .ok_or_else(|| Error::NotFound(format!("there is no alarm {id}")))?;
            before = (last.episode.onset, id);
        }
        Ok(AlarmFilter { stations, rule: query.rule, period, before, one_an_incident })
    }

    /// Those that overlap the period, the newest onset first.
    pub async fn alarms(&self, caller: &Caller, query: AlarmQuery) -> Result<Vec<AlarmRecord>> {
        let filter = self.filter_for(caller, query, false).await?;
        Ok(self.records_for(caller, &self.catalog.alarms(&filter, LIST_PAGE).await?))
    }

    /// Doing it again adds the note, and releases a latched alarm that has cleared.
    pub async fn acknowledge(&self, caller: &Caller, id: i64, note: &str) -> Result<AlarmRecord> {
        caller.require_somewhere(Permission::Acknowledge)?;
        let missing = || Error::NotFound(format!("there is no alarm {id}"));
        let alarm =
            self.catalog.alarm(id).await?.filter(|own| caller.sees(own)).ok_or_else(missing)?;
        if alarm.notes.len() >= MOST_NOTES && !note.is_empty() {
            return Err(Error::TooLarge(format!(
                "an alarm may have {MOST_NOTES} notes; acknowledge it with none"
            )));
        }
        let entry = ("acknowledged an alarm", format!("{id}: {}", alarm.name));
        self.acknowledge_all(caller, &[id], note, entry).await?.pop().ok_or_else(missing)
    }

    async fn acknowledge_all(
        &self,
        caller: &Caller,
        ids: &[i64],
        text: &str,
        (action, about): (&str, String),
    ) -> Result<Vec<AlarmRecord>> {
        let text = if text.trim().is_empty() { String::new() } else { input::note("note", text)? };
        let (entry, mut done) =
            (caller.did(action, format!("{about}. {text}").trim_end()), Vec::new());
        let note = Note { by: caller.name.to_string(), time: entry.time_ms, text };
        let acknowledge = |current: std::collections::HashMap<i64, Alarm>| {
            done.extend(current.into_values());
            for alarm in &mut done {
                alarm.acknowledge(note.clone());
                alarm.notes.truncate(MOST_NOTES);
            }
            AlarmChanges { alarms: done.clone(), entry: Some(entry), ..AlarmChanges::default() }
        };
        self.catalog.change_alarms(ids, acknowledge).await?;
        Ok(self.records_for(caller, &done))
    }
}
