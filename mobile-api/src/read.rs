use app::{App, Caller, Sink};
use axum::{http::Uri, response::Response};
use model::Point;
use query::{Bookmark, Page, Selection};

use crate::{
    ApiError,
    csv::CsvRows,
    error::Problem,
    extract::Call,
    json::{JsonSeries, SeriesPage},
    parameters::{Parameters, next_page},
    pieces::{self, Pieces},
};

const JSON_PAGE_ROWS: usize = 1_000_000;
const CSV_PIECE_ROWS: usize = 100_000;
const LATEST_PIECE_SERIES: usize = 8000;

fn json_page(uri: &Uri, (mut json, next): (JsonSeries, Option<Bookmark>)) -> Response {
    json.next = next.map(|bookmark| next_page(uri, bookmark));
    pieces::respond::<JsonSeries>(json.take(true))
}

async fn stream_latest(
    app: App,
    caller: Caller,
    selection: Selection,
    writer: impl Pieces + Sink<[Point]>,
) -> Result<Response, ApiError> {
    let fetch = move |page, writer| {
        let (app, caller, selection) = (app.clone(), caller.clone(), selection.clone());
        async move { app.latest(&caller, selection, page, writer).await }
    };
    pieces::stream(writer, Page { start: None, rows: LATEST_PIECE_SERIES }, fetch).await
}

/// Each series' newest reading, by the time of measurement.
#[utoipa::path(get, path = "/api/v1/latest", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn latest(Call(app, caller): Call, uri: Uri) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let selection = parameters.selection(&app, &caller)?;
    match parameters.is_csv() {
        false => stream_latest(app, caller, selection, JsonSeries::new(&[])).await,
        true => stream_latest(app, caller, selection, CsvRows::of_readings()).await,
    }
}

/// Readings, a series at a time and in time order.
#[utoipa::path(get, path = "/api/v1/readings", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn readings(Call(app, caller): Call, uri: Uri) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let (selection, start) = (parameters.selection(&app, &caller)?, parameters.bookmark()?);
    if parameters.is_csv() {
        let fetch = move |page, rows| {
            let (app, caller, selection) = (app.clone(), caller.clone(), selection.clone());
            async move { app.readings(&caller, selection, page, rows).await }
        };
        return pieces::stream(CsvRows::of_readings(), Page { start, rows: CSV_PIECE_ROWS }, fetch)
            .await;
    }
    let page = Page { start, rows: JSON_PAGE_ROWS };
    Ok(json_page(&uri, app.readings(&caller, selection, page, JsonSeries::new(&[])).await?))
}

/// Statistics by buckets of time. Buckets with no counting reading are left out.
#[utoipa::path(get, path = "/api/v1/aggregates", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn aggregates(Call(app, caller): Call, uri: Uri) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let (selection, start) = (parameters.selection(&app, &caller)?, parameters.bookmark()?);
    let grouping = parameters.grouping(&app)?;
    if parameters.is_csv() {
        let header = CsvRows::of_aggregates(&grouping);
        let fetch = move |page, rows| {
            let (app, caller) = (app.clone(), caller.clone());
            let (selection, grouping) = (selection.clone(), grouping.clone());
            async move { app.aggregates(&caller, selection, grouping, page, rows).await }
        };
        return pieces::stream(header, Page { start, rows: CSV_PIECE_ROWS }, fetch).await;
    }
    let (page, json) =
        (Page { start, rows: JSON_PAGE_ROWS }, JsonSeries::new(&grouping.statistics));
    Ok(json_page(&uri, app.aggregates(&caller, selection, grouping, page, json).await?))
}
