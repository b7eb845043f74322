//! Series over time: a line for the mean, in a band from minimum to maximum so that a spike shows at
//! every zoom. Nothing is drawn across a gap.

pub mod axes;
pub mod cycles;
pub mod history;
pub mod remarks;

use std::{fmt::Write, ops::Range};

use axes::{Scale, WIDTH};
use history::{Column, Line};
use maud::{Markup, html};
use model::{Millis, Quantity, Unit};
use remarks::Remarks;

use crate::{
    parts::text::{amount, number},
    view::{View, address},
};

/// The style sheet has a colour and a dash for each.
pub const MOST_LINES: usize = 8;

pub struct Chart<'a> {
    pub v: &'a View,
    pub quantity: &'a Quantity,
    pub unit: Unit,
    pub period: Range<Millis>,
    pub lines: Vec<&'a Line>,
    pub remarks: Remarks,
}

pub fn legend<'a>(names: impl Iterator<Item = &'a str>) -> Markup {
    html! {
        ul.legend { @for (at, name) in names.enumerate() {
            li { svg viewBox="0 0 28 8" aria-hidden="true" class={ "swatch line-" (at) } { path.mean d="M0 4H28" {} } (name) }
        } }
    }
}

/// For the `points` of an SVG element.
pub fn points(all: impl Iterator<Item = (f64, f64)>) -> String {
    all.fold(String::new(), |mut text, (x, y)| {
        let _ = write!(text, "{},{} ", x.round() as i64, y.round() as i64);
        text
    })
}

/// For the `d` of a path with round ends.
pub fn dots(all: impl Iterator<Item = (f64, f64)>) -> String {
    points(all).split_terminator(' ').flat_map(|at| ["M", at, "h0"]).collect()
}

