//! The whole site for one gas: now, or replayed at the time `at`. The wall display is the same page.

use std::collections::{HashMap, HashSet};

use alarms::State;
use app::{AlarmQuery, Boundary, Health, Incident, bands};
use maud::{Markup, html};
use model::{
    Millis, Quantity,
    time::{self, DAY, MINUTE},
};
use query::Selection;

use super::{
    first_steps::first_steps,
    map::{Pin, map},
    wind_card,
};
use crate::{
    alarming::{severity_badge, title},
    parts::{
        layout::{Page, PageResult},
        status::{figure, icon},
        text::{number, station_address},
    },
    view::View,
};

const LISTED: usize = 5;
const UNPLACED: usize = 60;
const MOST_TABS: usize = 8;

fn row(v: &View, pin: &Pin) -> Markup {
    html! {
        a.row href=(station_address(&pin.station.id)) {
            (icon(pin.health()))
            span.name { (pin.station.name()) }
            @match (v.trouble(pin.status), pin.status) {
                (None, Some(status)) => span.amount { (figure(status)) },
                (trouble, _) => span.muted { (trouble.unwrap_or_default()) },
            }
        }
    }
}

fn more(v: &View, count: usize, shown: usize, address: &str) -> Markup {
    html! { @if count > shown { a.muted href=(address) { (v.f("and {} more", &[&(count - shown)])) } } }
}

fn unplaced(v: &View, pins: &[Pin]) -> Markup {
    let mut unplaced =
        Vec::from_iter(pins.iter().filter(|pin| pin.station.details.latitude.is_none()));
    unplaced.sort_by_key(|pin| std::cmp::Reverse(pin.rank()));
    html! {
        @if !unplaced.is_empty() {
            h2 { (v.t("Stations with no position")) }
            div.tiles { @for pin in unplaced.iter().take(UNPLACED) { (row(v, pin)) } }
            (more(v, unplaced.len(), UNPLACED, "/stations"))
        }
    }
}

fn legend(v: &View, gas: &Quantity) -> Markup {
    html! {
        ul.legend {
            @if let Some(bands) = bands(gas) {
                li { (icon(Health::Level(0))) (v.f("under {}", &[&number(bands[0])])) " " (gas.default_unit().symbol()) }
                @for (below, from) in bands.into_iter().enumerate() {
                    li { (icon(Health::Level(below + 1))) (v.f("from {}", &[&number(from)])) }
                }
            } @else { li { (icon(Health::Level(0))) (v.t("Reporting")) } }
            li { (icon(Health::Flagged)) (v.t("Fault or flagged")) }
            li { (icon(Health::Silent)) (v.t("Silent")) }
            li { svg.icon viewBox="-20 -20 40 40" aria-hidden="true" { circle.alarm-ring r="16" {} } (v.t("In alarm")) }
        }
    }
}

fn lists(v: &View, pins: &[Pin], gas: &Quantity) -> Markup {
    // A custom gas comes in each station's own unit.
    let unit = pins.iter().find_map(|pin| Some(pin.status?.series.unit));
    let value = |pin: &Pin| {
        let (value, own) = (pin.status?.live()?, pin.status?.series.unit);
        Some(own.conversion(unit?, gas, 25.0).map_or(value, |to| to.apply(value)))
    };
    let (mut live, troubled): (Vec<_>, Vec<_>) = pins.iter().partition(|pin| value(pin).is_some());
    live.sort_by(|a, b| value(b).unwrap_or(0.0).total_cmp(&value(a).unwrap_or(0.0)));
    html! {
        @if !live.is_empty() {
            section.card #highest {
                h2 { (v.f("Highest {}", &[&v.label(gas)])) }
                @for pin in live.iter().take(LISTED) { (row(v, pin)) }
            }
        }
        section.card #reporting {
            h2 { (v.f("Reporting {}", &[&v.label(gas)])) }
            p.figure { (live.len()) " " span.unit { (v.count(pins.len(), "of {} station", "of {} stations")) } }
            @for pin in troubled.iter().take(LISTED) { (row(v, pin)) }
            (more(v, troubled.len(), LISTED, "/fleet"))
        }
    }
}

fn incident_list(v: &View, incidents: Option<&[Incident]>) -> Markup {
    html! {
        section.card #incidents {
            h2 { (v.t("Open incidents")) }
            @match incidents {
                None => p { (v.t("The alarms cannot be read just now.")) },
                Some([]) => p { (v.t("None")) },
                Some(all) => {
                    @for own in all.iter().take(LISTED) {
                        a.incident-row href={ "/incident?id=" (own.id) } {
                            span { (severity_badge(v, own.severity, own.state)) " " span.muted { (v.word(own.state)) " · " (v.ago(own.start)) } }
                            span { (title(v, own)) }
                        }
                    }
                    (more(v, all.len(), LISTED, "/alarms"))
                }
            }
        }
    }
}

fn warnings(v: &View, boundary: &Boundary) -> Markup {
    html! {
        @for stretch in boundary.unguarded.iter().take(3) {
            @let (first, last) = (&stretch[0], &stretch[stretch.len() - 1]);
            p.warning {
                b { (v.t("Unwatched boundary downwind.")) } " "
                @if first.id == last.id { (v.t("Nearly all of the boundary has no working station.")) }
                @else { (v.f("No station is working between {} and {}, and the wind blows that way.", &[&first.name(), &last.name()])) }
            }
        }
    }
}

