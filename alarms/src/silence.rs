//! One silence rule over the whole site, since a dead gateway must be one alarm.

use std::collections::{BTreeMap, HashSet};

use model::{Millis, StationId, time::DAY};

use crate::{Alarm, Arrival, Episode, Watch};

/// How long a station is listened for, beyond its rule's window.
pub const EXPECTED_FOR: Millis = 3 * DAY;

/// A station that is expected to report.
#[derive(Debug, Clone)]
pub struct Heard {
    pub station: StationId,
    /// The time of its newest reading.
    pub last: Millis,
    /// How long it may be silent.
    pub patience: Millis,
    /// No alarm before then: the server has been away, say, or it has been in maintenance.
    pub excused_until: Millis,
    /// The gateway or token that it last came through.
    pub gateway: Option<String>,
}

impl Heard {
    fn is_fresh(&self, now: Millis) -> bool {
        now - self.last <= self.patience
    }

    fn is_overdue(&self, now: Millis) -> bool {
        !self.is_fresh(now) && now >= self.excused_until
    }

    fn alarm(&self, watch: &Watch, now: Millis) -> Alarm {
        let episode = Episode {
            onset: self.last,
            raised: now,
            cleared: None,
            peak: None,
            peak_time: self.last,
            over_range_time: None,
        };
        Alarm::new(watch, &self.station, episode, Arrival::Live, now)
    }
}

/// The alarms that are new or have cleared. `standing` are the rule's that are going on.
pub fn review(watch: &Watch, heard: &[Heard], standing: &[&Alarm], now: Millis) -> Vec<Alarm> {
    let (mut by_gateway, mut changes) = (BTreeMap::<_, Vec<&Heard>>::new(), Vec::new());
    heard.iter().for_each(|own| by_gateway.entry(own.gateway.as_ref()).or_default().push(own));
    let by_station = BTreeMap::from_iter(heard.iter().map(|own| (&own.station, own)));
    for alarm in standing {
        let Episode { onset, raised, .. } = alarm.episode;
        let own = Vec::from_iter(alarm.stations().filter_map(|own| by_station.get(own).copied()));
        // With nothing left behind a gateway, its stations may have found another.
        let behind = by_gateway.get(&alarm.gateway.as_ref()).filter(|_| alarm.gateway.is_some());
        // An old backlog is no sign of life.
        let is_back = behind
            .unwrap_or(&own)
            .iter()
            .any(|own| own.last > onset && (own.last >= raised || own.is_fresh(now)));
        let has_moved = own.is_empty() && now - onset < EXPECTED_FOR;
        if is_back || has_moved {
            changes.push(Alarm {
                episode: Episode { cleared: Some(now), ..alarm.episode },
                ..Alarm::clone(alarm)
            });
        }
    }
    let silent = standing.iter().flat_map(|alarm| {
        let is_silent = |own: &&StationId| {
            alarm.station.is_some()
                || by_station.get(own).is_none_or(|own| own.last <= alarm.episode.onset)
        };
        alarm.stations().filter(is_silent)
    });
    let known: HashSet<_> = silent.collect();
    for (gateway, mut stations) in by_gateway {
        if gateway.is_some() && standing.iter().any(|own| own.gateway.as_ref() == gateway) {
            continue;
        }
        stations.retain(|own| !known.contains(&own.station));
        let overdue = stations.iter().filter(|own| own.is_overdue(now));
        let Some(newest) =
            stations.iter().max_by_key(|own| own.last).filter(|_| overdue.clone().count() > 0)
        else {
            continue;
        };
        // Its stations pass their time one after another, so the rest need only be well on the way.
        match gateway.filter(|_| {
            stations.len() > 1 && stations.iter().all(|own| 2 * (now - own.last) > own.patience)
        }) {
            Some(name) => changes.push(Alarm {
                id: Alarm::id_of(watch, &format!("\0{name}"), newest.last),
                station: None,
                gateway: Some(name.clone()),
                gateway_stations: stations.iter().map(|own| own.station.clone()).collect(),
                ..newest.alarm(watch, now)
            }),
            None => changes.extend(overdue.map(|own| own.alarm(watch, now))),
        }
    }
    changes
}

/// For a trial: the alarm, if any, between a reading and the next or the end.
pub fn between(
    last: Millis,
    next: Option<Millis>,
    end: Millis,
    patience: Millis,
) -> Option<Episode> {
    let raised = last + patience;
    (raised < next.unwrap_or(end)).then_some(Episode {
        onset: last,
        raised,
        cleared: next,
        peak: None,
        peak_time: last,
        over_range_time: None,
    })
}
