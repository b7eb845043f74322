//! Running the site, and one's own account.

mod access;
mod account;
mod cluster;
mod messages;
mod retention;
mod site;

use app::App;
use axum::{Router, routing::get};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/site", get(site::page))
        .route("/retention", get(retention::page))
        .route("/people", get(access::people))
        .route("/tokens", get(access::tokens))
        .route("/audit", get(access::audit))
        .route("/messages", get(messages::page))
        .route("/cluster", get(cluster::page))
        .route("/account", get(account::page))
}
