//! The site's settings, its plan and its public page.

use app::{Permission, Settings};
use maud::{Markup, html};

use crate::{
    parts::layout::{Page, PageResult},
    view::View,
};

fn settings(v: &View) -> Markup {
    let Settings { site, alarms, .. } = &*v.settings;
    let fields = html! {
        (v.field("Site name", "site.name").value(&site.name).required())
        (v.field("Time zone", "site.time_zone").value(&site.time_zone).suggest("zones").required())
        (v.field("Reference temperature, °C", "site.reference_temperature").number(Some(site.reference_temperature)).required())
        (v.field("Days between calibrations", "site.calibration_days").number(Some(site.calibration_days)).required())
        h2 { (v.t("Alarms are one incident if they begin within")) }
        (v.field("Metres", "alarms.incident_metres").number(Some(alarms.incident_metres)).required())
        (v.field("Minutes", "alarms.incident_minutes").number(Some(alarms.incident_minutes)).required())
        div.tools.wide { button data-only-changes { (v.t("Save")) } }
    };
    html! {
        (v.form("PATCH", "/api/v1/settings").then("/site").around("card fields", fields))
        (v.zone_suggestions())
    }
}

fn plan(v: &View) -> PageResult {
    let (plan, stations) = (v.app.site_plan(&v.caller)?, v.app.stations(&v.caller)?);
    let (latitudes, longitudes) = (
        stations.iter().filter_map(|own| own.details.latitude),
        stations.iter().filter_map(|own| own.details.longitude),
    );
    let edges = plan.as_ref().map(|own| own.edges);
    let edge = |label, name, own: Option<f64>, usual| {
        v.field(label, name).number(own.or(usual)).required()
    };
    let fields = html! {
        (v.field("Picture: PNG, JPEG or SVG", "_file").kind("file"))
        (edge("Latitude of its top", "north", edges.map(|own| own.north), latitudes.clone().reduce(f64::max)))
        (edge("Latitude of its foot", "south", edges.map(|own| own.south), latitudes.reduce(f64::min)))
        (edge("Longitude of its left", "west", edges.map(|own| own.west), longitudes.clone().reduce(f64::min)))
        (edge("Longitude of its right", "east", edges.map(|own| own.east), longitudes.reduce(f64::max)))
        div.tools.wide { button { (v.t("Save the plan")) } span.muted { (v.t("It lies under the map, with north at the top. It may have 4 MiB.")) } }
    };
    Ok(html! {
        div.spread { h2.strong { (v.t("Site plan")) } @if plan.is_some() { (v.form("DELETE", "/api/v1/site-plan").asking("Remove the site plan?").button("Remove")) } }
        (v.form("PUT", "/api/v1/site-plan").then("/").around("card fields", fields))
    })
}

async fn public_page(v: &View) -> PageResult {
    let (page, mut quantities, limits) =
        (v.app.public_page(&v.caller)?, v.quantities().await?, v.app.limits(&v.caller)?);
    quantities.extend(Vec::from_iter(
        page.quantities.iter().filter(|own| !quantities.contains(own)).cloned(),
    ));
    let fields = html! {
        div.wide { (v.field("Anyone may see it, without signing in", "enabled").check(page.enabled)) }
        (v.field("Title", "title").maybe(page.title.as_ref()).hint(&v.settings.site.name))
        (v.field("Unit", "unit").units(page.unit).hint("As sent"))
        (v.field("Stations", "stations").stations(&page.stations))
        (v.field("Quantities", "quantities").ticks(quantities.iter().map(|own| (own.name(), v.label(own))), &page.quantities))
        (v.field("Limits to compare with", "limits").chips(&page.limits).suggest("limits"))
        (v.field("A notice, such as whom to call about a smell", "notice").area(3).maybe(page.notice.as_ref()))
        div.tools.wide { button { (v.t("Save the public page")) } }
    };
    Ok(html! {
        div.spread { h2.strong { (v.t("Public page")) } @if page.enabled { a href="/public" { (v.origin) "/public" } } }
        (v.form("PUT", "/api/v1/public-page").around("card fields", fields)) (v.station_suggestions())
        datalist #limits { @for own in &limits { option value=(own.id) { (v.rule_name(&own.limit.name)) } } }
    })
}

pub async fn page(v: View) -> PageResult {
    v.caller.require(Permission::Equip)?;
    let is_administrator = v.may(Permission::Administer);
    let content = html! { @if is_administrator { (settings(&v)) } (plan(&v)?) @if is_administrator { (public_page(&v).await?) } };
    let tools = html! { @if is_administrator { a.button href="/retention" { (v.t("Retention")) } a.button href="/api/v1/backup" download { (v.t("Download a backup")) } } };
    Ok(Page::new(&v, v.t("Site")).tools(tools).render(content).await)
}
