//! What people enter for the studies: sources, zones, targets and complaints.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use model::{Invalid, Quantity, StationId, Unit, quoted, time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::field::{check_gas, check_weighable};
use crate::{App, Caller, Error, Permission, Position, Result, Time, input, register::Change};

#[derive(Debug, Clone, Default)]
pub struct Entries {
    pub(crate) sources: BTreeMap<String, Arc<Source>>,
    pub(crate) zones: BTreeMap<String, Arc<ControlZone>>,
    pub(crate) targets: BTreeMap<String, Arc<Target>>,
    pub(crate) complaints: BTreeMap<String, Arc<Complaint>>,
}

pub trait Entry: Clone + Serialize {
    const KIND: &str;
    const MOST: usize;
    const PERMISSION: Permission = Permission::SetLimits;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>>;

    fn check(&self, entries: &Entries) -> Result<(), Invalid>;

    /// The stations, groups and quantity that it names, which must exist.
    fn names(&self) -> (&[StationId], &[String], Option<&Quantity>) {
        (&[], &[], None)
    }

    /// The name of another entry that needs this one.
    fn user<'a>(_id: &str, _entries: &'a Entries) -> Option<&'a str> {
        None
    }
}

#[derive(Debug, Clone)]
pub struct Keyed<T> {
    pub id: String,
    pub entry: T,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    pub name: String,
    pub latitude: f64,
    pub longitude: f64,
    /// Metres above the ground. For a hot stack, add the plume's rise.
    pub height: f64,
    /// Metres across a pond or a yard.
    #[serde(default)]
    pub width: f64,
    /// Its plume then deepens as in a town.
    #[serde(default)]
    pub among_buildings: bool,
    /// The id of the zone whose capacity it shares.
    pub zone: Option<String>,
    /// Tonnes a year that a permit fixes, by gas. Without one it gets a share of what is left.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, f64>)]
    pub quotas: BTreeMap<Quantity, f64>,
    #[serde(default)]
    pub declared: Vec<Declaration>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Declaration {
    pub year: i16,
    /// By gas.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, f64>)]
    pub tonnes: BTreeMap<Quantity, f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ControlZone {
    pub name: String,
    /// km²
    pub area: f64,
    /// The stations that give its background. All, if null.
    pub group: Option<String>,
    /// The annual mean that its air may reach, in mg/m³, by gas.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, f64>)]
    pub annual_limits: BTreeMap<Quantity, f64>,
    /// The region's A value. If null, it comes from the site's wind and `mixing_height`.
    pub coefficient: Option<f64>,
    /// Metres. 500 by default.
    #[serde(default = "usual_mixing_height")]
    pub mixing_height: f64,
    /// Of the capacity, for sources lower than 30 m. 0.25 by default.
    #[serde(default = "usual_low_share")]
    pub low_share: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    /// Of all its stations, in `unit`, at most.
    Mean,
    /// In which any of its stations' means is above `level`, at most.
    ExceedanceHours,
    /// Tonnes from its sources, at most.
    Emissions,
    /// Percent, at least.
    DataCapture,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub name: String,
    pub kind: TargetKind,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub goal: f64,
    /// Every year, if null.
    pub year: Option<i16>,
    pub level: Option<f64>,
    /// Of a mean's `goal`, or of `level`. The quantity's default, if null.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    /// With neither these nor `groups`, all that measure the quantity.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// Their ids. All, if empty.
    #[serde(default)]
    pub sources: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Complaint {
    pub time: Time,
    /// An address, or the like.
    pub place: String,
    pub latitude: f64,
    pub longitude: f64,
    /// The gas that it smelt of.
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub note: Option<String>,
}

fn usual_mixing_height() -> f64 {
    500.0
}

fn usual_low_share() -> f64 {
    0.25
}

fn within(field: &str, value: f64, range: RangeInclusive<f64>) -> Result<(), Invalid> {
    let wrong = || Invalid(format!("`{field}` runs from {} to {}", range.start(), range.end()));
    range.contains(&value).then_some(()).ok_or_else(wrong)
}

fn by_gas(field: &str, all: &BTreeMap<Quantity, f64>) -> Result<(), Invalid> {
    within(&format!("{field}' length"), all.len() as f64, 0.0..=32.0)?;
    all.iter()
        .try_for_each(|(gas, &value)| check_weighable(gas).and(within(field, value, 0.0..=1e9)))
}

fn exists<T: Entry>(id: &str, entries: &Entries) -> Result<(), Invalid> {
    let missing = || Invalid(format!("there is no {} {}", T::KIND, quoted(id)));
    T::all(entries).contains_key(id).then_some(()).ok_or_else(missing)
}

impl Source {
    pub fn position(&self) -> Position {
        Position { latitude: self.latitude, longitude: self.longitude }
    }

    /// For that year, or else the last one before it that has a figure.
    pub(super) fn declared(&self, gas: &Quantity, year: i16) -> Option<(i16, f64)> {
        let all = self.declared.iter().filter_map(|own| Some((own.year, *own.tonnes.get(gas)?)));
        all.filter(|own| own.0 <= year).max_by_key(|own| own.0)
    }
}

impl Entry for Source {
    const KIND: &str = "source";
    const MOST: usize = 200;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>> {
        &entries.sources
    }

    fn check(&self, entries: &Entries) -> Result<(), Invalid> {
        input::note("name", &self.name)?;
        self.position().check().map_err(|cause| Invalid(cause.into()))?;
        within("height", self.height, 0.0..=1000.0).and(within(
            "width",
            self.width,
            0.0..=5000.0,
        ))?;
        self.zone.iter().try_for_each(|id| exists::<ControlZone>(id, entries))?;
        for (at, own) in self.declared.iter().enumerate() {
            within("year", own.year.into(), 1981.0..=2100.0).and(by_gas("tonnes", &own.tonnes))?;
            if self.declared[..at].iter().any(|earlier| earlier.year == own.year) {
                return Err(Invalid(format!("{} is declared twice", own.year)));
            }
        }
        by_gas("quotas", &self.quotas)
    }

    fn user<'a>(id: &str, entries: &'a Entries) -> Option<&'a str> {
        entries
            .targets
            .values()
            .find(|own| own.sources.iter().any(|own| own == id))
            .map(|own| &*own.name)
    }
}

impl Entry for ControlZone {
    const KIND: &str = "zone";
    const MOST: usize = 20;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>> {
        &entries.zones
    }

