//! Pictures by the direction of the wind.

use analysis::roses::{Roses, Sector};
use maud::{Markup, html};
use model::Unit;

use super::{
    plot::caption,
    wording::{interval, rough},
};
use crate::{
    chart::axes::round_below,
    parts::text::{amount, number, percent},
    view::View,
};

const RADIUS: f64 = 130.0;
const SHADES: usize = 5;

/// `width` is in degrees, and the radii are shares of the whole.
fn wedge(direction: f64, width: f64, inner: f64, outer: f64) -> String {
    let corner = |side: f64, share: f64| {
        let (sine, cosine) = (direction + side * width / 2.0).to_radians().sin_cos();
        format!("{:.1} {:.1}", RADIUS * share * sine, -RADIUS * share * cosine)
    };
    let [near, far] = [inner, outer].map(|own| format!("A{0:.0} {0:.0} 0 0", RADIUS * own));
    format!(
        "M{}L{}{far} 1 {}L{}{near} 0 {}Z",
        corner(-1.0, inner),
        corner(-1.0, outer),
        corner(1.0, outer),
        corner(1.0, inner),
        corner(-1.0, inner)
    )
}

struct Dial<'a> {
    title: &'a str,
    unit: &'a str,
    /// The value at its rim, and how its rings are named.
    rim: (f64, fn(f64) -> String),
    shapes: Markup,
    keys: Vec<(usize, String)>,
    remark: String,
}

impl Dial<'_> {
    fn render(self, v: &View) -> Markup {
        let ((rim, name), points) = (self.rim, v.t("N E S W").split(' '));
        let rings = (1..=5)
            .map(|at| f64::from(at) * round_below(rim / 2.0))
            .filter(|own| *own <= rim * 1.001);
        html! {
            figure.card.chart.rose {
                (caption(v, self.title, self.unit, html! {}))
                svg viewBox="-152 -152 304 304" role="img" aria-label={ (self.title) ". " (self.remark) } {
                    path.ring d="M-134 0H134M0-134V134" {}
                    @for own in rings.clone() { circle.ring r=(format!("{:.1}", RADIUS * own / rim)) {} }
                    (self.shapes)
                    @for own in rings { @let along = format!("{:.0}", 0.707 * RADIUS * own / rim); text.ring-name x={ "-" (along) } y={ "-" (along) } text-anchor="middle" { (name(own)) } }
                    @for (point, (x, y)) in points.zip([(0, -139), (143, 4), (0, 148), (-143, 4)]) { text.tick x=(x) y=(y) text-anchor="middle" { (point) } }
                }
                ul.legend { @for (shade, text) in &self.keys {
                    li { svg.icon viewBox="0 0 20 20" aria-hidden="true" { rect class={ "shaded shade-" (shade) } x="2" y="2" width="16" height="16" rx="3" {} } (text) }
                } }
                p.muted { (self.remark) }
            }
        }
    }
}

fn classes(edges: &[f64]) -> Vec<(usize, String)> {
    let name = |at: usize| match (at.checked_sub(1).map(|own| edges[own]), edges.get(at)) {
        (None, Some(&high)) => Some(format!("≤ {}", rough(high, 2))),
        (Some(low), Some(&high)) => {
            (low < high).then(|| format!("{}–{}", rough(low, 2), rough(high, 2)))
        }
        (low, None) => low.map(|low| format!("> {}", rough(low, 2))),
    };
    (0..=edges.len()).filter_map(|at| Some((at, name(at)?))).collect()
}

/// Each sector's length is its share of all samples.
fn stacked(roses: &Roses, counts: fn(&Sector) -> [u32; 5]) -> (f64, Markup) {
    let sum = |own: &Sector| f64::from(counts(own).iter().sum::<u32>());
    let (all, most) = (
        roses.sectors.iter().map(sum).sum::<f64>().max(1.0),
        roses.sectors.iter().map(sum).fold(1.0, f64::max),
    );
    let width = 0.9 * 360.0 / roses.sectors.len() as f64;
    let shapes = html! { @for sector in &roses.sectors { g {
        title { (sector.direction.round()) "°: " (percent(sum(sector) / all)) }
        @for (at, &count) in counts(sector).iter().enumerate().filter(|own| *own.1 > 0) {
            @let before = f64::from(counts(sector)[..at].iter().sum::<u32>());
            path class={ "shaded shade-" (at) } d=(wedge(sector.direction, width, before / most, (before + f64::from(count)) / most)) {}
        }
    } } };
    (most / all, shapes)
}

