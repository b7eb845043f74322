//! Reports, jobs and pools.

mod jobs;
mod pools;
mod report;
mod reports;

use app::App;
use axum::{Router, routing::get};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/reports", get(reports::page))
        .route("/report", get(report::page))
        .route("/jobs", get(jobs::list))
        .route("/job", get(jobs::page))
        .route("/pools", get(pools::page))
}
