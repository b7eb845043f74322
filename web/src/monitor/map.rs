//! The site as an SVG, with a mark for each station. Where there are too many, one mark stands for
//! the worst of those near it, and leads to a closer view.

use std::collections::BTreeMap;

use app::{Boundary, Health, SitePlan, Station, StationDetails, Status};
use maud::{Markup, html};

use crate::{
    chart::{axes::round_below, points},
    parts::{
        status::mark,
        text::{amount, number, station_address},
    },
    view::View,
};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 660.0;
const MARGIN: f64 = 36.0;
const MOST_MARKS: usize = 600;
const CELL: f64 = 24.0;
/// Metres across the map, at the closest.
const NARROWEST: f64 = 20.0;

pub struct Pin<'a> {
    pub station: &'a Station,
    /// `None` if it has no reading of the chosen quantity.
    pub status: Option<&'a Status>,
    pub is_in_alarm: bool,
}

impl Pin<'_> {
    pub fn health(&self) -> Health {
        self.status.map_or(Health::Silent, |status| status.health)
    }

    /// The higher, the more it needs to be seen.
    pub fn rank(&self) -> (bool, usize) {
        let rank = match self.health() {
            Health::Level(0) => 0,
            Health::Flagged => 1,
            Health::Silent => 2,
            Health::Level(level) => 2 + level,
        };
        (self.is_in_alarm, rank)
    }

    fn label(&self, v: &View) -> String {
        let value = || self.status.map(|own| amount(own.newest.value, own.series.unit));
        let state = v.trouble(self.status).map(Into::into).or_else(value).unwrap_or_default();
        let alarm =
            if self.is_in_alarm { format!(" ({})", v.t("In alarm")) } else { String::new() };
        format!("{}: {state}{alarm}", self.station.name())
    }
}

/// Which part of the site is shown.
struct Frame {
    origin: Station,
    /// Metres east and north of the origin.
    centre: (f64, f64),
    metres_across: f64,
}

fn spot(like: &Station, latitude: f64, longitude: f64) -> Station {
    let details = StationDetails {
        latitude: Some(latitude),
        longitude: Some(longitude),
        ..Default::default()
    };
    Station { id: like.id.clone(), details: details.into() }
}

fn corners(like: &Station, plan: &SitePlan) -> [Station; 2] {
    [spot(like, plan.edges.north, plan.edges.west), spot(like, plan.edges.south, plan.edges.east)]
}

impl Frame {
    fn of(v: &View, pins: &[Pin], plan: Option<&SitePlan>) -> Option<Self> {
        let origin =
            pins.iter().find(|own| own.station.details.latitude.is_some())?.station.clone();
        let asked =
            Vec::from_iter(v.text("view").split('_').filter_map(|own| own.parse::<f64>().ok()));
        if let [east, north, across] = asked[..]
            && asked.iter().all(|own| own.abs() < 1e8)
        {
            return Some(Self {
                origin,
                centre: (east, north),
                metres_across: across.max(NARROWEST),
            });
        }
        let corners = Vec::from_iter(plan.into_iter().flat_map(|plan| corners(&origin, plan)));
        let ways =
            pins.iter().map(|own| own.station).chain(&corners).filter_map(|own| origin.way_to(own));
        let [west, east, south, north] = ways.fold([0f64; 4], |[west, east, south, north], way| {
            [west.min(way.0), east.max(way.0), south.min(way.1), north.max(way.1)]
        });
        let across = |extent: f64, room: f64| extent.max(200.0) * WIDTH / (room - 2.0 * MARGIN);
        let metres_across = across(east - west, WIDTH).max(across(north - south, HEIGHT));
        Some(Self { origin, centre: (west.midpoint(east), south.midpoint(north)), metres_across })
    }

    fn scale(&self) -> f64 {
        WIDTH / self.metres_across
    }

    fn place(&self, station: &Station) -> Option<(f64, f64)> {
        let (east, north) = self.origin.way_to(station)?;
        Some((
            WIDTH / 2.0 + (east - self.centre.0) * self.scale(),
            HEIGHT / 2.0 - (north - self.centre.1) * self.scale(),
        ))
    }

    /// The address of a view around a point of this one.
    fn closer(&self, v: &View, (x, y): (f64, f64), times: f64) -> String {
        let east = self.centre.0 + (x - WIDTH / 2.0) / self.scale();
        let north = self.centre.1 - (y - HEIGHT / 2.0) / self.scale();
        v.with(&[("view", &format!("{east:.0}_{north:.0}_{:.0}", self.metres_across / times))])
    }

