//! One incident, with its trend, the wind and the stations around it.

use std::{collections::BTreeSet, ops::Range};

use app::{AlarmRecord, Incident, Wind};
use maud::{Markup, html};
use model::{
    Millis, Unit,
    time::{self, MINUTE},
};
use query::{Selection, Series};

use super::{
    answers::{acknowledge, alarm_table},
    severity_badge, title, worst,
};
use crate::{
    chart::{self, Chart, history, remarks},
    monitor::{neighbours, wind_card},
    parts::{
        layout::{Page, PageResult},
        period::bounds,
        text::amount,
    },
    view::{View, address},
};

const AROUND: Millis = 30 * MINUTE;
const CHARTED_STATIONS: usize = 4;

async fn trend(v: &View, incident: &Incident, period: Range<Millis>) -> PageResult {
    let first = &incident.alarms[0].alarm;
    let Some((id, quantity)) = first.station.as_ref().zip(first.quantity.as_ref()) else {
        return Ok(html! {});
    };
    let mut alike = Vec::from_iter(
        incident.alarms.iter().map(|own| &own.alarm).filter(|own| own.quantity == first.quantity),
    );
    alike.sort_by(|a, b| b.episode.peak.unwrap_or(0.0).total_cmp(&a.episode.peak.unwrap_or(0.0)));
    let mut stations = vec![id.clone()];
    for id in alike.iter().filter_map(|own| own.station.as_ref()) {
        stations.extend(
            (stations.len() < CHARTED_STATIONS && !stations.contains(id)).then(|| id.clone()),
        );
    }
    let selection = Selection {
        stations: stations.clone(),
        quantities: vec![quantity.clone()],
        period: period.clone(),
        unit: first.unit,
        ..v.app.select_all()
    };
    let mut lines = history::lines(v, selection, None).await?;
    lines.sort_by_key(|line| stations.iter().position(|own| *own == line.series.station));
    let unit = lines.first().map_or(quantity.default_unit(), |own| own.series.unit);
    let series = Series { station: id.clone(), quantity: quantity.clone(), unit };
    let levels = remarks::levels(v, &v.app.station(&v.caller, id)?, &series)?;
    let remarks = remarks::Remarks { levels, ..Default::default() };
    Ok(Chart { v, quantity, unit, period, lines: lines.iter().collect(), remarks }.render())
}

fn upwind(v: &View, wind: Option<&Wind>) -> Markup {
    let rows = wind.iter().flat_map(|own| &own.upwind).map(|own| html! {
        tr { td { (v.station_link(&own.station)) } td.number { (own.metres) " m" } td.number { (amount(own.mean, own.unit.unwrap_or(Unit::None))) } }
    });
    html! {
        h2.strong { (v.t("Upwind, as it began")) }
        (v.table(&["Station", "#Away", "#Mean"], rows, "No station is known to have been upwind."))
        p.muted { (v.t("Clean air upwind puts the source in between.")) }
    }
}

fn notes(v: &View, alarms: &[AlarmRecord]) -> Markup {
    let notes = BTreeSet::from_iter(
        alarms.iter().flat_map(|own| &own.alarm.notes).map(|own| (own.time, &own.by, &own.text)),
    );
    html! {
        @if !notes.is_empty() {
            ul.notes { @for (time, by, text) in notes {
                li { span.muted { (v.time(time)) " · " (by) } " " @if text.is_empty() { (v.t("Acknowledged")) } @else { (text) } }
            } }
        }
    }
}

pub async fn page(v: View) -> PageResult {
    let id = v.needed("id")?;
    // A link may have been made from an alarm that has since joined an incident.
    let id = v.app.alarm(&v.caller, id).await?.alarm.incident.unwrap_or(id);
    let incident = v.app.incident(&v.caller, id).await?;
    let (first, now) = (&incident.alarms[0], time::now());
    let end = incident.end.map_or(now, |end| (end + AROUND).min(now)).max(incident.start + MINUTE);
    let period =
        v.instant("from")?.unwrap_or(incident.start - AROUND)..v.instant("to")?.unwrap_or(end);
    let (station, gases) =
        (first.alarm.station.as_ref(), Vec::from_iter(first.alarm.quantity.clone()));
    let (direction, speed) =
        incident.wind.as_ref().map(|own| (own.direction, own.speed)).unwrap_or_default();
    let (alarms, paging) = v.paged(&incident.alarms);
    let content = html! {
        section.card.stack.incident.unanswered[incident.state < alarms::State::Acknowledged] #summary data-live {
            div.spread {
                p { (severity_badge(&v, incident.severity, incident.state)) " " b { (v.word(incident.state)) } " · " (v.between(incident.start, incident.end)) " · " (worst(&v, &incident)) }
                (acknowledge(&v, &incident))
            }
            (notes(&v, &incident.alarms))
        }
        @if v.wants_slow_parts() && !period.is_empty() {
            div.charts.large #history data-live data-every=[(end == now).then_some(5)] { (trend(&v, &incident, period.clone()).await?) }
            @if !gases.is_empty() { (chart::guide(&v)) }
        }
        @if !first.alarm.is_of_equipment() {
            div.columns.two #around data-live {
                section.stack { (wind_card(&v, direction, speed)) (upwind(&v, incident.wind.as_ref())) }
                @if let Some(id) = station { section.stack { (neighbours(&v, &v.app.station(&v.caller, id)?, &gases).await?) p.muted { (v.t("What they read now.")) } } }
            }
        }
        h2.strong { (v.t("Alarms")) }
        div.stack #alarm-list data-live { (alarm_table(&v, alarms)) (paging) }
    };
    let replay = gases.iter().map(|own| ("gas", own.to_string())).chain(bounds(&period));
    let gas = first
        .alarm
        .quantity
        .as_ref()
        .filter(|own| own.is_pollutant() && !first.alarm.is_of_equipment());
    let tools = html! {
        @if let Some(gas) = gas { a.button href=(address("/event", bounds(&period).into_iter().chain([("quantity", gas.to_string())]))) { (v.t("Find a source")) } }
        a.button href=(address("/", replay.chain([("at", first.alarm.episode.raised.to_string())]))) { (v.t("Replay on the map")) }
        @if v.may(app::Permission::Validate) && !first.alarm.is_of_equipment() {
            (v.form("POST", "/api/v1/reports").with(serde_json::json!({"kind": "incident", "incident": id})).then("/job?id={id}").done("", "").button("Issue the report"))
        }
        button.quiet.desk-only type="button" data-print { (v.t("Print")) }
    };
    Ok(Page::new(&v, &title(&v, &incident))
        .under("/incidents")
        .tools(tools)
        .live()
        .render(content)
        .await)
}
