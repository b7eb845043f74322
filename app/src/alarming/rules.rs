//! The site's alarm rules.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use alarms::{Kind, Rule, Rulebook, Watch};
use model::{Millis, StationId, quoted, time};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, Limit, Permission, Result, Site, input,
    register::{Change, Register},
};

const MOST_RULES: usize = 10_000;
const WAIT_FOR_OWNERS: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct SavedRule {
    pub rule: Rule,
    /// When it was saved.
    pub revision: Millis,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RuleRecord {
    pub id: String,
    pub rule: Rule,
}

/// They stand until the catalog has a record in their place.
pub(crate) fn default_rules() -> BTreeMap<String, Arc<SavedRule>> {
    let rules: BTreeMap<String, Rule> =
        toml::from_str(include_str!("defaults.toml")).expect("the default rules are valid");
    rules.into_iter().map(|(id, rule)| (id, SavedRule { rule, revision: 0 }.into())).collect()
}

fn with_limit(mut rule: Rule, limit: &Limit) -> Result<Rule> {
    (rule.quantity, rule.above, rule.unit) =
        (Some(limit.quantity.clone()), Some(limit.value), Some(limit.unit));
    rule.reference_temperature = limit.reference_temperature;
    if rule.kind == Kind::Average {
        rule.window = Some(limit.period.parse()?);
    }
    Ok(rule)
}

impl Register {
    /// What becomes of the rules that name a limit, when that is replaced or removed.
    pub(crate) fn rules_following(&self, id: &str, limit: Option<&Limit>) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (name, old) in
            self.records.rules.iter().filter(|own| own.1.rule.limit.as_deref() == Some(id))
        {
            let limit = limit.ok_or_else(|| {
                Error::Invalid(format!(
                    "the rule {name} uses this limit; change or remove it first"
                ))
            })?;
            let rule = with_limit(old.rule.clone(), limit).and_then(|own| Ok(own.settled()?));
            let rule = rule.map_err(|cause| {
                Error::Invalid(format!("the rule {name} uses this limit: {cause}"))
            })?;
            let saved = (rule != old.rule).then(|| SavedRule { rule, revision: time::now() });
            changes.extend(saved.map(|own| Change::Rule(name.clone(), Some(own))));
        }
        Ok(changes)
    }

    pub(super) fn rule(&self, id: &str) -> Result<&Rule> {
        let missing = || Error::NotFound(format!("there is no rule {}", quoted(id)));
        Ok(&self.records.rules.get(id).ok_or_else(missing)?.rule)
    }
}

impl App {
    /// `None` for the whole site.
    pub(super) fn stations_of(&self, rule: &Rule) -> Option<BTreeSet<StationId>> {
        let members = rule.groups.iter().flat_map(|group| self.stations.members(group));
        (!rule.stations.is_empty() || !rule.groups.is_empty())
            .then(|| members.chain(rule.stations.iter().cloned()).collect())
    }

    pub(super) fn watch(&self, id: &str, saved: &SavedRule) -> Watch {
        let reference_temperature =
            saved.rule.reference_temperature.unwrap_or(self.settings().site.reference_temperature);
        Watch {
            id: id.into(),
            revision: saved.revision,
            rule: saved.rule.clone(),
            reference_temperature,
        }
    }

    /// Call it when the rules, the groups or the settings may have changed.
    pub(crate) fn publish_rulebook(&self) {
        let (_in_order, Some(register)) =
            (self.publishing_rules.lock().unwrap(), self.loaded_register())
        else {
            return;
        };
        let mut book = Rulebook {
            reference_temperature: self.settings().site.reference_temperature,
            deleted_before: register.records.retention.and_then(|own| own.deleted_before),
            ..Rulebook::default()
        };
        for (id, saved) in register.records.rules.iter().filter(|own| own.1.rule.enabled) {
            let watch = Arc::new(self.watch(id, saved));
            match self.stations_of(&saved.rule) {
                Some(stations) => stations
                    .into_iter()
                    .for_each(|own| book.by_station.entry(own).or_default().push(watch.clone())),
                None => book.everywhere.push(watch),
            }
        }
        self.ingest.set_rulebook(book);
    }

