//! What every map stands on: the part of the site that is shown, its plan, the wind, and the zoom.

use std::sync::Arc;

use app::{Position, SitePlan};
use maud::{Markup, html};

use super::text::number;
use crate::{chart::axes::round_below, view::View};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 660.0;
const MARGIN: f64 = 36.0;
/// Metres across the map, at the closest.
const NARROWEST: f64 = 20.0;

pub struct Ground {
    origin: Position,
    /// Metres east and north of the origin.
    centre: (f64, f64),
    metres_across: f64,
    plan: Option<Arc<SitePlan>>,
}

fn corners(SitePlan { edges, .. }: &SitePlan) -> [Position; 2] {
    [(edges.north, edges.west), (edges.south, edges.east)]
        .map(|(latitude, longitude)| Position { latitude, longitude })
}

impl Ground {
    /// The view that the address holds, or else all the `places` and the plan.
    pub fn around(
        v: &View,
        mut places: impl Iterator<Item = Position>,
    ) -> app::Result<Option<Self>> {
        let (plan, Some(origin)) = (v.app.site_plan(&v.caller)?, places.next()) else {
            return Ok(None);
        };
        let asked =
            Vec::from_iter(v.text("view").split('_').filter_map(|own| own.parse::<f64>().ok()));
        if let [east, north, across] = asked[..]
            && asked.iter().all(|own| own.abs() < 1e8)
        {
            return Ok(Some(Self {
                origin,
                centre: (east, north),
                metres_across: across.max(NARROWEST),
                plan,
            }));
        }
        let ways =
            places.chain(plan.iter().flat_map(|own| corners(own))).map(|own| origin.way_to(own));
        let [west, east, south, north] = ways.fold([0f64; 4], |[west, east, south, north], way| {
            [west.min(way.0), east.max(way.0), south.min(way.1), north.max(way.1)]
        });
        let across = |extent: f64, room: f64| extent.max(200.0) * WIDTH / (room - 2.0 * MARGIN);
        let metres_across = across(east - west, WIDTH).max(across(north - south, HEIGHT));
        Ok(Some(Self {
            origin,
            centre: (west.midpoint(east), south.midpoint(north)),
            metres_across,
            plan,
        }))
    }

    /// Of the picture's units in a metre.
    pub fn scale(&self) -> f64 {
        WIDTH / self.metres_across
    }

    pub fn place(&self, position: Position) -> (f64, f64) {
        let (east, north) = self.origin.way_to(position);
        (
            WIDTH / 2.0 + (east - self.centre.0) * self.scale(),
            HEIGHT / 2.0 - (north - self.centre.1) * self.scale(),
        )
    }

    pub fn translation(&self, position: Position) -> String {
        let (x, y) = self.place(position);
        format!("translate({x:.0} {y:.0})")
    }

    pub fn shows(&(x, y): &(f64, f64)) -> bool {
        (0.0..WIDTH).contains(&x) && (0.0..HEIGHT).contains(&y)
    }

    pub fn can_come_closer(&self) -> bool {
        self.metres_across > NARROWEST
    }

    /// The address of a view around a point of this one.
    pub fn closer(&self, v: &View, (x, y): (f64, f64), times: f64) -> String {
        let east = self.centre.0 + (x - WIDTH / 2.0) / self.scale();
        let north = self.centre.1 - (y - HEIGHT / 2.0) / self.scale();
        v.with(&[("view", &format!("{east:.0}_{north:.0}_{:.0}", self.metres_across / times))])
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

    pub fn draw(&self, v: &View, wind_from: Option<f64>, marks: Markup) -> Markup {
        let middle = (WIDTH / 2.0, HEIGHT / 2.0);
        let moves = [
            ("←", "West", -0.3, 0.0),
            ("↑", "North", 0.0, -0.3),
            ("↓", "South", 0.0, 0.3),
            ("→", "East", 0.3, 0.0),
        ];
        html! {
            div.map-frame {
                svg.map viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="group" aria-label=(v.t("Site map")) {
                    @if let Some(plan) = &self.plan {
                        @let [(left, top), (right, bottom)] = corners(plan).map(|own| self.place(own));
                        image href={ "/api/v1/site-plan?saved=" (plan.saved) } x=(left) y=(top) width=(right - left) height=(bottom - top) preserveAspectRatio="none" {}
                    }
                    @if let Some(from) = wind_from {
                        pattern #airflow width="110" height="110" patternUnits="userSpaceOnUse" patternTransform={ "rotate(" (from) ")" } {
                            path.airflow d="M55 35V75M49 65L55 75L61 65" {}
                        }
                        rect width="100%" height="100%" fill="url(#airflow)" {}
                    }
                    (marks)
                    (self.keys())
                }
                nav.tabs.zoom aria-label=(v.t("Zoom")) {
                    a href=(self.closer(v, middle, 2.0)) aria-label=(v.t("Zoom in")) { "+" }
                    @if !v.text("view").is_empty() {
                        a href=(self.closer(v, middle, 0.5)) aria-label=(v.t("Zoom out")) { "−" }
                        @for (arrow, name, east, south) in moves {
                            a href=(self.closer(v, (middle.0 + east * WIDTH, middle.1 + south * HEIGHT), 1.0)) aria-label=(v.t(name)) { (arrow) }
                        }
                        a href=(v.with(&[("view", "")])) { (v.t("Whole site")) }
                    }
                }
            }
        }
    }
}
