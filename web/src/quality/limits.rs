//! The site's own limits, and the presets.

use app::{Judged, Limit, LimitRecord, Permission};
use maud::{Markup, html};

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::amount,
    },
    view::{View, address, api},
};

pub fn terms(v: &View, limit: &Limit) -> String {
    let (what, value) = (v.label(&limit.quantity), amount(limit.value, limit.unit));
    match (limit.statistic, &limit.rolling_step) {
        (Judged::Max, _) => v.f("{} {}, as the highest in {}", &[&what, &value, &limit.period]),
        (_, Some(_)) => v.f("{} {}, as a rolling mean over {}", &[&what, &value, &limit.period]),
        _ => v.f("{} {}, as a mean over {}", &[&what, &value, &limit.period]),
    }
}

fn table(v: &View, limits: &[&LimitRecord], empty: &str) -> Markup {
    let rows = limits.iter().map(|LimitRecord { id, is_preset, limit }| html! {
        tr {
            td.lead { a href=(address("/compliance", [("limit", id)])) { (v.rule_name(&limit.name)) } }
            td { (terms(v, limit)) }
            td.muted {
                (limit.source)
                @if let Some(doubt) = &limit.unconfirmed { " " span title=(doubt) { (badge(Tone::Quiet, v.t("Partly unconfirmed"))) } }
            }
            td.when { @if v.may(Permission::SetLimits) { a href=(address("/limit", [("id", id)])) { (v.t(if *is_preset { "Copy" } else { "Edit" })) } } }
        }
    });
    html! { div.stacked { (v.table(&["Limit", "Terms", "Source", "Action"], rows, empty)) } }
}

pub async fn list(v: View) -> PageResult {
    let all = v.app.limits(&v.caller)?;
    let (presets, own): (Vec<_>, Vec<_>) = all.iter().partition(|own| own.is_preset);
    let content = html! {
        h2.strong { (v.t("This site's")) }
        (table(&v, &own, "None yet. Those that you add or copy here are drawn on the charts."))
        h2.strong { (v.t("Presets")) }
        (table(&v, &presets, ""))
    };
    let tools = html! { @if v.may(Permission::SetLimits) { a.button href="/limit" { (v.t("Add a limit")) } } };
    Ok(Page::new(&v, v.t("Limits")).tools(tools).render(content).await)
}

pub async fn edit(v: View) -> PageResult {
    v.caller.require(Permission::SetLimits)?;
    let record = v.one::<String>("id")?.map(|id| v.app.limit(&v.caller, &id)).transpose()?;
    let (limit, own) =
        (record.as_ref().map(|own| &own.limit), record.as_ref().filter(|own| !own.is_preset));
    let address = api(&[
        &"limits",
        &own.map_or_else(|| format!("limit-{}", model::time::now()), |own| own.id.clone()),
    ]);
    let statistics = [("mean", v.t("Mean")), ("max", v.t("Maximum"))];
    let fields = html! {
        (v.field("Name", "name").maybe(limit.map(|own| v.rule_name(&own.name))).required())
        (v.field("Source", "source").maybe(limit.map(|own| &own.source)).hint("The standard or permit").required())
        h2 { (v.t("Terms")) }
        (v.field("Quantity", "quantity").quantities(&v.quantities().await?, limit.map(|own| &own.quantity)).required())
        (v.field("Value", "value").number(limit.map(|own| own.value)).required())
        (v.field("Unit", "unit").units(Some(limit.map_or(model::Unit::Ppm, |own| own.unit))).hint("None"))
        (v.field("Statistic", "statistic").select(statistics).value(crate::parts::text::name_of(limit.map(|own| own.statistic))).required())
        (v.field("Period", "period").maybe(limit.map(|own| &own.period)).hint("Such as 30m, 1h, 1d or 1y").required())
        h2 { (v.t("Details")) }
        (v.field("Rolls on by", "rolling_step").maybe(limit.and_then(|own| own.rolling_step.as_ref())).hint("It follows the clock"))
        (v.field("Coverage needed, 0 to 1", "completeness").number(Some(limit.map_or(0.75, |own| own.completeness))))
        (v.field("Reference temperature, °C", "reference_temperature").number(limit.and_then(|own| own.reference_temperature)).hint("The site's"))
        (v.field("Not yet confirmed", "unconfirmed").maybe(limit.and_then(|own| own.unconfirmed.as_ref())))
        (v.field("Exactly at the limit meets it", "equal_passes").check(limit.is_none_or(|own| own.equal_passes)))
        div.tools.wide { button { (v.t("Save")) } }
    };
    let tools = html! { @if own.is_some() { (v.form("DELETE", &address).asking("Remove this limit?").then("/limits").button("Remove")) } };
    let page = Page::new(&v, own.map_or(v.t("Add a limit"), |own| &own.limit.name))
        .under("/limits")
        .tools(tools);
    Ok(page
        .render(
            v.form("PUT", &address)
                .with(serde_json::json!({"unit": ""}))
                .then("/limits")
                .around("card fields", fields),
        )
        .await)
}
