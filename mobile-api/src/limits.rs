//! Limits, and whether they were met.

use app::{Compliance, Limit, LimitRecord, Listed};
use axum::{Json, http::StatusCode};
use model::time::DAY;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
    parameters::{self, Chosen},
};

#[derive(Serialize, ToSchema)]
pub struct LimitList {
    limits: Vec<LimitRecord>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Question {
    /// Its id.
    limit: String,
    /// May repeat. All that measure the limit's quantity, if there is neither this nor `group`.
    #[serde(default)]
    station: Vec<String>,
    #[serde(default)]
    group: Vec<String>,
    /// RFC 3339. 30 days before `to` by default.
    from: Option<String>,
    /// RFC 3339. Now by default.
    to: Option<String>,
    /// The clock that periods follow. The site's by default.
    tz: Option<String>,
    /// Which periods to list. Those exceeded by default.
    #[param(inline)]
    list: Option<Listed>,
}

/// The site's own limits, and the presets.
#[utoipa::path(get, path = "/api/v1/limits", tag = "limits",
    responses((status = 200, body = LimitList), (status = "default", body = Problem)))]
pub async fn limits(Call(app, caller): Call) -> Reply<LimitList> {
    Ok(Json(LimitList { limits: app.limits(&caller)? }))
}

/// One limit.
#[utoipa::path(get, path = "/api/v1/limits/{id}", tag = "limits", params(("id" = String, Path)),
    responses((status = 200, body = LimitRecord), (status = "default", body = Problem)))]
pub async fn limit(Call(app, caller): Call, Path(id): Path<String>) -> Reply<LimitRecord> {
    Ok(Json(app.limit(&caller, &id)?))
}

/// Creates a limit of the site's own, or replaces it.
#[utoipa::path(put, path = "/api/v1/limits/{id}", tag = "limits", params(("id" = String, Path)),
    request_body = Limit, responses((status = 200, body = LimitRecord), (status = "default", body = Problem)))]
pub async fn save_limit(
    Call(app, caller): Call,
    Path(id): Path<String>,
    Body(limit): Body<Limit>,
) -> Reply<LimitRecord> {
    Ok(Json(app.save_limit(&caller, &id, limit).await?))
}

/// Removes a limit of the site's own.
#[utoipa::path(delete, path = "/api/v1/limits/{id}", tag = "limits", params(("id" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_limit(
    Call(app, caller): Call,
    Path(id): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_limit(&caller, &id).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Judges each period against a limit: met, exceeded, or cannot tell.
#[utoipa::path(get, path = "/api/v1/compliance", tag = "limits", params(Question),
    responses((status = 200, body = Compliance), (status = "default", body = Problem)))]
pub async fn compliance(Call(app, caller): Call, Query(own): Query<Question>) -> Reply<Compliance> {
    let period = parameters::recent_period(own.from.as_deref(), own.to.as_deref(), 30 * DAY)?;
    let chosen = Chosen(&own.station, &own.group, &[]).selection(&app, &caller, period)?;
    let (zone, listed) = (parameters::zone(&app, own.tz.as_deref())?, own.list.unwrap_or_default());
    Ok(Json(
        app.compliance(&caller, &own.limit, (chosen.stations, chosen.period), zone, listed).await?,
    ))
}
