//! Changing a station, and what is installed at it.

use app::Permission;
use maud::html;
use model::StationId;
use serde_json::json;

use crate::{
    parts::{
        layout::{Page, PageResult},
        text::station_address,
    },
    view::{View, api},
};

pub async fn edit(v: View) -> PageResult {
    v.caller.require(Permission::Equip)?;
    let station = v.one("id")?.map(|id| v.app.station(&v.caller, &id)).transpose()?;
    let details = station.as_ref().map(|own| own.details.clone()).unwrap_or_default();
    let fields = html! {
        @if station.is_none() { (v.field("Id, as its readings name it", "id").required()) }
        (v.field("Name", "name").maybe(details.name.as_ref()))
        (v.field("Latitude", "latitude").number(details.latitude)) (v.field("Longitude", "longitude").number(details.longitude))
        (v.field("Inlet height, m", "height").number(details.height))
        (v.field("Reports every, s", "period_seconds").number(details.period_seconds).hint("As it usually does"))
        (v.field("Groups", "groups").chips(&details.groups).suggest("groups"))
        div.tools.wide { button data-new[station.is_none()] { (v.t("Save")) } span.muted { (v.t("The group “boundary” or “fence” marks the site's edge. To add many stations, import a table.")) } }
    };
    let (action, next) = match &station {
        Some(own) => (api(&[&"stations", &own.id]), station_address(&own.id)),
        None => ("/api/v1/stations/{id}".into(), "/stations".into()),
    };
    let kept = json!({"devices": details.devices, "quantity_period_seconds": details.quantity_period_seconds});
    let content = html! { (v.form("PUT", action).with(kept).then(next).around("card fields", fields)) (v.station_suggestions()) };
    Ok(Page::new(&v, station.as_ref().map_or(v.t("Add a station"), |own| own.name()))
        .under("/stations")
        .render(content)
        .await)
}

pub async fn install(v: View) -> PageResult {
    let (station, devices) = (v.one::<StationId>("station")?, v.app.devices(&v.caller)?);
    v.caller.require(Permission::Equip)?;
    let stays =
        station.as_ref().map(|id| v.app.stays_at(&v.caller, id)).transpose()?.unwrap_or_default();
    let present =
        Vec::from_iter(stays.iter().filter(|own| own.to.is_none()).map(|own| &own.device));
    let fields = html! {
        (v.field("Device's serial number", "installs.0.device").suggest("devices").value(v.text("device")).required())
        (v.field("Station", "installs.0.station").station().maybe(station.as_ref()).required())
        (v.field("It replaces", "installs.0.replaces").suggest("devices").maybe(present.first().filter(|_| present.len() == 1)).hint("None"))
        (v.field("From, if not now", "installs.0.from").time(None))
        (v.field("It still sends as", "installs.0.sends_as").hint("Optional"))
        div.tools.wide { button { (v.t("Save")) } span.muted { (v.t("Readings that are already stored move to where the device was at the time.")) } }
    };
    let next = station.as_ref().map_or("/devices".into(), station_address);
    let content = html! {
        (v.form("POST", "/api/v1/installs").then(next).done("Saved. Readings moved: {}", "moved").around("card fields", fields)) (v.station_suggestions())
        datalist #devices { @for own in devices.iter().take(2000) { option value=(own.name) {} } }
    };
    Ok(Page::new(&v, v.t("Install or swap a device")).under("/devices").render(content).await)
}
