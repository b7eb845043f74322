//! The files that are built into the program.

use app::App;
use axum::{Json, Router, http::header, middleware, response::IntoResponse, routing::get};
use serde_json::json;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

macro_rules! files {
    ($($name:literal: $kind:expr,)*) => {
        [$((concat!("/static/", $name), $kind, &include_bytes!(concat!("../assets/", $name))[..])),*]
    };
}

async fn manifest() -> impl IntoResponse {
    let icon = |size: u16, purpose| {
        let (src, sizes) = (format!("/static/icon-{size}.png"), format!("{size}x{size}"));
        json!({"src": src, "sizes": sizes, "type": "image/png", "purpose": purpose})
    };
    let manifest = json!({
        "id": "/", "start_url": "/", "scope": "/", "display": "standalone",
        "name": "Airshed",
        "short_name": "Airshed", "theme_color": "#175c80", "background_color": "#f4f6f8",
        "icons": [icon(192, "any"), icon(512, "any"), icon(512, "maskable")],
    });
    ([(header::CONTENT_TYPE, "application/manifest+json")], Json(manifest))
}

pub fn routes() -> Router<App> {
    let files = files! {
        "frame.css": STYLE,
        "parts.css": STYLE,
        "figures.css": STYLE,
        "main.js": SCRIPT,
        "live.js": SCRIPT,
        "morph.js": SCRIPT,
        "forms.js": SCRIPT,
        "charts.js": SCRIPT,
        "picture.js": SCRIPT,
        "replay.js": SCRIPT,
        "phone.js": SCRIPT,
        "siren.js": SCRIPT,
        "icon.svg": "image/svg+xml",
        "icon-192.png": "image/png",
        "icon-512.png": "image/png",
    };
    // Browsers let a worker serve only the folder that it lies in.
    let worker = ("/worker.js", SCRIPT, &include_bytes!("../assets/worker.js")[..]);
    let add = |router: Router<App>, (path, kind, bytes): (&str, &'static str, &'static [u8])| {
        router.route(path, get(async move || ([(header::CONTENT_TYPE, kind)], bytes)))
    };
    let router = Router::new().route("/static/manifest.json", get(manifest));
    files
        .into_iter()
        .chain([worker])
        .fold(router, add)
        .route_layer(middleware::from_fn(mobile_api::tag))
}
