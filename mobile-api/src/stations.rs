use app::{App, Caller, StationDetails, Stay};
use axum::{
    Json,
    http::{HeaderMap, header},
};
use model::StationId;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    error::Problem,
    extract::{Body, Call, Path, Reply},
};

#[derive(Serialize, ToSchema)]
pub struct Station {
    id: String,
    details: StationDetails,
    /// The devices that it has had, in time order.
    installs: Vec<Stay>,
}

#[derive(Serialize, ToSchema)]
pub struct StationList {
    stations: Vec<Station>,
}

impl Station {
    fn of(app: &App, caller: &Caller, station: app::Station) -> Self {
        let (details, installs) =
            (StationDetails::clone(&station.details), app.stays_at(caller, &station.id));
        Self { id: station.id.to_string(), details, installs: installs.unwrap_or_default() }
    }
}

/// Every station, in the order of their ids.
#[utoipa::path(get, path = "/api/v1/stations", tag = "stations", operation_id = "stations",
    responses((status = 200, body = StationList), (status = "default", body = Problem)))]
pub async fn list(Call(app, caller): Call) -> Reply<StationList> {
    Ok(Json(StationList {
        stations: app
            .stations(&caller)?
            .into_iter()
            .map(|own| Station::of(&app, &caller, own))
            .collect(),
    }))
}

/// One station.
#[utoipa::path(get, path = "/api/v1/stations/{id}", tag = "stations", operation_id = "station",
    params(("id" = String, Path)),
    responses((status = 200, body = Station), (status = "default", body = Problem)))]
pub async fn get(Call(app, caller): Call, Path(id): Path<StationId>) -> Reply<Station> {
    Ok(Json(Station::of(&app, &caller, app.station(&caller, &id)?)))
}

/// Creates a station, or replaces its details. With `If-None-Match: *` it only creates one.
#[utoipa::path(put, path = "/api/v1/stations/{id}", tag = "stations", operation_id = "save_station",
    params(("id" = String, Path)), request_body = StationDetails,
    responses((status = 200, body = Station), (status = "default", body = Problem)))]
pub async fn put(
    Call(app, caller): Call,
    Path(id): Path<StationId>,
    headers: HeaderMap,
    Body(details): Body<StationDetails>,
) -> Reply<Station> {
    if headers.contains_key(header::IF_NONE_MATCH) && app.station(&caller, &id).is_ok() {
        let id = model::quoted(id.as_str());
        return Err(
            model::Invalid(format!("the station {id} exists; edit it on its own page")).into()
        );
    }
    Ok(Json(Station::of(&app, &caller, app.save_station(&caller, id, details).await?)))
}
