//! A calendar of daily means, and the course of a usual day.

use std::ops::Range;

use analysis::statistics::{mean, quantile};
use maud::{Markup, html};
use model::{Millis, Quantity, time::DAY};
use query::{Aggregated, Buckets, Series, Statistic, Step};

use super::{
    axes::{self, Scale, WIDTH},
    legend, points,
};
use crate::{
    parts::{
        period::bounds,
        text::{amount, number, percent},
    },
    view::{View, address},
};

pub const STATISTICS: [Statistic; 2] = [Statistic::Mean, Statistic::Coverage];
/// An average of less is not shown as one.
const COMPLETE: f64 = 0.75;
const SHADES: usize = 5;
pub const LONGEST_CALENDAR: Millis = 3 * 366 * DAY;

fn caption(v: &View, series: &Series, remark: &str) -> Markup {
    html! {
        figcaption {
            h2 { (v.label(&series.quantity)) " " span.unit { (series.unit.symbol()) } }
            span.muted { (remark) }
            button.plain type="button" data-picture { (v.t("Picture")) }
        }
    }
}

fn complete(buckets: &Aggregated) -> impl Iterator<Item = (Millis, f64)> {
    let rows = (0..buckets.start.len()).filter(|&at| buckets.columns[1][at] >= COMPLETE);
    rows.map(|at| (buckets.start[at], buckets.columns[0][at])).filter(|own| own.1.is_finite())
}

/// `all` are the daily means of one quantity, which share a scale. `period` is of whole days.
pub fn calendars(v: &View, period: &Range<Millis>, all: &[&(Series, Aggregated)]) -> Markup {
    let means = || all.iter().flat_map(|own| complete(&own.1)).map(|own| own.1);
    let (low, high) =
        (means().reduce(f64::min).unwrap_or(0.0), means().reduce(f64::max).unwrap_or(0.0));
    let shade =
        |mean: f64| (((mean - low) / (high - low) * SHADES as f64) as usize).min(SHADES - 1);
    let mut buckets = Buckets::new(Step::Days(1), v.zone());
    let days = std::iter::successors(Some(buckets.around(period.start)), |last| {
        Some(buckets.around(last.end))
    });
    let days = Vec::from_iter(days.take_while(|own| own.start < period.end));
    let month_of = |day: &Range<Millis>| v.clock(day.start, "%b %Y", "%Y年%-m月");
    let weekdays = Vec::from_iter(v.t("M T W T F S S").split(' '));

    let cell = |(series, found): &(Series, Aggregated), day: &Range<Millis>| {
        let date = v.zone().local(day.start).date();
        let offset = |date: jiff::civil::Date| i32::from(date.weekday().to_monday_zero_offset());
        let (x, y) = (
            24 * offset(date),
            36 + 24 * ((i32::from(date.day()) - 1 + offset(date.first_of_month())) / 7),
        );
        let values = found
            .start
            .binary_search(&day.start)
            .ok()
            .map(|at| [0, 1].map(|own| found.columns[own][at]));
        let (class, text) = match values {
            Some([mean, coverage]) if coverage >= COMPLETE => {
                (format!("shade-{}", shade(mean)), amount(mean, series.unit))
            }
            Some([_, coverage]) => {
                ("partial".into(), v.f("Too little data: {}", &[&percent(coverage)]))
            }
            None => ("missing".into(), v.t("No readings").into()),
        };
        let about = [
            ("station", series.station.to_string()),
            ("quantity", series.quantity.to_string()),
            ("unit", series.unit.name().into()),
        ];
        html! {
            a class=(class) href=(address("/explain", about.into_iter().chain(bounds(day)))) tabindex=[values.is_none().then_some(-1)] {
                title { (v.date(day.start)) ": " (text) }
                rect x=(x + 1) y=(y + 1) width="22" height="22" rx="3" {}
                text x=(x + 12) y=(y + 16) text-anchor="middle" { (date.day()) }
            }
        }
    };
    let key = |class: &str, text: &str| html! { li { svg.icon viewBox="0 0 20 20" aria-hidden="true" { g class=(class) { rect x="2" y="2" width="16" height="16" rx="3" {} } } (text) } };
    html! {
        @for own in all {
            figure.card.chart.calendar {
                (caption(v, &own.0, &v.station_name(own.0.station.as_str())))
                div.months { @for month in days.chunk_by(|a, b| month_of(a) == month_of(b)) {
                    svg viewBox="0 0 168 180" role="group" aria-label=(month_of(&month[0])) {
                        text.month x="2" y="13" { (month_of(&month[0])) }
                        @for (at, name) in weekdays.iter().enumerate() { text.tick x=(24 * at + 12) y="31" text-anchor="middle" { (name) } }
                        @for day in month { (cell(own, day)) }
                    }
                } }
                ul.legend {
                    @for at in 0..if high > low { SHADES } else { 1 } {
                        (key(&format!("shade-{at}"), &v.f("from {}", &[&number(low + (high - low) * at as f64 / SHADES as f64)])))
                    }
                    (key("partial", v.t("Too little data"))) (key("missing", v.t("No readings")))
                }
            }
        }
    }
}

