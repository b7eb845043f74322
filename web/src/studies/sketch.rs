//! An event on the site's map: what each station read, the sources, and where an unknown one may be.

use app::{EventFinding, Position};
use maud::{Markup, html};

use super::plot::caption;
use crate::{
    parts::{
        ground::Ground,
        layout::PageResult,
        text::{amount, station_address},
    },
    view::View,
};

const SOURCE: &str = "M-8-8H8V8H-8Z";
const PLACE: &str = "M0-13L12-2H8V10H-8V-2H-12Z";

fn key(shape: Markup, text: &str) -> Markup {
    html! { li { svg.icon viewBox="-14 -14 28 28" aria-hidden="true" { (shape) } (text) } }
}

/// `place` is a complaint's, with its name.
pub fn map(v: &View, found: &EventFinding, place: Option<(Position, &str)>) -> PageResult {
    let at = |latitude, longitude| Position { latitude, longitude };
    let stations = Vec::from_iter(found.stations.iter().filter_map(|own| {
        let station = v.app.station(&v.caller, &own.station.parse().ok()?).ok()?;
        Some((station.position()?, station, own))
    }));
    let sources = found.sources.iter().map(|own| at(own.latitude, own.longitude));
    let Some(ground) = Ground::around(
        v,
        stations.iter().map(|own| own.0).chain(sources).chain(place.map(|own| own.0)),
    )?
    else {
        return Ok(html! {});
    };
    let most = stations.iter().map(|own| own.2.measured).fold(1e-300, f64::max);
    // Where no more source is called for, its best place would only mislead.
    let unknown = found.unknown.as_ref().filter(|own| own.is_needed || found.cannot_tell.is_some());
    let named = |position, class: &str, outline: &str, name: &str| {
        html! {
            g transform=(ground.translation(position)) { path class=(class) d=(outline) {} text.name y="-17" text-anchor="middle" { (String::from_iter(name.chars().take(40))) } }
        }
    };
    let marks = html! {
        @if let Some(own) = unknown {
            @let (width, top) = (own.cell_width * ground.scale(), own.cells.iter().map(|own| own[2]).fold(0.0, f64::max));
            @for &[latitude, longitude, chance] in &own.cells {
                @let (x, y) = ground.place(at(latitude, longitude));
                rect.chance x=(format!("{:.1}", x - width / 2.0)) y=(format!("{:.1}", y - width / 2.0)) width=(format!("{width:.1}")) height=(format!("{width:.1}")) opacity=(format!("{:.2}", 0.1 + 0.7 * chance / top)) {}
            }
            circle.region transform=(ground.translation(at(own.latitude, own.longitude))) r=(format!("{:.0}", own.radius * ground.scale())) {}
        }
        @for (position, station, own) in &stations {
            a href=(station_address(&station.id)) tabindex="-1" transform=(ground.translation(*position)) {
                title { (station.name()) ": " (v.f("measured {}, modelled {}", &[&amount(own.measured, found.unit), &amount(own.modelled, found.unit)])) }
                circle.excess r=(format!("{:.1}", 2.5 + 17.0 * (own.measured / most).sqrt())) {}
            }
        }
        @for own in found.sources.iter().rev() {
            (named(at(own.latitude, own.longitude), if own.share > 0.0 { "source active" } else { "source" }, SOURCE, super::event::name(v, own)))
        }
        @if let Some((position, name)) = place { (named(position, "place", PLACE, name)) }
    };
    Ok(html! {
        figure.card.chart.sketch {
            (caption(v, v.label(&found.question.quantity), "", html! { span.muted { (v.between(found.question.from.0, found.question.to.0)) } }))
            (ground.draw(v, found.wind.direction, marks))
            ul.legend {
                (key(html! { circle.excess r="10" {} }, &v.f("Above the background, up to {}", &[&amount(stations.first().map(|own| own.2.measured), found.unit)])))
                (key(html! { path.source.active d=(SOURCE) {} }, v.t("Giving off gas")))
                (key(html! { path.source d=(SOURCE) {} }, v.t("Other source")))
                @if unknown.is_some() { (key(html! { path.chance d=(SOURCE) {} circle.region r="13" {} }, v.t("Where one more source would fit, and 90% of the chance"))) }
            }
        }
    })
}
