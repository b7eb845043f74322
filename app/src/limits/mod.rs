//! Limits and guidelines: the presets, and the site's own.

mod compliance;
mod verdict;

use std::{collections::BTreeMap, sync::LazyLock};

pub use compliance::{Compliance, Listed, StationCompliance};
use model::{Quantity, Unit, quoted};
use query::Step;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
pub use verdict::{Doubt, JudgedPeriod, Verdict};

use crate::{
    App, Caller, Error, Permission, Result, Site, input,
    register::{Change, check_room},
};

static PRESETS: LazyLock<BTreeMap<String, Limit>> =
    LazyLock::new(|| toml::from_str(include_str!("presets.toml")).expect("the presets are valid"));

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Limit {
    pub name: String,
    #[schema(value_type = String)]
    pub quantity: Quantity,
    pub value: f64,
    #[schema(value_type = String)]
    pub unit: Unit,
    /// °C, for converting between ppm and mg/m³. The site's, if null.
    pub reference_temperature: Option<f64>,
    /// Written like a step: `30m`, `1h`, `1d`, `1y`.
    pub period: String,
    /// Makes the periods roll on by this much. Without it they follow the clock.
    pub rolling_step: Option<String>,
    #[serde(default)]
    pub statistic: Judged,
    /// The coverage that a period needs. 0.75 by default.
    #[serde(default = "usual_completeness")]
    pub completeness: f64,
    /// Whether a period that is exactly at the limit meets it, as by default.
    #[serde(default = "yes")]
    pub equal_passes: bool,
    /// The standard or permit that it comes from.
    pub source: String,
    /// What has not been checked against that.
    pub unconfirmed: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Judged {
    #[default]
    Mean,
    /// The highest reading, for a ceiling.
    Max,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LimitRecord {
    pub id: String,
    pub is_preset: bool,
    pub limit: Limit,
}

fn usual_completeness() -> f64 {
    0.75
}

fn yes() -> bool {
    true
}

impl Limit {
    /// The step that its periods move on by and, if they roll, how many steps each has.
    fn steps(&self) -> Result<(Step, Option<usize>)> {
        let period: Step = self.period.parse()?;
        match self.rolling_step.as_deref().map(str::parse::<Step>).transpose()? {
            Some(step) => Ok((step, Some(step.count_in(period)?))),
            None => Ok((period, None)),
        }
    }

    fn check(&self) -> Result<()> {
        self.quantity.check_unit(self.unit)?;
        self.steps()?;
        self.reference_temperature.map(Site::check_reference_temperature).transpose()?;
        input::note("name", &self.name).and(input::note("source", &self.source))?;
        self.unconfirmed.as_deref().map(|text| input::note("unconfirmed", text)).transpose()?;
        match self.completeness {
            _ if self.quantity == Quantity::WIND_DIRECTION => {
                Err(Error::Invalid("a direction cannot have a limit".into()))
            }
            _ if self.value < 0.0 && self.unit.is_concentration() => {
                Err(Error::Invalid("a concentration's limit cannot be below 0".into()))
            }
            0.0..=1.0 => Ok(()),
            _ => Err(Error::Invalid("`completeness` is a share from 0 to 1, such as 0.75".into())),
        }
    }
}

fn refuse_preset(id: &str) -> Result<()> {
    match PRESETS.contains_key(id) {
        true => {
            Err(Error::Invalid(format!("{id} is a preset; save a changed copy under another id")))
        }
        false => Ok(()),
    }
}

impl App {
    /// The site's own, and then the presets.
    pub fn limits(&self, caller: &Caller) -> Result<Vec<LimitRecord>> {
        caller.require_somewhere(Permission::Read)?;
        let register = self.register();
        let presets = PRESETS.keys().filter(|id| !register.records.limits.contains_key(*id));
        register.records.limits.keys().chain(presets).map(|id| self.limit(caller, id)).collect()
    }

    /// The site's own goes before a preset that a later version has given the same id.
    pub fn limit(&self, caller: &Caller, id: &str) -> Result<LimitRecord> {
        caller.require_somewhere(Permission::Read)?;
        let own = self.register().records.limits.get(id).map(|own| Limit::clone(own));
        let (is_preset, limit) = (own.is_none(), own.or_else(|| PRESETS.get(id).cloned()));
        let missing = || {
            Error::NotFound(format!("there is no limit {}; /api/v1/limits lists them", quoted(id)))
        };
        Ok(LimitRecord { id: id.into(), is_preset, limit: limit.ok_or_else(missing)? })
    }

    /// Creates the limit, or replaces it.
    pub async fn save_limit(&self, caller: &Caller, id: &str, limit: Limit) -> Result<LimitRecord> {
        caller.require(Permission::SetLimits)?;
        let id = crate::access::check_name(id)?;
        refuse_preset(id).and(limit.check())?;
        self.units_of(&[], &limit.quantity).await?;
        self.change_register(|register| {
            check_room(register.records.limits.len() + 1, "limits")?;
            let entry = caller.did("saved a limit", format!("{id}: {}", serde_json::json!(limit)));
            let mut changes = register.rules_following(id, Some(&limit))?;
            changes.push(Change::Limit(id.into(), Some(limit.clone())));
            Ok((changes, Some(entry), ()))
        })
        .await?;
        Ok(LimitRecord { id: id.into(), is_preset: false, limit })
    }

    pub async fn remove_limit(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Permission::SetLimits)?;
        self.change_register(|register| {
            let missing = || Error::NotFound(format!("there is no limit {}", quoted(id)));
            let limit = register
                .records
                .limits
                .get(id)
                .ok_or_else(|| refuse_preset(id).err().unwrap_or_else(missing))?;
            let entry =
                caller.did("removed a limit", format!("{id}: {}", serde_json::json!(limit)));
            register.rules_following(id, None)?;
            Ok((vec![Change::Limit(id.into(), None)], Some(entry), ()))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_preset_is_a_valid_limit() {
        assert_eq!(super::PRESETS.len(), 29);
        super::PRESETS.values().for_each(|limit| limit.check().unwrap());
    }
}
