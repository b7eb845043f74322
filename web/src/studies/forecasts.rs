//! The next 24 hours, for the site and for one series.

use analysis::forecast::Accuracy;
use app::{Estimate, Forecast, ForecastQuestion, Permission};
use maud::{Markup, html};
use model::{
    Millis, Quantity,
    time::{self, HOUR},
};

use super::{
    plot::{Plot, caption},
    wording::{assumptions, chosen_gas, estimate, gas_tabs, gases, rough, verdict},
};
use crate::{
    chart::legend,
    parts::{
        layout::{Page, PageResult},
        list::{Tone, badge, tile},
        text::{NOTHING, amount, percent},
    },
    view::{View, address},
};

/// Two refreshes have been missed.
const STALE: Millis = 3 * HOUR;

fn chance(own: Option<f64>) -> Markup {
    let text = own.map_or(NOTHING.into(), |own| match (100.0 * own).round() {
        ..1.0 => "< 1%".into(),
        100.0.. => "> 99%".into(),
        percent => format!("{percent}%"),
    });
    html! { @if own.is_some_and(|own| own >= 0.2) { (badge(Tone::Warning, text)) } @else { (text) } }
}

/// How the forecast's error compares with another way's.
fn gain(v: &View, own: Option<Accuracy>, other: fn(&Accuracy) -> f64) -> String {
    match own
        .filter(|own| other(own) > 0.0)
        .map(|own| (100.0 * (1.0 - own.mae / other(&own))).round())
    {
        None => NOTHING.into(),
        Some(gain @ 0.0..) => v.f("{}% smaller", &[&gain.abs()]),
        Some(loss) => v.f("{}% larger", &[&-loss]),
    }
}

pub async fn list(v: View) -> PageResult {
    let all = gases(&v).await?;
    let gas = chosen_gas(&v, &all)?;
    let found = v.app.outlooks(&v.caller, std::slice::from_ref(&gas)).await?;
    let (shown, links) = v.paged(&found.forecasts);
    let rows = shown.iter().map(|own| html! {
        tr {
            td.lead { a href=(address("/forecast", [("station", own.station.as_str()), ("quantity", gas.name())])) { (v.station_name(own.station.as_str())) } }
            @if let Some(worst) = own.worst {
                td.when { (v.time(worst.start)) }
                td.number { (estimate(&v, Some(Estimate { value: worst.value, low: worst.low, high: worst.high }), own.unit.symbol())) }
                td.number data-label=(v.t("Chance above the limit")) { (chance(worst.chance)) }
                td.number data-label=(v.t("Error against “same as now”")) { (gain(&v, own.accuracy, |own| own.mae_persistence)) }
                td.number data-label=(v.t("Against “same as yesterday”")) { (gain(&v, own.accuracy, |own| own.mae_yesterday)) }
            } @else { td.muted colspan="5" { (v.t("Cannot tell.")) " " (v.t(own.cannot_tell.as_deref().unwrap_or_default())) } }
        }
    });
    let headings = [
        "Station",
        "Worst hour",
        "#Mean, and 80% interval",
        "#Chance above the limit",
        "#Error against “same as now”",
        "#Against “same as yesterday”",
    ];
    let empty = if found.issued.is_some() {
        "No readings"
    } else {
        "The first forecasts are made ten minutes after the server starts."
    };
    let one = html! {
        form.fields action="/forecast" {
            input type="hidden" name="quantity" value=(gas);
            (v.field("Station", "station").station().required()) button.quiet { (v.t("Show")) } (v.station_suggestions())
        }
    };
    let content = html! {
        div.spread { (gas_tabs(&v, &all, &gas)) (one) }
        @if let Some(issued) = found.issued {
            p class=(if time::now() - issued > STALE { "warning" } else { "muted" }) {
                (v.f("Made from the readings up to {}.", &[&v.time(issued)])) " "
                @if let Some(own) = found.forecasts.iter().find(|own| own.level.is_some()) { (v.f("The site's strictest hourly limit is {}.", &[&amount(own.level, own.unit)])) }
            }
        }
        div.stacked { (v.table(&headings, rows, empty)) }
        (links)
    };
    let tools = html! { @if v.may(Permission::Administer) { (v.form("POST", "/api/v1/jobs/forecasts").then("/job?id={id}").done("", "").button("Refresh now")) } };
    Ok(Page::new(&v, v.t("Forecasts"))
        .about(v.t("The next 24 hours, made anew each hour."))
        .tools(tools)
        .render(content)
        .await)
}

