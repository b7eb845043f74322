//! Whether the numbers can be trusted, and whether they meet the limits.

mod checks;
mod collocation;
mod compliance;
mod corrections;
mod entry;
mod import;
mod limits;

use app::App;
use axum::{Router, routing::get};
pub use corrections::overlay_table;
pub use import::import_results;
pub use limits::terms;

pub fn routes() -> Router<App> {
    Router::new()
        .route("/compliance", get(compliance::page))
        .route("/limits", get(limits::list))
        .route("/limit", get(limits::edit))
        .route("/checks", get(checks::page))
        .route("/corrections", get(corrections::page))
        .route("/correct", get(entry::flag))
        .route("/calibrate", get(entry::calibrate))
        .route("/collocation", get(collocation::page))
        .route("/import", get(import::page).post(import::preview))
}
