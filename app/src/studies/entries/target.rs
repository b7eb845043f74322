//! A goal for a year.

use std::{collections::BTreeMap, sync::Arc};

use model::{Invalid, Quantity, StationId, Unit};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Entries, Entry, Source, exists, within};
use crate::{input, studies::field::check_weighable};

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
