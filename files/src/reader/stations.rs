//! A table with a row for each station.

use std::{collections::HashMap, ops::ControlFlow};

use model::{StationId, quoted};

use super::{
    header::Header,
    numbers::{Numbers, is_missing},
    words::{Words, narrow, unguarded},
};
use crate::{
    ColumnNote, Error, Options, Result, Understanding,
    source::{Row, Table},
};

const MOST_STATIONS: usize = 100_000;
const ID: &str = "station stationid id siteid stationcode sitecode code 编号 站点编号 站点编码 site sitename 站点 测站 測站";
const NAME: &str = "name stationname longname fullname sitename label title description location 名称 站点名称 站名";
const LATITUDE: &str = "latitude lat 纬度 緯度";
const LONGITUDE: &str = "longitude lon lng long 经度 經度";
const HEIGHT: &str = "height inletheight samplingheight 高度 采样高度";
const PERIOD: &str = "periodseconds period interval";
const DEVICES: &str =
    "device devices deviceid serial serialnumber sensor sensors instrument 设备 设备编号";
const GROUPS: &str = "group groups 分组 分組";

/// What the table says about a station.
#[derive(Debug, Clone, PartialEq)]
pub struct StationRow {
    pub line: u64,
    pub id: StationId,
    pub name: Option<String>,
    pub latitude: Option<f64>,
    pub longitude: Option<f64>,
    /// Metres above the ground.
    pub height: Option<f64>,
    pub period_seconds: Option<f64>,
    pub devices: Vec<String>,
    pub groups: Vec<String>,
}

/// Degrees as `117,05 W` or `117°3'0"W`; also any plain number.
fn number(cell: &str) -> Option<f64> {
    let cell = narrow(cell).replace(',', ".").to_uppercase();
    let plain = |text: &str| {
        Some(Numbers::default().read(text).ok()??.number).filter(|own| own.is_finite())
    };
    let bare = cell.trim_matches(['N', 'S', 'E', 'W', 'M', ' ']);
    let parts = bare.split(|letter| "°º'′’\"″” ".contains(letter)).filter(|part| !part.is_empty());
    let parts =
        parts.map(plain).collect::<Option<Vec<_>>>().filter(|own| (1..=3).contains(&own.len()))?;
    let size: f64 =
        parts.iter().zip([1.0, 60.0, 3600.0]).map(|(part, share)| part.abs() / share).sum();
    Some(if parts[0].is_sign_negative() || cell.contains(['S', 'W']) { -size } else { size })
}

/// A line of text, or a spreadsheet's sum, below the stations.
fn is_remark(row: &Row, id: usize) -> bool {
    let words = Words::of(row.cell(id));
    words.is("total sum mean average 合计")
        || row.width() == 1 && (words.0.is_empty() || row.cell(0).contains(' ') || words.is("end"))
}

/// `None` if no header names a station or a position.
pub fn read(
    table: &Table,
    sample: &[Row],
    options: &Options,
    report: &mut Understanding,
) -> Result<Option<Vec<StationRow>>> {
    let Some(header) = Header::with_any(sample, &format!("{ID} {LATITUDE}")) else {
        return Ok(None);
    };
    let words = Vec::from_iter(
        header.names.iter().map(|name| Words::of(name).without("m s deg ° n e wgs84")),
    );
    let best = |terms: &str, taken: Option<usize>| {
        let ranked =
            words.iter().enumerate().filter_map(|(at, own)| Some((own.rank_in(terms)?, at)));
        ranked.filter(|own| Some(own.1) != taken).min().map(|own| own.1)
    };
    let given = options
        .station_column
        .as_ref()
        .map(|name| super::find_column(&header, name))
        .transpose()?;
    let Some(id) = given.or_else(|| best(ID, None)).or_else(|| best(NAME, None)) else {
        return Ok(None);
    };
    let [name, latitude, longitude, height, period] =
        [NAME, LATITUDE, LONGITUDE, HEIGHT, PERIOD].map(|terms| best(terms, Some(id)));
    let [devices, groups] = [DEVICES, GROUPS].map(|terms| {
        let name = |at: &usize| {
            Words::of(words[*at].joined().trim_end_matches(|last: char| last.is_ascii_digit()))
        };
        Vec::from_iter((0..words.len()).filter(|at| name(at).is(terms)))
    });
    if !options.stations && latitude.or(name).is_none() && devices.is_empty() {
        return Ok(None);
    }
    let uses = [
        (Some(id), "the station"),
        (name, "its name"),
        (latitude, "latitude"),
        (longitude, "longitude"),
        (height, "height, in metres"),
        (period, "the seconds between readings"),
    ];
    for (at, name) in header.names.iter().enumerate() {
        let usage = uses.iter().find(|own| own.0 == Some(at)).map(|own| own.1);
        let list = [(&devices, "devices"), (&groups, "groups")]
            .into_iter()
            .find(|own| own.0.contains(&at));
        let read_as = usage.or(list.map(|own| own.1)).unwrap_or("left out").into();
        report.columns.push(ColumnNote { name: name.clone(), read_as });
    }

    let station = |row: &Row| -> Result<StationRow> {
        let cell = |at: Option<usize>| {
            at.map(|at| unguarded(row.cell(at))).filter(|cell| !is_missing(cell))
        };
        let amount = |at| {
            cell(at)
                .map(|cell| {
                    number(cell).ok_or_else(|| Error(format!("{} is not a number", quoted(cell))))
                })
                .transpose()
        };
        let listed = |columns: &[usize]| {
            let cells = columns.iter().filter_map(|&at| cell(Some(at)));
            let names =
                cells.flat_map(|cell| cell.split([',', ';', '|', '，', '、'])).map(str::trim);
            names.filter(|own| !own.is_empty()).map(String::from).collect()
        };
        Ok(StationRow {
            line: row.line,
            id: unguarded(row.cell(id)).parse()?,
            name: cell(name).map(String::from),
            latitude: amount(latitude)?,
            longitude: amount(longitude)?,
            height: amount(height)?,
            period_seconds: amount(period)?,
            devices: listed(&devices),
            groups: listed(&groups),
        })
    };
    let (mut stations, mut lines) = (Vec::new(), HashMap::new());
    table.each_row(&mut |row| {
        if row.line > header.row.line && row.cells != header.row.cells {
            match station(row) {
                _ if is_remark(row, id) => report.skipped.add(row.line, || "it is a remark".into()),
                Ok(_) if row.width() > header.row.cells.len() => report.skipped.add(row.line, || "it has more cells than the header".into()),
                Ok(own) => match lines.insert(own.id.clone(), row.line) {
                    Some(first) => return Err(Error::on_line(row.line, format!("{} is also on line {first}; a table of stations has one row for each, and one of readings needs times", quoted(own.id.as_str())))),
                    None if stations.len() >= MOST_STATIONS => return Err(Error(format!("a table may have {MOST_STATIONS} stations; split it"))),
                    None => stations.push(own),
                },
                Err(error) => report.skipped.add(row.line, || error.0),
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Some(stations))
}
