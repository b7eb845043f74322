use app::{App, Caller};
use axum::{Extension, extract::State, http::Uri, response::Response};
use query::Page;

use crate::{
    ApiError,
    csv::CsvRows,
    error::Problem,
    json::{JsonSeries, SeriesPage},
    parameters::{Format, Parameters, next_page},
};

const JSON_PAGE_ROWS: usize = 1_000_000;

/// Each series' newest reading, by the time of measurement.
#[utoipa::path(get, path = "/api/v1/latest", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn latest(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let selection = parameters.selection(&app)?;
    Ok(match parameters.format {
        Format::Json => app.latest(&caller, selection, JsonSeries::new(&[])).await?.respond(None),
        Format::Csv => app.latest(&caller, selection, CsvRows::of_readings()).await?.respond(),
    })
}

/// Readings, a series at a time and in time order.
#[utoipa::path(get, path = "/api/v1/readings", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn readings(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let (selection, start) = (parameters.selection(&app)?, parameters.bookmark()?);
    if parameters.format == Format::Csv {
        let fetch = move |page, rows| {
            let (app, caller, selection) = (app.clone(), caller.clone(), selection.clone());
            async move { app.readings(&caller, selection, page, rows).await }
        };
        return CsvRows::of_readings().stream(start, fetch).await;
    }
    let page = Page { start, rows: JSON_PAGE_ROWS };
    let (json, next) = app.readings(&caller, selection, page, JsonSeries::new(&[])).await?;
    Ok(json.respond(next.map(|bookmark| next_page(&uri, bookmark))))
}

/// Statistics by buckets of time. Buckets with no counting reading are left out.
#[utoipa::path(get, path = "/api/v1/aggregates", tag = "read", params(Parameters), responses(
    (status = 200, content((SeriesPage = "application/json"), (String = "text/csv"))),
    (status = "default", body = Problem)))]
pub async fn aggregates(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    uri: Uri,
) -> Result<Response, ApiError> {
    let parameters = Parameters::of(&uri)?;
    let (selection, start) = (parameters.selection(&app)?, parameters.bookmark()?);
    let grouping = parameters.grouping(&app)?;
    if parameters.format == Format::Csv {
        let header = CsvRows::of_aggregates(&grouping);
        let fetch = move |page, rows| {
            let (app, caller) = (app.clone(), caller.clone());
            let (selection, grouping) = (selection.clone(), grouping.clone());
            async move { app.aggregates(&caller, selection, grouping, page, rows).await }
        };
        return header.stream(start, fetch).await;
    }
    let (page, json) =
        (Page { start, rows: JSON_PAGE_ROWS }, JsonSeries::new(&grouping.statistics));
    let (json, next) = app.aggregates(&caller, selection, grouping, page, json).await?;
    Ok(json.respond(next.map(|bookmark| next_page(&uri, bookmark))))
}
