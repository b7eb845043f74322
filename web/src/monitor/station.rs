//! One station: its live values, a chart for each quantity, its neighbours and its devices.

use app::{Permission, Station, Status};
use maud::{Markup, html};
use model::{
    Millis, Quantity,
    time::{DAY, SECOND},
};
use query::Selection;

use crate::{
    alarming::{severity_badge, title},
    chart::{self, Chart, history, remarks::Remarks},
    parts::{
        layout::{Page, PageResult},
        period::{Period, bounds},
        status::figure,
        text::{NOTHING, station_address},
    },
    quality::overlay_table,
    view::{View, address},
};

const NEIGHBOURS: usize = 5;
/// Directions have no summaries, and months of them are only a cloud of dots.
const LONGEST_WITH_DIRECTIONS: Millis = 35 * DAY;
const SHOWN_OVERLAYS: usize = 10;

/// The nearest stations, with what they read now.
pub async fn neighbours(v: &View, station: &Station, quantities: &[Quantity]) -> PageResult {
    let all = v.app.stations(&v.caller)?;
    let others = all.iter().filter(|own| own.id != station.id);
    let mut near = Vec::from_iter(others.filter_map(|own| Some((station.metres_to(own)?, own))));
    near.sort_by(|a, b| a.0.total_cmp(&b.0));
    near.truncate(NEIGHBOURS);
    let stations = Vec::from_iter(near.iter().map(|own| own.1.id.clone()));
    let selection = Selection {
        stations: stations.clone(),
        quantities: quantities.into(),
        ..v.app.select_all()
    };
    let statuses =
        if near.is_empty() { Vec::new() } else { v.app.statuses(&v.caller, selection).await? };
    let rows = near.iter().map(|(metres, own)| html! {
        tr {
            td.when { a href=(station_address(&own.id)) { (own.name()) } }
            td.when.muted { (format!("{metres:.0} m")) " · " (v.compass(station.bearing_to(own).unwrap_or(0.0))) }
            @for quantity in quantities {
                @let status = statuses.iter().find(|found| found.series.station == own.id && found.series.quantity == *quantity);
                td.number { @match (v.trouble(status), status) { (None, Some(status)) => (figure(status)), (trouble, _) => span.muted { (trouble.unwrap_or(NOTHING)) } } }
            }
        }
    });
    let labels = Vec::from_iter(quantities.iter().map(|own| format!("#{}", v.label(own))));
    let headings =
        Vec::from_iter(["Station", "Away"].into_iter().chain(labels.iter().map(|own| &**own)));
    let compared = [&station.id].into_iter().chain(&stations).map(|own| ("station", own.as_str()));
    let compared = compared.chain(quantities.iter().map(|own| ("quantity", own.name())));
    Ok(html! {
        div.spread { h2.strong { (v.t("Neighbours")) } @if !near.is_empty() { a href=(address("/explore", compared)) { (v.t("Compare")) } } }
        (v.table(&headings, rows, "It needs a position, and so do the others."))
    })
}

fn devices(v: &View, station: &Station) -> PageResult {
    let stays = v.app.stays_at(&v.caller, &station.id)?;
    let rows = stays.iter().rev().map(|own| html! {
        tr {
            td { a href=(address("/device", [("name", &own.device)])) { (own.device) } }
            td.when { (v.time_or(own.from, "The first reading")) } td.when { (v.time_or(own.to, "Still there")) }
        }
    });
    Ok(html! {
        div.spread {
            h2.strong { (v.t("Devices")) }
            @if v.may(Permission::Equip) { a href=(address("/install", [("station", &station.id)])) { (v.t("Install or swap")) } }
        }
        (v.table(&["Device", "From", "To"], rows, "No device is on record here."))
    })
}

