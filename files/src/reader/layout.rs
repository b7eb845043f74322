//! Works out from a sample what each column is for.

use std::collections::HashSet;

use model::{Millis, Unit, quoted};

use super::{
    codes::Status,
    columns::{ASIDE, QUANTITY, ROWS_TRIED, STATUS, Survey, UNIT, VALUE},
    find_column,
    header::{Header, is_typed},
    markers,
    meaning::Meaning,
    naming::Naming,
    numbers::{Numbers, is_missing},
    timeline::Timeline,
    words::Words,
};
use crate::{ColumnNote, Error, Options, Result, source::Row};

#[derive(Debug, Clone)]
pub struct ValueColumn {
    pub at: usize,
    pub name: String,
    /// `None` where a cell names the quantity.
    pub meaning: Option<Meaning>,
    /// That of the column, where a cell names the quantity.
    pub unit: Option<Unit>,
    pub unit_at: Option<usize>,
    /// The column, and whether it says that a reading is valid rather than what is wrong.
    pub status_at: Option<(usize, bool)>,
    /// Where a row has a day's hours side by side.
    pub after: Option<Millis>,
    /// Where the lines above the header name it.
    pub station: Option<String>,
    pub numbers: Numbers,
}

#[derive(Debug, Clone)]
pub struct Layout {
    /// Joined with dashes, if there are several.
    pub station: Vec<usize>,
    pub quantity: Option<usize>,
    pub values: Vec<ValueColumn>,
    pub naming: Naming,
    /// The file is one of our own exports, so its names and numbers mean exactly what they say.
    pub is_export: bool,
    pub columns: Vec<ColumnNote>,
}

/// In a wide export, each `NAME [unit]` is followed by its `NAME [flag]`.
fn exported_columns(names: &[String]) -> Vec<(usize, &str, &str)> {
    let pairs = names.windows(2).enumerate().filter_map(|(at, pair)| {
        let (name, unit) = pair[0].strip_suffix(']')?.rsplit_once(" [")?;
        (pair[1].rsplit_once(" [flag").is_some_and(|own| own.0 == name)).then_some((at, name, unit))
    });
    pairs.collect()
}

