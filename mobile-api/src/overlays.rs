//! Calibrations, invalidations and maintenance.

use app::{NewOverlay, OverlayKind, OverlayRecord, Time};
use axum::{Json, http::StatusCode};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    parameters::{self, Chosen},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    #[serde(default)]
    station: Vec<String>,
    #[serde(default)]
    group: Vec<String>,
    #[serde(default)]
    quantity: Vec<String>,
    from: Option<String>,
    to: Option<String>,
    #[param(inline)]
    kind: Option<OverlayKind>,
    /// The id of the last one seen, for the 200 before it.
    before: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct OverlayList {
    /// Newest first.
    overlays: Vec<OverlayRecord>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Undoing {
    reason: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Ending {
    reason: String,
    /// Now, if absent.
    time: Option<Time>,
}

/// The overlays that bear on some stations, quantities and time, with those that have been undone.
#[utoipa::path(get, path = "/api/v1/overlays", tag = "overlays", params(Filter),
    responses((status = 200, body = OverlayList), (status = "default", body = Problem)))]
pub async fn overlays(Call(app, caller): Call, Query(own): Query<Filter>) -> Reply<OverlayList> {
    let period = parameters::period(own.from.as_deref(), own.to.as_deref())?;
    let selection =
        Chosen(&own.station, &own.group, &own.quantity).selection(&app, &caller, period)?;
    Ok(Json(OverlayList { overlays: app.overlays(&caller, selection, own.kind, own.before)? }))
}

/// Enters an overlay. Every later query follows it, for past readings too.
#[utoipa::path(post, path = "/api/v1/overlays", tag = "overlays", request_body = NewOverlay,
    responses((status = 201, body = OverlayRecord), (status = "default", body = Problem)))]
pub async fn add_overlay(
    Call(app, caller): Call,
    Body(new): Body<NewOverlay>,
) -> Result<(StatusCode, Json<OverlayRecord>), ApiError> {
    Ok((StatusCode::CREATED, Json(app.add_overlay(&caller, new).await?)))
}

/// One overlay.
#[utoipa::path(get, path = "/api/v1/overlays/{id}", tag = "overlays", params(("id" = i64, Path)),
    responses((status = 200, body = OverlayRecord), (status = "default", body = Problem)))]
pub async fn overlay(Call(app, caller): Call, Path(id): Path<i64>) -> Reply<OverlayRecord> {
    Ok(Json(app.overlay(&caller, id)?))
}

/// Takes away its effect, at all times. It stays on record.
#[utoipa::path(post, path = "/api/v1/overlays/{id}/undo", tag = "overlays", params(("id" = i64, Path)),
    request_body = Undoing, responses((status = 200, body = OverlayRecord), (status = "default", body = Problem)))]
pub async fn undo_overlay(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Body(own): Body<Undoing>,
) -> Reply<OverlayRecord> {
    Ok(Json(app.undo_overlay(&caller, id, &own.reason).await?))
}

/// Gives it an earlier end.
#[utoipa::path(post, path = "/api/v1/overlays/{id}/end", tag = "overlays", params(("id" = i64, Path)),
    request_body = Ending, responses((status = 200, body = OverlayRecord), (status = "default", body = Problem)))]
pub async fn end_overlay(
    Call(app, caller): Call,
    Path(id): Path<i64>,
    Body(own): Body<Ending>,
) -> Reply<OverlayRecord> {
    Ok(Json(app.end_overlay(&caller, id, own.time, &own.reason).await?))
}
