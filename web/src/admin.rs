//! Refusals, tokens and the audit log.

use app::{App, Caller, Role};
use axum::{
    Extension, Form,
    extract::{Query, State},
    response::Redirect,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    layout::{Page, PageResult, text_of},
    text,
};

#[derive(Deserialize)]
pub struct Older {
    before: Option<i64>,
}

#[derive(Deserialize)]
pub struct TokenFields {
    name: String,
    #[serde(default)]
    role: String,
}

fn list_page(app: &App, caller: &Caller, title: &str, about: &str, content: Markup) -> Markup {
    Page { app, caller, title, stream: None }.render(html! {
        div.heading { h1 { (title) } p.muted { (about) " Times are in " (app.settings.site.time_zone) "." } }
        (content)
    })
}

fn table(headings: &[&str], rows: Vec<Markup>, empty: &str, oldest: Option<i64>) -> Markup {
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

fn when(app: &App, time: i64) -> Markup {
    html! { td.when { (text::local_time(&app.settings.site.time_zone, time)) } }
}

pub async fn refusals(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(older): Query<Older>,
) -> PageResult {
    let list = app.refusals(&caller, older.before).await?;
    let rows = list.refusals.iter().map(|refusal| {
        html! {
            (when(&app, refusal.time))
            td { (refusal.sender) }
            td { (refusal.station.as_deref().unwrap_or("–")) }
            td.when {
                @if refusal.station.is_some() {
                    a href={ "/api/v1/refusals/" (refusal.id) "/readings" } download="refused.csv" {
                        (text::count(refusal.count as usize, "reading"))
                    }
                } @else { (text::count(refusal.count as usize, "line")) }
            }
            td.long { (refusal.cause) }
        }
    });
    let (headings, oldest) = (
        ["Arrived", "Sender", "Station", "Refused", "Cause"],
        list.refusals.last().map(|last| last.id),
    );
    Ok(list_page(
        &app,
        &caller,
        "Refusals",
        "Readings that were not stored, and why.",
        html! {
            (table(&headings, rows.collect(), "Nothing has been refused.", oldest))
            @if list.dropped > 0 { p.muted { (list.dropped) " older ones have made way for these." } }
        },
    ))
}

pub async fn audit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(older): Query<Older>,
) -> PageResult {
    let entries = app.audit_log(&caller, older.before).await?;
    let rows = entries.iter().map(|entry| html! {
        (when(&app, entry.time)) td.when { (entry.actor) } td.when { (entry.action) } td.long { (entry.detail) }
    });
    let list = table(
        &["When", "Who", "What", "Details"],
        rows.collect(),
        "Nothing yet.",
        entries.last().map(|last| last.id),
    );
    Ok(list_page(&app, &caller, "Audit log", "Who changed what.", list))
}

fn tokens_page(app: &App, caller: &Caller, notice: Markup) -> PageResult {
    let tokens = app.tokens(caller)?;
    let rows = tokens.iter().map(|token| {
        html! {
            td { (token.name) } td { (token.role) } (when(app, token.created))
            td {
                form method="post" action="/tokens/revoke" {
                    input type="hidden" name="name" value=(token.name);
                    button.plain { "Revoke" }
                }
            }
        }
    });
    Ok(list_page(
        app,
        caller,
        "Tokens",
        "What gateways and scripts sign in with.",
        html! {
            (notice)
            form.card.inline method="post" action="/tokens" {
                label { "Name" input name="name" required placeholder="north gateway"; }
                label {
                    "Role"
                    select name="role" {
                        option value=(Role::Gateway) { "Gateway: writes, and creates stations" }
                        option value=(Role::Writer) { "Writer: writes to existing stations" }
                        option value=(Role::Viewer) { "Viewer: reads" }
                        option value=(Role::Administrator) { "Administrator: does everything" }
                    }
                }
                button { "Create token" }
            }
            (table(&["Name", "Role", "Created", "Action"], rows.collect(), "There are no tokens yet.", None))
        },
    ))
}

pub async fn tokens(State(app): State<App>, Extension(caller): Extension<Caller>) -> PageResult {
    tokens_page(&app, &caller, html! {})
}

pub async fn create_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Form(fields): Form<TokenFields>,
) -> PageResult {
    let notice = match app.create_token(&caller, &fields.name, fields.role.parse()?).await {
        Ok(secret) => {
            html! { section.card { h2 { "Copy this token now: it is shown only once" } pre #secret { (secret) } } }
        }
        Err(error) => html! { p.error role="alert" { (text_of(&error)) } },
    };
    tokens_page(&app, &caller, notice)
}

pub async fn revoke_token(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Form(fields): Form<TokenFields>,
) -> PageResult<Redirect> {
    app.revoke_token(&caller, &fields.name).await?;
    Ok(Redirect::to("/tokens"))
}
