//! Which figures differ between two workings of a report, and why.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use model::{Quantity, StationId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Figures, Terms, figures::Correction};
use crate::{App, Caller, OverlayKind};

/// A mean from hourly summaries and one from the readings agree to about six digits.
const SAME_WITHIN: f64 = 2e-6;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ChangedFigure {
    #[serde(flatten)]
    pub subject: Subject,
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// Empty if it lies outside the report, such as in a rule or in another quantity's readings.
    pub causes: Vec<Cause>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Subject {
    /// Null for a figure of the alarms.
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub limit: Option<String>,
    pub rule: Option<String>,
    /// The name of its field.
    pub figure: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "cause", rename_all = "snake_case")]
#[schema(as = ChangeCause)]
pub enum Cause {
    /// This many more have been stored since.
    LateReadings {
        count: u64,
    },
    /// This many fewer, since an import was undone or a device's install corrected.
    RetractedReadings {
        count: u64,
    },
    /// As many as before, with other values.
    ReplacedReadings,
    /// In seconds. Coverage is counted against it.
    ReportingPeriod {
        before: f64,
        after: f64,
    },
    Entered {
        kind: OverlayKind,
        by: String,
        reason: String,
    },
    /// Or given another end.
    Undone {
        kind: OverlayKind,
        by: String,
        reason: String,
    },
}

impl Figures {
    fn flat(&self, terms: &Terms) -> BTreeMap<Subject, Option<f64>> {
        let (mut all, count) = (BTreeMap::new(), |count: u64| Some(count as f64));
        let mut add = |subject: Subject, figures: &[(&str, Option<f64>)]| {
            all.extend(figures.iter().map(|(figure, value)| {
                (Subject { figure: (*figure).into(), ..subject.clone() }, *value)
            }));
        };
        let subject = |station: Option<&StationId>, quantity: Option<&Quantity>| Subject {
            station: station.cloned(),
            quantity: quantity.cloned(),
            limit: None,
            rule: None,
            figure: String::new(),
        };
        for own in &self.series {
            let figures = [
                ("coverage", Some(own.coverage)),
                ("count", count(own.count)),
                ("left_out", count(own.left_out)),
                ("mean", own.mean),
                ("min", own.min),
                ("max", own.max),
            ];
            add(subject(Some(&own.station), Some(&own.quantity)), &figures);
        }
        for own in &self.compliance {
            let quantity = terms
                .limits
                .iter()
                .find(|limit| limit.id == own.limit)
                .map(|own| &own.limit.quantity);
            let figures = [
                ("exceeded", count(own.exceeded)),
                ("met", count(own.met)),
                ("cannot_tell", count(own.cannot_tell)),
                ("share_above", own.share_above),
                ("highest", own.highest),
            ];
            add(
                Subject { limit: Some(own.limit.clone()), ..subject(Some(&own.station), quantity) },
                &figures,
            );
        }
        for own in &self.rules {
            add(
                Subject { rule: Some(own.name.clone()), ..subject(None, None) },
                &[("alarms", count(own.alarms)), ("minutes", Some(own.minutes))],
            );
        }
        all
    }
}

/// What one working knows of the readings behind a figure.
#[derive(Clone, Copy, Default)]
struct Basis {
    readings: u64,
    mean: Option<f64>,
    reporting_seconds: Option<f64>,
}

type BasisKey<'a> = (Option<&'a StationId>, Option<&'a Quantity>, Option<&'a String>);

impl Figures {
    /// By station and quantity; by station and limit; and with none of them for the alarms.
    fn bases(&self) -> BTreeMap<BasisKey<'_>, Basis> {
        let mut all = BTreeMap::<_, Basis>::new();
        for own in &self.series {
            let readings = own.count + own.left_out;
            all.insert(
                (Some(&own.station), Some(&own.quantity), None),
                Basis { readings, mean: own.stored_mean, reporting_seconds: own.reporting_seconds },
            );
            all.entry((None, None, None)).or_default().readings += readings;
        }
        for own in &self.compliance {
            all.extend(own.readings.map(|readings| {
                (
                    (Some(&own.station), None, Some(&own.limit)),
                    Basis { readings, ..Basis::default() },
                )
            }));
        }
        all
    }
}