impl Layout {
    pub fn of(
        header: &Header,
        rows: &[Row],
        timeline: &Timeline,
        options: &Options,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let words = header.names.iter().map(|name| Words::of(name)).collect();
        let mut survey = Survey { header, words, rows, uses: vec![None; header.names.len()] };
        timeline.columns().for_each(|column| _ = survey.take(column, "the time"));
        if let Some(second) = timeline.columns().next().and_then(|time| survey.second_table(time)) {
            let cause = format!(
                "a second table, with times of its own, starts in column {}; save each as a file of its own",
                second + 1
            );
            return Err(Error::on_line(header.row.line, cause));
        }
        let station = survey.station(options)?;
        let exported = exported_columns(&header.names);
        let is_export = !exported.is_empty()
            || header.names.join(",") == crate::csv_out::READINGS_HEADER.trim();
        let mut naming = Naming::new(options, is_export)?;

        let hours =
            if timeline.has_clock_column() { Vec::new() } else { survey.hours_across(options) };
        let given = |name: &Option<String>| name.as_ref().map(|name| find_column(header, name));
        let value = given(&options.value_column)
            .transpose()?
            .or_else(|| survey.best(VALUE, |column| !survey.has_text(column)))
            .or_else(|| survey.free().find(|&own| survey.words[own].is("value")));
        let given = given(&options.quantity_column).transpose()?;
        let is_long = value.is_some() || !hours.is_empty();
        let quantity = given.or_else(|| {
            survey.best(QUANTITY, |column| is_long && (is_export || survey.has_text(column)))
        });
        quantity.inspect(|&column| _ = survey.take(column, "the quantity"));
        let is_picked = |column: usize| naming.picks(&header.names[column]);
        let is_measured = |column: &usize| {
            let (words, is_time) = (
                &survey.words[*column],
                survey.filled(*column).take(3).any(|cell| is_typed(cell) && cell.contains(':')),
            );
            let is_aside = words.0.is_empty()
                || words.is(ASIDE)
                || words.has("epoch unix timestamp latitude longitude lat lon")
                || words.0.last().is_some_and(|last| last == "id")
                || survey.is_counter(*column);
            is_picked(*column)
                || !(is_aside
                    || is_time
                    || survey.has_text(*column)
                    || words.is("year month day hour minute"))
        };
        let values: Vec<usize> = match (quantity, value) {
            _ if !exported.is_empty() => exported.iter().map(|own| own.0).collect(),
            _ if !hours.is_empty() => hours.iter().map(|hour| hour.0).collect(),
            (Some(_), Some(value)) => vec![value],
            _ => survey.free().filter(is_measured).collect(),
        };
        let has_stations_across = quantity.is_some() && values.len() > 1 && hours.is_empty();
        if has_stations_across && !station.is_empty() {
            let cause =
                "several columns hold numbers; say which has the values with --value-column";
            return Err(Error::on_line(header.row.line, cause));
        }
        let (units, statuses) = match exported.is_empty() {
            true => (
                survey.attach(&values, UNIT, "the unit"),
                survey.attach(&values, STATUS, "the quality code"),
            ),
            false => values
                .iter()
                .map(|&value| (None, Some(survey.take(value + 1, "the quality code"))))
                .unzip(),
        };
        let unnamed_units = survey.free().find(|&own| quantity.is_some() && survey.has_units(own));
        let unnamed_units = unnamed_units.filter(|_| units.iter().all(Option::is_none));
        unnamed_units.inspect(|&column| _ = survey.take(column, "the unit"));
        let mut columns = Vec::new();
        for (number, at) in
            values.into_iter().enumerate().filter(|own| survey.uses[own.1].is_none())
        {
            let status_at = statuses[number]
                .map(|own| (own, survey.words[own].has("valid validity validité isvalid")));
            let after = hours.get(number).map(|hour| hour.1);
            columns.push(ValueColumn {
                unit_at: units[number].or(unnamed_units),
                status_at,
                after,
                ..survey.value_column(at)
            });
        }
        if has_stations_across {
            columns.iter_mut().for_each(|own| own.station = Some(own.name.clone()));
            notes.push("Each column of numbers is a station. If not, give --value-column.".into());
        }
        if hours.first().is_some_and(|first| first.1 == 0 && header.names[first.0].contains('1')) {
            notes.push(
                "The columns 1 to 24 are the hours that end then, and each is stored as its start."
                    .into(),
            );
        }

        match quantity {
            Some(column) => {
                let names = Vec::from_iter(
                    HashSet::<_>::from_iter(survey.cells(column))
                        .into_iter()
                        .filter(|name| !is_missing(name))
                        .map(|name| (name, None)),
                );
                naming.learn(names)?;
                columns.iter_mut().for_each(|own| {
                    own.unit = own.unit.or_else(|| Meaning::of(&own.name, None).ok()?.unit)
                });
            }
            None => {
                let name_of = |own: &ValueColumn| {
                    if own.after.is_some() { "value".into() } else { own.name.clone() }
                };
                columns.iter_mut().for_each(|own| own.name = name_of(own));
                columns.retain(|own| naming.is_wanted(&own.name));
                naming.name_columns(&mut columns, &exported)?;
                naming.check_all_found(header)?;
            }
        }
        if columns.is_empty() {
            let names =
                Vec::from_iter(header.names.iter().take(40).map(|name| quoted(name))).join(", ");
            return Err(Error::on_line(
                header.row.line,
                format!("none of the columns {names} holds numbers"),
            ));
        }
        markers::settle(&mut columns, rows, options, is_export, notes);
        let has_units = |own: &ValueColumn| {
            own.unit_at.is_some()
                || own.status_at.is_some_and(|(at, _)| {
                    rows.iter()
                        .take(ROWS_TRIED)
                        .any(|row| Status::read(row.cell(at), false, &[]).unit.is_some())
                })
        };
        for own in &columns {
            let usage = own.meaning.as_ref().map_or("the value".into(), |meaning| {
                naming.describe(&own.name, meaning, has_units(own))
            });
            survey.take(own.at, &usage);
        }
        let note = |(name, usage): (&String, Option<String>)| ColumnNote {
            name: name.clone(),
            read_as: usage.unwrap_or("left out".into()),
        };
        let notes = header.names.iter().zip(survey.uses).map(note).collect();
        Ok(Self { station, quantity, values: columns, naming, is_export, columns: notes })
    }
}
