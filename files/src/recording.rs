//! Reads a recorded table, with a row for each time, given which columns hold what.

use std::str::FromStr;

use model::{Flag, Invalid, Millis, Quantity, Reading, StationId, Unit, Zone, quoted};

use crate::{
    DateOrder, Error,
    dates::Written,
    numbers::DecimalMark,
    table::{Row, Table, text_of},
};

/// What a spreadsheet puts in place of the time, in the rows below the readings.
const SUMMARY_ROWS: [&str; 6] = ["total", "sum", "mean", "average", "min", "max"];

/// A column's name, and what it holds: `NH3 (µg/m³)=nh3_ugm3`.
#[derive(Debug, Clone)]
pub struct Column {
    name: String,
    quantity: Quantity,
    unit: Unit,
}

impl FromStr for Column {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (name, field) = text.rsplit_once('=').unwrap_or((text, text));
        let (quantity, unit) = Quantity::with_unit_suffix(field.trim())?;
        Ok(Self { name: name.into(), quantity, unit })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// Joined in order, for a date and a time that stand apart. Found by their contents if empty.
    pub time_columns: Vec<String>,
    pub station: Option<StationId>,
    pub station_column: Option<String>,
    pub zone: Option<Zone>,
    pub date_order: Option<DateOrder>,
    /// Cells that mean "no value", besides the usual ones.
    pub missing: Vec<String>,
}

/// Names match whatever their case, spacing and punctuation.
fn position(header: &Row, name: &str) -> Option<usize> {
    let plain = |name: &str| name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "");
    header
        .cells()
        .position(|cell| cell == name)
        .or_else(|| header.cells().position(|cell| plain(cell) == plain(name)))
}

fn joined(row: &Row, columns: &[usize]) -> String {
    columns.iter().map(|&column| row.cell(column)).collect::<Vec<_>>().join(" ")
}

