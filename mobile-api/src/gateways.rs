//! Running gateways, and the two routes that gateways themselves call.

use app::{CommandRecord, ConfigurationRecord, Gateway, GatewayEvent, Invitation, Permission};
use axum::{
    Extension, Json,
    extract::{
        Path, Request,
        rejection::{JsonRejection, PathRejection},
    },
    http::StatusCode,
};
use model::check_in::{Action, Enrolment, Orders};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{ApiError, body::Budget, error::Problem, extract::Call};

type Name = Result<Path<String>, PathRejection>;
type Body<T> = Result<Json<T>, JsonRejection>;
type Reply<T> = Result<Json<T>, ApiError>;
type Created<T> = Result<(StatusCode, Json<T>), ApiError>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewGateway {
    name: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewConfiguration {
    /// TOML. If it is blank, the gateway goes back to its own file.
    text: String,
}

#[derive(Serialize, ToSchema)]
pub struct Given {
    id: i64,
}

#[derive(Serialize, ToSchema)]
pub struct GatewayList {
    gateways: Vec<Gateway>,
}

#[derive(Serialize, ToSchema)]
pub struct GatewayHistory {
    #[serde(flatten)]
    gateway: Gateway,
    /// Outages and gaps, newest first.
    events: Vec<GatewayEvent>,
}

#[derive(Serialize, ToSchema)]
pub struct ConfigurationList {
    /// Newest first.
    configurations: Vec<ConfigurationRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct CommandList {
    /// Newest first.
    commands: Vec<CommandRecord>,
}

/// Every gateway, with its condition and last heartbeat.
#[utoipa::path(get, path = "/api/v1/gateways", tag = "gateways",
    responses((status = 200, body = GatewayList), (status = "default", body = Problem)))]
pub async fn list_gateways(Call(app, caller): Call) -> Reply<GatewayList> {
    Ok(Json(GatewayList { gateways: app.gateways(&caller).await? }))
}

/// Makes a one-time code, for a new gateway or for the machine that replaces one.
#[utoipa::path(post, path = "/api/v1/gateways", tag = "gateways", request_body = NewGateway,
    responses((status = 201, body = Invitation), (status = "default", body = Problem)))]
pub async fn invite(Call(app, caller): Call, new: Body<NewGateway>) -> Created<Invitation> {
    Ok((StatusCode::CREATED, Json(app.invite_gateway(&caller, &new?.name).await?)))
}

/// One gateway, with its outages and the gaps in its readings.
#[utoipa::path(get, path = "/api/v1/gateways/{name}", tag = "gateways", params(("name" = String, Path)),
    responses((status = 200, body = GatewayHistory), (status = "default", body = Problem)))]
pub async fn get_gateway(Call(app, caller): Call, name: Name) -> Reply<GatewayHistory> {
    let Path(name) = name?;
    let (gateway, events) =
        (app.gateway(&caller, &name).await?, app.gateway_events(&caller, &name).await?);
    Ok(Json(GatewayHistory { gateway, events }))
}

/// Revokes a gateway at once. It keeps its readings until it is enrolled again.
#[utoipa::path(delete, path = "/api/v1/gateways/{name}", tag = "gateways", params(("name" = String, Path)),
    responses((status = 204, description = "Revoked"), (status = "default", body = Problem)))]
pub async fn revoke(Call(app, caller): Call, name: Name) -> Result<StatusCode, ApiError> {
    app.revoke_gateway(&caller, &name?.0).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// What has been published, and what became of each.
#[utoipa::path(get, path = "/api/v1/gateways/{name}/configurations", tag = "gateways", params(("name" = String, Path)),
    responses((status = 200, body = ConfigurationList), (status = "default", body = Problem)))]
pub async fn configurations(Call(app, caller): Call, name: Name) -> Reply<ConfigurationList> {
    Ok(Json(ConfigurationList { configurations: app.configurations(&caller, &name?.0).await? }))
}

/// Checks a configuration, and hands it to the gateway.
#[utoipa::path(post, path = "/api/v1/gateways/{name}/configurations", tag = "gateways",
    params(("name" = String, Path)), request_body = NewConfiguration,
    responses((status = 201, body = Given), (status = "default", body = Problem)))]
pub async fn publish(
    Call(app, caller): Call,
    name: Name,
    new: Body<NewConfiguration>,
) -> Created<Given> {
    Ok((
        StatusCode::CREATED,
        Json(Given { id: app.publish(&caller, &name?.0, new?.0.text).await? }),
    ))
}

/// The gateway's commands, with their progress.
#[utoipa::path(get, path = "/api/v1/gateways/{name}/commands", tag = "gateways", params(("name" = String, Path)),
    responses((status = 200, body = CommandList), (status = "default", body = Problem)))]
pub async fn commands(Call(app, caller): Call, name: Name) -> Reply<CommandList> {
    Ok(Json(CommandList { commands: app.commands(&caller, &name?.0).await? }))
}

/// Sends a command.
///
/// `action` is `restart` (with `source`), `probe` (with `port` and `options`), `logs` or
/// `reset_sirens`.
#[utoipa::path(post, path = "/api/v1/gateways/{name}/commands", tag = "gateways",
    params(("name" = String, Path)), request_body = Object,
    responses((status = 201, body = Given), (status = "default", body = Problem)))]
pub async fn send_command(
    Call(app, caller): Call,
    name: Name,
    action: Body<Action>,
) -> Created<Given> {
    Ok((
        StatusCode::CREATED,
        Json(Given { id: app.send_command(&caller, &name?.0, action?.0).await? }),
    ))
}

/// For gateways: trades the one-time code, sent in place of a token, for a token.
#[utoipa::path(post, path = "/api/v1/enrol", tag = "gateways", request_body = Object,
    responses((status = 200, description = "Enrolled"), (status = "default", body = Problem)))]
pub async fn enrol(Call(app, caller): Call, body: axum::body::Bytes) -> Reply<()> {
    let Json(Enrolment { token }) = Json::from_bytes(&body)?;
    Ok(Json(app.enrol(&caller, &token).await?))
}

/// For gateways: takes a heartbeat, and answers when there are orders or the wait is over.
#[utoipa::path(post, path = "/api/v1/check-in", tag = "gateways", request_body = Object,
    responses((status = 200, body = Object), (status = "default", body = Problem)))]
pub async fn check_in(
    Call(app, caller): Call,
    Extension(budget): Extension<Budget>,
    request: Request,
) -> Reply<Orders> {
    let body = budget.receive(request, caller.require_somewhere(Permission::Write)).await?;
    Ok(Json(app.check_in(&caller, &body.bytes).await?))
}
