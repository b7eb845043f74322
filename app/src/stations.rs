//! The list of stations, kept in memory in front of the catalog.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, RwLock},
};

use foldhash::HashMap;
use ingest::{Latest, Periods};
use model::{Millis, Quantity, StationId, quoted, time::SECOND};
use query::{Page, Selection};
use serde::{Deserialize, Serialize};
use storage::catalog::AuditEntry;
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Position, Result};

const MAX_PERIOD_SECONDS: u32 = 31 * 86_400;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StationDetails {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latitude: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub longitude: Option<f64>,
    /// Of its inlet, in metres above the ground.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub height: Option<f64>,
    /// For choosing many stations at once.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// A note of its instruments. Their dated history is in `installs`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<String>,
    /// How often it is meant to report, for coverage. Without it, each series' usual gap serves.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<u32>,
    /// The same for quantities that differ from the rest.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schema(value_type = BTreeMap<String, u32>)]
    pub quantity_period_seconds: BTreeMap<Quantity, u32>,
}

#[derive(Debug, Clone)]
pub struct Station {
    pub id: StationId,
    pub details: Arc<StationDetails>,
}

impl Station {
    pub fn name(&self) -> &str {
        self.details.name.as_deref().unwrap_or(self.id.as_str())
    }

    pub fn position(&self) -> Option<Position> {
        Some(Position { latitude: self.details.latitude?, longitude: self.details.longitude? })
    }

    /// Metres east and north, if both have a position.
    pub fn way_to(&self, other: &Station) -> Option<(f64, f64)> {
        Some(self.position()?.way_to(other.position()?))
    }

    pub fn metres_to(&self, other: &Station) -> Option<f64> {
        self.way_to(other).map(|(east, north)| east.hypot(north))
    }

    /// Degrees from north.
    pub fn bearing_to(&self, other: &Station) -> Option<f64> {
        self.way_to(other).map(|(east, north)| query::direction_of(east, north))
    }
}

