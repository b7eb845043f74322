//! The pages. They are rendered on the server, from the same queries as the API. Their forms are
//! sent to the API itself, and small scripts keep them fresh.

mod admin;
mod alarming;
mod assets;
mod chart;
mod fleet;
mod live;
mod monitor;
mod parts;
mod public;
mod quality;
mod reporting;
mod sign_in;
mod studies;
#[cfg(test)]
mod tests;
mod view;

use app::App;
use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{HeaderValue, header},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
pub use sign_in::{DemoLink, Https};
use tower_http::{
    compression::{CompressionLayer, CompressionLevel},
    timeout::RequestBodyTimeoutLayer,
};
pub use view::api;

use crate::{parts::layout, view::View};

/// A chart becomes a picture by way of a `data:` address.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
                      form-action 'self'; frame-ancestors 'none'";

fn closed_pages() -> Router<App> {
    Router::new()
        .merge(monitor::routes())
        .merge(alarming::routes())
        .merge(quality::routes())
        .merge(reporting::routes())
        .merge(studies::routes())
        .merge(fleet::routes())
        .merge(admin::routes())
        .route("/pulse", get(async |v: View| layout::alarm_bar(&v).await))
        .route("/sentence", get(async |v: View| v.said(v.text("of"))))
        .route("/stay-signed-in", post(sign_in::stay))
        .route("/sign-out", post(sign_in::sign_out))
}

/// Every route of the server: the pages, and the API.
pub fn router(app: App) -> Router {
    let compress = || CompressionLayer::new().quality(CompressionLevel::Precise(3));
    let open = Router::new()
        .route("/sign-in", get(sign_in::form).post(sign_in::submit))
        .route("/setup", get(sign_in::setup_form).post(sign_in::setup))
        .route("/public", get(public::page).layer(Extension(public::Cache::default())))
        .route_layer(middleware::from_fn_with_state(app.clone(), layout::frame))
        .route_layer(DefaultBodyLimit::max(mobile_api::STRANGERS_BYTES))
        .merge(assets::routes())
        .route_layer(compress());
    let closed = closed_pages()
        .route_layer(middleware::from_fn_with_state(app.clone(), layout::frame))
        .route_layer(compress())
        .route_layer(middleware::from_fn_with_state(live::Hub::new(&app), live::pace))
        .route_layer(middleware::from_fn_with_state(app.clone(), guard));
    let pages = open.merge(closed).route_layer(middleware::map_response(protect));
    let all = pages.merge(mobile_api::open_routes()).merge(mobile_api::routes(&app));
    all.layer(RequestBodyTimeoutLayer::new(mobile_api::STALL)).with_state(app)
}

/// Shows the sign-in form in place of any page.
async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Response {
    match mobile_api::identify(&app, &request).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            next.run(request).await
        }
        Err(error) => {
            let head = request.into_parts().0;
            let v = View::of(&app, &head);
            match error {
                app::Error::Unauthenticated(_) => sign_in::required(&v, head.method.is_safe()),
                error => layout::failure(v, error).await,
            }
        }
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
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
