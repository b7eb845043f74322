//! The JSON API, for the phone app and for scripts. Handlers are thin over `app`.
//!
//! [`routes`] are closed: one guard in front of them all turns away every request
//! that has no caller. Only [`open_routes`] go round it.

mod admin;
mod alarms;
mod auth;
mod body;
mod channels;
mod cluster;
mod csv;
mod devices;
mod downloads;
mod entries;
mod error;
mod etag;
mod extract;
mod gateways;
mod imports;
mod jobs;
mod json;
mod limits;
mod metrics;
mod overlays;
mod parameters;
mod people;
mod phone;
mod pieces;
mod quality;
mod read;
mod reports;
mod retention;
mod rules;
mod site;
mod stations;
mod stream;
mod studies;
mod write;

use app::App;
pub use auth::{SESSION_COOKIE, identify, refuse_cross_site};
use axum::{
    Extension, Json, Router,
    extract::{DefaultBodyLimit, Request, State},
    http::{Method, StatusCode, Uri},
    middleware::Next,
    response::{IntoResponse, Response},
    routing::get,
};
pub use body::STALL;
pub use error::{ApiError, status_of};
pub use etag::tag;
pub use imports::receive_file;
pub use parameters::Parameters;
use utoipa::openapi::{
    self,
    security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
};
use utoipa_axum::{router::OpenApiRouter, routes};

/// Of a body from someone who has not signed in.
pub const STRANGERS_BYTES: usize = 16 << 10;

fn open() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(cluster::health)).routes(routes!(people::sign_in))
}

fn closed() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(write::write_v1))
        .routes(routes!(write::write_v2))
        .routes(routes!(write::ping))
        .routes(routes!(write::uplink))
        .routes(routes!(read::latest))
        .routes(routes!(read::readings))
        .routes(routes!(read::aggregates))
        .routes(routes!(stream::stream))
        .routes(routes!(imports::import, imports::imports))
        .routes(routes!(imports::undo_import))
        .routes(routes!(downloads::export))
        .routes(routes!(downloads::backup))
        .routes(routes!(stations::list))
        .routes(routes!(stations::get, stations::put))
        .routes(routes!(devices::devices))
        .routes(routes!(devices::device, devices::save_device, devices::remove_device))
        .routes(routes!(devices::install))
        .routes(routes!(overlays::overlays, overlays::add_overlay))
        .routes(routes!(overlays::overlay))
        .routes(routes!(overlays::undo_overlay))
        .routes(routes!(overlays::end_overlay))
        .routes(routes!(limits::limits))
        .routes(routes!(limits::limit, limits::save_limit, limits::remove_limit))
        .routes(routes!(limits::compliance))
        .routes(routes!(quality::checks))
        .routes(routes!(quality::collocation))
        .routes(routes!(quality::explain))
        .routes(routes!(quality::fleet))
        .routes(routes!(people::people, people::add_person))
        .routes(routes!(people::change_person, people::remove_person))
        .routes(routes!(people::me))
        .routes(routes!(people::change_password))
        .routes(routes!(people::sign_out))
        .routes(routes!(rules::rules))
        .routes(routes!(rules::rule, rules::save_rule, rules::remove_rule))
        .routes(routes!(rules::try_rule))
        .routes(routes!(alarms::alarms))
        .routes(routes!(alarms::standing_alarms))
        .routes(routes!(alarms::alarm))
        .routes(routes!(alarms::acknowledge))
        .routes(routes!(alarms::incidents))
        .routes(routes!(alarms::incident))
        .routes(routes!(alarms::acknowledge_incident))
        .routes(routes!(alarms::suppressions, alarms::suppress))
        .routes(routes!(alarms::end_suppression))
        .routes(routes!(channels::channels))
        .routes(routes!(channels::save_channel, channels::remove_channel))
        .routes(routes!(channels::test_channel))
        .routes(routes!(channels::deliveries))
        .routes(routes!(admin::refusals))
        .routes(routes!(admin::refused_readings))
        .routes(routes!(admin::admit))
        .routes(routes!(gateways::list_gateways, gateways::invite))
        .routes(routes!(gateways::get_gateway, gateways::revoke))
        .routes(routes!(gateways::configurations, gateways::publish))
        .routes(routes!(gateways::commands, gateways::send_command))
        .routes(routes!(gateways::enrol))
        .routes(routes!(gateways::check_in))
        .routes(routes!(admin::tokens, admin::create_token))
        .routes(routes!(admin::revoke_token))
        .routes(routes!(admin::audit_log))
        .routes(routes!(phone::home))
        .routes(routes!(phone::changes))
        .routes(routes!(phone::phones, phone::add_phone))
        .routes(routes!(phone::remove_phone))
        .routes(routes!(phone::test_phone))
        .routes(routes!(site::site_plan, site::save_site_plan, site::remove_site_plan))
        .routes(routes!(site::public_page, site::save_public_page))
        .routes(routes!(jobs::queue_export))
        .routes(routes!(jobs::queue_import))
        .routes(routes!(jobs::queue_trial))
        .routes(routes!(jobs::jobs))
        .routes(routes!(jobs::job, jobs::cancel_job))
        .routes(routes!(jobs::job_result))
        .routes(routes!(jobs::scheduler, jobs::save_scheduler))
        .routes(routes!(jobs::save_pool, jobs::remove_pool))
        .routes(routes!(jobs::shares))
        .routes(routes!(reports::reports, reports::issue_report))
        .routes(routes!(reports::report))
        .routes(routes!(reports::report_workbook))
        .routes(routes!(reports::revise_report))
        .routes(routes!(reports::schedules))
        .routes(routes!(reports::save_schedule, reports::remove_schedule))
        .routes(routes!(cluster::cluster))
        .routes(routes!(cluster::settings, cluster::change_settings))
        .routes(routes!(retention::retention, retention::save_retention))
        .routes(routes!(retention::preview_retention))
        .routes(routes!(metrics::metrics))
        .merge(studies::routes())
}

