//! The whole site, for one gas.

use std::collections::HashMap;

use app::{App, Caller, Permission};
use axum::{
    Extension,
    extract::{Query, State as Shared},
};
use maud::{Markup, html};
use model::Quantity;
use query::Selection;
use serde::Deserialize;

use crate::{
    layout::{Page, PageResult, tabs},
    map::{Pin, icon, map},
    status::{State, Status, bands},
    text,
};

const LISTED: usize = 8;

#[derive(Deserialize)]
pub struct Choice {
    gas: Option<String>,
}

async fn statuses(app: &App, caller: &Caller, quantity: &Quantity) -> PageResult<Vec<Status>> {
    let unit = Some(quantity.default_unit());
    let selection = Selection { quantities: vec![quantity.clone()], unit, ..app.select_all() };
    Ok(Status::of(app, caller, selection).await?)
}

pub async fn page(
    Shared(app): Shared<App>,
    Extension(caller): Extension<Caller>,
    Query(choice): Query<Choice>,
) -> PageResult {
    let gas = choice.gas.map_or(Ok(Quantity::H2S), |name| name.parse())?;
    let stations = app.stations(&caller)?;
    let gas_statuses = statuses(&app, &caller, &gas).await?;
    let by_station: HashMap<_, _> =
        gas_statuses.iter().map(|status| (&status.series.station, status)).collect();
    let pins: Vec<_> = stations
        .iter()
        .map(|station| Pin { station, status: by_station.get(&station.id).copied() })
        .collect();
    let speeds = statuses(&app, &caller, &Quantity::WIND_SPEED).await?;
    let directions = statuses(&app, &caller, &Quantity::WIND_DIRECTION).await?;

    let choices = Quantity::GASES.into_iter().map(|choice| {
        (choice.label().to_owned(), text::address("/", &[("gas", choice.name())]), choice == gas)
    });
    let stream = Some(text::address("/api/v1/stream", &[("quantity", gas.name())]));
    Ok(Page { app: &app, caller: &caller, title: "Overview", stream }.render(html! {
        div.heading { h1 { "Overview" } (tabs("Gas", choices)) }
        div #overview data-live {
            @if pins.is_empty() { (first_steps(&caller)) } @else {
                div.overview {
                    section.card { (map(&pins)) (unplaced(&pins)) (legend(&gas)) }
                    aside { (reporting(&pins, &gas)) (wind(&speeds, &directions)) (highest(&pins, &gas)) }
                }
            }
        }
    }))
}

fn first_steps(caller: &Caller) -> Markup {
    html! {
        section.card.prose {
            h2 { "No stations yet" }
            @if caller.may(Permission::Administer) {
                p { "A station appears here with its first reading. " a href="/tokens" { "Create a token" }
                    " with the role gateway, and give it to a gateway, or try it by hand:" }
                pre { "curl -H \"Authorization: Bearer $TOKEN\" \"$SERVER/write\" \\\n     -d 'air,station=north h2s=0.007,nh3=0.42'" }
            }
        }
    }
}

fn unplaced(pins: &[Pin]) -> Markup {
    let unplaced: Vec<_> = pins.iter().filter(|pin| pin.position().is_none()).collect();
    html! {
        @if !unplaced.is_empty() {
            h2 { "Stations with no position" }
            div.tiles { @for pin in unplaced { (row(pin)) } }
        }
    }
}

fn row(pin: &Pin) -> Markup {
    html! {
        a.row href=(pin.address()) {
            (icon(pin.state()))
            span.name { (pin.station.name()) }
            @match pin.status {
                Some(status) if matches!(status.state, State::Level(_)) => span.amount { (status.amount()) },
                Some(status) => span.muted { (status.remark()) },
                None => span.muted { "No readings" },
            }
        }
    }
}

fn legend(gas: &Quantity) -> Markup {
    html! {
        ul.legend {
            @if let Some(bands) = bands(gas) {
                li { (icon(State::Level(0))) "under " (text::number(bands[0])) " " (gas.default_unit().symbol()) }
                @for (below, from) in bands.into_iter().enumerate() {
                    li { (icon(State::Level(below + 1))) "from " (text::number(from)) }
                }
            }
            li { (icon(State::Flagged)) "fault or flagged" }
            li { (icon(State::Silent)) "silent" }
        }
    }
}

fn reporting(pins: &[Pin], gas: &Quantity) -> Markup {
    let troubled: Vec<_> =
        pins.iter().filter(|pin| !matches!(pin.state(), State::Level(_))).collect();
    html! {
        section.card {
            h2 { "Reporting " (gas.label()) }
            p.figure { (pins.len() - troubled.len()) span.unit { " of " (text::count(pins.len(), "station")) } }
            @for pin in troubled.iter().take(LISTED) { (row(pin)) }
            @if troubled.len() > LISTED { p.muted { "and " (troubled.len() - LISTED) " more" } }
        }
    }
}

/// The wind at the station with the median speed, so that one sheltered mast cannot mislead.
fn wind(speeds: &[Status], directions: &[Status]) -> Markup {
    let live = |status: &&Status| matches!(status.state, State::Level(_));
    let directions: HashMap<_, _> =
        directions.iter().filter(live).map(|d| (&d.series.station, d.newest.value)).collect();
    let mut winds: Vec<_> = speeds
        .iter()
        .filter(live)
        .filter_map(|s| Some((s, *directions.get(&s.series.station)?)))
        .collect();
    winds.sort_by(|a, b| a.0.newest.value.total_cmp(&b.0.newest.value));
    html! {
        @if let Some((speed, direction)) = winds.get(winds.len() / 2) {
            section.card.wind {
                div {
                    h2 { "Wind" }
                    p.figure { (speed.amount()) }
                    p.muted { "from " (text::compass(*direction)) ", " (format!("{direction:.0}°")) }
                }
                svg viewBox="-32 -32 64 64" aria-hidden="true" {
                    circle r="30" {}
                    path d="M0 20L-10 -14L0 -8L10 -14Z" transform=(format!("rotate({direction:.0})")) {}
                }
            }
        }
    }
}

fn highest(pins: &[Pin], gas: &Quantity) -> Markup {
    let value = |pin: &Pin| pin.status.map_or(0.0, |status| status.newest.value);
    let mut live: Vec<_> =
        pins.iter().filter(|pin| matches!(pin.state(), State::Level(_))).collect();
    live.sort_by(|a, b| value(b).total_cmp(&value(a)));
    html! {
        @if !live.is_empty() {
            section.card {
                h2 { "Highest " (gas.label()) " now" }
                @for pin in live.iter().take(LISTED) { (row(pin)) }
            }
        }
    }
}
