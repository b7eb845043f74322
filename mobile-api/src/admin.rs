//! Refusals, tokens and the audit log.

use app::{Admission, Admitted, App, AuditRecord, Caller, RefusalList, Role, Sink, Token};
use axum::{
    Extension, Json,
    extract::{
        Path, Query, State,
        rejection::{JsonRejection, PathRejection, QueryRejection},
    },
    http::StatusCode,
    response::Response,
};
use query::Series;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    csv::CsvRows,
    error::Problem,
    pieces::{self, Pieces},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Older {
    /// The id of the last entry seen, for the 200 before it.
    pub before: Option<i64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    name: String,
    role: Role,
}

#[derive(Serialize, ToSchema)]
pub struct Secret {
    /// Shown only this once.
    token: String,
}

#[derive(Serialize, ToSchema)]
pub struct TokenList {
    tokens: Vec<Token>,
}

#[derive(Serialize, ToSchema)]
pub struct AuditLog {
    /// Newest first.
    entries: Vec<AuditRecord>,
}

/// What writes had refused, and why.
#[utoipa::path(get, path = "/api/v1/refusals", tag = "write", params(Older),
    responses((status = 200, body = RefusalList), (status = "default", body = Problem)))]
pub async fn refusals(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    older: Result<Query<Older>, QueryRejection>,
) -> Result<Json<RefusalList>, ApiError> {
    Ok(Json(app.refusals(&caller, older?.before).await?))
}

/// The readings of one refusal, as CSV.
#[utoipa::path(get, path = "/api/v1/refusals/{id}/readings", tag = "write", params(("id" = i64, Path)),
    responses((status = 200, content_type = "text/csv", body = String), (status = "default", body = Problem)))]
pub async fn refused_readings(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    id: Result<Path<i64>, PathRejection>,
) -> Result<Response, ApiError> {
    let mut rows = CsvRows::of_readings();
    for reading in app.refused_readings(&caller, id?.0).await? {
        let point = reading.point(Default::default());
        let series =
            Series { station: reading.station, quantity: reading.quantity, unit: reading.unit };
        rows.add(&series, &[point][..]);
    }
    Ok(pieces::respond::<CsvRows>(rows.take(true)))
}

/// Stores a refusal's readings after all, perhaps under another station or at shifted times.
#[utoipa::path(post, path = "/api/v1/refusals/{id}/admit", tag = "write", params(("id" = i64, Path)), request_body = Admission,
    responses((status = 200, body = Admitted), (status = "default", body = Problem)))]
pub async fn admit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    id: Result<Path<i64>, PathRejection>,
    admission: Result<Option<Json<Admission>>, JsonRejection>,
) -> Result<Json<Admitted>, ApiError> {
    Ok(Json(app.admit(&caller, id?.0, admission?.unwrap_or_default().0).await?))
}

/// Every token's name and role.
#[utoipa::path(get, path = "/api/v1/tokens", tag = "access",
    responses((status = 200, body = TokenList), (status = "default", body = Problem)))]
pub async fn tokens(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<TokenList>, ApiError> {
    Ok(Json(TokenList { tokens: app.tokens(&caller)? }))
}

/// Creates a token.
#[utoipa::path(post, path = "/api/v1/tokens", tag = "access", request_body = NewToken,
    responses((status = 201, body = Secret), (status = "default", body = Problem)))]
pub async fn create_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    new: Result<Json<NewToken>, JsonRejection>,
) -> Result<(StatusCode, Json<Secret>), ApiError> {
    let Json(NewToken { name, role }) = new?;
    Ok((StatusCode::CREATED, Json(Secret { token: app.create_token(&caller, &name, role).await? })))
}

/// Revokes a token at once.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", tag = "access", params(("name" = String, Path)),
    responses((status = 204, description = "Revoked"), (status = "default", body = Problem)))]
pub async fn revoke_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    name: Result<Path<String>, PathRejection>,
) -> Result<StatusCode, ApiError> {
    app.revoke_token(&caller, &name?.0).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Who changed what, and when.
#[utoipa::path(get, path = "/api/v1/audit", tag = "access", params(Older),
    responses((status = 200, body = AuditLog), (status = "default", body = Problem)))]
pub async fn audit_log(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    older: Result<Query<Older>, QueryRejection>,
) -> Result<Json<AuditLog>, ApiError> {
    Ok(Json(AuditLog { entries: app.audit_log(&caller, older?.before).await? }))
}
