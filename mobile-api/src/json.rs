//! Writes series as JSON columns, straight into the reply's buffer.

use app::Sink;
use model::{Flag, Point};
use query::{Aggregated, Series, Statistic};
use serde::Serialize;
use utoipa::ToSchema;

use crate::pieces::Pieces;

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

/// NaN becomes null.
fn put_column(out: &mut Vec<u8>, name: &str, values: impl Iterator<Item = impl Serialize>) {
    out.extend_from_slice(b",\"");
    out.extend_from_slice(name.as_bytes());
    out.extend_from_slice(b"\":");
    let mut serializer = serde_json::Serializer::new(out);
    serde::Serializer::collect_seq(&mut serializer, values).expect("writing to memory cannot fail");
}

impl Sink<[Point]> for JsonSeries {
    fn add(&mut self, series: &Series, points: &[Point]) {
        self.begin(series);
        put_column(&mut self.out, "time", points.iter().map(|point| point.time));
        put_column(&mut self.out, "value", points.iter().map(|point| point.value));
        if points.iter().any(|point| point.flag != Flag::Ok) {
            put_column(&mut self.out, "flag", points.iter().map(|point| point.flag));
        }
        self.out.push(b'}');
    }
}

impl Sink<Aggregated> for JsonSeries {
    fn add(&mut self, series: &Series, buckets: &Aggregated) {
        self.begin(series);
        put_column(&mut self.out, "time", buckets.start.iter());
        for ((statistic, name), column) in self.statistics.iter().zip(&buckets.columns) {
            match statistic {
                Statistic::Count => {
                    put_column(&mut self.out, name, column.iter().map(|&n| n as u64))
                }
                _ => put_column(&mut self.out, name, column.iter()),
            }
        }
        self.out.push(b'}');
    }
}
