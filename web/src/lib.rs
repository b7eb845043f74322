//! The pages. They are rendered on the server, from the same queries as the API; a small script
//! keeps them fresh.

mod admin;
mod chart;
mod cluster;
mod gateways;
mod layout;
mod list;
mod map;
mod overview;
mod refusals;
mod sign_in;
mod station;
mod status;
mod text;

use app::App;
use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderValue, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub use sign_in::{DemoLink, Https};

const POLICY: &str =
    "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'";

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        get(async || ([(header::CONTENT_TYPE, $kind)], include_str!(concat!("../assets/", $name))))
    };
}

/// Every route of the server: the pages, and the API.
pub fn router(app: App) -> Router {
    let open = Router::new()
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/setup", get(sign_in::setup_form).post(sign_in::setup))
        .route("/static/airshed.css", asset!("airshed.css", "text/css; charset=utf-8"))
        .route("/static/live.js", asset!("live.js", "text/javascript; charset=utf-8"))
        .route("/static/icon.svg", asset!("icon.svg", "image/svg+xml"));
    let closed = Router::new()
        .route("/", get(overview::page))
        .route("/station", get(station::page))
        .route("/gateways", get(gateways::list).post(gateways::invite))
        .route("/gateways/revoke", post(gateways::revoke))
        .route("/gateway", get(gateways::detail).post(gateways::give))
        .route("/refusals", get(refusals::page).post(refusals::admit))
        .route("/cluster", get(cluster::page))
        .route("/tokens", get(admin::tokens).post(admin::create_token))
        .route("/tokens/revoke", post(admin::revoke_token))
        .route("/audit", get(admin::audit))
        .route("/sign-out", post(sign_in::sign_out))
        .route_layer(middleware::from_fn_with_state(app.clone(), guard));
    let pages = open.merge(closed).route_layer(middleware::map_response(protect));
    pages.merge(mobile_api::open_routes()).merge(mobile_api::routes(&app)).with_state(app)
}

/// Shows the sign-in form in place of any page.
async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Response {
    match mobile_api::identify(&app, &request).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(app::Error::Unauthenticated(_)) => sign_in::required(&app, &request),
        Err(error) => layout::PageError(error).into_response(),
    }
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        // A page from the cache would show old values as live.
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
