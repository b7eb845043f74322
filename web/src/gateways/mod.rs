//! The list of gateways, and enrolment.

mod detail;
mod orders;

use app::{App, CODE_DAYS, Caller, Condition, Gateway, Permission};
use axum::{Extension, Form, extract::State, response::Redirect};
pub use detail::page as detail;
use maud::{Markup, html};
use model::time;
pub use orders::give;
use serde::Deserialize;

use crate::{
    layout::{Page, PageResult, text_of},
    list::{heading, table},
    text,
};

#[derive(Deserialize)]
pub struct Named {
    name: String,
}

fn address_of(gateway: &str) -> String {
    text::address("/gateway", &[("name", gateway)])
}

fn badge(condition: Condition) -> Markup {
    let (name, class) = match condition {
        Condition::Ok => ("Working", "good"),
        Condition::Sensor => ("Sensor fault", "bad"),
        Condition::Disk => ("Disk fault", "bad"),
        Condition::Silent => ("Silent", "bad"),
        Condition::AwaitingEnrolment => ("Not enrolled", "idle"),
        Condition::Revoked => ("Revoked", "idle"),
    };
    html! { span.badge.(class) { (name) } }
}

fn last_heard(gateway: &Gateway) -> String {
    gateway
        .heard
        .map_or("never".into(), |heard| format!("{} ago", text::duration(time::now() - heard)))
}

async fn render(app: &App, caller: &Caller, notice: Markup) -> PageResult {
    let gateways = app.gateways(caller).await?;
    let rows = gateways.iter().map(|gateway| html! {
        td { a href=(address_of(&gateway.name)) { (gateway.name) } }
        td.when { (badge(gateway.condition)) }
        td.when { (last_heard(gateway)) }
        td.when { (gateway.heartbeat.as_ref().map_or("–".into(), |beat| model::size(beat.spool_bytes))) }
        td.when { (gateway.readings_lost) }
        td.long { (text::sentence(&gateway.diagnosis)) }
    });
    let headings = ["Gateway", "State", "Last heard", "Unsent", "Readings lost", "Details"];
    let content = html! {
        (heading(app, "Gateways", "The base stations that bring the readings in."))
        (notice)
        @if caller.may(Permission::Administer) {
            form.card.inline method="post" action="/gateways" {
                label { "Name" input name="name" required placeholder="north mast"; }
                button { "Make an enrolment code" }
                p.muted { "To replace a gateway's machine, give the name that it has." }
            }
        }
        div #gateways data-live { (table(&headings, rows.collect(), "There are no gateways yet.", None)) }
    };
    Ok(Page { app, caller, title: "Gateways", stream: Some(String::new()) }.render(content))
}

pub async fn list(State(app): State<App>, Extension(caller): Extension<Caller>) -> PageResult {
    render(&app, &caller, html! {}).await
}

pub async fn invite(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Form(named): Form<Named>,
) -> PageResult {
    let notice = match app.invite_gateway(&caller, &named.name).await {
        Ok(invitation) => html! {
            section.card {
                h2 { "Put this under [uplink] in the gateway's file. It works once, within " (CODE_DAYS) " days" }
                pre #secret { "enrolment_code = \"" (invitation.code) "\"" }
            }
        },
        Err(error) => html! { p.error role="alert" { (text_of(&error)) } },
    };
    render(&app, &caller, notice).await
}

pub async fn revoke(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Form(named): Form<Named>,
) -> PageResult<Redirect> {
    app.revoke_gateway(&caller, &named.name).await?;
    Ok(Redirect::to("/gateways"))
}
