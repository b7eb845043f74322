//! Streams an answer as CSV by fetching page after page, as fast as the client reads.

use app::Sink;
use axum::{
    body::Body,
    http::header,
    response::{IntoResponse, Response},
};
use files::csv_out::{READINGS_HEADER, put_number, put_reading, put_time, text_cells};
use futures_util::{StreamExt, stream};
use model::{Point, Zone};
use query::{Aggregated, Bookmark, Grouping, Page, Series};

use crate::ApiError;

const PAGE_ROWS: usize = 100_000;

pub struct CsvRows {
    out: Vec<u8>,
    /// Buckets are written on the clock that they follow.
    zone: Zone,
}

impl CsvRows {
    pub fn of_readings() -> Self {
        Self { out: READINGS_HEADER.into(), zone: Zone::utc() }
    }

    pub fn of_aggregates(grouping: &Grouping) -> Self {
        let statistics: String =
            grouping.statistics.iter().map(|name| format!(",{name}")).collect();
        let header = format!("station,quantity,start,end,unit{statistics}\n");
        Self { out: header.into(), zone: grouping.zone.clone() }
    }

    pub fn respond(self) -> Response {
        respond_with(self.out.into())
    }

    /// The first page is fetched before the reply starts, so that its errors get a status. A later
    /// error breaks the connection: a part is never passed off as the whole.
    pub async fn stream<F>(
        self,
        start: Option<Bookmark>,
        fetch: impl Fn(Page, CsvRows) -> F + Send + 'static,
    ) -> Result<Response, ApiError>
    where
        F: Future<Output = app::Result<(CsvRows, Option<Bookmark>)>> + Send,
    {
        let (CsvRows { out, zone }, next) = fetch(Page { start, rows: PAGE_ROWS }, self).await?;
        let rest = stream::try_unfold((fetch, zone, next), |(fetch, zone, start)| async move {
            if start.is_none() {
                return Ok(None);
            }
            let page =
                fetch(Page { start, rows: PAGE_ROWS }, CsvRows { out: Vec::new(), zone }).await;
            let (rows, next) =
                page.inspect_err(|error| tracing::error!("a CSV reply broke off: {error}"))?;
            Ok::<_, app::Error>(Some((rows.out, (fetch, rows.zone, next))))
        });
        Ok(respond_with(Body::from_stream(stream::iter([Ok::<_, app::Error>(out)]).chain(rest))))
    }
}

fn respond_with(body: Body) -> Response {
    ([(header::CONTENT_TYPE, "text/csv; charset=utf-8")], body).into_response()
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
                put_time(out, time, self.zone.offset(time));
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