fn document() -> openapi::OpenApi {
    let mut document = closed().merge(open()).into_openapi();
    document.info = openapi::Info::new("Airshed", env!("CARGO_PKG_VERSION"));
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document.security = Some(vec![SecurityRequirement::new("token", Vec::<String>::new())]);
    let unchanged = openapi::Response::new("It still has the ETag that If-None-Match names");
    for get in document.paths.paths.values_mut().filter_map(|own| own.get.as_mut()) {
        get.responses.responses.insert("304".into(), unchanged.clone().into());
    }
    document
}

pub fn open_routes() -> Router<App> {
    Router::from(open()).layer(DefaultBodyLimit::max(STRANGERS_BYTES)).merge(cluster::peer_routes())
}

pub fn routes(app: &App) -> Router<App> {
    Router::from(closed())
        .route("/api/v1/openapi.json", get(async || Json(document())))
        .fallback(async |uri: Uri| {
            let cause =
                format!("there is no route {}; /api/v1/openapi.json lists them", uri.path());
            ApiError::from(app::Error::NotFound(cause))
        })
        .method_not_allowed_fallback(async |method: Method| {
            let problem = error::Problem::new(format!("this route does not take {method}"));
            (StatusCode::METHOD_NOT_ALLOWED, Json(problem))
        })
        .layer(Extension(body::Budget::of(app)))
        .layer(axum::middleware::from_fn_with_state(app.clone(), guard))
}

async fn guard(State(app): State<App>, mut request: Request, next: Next) -> Response {
    match identify(&app, &request).await {
        Ok(caller) => {
            request.extensions_mut().insert(caller);
            match body::awaited_if_small(request).await {
                Ok(request) => etag::tag(request, next).await,
                Err(error) => ApiError::from(error).into_response(),
            }
        }
        Err(error) => {
            body::discard(request.into_body().into_data_stream());
            ApiError::from(error).into_response()
        }
    }
}
