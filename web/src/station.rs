//! One station: its live values, and a chart for each quantity.

use std::ops::Range;

use app::{App, Caller, Station};
use axum::{
    Extension,
    extract::{Query, State},
};
use maud::{Markup, html};
use model::{
    Millis, Quantity, Zone,
    time::{self, DAY, EARLIEST, HOUR, MINUTE, parse_rfc3339, rfc3339},
};
use query::{Aggregated, Grouping, Selection, Series};
use serde::Deserialize;

use crate::{
    chart::{self, Chart},
    layout::{Page, PageResult, tabs},
    map::icon,
    status::{self, Status},
    text,
};

const SPANS: [(&str, &str, Millis); 5] = [
    ("1h", "Hour", HOUR),
    ("1d", "Day", DAY),
    ("1w", "Week", 7 * DAY),
    ("1mo", "Month", 31 * DAY),
    ("1y", "Year", 366 * DAY),
];

#[derive(Deserialize)]
pub struct Choice {
    #[serde(default)]
    id: String,
    span: Option<String>,
    /// The end of the charts. They follow the present without it.
    to: Option<String>,
    /// Set when the open page refreshes itself.
    refresh: Option<String>,
}

/// What the charts show.
struct Window<'a> {
    station: &'a Station,
    span: &'a str,
    period: Range<Millis>,
    is_live: bool,
}

impl<'a> Window<'a> {
    fn new(station: &'a Station, choice: &Choice, statuses: &[Status]) -> PageResult<Self> {
        let (span, _, length) = SPANS
            .into_iter()
            .find(|span| Some(span.0) == choice.span.as_deref())
            .unwrap_or(SPANS[1]);
        let now = time::now();
        let newest = statuses.iter().map(|status| status.newest.time).max().unwrap_or(now);
        let (end, is_live) = match &choice.to {
            Some(to) => (parse_rfc3339(to)?.clamp(EARLIEST, now + DAY), false),
            // Empty charts would hide that there is a history.
            None if newest < now - length.max(DAY) => (newest - newest % HOUR + HOUR, false),
            None => (now.max(newest + 1), true),
        };
        Ok(Self { station, span, period: end - length..end, is_live })
    }

    fn address(&self, span: &str, end: Option<Millis>) -> String {
        let end = end.map(|end| rfc3339(end - end % MINUTE).to_string());
        let query = [("id", self.station.id.as_str()), ("span", span)].into_iter();
        text::address(
            "/station",
            &Vec::from_iter(query.chain(end.as_deref().map(|end| ("to", end)))),
        )
    }

    fn controls(&self, zone: &Zone) -> Markup {
        let Range { start, end } = self.period;
        let kept_end = (!self.is_live).then_some(end);
        let spans = SPANS
            .into_iter()
            .map(|(span, name, _)| (name.into(), self.address(span, kept_end), span == self.span));
        let later = Some(end + (end - start)).filter(|&later| later < time::now());
        let (from, to) = (rfc3339(start).to_string(), rfc3339(end).to_string());
        let download = [
            ("station", self.station.id.as_str()),
            ("from", &from),
            ("to", &to),
            ("format", "csv"),
        ];
        html! {
            div.heading {
                (tabs("Period", spans))
                nav.tabs aria-label="Move in time" {
                    a href=(self.address(self.span, Some(start))) { "‹ Earlier" }
                    @if !self.is_live { a href=(self.address(self.span, later)) { "Later ›" } }
                }
                p.muted { (text::local_time(zone, start)) " to " (text::local_time(zone, end)) " (" (zone) ")" }
                a href=(text::address("/api/v1/readings", &download)) download="readings.csv" { "Download CSV" }
            }
        }
    }
}

pub async fn page(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Query(choice): Query<Choice>,
) -> PageResult {
    let station = app.station(&caller, &choice.id.parse()?)?;
    let selection = Selection { stations: vec![station.id.clone()], ..app.select_all() };
    let statuses = Status::of(&app, &caller, selection.clone()).await?;
    let window = Window::new(&station, &choice, &statuses)?;
    let length = window.period.end - window.period.start;

    // Long charts would not visibly change from one refresh to the next.
    let mut history = None;
    if choice.refresh.is_none() || (window.is_live && length <= DAY) {
        // In UTC, so that hours are whole in every zone and come from the summaries.
        let grouping = Grouping::new(chart::step_for(length), Zone::utc(), &chart::STATISTICS);
        let selection = Selection { period: window.period.clone(), ..selection };
        let buckets = app.aggregates(&caller, selection, grouping, query::Page::ALL, Vec::new());
        let series = Vec::from_iter(statuses.iter().map(|status| &status.series));
        history = Some((buckets.await?.0, app.longest_normal_waits(&caller, &series).await?));
    }

    let stream = Some(text::address("/api/v1/stream", &[("station", station.id.as_str())]));
    Ok(Page { app: &app, caller: &caller, title: station.name(), stream }.render(html! {
        div.heading {
            h1 { (station.name()) }
            p.muted {
                @if station.details.name.is_some() { (station.id) }
                @if let Some((north, east)) = station.details.latitude.zip(station.details.longitude) {
                    (format!(" · {north:.5}, {east:.5}"))
                }
            }
        }
        div #values.values data-live {
            @for status in &statuses { (value_card(status)) }
            @if statuses.is_empty() { p.card.muted { "This station has sent no readings yet." } }
        }
        @if let Some((history, waits)) = history {
            div #history data-live {
                (window.controls(&app.settings().site.time_zone))
                div.charts { @for (status, wait) in statuses.iter().zip(waits) { (chart_card(&app, &window, &status.series, wait, &history)) } }
                p.muted { "The line is the mean, and the band runs from minimum to maximum. Grey along the foot marks a gap." }
            }
        }
    }))
}

fn value_card(status: &Status) -> Markup {
    let has_bands = status::bands(&status.series.quantity).is_some();
    html! {
        section class={ "card value " (status.state.class()) } data-quantity=(status.series.quantity) {
            h2 { (status.series.quantity.label()) }
            @if has_bands || status.state != status::State::Level(0) { (icon(status.state)) }
            p.figure { (status.amount()) }
            p.remark { (status.remark()) }
        }
    }
}

fn chart_card(
    app: &App,
    window: &Window,
    series: &Series,
    longest_wait: Millis,
    history: &[(Series, Aggregated)],
) -> Markup {
    let found = history.iter().find(|(other, _)| other.quantity == series.quantity);
    let is_direction = series.quantity == Quantity::WIND_DIRECTION;
    html! {
        figure.card.chart data-quantity=(series.quantity) {
            figcaption {
                h2 { (series.quantity.label()) " " span.unit { (series.unit.symbol()) } }
                @if let Some((_, buckets)) = found.filter(|_| !is_direction) {
                    @let lowest = buckets.columns[1].iter().copied().fold(f64::INFINITY, f64::min);
                    @let highest = buckets.columns[2].iter().copied().fold(f64::NEG_INFINITY, f64::max);
                    span.muted { "min " (text::number(lowest)) " · max " (text::number(highest)) }
                }
            }
            @if let Some((_, buckets)) = found {
                @let (period, zone) = (window.period.clone(), &app.settings().site.time_zone);
                (Chart { buckets, period, zone, longest_wait, is_direction }.render())
            } @else {
                p.nothing { "No valid readings in this period" }
            }
        }
    }
}
