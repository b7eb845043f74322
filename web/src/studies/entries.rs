//! The forms for a source, a zone and a target.

use std::collections::{BTreeMap, BTreeSet};

use app::{ControlZone, Entry, Source, Target, TargetKind};
use maud::{Markup, html};
use model::Quantity;

use super::wording::{this_year, weighable_gases};
use crate::{
    parts::{
        layout::{Page, PageResult},
        text::name_of,
    },
    view::{View, api},
};

/// The one that the address names, if any.
fn chosen<T: Entry>(v: &View) -> PageResult<Option<T>> {
    v.caller.require(T::TO_CHANGE)?;
    Ok(v.one::<String>("id")?.map(|id| v.app.entry(&v.caller, &id)).transpose()?)
}

async fn editor<T: Entry>(v: &View, title: &str, list: &str, fields: Markup) -> PageResult {
    let id = v.one::<String>("id")?;
    let address = api(&[
        &format!("{}s", T::KIND),
        &id.clone().unwrap_or(format!("{}-{}", T::KIND, model::time::now())),
    ]);
    let tools = html! { @if id.is_some() { (v.form("DELETE", &address).asking("Remove it?").then(list).button("Remove")) } };
    let form = v
        .form("PUT", &address)
        .then(list)
        .around("card fields", html! { (fields) div.tools.wide { button { (v.t("Save")) } } });
    Ok(Page::new(v, title)
        .under(list)
        .tools(tools)
        .render(html! { (form) (v.station_suggestions()) })
        .await)
}

/// A box for each gas that the site measures, or that has an amount.
fn by_gas(
    v: &View,
    field: &str,
    gases: &[Quantity],
    amounts: Option<&BTreeMap<Quantity, f64>>,
) -> Markup {
    let all = BTreeSet::from_iter(gases.iter().chain(amounts.into_iter().flat_map(BTreeMap::keys)));
    html! { @for gas in all { (v.field(gas.label(), format!("{field}.{gas}")).number(amounts.and_then(|own| own.get(gas)))) } }
}

pub async fn source(v: View) -> PageResult {
    let (own, gases) = (chosen::<Source>(&v)?, weighable_gases(&v).await?);
    let (own, zones) = (own.as_ref(), v.app.entries::<ControlZone>(&v.caller)?);
    let declared = own.map_or(&[][..], |own| &own.declared);
    let years = BTreeSet::from_iter(
        declared.iter().map(|own| own.year).chain([this_year(&v) - 1, this_year(&v)]),
    );
    let fields = html! {
        (v.field("Name", "name").maybe(own.map(|own| &own.name)).required())
        (v.field("Latitude", "latitude").number(own.map(|own| own.latitude)).required())
        (v.field("Longitude", "longitude").number(own.map(|own| own.longitude)).required())
        (v.field("Height, m", "height").number(own.map(|own| own.height)).hint("With a hot plume's rise").required())
        (v.field("Width, m", "width").number(own.map(|own| own.width)).hint("Of a pond or a yard"))
        (v.field("Zone", "zone").select(zones.iter().map(|own| (&own.id, &own.entry.name))).maybe(own.and_then(|own| own.zone.as_ref())).hint("None"))
        (v.field("It stands among buildings", "among_buildings").check(own.is_some_and(|own| own.among_buildings)))
        @for (at, year) in years.iter().rev().enumerate() {
            h2 { (v.f("Declared for {}, in tonnes", &[year])) }
            input type="number" hidden name={ "declared." (at) ".year" } value=(year);
            (by_gas(&v, &format!("declared.{at}.tonnes"), &gases, declared.iter().find(|own| own.year == *year).map(|own| &own.tonnes)))
        }
        h2 { (v.t("Quotas that a permit fixes, in tonnes a year")) }
        (by_gas(&v, "quotas", &gases, own.map(|own| &own.quotas)))
    };
    editor::<Source>(&v, own.map_or(v.t("Add a source"), |own| &own.name), "/quotas", fields).await
}

pub async fn zone(v: View) -> PageResult {
    let (own, gases) = (chosen::<ControlZone>(&v)?, weighable_gases(&v).await?);
    let own = own.as_ref();
    let fields = html! {
        (v.field("Name", "name").maybe(own.map(|own| &own.name)).required())
        (v.field("Area, km²", "area").number(own.map(|own| own.area)).required())
        (v.field("Background from the group", "group").suggest("groups").maybe(own.and_then(|own| own.group.as_ref())).hint("All stations"))
        h2 { (v.t("Annual limits, in mg/m³. Where there is none, a sixth of the hourly limit is usual.")) }
        (by_gas(&v, "annual_limits", &gases, own.map(|own| &own.annual_limits)))
        h2 { (v.t("Details")) }
        (v.field("A value", "coefficient").number(own.and_then(|own| own.coefficient)).hint("From the site's wind"))
        (v.field("Mixing height, m", "mixing_height").number(own.map(|own| own.mixing_height)).hint("500"))
        (v.field("Low sources' share, 0 to 1", "low_share").number(own.map(|own| own.low_share)).hint("0.25"))
    };
    editor::<ControlZone>(&v, own.map_or(v.t("Add a zone"), |own| &own.name), "/quotas", fields)
        .await
}

pub async fn target(v: View) -> PageResult {
    let (own, sources) = (chosen::<Target>(&v)?, v.app.entries::<Source>(&v.caller)?);
    let (own, of_stations) = (own.as_ref(), "kind=mean exceedance_hours data_capture");
    let kinds = [
        (TargetKind::Mean, "The year's mean, at most"),
        (TargetKind::ExceedanceHours, "Hours above a level, at most"),
        (TargetKind::Emissions, "Tonnes given off, at most"),
        (TargetKind::DataCapture, "Percent of data captured, at least"),
    ];

    let fields = html! {
        (v.field("Name", "name").maybe(own.map(|own| &own.name)).required())
        (v.field("Kind", "kind").select(kinds.map(|(own, name)| (name_of(own), v.t(name)))).maybe(own.map(|own| name_of(own.kind))).required())
        (v.field("Quantity", "quantity").quantities(&v.quantities().await?, Some(own.map_or(&Quantity::H2S, |own| &own.quantity))).required())
        (v.field("Goal", "goal").number(own.map(|own| own.goal)).required())
        (v.field("Level", "level").number(own.and_then(|own| own.level)).when("kind=exceedance_hours"))
        (v.field("Unit", "unit").units(Some(own.map_or(model::Unit::Ppm, Target::unit))).hint("The default").when("kind=mean exceedance_hours"))
        (v.field("Year", "year").number(own.and_then(|own| own.year)).hint("Every year"))
        (v.field("Stations", "stations").stations(own.into_iter().flat_map(|own| &own.stations)).hint("All stations").when(of_stations))
        (v.field("Groups", "groups").chips(own.into_iter().flat_map(|own| &own.groups)).suggest("groups").when(of_stations))
        (v.field("Sources, if not all", "sources").ticks(sources.iter().map(|own| (&own.id, &own.entry.name)), own.into_iter().flat_map(|own| &own.sources)).when("kind=emissions"))
    };
    editor::<Target>(&v, own.map_or(v.t("Add a target"), |own| &own.name), "/targets", fields).await
}
