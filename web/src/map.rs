//! The site as an SVG, with a mark for each station.

use app::Station;
use maud::{Markup, html};

use crate::{
    status::{State, Status},
    text,
};

const WIDTH: f64 = 960.0;
const HEIGHT: f64 = 660.0;
const MARGIN: f64 = 44.0;
const METRES_A_DEGREE: f64 = 111_195.0;

pub struct Pin<'a> {
    pub station: &'a Station,
    /// `None` if it has never reported the chosen quantity.
    pub status: Option<&'a Status>,
}

impl Pin<'_> {
    pub fn state(&self) -> State {
        self.status.map_or(State::Silent, |status| status.state)
    }

    pub fn address(&self) -> String {
        text::address("/station", &[("id", self.station.id.as_str())])
    }

    pub fn position(&self) -> Option<(f64, f64)> {
        self.station.details.latitude.zip(self.station.details.longitude)
    }

    fn label(&self) -> String {
        let name = self.station.name();
        match self.status {
            None => format!("{name}: no readings"),
            Some(status) if status.state == State::Silent => format!("{name}: {}", status.remark()),
            Some(status) => {
                let (value, unit) =
                    (text::number(status.newest.value), status.series.unit.symbol());
                format!("{name}: {value} {unit} ({})", status.remark())
            }
        }
    }
}

/// Size and shape say what the colour says.
pub fn mark(state: State) -> Markup {
    html! {
        g class={ "mark " (state.class()) } {
            @match state {
                State::Level(level) => circle r=([6.5, 8.5, 10.5, 12.0][level]) {},
                State::Flagged => path d="M0-9L9 7H-9Z" {},
                State::Silent => { circle r="8" {} path d="M-4-4L4 4M4-4L-4 4" {} },
            }
        }
    }
}

pub fn icon(state: State) -> Markup {
    html! { svg.icon viewBox="-13 -13 26 26" aria-hidden="true" { (mark(state)) } }
}

/// The largest of 1, 2 and 5 times a power of ten that is within `metres`.
fn round_distance(metres: f64) -> f64 {
    let power = 10f64.powf(metres.log10().floor());
    [5.0, 2.0]
        .into_iter()
        .map(|times| times * power)
        .find(|&round| round <= metres)
        .unwrap_or(power)
}

/// Draws the pins that have positions.
pub fn map(pins: &[Pin]) -> Markup {
    let placed: Vec<_> = pins.iter().filter_map(|pin| Some((pin, pin.position()?))).collect();
    let Some(&(_, origin)) = placed.first() else { return html! {} };
    let metres = |(latitude, longitude): (f64, f64)| {
        let east = ((longitude - origin.1 + 540.0) % 360.0 - 180.0) * origin.0.to_radians().cos();
        [east * METRES_A_DEGREE, (origin.0 - latitude) * METRES_A_DEGREE]
    };
    let [(left, right), (top, bottom)] = [0, 1].map(|axis| {
        let along = placed.iter().map(|(_, position)| metres(*position)[axis]);
        along.fold((0f64, 0f64), |(low, high), at| (low.min(at), high.max(at)))
    });
    let fit = |room: f64, extent: f64| (room - 2.0 * MARGIN) / extent.max(200.0);
    let scale = fit(WIDTH, right - left).min(fit(HEIGHT, bottom - top));
    let bar = round_distance(130.0 / scale);
    let cell = format!("{:.1}", bar * scale);
    html! {
        svg.map viewBox={ "0 0 " (WIDTH) " " (HEIGHT) } role="group" aria-label="Site map" {
            pattern #grid width=(cell) height=(cell) patternUnits="userSpaceOnUse" {
                path.grid d={ "M0 " (cell) "V0H" (cell) } {}
            }
            rect width="100%" height="100%" fill="url(#grid)" {}
            @for (pin, position) in &placed {
                @let [east, south] = metres(*position);
                @let x = WIDTH / 2.0 + (east - (left + right) / 2.0) * scale;
                @let y = HEIGHT / 2.0 + (south - (top + bottom) / 2.0) * scale;
                a href=(pin.address()) transform=(format!("translate({x:.1} {y:.1})")) {
                    title { (pin.label()) }
                    (mark(pin.state()))
                }
            }
            g.key transform={ "translate(16 " (HEIGHT - 16.0) ")" } {
                path d={ "M0-5V0H" (cell) "V-5" } {}
                text x="6" y="-7" {
                    @if bar < 1000.0 { (text::number(bar)) " m" } @else { (text::number(bar / 1000.0)) " km" }
                }
            }
            g.key transform={ "translate(" (WIDTH - 24.0) " 22)" } {
                text text-anchor="middle" { "N" }
                path d="M0 30V6M-5 13L0 6L5 13" {}
            }
        }
    }
}
