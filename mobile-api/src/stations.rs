use app::{App, Caller, StationDetails};
use axum::{
    Extension, Json,
    extract::{
        Path, State,
        rejection::{JsonRejection, PathRejection},
    },
};
use model::StationId;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{ApiError, error::Problem};

#[derive(Serialize, ToSchema)]
pub struct Station {
    id: String,
    details: StationDetails,
}

#[derive(Serialize, ToSchema)]
pub struct StationList {
    stations: Vec<Station>,
}

impl From<app::Station> for Station {
    fn from(station: app::Station) -> Self {
        Self { id: station.id.to_string(), details: StationDetails::clone(&station.details) }
    }
}

/// Every station, in the order of their ids.
#[utoipa::path(get, path = "/api/v1/stations", tag = "stations", operation_id = "stations",
    responses((status = 200, body = StationList), (status = "default", body = Problem)))]
pub async fn list(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<StationList>, ApiError> {
    Ok(Json(StationList {
        stations: app.stations(&caller)?.into_iter().map(Station::from).collect(),
    }))
}

/// One station.
#[utoipa::path(get, path = "/api/v1/stations/{id}", tag = "stations", operation_id = "station",
    params(("id" = String, Path)),
    responses((status = 200, body = Station), (status = "default", body = Problem)))]
pub async fn get(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    id: Result<Path<StationId>, PathRejection>,
) -> Result<Json<Station>, ApiError> {
    Ok(Json(app.station(&caller, &id?.0)?.into()))
}

/// Creates a station, or replaces its details.
#[utoipa::path(put, path = "/api/v1/stations/{id}", tag = "stations", operation_id = "save_station",
    params(("id" = String, Path)), request_body = StationDetails,
    responses((status = 200, body = Station), (status = "default", body = Problem)))]
pub async fn put(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    id: Result<Path<StationId>, PathRejection>,
    details: Result<Json<StationDetails>, JsonRejection>,
) -> Result<Json<Station>, ApiError> {
    Ok(Json(app.save_station(&caller, id?.0, details?.0).await?.into()))
}
