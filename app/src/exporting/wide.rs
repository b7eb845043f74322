//! A row for each station and time, with a group of columns for each quantity and unit. A station's
//! series are read side by side, a page at a time.

use std::{collections::BTreeSet, sync::Arc};

use files::out::{Cell, Kind, Table, Text};
use model::{Millis, Quantity, Unit};
use query::{Page, Selection, Series};
use tokio::task::JoinHandle;

use super::{Exporter, Fetched, Piece, columns, unwritable, wait_for};
use crate::{Error, Result};

/// For all of a station's series together.
const PAGE_ROWS: usize = 200_000;

pub(super) fn groups(series: &[Series]) -> Vec<(Quantity, Unit)> {
    let all = BTreeSet::from_iter(series.iter().map(|own| (&own.quantity, own.unit as u8)));
    all.into_iter()
        .filter_map(|(quantity, unit)| Some((quantity.clone(), Unit::from_code(unit)?)))
        .collect()
}

/// How far one series has been written.
struct Cursor {
    selection: Selection,
    unit: Unit,
    rows: usize,
    piece: Option<Piece>,
    at: usize,
    coming: Option<JoinHandle<Result<Fetched>>>,
}

impl Cursor {
    /// That of its next row.
    fn time(&mut self, exporter: &Arc<Exporter>) -> Result<Option<Millis>> {
        loop {
            let time = match &self.piece {
                Some(Piece::Readings(points)) => points.get(self.at).map(|point| point.time),
                Some(Piece::Buckets(buckets)) => buckets.start.get(self.at).copied(),
                None => None,
            };
            let Some(coming) = self.coming.take_if(|_| time.is_none()) else { return Ok(time) };
            let (mut pieces, next) = wait_for(coming)?;
            if pieces.iter().any(|(series, _)| series.unit != self.unit) {
                return Err(Error::Unavailable(
                    "a series changed its unit during the export; try again".into(),
                ));
            }
            let page = |start| Page { start: Some(start), rows: self.rows };
            self.coming = next.map(|start| exporter.fetch(self.selection.clone(), page(start)));
            let first = (!pieces.is_empty()).then(|| pieces.remove(0).1);
            (self.piece, self.at) = (
                pieces.into_iter().fold(first, |all, (_, more)| all.map(|all| all.joined(more))),
                0,
            );
        }
    }
}

impl Piece {
    fn joined(mut self, more: Self) -> Self {
        match (&mut self, more) {
            (Self::Readings(points), Self::Readings(more)) => points.extend(more),
            (Self::Buckets(buckets), Self::Buckets(more)) => buckets.append(more),
            _ => unreachable!("an export has one kind of piece"),
        }
        self
    }
}

impl Exporter {
    pub(super) fn wide_columns(&self) -> Vec<(String, Kind)> {
        let times = if self.export.grouping.is_some() { &["start", "end"][..] } else { &["time"] };
        let mut all = Vec::from_iter(
            columns(Kind::Text, ["station"]).chain(columns(Kind::Time, times.iter().copied())),
        );
        all.push((format!("local time in {}", self.export.zone), Kind::Clock));
        let mut previous = None;
        for (quantity, unit) in &self.columns.groups {
            // The same quantity may be there in another unit, and each name must be its own.
            let is_twin = previous.replace(quantity) == Some(quantity);
            let twin = if is_twin { format!(" in {unit}") } else { String::new() };
            if self.export.grouping.is_none() {
                all.extend([
                    (format!("{quantity} [{unit}]"), Kind::Number),
                    (format!("{quantity} [flag{twin}]"), Kind::Text),
                ]);
            }
            for statistic in self.statistics() {
                let own = if ["count", "coverage", "over_range"].contains(&&*statistic) {
                    twin.trim()
                } else {
                    unit.name()
                };
                all.push((format!("{quantity} {statistic} [{own}]"), Kind::Number));
            }
        }
        all
    }

    pub(super) fn write_wide(self: &Arc<Self>, series: &[Series], table: &mut Table) -> Result<()> {
        let (groups, nothing, statistics) =
            (&self.columns.groups, Text::new(""), self.statistics().len());
        let gap = if statistics > 0 {
            vec![Cell::Number(f64::NAN); statistics]
        } else {
            vec![Cell::Number(f64::NAN), Cell::Text(&nothing)]
        };
        if let Some(new) =
            series.iter().find(|own| !groups.contains(&(own.quantity.clone(), own.unit)))
        {
            let cause = format!(
                "{} began to send {} in \"{}\" while the export waited; ask again",
                new.station, new.quantity, new.unit
            );
            return Err(Error::Invalid(cause));
        }
        for own in series.chunk_by(|a, b| a.station == b.station) {
            let cursor = |(quantity, unit): &(Quantity, Unit)| {
                let found = own
                    .iter()
                    .find(|series| series.quantity == *quantity && series.unit == *unit)?;
                let (stations, quantities, rows) = (
                    vec![found.station.clone()],
                    vec![quantity.clone()],
                    PAGE_ROWS / own.len() + 1,
                );
                let selection = Selection { stations, quantities, ..self.export.selection.clone() };
                let coming = Some(self.fetch(selection.clone(), Page { start: None, rows }));
                Some(Cursor { selection, unit: *unit, rows, piece: None, at: 0, coming })
            };
            let cursors = Vec::from_iter(groups.iter().map(cursor));
            self.write_station(&Text::new(own[0].station.as_str()), cursors, &gap, table)?;
        }
        Ok(())
    }

    fn write_station(
        self: &Arc<Self>,
        station: &Text,
        mut cursors: Vec<Option<Cursor>>,
        gap: &[Cell],
        table: &mut Table,
    ) -> Result<()> {
        let (mut row, mut times) = (Vec::new(), Vec::new());
        loop {
            times.clear();
            for cursor in &mut cursors {
                times.push(cursor.as_mut().map_or(Ok(None), |own| own.time(self))?);
            }
            let Some(time) = times.iter().flatten().min().copied() else { return Ok(()) };
            row.clear();
            row.extend([Cell::Text(station), Cell::Time(time)]);
            row.extend(self.export.grouping.as_ref().map(|_| Cell::Time(time)));
            row.push(Cell::Clock(time));
            for (cursor, own_time) in cursors.iter_mut().zip(&times) {
                match cursor.as_mut().filter(|_| *own_time == Some(time)) {
                    Some(Cursor { piece: Some(Piece::Readings(points)), at, .. }) => {
                        row.extend([
                            Cell::Number(points[*at].value),
                            Cell::Text(&self.flags[points[*at].flag as usize]),
                        ]);
                        *at += 1;
                    }
                    Some(Cursor { piece: Some(Piece::Buckets(buckets)), at, .. }) => {
                        row[2] = Cell::Time(buckets.end[*at]);
                        row.extend(buckets.columns.iter().map(|column| Cell::Number(column[*at])));
                        *at += 1;
                    }
                    _ => row.extend_from_slice(gap),
                }
            }
            table.row(&row).map_err(unwritable)?;
        }
    }
}