impl Layout {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.columns
            .iter()
            .map(|column| &column.name)
            .chain(&self.time_columns)
            .chain(&self.station_column)
    }

    fn table(&self, text: &str) -> Result<Table, Error> {
        let is_header = |row: &Row| self.names().all(|name| position(row, name).is_some());
        Table::find(text, is_header).map_err(|likeliest| {
            let Some(row) = likeliest else { return Error("the file is empty".into()) };
            let absent = self.names().find(|name| position(&row, name).is_none());
            let found = row.cells().take(40).map(quoted).collect::<Vec<_>>().join(", ");
            let absent = absent.map_or("for the time".into(), |name| quoted(name));
            Error::on_line(row.line, format_args!("there is no column {absent} among {found}"))
        })
    }

    /// The first column that holds times, with its neighbour if that holds their clock times.
    fn find_time_columns(&self, table: &Table) -> Result<Vec<usize>, Error> {
        if !self.time_columns.is_empty() {
            return Ok(self
                .time_columns
                .iter()
                .filter_map(|name| position(&table.header, name))
                .collect());
        }
        let reads = |columns: &[usize]| {
            table.rows.iter().take(5).any(|row| Written::read(&joined(row, columns)).is_some())
        };
        let has_clock =
            |column| table.rows.iter().take(5).any(|row| row.cell(column).contains(':'));
        let first = (0..table.header.width()).find(|&column| reads(&[column]));
        let first = first.ok_or_else(|| {
            Error(
                "no column holds times such as 2026-01-31 08:00; name it with --time-column".into(),
            )
        })?;
        let clock = (0..table.header.width())
            .find(|&other| !has_clock(first) && has_clock(other) && reads(&[first, other]));
        Ok([first].into_iter().chain(clock).collect())
    }

    fn times(&self, rows: &[&Row], columns: &[usize]) -> Result<Vec<Millis>, Error> {
        let read = |row: &&Row| {
            let cell = joined(row, columns);
            let written = Written::read(&cell);
            let unreadable =
                || Error::on_line(row.line, format_args!("{} is not a time", quoted(&cell)));
            Ok((written.ok_or_else(unreadable)?, cell))
        };
        let written = rows.iter().map(read).collect::<Result<Vec<_>, Error>>()?;
        let order =
            self.date_order.or_else(|| written.iter().find_map(|(time, _)| time.proven_order()));
        let choices = (written.iter().zip(rows))
            .map(|((time, cell), row)| {
                time.instants(cell, order, self.zone.as_ref())
                    .map_err(|cause| Error::on_line(row.line, cause))
            })
            .collect::<Result<Vec<_>, _>>()?;

        // In the hour that autumn repeats, the order of the rows tells the two passes apart.
        let newest_first = choices.first() > choices.last();
        let mut times: Vec<Millis> = Vec::with_capacity(choices.len());
        for (earlier, later) in choices {
            times.push(match times.last() {
                Some(&previous) if newest_first && later < previous => later,
                Some(&previous) if !newest_first && earlier <= previous => later,
                _ => earlier,
            });
        }
        Ok(times)
    }

    fn station(&self, table: &Table, row: &Row) -> Result<StationId, Error> {
        let column = self.station_column.as_ref().and_then(|name| position(&table.header, name));
        match (column, &self.station) {
            (Some(column), _) => {
                row.cell(column).parse().map_err(|cause| Error::on_line(row.line, cause))
            }
            (None, Some(station)) => Ok(station.clone()),
            (None, None) => Err(Error(
                "say whose readings these are, with --station or --station-column".into(),
            )),
        }
    }

    pub fn read(&self, bytes: &[u8]) -> Result<Vec<Reading>, Error> {
        let table = self.table(&text_of(bytes))?;
        let columns: Vec<_> = self
            .columns
            .iter()
            .filter_map(|c| Some((position(&table.header, &c.name)?, c)))
            .collect();
        if table.rows.is_empty() {
            return Err(Error::on_line(table.header.line, "there are no rows below this header"));
        }
        let time_columns = self.find_time_columns(&table)?;
        // A row with no digit where the time and the values go is a note, or the units.
        let has_digit =
            |row: &Row, column: usize| row.cell(column).contains(|c: char| c.is_ascii_digit());
        let is_data = |row: &&Row| match row.width() {
            1 => Written::read(row.cell(0)).is_some(),
            _ if SUMMARY_ROWS
                .iter()
                .any(|word| word.eq_ignore_ascii_case(row.cell(time_columns[0]))) =>
            {
                false
            }
            _ => {
                has_digit(row, time_columns[0])
                    || columns.iter().any(|(at, _)| row.cell(*at).parse::<f64>().is_ok())
            }
        };
        let rows: Vec<&Row> = table.rows.iter().filter(is_data).collect();
        if let Some(row) = rows.iter().find(|row| row.width() > table.header.cells().count()) {
            return Err(Error::on_line(
                row.line,
                "it has more cells than the header; a decimal comma needs quotes",
            ));
        }
        let times = self.times(&rows, &time_columns)?;

        let mut readings = Vec::new();
        for &(at, Column { name, quantity, unit }) in &columns {
            let is_marker = |cell: &str| {
                self.missing.iter().any(|marker| {
                    marker == cell
                        || marker
                            .parse::<f64>()
                            .is_ok_and(|n| cell.replace(',', ".").parse() == Ok(n))
                })
            };
            let cells = rows.iter().zip(&times).filter(|(row, _)| !is_marker(row.cell(at)));
            let mark = DecimalMark::of(cells.clone().map(|(row, _)| row.cell(at))).map_err(|cell| {
                Error(format!("column {}: the comma in {} may mark decimals or thousands; save the file with decimal points", quoted(name), quoted(cell)))
            })?;
            for (row, &time) in cells {
                let value =
                    mark.read(row.cell(at)).map_err(|cause| Error::on_line(row.line, cause))?;
                if value.is_some() {
                    let (station, quantity) = (self.station(&table, row)?, quantity.clone());
                    readings.push(Reading {
                        station,
                        quantity,
                        time,
                        value,
                        unit: *unit,
                        flag: Flag::Ok,
                        device: "".into(),
                    });
                }
            }
        }
        Ok(readings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<Vec<(String, f64)>, Error> {
        let layout = Layout {
            columns: vec!["NH3 (µg/m³)=nh3_ugm3".parse().unwrap()],
            station: "north".parse().ok(),
            zone: "Europe/Berlin".parse().ok(),
            missing: vec!["-999".into()],
            ..Layout::default()
        };
        let row = |reading: Reading| {
            (model::time::rfc3339(reading.time).to_string(), reading.value.unwrap())
        };
        Ok(layout.read(bytes)?.into_iter().map(row).collect())
    }

    #[test]
    fn a_file_as_a_spreadsheet_saves_it_reads_like_a_clean_one() {
        let clean =
            "time,NH3 (µg/m³)\n2026-01-13T08:00:00+01:00,1.5\n2026-01-13T10:00:00+01:00,20\n";
        let saved =
            b"Site report;;\r\n\r\nDate;Time;nh3 (\xb5g/m\xb3)\r\n13.01.2026;08:00;1,5\r\n;;\r\n\
                      13.01.2026;09:00;-999,0\r\n13.01.2026;10:00; 20 \r\nTotal;;21,5\r\nEnd of report\r\n";
        assert_eq!(read(clean.as_bytes()).unwrap().len(), 2);
        assert_eq!(read(saved), read(clean.as_bytes()));
    }

    #[test]
    fn the_repeated_autumn_hour_is_two_hours() {
        let rows =
            ["01:30", "02:30", "02:30", "03:30"].map(|time| format!("2026-10-25 {time},1\n"));
        let times = read(format!("time,NH3 (µg/m³)\n{}", rows.concat()).as_bytes()).unwrap();
        assert_eq!(
            times.iter().map(|row| &row.0[11..16]).collect::<Vec<_>>(),
            ["23:30", "00:30", "01:30", "02:30"]
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        let error = |text: &str| read(text.as_bytes()).unwrap_err().0;
        assert!(
            error("time,NH4\n")
                .contains("line 1: there is no column \"NH3 (µg/m³)\" among \"time\", \"NH4\"")
        );
        assert!(
            error("time,NH3 (µg/m³)\r\n\r\n2026-01-01,high\r\n")
                .starts_with("line 3: \"high\" is not a number")
        );
    }
}
