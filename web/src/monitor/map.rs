//! The site as an SVG, with a mark for each station. Where there are too many, one mark stands for
//! the worst of those near it, and leads to a closer view.

use std::collections::BTreeMap;

use app::{Boundary, Health, Station, Status};
use maud::{Markup, html};

use crate::{
    chart::points,
    parts::{
        ground::Ground,
        status::mark,
        text::{amount, station_address},
    },
    view::View,
};

const MOST_MARKS: usize = 600;
const CELL: f64 = 24.0;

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

fn marks(v: &View, ground: &Ground, pins: &[Pin]) -> Markup {
    let place = |pin: &Pin| Some(ground.place(pin.station.position()?)).filter(Ground::shows);
    let placed = pins.iter().filter_map(|pin| Some((pin, place(pin)?, 1)));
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
            @let is_many = count > 1 && ground.can_come_closer();
            // The list of stations serves a keyboard better than hundreds of stops.
            a href=(if is_many { ground.closer(v, (x, y), 6.0) } else { station_address(&pin.station.id) })
                transform=(format!("translate({x:.0} {y:.0})")) tabindex=[(!pin.is_in_alarm).then_some(-1)] {
                title { (pin.label(v)) @if count > 1 { " · " (v.f("the worst of {}", &[&count])) } }
                @if pin.is_in_alarm { circle.alarm-ring r="16" {} }
                (mark(pin.health()))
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
    let Some(ground) = Ground::around(v, pins.iter().filter_map(|own| own.station.position()))?
    else {
        return Ok(html! {});
    };
    let outline = |stations: &[Station]| {
        points(stations.iter().filter_map(|own| Some(ground.place(own.position()?))))
    };
    let shapes = html! {
        @if boundary.stations.len() <= MOST_MARKS { polygon.boundary points=(outline(&boundary.stations)) {} }
        @for stretch in &boundary.unguarded { polyline.unguarded points=(outline(stretch)) {} }
        g #marks { (marks(v, &ground, pins)) }
    };
    Ok(ground.draw(v, wind_from, shapes))
}
