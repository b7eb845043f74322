//! What every page has around it.

use alarms::State as AlarmState;
use app::{App, Permission};
use axum::{
    extract::{Request, State},
    middleware::Next,
    response::{IntoResponse, Response},
};
use maud::{DOCTYPE, Markup, html};
use model::time;
use words::Language;

use crate::view::View;

pub type PageResult<T = Markup> = Result<T, PageError>;

#[derive(Debug, Clone)]
pub struct PageError(pub app::Error);

impl<E: Into<app::Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

/// [`frame`] makes a page of it.
impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        axum::Extension(self).into_response()
    }
}

type Link = (&'static str, &'static str, Permission);

const SECTIONS: [(&str, &[Link]); 6] = {
    use Permission::*;
    [
        (
            "Readings",
            &[
                ("/", "Overview", Read),
                ("/stations", "Stations", Read),
                ("/explore", "Explore", Read),
                ("/compliance", "Compliance", Read),
                ("/limits", "Limits", Read),
                ("/reports", "Reports", Read),
                ("/jobs", "Jobs", Read),
            ],
        ),
        (
            "Alarms",
            &[
                ("/alarms", "Alarms", Read),
                ("/incidents", "Incidents", Read),
                ("/rules", "Rules", Read),
            ],
        ),
        (
            "Studies",
            &[
                ("/roses", "Roses and trends", Read),
                ("/event", "Find a source", Read),
                ("/complaints", "Complaints", Acknowledge),
                ("/forecasts", "Forecasts", Read),
                ("/quotas", "Capacity", Read),
                ("/targets", "Targets", Read),
            ],
        ),
        (
            "Quality",
            &[
                ("/checks", "Checks", Read),
                ("/corrections", "Corrections", Read),
                ("/collocation", "Collocation", Read),
                ("/import", "Import", Write),
            ],
        ),
        (
            "Fleet",
            &[
                ("/fleet", "Visit list", Read),
                ("/devices", "Devices", Read),
                ("/gateways", "Gateways", Read),
                ("/refusals", "Refusals", Read),
            ],
        ),
        (
            "Administration",
            &[
                ("/site", "Site", Equip),
                ("/people", "People", Administer),
                ("/tokens", "Tokens", Administer),
                ("/messages", "Messages", Administer),
                ("/audit", "Audit log", Administer),
                ("/pools", "Pools", Administer),
                ("/cluster", "Cluster", Read),
            ],
        ),
    ]
};

/// Within a thumb's reach on a phone, with the outline of each one's icon.
const THUMB_LINKS: [(&str, &str, &str); 4] = [
    ("/", "Overview", "M3 6l6-2 6 2 6-2v14l-6 2-6-2-6 2zM9 4v14M15 6v14"),
    ("/alarms", "Alarms", "M4 17h16l-2-3v-4a6 6 0 0 0-12 0v4zM10 20h4"),
    ("/stations", "Stations", "M12 21l-6-8a7.5 7.5 0 1 1 12 0zM12 8v2"),
    ("/fleet", "Visit list", "M10 6h10M10 12h10M10 18h10M4 6h2M4 12h2M4 18h2"),
];

pub async fn failure(v: View, error: app::Error) -> Response {
    let (status, title) = (mobile_api::status_of(&error), v.t("That did not work"));
    let content = html! {
        p.error role="alert" { (v.said(error)) }
        p { a href="/" { (v.t("Back to the overview")) } }
    };
    match v.may(Permission::Read) {
        true => (status, Page::new(&v, title).render(content).await).into_response(),
        false => (status, lone_card(&v, title, content)).into_response(),
    }
}

pub async fn frame(State(app): State<App>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let v = View::of(&app, &parts);
    let mut response = next.run(Request::from_parts(parts, body)).await;
    match response.extensions_mut().remove() {
        Some(PageError(error)) => failure(v, error).await,
        None => response,
    }
}

pub fn document(v: &View, title: &str, class: &str, body: Markup) -> Markup {
    // As scripts and the API know it.
    let zone = v.zone().rules().iana_name().map_or_else(
        || {
            let minutes = v.zone().offset(0) / time::MINUTE;
            format!(
                "{}{:02}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            )
        },
        Into::into,
    );
    html! {
        (DOCTYPE)
        html lang=(v.language.tag()) data-theme=[&v.theme] data-zone=(zone) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1, viewport-fit=cover";
                title { (title) " · Airshed" }
                link rel="icon" href="/static/icon.svg";
                link rel="apple-touch-icon" href="/static/icon-192.png";
                @if v.may(Permission::Read) { link rel="manifest" href="/static/manifest.json"; }
                @for sheet in ["frame", "parts", "figures"] { link rel="stylesheet" href={ "/static/" (sheet) ".css" }; }
                script type="module" src="/static/main.js" {}
            }
            body class=(class) data-unreachable=(v.t("The server did not answer. Check whether the change was made.")) { (body) }
        }
    }
}

