//! The equipment: stations, devices and gateways.

mod devices;
mod gateway;
mod gateways;
mod orders;
mod refusals;
mod station;
mod visit;
mod visits;

use app::App;
use axum::{Router, routing::get};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/fleet", get(visits::page))
        .route("/visit", get(visit::page))
        .route("/labels", get(visit::labels))
        .route("/station/edit", get(station::edit))
        .route("/install", get(station::install))
        .route("/devices", get(devices::list))
        .route("/device", get(devices::page))
        .route("/gateways", get(gateways::page))
        .route("/gateway", get(gateway::page))
        .route("/refusals", get(refusals::page))
}