fn polar<'a>(v: &'a View, roses: &Roses, unit: Unit) -> Dial<'a> {
    let means = || roses.sectors.iter().flat_map(|own| own.rings.iter().flatten().copied());
    let (low, high) = (means().fold(f64::MAX, f64::min), means().fold(f64::MIN, f64::max));
    let edges = Vec::from_iter(
        (1..SHADES)
            .map(|at| low + (high - low) * at as f64 / SHADES as f64)
            .filter(|_| low <= high),
    );
    let rings = roses
        .sectors
        .iter()
        .filter_map(|own| own.rings.iter().rposition(Option::is_some))
        .max()
        .unwrap_or(0) as f64
        + 1.0;
    let shapes = html! { @for sector in &roses.sectors {
        @for (at, mean) in sector.rings.iter().enumerate().filter_map(|own| Some((own.0 as f64, (*own.1)?))) {
            path class={ "shaded shade-" (edges.partition_point(|&edge| edge < mean)) } d=(wedge(sector.direction, 360.0 / roses.sectors.len() as f64, at / rings, (at + 1.0) / rings)) {
                title { (sector.direction.round()) "°, " (number((at + 0.5) * roses.ring_width)) " m/s: " (amount(mean, unit)) }
            }
        }
    } };
    Dial {
        title: v.t("Polar plot"),
        unit: unit.symbol(),
        rim: (rings * roses.ring_width, |own| format!("{} m/s", number(own))),
        shapes,
        keys: classes(&edges),
        remark: v.t("The mean, by the wind's direction and speed.").into(),
    }
}

fn probability<'a>(v: &'a View, roses: &Roses, unit: Unit, percentile: f64) -> Dial<'a> {
    let known = || roses.sectors.iter().filter_map(|own| Some((own.direction, own.probability?)));
    let rim = (1.3 * known().map(|own| own.1.value).fold(0.01, f64::max)).min(1.0);
    let width = 0.9 * 360.0 / roses.sectors.len() as f64;
    let shapes = html! { @for (direction, own) in known() { g {
        title { (direction.round()) "°: " (percent(own.value)) " (" (interval(v, own.times(100.0))) ")" }
        path.shaded.shade-3 d=(wedge(direction, width, 0.0, own.value / rim)) {}
        path.whisker d=(wedge(direction, 0.0, own.low / rim, (own.high / rim).min(1.0))) {}
    } } };
    let remark = v.f("The share of each direction's samples above {}, percentile {} of all. Lines are 90% intervals.", &[&amount(roses.threshold, unit), &percentile]);
    Dial {
        title: v.t("Chance of a high value"),
        unit: "",
        rim: (rim, percent),
        shapes,
        keys: Vec::new(),
        remark,
    }
}

pub fn all(v: &View, roses: &Roses, unit: Unit, percentile: f64) -> Markup {
    let winds = roses.sectors.iter().map(|own| own.winds).sum::<u32>();
    let calm = percent(f64::from(roses.calms) / f64::from(roses.calms + winds).max(1.0));
    let rose = |title, unit, counts, edges: &[f64], remark| {
        let (rim, shapes) = stacked(roses, counts);
        Dial { title: v.t(title), unit, rim: (rim, percent), shapes, keys: classes(edges), remark }
            .render(v)
    };
    let in_calm =
        roses.calm_mean.map(|own| v.f("In a calm, the mean was {}.", &[&amount(own, unit)]));
    html! {
        div.roses {
            (rose("Wind rose", "m/s", |own| own.by_speed, &roses.speed_edges, v.f("Where the wind came from, in {} samples. Another {} were calm.", &[&winds, &calm])))
            (rose("Pollution rose", unit.symbol(), |own| own.by_level, &roses.level_edges, format!("{} {}", v.t("The same winds, by what they brought."), in_calm.unwrap_or_default())))
            (polar(v, roses, unit).render(v))
            (probability(v, roses, unit, percentile).render(v))
        }
    }
}
