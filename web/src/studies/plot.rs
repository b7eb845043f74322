//! Values over time, with a line and a band for what is estimated.

use std::ops::Range;

use app::Estimate;
use maud::{Markup, html};
use model::Millis;

use crate::{
    chart::{
        axes::{self, Scale, WIDTH},
        dots, points,
    },
    view::View,
};

#[derive(Default)]
pub struct Plot {
    pub period: Range<Millis>,
    /// There is a gap between one run and the next.
    pub measured: Vec<Vec<(Millis, f64)>>,
    pub estimated: Vec<(Millis, Estimate)>,
    /// With their names.
    pub levels: Vec<(f64, String)>,
}

impl Plot {
    pub fn render(&self, v: &View, summary: &str) -> Markup {
        let values = self
            .measured
            .iter()
            .flatten()
            .map(|own| own.1)
            .chain(self.estimated.iter().flat_map(|own| [own.1.low, own.1.high]));
        let Some((low, high)) = values.clone().reduce(f64::min).zip(values.reduce(f64::max)) else {
            return html! { p.nothing { (v.t("No valid readings in this period")) } };
        };
        // A level that is far above would flatten the rest.
        let near = self.levels.iter().map(|own| own.0).filter(|&own| own < 4.0 * high);
        let scale = Scale::of(near.clone().fold(low, f64::min), near.fold(high, f64::max));
        let x = |time: Millis| {
            WIDTH * (time - self.period.start) as f64
                / (self.period.end - self.period.start).max(1) as f64
        };
        let side = |part: fn(&Estimate) -> f64| {
            let scale = &scale;
            self.estimated.iter().map(move |own| (x(own.0), scale.y(part(&own.1))))
        };
        let shapes = html! {
            g.line-1 {
                polygon.band points=(points(side(|own| own.high).chain(side(|own| own.low).rev()))) {}
                polyline.mean points=(points(side(|own| own.value))) {}
            }
            g.line-0 { @for run in &self.measured {
                @let places = run.iter().map(|own| (x(own.0), scale.y(own.1)));
                @if run.len() < 3 { path.dots d=(dots(places.clone())) {} }
                polyline.mean points=(points(places)) {}
            } }
        };
        let ticks =
            axes::time_ticks(v, &self.period).into_iter().map(|(time, text)| (x(time), text));
        html! { div.drawing role="img" aria-label=(summary) { (axes::frame(&scale, ticks, &self.levels, shapes)) } }
    }
}

pub fn caption(v: &View, title: &str, unit: &str, remark: Markup) -> Markup {
    html! {
        figcaption {
            h2 { (title) " " span.unit { (unit) } }
            (remark)
            button.plain type="button" data-picture { (v.t("Picture")) }
        }
    }
}

/// An estimate's interval and a stated amount, against a mark. `most` is at the right end.
pub fn gauge(
    estimate: Option<Estimate>,
    stated: Option<f64>,
    mark: Option<f64>,
    most: f64,
) -> Markup {
    let x = |value: f64| format!("{:.1}", 4.0 + 192.0 * (value / most.max(1e-300)).clamp(0.0, 1.0));
    html! {
        svg.gauge viewBox="0 0 200 18" aria-hidden="true" {
            path.track d="M4 9H196" {}
            @if let Some(own) = estimate { path.span d={ "M" (x(own.low)) " 9H" (x(own.high)) } {} circle cx=(x(own.value)) cy="9" r="4" {} }
            @if let Some(own) = stated { path.stated d={ "M" (x(own)) " 4l5 5l-5 5l-5-5z" } {} }
            @if let Some(own) = mark { path.bound d={ "M" (x(own)) " 0V18" } {} }
        }
    }
}
