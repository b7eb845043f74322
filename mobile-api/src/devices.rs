//! Devices, and where they are installed.

use app::{Device, DeviceDetails, NewInstall, Refiled};
use axum::Json;
use model::StationId;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    error::Problem,
    extract::{Body, Call, Path, Reply},
};

#[derive(Serialize, ToSchema)]
pub struct DeviceList {
    devices: Vec<Device>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInstalls {
    installs: Vec<NewInstall>,
}

/// Every device, in the order of their names.
#[utoipa::path(get, path = "/api/v1/devices", tag = "stations",
    responses((status = 200, body = DeviceList), (status = "default", body = Problem)))]
pub async fn devices(Call(app, caller): Call) -> Reply<DeviceList> {
    Ok(Json(DeviceList { devices: app.devices(&caller)? }))
}

/// One device, with its installs.
#[utoipa::path(get, path = "/api/v1/devices/{name}", tag = "stations", params(("name" = String, Path)),
    responses((status = 200, body = Device), (status = "default", body = Problem)))]
pub async fn device(Call(app, caller): Call, Path(name): Path<StationId>) -> Reply<Device> {
    Ok(Json(app.device(&caller, &name)?))
}

/// Creates a device, or replaces its details.
#[utoipa::path(put, path = "/api/v1/devices/{name}", tag = "stations", params(("name" = String, Path)),
    request_body = DeviceDetails, responses((status = 200, body = Refiled), (status = "default", body = Problem)))]
pub async fn save_device(
    Call(app, caller): Call,
    Path(name): Path<StationId>,
    Body(details): Body<DeviceDetails>,
) -> Reply<Refiled> {
    Ok(Json(app.save_device(&caller, &name, details).await?))
}

/// Removes a device that was entered by mistake. Its readings go back to the id that they were sent under.
#[utoipa::path(delete, path = "/api/v1/devices/{name}", tag = "stations", params(("name" = String, Path)),
    responses((status = 200, body = Refiled), (status = "default", body = Problem)))]
pub async fn remove_device(Call(app, caller): Call, Path(name): Path<StationId>) -> Reply<Refiled> {
    Ok(Json(app.remove_device(&caller, &name).await?))
}

/// Installs, moves, swaps or takes out devices, all together. Stored readings follow.
#[utoipa::path(post, path = "/api/v1/installs", tag = "stations", request_body = NewInstalls,
    responses((status = 200, body = Refiled), (status = "default", body = Problem)))]
pub async fn install(Call(app, caller): Call, Body(new): Body<NewInstalls>) -> Reply<Refiled> {
    Ok(Json(app.install(&caller, &new.installs).await?))
}
