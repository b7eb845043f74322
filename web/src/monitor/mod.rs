//! The readings: of the whole site, of one station, and side by side.

mod explain;
mod explore;
mod first_steps;
mod map;
mod overview;
mod station;
mod stations;
mod wind;

use app::App;
use axum::{Router, routing::get};
pub use station::neighbours;
pub use stations::matching;
pub use wind::wind_card;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/", get(overview::page))
        .route("/wall", get(overview::page))
        .route("/stations", get(stations::page))
        .route("/station", get(station::page))
        .route("/explore", get(explore::page))
        .route("/explain", get(explain::page))
}
