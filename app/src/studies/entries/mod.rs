//! What people enter for the studies: sources, zones, targets and complaints.

mod complaint;
mod source;
mod target;
mod zone;

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

pub use complaint::Complaint;
use model::{Invalid, Quantity, StationId, quoted};
use serde::Serialize;
pub use source::Source;
pub use target::{Target, TargetKind};
pub use zone::ControlZone;

use super::field::check_weighable;
use crate::{App, Caller, Error, Permission, Result, register::Change};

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
    const TO_READ: Permission = Permission::Read;
    const TO_CHANGE: Permission = Permission::SetLimits;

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

fn missing<T: Entry>(id: &str) -> Error {
    Error::NotFound(format!("there is no {} {}", T::KIND, quoted(id)))
}

/// The audit log is for good, so it holds nothing that only some may read.
fn audited<T: Entry>(id: &str, body: &serde_json::Value) -> String {
    if T::TO_READ == Permission::Read { format!("{id}: {body}") } else { id.into() }
}

impl App {
    pub fn entries<T: Entry>(&self, caller: &Caller) -> Result<Vec<Keyed<T>>> {
        caller.require(Permission::Read)?;
        caller.require(T::TO_READ)?;
        let register = self.register();
        let all = T::all(&register.records.entries).iter();
        Ok(all.map(|(id, own)| Keyed { id: id.clone(), entry: T::clone(own) }).collect())
    }

    pub fn entry<T: Entry>(&self, caller: &Caller, id: &str) -> Result<T> {
        caller.require(Permission::Read)?;
        caller.require(T::TO_READ)?;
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
        caller.require(T::TO_CHANGE)?;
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
            let did = caller.did(&format!("saved a {}", T::KIND), audited::<T>(id, &body));
            Ok((vec![Change::Entry(T::KIND, id.into(), body.clone())], Some(did), ()))
        })
        .await?;
        Ok(Keyed { id: id.into(), entry })
    }

    pub async fn remove_entry<T: Entry>(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(T::TO_CHANGE)?;
        self.change_register(|register| {
            let entries = &register.records.entries;
            let old = serde_json::json!(T::all(entries).get(id).ok_or_else(|| missing::<T>(id))?);
            if let Some(user) = T::user(id, entries) {
                return Err(Error::Invalid(format!(
                    "{} needs it; change that first",
                    quoted(user)
                )));
            }
            let did = caller.did(&format!("removed a {}", T::KIND), audited::<T>(id, &old));
            Ok((vec![Change::Entry(T::KIND, id.into(), serde_json::Value::Null)], Some(did), ()))
        })
        .await
    }
}
