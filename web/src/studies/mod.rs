//! Sources, capacity, targets and forecasts.

mod complaints;
mod entries;
mod event;
mod forecasts;
mod plot;
mod quotas;
mod rose;
mod roses;
mod sketch;
mod targets;
mod wording;

use app::{App, Finding, Study};
use axum::{Router, routing::get};
use maud::{Markup, html};

use crate::{parts::layout::PageResult, view::View};

pub fn routes() -> Router<App> {
    Router::new()
        .route("/roses", get(roses::page))
        .route("/event", get(event::page))
        .route("/complaints", get(complaints::list))
        .route("/complaint", get(complaints::page))
        .route("/forecasts", get(forecasts::list))
        .route("/forecast", get(forecasts::page))
        .route("/quotas", get(quotas::page))
        .route("/targets", get(targets::page))
        .route("/source", get(entries::source))
        .route("/zone", get(entries::zone))
        .route("/target", get(entries::target))
}

pub fn finding(v: &View, finding: &Finding) -> PageResult {
    let results = match finding {
        Finding::Event(own) => event::results(v, own)?,
        Finding::Quotas(own) => quotas::results(v, own),
        Finding::Targets(own) => targets::results(v, own),
    };
    Ok(html! { div.stack.stacked.study { (results) } })
}

/// Its finding or, if that takes long, the offer of a job.
async fn study(v: &View, study: Study) -> Markup {
    if v.app.needs_job(&study) {
        let form = v
            .form("POST", "/api/v1/jobs/studies")
            .with(serde_json::json!(study))
            .then("/job?id={id}")
            .done("", "");
        return html! { section.card { (form.fields(html! { p { (v.t("This takes a while, so it runs as a job.")) } }, "Start the job")) } };
    }
    let found = v.app.study(&v.caller, study).await;
    v.or_error(found.map_err(Into::into).and_then(|own| finding(v, &own)))
}
