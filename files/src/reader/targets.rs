//! Which quantity a cell is a reading of, and in which unit.

use foldhash::HashMap;
use model::{Batch, Unit, quoted};

use super::{
    Fault, Purpose,
    layout::ValueColumn,
    meaning::Meaning,
    rows::{REMEMBERED, Rows},
    units::unit_of,
};
use crate::{Understanding, report::mention, source::Row};

/// A quantity's number in the batch, and the unit of its readings.
type Target = (u32, Unit);

/// Those found within the present batch.
#[derive(Debug, Clone, Default)]
pub struct Targets {
    /// For each column with a quantity and a unit of its own.
    pub of_columns: Vec<Option<Target>>,
    /// By column, and the cells of quantity and unit.
    pub of_cells: HashMap<Vec<u8>, Option<Target>>,
    key: Vec<u8>,
}

impl Rows<'_> {
    /// `None` for a quantity that is not wanted.
    fn resolve(
        &mut self,
        row: &Row,
        column: usize,
        beside: Option<Unit>,
        batch: &mut Batch,
        report: &mut Understanding,
    ) -> Result<Option<Target>, Fault> {
        let ValueColumn { name, meaning, unit, unit_at, .. } = &self.layout.values[column];
        let (name, of_column, unit_cell) =
            (name.clone(), *unit, unit_at.map_or("", |at| row.cell(at)));
        let (name, meaning) = match (meaning.clone(), self.layout.quantity) {
            (None, Some(at)) => {
                let name = self.name_in(row, at);
                let found =
                    self.layout.naming.look_up(name).map_err(|error| Fault::Skip(error.0))?;
                let Some(meaning) = found else { return Ok(None) };
                (name.to_owned(), meaning)
            }
            (meaning, _) => (name, meaning.expect("a column has a meaning unless a cell gives it")),
        };
        let values = &self.layout.values;
        let sharing = values.iter().filter(|other| other.unit_at == values[column].unit_at);
        let is_shared = sharing.count() > 1 && self.layout.quantity.is_none() && beside.is_none();
        let meaning = match beside
            .or(unit_of(unit_cell))
            .or(of_column.filter(|_| meaning.unit.is_none()))
        {
            Some(unit) => match meaning.in_unit(unit) {
                Err(_) if is_shared => meaning,
                fitted => fitted.map_err(|invalid| Fault::Skip(invalid.0))?,
            },
            None if !super::numbers::is_missing(unit_cell)
                && meaning.quantity.code().is_some()
                && meaning.unit.is_none() =>
            {
                return Err(Fault::Skip(
                    unit_cell.parse::<Unit>().err().map(|invalid| invalid.0).unwrap_or_default(),
                ));
            }
            None => meaning,
        };
        let meaning = self.layout.naming.completed(meaning);
        if self.layout.quantity.is_some() && !self.layout.is_export {
            mention(
                &mut report.notes,
                format!(
                    "{} is read as {}.",
                    quoted(&name),
                    self.layout.naming.describe(&name, &meaning, false)
                ),
            );
        }
        let unit = self.unit_for(&name, &meaning, report)?;
        Ok(Some((batch.quantity_number(&meaning.quantity), unit)))
    }

    fn unit_for(
        &self,
        name: &str,
        meaning: &Meaning,
        report: &mut Understanding,
    ) -> Result<Unit, Fault> {
        let usual = meaning.quantity.default_unit();
        if let Some(unit) = meaning.unit {
            return Ok(unit);
        } else if self.purpose == Purpose::Replay && !self.options.column.is_empty() {
            return Ok(usual);
        } else if meaning.is_gas() {
            let cause = self.layout.naming.gases_need_units(name);
            if self.purpose != Purpose::Show {
                return Err(Fault::Stop(cause));
            }
            mention(&mut report.obstacles, cause);
        } else if usual != Unit::None {
            mention(
                &mut report.notes,
                "If an assumed unit is wrong, give the right one with --unit NAME=UNIT.".into(),
            );
        }
        Ok(if self.purpose == Purpose::Show { Unit::None } else { usual })
    }

    #[inline]
    pub fn target(
        &mut self,
        row: &Row,
        column: usize,
        beside: Option<Unit>,
        batch: &mut Batch,
        report: &mut Understanding,
    ) -> Result<Option<Target>, Fault> {
        let cells = [self.layout.quantity, self.layout.values[column].unit_at];
        if cells == [None; 2] && beside.is_none() {
            if self.targets.of_columns[column].is_none() {
                self.targets.of_columns[column] = self.resolve(row, column, None, batch, report)?;
            }
            return Ok(self.targets.of_columns[column]);
        }
        let key = &mut self.targets.key;
        key.clear();
        key.extend([column as u8, (column >> 8) as u8, (column >> 16) as u8]);
        key.push(beside.map_or(u8::MAX, |unit| unit as u8));
        for at in cells.into_iter().flatten() {
            key.extend_from_slice(row.cells.get(at).unwrap_or_default().as_bytes());
            key.push(0);
        }
        if let Some(known) = self.targets.of_cells.get(key) {
            return Ok(*known);
        }
        let (key, target) = (key.clone(), self.resolve(row, column, beside, batch, report)?);
        if self.targets.of_cells.len() < REMEMBERED {
            self.targets.of_cells.insert(key, target);
        }
        Ok(target)
    }
}
