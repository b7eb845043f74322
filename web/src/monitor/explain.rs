//! What lies behind one number.

use app::{Explanation, Permission};
use maud::{Markup, html};
use model::{Flag, Quantity, Unit};
use query::Selection;

use crate::{
    parts::{
        layout::{Page, PageResult},
        list::tile,
        period::{Period, bounds},
        text::{amount, number, percent},
    },
    quality::overlay_table,
    view::{View, address},
};

fn flag_named<'a>(v: &'a View, name: &str) -> &'a str {
    Flag::ALL.into_iter().find(|own| own.name() == name).map_or("", |own| v.flag(own))
}

fn steps(v: &View, found: &Explanation, unit: Unit) -> Markup {
    html! {
        ul.card.prose {
            li { (v.said(&found.method)) }
            @for own in &found.left_out { li { (v.f("Left out: {}, flagged “{}”.", &[&own.count, &flag_named(v, own.flag)])) } }
            @for own in &found.conversions { li {
                (v.f("Converted from {} to {}: × {}, + {}.", &[&own.from_unit, &unit.symbol(), &number(own.factor), &number(own.shift)]))
                @if let Some((mass, celsius)) = own.molar_mass.zip(own.reference_temperature) { " " (v.f("Molar mass {} g/mol, at {} °C.", &[&mass, &celsius])) }
            } }
            @for own in &found.devices { li { (v.t("Device")) ": " a href=(address("/device", [("name", &own.device)])) { (own.device) } } }
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let (station, quantity): (_, Quantity) =
        (v.app.station(&v.caller, &v.needed("station")?)?, v.needed("quantity")?);
    let (stations, period) = (vec![station.id.clone()], Period::of(&v, "1h", None)?.range);
    let mut selection = Selection {
        stations,
        quantities: vec![quantity.clone()],
        period: period.clone(),
        unit: v.one("unit")?,
        ..v.app.select_all()
    };
    if let Some(celsius) = v.one("reference_temperature")? {
        selection.reference_temperature = app::Site::check_reference_temperature(celsius)?;
    }
    let found = v.app.explain(&v.caller, selection).await?;
    let (unit, (readings, paging)) =
        (found.unit.parse().unwrap_or(Unit::None), v.paged(&found.readings));
    let rows = readings.iter().map(|own| html! {
        tr.faded[!own.counts] {
            td.when { (v.clock(own.time, "%-d %b %Y, %H:%M:%S", "%Y-%m-%d %H:%M:%S")) }
            td.number { (own.raw.map_or("–".into(), |raw| raw.to_string())) " " (own.raw_unit.parse().map_or("", Unit::symbol)) }
            td.number { (amount(own.value, unit)) }
            td.when { (flag_named(&v, own.flag)) @if own.calibrated_by.is_some() { " · " (v.t("Calibrated")) } }
        }
    });
    let series = || {
        [("station", station.id.to_string()), ("quantity", quantity.to_string())]
            .into_iter()
            .chain(bounds(&period))
    };
    let tools = html! {
        a.button href=(address("/", [("gas", quantity.to_string()), ("at", (period.end - 1).to_string())])) { (v.t("The site at that time")) }
        @if v.may(Permission::Validate) { a.button href=(address("/correct", series())) { (v.t("Invalidate…")) } }
    };
    let content = html! {
        p { (v.station_link(station.id.as_str())) " · " (v.between(found.from, found.to)) }
        div.values.wide {
            (tile(v.t("Mean"), amount(found.mean, unit), ""))
            (tile(v.t("Minimum"), amount(found.min, unit), ""))
            (tile(v.t("Maximum"), amount(found.max, unit), ""))
            (tile(v.t("Readings that count"), found.count, ""))
            (tile(v.t("Coverage"), percent(found.completeness.coverage), ""))
        }
        h2.strong { (v.t("How it was worked out")) }
        (steps(&v, &found, unit))
        @if !found.overlays.is_empty() { h2.strong { (v.t("Corrections")) } (overlay_table(&v, &found.overlays)) }
        h2.strong { (v.t("Readings")) }
        (v.table(&["Time", "#As sent", "#As shown", "Flag"], rows, "There are no readings in this period."))
        (paging)
        @if found.unlisted > 0 { p.muted { (v.f("and {} more", &[&found.unlisted])) } }
    };
    let title = v.f("{} at {}, explained", &[&v.label(&quantity), &station.name()]);
    Ok(Page::new(&v, &title).under("/explore").tools(tools).render(content).await)
}
