//! What every page has around it.

use app::{App, Caller, Permission};
use axum::response::{IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

pub type PageResult<T = Markup> = Result<T, PageError>;

#[derive(Debug)]
pub struct PageError(pub app::Error);

impl<E: Into<app::Error>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let content =
            html! { p.error { (text_of(&self.0)) } p { a href="/" { "Back to the overview" } } };
        (mobile_api::status_of(&self.0), lone_card("That did not work", content)).into_response()
    }
}

/// An error as a sentence.
pub fn text_of(error: &app::Error) -> String {
    crate::text::sentence(&error.to_string())
}

fn document(title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Airshed" }
                link rel="icon" href="/static/icon.svg";
                link rel="stylesheet" href="/static/airshed.css";
                script type="module" src="/static/live.js" {}
            }
            body { (body) }
        }
    }
}

/// A page for someone who is not signed in.
pub fn lone_card(title: &str, content: Markup) -> Markup {
    document(
        title,
        html! {
            main.lone.card {
                p.brand { img src="/static/icon.svg" alt=""; "Airshed" }
                h1 { (title) }
                (content)
            }
        },
    )
}

pub struct Page<'a> {
    pub app: &'a App,
    pub caller: &'a Caller,
    pub title: &'a str,
    /// The address of the stream whose events refresh the page. If it is empty, a timer does.
    pub stream: Option<String>,
}

impl Page<'_> {
    pub fn render(self, content: Markup) -> Markup {
        let sections = [
            ("/", "Overview", Permission::Read),
            ("/gateways", "Gateways", Permission::Read),
            ("/refusals", "Refusals", Permission::Read),
            ("/cluster", "Cluster", Permission::Read),
            ("/tokens", "Tokens", Permission::Administer),
            ("/audit", "Audit log", Permission::Administer),
        ];
        document(
            self.title,
            html! {
                header.top {
                    a.brand href="/" { img src="/static/icon.svg" alt=""; (self.app.settings().site.name) }
                    nav aria-label="Sections" {
                        @for (path, name, permission) in sections {
                            @if self.caller.may(permission) && (path != "/cluster" || self.app.is_clustered()) {
                                a href=(path) aria-current=[(name == self.title).then_some("page")] { (name) }
                            }
                        }
                    }
                    form method="post" action="/sign-out" {
                        span.muted { (self.caller.name) }
                        button.plain { "Sign out" }
                    }
                }
                p #offline role="alert" hidden { "No connection to the server. What you see is out of date." }
                main data-stream=[self.stream] { (content) }
            },
        )
    }
}

/// A row of links, of which one is the present choice.
pub fn tabs(label: &str, choices: impl Iterator<Item = (String, String, bool)>) -> Markup {
    html! {
        nav.tabs aria-label=(label) {
            @for (name, address, chosen) in choices {
                a href=(address) aria-current=[chosen.then_some("true")] { (name) }
            }
        }
    }
}
