//! The node, its cluster and its settings.

use app::{App, CALL_PATH, ClusterStatus, Error, Settings};
use axum::{
    Json, Router,
    extract::{Path, Request, State},
    http::header,
    routing::post,
};

use crate::{
    ApiError,
    error::Problem,
    extract::{Body, Call, Reply},
};

/// More than a node's share of the largest batch.
const MAX_CALL_BYTES: usize = 256 << 20;

/// Whether the node can serve: in a cluster, whether there is a master and every slot is served.
/// Needs no token.
#[utoipa::path(get, path = "/health", tag = "node", security(()),
    responses((status = 200, description = "Serving"), (status = 503, body = Problem)))]
pub async fn health(State(app): State<App>) -> Result<&'static str, ApiError> {
    Ok(app.health().map(|()| "ok\n")?)
}

/// The master, the live nodes, the shards, the slots and their moves. One machine is a cluster with one node.
#[utoipa::path(get, path = "/api/v1/cluster", tag = "node",
    responses((status = 200, body = ClusterStatus), (status = "default", body = Problem)))]
pub async fn cluster(Call(app, caller): Call) -> Reply<ClusterStatus> {
    Ok(Json(app.cluster_status(&caller).await?))
}

/// The settings in force.
#[utoipa::path(get, path = "/api/v1/settings", tag = "node",
    responses((status = 200, body = Settings), (status = "default", body = Problem)))]
pub async fn settings(Call(app, caller): Call) -> Reply<Settings> {
    Ok(Json(app.show_settings(&caller)?))
}

/// Changes the settings that it names, on every node. A null gives one back to the server's file.
#[utoipa::path(patch, path = "/api/v1/settings", tag = "node", request_body = Settings,
    responses((status = 200, body = Settings), (status = "default", body = Problem)))]
pub async fn change_settings(
    Call(app, caller): Call,
    Body(changes): Body<serde_json::Value>,
) -> Reply<Settings> {
    Ok(Json(app.change_settings(&caller, changes).await?))
}

async fn call(
    State(app): State<App>,
    Path(name): Path<String>,
    request: Request,
) -> Result<Vec<u8>, ApiError> {
    let (head, body) = request.into_parts();
    let token = head
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let token = token.unwrap_or_default();
    app.check_peer(token)?;
    let body = axum::body::to_bytes(body, MAX_CALL_BYTES)
        .await
        .map_err(|error| Error::Invalid(error.to_string()))?;
    Ok(app.answer_peer(token, &name, &body).await?)
}

/// Other nodes have no caller. They show that they know the cluster's secret.
pub fn peer_routes() -> Router<App> {
    Router::new().route(&format!("{CALL_PATH}/{{name}}"), post(call))
}
