//! The site plan, and the public page.

use app::{Edges, Error, MOST_PLAN_BYTES, Permission, PublicPage};
use axum::{
    Json,
    http::{StatusCode, header},
    response::IntoResponse,
};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Query, Reply},
};

/// The picture that lies under the map.
#[utoipa::path(get, path = "/api/v1/site-plan", tag = "site", responses(
    (status = 200, content((String = "image/png"), (String = "image/jpeg"), (String = "image/svg+xml"))),
    (status = "default", body = Problem)))]
pub async fn site_plan(Call(app, caller): Call) -> Result<impl IntoResponse, ApiError> {
    let plan =
        app.site_plan(&caller)?.ok_or_else(|| Error::NotFound("there is no site plan".into()))?;
    let guards = [
        // An SVG file that is opened by itself could otherwise run a script as this site.
        (header::CONTENT_SECURITY_POLICY, "sandbox; default-src 'none'; style-src 'unsafe-inline'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((guards, [(header::CONTENT_TYPE, plan.media_type.clone())], plan.picture()))
}

/// Takes a PNG, JPEG or SVG file of up to 4 MiB. With an empty body it only moves the edges.
#[utoipa::path(put, path = "/api/v1/site-plan", tag = "site", params(Edges),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 204, description = "Saved"), (status = "default", body = Problem)))]
pub async fn save_site_plan(
    Call(app, caller): Call,
    Query(edges): Query<Edges>,
    body: axum::body::Body,
) -> Result<StatusCode, ApiError> {
    caller.require(Permission::Equip)?;
    let too_large = |_| Error::TooLarge("a site plan may have 4 MiB; scale it down".into());
    let picture = axum::body::to_bytes(body, MOST_PLAN_BYTES).await.map_err(too_large)?;
    app.save_site_plan(&caller, edges, &picture).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Leaves the map with no picture.
#[utoipa::path(delete, path = "/api/v1/site-plan", tag = "site",
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_site_plan(Call(app, caller): Call) -> Result<StatusCode, ApiError> {
    app.remove_site_plan(&caller).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What `/public` shows to anyone.
#[utoipa::path(get, path = "/api/v1/public-page", tag = "site",
    responses((status = 200, body = PublicPage), (status = "default", body = Problem)))]
pub async fn public_page(Call(app, caller): Call) -> Reply<PublicPage> {
    Ok(Json(app.public_page(&caller)?))
}

/// Chooses that.
#[utoipa::path(put, path = "/api/v1/public-page", tag = "site", request_body = PublicPage,
    responses((status = 200, body = PublicPage), (status = "default", body = Problem)))]
pub async fn save_public_page(
    Call(app, caller): Call,
    Body(page): Body<PublicPage>,
) -> Reply<PublicPage> {
    Ok(Json(app.save_public_page(&caller, page).await?))
}
