//! The zones' capacity, the sources' quotas, and what a cut would do.

use app::{Cut, Permission, QuotaQuestion, Quotas, Source, Standing, Study};
use maud::{Markup, html};

use super::{
    plot::gauge,
    wording::{
        assumptions, chosen_gas, estimate, gas_tabs, print_button, rough, standing, verdict,
        weighable_gases, year_tabs,
    },
};
use crate::{
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge},
        text::{NOTHING, number, percent},
    },
    view::{View, address},
};

const LISTED_STATIONS: usize = 10;

fn editable(v: &View, path: &str, id: &str, name: &str) -> Markup {
    html! { @if v.may(Permission::SetLimits) { a href=(address(path, [("id", id)])) { (name) } } @else { (name) } }
}

fn tonnes(own: Option<f64>) -> String {
    own.map_or(NOTHING.into(), |own| format!("{} t", rough(own, 3)))
}

fn zones(v: &View, found: &Quotas) -> Markup {
    let most = found
        .capacity
        .zones
        .iter()
        .filter_map(|own| own.tonnes)
        .map(|own| own.high)
        .fold(0.0, f64::max);
    let rows = found.capacity.zones.iter().map(|own| html! {
        tr {
            td.lead { (editable(v, "/zone", &own.id, &own.zone.name)) }
            td.number data-label=(v.t("Area")) { (number(own.zone.area)) " km²" }
            td.number data-label=(v.t("Assumed annual limit")) { (own.annual_limit.map_or(NOTHING.into(), |own| format!("{} mg/m³", number(own)))) }
            td.number data-label=(v.t("Background")) { (estimate(v, own.background, "mg/m³")) br; span.muted { (v.f("{} days", &[&own.days.floor()])) } }
            td.number data-label=(v.t("A value")) {
                (estimate(v, own.coefficient, ""))
                @if let Some(speed) = own.wind_speed.filter(|_| own.zone.coefficient.is_none()) { br; span.muted { (rough(speed, 2)) " m/s × " (own.zone.mixing_height) " m" } }
            }
            @match &own.cannot_tell {
                Some(cause) => td.muted colspan="2" { (v.t("Cannot tell.")) " " (v.t(cause)) },
                None => {
                    td.number data-label=(v.t("Capacity for a year")) {
                        b { (estimate(v, own.tonnes, "t")) } br;
                        @if own.tonnes.is_some_and(|own| own.value == 0.0) { (badge(Tone::Bad, v.t("None is left"))) }
                        @else { span.muted { (v.f("{} for low sources", &[&percent(own.zone.low_share)])) } }
                    }
                    td { (gauge(own.tonnes, None, None, most)) }
                },
            }
        }
    });
    v.table(
        &[
            "Zone",
            "#Area",
            "#Assumed annual limit",
            "#Background",
            "#A value",
            "#Capacity for a year",
            "Range",
        ],
        rows,
        "No zones have been entered.",
    )
}

fn sources(v: &View, found: &Quotas) -> Markup {
    let amounts =
        |own: &app::SourceQuota| [own.quota, own.declared, own.year_end.map(|own| own.high)];
    let most = 1.03 * found.sources.iter().flat_map(amounts).flatten().fold(0.0, f64::max);
    let rows = found.sources.iter().map(|own| html! {
        tr {
            td.lead { (editable(v, "/source", &own.id, &own.name)) }
            td.number data-label=(v.t("Quota")) { (tonnes(own.quota)) @if own.permitted > own.quota { br; span.muted { (v.f("Its permit of {} does not fit", &[&tonnes(own.permitted)])) } } }
            td.number data-label=(v.t("Declared")) { @if own.declared_standing == Standing::OffTrack { (badge(Tone::Bad, v.t("Over"))) " " } (tonnes(own.declared)) }
            td.number data-label=(v.t("Estimated so far")) { (estimate(v, own.so_far, "t")) }
            td.number data-label=(v.t("At the year's end")) { (estimate(v, own.year_end, "t")) }
            td { (gauge(own.year_end, own.declared, own.quota, most)) }
            td { (standing(v, own.standing)) }
        }
    });
    html! {
        (v.table(&["Emission source", "#Quota", "#Declared", "#Estimated so far", "#At the year's end", "Range", "State"], rows, "No sources have been entered."))
        p.muted { (v.t("The bar is the estimate's 90% interval, the diamond what was declared, and the upright line the quota. A source that is too faint to tell from the others has no estimate.")) }
    }
}

