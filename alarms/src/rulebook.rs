//! The rules in force, by the stations that they watch.

use std::{collections::HashMap, sync::Arc};

use model::{Conversion, Millis, Quantity, StationId, Unit};

use crate::{Kind, Rule};

/// A rule as it was last saved.
#[derive(Debug, Clone, PartialEq)]
pub struct Watch {
    pub id: String,
    /// When that was.
    pub revision: Millis,
    pub rule: Rule,
    /// The rule's or the site's.
    pub reference_temperature: f64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Rulebook {
    /// The site's, for a series that was sent in several units.
    pub reference_temperature: f64,
    /// Readings before this have been deleted, so they cannot disprove an alarm.
    pub deleted_before: Option<Millis>,
    pub everywhere: Vec<Arc<Watch>>,
    pub by_station: HashMap<StationId, Vec<Arc<Watch>>>,
}

/// In a series' own unit, what its readings must stay within for no rule to be near raising.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Gate {
    pub high: f64,
    pub low: f64,
    pub rise: f64,
    /// The longest of the rules'.
    pub reach: Millis,
}

impl Watch {
    /// From a series' unit to the rule's.
    pub fn conversion(&self, from: Unit) -> Option<Conversion> {
        from.conversion(self.rule.unit?, self.rule.quantity.as_ref()?, self.reference_temperature)
    }

    /// Whether it takes the readings of this quantity.
    pub fn measures(&self, quantity: &Quantity) -> bool {
        self.rule.kind != Kind::Silence && self.rule.quantity.as_ref() == Some(quantity)
    }
}

impl Rulebook {
    /// With no station, those for the whole site.
    pub fn at(&self, station: Option<&str>) -> impl Iterator<Item = &Arc<Watch>> {
        self.everywhere
            .iter()
            .chain(station.and_then(|own| self.by_station.get(own)).into_iter().flatten())
    }

    /// One for some stations comes once for each.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Watch>> {
        self.everywhere.iter().chain(self.by_station.values().flatten())
    }
}

impl Gate {
    pub const OPEN: Self =
        Self { high: f64::INFINITY, low: f64::NEG_INFINITY, rise: f64::INFINITY, reach: 0 };

    /// A little tighter than the rules, so that no rounding gets past it.
    pub fn of<'a>(
        watches: impl Iterator<Item = &'a Arc<Watch>>,
        quantity: &Quantity,
        unit: Unit,
    ) -> Self {
        let mut gate = Self::OPEN;
        for watch in watches.filter(|own| own.measures(quantity)) {
            let (Some(conversion), rule) = (watch.conversion(unit), &watch.rule) else { continue };
            let zero = if rule.kind == Kind::RateOfRise { 0.0 } else { conversion.apply(0.0) };
            let level = (rule.level() - zero) / conversion.gain();
            let margin = 1e-9 * (level.abs() + zero.abs());
            match rule.kind {
                Kind::RateOfRise => gate.rise = gate.rise.min(level - margin),
                // An infinite gate would also let a reading past full scale through.
                _ if rule.above.is_some() => {
                    gate.high = gate.high.min(level - margin).min(f64::MAX)
                }
                _ => gate.low = gate.low.max(level + margin),
            }
            gate.reach = gate.reach.max(rule.reach());
        }
        gate
    }

    /// Whether readings with these extremes could raise an alarm. One past full scale is infinite.
    #[inline]
    pub fn is_passed_by(&self, lowest: f64, highest: f64) -> bool {
        highest > self.high || lowest < self.low || highest - lowest > self.rise
    }
}
