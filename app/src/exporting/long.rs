//! A row for each reading, or for each series and bucket.

use std::sync::Arc;

use files::out::{Cell, Kind, Table, Text};
use query::{Page, Series};

use super::{Exporter, Piece, columns, unwritable, wait_for};
use crate::Result;

const PAGE_ROWS: usize = 200_000;

impl Exporter {
    pub(super) fn long_columns(&self) -> Vec<(String, Kind)> {
        let (names, statistics) = (columns(Kind::Text, ["station", "quantity"]), self.statistics());
        match self.export.grouping {
            Some(_) => names
                .chain(columns(Kind::Time, ["start", "end"]))
                .chain(columns(Kind::Text, ["unit"]))
                .chain(columns(Kind::Number, statistics.iter().map(String::as_str)))
                .collect(),
            None => names
                .chain(columns(Kind::Time, ["time"]))
                .chain(columns(Kind::Number, ["value"]))
                .chain(columns(Kind::Text, ["unit", "flag"]))
                .collect(),
        }
    }

    fn write_piece(
        &self,
        series: &Series,
        piece: &Piece,
        table: &mut Table,
    ) -> std::io::Result<()> {
        let texts =
            [series.station.as_str(), series.quantity.name(), series.unit.name()].map(Text::new);
        let [station, quantity, unit] = texts.each_ref().map(Cell::Text);
        match piece {
            Piece::Readings(points) => points.iter().try_for_each(|point| {
                let flag = Cell::Text(&self.flags[point.flag as usize]);
                table.row(&[
                    station,
                    quantity,
                    Cell::Time(point.time),
                    Cell::Number(point.value),
                    unit,
                    flag,
                ])
            }),
            Piece::Buckets(buckets) => {
                let mut row = Vec::new();
                (0..buckets.start.len()).try_for_each(|at| {
                    row.clear();
                    row.extend([
                        station,
                        quantity,
                        Cell::Time(buckets.start[at]),
                        Cell::Time(buckets.end[at]),
                        unit,
                    ]);
                    row.extend(buckets.columns.iter().map(|column| Cell::Number(column[at])));
                    table.row(&row)
                })
            }
        }
    }

    pub(super) fn write_long(self: &Arc<Self>, table: &mut Table) -> Result<()> {
        let fetch =
            |start| self.fetch(self.export.selection.clone(), Page { start, rows: PAGE_ROWS });
        let mut coming = Some(fetch(None));
        while let Some(fetched) = coming {
            let (pieces, next) = wait_for(fetched)?;
            coming = next.map(|next| fetch(Some(next)));
            pieces
                .iter()
                .try_for_each(|(series, piece)| self.write_piece(series, piece, table))
                .map_err(unwritable)?;
        }
        Ok(())
    }
}
