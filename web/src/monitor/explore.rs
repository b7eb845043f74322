//! Stations and quantities side by side. The address holds the whole view.

use app::Error;
use maud::{Markup, html};
use model::{Quantity, StationId, Unit, time::HOUR};
use query::{Buckets, Grouping, Selection, Step};

use crate::{
    chart::{self, Chart, MOST_LINES, cycles, history, remarks::Remarks},
    parts::{
        layout::{Page, PageResult},
        period::{Period, bounds},
    },
    view::{View, address},
};

const MOST_QUANTITIES: usize = 12;
const AVERAGES: [(&str, &str); 8] = [
    ("1m", "One minute"),
    ("10m", "Ten minutes"),
    ("30m", "Half an hour"),
    ("1h", "One hour"),
    ("8h", "Eight hours"),
    ("1d", "One day"),
    ("1mo", "One month"),
    ("1y", "One year"),
];
const VIEWS: [(&str, &str); 3] =
    [("", "Over time"), ("calendar", "Calendar"), ("hours", "Time of day")];

/// One chart for each quantity. Its series must then have one unit.
async fn plots(v: &View, mut selection: Selection) -> PageResult {
    let (mut plots, quantities) = (Vec::new(), std::mem::take(&mut selection.quantities));
    let sent = v.app.newest(&v.caller, selection.clone()).await?;
    if v.text("plot") == "calendar" {
        let (mut days, period) = (Buckets::new(Step::Days(1), v.zone()), &selection.period);
        let start = period.start.max(period.end - cycles::LONGEST_CALENDAR);
        selection.period = days.around(start).start..days.around(period.end - 1).end;
    }
    for quantity in &quantities {
        let usual = sent
            .iter()
            .find(|own| own.0.quantity == *quantity)
            .map_or(quantity.default_unit(), |own| own.0.unit);
        let unit = selection.unit.filter(|&own| usual.converts_to(own, quantity)).unwrap_or(usual);
        let (period, selection) = (
            selection.period.clone(),
            Selection { quantities: vec![quantity.clone()], unit: Some(unit), ..selection.clone() },
        );
        let averages = async |step| {
            let grouping = Grouping::new(step, v.zone().clone(), &cycles::STATISTICS);
            history::buckets(v, selection.clone(), grouping).await
        };
        let (plot, units): (_, Vec<Unit>) = match v.text("plot") {
            "calendar" | "hours" => {
                let is_calendar = v.text("plot") == "calendar";
                let found =
                    averages(if is_calendar { Step::Days(1) } else { Step::Within(HOUR) }).await?;
                let alike = Vec::from_iter(found.iter().filter(|own| own.0.unit == unit));
                let plot = match is_calendar {
                    _ if alike.is_empty() => {
                        html! { p.card.empty { (v.label(quantity)) ": " (v.t("No valid readings in this period")) } }
                    }
                    true => cycles::calendars(v, &period, &alike),
                    false => cycles::usual_day(v, &alike),
                };
                (plot, found.iter().map(|own| own.0.unit).collect())
            }
            _ => {
                let found = history::lines(v, selection.clone(), v.one("step")?).await?;
                let lines = found.iter().filter(|own| own.series.unit == unit).collect();
                let chart = Chart { v, quantity, unit, period, lines, remarks: Remarks::default() };
                (chart.render(), found.iter().map(|own| own.series.unit).collect())
            }
        };
        let apart = units.iter().filter(|&&own| own != unit).count();
        plots.push(html! { (plot) @if apart > 0 { p.warning { (v.f("Stations left out, since their unit does not convert: {}", &[&apart])) } } });
    }
    Ok(html! { div.charts.large { @for plot in plots { (plot) } } })
}

fn downloads(v: &View, selection: &Selection) -> Markup {
    let step = match v.text("plot") {
        "calendar" => "1d",
        "hours" => "1h",
        _ => v.text("step"),
    };
    let link = |format: &str, name: &str| {
        let stations = selection.stations.iter().map(|own| ("station", own.to_string()));
        let quantities = selection.quantities.iter().map(|own| ("quantity", own.to_string()));
        let zone = v.zone().to_string();
        let rest = [("unit", v.text("unit")), ("step", step), ("format", format), ("tz", &zone)];
        let rest =
            rest.into_iter().filter(|own| !own.1.is_empty()).map(|own| (own.0, own.1.to_owned()));
        let query = stations.chain(quantities).chain(bounds(&selection.period)).chain(rest);
        html! { a.button href=(address("/api/v1/export", query)) download { (v.t(name)) } }
    };
    html! { (link("csv", "Download CSV")) (link("xlsx", "Download Excel")) }
}

pub async fn page(v: View) -> PageResult {
    let (known, all) = (v.quantities().await?, v.app.stations(&v.caller)?);
    // A person may type a name where the list would have given its id.
    let id_of = |text: String| match all
        .iter()
        .find(|own| own.id.as_str() == text)
        .or(all.iter().find(|own| own.name() == text))
    {
        Some(station) => Ok(station.id.clone()),
        None => v.app.station(&v.caller, &text.parse::<StationId>()?).map(|own| own.id),
    };
    let mut stations = v.all("station")?.into_iter().map(id_of).collect::<app::Result<Vec<_>>>()?;
    stations.sort();
    stations.dedup();
    stations.extend(all.first().filter(|_| stations.is_empty()).map(|own| own.id.clone()));
    let mut quantities: Vec<Quantity> = v.all("quantity")?;
    if quantities.is_empty() {
        quantities
            .extend(known.iter().find(|own| **own == Quantity::H2S).or(known.first()).cloned());
    }
    let is_too_much = stations.len() > MOST_LINES || quantities.len() > MOST_QUANTITIES;
    let chosen = Selection { stations, quantities, unit: v.one("unit")?, ..v.app.select_all() };
    let newest = v.app.newest(&v.caller, chosen.clone()).await?.iter().map(|own| own.1.time).max();
    let period = Period::of(&v, if v.text("plot").is_empty() { "1w" } else { "1mo" }, newest)?;
    let selection = Selection { period: period.range.clone(), ..chosen };

    let offered =
        known.iter().chain(selection.quantities.iter().filter(|own| !known.contains(own)));
    let fields = html! {
        (v.field("Stations", "station").stations(&selection.stations))
        (v.field("Quantities", "quantity").ticks(offered.map(|own| (own.name(), v.label(own))), &selection.quantities))
        (v.field("Unit", "unit").units(selection.unit).hint("As sent"))
        @if v.text("plot").is_empty() {
            (v.field("Averaging", "step").select(AVERAGES.map(|(step, name)| (step, v.t(name)))).value(v.text("step")).hint("None"))
        }
    };
    let plots = match is_too_much {
        true => Err(Error::TooLarge(
            v.f("Choose up to {} stations and {} quantities.", &[&MOST_LINES, &MOST_QUANTITIES]),
        )
        .into()),
        false => plots(&v, selection.clone()).await,
    };
    let content = html! {
        section.card.screen-only { (v.filter(&["from", "to", "span", "plot"], fields, "Show")) (v.station_suggestions()) }
        div.spread { (period.controls(&v)) (v.tabs("Plot", "plot", v.text("plot"), VIEWS.map(|(own, name)| (own.into(), v.t(name))))) }
        (v.or_error(plots))
        @if v.text("plot").is_empty() { (chart::guide(&v)) }
        @else { p.muted { (v.t("An average needs readings for 75% of its time. A calendar shows three years at most.")) } }
    };
    Ok(Page::new(&v, v.t("Explore")).tools(downloads(&v, &selection)).render(content).await)
}
