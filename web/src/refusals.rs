//! The quarantine: what was refused, and the way to admit it.

use app::{Admission, App, Caller, Permission, RefusalRecord};
use axum::{
    Extension, Form,
    extract::{Query, State},
};
use maud::{Markup, html};
use serde::Deserialize;

use crate::{
    layout::{PageResult, text_of},
    list::{Older, list_page, table, when},
    text,
};

#[derive(Deserialize)]
pub struct AdmitFields {
    id: i64,
    station: String,
    shift: String,
    all_alike: Option<String>,
}

fn admit_form(id: i64, station: &str) -> Markup {
    html! {
        details {
            summary { "Admit…" }
            form.inline method="post" action="/refusals" {
                input type="hidden" name="id" value=(id);
                label { "As station" input name="station" required value=(station); }
                label { "Shift times by" input name="shift" placeholder="such as -8h" size="10"; }
                label.check { input type="checkbox" name="all_alike"; "And all like it" }
                button { "Admit" }
            }
        }
    }
}

fn row(app: &App, caller: &Caller, refusal: &RefusalRecord) -> Markup {
    html! {
        (when(app, refusal.time))
        td { (refusal.sender) }
        td { (refusal.station.as_deref().unwrap_or("–")) }
        td.when {
            @if refusal.station.is_some() {
                a href={ "/api/v1/refusals/" (refusal.id) "/readings" } download="refused.csv" {
                    (text::count(refusal.count as usize, "reading"))
                }
            } @else { (text::count(refusal.count as usize, "line")) }
        }
        td.long {
            (refusal.cause)
            @match (&refusal.admitted_by, &refusal.station) {
                (Some(name), _) => p.muted { "Admitted by " (name) "." },
                (None, Some(station)) if caller.may(Permission::Equip) => (admit_form(refusal.id, station)),
                _ => {}
            }
        }
    }
}

async fn render(app: &App, caller: &Caller, before: Option<i64>, notice: Markup) -> PageResult {
    let list = app.refusals(caller, before).await?;
    let rows = list.refusals.iter().map(|refusal| row(app, caller, refusal));
    let (headings, oldest) = (
        ["Arrived", "Sender", "Station", "Refused", "Cause"],
        list.refusals.last().map(|last| last.id),
    );
    let content = html! {
        (notice)
        (table(&headings, rows.collect(), "Nothing has been refused.", oldest))
        @if list.dropped > 0 { p.muted { (list.dropped) " older ones have made way for these." } }
    };
    Ok(list_page(app, caller, "Refusals", "Readings that were not stored, and why.", content))
}

pub async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(older): Query<Older>,
) -> PageResult {
    render(&app, &caller, older.before, html! {}).await
}

pub async fn admit(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Form(fields): Form<AdmitFields>,
) -> PageResult {
    let admission = Admission {
        station: Some(fields.station.parse()?),
        shift: Some(fields.shift).filter(|shift| !shift.trim().is_empty()),
        all_alike: fields.all_alike.is_some(),
    };
    let notice = match app.admit(&caller, fields.id, admission).await {
        Ok(admitted) => {
            html! { p.card role="status" { "Admitted " (text::count(admitted.readings, "reading")) "." } }
        }
        Err(error) => html! { p.error role="alert" { (text_of(&error)) } },
    };
    render(&app, &caller, None, notice).await
}
