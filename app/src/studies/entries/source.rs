//! A place that gives off gas.

use std::{collections::BTreeMap, sync::Arc};

use model::{Invalid, Quantity};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{ControlZone, Entries, Entry, by_gas, exists, within};
use crate::{Position, input};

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

impl Source {
    pub fn position(&self) -> Position {
        Position { latitude: self.latitude, longitude: self.longitude }
    }

    /// For that year, or else the last one before it that has a figure.
    pub(crate) fn declared(&self, gas: &Quantity, year: i16) -> Option<(i16, f64)> {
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
