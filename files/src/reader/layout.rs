//! Works out from a sample what each column is for.

use std::collections::HashSet;

use model::{Millis, Unit, quoted, time::HOUR};

use super::{
    codes::Status,
    dates::Clock,
    find_column,
    header::{Header, is_typed},
    markers,
    meaning::Meaning,
    naming::Naming,
    numbers::{Numbers, is_missing, proven_mark},
    timeline::Timeline,
    units::unit_of,
    words::Words,
};
use crate::{ColumnNote, Error, Options, Result, Stamps, source::Row};

/// In each list, the likelier name comes first.
pub const STATION: &str = "station stationid stationcode siteid sitecode site sitename stationname locationname location \
    locationid monitor monitorid monitoringsite sitenum sitenumber 站点 站点名称 站点编号 站名 测站 測站 监测点 监测点位 点位 点位名称 \
    device deviceid devicename sensor sensorid sensorindex node nodeid";
const QUANTITY: &str = "quantity parametername parameter pollutant field variable species compound analyte gas metric \
    param measurement measure item 測項 测项 项目 监测项目 因子 监测因子 污染物 参数 type name";
const VALUE: &str = "value samplemeasurement concentration conc reading result measurement mean arithmeticmean average val \
    值 数值 监测值 浓度 濃度";
const UNIT: &str = "unit units unitsofmeasure unitofmeasure uom 单位 單位";
const STATUS: &str = "flag flags status quality qc qa qaqc qualifier validity valid isvalid code 状态 狀態 标记 標記 标识 质量";
const ASIDE: &str = "latitude lat longitude lon lng long elevation altitude 纬度 经度 緯度 經度 id index record row entryid \
    table recordid rownumber 序号 序號 comment comments note notes remark remarks 备注";
const ROWS_TRIED: usize = 300;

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

struct Survey<'a> {
    header: &'a Header,
    words: Vec<Words>,
    rows: &'a [Row],
    /// What each column is taken for, once it is.
    uses: Vec<Option<String>>,
}