pub fn language_switch(v: &View) -> Markup {
    let (other, name) = match v.language {
        Language::English => (Language::Chinese, "中文"),
        Language::Chinese => (Language::English, "English"),
    };
    html! { button.plain type="button" lang=(other.tag()) data-cookie={ "airshed_language=" (other.tag()) } { (name) } }
}

/// A page for someone who is not signed in.
pub fn lone_card(v: &View, title: &str, content: Markup) -> Markup {
    let body = html! {
        main.card {
            div.spread { p.brand { img src="/static/icon.svg" alt=""; "Airshed" } (language_switch(v)) }
            h1 { (title) }
            (content)
        }
    };
    document(v, title, "lone", body)
}

/// On every page, so that no alarm waits unseen behind another.
pub async fn alarm_bar(v: &View) -> Markup {
    let incidents = v.open_incidents().await;
    let unanswered =
        incidents.unwrap_or_default().iter().filter(|own| own.state < AlarmState::Acknowledged);
    let unanswered = Vec::from_iter(unanswered);
    let rings = unanswered.iter().any(|own| own.state == AlarmState::Unacknowledged);
    html! {
        div #alarm-bar role="status" data-live data-rings[rings] {
            @if let Some(first) = unanswered.first() {
                a.bar.ringing[rings] href={ "/incident?id=" (first.id) } {
                    b { (v.word(first.severity)) } span { (crate::alarming::title(v, first)) }
                    small { (v.f("Unanswered: {}", &[&unanswered.len()])) }
                }
            } @else if incidents.is_none() {
                p.bar { (v.t("The alarms cannot be read just now.")) }
            }
        }
        div #heard data-live data-time=(time::now()) hidden {}
    }
}

fn navigation(v: &View, here: &str) -> Markup {
    let link = |path: &str, content: Markup| html! { a href=(path) aria-current=[(path == here).then_some("page")] { (content) } };
    let is_offered = |own: &Link| {
        v.may(own.2)
            && (own.0 != "/cluster" || v.app.is_clustered() || v.may(Permission::Administer))
    };
    let icon = |outline: &str| html! { svg viewBox="0 0 24 24" aria-hidden="true" { path d=(outline) {} } };
    html! {
        nav #menu popover aria-label=(v.t("Pages")) {
            a.brand href="/" { img src="/static/icon.svg" alt=""; span { (v.settings.site.name) } }
            @for (name, links) in SECTIONS.into_iter().filter(|own| own.1.iter().any(is_offered)) {
                div.section {
                    p { (v.t(name)) }
                    @for (path, name, _) in links.iter().filter(|own| is_offered(own)) { (link(path, html! { (v.t(name)) })) }
                }
            }
            div.account { (link("/account", html! { (v.caller.name) })) (language_switch(v)) }
        }
        nav.thumb aria-label=(v.t("Main pages")) {
            @for (path, name, outline) in THUMB_LINKS { (link(path, html! { (icon(outline)) (v.t(name)) })) }
            button.plain type="button" popovertarget="menu" { (icon("M4 7h16M4 12h16M4 17h16")) (v.t("More")) }
        }
    }
}

pub struct Page<'a> {
    v: &'a View,
    title: &'a str,
    about: &'a str,
    section: &'a str,
    tools: Markup,
    is_live: bool,
}

impl<'a> Page<'a> {
    /// The `title` is shown as it is.
    pub fn new(v: &'a View, title: &'a str) -> Self {
        Self { v, title, about: "", section: &v.path, tools: html! {}, is_live: false }
    }

    pub fn about(self, about: &'a str) -> Self {
        Self { about, ..self }
    }

    /// The page of the menu that it belongs to.
    pub fn under(self, section: &'a str) -> Self {
        Self { section, ..self }
    }

    /// They stand beside the title.
    pub fn tools(self, tools: Markup) -> Self {
        Self { tools, ..self }
    }

    /// Its parts that are marked `data-live` are kept fresh.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    pub async fn render(self, content: Markup) -> Markup {
        let (v, bar) = (self.v, alarm_bar(self.v).await);
        if v.is_refresh() {
            return html! { (bar) (content) };
        }
        let is_wall = v.path == "/wall";
        let body = html! {
            a.skip href="#content" { (v.t("Skip to the content")) }
            @if !is_wall { (navigation(v, self.section)) }
            main {
                div.banners data-unwatched=(v.t("This page is not being updated. Load it again.")) {
                    p #offline role="alert" hidden {
                        b { (v.t("No connection to the server.")) } " "
                        span { (v.t("What you see is out of date. Last heard:")) " " span #heard-ago {} }
                    }
                    (bar)
                    p.bar #muted hidden { (v.t("The sound is off until you click anywhere on this page.")) }
                }
                div #content tabindex="-1" data-follow=(if self.is_live { "page" } else { "alarms" }) {
                    header.heading {
                        div { h1 { (self.title) } p.muted { (self.about) " " (v.f("Times are in {}.", &[v.zone()])) } }
                        div.tools { (self.tools) }
                    }
                    section #secret-card .card hidden { h2 {} pre #secret {} }
                    (content)
                }
                p #toast role="status" {}
            }
        };
        document(v, self.title, if is_wall { "wall" } else { "console" }, body)
    }
}
