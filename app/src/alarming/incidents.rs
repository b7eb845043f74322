//! Alarms that are close in time and place are one incident. It has no record of its own: its id is
//! that of the first alarm that was found.

use std::collections::{BTreeMap, BTreeSet};

use alarms::{Alarm, Arrival, Severity, State};
use model::{Millis, time::MINUTE};
use query::Selection;
use serde::Serialize;
use utoipa::ToSchema;

use super::{AlarmQuery, AlarmRecord, wind::Wind};
use crate::{App, Caller, Error, Permission, Result};

const LISTED: u32 = 50;
/// In a list or a message.
pub(super) const SHOWN_ALARMS: usize = 20;
/// Of those that new alarms are compared with.
const MOST_CANDIDATES: u32 = 2000;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Incident {
    pub id: i64,
    pub title: String,
    /// The gravest of its alarms', and the most pressing state.
    pub severity: Severity,
    pub state: State,
    pub start: i64,
    /// Null while any alarm goes on.
    pub end: Option<i64>,
    pub learned: i64,
    pub alarm_count: usize,
    /// The gravest first. A list or a message has the first 20.
    pub alarms: Vec<AlarmRecord>,
    /// As it began. Null in a list, for faults of equipment, and with no wind readings.
    pub wind: Option<Wind>,
}

impl Incident {
    pub(super) fn of(id: i64, mut alarms: Vec<AlarmRecord>) -> Option<Self> {
        alarms.sort_by_key(|own| {
            (
                own.state == State::Withdrawn,
                std::cmp::Reverse(own.alarm.severity),
                own.alarm.episode.onset,
            )
        });
        let standing = alarms.iter().filter(|own| own.state != State::Withdrawn).count().max(1);
        let (first, standing) = (alarms.first()?, &alarms[..standing]);
        let others = match BTreeSet::from_iter(
            standing.iter().map(|own| (&own.alarm.station, &own.alarm.gateway)),
        )
        .len()
            - 1
        {
            0 => String::new(),
            1 => " and 1 more place".into(),
            more => format!(" and {more} more places"),
        };
        let ends: Option<Vec<Millis>> =
            standing.iter().map(|own| own.alarm.episode.cleared.or(own.alarm.withdrawn)).collect();
        Some(Self {
            id,
            title: format!("{} at {}{others}", first.alarm.name, first.place),
            severity: first.alarm.severity,
            state: standing.iter().map(|own| own.state).min()?,
            start: standing.iter().map(|own| own.alarm.episode.onset).min()?,
            end: ends.into_iter().flatten().max(),
            learned: standing.iter().map(|own| own.alarm.learned).min()?,
            alarm_count: alarms.len(),
            alarms,
            wind: None,
        })
    }
}

impl App {
    /// Those with an alarm that fits, the newest first.
    pub async fn incidents(&self, caller: &Caller, query: AlarmQuery) -> Result<Vec<Incident>> {
        let firsts =
            self.catalog.alarms(&self.filter_for(caller, query, true).await?, LISTED).await?;
        let ids = Vec::from_iter(firsts.iter().map(|own| own.id));
        let mut all = self.records_for(caller, &self.catalog.alarms_of_incidents(&ids).await?);
        let mut incidents = Vec::new();
        for id in ids {
            incidents.extend(Incident::of(
                id,
                all.extract_if(.., |own| own.alarm.incident == Some(id)).collect(),
            ));
        }
        for alarms in
            incidents.iter_mut().map(|own| &mut own.alarms).filter(|own| own.len() > SHOWN_ALARMS)
        {
            // The highest peak must be among those that are shown.
            let alike =
                (0..alarms.len()).filter(|&at| alarms[at].alarm.rule == alarms[0].alarm.rule);
            let worst = alike
                .max_by(|&a, &b| alarms[a].alarm.excess().total_cmp(&alarms[b].alarm.excess()));
            alarms.swap(SHOWN_ALARMS - 1, worst.unwrap_or(0).max(SHOWN_ALARMS - 1));
            alarms.truncate(SHOWN_ALARMS);
        }
        Ok(incidents)
    }