/// It lies outside the live part, so that it stays in the hand.
fn slider(v: &View, at: Option<Millis>) -> PageResult {
    let now = time::now() / MINUTE * MINUTE;
    let around = at.filter(|&at| at < now - DAY).map(|at| at + DAY / 8);
    let end = v.instant("to")?.or(around).unwrap_or(now).min(now) / MINUTE * MINUTE;
    let start = v.instant("from")?.unwrap_or(end - DAY).min(end - MINUTE) / MINUTE * MINUTE;
    let go_to = v.filter(
        &["gas", "view"],
        html! { (v.field("Time", "at").time(at.unwrap_or(now)).required()) },
        "Show",
    );
    Ok(html! {
        section.card.replay.screen-only aria-label=(v.t("Replay")) {
            button.quiet #play type="button" aria-pressed="false" { (v.t("Replay")) }
            span.muted.end { (v.time(start)) }
            input #slider type="range" min=(start) max=(end) step=(MINUTE) value=(at.unwrap_or(end)) aria-label=(v.t("Time")) data-ends-now[end == now];
            span.muted.end { @if end == now { (v.t("Now")) } @else { (v.time(end)) } }
            details.drawer #go-to data-live { summary { (v.t("Go to a time…")) } (go_to) }
        }
    })
}

async fn incidents_at(v: &View, at: Millis) -> Option<Vec<Incident>> {
    let selection = Selection { period: at..at + 1, ..v.app.select_all() };
    let found = v
        .app
        .incidents(&v.caller, AlarmQuery { selection, rule: None, before: None })
        .await
        .ok()?;
    Some(found.into_iter().filter(|own| own.state != State::Withdrawn).collect())
}

async fn alarmed_at(v: &View, at: Millis) -> Vec<app::AlarmRecord> {
    let selection = Selection { period: at..at + 1, ..v.app.select_all() };
    v.app
        .alarms(&v.caller, AlarmQuery { selection, rule: None, before: None })
        .await
        .unwrap_or_default()
}

async fn site(v: &View, gas: &Quantity, at: Option<Millis>) -> PageResult {
    let stations = v.app.stations(&v.caller)?;
    if stations.is_empty() {
        return Ok(first_steps(v));
    }
    let selection = Selection {
        quantities: vec![gas.clone()],
        unit: Some(gas.default_unit()),
        ..v.app.select_all()
    };
    let statuses = v.app.statuses_then(&v.caller, selection, at).await?;
    let (wind, earlier) = (
        v.app.site_wind(&v.caller, at).await?,
        match at {
            Some(at) => Some((incidents_at(v, at).await, alarmed_at(v, at).await)),
            None => None,
        },
    );
    let (incidents, alarms) = match &earlier {
        Some((incidents, alarms)) => (incidents.as_deref(), Vec::from_iter(alarms)),
        None => {
            let open = v.open_incidents().await;
            (
                open,
                open.into_iter()
                    .flatten()
                    .flat_map(|own| &own.alarms)
                    .filter(|own| own.state != State::Returned)
                    .collect(),
            )
        }
    };
    let alarms = alarms
        .into_iter()
        .filter(|own| own.state != State::Withdrawn && !own.alarm.is_of_equipment());
    let alarmed: HashSet<_> = alarms.filter_map(|own| own.alarm.station.as_ref()).collect();
    let by_station: HashMap<_, _> = statuses.iter().map(|own| (&own.series.station, own)).collect();
    let pin = |station| Pin {
        station,
        status: by_station.get(&station.id).copied(),
        is_in_alarm: alarmed.contains(&station.id),
    };
    let (pins, boundary) = (
        Vec::from_iter(stations.iter().map(pin)),
        v.app.boundary(&stations, statuses.iter(), wind),
    );
    let (direction, speed) = wind.map(|own| (own.direction, own.speed)).unwrap_or_default();
    Ok(html! {
        @if let Some(at) = at {
            p.notice.spread #replaying {
                b { (v.f("Replay: the site at {}", &[&v.time(at)])) }
                a.screen-only href=(v.with(&[("at", ""), ("from", ""), ("to", "")])) { (v.t("Back to now")) }
            }
        }
        (warnings(v, &boundary))
        div.overview #site {
            section.card.stack { (map(v, &pins, &boundary, direction)?) (unplaced(v, &pins)) (legend(v, gas)) }
            div.side {
                @if v.path == "/wall" { p.card.figure.clock #clock { (v.clock(time::now(), "%H:%M:%S", "%H:%M:%S")) } }
                (incident_list(v, incidents)) (wind_card(v, direction, speed)) (lists(v, &pins, gas))
            }
        }
    })
}

pub async fn page(v: View) -> PageResult {
    let mut gases = v.quantities().await?;
    gases.retain(Quantity::is_pollutant);
    let usual = gases.first().filter(|_| !gases.contains(&Quantity::H2S)).cloned();
    let (gas, at) = (v.one("gas")?.or(usual).unwrap_or(Quantity::H2S), v.instant("at")?);
    let (is_wall, has_stations) =
        (v.path == "/wall", v.is_refresh() || !v.app.stations(&v.caller)?.is_empty());
    let tools = html! {
        @if has_stations {
            div #gases data-live { (v.tabs("Gas", "gas", gas.name(), gases.iter().take(MOST_TABS).map(|own| (own.to_string(), v.label(own))))) }
            @if is_wall {
                button.quiet #sound type="button" aria-pressed="false" { (v.t("Sound")) }
                a.button href="/" { (v.t("Leave")) }
            } @else {
                a.button.desk-only href=(crate::view::address("/wall", [("gas", &gas)])) { (v.t("Wall display")) }
                button.quiet.desk-only type="button" data-print { (v.t("Print")) }
            }
        }
    };
    let content = html! {
        div.stack #overview data-live { (site(&v, &gas, at).await?) }
        @if has_stations && !is_wall && !v.is_refresh() { (slider(&v, at)?) }
    };
    let title = if is_wall { &v.settings.site.name } else { v.t("Overview") };
    Ok(Page::new(&v, title).tools(tools).live().render(content).await)
}
