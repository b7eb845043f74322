//! Tokens and the audit log.

use app::{App, Caller, Role};
use axum::{
    Extension, Form,
    extract::{Query, State},
    response::Redirect,
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    layout::{PageResult, text_of},
    list::{Older, list_page, table, when},
};

#[derive(Deserialize)]
pub struct TokenFields {
    name: String,
    #[serde(default)]
    role: String,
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
        "What scripts sign in with. A gateway gets its own when it enrols.",
        html! {
            (notice)
            form.card.inline method="post" action="/tokens" {
                label { "Name" input name="name" required placeholder="nightly export"; }
                label {
                    "Role"
                    select name="role" {
                        option value=(Role::Gateway) { "Gateway: writes, and creates stations" }
                        option value=(Role::Writer) { "Writer: writes to existing stations" }
                        option value=(Role::Viewer) { "Viewer: reads" }
                        option value=(Role::Operator) { "Operator: reads, and records maintenance" }
                        option value=(Role::Technician) { "Technician: looks after stations and devices" }
                        option value=(Role::Officer) { "Officer: validates, calibrates and sets limits" }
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
    let notice = match app
        .create_token(&caller, &fields.name, fields.role.parse()?, Default::default())
        .await
    {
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