fn is_near(before: f64, after: f64) -> bool {
    (before - after).abs() <= SAME_WITHIN * before.abs().max(after.abs()) + 1e-12
}

fn causes_in_readings(
    bases: &[BTreeMap<BasisKey, Basis>; 2],
    Subject { station, quantity, limit, .. }: &Subject,
) -> Vec<Cause> {
    let basis = |all: &BTreeMap<BasisKey, Basis>| {
        let own =
            all.get(&(station.as_ref(), quantity.as_ref(), None)).copied().unwrap_or_default();
        let around = limit.as_ref().and_then(|id| all.get(&(station.as_ref(), None, Some(id))));
        Basis { readings: around.unwrap_or(&own).readings, ..own }
    };
    let [old, new] = bases.each_ref().map(basis);
    let differ =
        |before: Option<f64>, after| before.zip(after).filter(|own| !is_near(own.0, own.1));
    let readings = match new.readings.cmp(&old.readings) {
        Ordering::Greater => Some(Cause::LateReadings { count: new.readings - old.readings }),
        Ordering::Less => Some(Cause::RetractedReadings { count: old.readings - new.readings }),
        Ordering::Equal => differ(old.mean, new.mean).map(|_| Cause::ReplacedReadings),
    };
    let period = differ(old.reporting_seconds, new.reporting_seconds)
        .map(|(before, after)| Cause::ReportingPeriod { before, after });
    readings.into_iter().chain(period).collect()
}

impl Correction {
    fn bears_on(&self, Subject { station, quantity, .. }: &Subject) -> bool {
        station.iter().all(|own| self.stations.contains(own))
            && (self.quantity.is_none() || quantity.is_none() || self.quantity == *quantity)
    }
}

impl App {
    /// Those that are in only one of the two, or that differ.
    fn changed_corrections<'a>(
        &self,
        caller: &Caller,
        old: &'a Figures,
        new: &'a Figures,
    ) -> Vec<(&'a Correction, Cause)> {
        let entered =
            new.corrections.iter().filter(|own| old.corrections.iter().all(|old| old.id != own.id));
        let entered = entered.map(|own| {
            (own, Cause::Entered { kind: own.kind, by: own.by.clone(), reason: own.reason.clone() })
        });
        let undone =
            old.corrections.iter().filter(|own| !new.corrections.contains(own)).map(|own| {
                let signature = self
                    .overlay(caller, own.id)
                    .ok()
                    .and_then(|own| own.overlay.undone.or(own.overlay.ended));
                let (by, reason) = signature
                    .map_or((own.by.clone(), own.reason.clone()), |own| (own.by, own.reason));
                (own, Cause::Undone { kind: own.kind, by, reason })
            });
        entered.chain(undone).collect()
    }

    pub(super) fn differences(
        &self,
        caller: &Caller,
        terms: &Terms,
        old: &Figures,
        new: &Figures,
    ) -> Vec<ChangedFigure> {
        let (before, after, corrections) =
            (old.flat(terms), new.flat(terms), self.changed_corrections(caller, old, new));
        let bases = [old, new].map(Figures::bases);
        let change = |subject: &Subject| {
            let (is_in_both, [before, after]) = (
                before.contains_key(subject) && after.contains_key(subject),
                [&before, &after].map(|own| own.get(subject).copied().flatten()),
            );
            let is_same = match before.zip(after) {
                Some((before, after)) if ["count", "left_out"].contains(&&*subject.figure) => {
                    before == after
                }
                Some((before, after)) => is_near(before, after),
                // A station that was added later has only rows that say "no data".
                None if !is_in_both => {
                    before.or(after).is_none_or(|own| {
                        own == 0.0 && !["mean", "min", "max", "highest"].contains(&&*subject.figure)
                    }) || subject.figure == "cannot_tell"
                }
                None => before == after,
            };
            let causes = || {
                causes_in_readings(&bases, subject)
                    .into_iter()
                    .chain(
                        corrections
                            .iter()
                            .filter(|own| own.0.bears_on(subject))
                            .map(|own| own.1.clone()),
                    )
                    .take(20)
            };
            (!is_same).then(|| ChangedFigure {
                subject: subject.clone(),
                before,
                after,
                causes: causes().collect(),
            })
        };
        BTreeSet::from_iter(before.keys().chain(after.keys()))
            .into_iter()
            .filter_map(change)
            .collect()
    }
}
