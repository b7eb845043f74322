//! What a report is about. It is settled once, so that a later change to a limit or to the site's
//! clock does not change what a revision means.

use std::{collections::BTreeMap, ops::Range};

use jiff::civil::Date;
use jobs::Priority;
use model::{
    Millis, Quantity, StationId, Unit, Zone, quoted,
    time::{self, DAY, EARLIEST, HOUR, MINUTE},
};
use query::{Buckets, Selection, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Caller, Error, LimitRecord, Permission, Result};

const AROUND_AN_INCIDENT: Millis = 30 * MINUTE;
pub(super) const MOST_QUANTITIES: usize = 32;
const MOST_LIMITS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportKind {
    Daily,
    Monthly,
    Yearly,
    Incident,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewReport {
    pub kind: ReportKind,
    /// Any day of its period, as `2026-03-01`. The last whole period by default.
    #[schema(value_type = Option<String>, format = Date)]
    pub date: Option<Date>,
    /// For the kind `incident`.
    pub incident: Option<i64>,
    /// With neither these nor `groups`: the whole site, or an incident's own stations.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    #[serde(default)]
    pub groups: Vec<String>,
    /// The gases that they measure, by default.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub quantities: Vec<Quantity>,
    /// Their ids. The site's own, by default.
    #[serde(default)]
    pub limits: Vec<String>,
    /// For the quantities that it applies to.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    #[serde(default)]
    pub priority: Priority,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Terms {
    pub kind: ReportKind,
    pub site: String,
    pub from: i64,
    pub to: i64,
    #[schema(value_type = String)]
    pub time_zone: Zone,
    pub reference_temperature: f64,
    pub incident: Option<i64>,
    /// Empty for the whole site.
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    /// No quantities were named, so a revision takes in pollutants that are new.
    pub has_every_pollutant: bool,
    /// Its quantities, as it was first issued.
    #[schema(value_type = BTreeMap<String, String>)]
    pub units: BTreeMap<Quantity, Unit>,
    pub limits: Vec<LimitRecord>,
}

impl ReportKind {
    pub(super) fn step(self) -> Option<Step> {
        match self {
            Self::Daily => Some(Step::Days(1)),
            Self::Monthly => Some(Step::Months(1)),
            Self::Yearly => Some(Step::Months(12)),
            Self::Incident => None,
        }
    }
}

impl Terms {
    pub fn period(&self) -> Range<Millis> {
        self.from..self.to
    }

    /// With the readings around it that its limits look at.
    pub(super) fn reach(&self) -> Range<Millis> {
        let all = self.limits.iter().map(|own| own.limit.reach(&self.time_zone, self.period()));
        all.fold(self.period(), |a, b| a.start.min(b.start)..a.end.max(b.end))
    }

    /// Its period, in a form that every language reads.
    pub fn label(&self) -> String {
        let format = ["%Y-%m-%d", "%Y-%m", "%Y", "%Y-%m-%d %H:%M"][self.kind as usize];
        let start = if self.kind == ReportKind::Incident {
            self.from + AROUND_AN_INCIDENT
        } else {
            self.from
        };
        self.time_zone.local(start).strftime(format).to_string()
    }

    /// Of its charts.
    pub(super) fn chart_step(&self) -> Step {
        let step =
            [MINUTE, 10 * MINUTE, HOUR].into_iter().find(|own| (self.to - self.from) / own <= 750);
        step.map_or(Step::Days(1 + (self.to - self.from) / (750 * DAY)), Step::Within)
    }

    pub(super) fn check_caller(&self, caller: &Caller, permission: Permission) -> Result<()> {
        match self.stations.is_empty() {
            true => caller.require(permission),
            false => self.stations.iter().try_for_each(|own| caller.require_at(permission, own)),
        }
    }
}

pub(super) fn start_of(zone: &Zone, date: Date) -> Result<Millis> {
    let start = zone.rules().to_timestamp(date.into()).ok().map(|own| own.as_millisecond());
    start
        .filter(|own| (EARLIEST..=time::now()).contains(own))
        .ok_or_else(|| Error::Invalid(format!("{date} is before 1980, or has not come")))
}

impl App {
    /// With an incident's stations and quantities.
    async fn period_of(
        &self,
        caller: &Caller,
        new: &mut NewReport,
        zone: &Zone,
    ) -> Result<Range<Millis>> {
        let now = time::now();
        match (new.kind.step(), new.incident) {
            (Some(step), None) => {
                let mut periods = Buckets::new(step, zone);
                let last = periods.around(now).start - 1;
                let period = periods.around(new.date.map_or(Ok(last), |own| start_of(zone, own))?);
                let unfinished = || Error::Invalid("that period has not ended yet".into());
                (period.end <= now).then_some(period).ok_or_else(unfinished)
            }
            (None, Some(id)) if new.date.is_none() => {
                let incident = self.incident(caller, id).await?;
                let alarms = || incident.alarms.iter().map(|own| &own.alarm);
                if new.stations.is_empty() && new.groups.is_empty() {
                    new.stations = alarms().flat_map(|own| own.stations()).cloned().collect();
                }
                if new.quantities.is_empty() {
                    new.quantities = alarms().filter_map(|own| own.quantity.clone()).collect();
                }
                let end = incident.end.map_or(now, |end| now.min(end + AROUND_AN_INCIDENT));
                Ok(incident.start / MINUTE * MINUTE - AROUND_AN_INCIDENT
                    ..end.max(incident.start + 1))
            }
            _ => Err(Error::Invalid(
                "a report of the kind `incident` takes an `incident`, and the others a `date`"
                    .into(),
            )),
        }
    }

    pub(super) async fn settle_report(&self, caller: &Caller, mut new: NewReport) -> Result<Terms> {
        caller.require_somewhere(Permission::Validate)?;
        let site = &self.settings().site;
        let period = self.period_of(caller, &mut new, &site.time_zone).await?;
        for group in &new.groups {
            new.stations.extend(self.group(caller, group)?);
        }
        new.stations.iter().try_for_each(|own| self.station(caller, own).map(drop))?;
        let mut stations =
            caller.narrow(Selection { stations: new.stations, ..self.select_all() })?.stations;
        stations.sort();
        stations.dedup();

        let named = std::collections::BTreeSet::from_iter(&new.limits)
            .into_iter()
            .map(|id| self.limit(caller, id));
        let named = named.collect::<Result<Vec<_>>>()?;
        let is_wanted = |quantity: &Quantity| {
            named.iter().any(|own| own.limit.quantity == *quantity)
                || new.quantities.contains(quantity)
                || new.quantities.is_empty() && quantity.is_pollutant()
        };
        let selection =
            Selection { stations: stations.clone(), unit: new.unit, ..self.select_all() };
        let mut units = BTreeMap::new();
        for series in self
            .series_of(caller, selection)
            .await?
            .into_iter()
            .filter(|own| is_wanted(&own.quantity))
        {
            units.entry(series.quantity).or_insert(series.unit);
        }
        if let Some(absent) = new.quantities.iter().find(|own| !units.contains_key(own)) {
            return Err(Error::Invalid(format!(
                "there are no readings of {} there",
                quoted(absent.name())
            )));
        }
        // A yearly limit says nothing about a day.
        let applies = |LimitRecord { is_preset, limit, .. }: &LimitRecord| {
            let reach = limit.reach(&site.time_zone, period.clone());
            !is_preset
                && units.contains_key(&limit.quantity)
                && (period.start - reach.start).max(reach.end - period.end) <= DAY
        };
        let limits = if named.is_empty() {
            self.limits(caller)?.into_iter().filter(applies).collect()
        } else {
            named
        };
        if units.is_empty() || units.len() > MOST_QUANTITIES || limits.len() > MOST_LIMITS {
            return Err(Error::Invalid(format!(
                "a report needs readings of 1 to {MOST_QUANTITIES} `quantities`, and takes up to {MOST_LIMITS} `limits`"
            )));
        }
        let (name, time_zone, reference_temperature) =
            (site.name.clone(), site.time_zone.clone(), site.reference_temperature);
        let (kind, incident, Range { start: from, end: to }) = (new.kind, new.incident, period);
        Ok(Terms {
            kind,
            site: name,
            from,
            to,
            time_zone,
            reference_temperature,
            incident,
            stations,
            has_every_pollutant: new.quantities.is_empty(),
            units,
            limits,
        })
    }
}
