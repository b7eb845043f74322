//! Entering an invalidation, a calibration and the like.

use std::ops::Range;

use app::{OverlayKind, Permission};
use maud::{Markup, html};
use model::{Millis, Quantity, time::MINUTE};
use query::Selection;
use serde_json::json;

use crate::{
    chart::{Chart, history, remarks::Remarks},
    parts::layout::{Page, PageResult},
    view::{View, address},
};

const FLAGGING: [OverlayKind; 4] = [
    OverlayKind::Invalidation,
    OverlayKind::Confirmation,
    OverlayKind::Maintenance,
    OverlayKind::GasTest,
];

fn target(v: &View) -> Markup {
    let choices = [
        ("station", v.t("A station")),
        ("group", v.t("A group")),
        ("device", v.t("A device, wherever it is")),
    ];
    html! {
        (v.field("Applies to", "_target").select(choices).value(if v.text("device").is_empty() { "station" } else { "device" }).required())
        (v.field("Station", "station").station().value(v.text("station")).required().when("_target=station"))
        (v.field("Group", "group").suggest("groups").required().when("_target=group"))
        (v.field("Device", "device").value(v.text("device")).required().when("_target=device"))
    }
}

/// The period, shaded, amid what came before and after.
async fn preview(v: &View, quantity: &Quantity, chosen: Range<Millis>) -> PageResult {
    let margin = (chosen.end - chosen.start).max(30 * MINUTE) / 2;
    let (stations, period) =
        (vec![v.needed("station")?], (chosen.start - margin).max(0)..chosen.end + margin);
    let selection = Selection {
        stations,
        quantities: vec![quantity.clone()],
        period: period.clone(),
        ..v.app.select_all()
    };
    let lines = history::lines(v, selection, None).await?;
    let unit = lines.first().map_or(quantity.default_unit(), |own| own.series.unit);
    let remarks =
        Remarks { flagged: vec![(chosen, v.t("The chosen period").into())], ..Remarks::default() };
    Ok(
        html! { div.charts.large { (Chart { v, quantity, unit, period, lines: lines.iter().collect(), remarks }.render()) } },
    )
}

pub async fn flag(v: View) -> PageResult {
    v.caller.require(Permission::Validate)?;
    let (quantity, from, to) =
        (v.one::<Quantity>("quantity")?, v.instant("from")?, v.instant("to")?);
    let fields = html! {
        (v.field("Kind", "kind").variants(&FLAGGING, ()).required())
        (target(&v))
        (v.field("Quantity", "quantity").quantities(&v.quantities().await?, quantity.as_ref()).hint("Every quantity"))
        h2 { (v.t("When")) }
        (v.field("From", "from").time(from).required())
        (v.field("To, or leave it open", "to").time(to))
        div.wide { (v.reason().value(v.text("reason"))) }
        div.tools.wide { button { (v.t("Save")) } span.muted { (v.t("A confirmation says that the readings are right. The other kinds keep them from counting.")) } }
    };
    let next = if v.text("back") == "checks" {
        "/checks".into()
    } else {
        address("/corrections", [("station", v.text("station"))])
    };
    let content = html! {
        @if let (Some(quantity), Some(from), Some(to)) = (&quantity, from, to) { @if from < to { (preview(&v, quantity, from..to).await?) } }
        (v.form("POST", "/api/v1/overlays").then(next).around("card fields", fields))
        (v.station_suggestions())
    };
    Ok(Page::new(&v, v.t("Invalidate or confirm readings"))
        .under("/corrections")
        .render(content)
        .await)
}

fn span_check(v: &View, at: usize, condition: &str) -> Markup {
    let name = |field: &str| format!("checks.{at}.{field}");
    html! {
        div.fields.wide data-when=(condition) {
            (v.field("Time of the check", name("time")).time(None).required())
            (v.field("It read on clean air", name("zero")).kind("number").required())
            (v.field("It read on span gas", name("span")).kind("number").required())
            (v.field("The span gas is", name("span_gas")).kind("number").required())
        }
    }
}

pub async fn calibrate(v: View) -> PageResult {
    v.caller.require(Permission::Calibrate)?;
    let ways = [
        ("line", v.t("Gain and offset")),
        ("one", v.t("A zero and span check")),
        ("two", v.t("Drift between two checks")),
    ];
    let quantity = v.one("quantity")?.unwrap_or(Quantity::H2S);
    let fields = html! {
        (target(&v))
        (v.field("Quantity", "quantity").quantities(&v.quantities().await?, Some(&quantity)).required())
        h2 { (v.t("The correction")) }
        (v.field("Stated as", "_way").select(ways).required())
        (v.field("Unit", "unit").units(Some(quantity.default_unit())).hint("None"))
        div.fields.wide data-when="_way=line" {
            (v.field("Gain", "gain").number(Some(1)).required()) (v.field("Offset", "offset").number(Some(0)).required())
            (v.field("From", "from").time(None).required()) (v.field("To, or leave it open", "to").time(None))
        }
        (span_check(&v, 0, "_way=one two")) (span_check(&v, 1, "_way=two"))
        div.wide { (v.reason()) }
        div.tools.wide { button { (v.t("Save")) } span.muted { (v.t("True value = gain × raw + offset. Every chart and export follows, for the past too.")) } }
    };
    let form = v.form("POST", "/api/v1/overlays").with(json!({"kind": OverlayKind::Calibration}));
    let content = html! { (form.then(address("/corrections", [("station", v.text("station"))])).around("card fields", fields)) (v.station_suggestions()) };
    Ok(Page::new(&v, v.t("Calibrate")).under("/corrections").render(content).await)
}