async fn charts(v: &View, station: &Station, statuses: &[Status], period: &Period) -> PageResult {
    let is_drawn = |own: &&Status| {
        own.series.quantity != Quantity::WIND_DIRECTION
            || period.length() <= LONGEST_WITH_DIRECTIONS
    };
    let series = Vec::from_iter(statuses.iter().filter(is_drawn).map(|own| &own.series));
    let (stations, quantities) =
        (vec![station.id.clone()], series.iter().map(|own| own.quantity.clone()).collect());
    let selection =
        Selection { stations, quantities, period: period.range.clone(), ..v.app.select_all() };
    let lines = history::lines(v, selection.clone(), None).await?;
    let remarks = Remarks::of(v, station, &series, selection).await?;
    let download = [("station", station.id.to_string())].into_iter().chain(bounds(&period.range));
    Ok(html! {
        div.spread { (period.controls(v)) a href=(address("/api/v1/export", download)) download { (v.t("Download CSV")) } }
        div.charts { @for (series, remarks) in series.into_iter().zip(remarks) {
            @let lines = lines.iter().filter(|own| own.series.quantity == series.quantity).collect();
            (Chart { v, quantity: &series.quantity, unit: series.unit, period: period.range.clone(), lines, remarks }.render())
        } }
    })
}

async fn standing(v: &View, station: &Station) -> Markup {
    let is_here = |own: &&app::Incident| {
        own.alarms.iter().any(|own| own.alarm.stations().any(|id| *id == station.id))
    };
    let incidents = v.open_incidents().await.unwrap_or_default();
    html! {
        @for own in incidents.iter().filter(is_here) {
            a.card.row href={ "/incident?id=" (own.id) } {
                (severity_badge(v, own.severity, own.state)) span.name { (title(v, own)) } span.muted { (v.word(own.state)) }
            }
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let station = v.app.station(&v.caller, &v.needed("id")?)?;
    let selection = Selection { stations: vec![station.id.clone()], ..v.app.select_all() };
    let statuses = v.app.statuses(&v.caller, selection.clone()).await?;
    let period = Period::of(&v, "1d", statuses.iter().map(|own| own.newest.time).max())?;
    let measured = statuses.iter().map(|own| own.series.quantity.clone());
    let gases = Vec::from_iter(
        measured
            .filter(|own| own.default_unit().is_concentration() || *own == Quantity::LEL)
            .take(4),
    );
    let content = html! {
        div.stack #values data-live {
            (standing(&v, &station).await)
            div.values { @for status in &statuses { (v.value_card(status)) } }
            @if statuses.is_empty() { p.card.empty { (v.t("This station has sent no readings yet.")) } }
        }
        @if v.wants_slow_parts() {
            div.stack #history data-live data-every=[period.is_live.then(|| (period.length() / 1440 / SECOND).max(5))] {
                @if !statuses.is_empty() { (charts(&v, &station, &statuses, &period).await?) }
            }
            (chart::guide(&v))
        }
        div.columns.two {
            section.stack #neighbours data-live { (neighbours(&v, &station, &gases).await?) }
            @if !v.is_refresh() { section.stack { (devices(&v, &station)?) } }
        }
        @if !v.is_refresh() {
            @let overlays = v.app.overlays(&v.caller, selection, None, None)?;
            div.spread { h2.strong { (v.t("Corrections")) } a href=(address("/corrections", [("station", &station.id)])) { (v.t("See all")) } }
            (overlay_table(&v, &overlays[..overlays.len().min(SHOWN_OVERLAYS)]))
        }
    };
    let link = |permission, path: &str, key: &str, name: &str| {
        html! {
            @if v.may(permission) { a.button href=(address(path, [(key, &station.id)])) { (v.t(name)) } }
        }
    };
    let tools = html! {
        (link(Permission::Maintain, "/visit", "id", "Maintenance"))
        (link(Permission::Calibrate, "/calibrate", "station", "Calibrate"))
        (link(Permission::Read, "/incidents", "station", "Incidents"))
        (link(Permission::Read, "/roses", "station", "Roses"))
        (link(Permission::Read, "/forecast", "station", "Forecast"))
        (link(Permission::Equip, "/station/edit", "id", "Edit"))
    };
    let position = station
        .details
        .latitude
        .zip(station.details.longitude)
        .map(|(north, east)| format!("{north:.5}, {east:.5}"));
    let facts = [station.id.to_string()]
        .into_iter()
        .chain(station.details.groups.iter().cloned())
        .chain(position);
    let about = String::from_iter(facts.map(|own| own + " · "));
    Ok(Page::new(&v, station.name())
        .about(&about)
        .under("/stations")
        .tools(tools)
        .live()
        .render(content)
        .await)
}
