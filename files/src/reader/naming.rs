//! Gives each name in a file its quantity and unit, by what it says and by what the user says.

use std::collections::BTreeSet;

use foldhash::HashMap;
use model::{Quantity, Unit, quoted};

use super::{
    find_column, header::Header, layout::ValueColumn, meaning::Meaning, units::unit_of,
    words::Words,
};
use crate::{Error, Options, Result};

/// Far more than a station may have, and few enough to keep.
const MOST_NAMES: usize = 10_000;

#[derive(Debug, Clone)]
pub struct Naming {
    /// If there are any, only these are read.
    picked: Vec<(String, Option<Meaning>)>,
    skipped: Vec<String>,
    units: Vec<(String, Unit)>,
    gas_unit: Option<Unit>,
    is_verbatim: bool,
    known: HashMap<String, Meaning>,
}

fn is_alike(a: &str, b: &str) -> bool {
    a == b || Words::of(a).joined().to_uppercase() == Words::of(b).joined().to_uppercase()
}

impl From<model::Invalid> for Error {
    fn from(invalid: model::Invalid) -> Self {
        Self(invalid.0)
    }
}

/// `h2s_ppb` states a unit, and `h2s` does not.
fn meaning_of_field(field: &str) -> Result<Meaning> {
    let (quantity, unit) = Quantity::with_unit_suffix(field.trim())?;
    let is_stated = !quantity.name().eq_ignore_ascii_case(field.trim());
    Ok(Meaning { quantity, unit: is_stated.then_some(unit) })
}

impl Naming {
    pub fn new(options: &Options, is_verbatim: bool) -> Result<Self> {
        let (mut picked, mut units, mut gas_unit) = (Vec::new(), Vec::new(), None);
        for column in &options.column {
            picked.push(match column.rsplit_once('=') {
                Some((name, field)) => (name.into(), Some(meaning_of_field(field)?)),
                None => (column.clone(), None),
            });
        }
        for given in &options.unit {
            let (name, text) = given.rsplit_once('=').unwrap_or(("", given));
            let unit = unit_of(text).map_or_else(|| text.parse(), Ok)?;
            match name {
                "" if !unit.is_concentration() => {
                    return Err(Error(format!(
                        "{unit} is no unit of a gas; for one column, write --unit NAME={unit}"
                    )));
                }
                "" => gas_unit = Some(unit),
                _ => units.push((name.to_owned(), unit)),
            }
        }
        Ok(Self {
            picked,
            skipped: options.skip.clone(),
            units,
            gas_unit,
            is_verbatim,
            known: HashMap::default(),
        })
    }

    pub fn picks(&self, name: &str) -> bool {
        self.picked.iter().any(|own| is_alike(&own.0, name))
    }

    pub fn is_wanted(&self, name: &str) -> bool {
        (self.picked.is_empty() || self.picks(name))
            && !self.skipped.iter().any(|own| is_alike(own, name))
    }

    /// A misspelt option would otherwise do nothing, and say nothing.
    pub fn check_all_found(&self, header: &Header) -> Result<()> {
        let is_quantity = |name: &&String| {
            self.known.values().any(|own| is_alike(own.quantity.name(), name))
                || self.known.contains_key(*name)
        };
        let units = self.units.iter().map(|own| &own.0).filter(|name| !is_quantity(name));
        let picked =
            self.picked.iter().map(|own| &own.0).filter(|name| !self.known.contains_key(*name));
        picked
            .chain(&self.skipped)
            .chain(units)
            .try_for_each(|name| find_column(header, name).map(drop))
    }

    fn given(&self, name: &str) -> Option<&Meaning> {
        self.picked.iter().find(|own| is_alike(&own.0, name))?.1.as_ref()
    }

    fn by_itself(&self, name: &str, stated: Option<Unit>) -> Result<Meaning> {
        let own =
            if self.is_verbatim { Meaning::own(name, stated) } else { Meaning::of(name, stated) }?;
        let is_about = |given: &&(String, Unit)| {
            is_alike(&given.0, name) || is_alike(&given.0, own.quantity.name())
        };
        let given_unit = self.units.iter().find(is_about).map(|given| given.1);
        let meaning = match self.given(name) {
            Some(given) => Meaning { unit: given.unit.or(own.unit), ..given.clone() },
            None => own,
        };
        Ok(given_unit.or(meaning.unit).map_or(Ok(meaning.clone()), |unit| meaning.in_unit(unit))?)
    }

