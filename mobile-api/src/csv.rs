use app::Sink;
use files::csv_out::{READINGS_HEADER, Times, put_number, put_reading, text_cells};
use model::{Point, Zone};
use query::{Aggregated, Grouping, Series};

use crate::pieces::Pieces;

pub struct CsvRows {
    out: Vec<u8>,
    /// Buckets are written on the clock that they follow.
    times: Times,
}

impl CsvRows {
    pub fn of_readings() -> Self {
        Self { out: READINGS_HEADER.into(), times: Times::new(Zone::utc()) }
    }

    pub fn of_aggregates(grouping: &Grouping) -> Self {
        let statistics: String =
            grouping.statistics.iter().map(|name| format!(",{name}")).collect();
        let header = format!("station,quantity,start,end,unit{statistics}\n");
        Self { out: header.into(), times: Times::new(grouping.zone.clone()) }
    }
}

impl Pieces for CsvRows {
    const CONTENT_TYPE: &str = "text/csv; charset=utf-8";

    fn take(&mut self, _is_last: bool) -> Vec<u8> {
        std::mem::take(&mut self.out)
    }
}

fn names(series: &Series) -> Vec<u8> {
    text_cells(&[series.station.as_str(), series.quantity.name()])
}

impl Sink<[Point]> for CsvRows {
    fn add(&mut self, series: &Series, points: &[Point]) {
        let names = names(series);
        for point in points {
            put_reading(
                &mut self.out,
                &mut self.times,
                &names,
                Some(point.time),
                point.value,
                point.unit,
                point.flag,
            );
        }
    }
}

impl Sink<Aggregated> for CsvRows {
    fn add(&mut self, series: &Series, buckets: &Aggregated) {
        let (out, names) = (&mut self.out, names(series));
        for (row, (&start, &end)) in buckets.start.iter().zip(&buckets.end).enumerate() {
            out.extend_from_slice(&names);
            for time in [start, end] {
                self.times.put(out, time);
                out.push(b',');
            }
            out.extend_from_slice(series.unit.name().as_bytes());
            for column in &buckets.columns {
                out.push(b',');
                put_number(out, column[row]);
            }
            out.push(b'\n');
        }
    }
}
