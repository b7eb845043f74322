//! Which figures differ between two workings of a report, and why.

use std::collections::{BTreeMap, BTreeSet};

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
    /// Empty if only a station's reporting period, its devices or the alarm rules have changed.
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

    fn stored(&self) -> BTreeMap<(&StationId, &Quantity), u64> {
        self.series
            .iter()
            .map(|own| ((&own.station, &own.quantity), own.count + own.left_out))
            .collect()
    }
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
        let (stored, mut growth) = ([old, new].map(Figures::stored), BTreeMap::<_, i64>::new());
        for (counts, sign) in stored.iter().zip([-1, 1]) {
            for (&(station, quantity), &count) in counts {
                // The second is the whole report's, for the alarms.
                [Some((station, quantity)), None]
                    .into_iter()
                    .for_each(|key| *growth.entry(key).or_default() += sign * count as i64);
            }
        }
        let change = |subject: &Subject| {
            let (is_in_both, [before, after]) = (
                before.contains_key(subject) && after.contains_key(subject),
                [&before, &after].map(|own| own.get(subject).copied().flatten()),
            );
            let is_same = match before.zip(after) {
                Some((before, after)) => {
                    (before - after).abs()
                        <= if ["count", "left_out"].contains(&&*subject.figure) {
                            0.0
                        } else {
                            SAME_WITHIN * before.abs().max(after.abs()) + 1e-12
                        }
                }
                // A station that was added later has only rows that say "no data".
                None if !is_in_both => {
                    before.or(after).is_none_or(|own| {
                        own == 0.0 && !["mean", "min", "max", "highest"].contains(&&*subject.figure)
                    }) || subject.figure == "cannot_tell"
                }
                None => before == after,
            };
            let readings = match growth
                .get(&subject.station.as_ref().zip(subject.quantity.as_ref()))
                .copied()
                .unwrap_or(0)
            {
                0 => None,
                count @ 1.. => Some(Cause::LateReadings { count: count.unsigned_abs() }),
                count => Some(Cause::RetractedReadings { count: count.unsigned_abs() }),
            };
            let causes = || {
                readings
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
