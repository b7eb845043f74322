//! Where an event's gas came from.

use app::{EventFinding, EventQuestion, Permission, RankedSource, Stability, Study, Time};
use maud::{Markup, html};

use super::{
    sketch,
    wording::{
        assumptions, chosen_gas, estimate, gas_field, gases, interval, print_button, rough, verdict,
    },
};
use crate::{
    monitor::wind_card,
    parts::{
        layout::{Page, PageResult},
        list::tile,
        period::Period,
        text::{NOTHING, name_of, percent},
    },
    view::View,
};

const LISTED_STATIONS: usize = 6;

pub fn name<'a>(v: &'a View, source: &'a RankedSource) -> &'a str {
    if source.id.is_some() { &source.name } else { v.t(&source.name) }
}

fn answer(v: &View, found: &EventFinding) -> Markup {
    html! { @if let Some(top) = found.sources.first() {
        b { (v.f("Most likely: {}.", &[&name(v, top)])) } " "
        @if let Some(own) = found.unknown.as_ref().filter(|_| top.id.is_none()) {
            (v.f("It lies within about {} m of {}, {}.", &[&own.radius, &own.latitude, &own.longitude])) " "
        }
        @if let Some(rate) = top.grams_per_second { (v.f("It gave off an estimated {} g/s ({}).", &[&rough(rate.value, 2), &interval(v, rate)])) }
        @for own in found.sources[1..].iter().filter(|own| own.is_needed && own.share > top.share / 3.0) { " " (v.f("Much came from {} too.", &[&name(v, own)])) }
    } }
}

pub fn results(v: &View, found: &EventFinding) -> PageResult {
    let sources = found.sources.iter().map(|own| {
        html! {
            tr.faded[own.share == 0.0] {
                td.lead { (name(v, own)) }
                td.number data-label=(v.t("Share of the gas")) { (if own.share > 0.0 { percent(own.share) } else { NOTHING.into() }) }
                td.number data-label=(v.t("Estimated rate")) { (estimate(v, own.grams_per_second, "g/s")) }
                td.number data-label=(v.t("In an hour")) { (estimate(v, own.grams_per_second.map(|own| own.times(3.6)), "kg/h")) }
                td { (v.t(match own.share {
                    0.0 => "The readings do not call for it",
                    _ if own.is_needed => "No other source can stand in for it",
                    _ => "Others would fit as well",
                })) }
            }
        }
    });
    let stations = found.stations.iter().take(LISTED_STATIONS).map(|own| html! {
        tr { td { (v.station_link(&own.station)) } @for (name, value) in [("Measured", own.measured), ("Modelled", own.modelled)] { td.number data-label=(v.t(name)) { (rough(value, 2)) } } }
    });
    let about_fit = v.f("Of the readings' variation. {} of the time had enough wind, and it was turned by {}° to fit.", &[&percent(found.usable), &found.veer]);
    Ok(html! {
        (verdict(v, found.cannot_tell.as_deref(), answer(v, found)))
        div.overview {
            div { (sketch::map(v, found, None)?) }
            div.side {
                (wind_card(v, found.wind.direction, found.wind.speed))
                (tile(v.t("Explained by the plumes"), percent(found.explained), about_fit))
                (v.table(&["Station", "#Measured", "#Modelled"], stations, "No readings"))
                p.muted { (v.f("Means above the background, in {}.", &[&found.unit.symbol()])) }
            }
        }
        (v.table(&["Emission source", "#Share of the gas", "#Estimated rate", "#In an hour", "Evidence"], sources, "No sources have been entered."))
        (assumptions(v, &found.assumptions))
    })
}

pub async fn page(v: View) -> PageResult {
    let (all, period) = (gases(&v).await?, Period::of(&v, "1h", None)?);
    let quantity = chosen_gas(&v, &all)?;
    let stability = Stability::ALL.into_iter().find(|own| name_of(own) == v.text("stability"));
    let mixing = [
        "A: strong sun",
        "B: sunny",
        "C: weak sun",
        "D: overcast or windy",
        "E: night",
        "F: still, clear night",
    ];
    let fields = html! {
        (gas_field(&v, &all, &quantity))
        (v.field("The air's mixing", "stability").select(Stability::ALL.map(name_of).into_iter().zip(mixing.map(|own| v.t(own)))).value(v.text("stability")).hint("By the sun and the wind"))
    };
    let question = EventQuestion {
        quantity,
        from: Time(period.range.start),
        to: Time(period.range.end),
        stability,
    };
    let content = html! {
        section.card.screen-only { (v.filter(&["from", "to", "span"], fields, "Show")) }
        (period.controls(&v))
        (super::study(&v, Study::Event(question)).await)
    };
    let tools = html! {
        @if v.may(Permission::SetLimits) { a.button href="/source" { (v.t("Add a source")) } }
        (print_button(&v))
    };
    let about = v.t("Fits plumes to what all stations read.");
    Ok(Page::new(&v, v.t("Find a source")).about(about).tools(tools).render(content).await)
}