fn chart(v: &View, gas: &Quantity, found: &Forecast) -> Markup {
    let start = found.issued - found.recent.len() as Millis * HOUR;
    let recent = Vec::from_iter(
        (start + HOUR / 2..)
            .step_by(HOUR as usize)
            .zip(&found.recent)
            .filter_map(|own| Some((own.0, (*own.1)?))),
    );
    let limit =
        found.limit.as_ref().map_or(v.t("Level").into(), |own| v.rule_name(own).to_string());
    let plot = Plot {
        period: start..found.issued + 24 * HOUR,
        measured: recent.chunk_by(|a, b| a.0 + HOUR == b.0).map(Vec::from).collect(),
        estimated: found
            .hours
            .iter()
            .map(|own| {
                (own.start + HOUR / 2, Estimate { value: own.value, low: own.low, high: own.high })
            })
            .collect(),
        levels: Vec::from_iter(found.level.map(|own| (own, limit.clone()))),
    };
    html! {
        figure.card.chart {
            (caption(v, v.label(gas), found.unit.symbol(), html! { @if found.level.is_some() { span.muted { (limit) ": " (amount(found.level, found.unit)) } } }))
            (plot.render(v, v.t("Forecast, with its 80% interval")))
            (legend([v.t("Hourly means"), v.t("Forecast, with its 80% interval")].into_iter()))
        }
    }
}

fn results(v: &View, gas: &Quantity, found: &Forecast) -> Markup {
    let errors = |own: Option<Accuracy>| {
        own.map_or([f64::NAN; 3], |own| [own.mae, own.mae_persistence, own.mae_yesterday])
            .map(|own| rough(own, 2))
    };
    let rows = found.hours.iter().map(|own| html! {
        tr {
            td.when { (v.time(own.start)) }
            td.number { (estimate(v, Some(Estimate { value: own.value, low: own.low, high: own.high }), found.unit.symbol())) }
            td.number { (chance(own.chance)) }
            @for error in errors(own.accuracy) { td.number { (error) } }
        }
    });
    let headings = [
        "Hour",
        "#Mean, and 80% interval",
        "#Chance above the limit",
        "#Past error",
        "#Of “same as now”",
        "#Of “same as yesterday”",
    ];
    html! {
        @if found.cannot_tell.is_some() { (verdict(v, found.cannot_tell.as_deref(), "")) }
        div.charts.large { (chart(v, gas, found)) }
        @if let Some(own) = found.accuracy {
            div.values.wide {
                (tile(v.t("Past error"), html! { (rough(own.mae, 2)) " " span.unit { (found.unit.symbol()) } }, v.f("The mean of {} forecasts, in the last 30 days", &[&own.forecasts])))
                (tile(v.t("Error against “same as now”"), gain(v, found.accuracy, |own| own.mae_persistence), amount(own.mae_persistence, found.unit)))
                (tile(v.t("Against “same as yesterday”"), gain(v, found.accuracy, |own| own.mae_yesterday), amount(own.mae_yesterday, found.unit)))
                (tile(v.t("Inside the interval"), percent(own.inside_interval), v.t("The aim is 80%")))
            }
        }
        @if !found.hours.is_empty() { (v.table(&headings, rows, "")) }
        (assumptions(v, &found.assumptions))
    }
}

pub async fn page(v: View) -> PageResult {
    let (all, station) = (gases(&v).await?, v.app.station(&v.caller, &v.needed("station")?)?);
    let quantity = chosen_gas(&v, &all)?;
    let limits = v.app.hourly_limits(&v.caller, &quantity)?;
    let limit = limits.iter().find(|own| own.id == v.text("limit")).map(|own| own.id.clone());
    let choices = limits.iter().map(|own| (&own.id, v.rule_name(&own.limit.name)));
    let fields = html! {
        (v.field("Limit", "limit").select(choices).maybe(limit.as_ref()).hint("The site's strictest"))
        (v.field("As it stood at", "at").time(v.instant("at")?))
    };
    let at = v.instant("at")?.unwrap_or(time::now());
    let question = ForecastQuestion {
        station: station.id.clone(),
        quantity: quantity.clone(),
        unit: v.one("unit")?,
        limit,
        level: None,
        at,
    };
    let found = v.app.forecast(&v.caller, question).await;
    let content = html! {
        div.spread { (gas_tabs(&v, &all, &quantity)) (v.filter(&["station", "quantity"], fields, "Show")) }
        (v.or_error(found.map(|own| results(&v, &quantity, &own)).map_err(Into::into)))
    };
    let title = format!("{}: {}", v.t("Forecast"), station.name());
    let tools = html! { a.button href=(crate::parts::text::station_address(&station.id)) { (v.t("Station")) } };
    Ok(Page::new(&v, &title).under("/forecasts").tools(tools).render(content).await)
}
