//! Where messages go, and what became of them.

use app::{Channel, ChannelRecord, DeliveryRecord};
use axum::{Json, http::StatusCode};
use serde::Serialize;
use utoipa::ToSchema;

use crate::{
    ApiError,
    admin::Older,
    error::Problem,
    extract::{Body, Call, Path, Query, Reply},
};

#[derive(Serialize, ToSchema)]
pub struct ChannelList {
    channels: Vec<ChannelRecord>,
}

#[derive(Serialize, ToSchema)]
pub struct DeliveryList {
    /// Newest first.
    deliveries: Vec<DeliveryRecord>,
}

/// Every channel, without its secrets.
#[utoipa::path(get, path = "/api/v1/channels", tag = "notification",
    responses((status = 200, body = ChannelList), (status = "default", body = Problem)))]
pub async fn channels(Call(app, caller): Call) -> Reply<ChannelList> {
    Ok(Json(ChannelList { channels: app.channels(&caller)? }))
}

/// Creates a channel, or replaces it.
#[utoipa::path(put, path = "/api/v1/channels/{name}", tag = "notification", params(("name" = String, Path)),
    request_body = Channel, responses((status = 200, body = ChannelRecord), (status = "default", body = Problem)))]
pub async fn save_channel(
    Call(app, caller): Call,
    Path(name): Path<String>,
    Body(channel): Body<Channel>,
) -> Reply<ChannelRecord> {
    Ok(Json(app.save_channel(&caller, &name, channel).await?))
}

/// Removes a channel. Its waiting messages fail.
#[utoipa::path(delete, path = "/api/v1/channels/{name}", tag = "notification", params(("name" = String, Path)),
    responses((status = 204, description = "Removed"), (status = "default", body = Problem)))]
pub async fn remove_channel(
    Call(app, caller): Call,
    Path(name): Path<String>,
) -> Result<StatusCode, ApiError> {
    app.remove_channel(&caller, &name).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Sends a test message, and says whether it arrived.
#[utoipa::path(post, path = "/api/v1/channels/{name}/test", tag = "notification", params(("name" = String, Path)),
    responses((status = 200, body = DeliveryRecord), (status = "default", body = Problem)))]
pub async fn test_channel(
    Call(app, caller): Call,
    Path(name): Path<String>,
) -> Reply<DeliveryRecord> {
    Ok(Json(app.test_channel(&caller, &name).await?))
}

/// The delivery log, with the messages that are waiting.
#[utoipa::path(get, path = "/api/v1/deliveries", tag = "notification", params(Older),
    responses((status = 200, body = DeliveryList), (status = "default", body = Problem)))]
pub async fn deliveries(
    Call(app, caller): Call,
    Query(older): Query<Older>,
) -> Reply<DeliveryList> {
    Ok(Json(DeliveryList { deliveries: app.deliveries(&caller, older.before).await? }))
}