    /// With only their alarms that want attention, the most pressing first.
    pub async fn open_incidents(
        &self,
        caller: &Caller,
        selection: Selection,
    ) -> Result<Vec<Incident>> {
        let mut groups = BTreeMap::<i64, Vec<AlarmRecord>>::new();
        for own in self.standing_alarms(caller, selection).await? {
            if own.state < State::Shelved {
                groups.entry(own.alarm.incident.unwrap_or(own.alarm.id)).or_default().push(own);
            }
        }
        let mut incidents =
            Vec::from_iter(groups.into_iter().filter_map(|own| Incident::of(own.0, own.1)));
        incidents.sort_by_key(|own| (own.state, std::cmp::Reverse((own.severity, own.start))));
        Ok(incidents)
    }

    pub(super) async fn incident_without_wind(&self, caller: &Caller, id: i64) -> Result<Incident> {
        let alarms = self.records_for(caller, &self.catalog.alarms_of_incidents(&[id]).await?);
        Incident::of(id, alarms)
            .ok_or_else(|| Error::NotFound(format!("there is no incident {id}")))
    }

    pub async fn incident(&self, caller: &Caller, id: i64) -> Result<Incident> {
        caller.require_somewhere(Permission::Read)?;
        let incident = self.incident_without_wind(caller, id).await?;
        Ok(Incident { wind: self.wind_at(caller, &incident).await?, ..incident })
    }

    /// Acknowledges those of its alarms that are not back to normal.
    pub async fn acknowledge_incident(
        &self,
        caller: &Caller,
        id: i64,
        note: &str,
    ) -> Result<Incident> {
        caller.require_somewhere(Permission::Acknowledge)?;
        let Incident { title, alarms, .. } = self.incident_without_wind(caller, id).await?;
        let mut ids = Vec::from_iter(
            alarms.iter().filter(|own| own.state < State::Normal).map(|own| own.alarm.id),
        );
        ids.extend(ids.is_empty().then_some(alarms[0].alarm.id));
        self.acknowledge_all(
            caller,
            &ids,
            note,
            ("acknowledged an incident", format!("{id}: {title}")),
        )
        .await?;
        self.incident_without_wind(caller, id).await
    }

    /// Gives each of the new alarms an incident.
    pub(super) async fn group_into_incidents(&self, new: &mut [Alarm]) -> Result<()> {
        let settings = self.settings().alarms;
        let (gap, onsets) = (
            Millis::from(settings.incident_minutes) * MINUTE,
            new.iter().map(|own| own.episode.onset),
        );
        let Some((first, last)) = onsets.clone().min().zip(onsets.max()) else { return Ok(()) };
        let mut known =
            self.catalog.alarms_begun(first - gap..last + gap + 1, MOST_CANDIDATES).await?;
        known.retain(|own| own.incident.is_some() && own.withdrawn.is_none());
        let place =
            |alarm: &Alarm| alarm.station.as_ref().and_then(|id| self.known_station(id).ok());
        let kind = |alarm: &Alarm| (alarm.is_of_equipment(), alarm.arrival == Arrival::Live);
        let are_close = |a: &Alarm, b: &Alarm| {
            let metres = || place(a)?.metres_to(&place(b)?);
            kind(a) == kind(b)
                && (a.episode.onset - b.episode.onset).abs() <= gap
                && (a.is_of_equipment()
                    || metres().is_none_or(|metres| metres <= f64::from(settings.incident_metres)))
        };
        // Each spreads to those near it, so the order in which they came makes no difference.
        new.sort_by_key(|own| own.episode.onset);
        loop {
            while let Some(member) = known.pop() {
                for alarm in
                    new.iter_mut().filter(|own| own.incident.is_none() && are_close(own, &member))
                {
                    alarm.incident = member.incident;
                    known.push(alarm.clone());
                }
            }
            let Some(first) = new.iter_mut().find(|own| own.incident.is_none()) else {
                return Ok(());
            };
            first.incident = Some(first.id);
            known.push(first.clone());
        }
    }
}