impl Chart<'_> {
    fn columns(&self) -> impl Iterator<Item = &Column> {
        self.lines.iter().flat_map(|own| own.runs.iter().flatten())
    }

    fn is_direction(&self) -> bool {
        *self.quantity == Quantity::WIND_DIRECTION
    }

    fn x(&self, time: Millis) -> f64 {
        let Range { start, end } = self.period;
        WIDTH * (time.clamp(start, end) - start) as f64 / (end - start) as f64
    }

    fn line(&self, line: &Line, scale: &Scale) -> Markup {
        let x = |own: &Column| self.x(own.start.midpoint(own.end));
        html! {
            @for run in &line.runs {
                @let means = run.iter().filter(|own| own.mean.is_finite()).map(|own| (x(own), scale.y(own.mean)));
                // Directions are dots, since 359° and 1° are neighbours.
                @if self.is_direction() { path.dots d=(dots(means)) {} } @else {
                    @let highs = run.iter().map(|own| (x(own), scale.y(own.max)));
                    polygon.band points=(points(highs.chain(run.iter().rev().map(|own| (x(own), scale.y(own.min)))))) {}
                    @if run.len() < 3 { path.dots d=(dots(means.clone())) {} }
                    polyline.mean points=(points(means)) {}
                }
            }
        }
    }

    /// A gap can be narrower than a pixel, so each is also marked along the foot.
    fn gaps(&self, line: &Line) -> String {
        let ends =
            line.runs.windows(2).map(|pair| [pair[0][pair[0].len() - 1].end, pair[1][0].start]);
        let marks = ends.map(|ends| ends.map(|own| self.x(own)));
        marks
            .map(|[from, to]| format!("M{from:.0} {WIDTH}H{:.0}", to.max(from + WIDTH / 250.0)))
            .collect()
    }

    /// What `charts.js` shows under the pointer.
    fn hover_data(&self) -> String {
        let line = |line: &&Line| {
            let mut columns = String::new();
            for own in line.runs.iter().flatten() {
                let [mean, min, max] = [own.mean, own.min, own.max].map(number);
                let _ = write!(
                    columns,
                    "{} {} {mean} {min} {max};",
                    own.start - self.period.start,
                    own.end - own.start
                );
            }
            let series = [
                ("station", line.series.station.as_str()),
                ("quantity", self.quantity.name()),
                ("unit", self.unit.name()),
            ];
            serde_json::json!({"name": line.name, "series": address("", series), "columns": columns})
        };
        serde_json::json!(Vec::from_iter(self.lines.iter().map(line))).to_string()
    }

    fn plot(&self, scale: &Scale, summary: &str) -> Markup {
        let (v, Remarks { levels, flagged, left_out }) = (self.v, &self.remarks);
        let ticks =
            axes::time_ticks(v, &self.period).into_iter().map(|(time, text)| (self.x(time), text));
        let shapes = html! {
            @for (period, _) in flagged {
                rect.flagged x=(format!("{:.0}", self.x(period.start))) height=(WIDTH)
                    width=(format!("{:.0}", (self.x(period.end) - self.x(period.start)).max(WIDTH / 400.0))) {}
            }
            @if !left_out.is_empty() { path.dots.left-out d=(dots(left_out.iter().map(|own| (self.x(own.0), scale.y(own.1))))) {} }
            @for (at, line) in self.lines.iter().enumerate() { g class={ "line-" (at) } { (self.line(line, scale)) } }
            @if let [only] = self.lines[..] { path.gap d=(self.gaps(only)) {} }
        };
        let flags =
            Vec::from_iter(flagged.iter().map(|(period, name)| (period.start, period.end, name)));
        html! {
            div.plot.several[self.lines.len() > 1] tabindex="0" role="img" aria-label=(summary) data-from=(self.period.start) data-to=(self.period.end)
                data-unit=(self.unit.symbol()) data-lines=(self.hover_data()) data-flags=(serde_json::json!(flags)) {
                (axes::frame(scale, ticks, levels, shapes))
            }
        }
    }

    pub fn render(&self) -> Markup {
        let (v, name) = (self.v, self.v.label(self.quantity));
        let low = self.columns().map(|own| own.min).reduce(f64::min);
        let high = self.columns().map(|own| own.max).reduce(f64::max);
        let extremes = low.zip(high).filter(|_| !self.is_direction());
        let extremes =
            extremes.map(|(low, high)| v.f("min {} · max {}", &[&number(low), &number(high)]));
        let left_out = self.remarks.left_out.iter().map(|own| own.1);
        // What does not count may be wild, so it sets the scale only where there is nothing else.
        let values =
            low.zip(high).or(left_out.clone().reduce(f64::min).zip(left_out.reduce(f64::max)));
        let scale = values.map(|(low, high)| match self.is_direction() {
            true => Scale::of_directions(),
            false => {
                let near = self
                    .remarks
                    .levels
                    .iter()
                    .map(|own| own.0)
                    .filter(|own| (high..2.0 * high).contains(own));
                Scale::of(low, near.reduce(f64::min).unwrap_or(high))
            }
        });
        let beyond = self
            .remarks
            .levels
            .iter()
            .filter(|own| scale.as_ref().is_some_and(|scale| !scale.holds(own.0)));
        html! {
            figure.card.chart id={ "chart-" (self.quantity) "-" (self.lines.first().map_or("", |own| own.series.station.as_str())) } data-quantity=(self.quantity) {
                figcaption {
                    h2 { (name) " " span.unit { (self.unit.symbol()) } }
                    span.muted { (extremes.as_deref().unwrap_or_default()) }
                    @if scale.is_some() { button.plain type="button" data-picture { (v.t("Picture")) } }
                }
                @match &scale {
                    Some(scale) => (self.plot(scale, &format!("{name}, {}. {}", v.between(self.period.start, self.period.end), extremes.unwrap_or_default()))),
                    None => p.nothing { (v.t("No valid readings in this period")) },
                }
                @if self.lines.len() > 1 { (legend(self.lines.iter().map(|own| &*own.name))) }
                @if let Some((level, name)) = beyond.min_by(|a, b| a.0.total_cmp(&b.0)) {
                    p.muted { (v.f("Off the scale: {}, {}", &[name, &amount(*level, self.unit)])) }
                }
            }
        }
    }
}

/// Once on a page with charts: how to read them, and what `charts.js` offers for a selection.
pub fn guide(v: &View) -> Markup {
    html! {
        p.muted.screen-only {
            (v.t("The line is the mean, and the band runs from minimum to maximum. Grey along the foot is a gap, and shaded readings do not count.")) " "
            (v.t("Click to explain a value, or drag over a period. The arrow keys, Shift and Enter do the same."))
        }
        template #selection-menu {
            div.selection-menu {
                a.button data-goes="zoom" href="/" { (v.t("Zoom in")) }
                a.button data-goes="/explain" href="/" { (v.t("Explain")) }
                @if v.may(app::Permission::Validate) { a.button data-goes="/correct" href="/" { (v.t("Invalidate…")) } }
            }
        }
    }
}
