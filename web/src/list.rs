//! Pages that are mostly a table.

use app::{App, Caller};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{layout::Page, text};

#[derive(Deserialize)]
pub struct Older {
    pub before: Option<i64>,
}

pub fn heading(app: &App, title: &str, about: &str) -> Markup {
    html! { div.heading { h1 { (title) } p.muted { (about) " Times are in " (app.settings().site.time_zone) "." } } }
}

pub fn list_page(app: &App, caller: &Caller, title: &str, about: &str, content: Markup) -> Markup {
    Page { app, caller, title, stream: None }
        .render(html! { (heading(app, title, about)) (content) })
}

pub fn table(headings: &[&str], rows: Vec<Markup>, empty: &str, oldest: Option<i64>) -> Markup {
    html! {
        section.card.list {
            @if rows.is_empty() { p.muted { (empty) } } @else {
                table {
                    thead { tr { @for heading in headings { th { (heading) } } } }
                    tbody { @for row in &rows { tr { (row) } } }
                }
            }
            @if let Some(id) = oldest.filter(|_| rows.len() >= app::LIST_PAGE as usize) {
                p { a href={ "?before=" (id) } { "Older" } }
            }
        }
    }
}

pub fn when(app: &App, time: i64) -> Markup {
    html! { td.when { (text::local_time(&app.settings().site.time_zone, time)) } }
}
