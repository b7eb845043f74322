//! Refusals, tokens and the audit log.

use std::collections::BTreeSet;

use app::{Admission, Admitted, AuditRecord, Permission, RefusalList, Role, Scope, Sink, Token};
use axum::{Json, extract::rejection::JsonRejection, http::StatusCode, response::Response};
use model::StationId;
use query::Series;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    ApiError,
    csv::CsvRows,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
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
    /// Keeps it to these of the role's actions.
    actions: Option<Vec<Permission>>,
    /// Keeps it to these stations.
    #[schema(value_type = Option<Vec<String>>)]
    stations: Option<BTreeSet<StationId>>,
}

#[derive(Serialize, ToSchema)]
pub struct Secret {
    /// Shown only this once.
    pub token: String,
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
pub async fn refusals(Call(app, caller): Call, Query(older): Query<Older>) -> Reply<RefusalList> {
    Ok(Json(app.refusals(&caller, older.before).await?))
}

/// The readings of one refusal, as CSV.
#[utoipa::path(get, path = "/api/v1/refusals/{id}/readings", tag = "write", params(("id" = i64, Path)),
    responses((status = 200, content_type = "text/csv", body = String), (status = "default", body = Problem)))]
pub async fn refused_readings(
    Call(app, caller): Call,
    Path(id): Path<i64>,
) -> Result<Response, ApiError> {
    let mut rows = CsvRows::of_readings();
    for reading in app.refused_readings(&caller, id).await? {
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
    Call(app, caller): Call,
    Path(id): Path<i64>,
    admission: Result<Option<Json<Admission>>, JsonRejection>,
) -> Reply<Admitted> {
    Ok(Json(app.admit(&caller, id, admission?.unwrap_or_default().0).await?))
}

/// Every token's name, role and scope.
#[utoipa::path(get, path = "/api/v1/tokens", tag = "access",
    responses((status = 200, body = TokenList), (status = "default", body = Problem)))]
pub async fn tokens(Call(app, caller): Call) -> Reply<TokenList> {
    Ok(Json(TokenList { tokens: app.tokens(&caller)? }))
}

/// Creates a token.
#[utoipa::path(post, path = "/api/v1/tokens", tag = "access", request_body = NewToken,
    responses((status = 201, body = Secret), (status = "default", body = Problem)))]
pub async fn create_token(
    Call(app, caller): Call,
    Body(new): Body<NewToken>,
) -> Result<(StatusCode, Json<Secret>), ApiError> {
    let NewToken { name, role, actions, stations } = new;
    Ok((
        StatusCode::CREATED,
        Json(Secret {
            token: app.create_token(&caller, &name, role, Scope { actions, stations }).await?,
        }),
    ))
}

/// Revokes a token at once.
#[utoipa::path(delete, path = "/api/v1/tokens/{name}", tag = "access", params(("name" = String, Path)),
    responses((status = 204, description = "Revoked"), (status = "default", body = Problem)))]
pub async fn revoke_token(
    Call(app, caller): Call,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.revoke_token(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Who changed what, and when.
#[utoipa::path(get, path = "/api/v1/audit", tag = "access", params(Older),
    responses((status = 200, body = AuditLog), (status = "default", body = Problem)))]
pub async fn audit_log(Call(app, caller): Call, Query(older): Query<Older>) -> Reply<AuditLog> {
    Ok(Json(AuditLog { entries: app.audit_log(&caller, older.before).await? }))
}
