//! How long readings are kept.

use app::{Doomed, NewRetention, Retention};
use axum::Json;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    error::Problem,
    extract::{Body, Call, Query, Reply},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Kept {
    /// Whole months before this one, from 12 up.
    months: u16,
}

/// How long readings are kept. By default, for ever.
#[utoipa::path(get, path = "/api/v1/retention", tag = "node",
    responses((status = 200, body = Retention), (status = "default", body = Problem)))]
pub async fn retention(Call(app, caller): Call) -> Reply<Retention> {
    Ok(Json(app.retention(&caller)?))
}

/// What a retention would delete now. It changes nothing.
#[utoipa::path(get, path = "/api/v1/retention/preview", tag = "node", params(Kept),
    responses((status = 200, body = Doomed), (status = "default", body = Problem)))]
pub async fn preview_retention(Call(app, caller): Call, Query(own): Query<Kept>) -> Reply<Doomed> {
    Ok(Json(app.preview_retention(&caller, own.months).await?))
}

/// Sets it, and begins to delete. It is refused unless it repeats the preview's count.
#[utoipa::path(put, path = "/api/v1/retention", tag = "node", request_body = NewRetention,
    responses((status = 200, body = Retention), (status = "default", body = Problem)))]
pub async fn save_retention(
    Call(app, caller): Call,
    Body(new): Body<NewRetention>,
) -> Reply<Retention> {
    Ok(Json(app.save_retention(&caller, new).await?))
}
