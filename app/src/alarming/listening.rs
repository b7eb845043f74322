//! Runs the silence rules. A station that was already long gone when listening began, or that only
//! files have spoken for, is not expected.

use std::collections::{BTreeMap, HashMap, HashSet};

use alarms::{
    Alarm, Kind, Watch,
    silence::{self, EXPECTED_FOR, Heard},
};
use model::{
    Millis, Point, Quantity, StationId,
    time::{self, HOUR},
};
use query::{Effect, Page, Selection, Series, Sink};
use storage::catalog::AlarmChanges;

use crate::{App, Caller, Result, SHORTEST_SILENCE};

const NOTE_EVERY: Millis = HOUR;

#[derive(Debug)]
pub(super) struct Listening {
    /// Since when readings could have come without a break.
    since: Millis,
    /// When the server was listening before that.
    before: Millis,
    noted: Millis,
    /// When gateways came back, whose stations may follow slowly.
    back: HashMap<String, Millis>,
    /// Alarms that have been offered to the catalog, which may have had them already.
    offered: HashSet<i64>,
}

/// Each station's newest reading that no file brought, from a time on.
struct Newest(Millis, BTreeMap<StationId, (Series, Point)>);

impl Sink<[Point]> for Newest {
    fn add(&mut self, series: &Series, points: &[Point]) {
        let (point, known) = (points[0], self.1.get(&series.station));
        if point.time >= self.0
            && !point.source.is_import()
            && known.is_none_or(|own| own.1.time < point.time)
        {
            self.1.insert(series.station.clone(), (series.clone(), point));
        }
    }
}

/// How long a series may be silent, given its longest normal wait.
pub(super) fn patience(watch: &Watch, wait: Millis) -> Millis {
    watch.rule.window().max(if wait > SHORTEST_SILENCE { wait } else { 0 })
}

impl App {
    pub(super) async fn begin_listening(&self) -> Result<Listening> {
        let now = time::now();
        let before = self.catalog.note_listening(now).await?.unwrap_or(now);
        Ok(Listening {
            since: now,
            before,
            noted: now,
            back: HashMap::new(),
            offered: HashSet::new(),
        })
    }

    /// The end of its last maintenance, which may be ahead.
    fn maintained_until(
        &self,
        station: &StationId,
        quantity: Option<&Quantity>,
        now: Millis,
    ) -> Millis {
        let overlays = self.ingest.overlays();
        let begun = overlays
            .by_station
            .get(station)
            .into_iter()
            .flatten()
            .filter(|own| own.period.start <= now);
        let own = begun.filter(|own| {
            own.effect == Effect::Flag(model::Flag::Maintenance)
                && quantity.map_or(own.quantity.is_none(), |quantity| own.covers(quantity))
        });
        own.map(|own| own.period.end).max().unwrap_or(0)
    }

    async fn hear(
        &self,
        caller: &Caller,
        listening: &Listening,
        watch: &Watch,
        now: Millis,
    ) -> Result<Vec<Heard>> {
        let (window, stations) = (watch.rule.window(), self.stations_of(&watch.rule));
        if stations.as_ref().is_some_and(|own| own.is_empty()) {
            return Ok(Vec::new());
        }
        let is_early = now - listening.since < window + EXPECTED_FOR;
        let newest = Newest(
            if is_early { listening.before } else { now } - window - EXPECTED_FOR,
            BTreeMap::new(),
        );
        let (stations, quantities) = (
            stations.into_iter().flatten().collect(),
            watch.rule.quantity.iter().cloned().collect(),
        );
        let (Newest(_, newest), _) = self
            .latest(
                caller,
                Selection { stations, quantities, ..self.select_all() },
                Page::ALL,
                newest,
            )
            .await?;
        let is_quiet = |point: &Point| 2 * (now - point.time) > window;
        let quiet =
            Vec::from_iter(newest.values().filter(|own| is_quiet(&own.1)).map(|own| &own.0));
        let (mut waits, carriers) = (
            self.longest_normal_waits(caller, &quiet, now..now + 1).await?.into_iter(),
            self.carriers(),
        );
        let heard = newest.iter().map(|(station, (_, point))| {
            let patience =
                patience(watch, if is_quiet(point) { waits.next().unwrap_or(0) } else { 0 });
            let gateway = carriers.get(&point.source.0).cloned();
            let back =
                gateway.as_ref().and_then(|own| listening.back.get(own)).copied().unwrap_or(0);
            let from = listening.since.max(back).max(self.maintained_until(
                station,
                watch.rule.quantity.as_ref(),
                now,
            ));
            Heard {
                station: station.clone(),
                last: point.time,
                patience,
                excused_until: from + patience,
                gateway,
            }
        });
        Ok(heard.collect())
    }

    /// After an error, listening must begin again.
    pub(super) async fn listen(
        &self,
        caller: &Caller,
        listening: &mut Listening,
        open: &[&Alarm],
    ) -> Result<()> {
        let (now, register, mut changes) = (time::now(), self.register(), Vec::new());
        if now - listening.noted > NOTE_EVERY {
            self.catalog.note_listening(now).await?;
            listening.noted = now;
        }
        for (id, saved) in register
            .records
            .rules
            .iter()
            .filter(|own| own.1.rule.enabled && own.1.rule.kind == Kind::Silence)
        {
            let watch = self.watch(id, saved);
            let standing = Vec::from_iter(
                open.iter()
                    .copied()
                    .filter(|own| own.rule == *id && own.kind == Kind::Silence && !own.is_over()),
            );
            changes.extend(silence::review(
                &watch,
                &self.hear(caller, listening, &watch, now).await?,
                &standing,
                now,
            ));
        }
        listening.back.extend(
            changes
                .iter()
                .filter(|own| own.is_over())
                .filter_map(|own| Some((own.gateway.clone()?, now))),
        );
        let offered = std::mem::replace(
            &mut listening.offered,
            changes.iter().filter(|own| !own.is_over()).map(|own| own.id).collect(),
        );
        changes.retain(|own| own.is_over() || !offered.contains(&own.id));
        if changes.is_empty() {
            return Ok(());
        }
        let ids = Vec::from_iter(changes.iter().map(|own| own.id));
        let merge = |mut current: HashMap<i64, Alarm>| {
            let merge = |found: Alarm| match current.remove(&found.id) {
                Some(known) => (found.is_over() && !known.is_over())
                    .then_some(Alarm { episode: found.episode, ..known }),
                None => Some(found),
            };
            AlarmChanges {
                alarms: changes.into_iter().filter_map(merge).collect(),
                ..AlarmChanges::default()
            }
        };
        Ok(self.catalog.change_alarms(&ids, merge).await?)
    }
}