impl StationDetails {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if let Some((latitude, longitude)) = self.latitude.zip(self.longitude) {
            Position { latitude, longitude }.check()?;
        }
        let mut periods = self.period_seconds.iter().chain(self.quantity_period_seconds.values());
        match (self.latitude, self.longitude) {
            (Some(_), None) | (None, Some(_)) => Err("give latitude and longitude together"),
            _ if self.height.is_some_and(|metres| !(0.0..=1000.0).contains(&metres)) => {
                Err("a height is between 0 and 1000 metres above the ground")
            }
            _ if [&self.devices, &self.groups].into_iter().any(|names| {
                names.len() > 64 || names.iter().any(|own| own.is_empty() || own.len() > 128)
            }) =>
            {
                Err("a station has up to 64 devices and 64 groups, with names of 1 to 128 bytes")
            }
            _ if periods.any(|seconds| !(1..=MAX_PERIOD_SECONDS).contains(seconds)) => {
                Err("a reporting period is between 1 second and 31 days")
            }
            _ if self
                .name
                .as_ref()
                .is_some_and(|name| name.trim().is_empty() || name.len() > 256) =>
            {
                Err("a station's name has 1 to 256 bytes; leave it out to use the id")
            }
            _ => Ok(()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Registry {
    known: RwLock<HashMap<StationId, Arc<StationDetails>>>,
    periods: RwLock<Arc<Periods>>,
    groups: RwLock<HashMap<String, BTreeSet<StationId>>>,
    /// Shared by all the stations that have no details.
    blank: Arc<StationDetails>,
    /// Keeps memory and the catalog changing in the same order.
    changing: tokio::sync::Mutex<()>,
}

impl Registry {
    /// `None` removes it. Returns whether its groups have changed.
    fn set(&self, id: StationId, details: Option<StationDetails>) -> bool {
        let (is_removed, details) = (details.is_none(), details.unwrap_or_default());
        let millis = |seconds: u32| Millis::from(seconds) * SECOND;
        let own = details
            .quantity_period_seconds
            .iter()
            .map(|(quantity, &seconds)| (quantity.clone(), millis(seconds)));
        let declared = Some((details.period_seconds.map(millis), own.collect()))
            .filter(|declared| *declared != Default::default());
        let mut periods = self.periods.write().unwrap();
        if periods.0.get(&id) != declared.as_ref() {
            let all = &mut Arc::make_mut(&mut periods).0;
            all.remove(&id);
            all.extend(declared.map(|declared| (id.clone(), declared)));
        }
        let details = if details == *self.blank { self.blank.clone() } else { Arc::new(details) };
        let (mut known, mut groups) = (self.known.write().unwrap(), self.groups.write().unwrap());
        let old =
            if is_removed { known.remove(&id) } else { known.insert(id.clone(), details.clone()) };
        let old = old.as_ref().map_or(&[][..], |old| &old.groups);
        old.iter().for_each(|name| _ = groups.get_mut(name).map(|members| members.remove(&id)));
        details
            .groups
            .iter()
            .for_each(|name| _ = groups.entry(name.clone()).or_default().insert(id.clone()));
        old != details.groups
    }

    pub fn members(&self, group: &str) -> BTreeSet<StationId> {
        self.groups.read().unwrap().get(group).cloned().unwrap_or_default()
    }

    pub fn ids(&self) -> Vec<StationId> {
        self.known.read().unwrap().keys().cloned().collect()
    }

    pub fn len(&self) -> usize {
        self.known.read().unwrap().len()
    }

    /// The positions of those that do not exist.
    pub fn unknown<'a>(&self, ids: impl Iterator<Item = &'a StationId>) -> Vec<usize> {
        let known = self.known.read().unwrap();
        ids.enumerate().filter(|(_, id)| !known.contains_key(*id)).map(|(at, _)| at).collect()
    }

    pub fn periods(&self) -> Arc<Periods> {
        self.periods.read().unwrap().clone()
    }
}

impl App {
    /// Takes in those that have changed since a version of the catalog's list.
    pub(crate) async fn reload_stations(&self, since: i64) -> Result<()> {
        let _in_order = self.stations.changing.lock().await;
        let mut has_new_groups = false;
        for (id, details) in self.catalog.stations(since).await? {
            let damaged = |error| {
                Error::Internal(format!(
                    "the catalog's station {} is damaged: {error}",
                    quoted(&id)
                ))
            };
            has_new_groups |=
                self.stations.set(id.parse()?, serde_json::from_str(&details).map_err(damaged)?);
        }
        if has_new_groups {
            self.publish_rulebook();
        }
        Ok(())
    }

    /// In the order of their ids.
    pub fn stations(&self, caller: &Caller) -> Result<Vec<Station>> {
        caller.require_somewhere(Permission::Read)?;
        let station = |(id, details): (&StationId, &Arc<StationDetails>)| Station {
            id: id.clone(),
            details: details.clone(),
        };
        let mut stations: Vec<_> =
            self.stations.known.read().unwrap().iter().map(station).collect();
        stations.retain(|station| caller.reaches(&station.id));
        stations.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        Ok(stations)
    }

    pub fn station(&self, caller: &Caller, id: &StationId) -> Result<Station> {
        caller.require_at(Permission::Read, id)?;
        self.known_station(id)
    }

    pub(crate) fn known_station(&self, id: &StationId) -> Result<Station> {
        let details = self.stations.known.read().unwrap().get(id).cloned();
        let missing = || Error::NotFound(format!("there is no station {}", quoted(id.as_str())));
        Ok(Station { id: id.clone(), details: details.ok_or_else(missing)? })
    }

    /// Those of its stations that the caller reaches. There is at least one.
    pub fn group(&self, caller: &Caller, name: &str) -> Result<Vec<StationId>> {
        let members =
            Vec::from_iter(self.stations.members(name).into_iter().filter(|id| caller.reaches(id)));
        match members.is_empty() {
            true => Err(Error::NotFound(format!("no station is in the group {}", quoted(name)))),
            false => Ok(members),
        }
    }

    /// Creates the station, or replaces its details.
    pub async fn save_station(
        &self,
        caller: &Caller,
        id: StationId,
        details: StationDetails,
    ) -> Result<Station> {
        caller.require_at(Permission::Equip, &id)?;
        details.check().map_err(|cause| Error::Invalid(cause.into()))?;
        let json = serde_json::to_string(&details).expect("details serialize");
        let entry = caller.did("saved a station", format!("{id}: {json}"));
        self.change_stations(vec![(id.clone(), Some(details.clone()))], &entry).await?;
        Ok(Station { id, details: details.into() })
    }

    /// One with no details is removed.
    pub(crate) async fn change_stations(
        &self,
        changes: Vec<(StationId, Option<StationDetails>)>,
        entry: &AuditEntry,
    ) -> Result<()> {
        let json = changes
            .iter()
            .map(|(id, details)| (id, serde_json::to_string(details).expect("details serialize")));
        let _in_order = self.stations.changing.lock().await;
        self.catalog.save_stations(&Vec::from_iter(json), entry).await?;
        if changes
            .into_iter()
            .fold(false, |any, (id, details)| self.stations.set(id, details) | any)
        {
            self.publish_rulebook();
        }
        Ok(())
    }

    /// Those of them that have neither readings nor details.
    pub(crate) async fn remove_unused_stations(
        &self,
        caller: &Caller,
        ids: &[StationId],
    ) -> Result<()> {
        self.catch_up().await?;
        let is_blank = |id: &&StationId| {
            self.stations.known.read().unwrap().get(*id) == Some(&self.stations.blank)
        };
        let mut unused = BTreeSet::from_iter(ids.iter().filter(is_blank).cloned());
        self.stations_in_use(&unused).await?.iter().for_each(|id| _ = unused.remove(id));
        if unused.is_empty() {
            return Ok(());
        }
        let entry = caller.did("removed stations with no readings", unused.len().to_string());
        self.change_stations(unused.iter().map(|id| (id.clone(), None)).collect(), &entry).await?;
        // A write may have come in between.
        self.create_stations(caller, &self.stations_in_use(&unused).await?).await
    }

    async fn stations_in_use(&self, among: &BTreeSet<StationId>) -> Result<Vec<StationId>> {
        if among.is_empty() {
            return Ok(Vec::new());
        }
        let selection =
            Selection { stations: among.iter().cloned().collect(), ..self.select_all() };
        let (used, _) = self.ingest.ask(Latest, selection, Page::ALL, Vec::new()).await?;
        Ok(BTreeSet::from_iter(used.into_iter().map(|own| own.0.station)).into_iter().collect())
    }

    /// For stations that first appear in a write.
    pub(crate) async fn create_stations(&self, caller: &Caller, ids: &[StationId]) -> Result<()> {
        let _in_order = self.stations.changing.lock().await;
        let unknown = self.stations.unknown(ids.iter());
        let ids: Vec<StationId> = unknown.into_iter().map(|at| ids[at].clone()).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let mut listed = ids.iter().take(20).map(StationId::as_str).collect::<Vec<_>>().join(", ");
        if ids.len() > 20 {
            listed += &format!(" and {} more", ids.len() - 20);
        }
        self.catalog.add_stations(&ids, &caller.did("created stations by writing", listed)).await?;
        let blank = &self.stations.blank;
        self.stations.known.write().unwrap().extend(ids.into_iter().map(|id| (id, blank.clone())));
        Ok(())
    }
}
