//! The overlays that have been entered.

use app::{CalibrationTerms, Overlay, OverlayKind, OverlayRecord, Permission};
use maud::{Markup, html};
use model::time;
use query::Selection;

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::name_of,
    },
    view::{View, address, api},
};

const KINDS: [OverlayKind; 5] = [
    OverlayKind::Calibration,
    OverlayKind::Invalidation,
    OverlayKind::Maintenance,
    OverlayKind::GasTest,
    OverlayKind::Confirmation,
];

fn formula(v: &View, terms: &CalibrationTerms) -> String {
    terms.formula().unwrap_or_else(|| v.t("Drifting between two checks").into())
}

fn actions(v: &View, overlay: &Overlay) -> Markup {
    let form = |action: &str, button| {
        v.form("POST", api(&[&"overlays", &overlay.id, &action]))
            .fields(html! { (v.reason()) }, button)
    };
    html! {
        @if v.may(overlay.kind.permission()) && overlay.undone.is_none() {
            @if overlay.from < time::now() && overlay.to.is_none_or(|to| to > time::now()) { (v.drawer("End…", form("end", "End it now"))) }
            (v.drawer("Undo…", form("undo", "Undo")))
        }
    }
}

pub fn overlay_table(v: &View, records: &[OverlayRecord]) -> Markup {
    let rows = records.iter().map(|OverlayRecord { overlay, .. }| html! {
        tr.faded[overlay.undone.is_some()] id={ "overlay-" (overlay.id) } {
            td.lead { (v.word(overlay.kind)) @if overlay.undone.is_some() { " " (badge(Tone::Quiet, v.t("Undone"))) } }
            td {
                @match (&overlay.device, &overlay.stations[..]) {
                    (Some(name), _) => a href=(address("/device", [("name", name)])) { (name) },
                    (_, [only]) => (v.station_link(only.as_str())),
                    (_, all) => (v.count(all.len(), "{} station", "{} stations")),
                }
            }
            td {
                (overlay.quantity.as_ref().map_or(v.t("Every quantity"), |own| v.label(own)))
                @if let Some(terms) = &overlay.calibration { " " (formula(v, terms)) }
            }
            td { (v.between(overlay.from, overlay.to)) }
            td.long { @for signature in [&overlay.entered].into_iter().chain(&overlay.ended).chain(&overlay.undone) {
                p { (signature.reason) " " span.muted { (signature.by) ", " (v.date(signature.time)) } }
            } }
            td.screen-only { (actions(v, overlay)) }
        }
    });
    html! { div.stacked { (v.table(&["Kind", "Where", "What", "When", "Reason", "Action"], rows, "There are no corrections.")) } }
}

pub async fn page(v: View) -> PageResult {
    let kind = KINDS.into_iter().find(|own| name_of(own) == v.text("kind"));
    let selection = Selection { stations: v.all("station")?, ..v.app.select_all() };
    let found = v.app.overlays(&v.caller, selection, kind, v.one("before")?)?;
    let fields = html! {
        (v.field("Station", "station").station().value(v.text("station")).hint("Every station"))
        (v.field("Kind", "kind").variants(&KINDS, kind).hint("Every kind"))
    };
    let station = || [("station", v.text("station"))];
    let tools = html! {
        @if v.may(Permission::Calibrate) { a.button href=(address("/calibrate", station())) { (v.t("Calibrate")) } }
        @if v.may(Permission::Validate) { a.button href=(address("/correct", station())) { (v.t("Invalidate…")) } }
    };
    let content = html! {
        (v.filter(&[], fields, "Show")) (v.station_suggestions()) (overlay_table(&v, &found))
        (v.older(found.len(), app::LIST_PAGE as usize, found.last().map(|own| own.overlay.id)))
    };
    let about = v.t("Stored readings never change. These are laid over them, and can be undone.");
    Ok(Page::new(&v, v.t("Corrections")).about(about).tools(tools).render(content).await)
}