/// `all` are the hourly means of one quantity.
pub fn usual_day(v: &View, all: &[&(Series, Aggregated)]) -> Markup {
    let by_hour = |(_, buckets): &&(Series, Aggregated)| {
        let mut hours = vec![Vec::new(); 24];
        complete(buckets)
            .for_each(|(time, mean)| hours[v.zone().local(time).hour() as usize].push(mean));
        let summary = |own: &Vec<f64>| {
            let [low, high] = [0.25, 0.75].map(|share| quantile(own.iter().copied(), share));
            [mean(own.iter().copied()), low, high]
        };
        Vec::from_iter(hours.iter().map(summary).enumerate().filter(|own| !own.1[0].is_nan()))
    };
    let (lines, Some((series, _))) = (Vec::from_iter(all.iter().map(by_hour)), all.first()) else {
        return html! {};
    };
    let values = || lines.iter().flatten().flat_map(|own| own.1);
    let extent = values().reduce(f64::min).zip(values().reduce(f64::max));
    let (x, names) = (
        |hour: f64| WIDTH * hour / 24.0,
        Vec::from_iter(all.iter().map(|own| v.station_name(own.0.station.as_str()))),
    );
    let hover = lines.iter().zip(&names).map(|(hours, name)| {
        let column = |(hour, values): &(usize, [f64; 3])| {
            format!("{} 3600000 {};", hour * 3_600_000, values.map(number).join(" "))
        };
        serde_json::json!({"name": name, "columns": String::from_iter(hours.iter().map(column))})
    });
    html! {
        figure.card.chart {
            (caption(v, series, v.t("The mean of each hour, and the middle half of the days")))
            @if let Some((low, high)) = extent.filter(|_| series.quantity != Quantity::WIND_DIRECTION) {
                @let scale = Scale::of(low, high);
                @let shapes = html! { @for (at, hours) in lines.iter().enumerate() { g class={ "line-" (at) } {
                    @for run in hours.chunk_by(|a, b| a.0 + 1 == b.0) {
                        @let side = |which: usize| { let scale = &scale; run.iter().map(move |own| (x(own.0 as f64 + 0.5), scale.y(own.1[which]))) };
                        polygon.band points=(points(side(2).chain(side(1).rev()))) {}
                        polyline.mean points=(points(side(0))) {}
                        path.dots d=(super::dots(side(0))) {}
                    }
                } } };
                div.plot.several[lines.len() > 1] tabindex="0" role="img" aria-label=(v.t("Time of day")) data-cycle data-from="0" data-to=(DAY)
                    data-unit=(series.unit.symbol()) data-lines=(serde_json::json!(Vec::from_iter(hover))) {
                    (axes::frame(&scale, (0..24).step_by(3).map(|hour| (x(hour.into()), format!("{hour:02}:00"))), &[], shapes))
                }
                (legend(names.iter().map(|own| &**own)))
            } @else if extent.is_some() { p.nothing { (v.t("Directions cannot be shown this way")) } }
            @else { p.nothing { (v.t("No complete hours to average")) } }
        }
    }
}