fn boundary(v: &View, found: &Quotas, cut: &Cut) -> Markup {
    let most =
        1.03 * found.boundary.iter().take(LISTED_STATIONS).map(|own| own.mean).fold(0.0, f64::max);
    let rows = found.boundary.iter().take(LISTED_STATIONS).map(|own| html! {
        tr {
            td.lead { (v.station_link(&own.station)) }
            td.number data-label=(v.t("Mean, mg/m³")) { (rough(own.mean, 2)) " → " b { (rough(own.mean_after, 2)) } }
            td.number { @if own.mean > 0.0 { "−" (percent(1.0 - own.mean_after / own.mean)) } }
            td { (gauge(Some(app::Estimate { value: own.mean_after, low: own.mean_after, high: own.mean }), None, None, most)) }
            td.number data-label=(v.t("Highest hour, mg/m³")) { (rough(own.highest_hour, 2)) " → " b { (rough(own.highest_hour_after, 2)) } }
        }
    });
    let source = found.sources.iter().find(|own| own.id == cut.source).map_or("", |own| &own.name);
    html! {
        h2.strong { (v.f("The boundary in {}, had {} given off {}% less", &[&found.capacity.year, &source, &cut.percent])) }
        (v.table(&["Station", "#Mean, mg/m³", "#Reduction", "Range", "#Highest hour, mg/m³"], rows, "Cannot tell."))
    }
}

pub fn results(v: &View, found: &Quotas) -> Markup {
    html! {
        h2.strong { (v.f("Capacity for {} in {}", &[&v.label(&found.question.quantity), &found.capacity.year])) }
        (zones(v, found))
        h2.strong { (v.t("Quotas and emissions")) }
        @if found.cannot_tell.is_some() && !found.sources.is_empty() { (verdict(v, found.cannot_tell.as_deref(), "")) }
        (sources(v, found))
        @if let Some(cut) = &found.question.cut { (boundary(v, found, cut)) }
        (assumptions(v, found.capacity.assumptions.iter().chain(&found.assumptions)))
    }
}

pub async fn page(v: View) -> PageResult {
    let (all, year, known) =
        (weighable_gases(&v).await?, v.one("year")?, v.app.entries::<Source>(&v.caller)?);
    let (quantity, percent) = (chosen_gas(&v, &all)?, v.one("cut_percent")?.unwrap_or(50.0));
    let fields = html! {
        (v.field("Try a cut at", "cut_source").select(known.iter().map(|own| (&own.id, &own.entry.name))).value(v.text("cut_source")).hint("No source"))
        (v.field("By percent", "cut_percent").number(Some(percent)))
    };
    let cut = v.one("cut_source")?.map(|source| Cut { source, percent });
    let content = html! {
        div.spread {
            div.tools { (gas_tabs(&v, &all, &quantity)) (year_tabs(&v, year)) }
            @if !known.is_empty() { (v.filter(&["quantity", "year"], fields, "Show")) }
        }
        (super::study(&v, Study::Quotas(QuotaQuestion { quantity, year, cut })).await)
        @if v.app.needs_job(&Study::Quotas(QuotaQuestion { quantity: all[0].clone(), year, cut: None })) {
            p.tools { @for own in &known { span.chip { (editable(&v, "/source", &own.id, &own.entry.name)) } } }
        }
    };
    let tools = html! {
        @if v.may(Permission::SetLimits) { a.button href="/zone" { (v.t("Add a zone")) } a.button href="/source" { (v.t("Add a source")) } }
        (print_button(&v))
    };
    let about = v.t("What the air can take, and each source's share. All tonnages are estimates.");
    Ok(Page::new(&v, v.t("Capacity and quotas")).about(about).tools(tools).render(content).await)
}
