//! Writes series as JSON columns, straight into the reply's buffer.

use app::Sink;
use model::{Flag, Point};
use query::{Aggregated, Series, Statistic};
use serde::Serialize;
use utoipa::ToSchema;

use crate::pieces::Pieces;

/// Printing numbers is much of a long answer's time, so a column this long takes a second thread.
const SHARED_FROM: usize = 20_000;

/// One series in columns. `aggregates` gives one column for each statistic in place of `value`.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes what `JsonSeries` writes")]
struct SeriesColumns {
    station: String,
    quantity: String,
    unit: String,
    /// Unix milliseconds. For `aggregates`, each bucket's start.
    time: Vec<i64>,
    /// Null for a fault with no number.
    #[schema(required = false)]
    value: Vec<Option<f64>>,
    /// Left out when all are `ok`.
    #[schema(required = false)]
    flag: Vec<String>,
}

#[derive(ToSchema)]
#[expect(dead_code, reason = "it only describes what `JsonSeries` writes")]
pub struct SeriesPage {
    series: Vec<SeriesColumns>,
    /// The path of the following page.
    #[schema(required)]
    next: Option<String>,
}

pub struct JsonSeries {
    out: Vec<u8>,
    statistics: Vec<(Statistic, String)>,
    has_series: bool,
    pub next: Option<String>,
}

impl Pieces for JsonSeries {
    const CONTENT_TYPE: &str = "application/json";

    fn take(&mut self, is_last: bool) -> Vec<u8> {
        if is_last {
            self.out.extend_from_slice(b"],\"next\":");
            put(&mut self.out, &self.next);
            self.out.push(b'}');
        }
        std::mem::take(&mut self.out)
    }
}

impl JsonSeries {
    pub fn new(statistics: &[Statistic]) -> Self {
        let statistics =
            statistics.iter().map(|statistic| (*statistic, statistic.to_string())).collect();
        Self { out: b"{\"series\":[".into(), statistics, has_series: false, next: None }
    }

    fn begin(&mut self, series: &Series) {
        let out = &mut self.out;
        if std::mem::replace(&mut self.has_series, true) {
            out.push(b',');
        }
        out.extend_from_slice(b"{\"station\":");
        put(out, series.station.as_str());
        out.extend_from_slice(b",\"quantity\":");
        put(out, series.quantity.name());
        out.extend_from_slice(b",\"unit\":");
        put(out, series.unit.name());
    }
}

#[inline]
fn put(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("writing to memory cannot fail");
}

/// Each cell is followed by a comma. NaN becomes null.
fn put_cells<T, C: Serialize>(out: &mut Vec<u8>, rows: &[T], cell: &impl Fn(&T) -> C) {
    out.reserve(rows.len() * 14);
    for row in rows {
        put(out, &cell(row));
        out.push(b',');
    }
}

/// `rows` is never empty.
fn put_column<T: Sync, C: Serialize>(
    out: &mut Vec<u8>,
    name: &str,
    rows: &[T],
    cell: impl Fn(&T) -> C + Sync,
) {
    for part in [",\"", name, "\":["] {
        out.extend_from_slice(part.as_bytes());
    }
    if rows.len() < SHARED_FROM {
        put_cells(out, rows, &cell);
    } else {
        let ((front, back), mut later) = (rows.split_at(rows.len() / 2), Vec::new());
        out.reserve(rows.len() * 24);
        std::thread::scope(|scope| {
            scope.spawn(|| put_cells(&mut later, back, &cell));
            put_cells(out, front, &cell);
        });
        out.append(&mut later);
    }
    out.pop();
    out.push(b']');
}

impl Sink<[Point]> for JsonSeries {
    fn add(&mut self, series: &Series, points: &[Point]) {
        self.begin(series);
        put_column(&mut self.out, "time", points, |point| point.time);
        put_column(&mut self.out, "value", points, |point| point.value);
        if points.iter().any(|point| point.flag != Flag::Ok) {
            put_column(&mut self.out, "flag", points, |point| point.flag);
        }
        self.out.push(b'}');
    }
}

impl Sink<Aggregated> for JsonSeries {
    fn add(&mut self, series: &Series, buckets: &Aggregated) {
        self.begin(series);
        put_column(&mut self.out, "time", &buckets.start, |&time| time);
        for ((statistic, name), column) in self.statistics.iter().zip(&buckets.columns) {
            match statistic {
                Statistic::Count | Statistic::OverRange => {
                    put_column(&mut self.out, name, column, |&count| count as u64)
                }
                _ => put_column(&mut self.out, name, column, |&value| value),
            }
        }
        self.out.push(b'}');
    }
}