impl Survey<'_> {
    fn free(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.uses.len()).filter(|&column| self.uses[column].is_none())
    }

    fn filled(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        let rows = self.rows.iter().filter(|row| row.width() > 1);
        rows.map(move |row| row.cell(column)).filter(|cell| !is_missing(cell))
    }

    fn has_text(&self, column: usize) -> bool {
        let numbers = Numbers {
            takes_compass_points: self.words[column].has("wd wdir dir direction 风向 風向"),
            ..Numbers::default()
        };
        let cells = self.filled(column).take(ROWS_TRIED);
        let is_text = |cell: &&str| {
            matches!(numbers.read(cell), Err(super::Fault::Skip(_))) && !cell.starts_with('<')
        };
        let (texts, all) = (cells.clone().filter(is_text).count(), cells.count());
        let is_known = Meaning::of(&self.header.names[column], None)
            .is_ok_and(|own| own.quantity.code().is_some());
        all > 0 && if is_known { texts == all } else { 2 * texts > all }
    }

    fn is_counter(&self, column: usize) -> bool {
        let numbers =
            Vec::from_iter(self.filled(column).take(20).map(|cell| cell.parse::<i64>().ok()));
        let steps = |pair: &[Option<i64>]| {
            pair[0].zip(pair[1]).is_some_and(|(a, b)| a.checked_add(1) == Some(b))
        };
        column == 0 && self.words[column].is("no nr num n") && numbers.windows(2).all(steps)
    }

    fn take(&mut self, column: usize, usage: &str) -> usize {
        self.uses[column] = Some(usage.into());
        column
    }

    fn best(&self, terms: &str, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let ranked = self.free().filter_map(|column| {
            let name = self.header.names[column].split(['(', '[', '（']).next()?;
            Some((Words::of(name).rank_in(terms)?, column))
        });
        ranked
            .filter(|&(_, column)| fits(column) && self.filled(column).next().is_some())
            .min()
            .map(|best| best.1)
    }

    fn station(&mut self, options: &Options) -> Result<Vec<usize>> {
        let given = options
            .station_column
            .as_ref()
            .map(|name| find_column(self.header, name))
            .transpose()?;
        // A column of measurements may be called `sensor` too.
        let is_names = |column: usize| {
            self.has_text(column)
                || self.filled(column).take(ROWS_TRIED).all(|cell| !cell.contains(['.', ',']))
        };
        let found = given.or_else(|| self.best(STATION, is_names));
        // An agency's site numbers start again in each county.
        let is_numbered = given.is_none()
            && found.is_some_and(|column| self.words[column].is("sitenum sitenumber"));
        let areas = ["statecode", "countycode"].map(|terms| self.best(terms, |_| is_numbered));
        Ok(areas
            .into_iter()
            .chain([found])
            .flatten()
            .map(|column| self.take(column, "the station"))
            .collect())
    }

    /// The columns whose names count a day's hours, and the hour that each starts at.
    fn hours_across(&self, options: &Options) -> Vec<(usize, Millis)> {
        let hour = |column: usize| {
            let name = self.header.names[column].to_lowercase();
            let clock = Clock::read_alone(
                name.trim_start_matches(['h', 'r', 'o', 'u', '_', ' ']).trim_end_matches('h'),
                false,
            )?;
            Some((column, clock.time))
        };
        let hours = Vec::from_iter(self.free().filter_map(hour));
        let is_day =
            hours.len() == 24 && hours.windows(2).all(|pair| pair[1].1 - pair[0].1 == HOUR);
        let ends =
            |first: Millis| options.stamps.map_or(first == HOUR, |stamps| stamps == Stamps::End);
        let shift = if is_day && ends(hours[0].1) { HOUR } else { 0 };
        hours.into_iter().filter(|_| is_day).map(|(column, time)| (column, time - shift)).collect()
    }

    /// Gives each column of units or of codes to the values that it is about. Returns it for each.
    fn attach(&mut self, values: &[usize], terms: &str, usage: &str) -> Vec<Option<usize>> {
        let about = |column: usize| self.words[column].without(terms).without("data of");
        let found = Vec::from_iter(
            self.free()
                .filter(|&column| self.words[column].has(terms) && !self.words[column].is("code")),
        );
        let bare = Vec::from_iter(
            found
                .iter()
                .copied()
                .filter(|&own| about(own).0.is_empty() || self.words[own].is(terms)),
        );
        let measured =
            Vec::from_iter(values.iter().copied().filter(|value| !found.contains(value)));
        let attached = Vec::from_iter(values.iter().map(|&value| {
            let (own, next) =
                (self.words[value].joined(), measured.iter().find(|&&next| next > value));
            let names_it = |&column: &usize| {
                let mut starts = (1..=self.words[value].0.len())
                    .map(|count| self.words[value].0[..count].concat());
                !bare.contains(&column)
                    && !own.is_empty()
                    && starts.any(|start| start == about(column).joined())
            };
            let is_beside =
                |&column: &usize| column > value && next.is_none_or(|&next| column < next);
            let is_for_all = |&column: &usize| {
                bare.len() == 1 && !(measured[0]..measured[measured.len() - 1]).contains(&column)
            };
            let named = found
                .iter()
                .copied()
                .filter(names_it)
                .min_by_key(|&column| (column < value, column.abs_diff(value)));
            let is_measured = measured.contains(&value);
            named
                .or_else(|| {
                    bare.iter()
                        .copied()
                        .find(|own| is_measured && (is_beside(own) || is_for_all(own)))
                })
                .filter(|_| is_measured)
        }));
        for column in attached.iter().flatten().chain(&bare) {
            self.take(*column, usage);
        }
        attached
    }

    /// From a line such as `Site Name,,Dundee`.
    fn station_above(&self, column: usize) -> Option<String> {
        let row = self.header.above.iter().find(|row| {
            Words::of(row.cell(0)).is("sitename stationname site station 站点 站点名称")
        })?;
        (1..=column).rev().map(|at| row.cell(at)).find(|cell| !cell.is_empty()).map(String::from)
    }

    fn value_column(&self, at: usize) -> ValueColumn {
        let unit = self.header.below.iter().find_map(|row| unit_of(row.cell(at)));
        let mark = self.filled(at).find_map(proven_mark);
        ValueColumn {
            at,
            name: self.header.names[at].clone(),
            meaning: None,
            unit,
            unit_at: None,
            status_at: None,
            after: None,
            station: self.station_above(at),
            numbers: Numbers { mark, ..Numbers::default() },
        }
    }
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
        let station = survey.station(options)?;
        let exported = exported_columns(&header.names);
        let is_export = !exported.is_empty()
            || header.names.join(",") == crate::csv_out::READINGS_HEADER.trim();
        let mut naming = Naming::new(options, is_export)?;

        let hours =
            if timeline.has_clock_column() { Vec::new() } else { survey.hours_across(options) };
        let value = survey
            .best(VALUE, |column| !survey.has_text(column))
            .or_else(|| survey.free().find(|&own| survey.words[own].is("value")));
        let given =
            options.quantity_column.as_ref().map(|name| find_column(header, name)).transpose()?;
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
                || words.has("epoch unix timestamp")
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
            (Some(_), None) => survey.free().filter(is_measured).take(1).collect(),
            (None, _) => survey.free().filter(is_measured).collect(),
        };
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
        let mut columns = Vec::new();
        for (number, at) in
            values.into_iter().enumerate().filter(|own| survey.uses[own.1].is_none())
        {
            let status_at =
                statuses[number].map(|own| (own, survey.words[own].has("valid validity isvalid")));
            let after = hours.get(number).map(|hour| hour.1);
            columns.push(ValueColumn {
                unit_at: units[number],
                status_at,
                after,
                ..survey.value_column(at)
            });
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
                    survey
                        .filled(column)
                        .collect::<HashSet<_>>()
                        .into_iter()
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
