//! The devices, and where each has been.

use app::{Device, Permission};
use maud::{Markup, html};
use model::Quantity;
use protocols::Profile;
use serde_json::json;

use crate::{
    parts::layout::{Page, PageResult},
    view::{View, address, api},
};

pub async fn list(v: View) -> PageResult {
    let (mut all, wanted) = (v.app.devices(&v.caller)?, v.text("find").to_lowercase());
    all.retain(|own| {
        format!("{} {}", own.name, own.model.as_deref().unwrap_or_default())
            .to_lowercase()
            .contains(&wanted)
    });
    let (devices, paging) = v.paged(&all);
    let rows = devices.iter().map(|own| {
        let now = own.installs.iter().find(|own| own.period().contains(&model::time::now()));
        html! {
            tr {
                td.lead { a href=(address("/device", [("name", &own.name)])) { (own.name) } }
                td { (own.model.as_deref().unwrap_or_default()) }
                td { (Vec::from_iter(own.sensors.keys().map(|own| v.label(own))).join(", ")) }
                td.when { @match now { Some(own) => (v.station_link(own.station.as_str())), None => span.muted { (v.t("Out of service")) } } }
                td.when { @if let Some(from) = now.and_then(|own| own.from) { (v.date(from.0)) } }
            }
        }
    });
    let content = html! {
        (v.filter(&[], html! { (v.field("Serial number or model", "find").kind("search").value(v.text("find"))) }, "Find"))
        div.stacked { (v.table(&["Device", "Model", "Measures", "Station", "Since"], rows, "No device is on record.")) } (paging)
    };
    let tools = html! { @if v.may(Permission::Equip) { a.button href="/install" { (v.t("Install or swap")) } } };
    Ok(Page::new(&v, v.t("Devices"))
        .about(v.t("A station is a place. Devices come and go."))
        .tools(tools)
        .render(content)
        .await)
}

fn details(v: &View, device: &Device) -> Markup {
    let mut quantities = Vec::from_iter(device.sensors.keys().cloned());
    quantities.extend(Quantity::GASES.into_iter().filter(|own| !device.sensors.contains_key(own)));
    // A dot would split the name of a field, so such a sensor is sent back as it is.
    let is_edited = |own: &Quantity| !own.name().contains('.');
    let kept = device.sensors.iter().map(|(name, own)| {
        (name.to_string(), if is_edited(name) { json!({}) } else { json!(own) })
    });
    let fields = html! {
        (v.field("Model", "model").maybe(device.model.as_ref()))
        (v.field("Days between calibrations", "calibration_days").number(device.calibration_days).hint("The site's"))
        (v.field("Fill in from a profile", "profile").select(Profile::built_in_names().map(|own| (own, own))).hint("None"))
        @for quantity in quantities.iter().filter(|own| is_edited(own)) {
            @let (sensor, name) = (device.sensors.get(quantity), |field: &str| format!("sensors.{quantity}.{field}"));
            fieldset.fields.wide data-when="profile=" {
                legend { (v.label(quantity)) }
                (v.field("Unit", name("unit")).units(sensor.and_then(|own| own.unit)))
                (v.field("Resolution", name("resolution")).number(sensor.and_then(|own| own.resolution)))
                (v.field("Detection limit", name("detection_limit")).number(sensor.and_then(|own| own.detection_limit)))
            }
        }
        div.tools.wide { button { (v.t("Save")) } }
    };
    let form = v
        .form("PUT", api(&[&"devices", &device.name]))
        .with(json!({"sensors": serde_json::Map::from_iter(kept)}));
    html! { h2.strong { (v.t("Details")) } (form.around("card fields", fields)) }
}

pub async fn page(v: View) -> PageResult {
    let (device, may_change) =
        (v.app.device(&v.caller, &v.needed("name")?)?, v.may(Permission::Equip));
    let (itself, name) = (api(&[&"devices", &device.name]), || [("device", &device.name)]);
    let rows = device.installs.iter().enumerate().rev().map(|(at, own)| {
        let mut installs = device.installs.clone();
        installs.remove(at);
        let without = json!({"model": device.model, "sensors": device.sensors, "calibration_days": device.calibration_days, "installs": installs});
        html! {
            tr {
                td { (v.station_link(own.station.as_str())) }
                td.when { (v.time_or(own.from.map(|own| own.0), "The first reading")) } td.when { (v.time_or(own.to.map(|own| own.0), "Still there")) }
                td { @if may_change { (v.form("PUT", &itself).with(without).asking("Remove this entry? Its readings will move.").button("Remove")) } }
            }
        }
    });
    let take_out = v
        .form("POST", "/api/v1/installs")
        .with(json!({"installs": [{"device": device.name, "station": null}]}));
    let tools = html! {
        @if v.may(Permission::Calibrate) { a.button href=(address("/calibrate", name())) { (v.t("Calibrate")) } }
        @if may_change {
            a.button href=(address("/install", name())) { (v.t("Move")) }
            @if device.installs.iter().any(|own| own.to.is_none()) { (take_out.button("Take out of service")) }
            (v.form("DELETE", &itself).asking("Remove this device and its whole history?").then("/devices").button("Remove"))
        }
    };
    let content = html! {
        h2.strong { (v.t("Where it has been")) }
        (v.table(&["Station", "From", "To", "Action"], rows, "It has never been installed."))
        @if may_change { (details(&v, &device)) }
    };
    let page =
        Page::new(&v, device.name.as_str()).about(device.model.as_deref().unwrap_or_default());
    Ok(page.under("/devices").tools(tools).render(content).await)
}