    /// Those that bear on the caller's stations, in the order of their ids.
    pub fn rules(&self, caller: &Caller) -> Result<Vec<RuleRecord>> {
        caller.require_somewhere(Permission::Read)?;
        Ok(self
            .register()
            .records
            .rules
            .keys()
            .filter_map(|id| self.rule(caller, id).ok())
            .collect())
    }

    pub fn rule(&self, caller: &Caller, id: &str) -> Result<RuleRecord> {
        caller.require_somewhere(Permission::Read)?;
        let mut rule = self.register().rule(id)?.clone();
        if caller.scope.stations.is_some()
            && self.stations_of(&rule).is_some_and(|all| !all.iter().any(|own| caller.reaches(own)))
        {
            return Err(Error::NotFound(format!("there is no rule {}", quoted(id))));
        }
        rule.stations.retain(|own| caller.reaches(own));
        Ok(RuleRecord { id: id.into(), rule })
    }

    /// Fills in what its limit says, and checks it against the site.
    pub(super) async fn settle_rule(&self, caller: &Caller, mut rule: Rule) -> Result<Rule> {
        if let Some(id) = &rule.limit {
            let limit = self.limit(caller, id)?.limit;
            rule = with_limit(rule, &limit)?;
        }
        rule.name = input::note("name", &rule.name)?;
        rule.reference_temperature.map(Site::check_reference_temperature).transpose()?;
        rule.stations.iter().try_for_each(|own| self.station(caller, own).map(drop))?;
        rule.groups
            .iter()
            .filter(|_| rule.enabled)
            .try_for_each(|own| self.group(caller, own).map(drop))?;
        let stations = Vec::from_iter(self.stations_of(&rule).into_iter().flatten());
        let Some(quantity) = rule.quantity.clone().filter(|own| own.code().is_none()) else {
            return Ok(rule.settled()?);
        };
        // A custom quantity has the unit that it was sent in.
        let units = self.units_of(&stations, &quantity).await?;
        if rule.kind != Kind::Silence
            && units.iter().any(|own| {
                !own.converts_to(rule.unit.unwrap_or(quantity.default_unit()), &quantity)
            })
        {
            return Err(Error::Invalid(format!(
                "{quantity} is stored in \"{}\"; give the level in a `unit` that converts",
                units[0]
            )));
        }
        Ok(rule.settled()?)
    }

    /// Creates the rule, or replaces it. It looks at the last 15 minutes at once.
    pub async fn save_rule(&self, caller: &Caller, id: &str, rule: Rule) -> Result<RuleRecord> {
        caller.require(Permission::SetLimits)?;
        let (id, rule) = (crate::access::check_name(id)?, self.settle_rule(caller, rule).await?);
        self.change_register(|register| {
            let rules = &register.records.rules;
            if rules.len() >= MOST_RULES && !rules.contains_key(id) {
                return Err(Error::TooLarge(format!("a site may have {MOST_RULES} rules")));
            }
            let saved = SavedRule { rule: rule.clone(), revision: time::now() };
            let change = rules
                .get(id)
                .is_none_or(|old| old.rule != rule)
                .then(|| Change::Rule(id.into(), Some(saved)));
            let entry = caller.did("saved a rule", format!("{id}: {}", serde_json::json!(rule)));
            Ok((change.into_iter().collect(), Some(entry), ()))
        })
        .await?;
        // An owner answers a query only once it has the change, and so screens the next write with it.
        if let Some(quantity) = rule.quantity.as_ref().filter(|_| self.is_clustered()) {
            let stations = Vec::from_iter(self.stations_of(&rule).into_iter().flatten());
            let _ = timeout(WAIT_FOR_OWNERS, self.units_of(&stations, quantity)).await;
        }
        Ok(RuleRecord { id: id.into(), rule })
    }

    /// Its alarms stay on record, and those that are going on end.
    pub async fn remove_rule(&self, caller: &Caller, id: &str) -> Result<()> {
        caller.require(Permission::SetLimits)?;
        self.change_register(|register| {
            let entry = caller
                .did("removed a rule", format!("{id}: {}", serde_json::json!(register.rule(id)?)));
            Ok((vec![Change::Rule(id.into(), None)], Some(entry), ()))
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_rules_are_settled() {
        let rules = super::default_rules();
        assert_eq!(rules.len(), 8);
        rules
            .values()
            .for_each(|own| assert_eq!(own.rule.clone().settled().as_ref(), Ok(&own.rule)));
    }
}