    /// Several names for one quantity stay apart, each as its own.
    pub fn learn(&mut self, names: Vec<(&str, Option<Unit>)>) -> Result<()> {
        let wanted = names.into_iter().filter(|own| self.is_wanted(own.0));
        let meanings = Vec::from_iter(
            wanted.filter_map(|(name, unit)| Some((name, self.by_itself(name, unit).ok()?))),
        );
        let mut rivals = HashMap::<_, Vec<&str>>::default();
        meanings.iter().for_each(|(name, meaning)| {
            rivals.entry(meaning.quantity.clone()).or_default().push(name)
        });
        for (name, meaning) in meanings {
            let has_rival = rivals[&meaning.quantity].iter().any(|other| !is_alike(other, name));
            let meaning = if has_rival && self.given(name).is_none() {
                self.apart(name, &meaning)?
            } else {
                meaning
            };
            self.known.insert(name.into(), meaning);
        }
        Ok(())
    }

    fn apart(&self, name: &str, meaning: &Meaning) -> Result<Meaning> {
        Ok(Meaning::own(name, meaning.unit.or(self.gas_unit.filter(|_| meaning.is_gas())))?)
    }

    /// For a name in a cell. `None` if it is not wanted.
    pub fn look_up(&mut self, name: &str) -> Result<Option<Meaning>> {
        if let Some(known) = self.known.get(name) {
            return Ok(Some(known.clone()));
        } else if !self.is_wanted(name) {
            return Ok(None);
        } else if self.known.len() >= MOST_NAMES {
            return Err(Error(format!("the file names over {MOST_NAMES} quantities")));
        }
        let meaning = self.by_itself(name, None)?;
        let is_taken = self
            .known
            .iter()
            .any(|(other, own)| own.quantity == meaning.quantity && !is_alike(other, name));
        let meaning = if is_taken && self.given(name).is_none() {
            self.apart(name, &meaning)?
        } else {
            meaning
        };
        Ok(Some(self.known.entry(name.into()).or_insert(meaning).clone()))
    }

    /// `exported` has the position, name and unit of each column of a wide export.
    pub fn name_columns(
        &mut self,
        columns: &mut [ValueColumn],
        exported: &[(usize, &str, &str)],
    ) -> Result<()> {
        for at in (0..columns.len()).rev() {
            let is_twin = |other: &&ValueColumn| {
                other.name == columns[at].name
                    && other.station == columns[at].station
                    && other.after.is_none()
            };
            let earlier = columns[..at].iter().filter(is_twin).count();
            columns[at].name +=
                &if earlier > 0 { format!(" {}", earlier + 1) } else { String::new() };
        }
        self.learn(columns.iter().map(|own| (&*own.name, own.unit)).collect())?;
        for own in columns {
            own.meaning = Some(match exported.iter().find(|exported| exported.0 == own.at) {
                Some((_, name, unit)) if self.given(&own.name).is_none() => {
                    self.by_itself(name, unit_of(unit))?
                }
                _ => self
                    .known
                    .get(&own.name)
                    .cloned()
                    .map_or_else(|| self.by_itself(&own.name, own.unit), Ok)?,
            });
        }
        Ok(())
    }

    /// The unit that the user has given for gases, if this is one and has none.
    pub fn completed(&self, meaning: Meaning) -> Meaning {
        Meaning { unit: meaning.unit.or(self.gas_unit.filter(|_| meaning.is_gas())), ..meaning }
    }

    pub fn describe(&self, name: &str, meaning: &Meaning, has_units_beside: bool) -> String {
        let Meaning { quantity, unit } = self.completed(meaning.clone());
        let own = if quantity.code().is_some() {
            quantity.to_string()
        } else if quantity.name() == name {
            "its own quantity".into()
        } else {
            format!("the quantity {}", quoted(quantity.name()))
        };
        match unit {
            Some(unit) => format!("{own}, in {unit}"),
            None if has_units_beside || quantity.code().is_none() => own,
            None if meaning.is_gas() => format!("{own}, with no unit stated"),
            None => format!("{own}, assumed to be in {}", quantity.default_unit()),
        }
    }

    /// Names them all at once, in case each has a unit of its own.
    pub fn gases_need_units(&self, one: &str) -> String {
        let bare = self.known.iter().filter(|(_, own)| own.is_gas() && own.unit.is_none());
        let names = Vec::from_iter(
            BTreeSet::from_iter(bare.map(|own| &**own.0).chain([one])).into_iter().map(quoted),
        );
        format!(
            "no unit is stated for {}; give one for all gases with --unit ppb, or for each with --unit {}=ppb",
            names.join(", "),
            names[0]
        )
    }
}
