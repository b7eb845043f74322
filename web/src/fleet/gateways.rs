//! The list of gateways, and enrolment.

use app::{Condition, Gateway, Permission};
use maud::{Markup, html};

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::NOTHING,
    },
    view::{View, address},
};

pub fn condition(v: &View, condition: Condition) -> Markup {
    let (name, tone) = match condition {
        Condition::Ok => ("Working", Tone::Plain),
        Condition::Sensor => ("Sensor fault", Tone::Bad),
        Condition::Disk => ("Disk fault", Tone::Bad),
        Condition::Silent => ("Silent", Tone::Bad),
        Condition::AwaitingEnrolment => ("Not enrolled", Tone::Quiet),
        Condition::Revoked => ("Revoked", Tone::Quiet),
    };
    badge(tone, v.t(name))
}

pub fn last_heard(v: &View, gateway: &Gateway) -> Markup {
    html! { @match gateway.heard { Some(heard) => (v.ago(heard)), None => (v.t("Never")) } }
}

pub async fn page(v: View) -> PageResult {
    let gateways = v.app.gateways(&v.caller).await?;
    let rows = gateways.iter().map(|gateway| html! {
        tr {
            td.lead { a href=(address("/gateway", [("name", &gateway.name)])) { (gateway.name) } }
            td.when { (condition(&v, gateway.condition)) }
            td.when { (last_heard(&v, gateway)) }
            td.number data-label=(v.t("Unsent")) { (gateway.heartbeat.as_ref().map_or(NOTHING.into(), |beat| model::size(beat.spool_bytes))) }
            td.number data-label=(v.t("Readings lost")) { (gateway.readings_lost) }
            td.long { (v.said(&gateway.diagnosis)) }
        }
    });
    let file = format!(
        "spool = \"spool\"\n\n[uplink]\nserver = \"{}\"\nenrolment_code = \"{{code}}\"",
        v.origin
    );
    let form = v.form("POST", "/api/v1/gateways").secret(&file);
    let form = form.done("Start the gateway's file with this, and run: airshed gateway --config FILE. The code works once, within a week.", "");
    let fields = html! { (v.field("Name", "name").hint("Or that of one to replace").required()) };
    let headings = ["Gateway", "State", "Last heard", "#Unsent", "#Readings lost", "Details"];
    let content = html! {
        @if v.may(Permission::Administer) { section.card { (form.fields(fields, "Make an enrolment code")) } }
        div.stacked #gateways data-live { (v.table(&headings, rows, "There are no gateways yet.")) }
    };
    Ok(Page::new(&v, v.t("Gateways"))
        .about(v.t("The base stations that bring the readings in."))
        .live()
        .render(content)
        .await)
}
