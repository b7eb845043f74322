//! Each station against one limit. What cannot be told is never counted as met.

use app::{Compliance, Listed, StationCompliance};
use maud::{Markup, html};

use super::terms;
use crate::{
    parts::{
        layout::{Page, PageResult},
        list::tile,
        period::{Period, bounds},
        text::{NOTHING, amount, percent},
    },
    view::{View, address},
};

const USUAL_LIMIT: &str = "california-h2s-1h";

fn shares(own: &StationCompliance) -> Markup {
    let parts = [("exceeded", own.exceeded), ("met", own.met), ("unknown", own.cannot_tell)];
    let starts = [0, own.exceeded, own.exceeded + own.met];
    html! {
        svg.shares viewBox={ "0 0 " ((starts[2] + own.cannot_tell).max(1)) " 1" } preserveAspectRatio="none" aria-hidden="true" {
            @for ((class, count), x) in parts.into_iter().zip(starts) { rect class=(class) x=(x) width=(count) height="1" {} }
        }
    }
}

fn by_station(v: &View, found: &Compliance) -> Markup {
    let mut all = Vec::from_iter(&found.stations);
    all.sort_by_key(|own| std::cmp::Reverse((own.exceeded, own.cannot_tell)));
    let (stations, paging) = v.paged(&all);
    let rows = stations.iter().map(|own| html! {
        tr {
            td.lead { a href=(v.with(&[("station", &own.station), ("list", "periods"), ("skip", "")])) { (v.station_name(&own.station)) } }
            td.number.strong[own.exceeded > 0] { (own.exceeded) } td.number { (own.met) } td.number { (own.cannot_tell) }
            td { (shares(own)) }
            td.number { (own.share_above.map_or(NOTHING.into(), percent)) }
            td.number { (amount(own.highest, found.limit.limit.unit)) }
            td.muted.long { (Vec::from_iter(own.doubts.iter().map(|(doubt, count)| format!("{}: {count}", v.word(doubt)))).join(" · ")) }
        }
    });
    let headings = [
        "Station",
        "#Exceeded",
        "#Met",
        "#Cannot tell",
        "Shares",
        "#Time above",
        "#Highest",
        "Why it cannot be told",
    ];
    html! { (v.table(&headings, rows, "No station measures this quantity.")) (paging) }
}

fn exceedances(v: &View, found: &Compliance) -> Markup {
    let limit = &found.limit.limit;
    let mut all = Vec::from_iter(
        found
            .stations
            .iter()
            .flat_map(|station| station.periods.iter().map(move |own| (&station.station, own))),
    );
    all.sort_by(|a, b| {
        b.1.start
            .cmp(&a.1.start)
            .then(b.1.value.unwrap_or(0.0).total_cmp(&a.1.value.unwrap_or(0.0)))
    });
    let (periods, paging) = v.paged(&all);
    let rows = periods.iter().map(|(station, own)| {
        let about = [("station", *station as &dyn ToString), ("quantity", &limit.quantity), ("unit", &limit.unit.name()), ("reference_temperature", &found.reference_temperature)]
            .map(|(key, value)| (key, value.to_string()));
        let replay = [("gas", limit.quantity.to_string()), ("at", own.start.midpoint(own.end).to_string())];
        html! {
            tr {
                td.when { (v.between(own.start, own.end)) } td.when { (v.station_link(station)) }
                td.number { a href=(address("/explain", about.into_iter().chain(bounds(&(own.start..own.end))))) { (amount(own.value, limit.unit)) } }
                td.number { (percent(own.coverage)) }
                td.when.screen-only { a href=(address("/", replay)) { (v.t("Replay on the map")) } }
            }
        }
    });
    html! {
        (v.table(&["When", "Station", "#Value", "#Coverage", "Action"], rows, "No period is known to have exceeded it.")) (paging)
        @if found.unlisted > 0 { p.warning { (v.f("and {} more", &[&found.unlisted])) } }
    }
}

async fn results(v: &View, id: &str, period: &Period) -> PageResult {
    let (mut stations, lists_periods) = (v.all("station")?, v.text("list") == "periods");
    if let Some(group) = v.one::<String>("group")? {
        stations.extend(v.app.group(&v.caller, &group)?);
    }
    let listed = if lists_periods { Listed::Exceeded } else { Listed::None };
    let found = v
        .app
        .compliance(&v.caller, id, (stations, period.range.clone()), v.zone().clone(), listed)
        .await?;
    let (limit, sum) = (&found.limit.limit, |part: fn(&StationCompliance) -> usize| {
        found.stations.iter().map(part).sum::<usize>()
    });
    Ok(html! {
        p {
            b { (v.rule_name(&limit.name)) } ": " (terms(v, limit))
            span.muted { " · " (limit.source) @if let Some(doubt) = &limit.unconfirmed { " · " (v.t("Not yet confirmed")) ": " (doubt) } }
        }
        div.values.wide {
            (tile(v.t("Exceeded"), sum(|own| own.exceeded), v.count(sum(|own| own.exceeded.min(1)), "At {} station", "At {} stations")))
            (tile(v.t("Met"), sum(|own| own.met), v.t("Periods, at all stations together")))
            (tile(v.t("Cannot tell"), sum(|own| own.cannot_tell), v.t("These are not counted as met")))
        }
        (v.tabs("List", "list", v.text("list"), [("".into(), v.t("By station")), ("periods".into(), v.t("Exceedances"))]))
        @if lists_periods { (exceedances(v, &found)) } @else { (by_station(v, &found)) }
    })
}

pub async fn page(v: View) -> PageResult {
    let (limits, period) = (v.app.limits(&v.caller)?, Period::of(&v, "1w", None)?);
    let own = limits.iter().find(|own| !own.is_preset).map_or(USUAL_LIMIT, |own| &own.id);
    let id = v.one("limit")?.unwrap_or(own.to_owned());
    let fields = html! {
        (v.field("Limit", "limit").select(limits.iter().map(|own| (&own.id, v.rule_name(&own.limit.name)))).value(&id).required())
        (v.field("Group", "group").suggest("groups").value(v.text("group")).hint("Whole site"))
        (v.field("Station", "station").station().value(v.text("station")).hint("Every station"))
    };
    let content = html! {
        (v.filter(&["from", "to", "span", "list"], fields, "Show")) (v.station_suggestions())
        (period.controls(&v))
        (v.or_error(results(&v, &id, &period).await))
    };
    let tools = html! { button.quiet.desk-only type="button" data-print { (v.t("Print")) } };
    Ok(Page::new(&v, v.t("Compliance")).tools(tools).render(content).await)
}