    fn names(&self) -> (&[StationId], &[String], Option<&Quantity>) {
        (&[], self.group.as_slice(), None)
    }

    fn check(&self, _: &Entries) -> Result<(), Invalid> {
        input::note("name", &self.name)?;
        within("area", self.area, 0.001..=100_000.0)?;
        within("coefficient", self.coefficient.unwrap_or(1.0), 0.1..=50.0)?;
        within("mixing_height", self.mixing_height, 20.0..=5000.0)?;
        within("low_share", self.low_share, 0.0..=1.0)
            .and(by_gas("annual_limits", &self.annual_limits))
    }

    fn user<'a>(id: &str, entries: &'a Entries) -> Option<&'a str> {
        entries.sources.values().find(|own| own.zone.as_deref() == Some(id)).map(|own| &*own.name)
    }
}

impl Target {
    pub fn unit(&self) -> Unit {
        self.unit.unwrap_or(self.quantity.default_unit())
    }
}

impl Entry for Target {
    const KIND: &str = "target";
    const MOST: usize = 100;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>> {
        &entries.targets
    }

    fn names(&self) -> (&[StationId], &[String], Option<&Quantity>) {
        (&self.stations, &self.groups, Some(&self.quantity))
    }

    fn check(&self, entries: &Entries) -> Result<(), Invalid> {
        input::note("name", &self.name)?;
        self.quantity.check_unit(self.unit())?;
        within("year", self.year.unwrap_or(2000).into(), 1981.0..=2100.0)?;
        let named = self.stations.len() + self.groups.len() + self.sources.len();
        within("stations, groups and sources", named as f64, 0.0..=1000.0)?;
        self.sources.iter().try_for_each(|id| exists::<Source>(id, entries))?;
        match self.kind {
            TargetKind::DataCapture => within("goal", self.goal, 0.0..=100.0),
            _ if self.quantity == Quantity::WIND_DIRECTION => {
                Err(Invalid("a direction can only have a target for its data capture".into()))
            }
            TargetKind::ExceedanceHours if self.level.is_none() => {
                Err(Invalid("give the `level` that an hour's mean is to stay under".into()))
            }
            TargetKind::Emissions => check_weighable(&self.quantity),
            _ => Ok(()),
        }
        .and(within("goal", self.goal, 0.0..=1e12))
    }
}