    fn marks(&self, v: &View, pins: &[Pin]) -> Markup {
        let is_within =
            |&(x, y): &(f64, f64)| (0.0..WIDTH).contains(&x) && (0.0..HEIGHT).contains(&y);
        let placed = pins
            .iter()
            .filter_map(|pin| Some((pin, self.place(pin.station).filter(is_within)?, 1)));
        let mut marks = Vec::from_iter(placed);
        if marks.len() > MOST_MARKS {
            let mut cells = BTreeMap::new();
            for (pin, (x, y), _) in marks {
                let cell =
                    cells.entry(((x / CELL) as u32, (y / CELL) as u32)).or_insert((pin, (x, y), 0));
                if pin.rank() > cell.0.rank() {
                    cell.0 = pin;
                }
                cell.2 += 1;
                if cell.2 > 1 {
                    cell.1 = [x, y].map(|own| ((own / CELL).floor() + 0.5) * CELL).into();
                }
            }
            marks = cells.into_values().collect();
        }
        marks.sort_by_key(|own| own.0.rank());
        html! {
            @for (pin, (x, y), count) in marks {
                @let is_many = count > 1 && self.metres_across > NARROWEST;
                // The list of stations serves a keyboard better than hundreds of stops.
                a href=(if is_many { self.closer(v, (x, y), 6.0) } else { station_address(&pin.station.id) })
                    transform=(format!("translate({x:.0} {y:.0})")) tabindex=[(!pin.is_in_alarm).then_some(-1)] {
                    title { (pin.label(v)) @if count > 1 { " · " (v.f("the worst of {}", &[&count])) } }
                    @if pin.is_in_alarm { circle.alarm-ring r="16" {} }
                    (mark(pin.health()))
                }
            }
        }
    }

    fn keys(&self) -> Markup {
        let bar = round_below(150.0 / self.scale());
        html! {
            g.key transform={ "translate(16 " (HEIGHT - 12.0) ")" } {
                path d=(format!("M0-5V0H{:.0}V-5", bar * self.scale())) {}
                text x="6" y="-7" { @if bar < 1000.0 { (number(bar)) " m" } @else { (number(bar / 1000.0)) " km" } }
            }
            g.key transform={ "translate(" (WIDTH - 20.0) " 22)" } {
                text text-anchor="middle" { "N" }
                path d="M0 30V6M-5 13L0 6L5 13" {}
            }
        }
    }
}

pub fn map(
    v: &View,
    pins: &[Pin],
    boundary: &Boundary,
    wind_from: Option<f64>,
) -> app::Result<Markup> {
    let plan = v.app.site_plan(&v.caller)?;
    let Some(frame) = Frame::of(v, pins, plan.as_deref()) else { return Ok(html! {}) };
    let outline = |stations: &[Station]| points(stations.iter().filter_map(|own| frame.place(own)));
    let picture = plan.as_ref().and_then(|plan| {
        let [first, last] = corners(&frame.origin, plan).map(|own| frame.place(&own));
        Some((plan.saved, first?, last?))
    });
    let middle = (WIDTH / 2.0, HEIGHT / 2.0);
    let moves = [
        ("←", "West", -0.3, 0.0),
        ("↑", "North", 0.0, -0.3),
        ("↓", "South", 0.0, 0.3),
        ("→", "East", 0.3, 0.0),
    ];
    Ok(html! {
        div.map-frame {
            svg.map viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="group" aria-label=(v.t("Site map")) {
                @if let Some((saved, (left, top), (right, bottom))) = picture {
                    image href={ "/api/v1/site-plan?saved=" (saved) } x=(left) y=(top) width=(right - left) height=(bottom - top) preserveAspectRatio="none" {}
                }
                @if let Some(from) = wind_from {
                    pattern #airflow width="110" height="110" patternUnits="userSpaceOnUse" patternTransform={ "rotate(" (from) ")" } {
                        path.airflow d="M55 35V75M49 65L55 75L61 65" {}
                    }
                    rect width="100%" height="100%" fill="url(#airflow)" {}
                }
                @if boundary.stations.len() <= MOST_MARKS { polygon.boundary points=(outline(&boundary.stations)) {} }
                @for stretch in &boundary.unguarded { polyline.unguarded points=(outline(stretch)) {} }
                g #marks { (frame.marks(v, pins)) }
                (frame.keys())
            }
            nav.tabs.zoom aria-label=(v.t("Zoom")) {
                a href=(frame.closer(v, middle, 2.0)) aria-label=(v.t("Zoom in")) { "+" }
                @if !v.text("view").is_empty() {
                    a href=(frame.closer(v, middle, 0.5)) aria-label=(v.t("Zoom out")) { "−" }
                    @for (arrow, name, east, south) in moves {
                        a href=(frame.closer(v, (middle.0 + east * WIDTH, middle.1 + south * HEIGHT), 1.0)) aria-label=(v.t(name)) { (arrow) }
                    }
                    a href=(v.with(&[("view", "")])) { (v.t("Whole site")) }
                }
            }
        }
    })
}
