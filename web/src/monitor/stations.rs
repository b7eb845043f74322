//! Every station, with its gases.

use std::collections::HashMap;

use app::{Health, Permission, Station};
use maud::html;
use model::Quantity;
use query::Selection;

use crate::{
    parts::{
        layout::{Page, PageResult},
        status::{figure, icon},
        text::{NOTHING, station_address},
    },
    view::View,
};

const MOST_COLUMNS: usize = 4;

/// Those whose id, name or group holds the text of the parameter `find`.
pub fn matching(v: &View) -> app::Result<Vec<Station>> {
    let (mut stations, wanted) = (v.app.stations(&v.caller)?, v.text("find").trim().to_lowercase());
    stations.retain(|own| {
        let mut texts = [own.id.as_str(), own.name()]
            .into_iter()
            .chain(own.details.groups.iter().map(|own| &**own));
        wanted.is_empty() || texts.any(|own| own.to_lowercase().contains(&wanted))
    });
    Ok(stations)
}

pub async fn page(v: View) -> PageResult {
    let (all, mut quantities) = (matching(&v)?, v.quantities().await?);
    let (stations, paging) = v.paged(&all);
    quantities.sort_by_key(|own| !Quantity::GASES.contains(own));
    quantities.truncate(MOST_COLUMNS);
    let selection = Selection {
        stations: stations.iter().map(|own| own.id.clone()).collect(),
        quantities: quantities.clone(),
        ..v.app.select_all()
    };
    let statuses =
        if stations.is_empty() { Vec::new() } else { v.app.statuses(&v.caller, selection).await? };
    let statuses: HashMap<_, _> =
        statuses.iter().map(|own| ((&own.series.station, &own.series.quantity), own)).collect();
    let rows = stations.iter().map(|station| {
        let own = Vec::from_iter(quantities.iter().map(|quantity| statuses.get(&(&station.id, quantity)).copied()));
        html! {
            tr {
                td.lead { a href=(station_address(&station.id)) { (station.name()) } }
                @for (status, quantity) in own.iter().zip(&quantities) {
                    td.number data-label=(v.label(quantity)) { @match status {
                        Some(status) => span.reading {
                            @if status.health != Health::Level(0) { (icon(status.health)) }
                            @match v.trouble(Some(status)) { Some(trouble) => span.muted { (trouble) " (" (figure(status)) ")" }, None => span { (figure(status)) } }
                        },
                        None => (NOTHING),
                    } }
                }
                td.age.muted { @match own.iter().flatten().map(|own| own.newest.time).max() { Some(time) => (v.ago(time)), None => (v.t("No readings")) } }
                td.desk-only.muted { (station.details.groups.join(", ")) }
            }
        }
    });
    let labels = Vec::from_iter(quantities.iter().map(|own| format!("#{}", v.label(own))));
    let headings = [
        &["Station"][..],
        &Vec::from_iter(labels.iter().map(|own| &**own)),
        &["Last reading", "Groups"],
    ]
    .concat();
    let tools = html! {
        @if v.may(Permission::Equip) { a.button href="/station/edit" { (v.t("Add a station")) } }
        a.button.desk-only href=(crate::view::address("/labels", [("find", v.text("find"))])) { (v.t("QR labels")) }
    };
    let content = html! {
        (v.filter(&[], html! { (v.field("Name, id or group", "find").kind("search").value(v.text("find"))) }, "Find"))
        div.stack.station-list #station-list data-live { (v.table(&headings, rows, "No station matches.")) (paging) }
    };
    Ok(Page::new(&v, v.t("Stations")).tools(tools).live().render(content).await)
}
