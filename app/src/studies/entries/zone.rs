//! An area with a capacity of its own.

use std::{collections::BTreeMap, sync::Arc};

use model::{Invalid, Quantity, StationId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Entries, Entry, by_gas, within};
use crate::input;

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

fn usual_mixing_height() -> f64 {
    500.0
}

fn usual_low_share() -> f64 {
    0.25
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