impl Complaint {
    pub fn position(&self) -> Position {
        Position { latitude: self.latitude, longitude: self.longitude }
    }
}

impl Entry for Complaint {
    const KIND: &str = "complaint";
    const MOST: usize = 50_000;
    const PERMISSION: Permission = Permission::Acknowledge;

    fn all(entries: &Entries) -> &BTreeMap<String, Arc<Self>> {
        &entries.complaints
    }

    fn check(&self, _: &Entries) -> Result<(), Invalid> {
        input::note("place", &self.place)?;
        self.note.as_deref().map(|own| input::note("note", own)).transpose()?;
        self.position().check().map_err(|cause| Invalid(cause.into()))?;
        check_gas(&self.quantity)?;
        let is_past = self.time.0 <= time::now() + 10 * time::MINUTE;
        is_past
            .then_some(())
            .ok_or_else(|| Invalid("the complaint's time lies in the future".into()))
    }
}

fn missing<T: Entry>(id: &str) -> Error {
    Error::NotFound(format!("there is no {} {}", T::KIND, quoted(id)))
}

impl App {
    pub fn entries<T: Entry>(&self, caller: &Caller) -> Result<Vec<Keyed<T>>> {
        caller.require(Permission::Read)?;
        let register = self.register();
        let all = T::all(&register.records.entries).iter();
        Ok(all.map(|(id, own)| Keyed { id: id.clone(), entry: T::clone(own) }).collect())
    }

    pub fn entry<T: Entry>(&self, caller: &Caller, id: &str) -> Result<T> {
        caller.require(Permission::Read)?;
        let register = self.register();
        T::all(&register.records.entries)
            .get(id)
            .map(|own| T::clone(own))
            .ok_or_else(|| missing::<T>(id))
    }

    /// Creates it, or replaces it.
    pub async fn save_entry<T: Entry>(
        &self,
        caller: &Caller,
        id: &str,
        entry: T,
    ) -> Result<Keyed<T>> {
        caller.require(T::PERMISSION)?;
        let (id, body) = (crate::access::check_name(id)?, serde_json::json!(entry));
        let (stations, groups, quantity) = entry.names();
        let slip = |error: Error| Error::Invalid(error.to_string());
        stations.iter().try_for_each(|own| self.known_station(own).map(drop)).map_err(slip)?;
        groups.iter().try_for_each(|own| self.group(caller, own).map(drop)).map_err(slip)?;
        if let Some(quantity) = quantity {
            self.units_of(&[], quantity).await?;
        }
        self.change_register(|register| {
            let entries = &register.records.entries;
            entry.check(entries)?;
            if T::all(entries).len() >= T::MOST && !T::all(entries).contains_key(id) {
                return Err(Error::TooLarge(format!("a site may have {} {}s", T::MOST, T::KIND)));
            }
            let did = caller.did(&format!("saved a {}", T::KIND), format!("{id}: {body}"));
            Ok((vec![Change::Entry(T::KIND, id.into(), body.clone())], Some(did), ()))
        })
        .await?;
        Ok(Keyed { id: id.into(), entry })
    }

    pub async fn remove_entry<T: Entry>(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(T::PERMISSION)?;
        self.change_register(|register| {
            let entries = &register.records.entries;
            let old = serde_json::json!(T::all(entries).get(id).ok_or_else(|| missing::<T>(id))?);
            if let Some(user) = T::user(id, entries) {
                return Err(Error::Invalid(format!(
                    "{} needs it; change that first",
                    quoted(user)
                )));
            }
            let did = caller.did(&format!("removed a {}", T::KIND), format!("{id}: {old}"));
            Ok((vec![Change::Entry(T::KIND, id.into(), serde_json::Value::Null)], Some(did), ()))
        })
        .await
    }
}
