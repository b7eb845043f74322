//! Which winds bring a station its gas, and how that changes over the years.

use app::{Estimate, RoseQuestion, StationTrend};
use maud::{Markup, html};
use model::{Millis, Quantity, StationId, time::DAY};
use query::Selection;

use super::{
    plot::{Plot, caption},
    rose,
    wording::{assumptions, chosen_gas, estimate, gas_field, gases, print_button, verdict},
};
use crate::{
    chart::legend,
    parts::{
        layout::{Page, PageResult},
        period::Period,
    },
    view::View,
};

fn trend(v: &View, found: &StationTrend) -> Markup {
    let (first, last) =
        (found.time.first().copied().unwrap_or(0), found.time.last().copied().unwrap_or(0));
    let (step, means) = (
        if found.is_monthly { 31 * DAY } else { DAY },
        Vec::from_iter(found.time.iter().copied().zip(found.mean.iter().copied())),
    );
    let years = |time: Millis| (time - first) as f64 / (365.2425 * DAY as f64);
    // The band turns about the middle, where the line is known best.
    let at = |(slope, start): (Estimate, f64), time| {
        let middle = years(first.midpoint(last));
        (time, slope.map(|own| start + slope.value * middle + own * (years(time) - middle)))
    };
    let plot = Plot {
        period: first - step..last + step,
        measured: means.chunk_by(|a, b| b.0 - a.0 < 3 * step / 2).map(Vec::from).collect(),
        estimated: found
            .slope
            .zip(found.start)
            .into_iter()
            .flat_map(|line| [first, first.midpoint(last), last].map(|time| at(line, time)))
            .collect(),
        levels: Vec::new(),
    };
    let (unit, is_rising) = (found.unit.symbol(), found.slope.is_some_and(|own| own.value > 0.0));
    let (slope, per) = match found.is_monthly {
        true => (found.slope, v.f("{} a year", &[&unit])),
        false => (found.slope.map(|own| own.times(1.0 / 12.0)), v.f("{} a month", &[&unit])),
    };
    html! {
        figure.card.chart {
            (caption(v, v.t("Trend of the whole record"), unit, html! { span { (estimate(v, slope, &per)) } }))
            (verdict(v, found.cannot_tell.as_deref(), v.t(if is_rising { "It is rising." } else { "It is falling." })))
            (plot.render(v, v.t("Trend of the whole record")))
            (legend([if found.is_monthly { "Monthly means" } else { "Daily means" }, "Trend, with its 90% interval"].into_iter().map(|own| v.t(own))))
        }
    }
}

async fn results(v: &View, selection: Selection, period: &Period) -> PageResult {
    let question = RoseQuestion {
        station: selection.stations[0].clone(),
        quantity: selection.quantities[0].clone(),
        unit: selection.unit,
        period: period.range.clone(),
        wind_station: v.one("wind_station")?,
        step: v.one("step")?.or(Some(query::Step::Within(usual_step(period)))),
        sectors: v.one("sectors")?,
        percentile: v.one("percentile")?,
        calm: None,
    };
    let (found, years) =
        tokio::try_join!(v.app.roses(&v.caller, question), v.app.trend(&v.caller, selection))?;
    let from = found.roses.points_to.unwrap_or(0.0);
    let answer =
        html! { b { (v.f("High values come from about {}° ({}).", &[&from, &v.compass(from)])) } };
    Ok(html! {
        (verdict(v, found.cannot_tell.as_deref(), answer))
        (rose::all(v, &found.roses, found.unit, found.percentile))
        @if let Some(id) = &found.wind_station { p.muted { (v.f("The wind is that of {}.", &[&v.station_name(id)])) } }
        div.charts.large { (trend(v, &years)) }
        (assumptions(v, found.assumptions.iter().chain(&years.assumptions)))
    })
}

/// A short period has too few hours to fill the sectors.
fn usual_step(period: &Period) -> Millis {
    model::time::MINUTE * if period.length() > 40 * DAY { 60 } else { 10 }
}

pub async fn page(v: View) -> PageResult {
    let all = gases(&v).await?;
    let gas: Quantity = chosen_gas(&v, &all)?;
    let stations = Vec::from_iter(v.one::<StationId>("station")?);
    let mut selection = Selection {
        stations,
        quantities: vec![gas.clone()],
        unit: v.one("unit")?,
        ..v.app.select_all()
    };
    let (first, _) = v
        .app
        .latest(&v.caller, selection.clone(), query::Page { start: None, rows: 1 }, Vec::new())
        .await?;
    let first = first.first().map(|(series, points): &(query::Series, Vec<model::Point>)| {
        (series.station.clone(), points[0].time)
    });
    selection.stations.extend(first.iter().map(|own| own.0.clone()));
    selection.stations.truncate(1);
    let period = Period::of(&v, "1mo", first.map(|own| own.1))?;
    let steps = [("1m", "One minute"), ("10m", "Ten minutes"), ("1h", "One hour")]
        .map(|(own, name)| (own, v.t(name)));
    let fields = html! {
        (v.field("Station", "station").station().maybe(selection.stations.first()).required())
        (gas_field(&v, &all, &gas))
        (v.field("Averaging", "step").select(steps).value(v.text("step")).hint("To suit the period"))
        (v.field("High is above percentile", "percentile").number(v.one::<f64>("percentile")?).hint("90"))
        (v.field("Wind from", "wind_station").station().value(v.text("wind_station")).hint("The nearest vane"))
    };
    let content = html! {
        section.card.screen-only { (v.filter(&["from", "to", "span"], fields, "Show")) (v.station_suggestions()) }
        (period.controls(&v))
        @if selection.stations.is_empty() { p.card.empty { (v.t("No readings")) } } @else { (v.or_error(results(&v, selection.clone(), &period).await)) }
    };
    let about = selection
        .stations
        .first()
        .map(|id| format!("{}, {}.", v.station_name(id.as_str()), v.label(&gas)))
        .unwrap_or_default();
    Ok(Page::new(&v, v.t("Roses and trends"))
        .about(&about)
        .tools(print_button(&v))
        .render(content)
        .await)
}
