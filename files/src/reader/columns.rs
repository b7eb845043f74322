//! Questions about a sample's columns, by their names and by what they hold.

use model::{Millis, time::HOUR};

use super::{
    dates::Clock,
    find_column,
    header::Header,
    layout::ValueColumn,
    meaning::Meaning,
    numbers::{Numbers, is_below_limit, is_missing, proven_mark},
    units::{is_foreign, unit_of},
    words::Words,
};
use crate::{Options, Result, Stamps, source::Row};

/// In each list, the likelier name comes first.
pub const STATION: &str = "station stationid stationsid stationcode stationscode airqualitystation siteid sitecode codesite \
    site sitename stationname locationname location locationid monitor monitorid monitoringsite sitenum sitenumber \
    estación estacion 站点 站点名称 站点编号 站名 测站 測站 监测点 监测点位 点位 点位名称 측정소명 \
    device deviceid devicename sensor sensorid sensorindex node nodeid serialnumber serial sn";
pub const QUANTITY: &str = "quantity parametername parameter pollutant airpollutant schadstoff polluant contaminante field \
    variable species compound analyte gas metric param measurement measure item entityid \
    測項 测项 项目 监测项目 因子 监测因子 污染物 参数 type name";
pub const VALUE: &str = "value samplemeasurement concentration conc rawconc reading result measurement mean arithmeticmean \
    average val messwert wert valeur valor state 值 数值 监测值 浓度 濃度";
pub const UNIT: &str = "unit units unitsofmeasure unitofmeasure unitsofmeasurement unitofmeasurement concunit uom einheit \
    unitédemesure unité unidad 单位 單位";
pub const STATUS: &str = "flag flags status quality qc qcname qa qaqc qualifier validity validité valid isvalid code \
    状态 狀態 标记 標記 标识 质量";
pub const ASIDE: &str = "latitude lat longitude lon lng long elevation altitude 纬度 经度 緯度 經度 id index record row entryid \
    table recordid rownumber 序号 序號 comment comments note notes remark remarks 备注";
const STATION_LABEL: &str = "sitename stationname site station 站点 站点名称";
pub const ROWS_TRIED: usize = 300;

/// The name in a line such as `Station: North`.
fn station_after_colon(row: &Row) -> Option<&str> {
    let (label, name) = row.cell(0).split_once([':', '：'])?;
    let name = name.trim().split("  ").next().filter(|name| !name.is_empty());
    name.filter(|_| row.width() == 1 && Words::of(label).is(STATION_LABEL))
}

/// The station that a line of its own gives to a column, as `Site Name,,Dundee` does.
pub fn station_in(row: &Row, column: usize) -> Option<&str> {
    let mut beside = (1..=column.max(1)).rev().map(|at| row.cell(at));
    let has_label = Words::of(row.cell(0)).is(STATION_LABEL);
    station_after_colon(row).or_else(|| beside.find(|cell| has_label && !cell.is_empty()))
}

pub struct Survey<'a> {
    pub header: &'a Header,
    pub words: Vec<Words>,
    pub rows: &'a [Row],
    /// What each column is taken for, once it is.
    pub uses: Vec<Option<String>>,
}

impl Survey<'_> {
    pub fn free(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.uses.len()).filter(|&column| self.uses[column].is_none())
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().filter(|row| row.width() > 1).map(move |row| row.cell(column))
    }

    pub fn filled(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.cells(column).filter(|cell| !is_missing(cell))
    }

    pub fn has_text(&self, column: usize) -> bool {
        let numbers = Numbers {
            takes_compass_points: self.words[column].has("wd wdir dir direction 风向 風向"),
            ..Numbers::default()
        };
        let cells = self.filled(column).take(ROWS_TRIED);
        let is_text = |cell: &&str| {
            matches!(numbers.read(cell), Err(super::Fault::Skip(_))) && !is_below_limit(cell)
        };
        let (texts, all) = (cells.clone().filter(is_text).count(), cells.count());
        let is_known = Meaning::of(&self.header.names[column], None)
            .is_ok_and(|own| own.quantity.code().is_some());
        all > 0 && if is_known { texts == all } else { 2 * texts > all }
    }

    pub fn is_counter(&self, column: usize) -> bool {
        let numbers =
            Vec::from_iter(self.filled(column).take(20).map(|cell| cell.parse::<i64>().ok()));
        let steps = |pair: &[Option<i64>]| {
            pair[0].zip(pair[1]).is_some_and(|(a, b)| a.checked_add(1) == Some(b))
        };
        column == 0 && self.words[column].is("no nr num n") && numbers.windows(2).all(steps)
    }

    pub fn take(&mut self, column: usize, usage: &str) -> usize {
        self.uses[column] = Some(usage.into());
        column
    }

    pub fn best(&self, terms: &str, fits: impl Fn(usize) -> bool) -> Option<usize> {
        let ranked = self.free().filter_map(|column| {
            let name = self.header.names[column].split(['(', '[', '（']).next()?;
            Some((Words::of(name).rank_in(terms)?, column))
        });
        ranked
            .filter(|&(_, column)| fits(column) && self.filled(column).next().is_some())
            .min()
            .map(|best| best.1)
    }

    pub fn station(&mut self, options: &Options) -> Result<Vec<usize>> {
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
    pub fn hours_across(&self, options: &Options) -> Vec<(usize, Millis)> {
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
    pub fn attach(&mut self, values: &[usize], terms: &str, usage: &str) -> Vec<Option<usize>> {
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

    /// A title such as `Station: North` counts only where others like it follow between the rows.
    fn station_above(&self, column: usize) -> Option<String> {
        let has_blocks = || self.rows.iter().any(|row| station_after_colon(row).is_some());
        let mut above = self.header.above.iter().filter(|row| row.width() > 1 || has_blocks());
        above.find_map(|row| station_in(row, column)).map(String::from)
    }

    /// A later column that is named like that of the times, and has others.
    pub fn second_table(&self, time: usize) -> Option<usize> {
        let is_twin = |&column: &usize| {
            let differs = |row: &Row| !["", row.cell(time)].contains(&row.cell(column));
            column > time + 1
                && !self.words[time].0.is_empty()
                && self.words[column].without("1 2") == self.words[time].without("1 2")
                && self.rows.iter().any(differs)
        };
        self.free().find(is_twin).filter(|column| column + 1 < self.words.len())
    }

    /// Whatever its name, it holds nothing but units.
    pub fn has_units(&self, column: usize) -> bool {
        let mut cells = self.filled(column).take(ROWS_TRIED).peekable();
        cells.peek().is_some() && cells.all(|cell| cell.len() > 2 && unit_of(cell).is_some())
    }

    pub fn value_column(&self, at: usize) -> ValueColumn {
        let unit = self.header.below.iter().find_map(|row| unit_of(row.cell(at)));
        let mark = self.filled(at).find_map(proven_mark);
        // In the name, a unit that we do not know keeps a default from standing in for it.
        let mut below = self.header.below.iter().map(|row| row.cell(at));
        let foreign = below.find(|cell| unit.is_none() && is_foreign(cell));
        let name = &self.header.names[at];
        ValueColumn {
            at,
            name: foreign.map_or(name.clone(), |unit| format!("{name} ({unit})")),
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
