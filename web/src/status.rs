//! How a series' newest reading is to be shown. No data is never good news: only a fresh reading
//! that counts gets a level.

use app::{App, Caller, SHORTEST_SILENCE};
use maud::{Markup, html};
use model::{Flag, Point, Quantity, time};
use query::{Page, Selection, Series};

use crate::text;

/// Where the map's colours change, in each gas's default unit. They are for display, not limits.
pub fn bands(quantity: &Quantity) -> Option<[f64; 3]> {
    match quantity.name() {
        "voc" => Some([0.25, 1.0, 5.0]),
        "nh3" => Some([0.3, 2.0, 25.0]),
        "h2s" => Some([0.005, 0.03, 1.0]),
        "lel" => Some([1.0, 10.0, 25.0]),
        _ => None,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum State {
    /// From 0 to 3.
    Level(usize),
    /// Reporting, but with a flag that does not count.
    Flagged,
    Silent,
}

#[derive(Debug, Clone)]
pub struct Status {
    pub series: Series,
    pub newest: Point,
    pub state: State,
}

impl State {
    pub fn class(self) -> &'static str {
        match self {
            State::Level(level) => ["level-0", "level-1", "level-2", "level-3"][level],
            State::Flagged => "flagged",
            State::Silent => "silent",
        }
    }
}

impl Status {
    pub async fn of(app: &App, caller: &Caller, selection: Selection) -> app::Result<Vec<Self>> {
        let (latest, _) =
            app.latest(caller, selection, Page::ALL, Vec::<(Series, Vec<Point>)>::new()).await?;
        let now = time::now();
        let age =
            |points: &[Point]| Some(now - points[0].time).filter(|&age| age > SHORTEST_SILENCE);
        let quiet = Vec::from_iter(
            latest.iter().filter_map(|(series, points)| age(points).and(Some(series))),
        );
        let mut waits = app.longest_normal_waits(caller, &quiet).await?.into_iter();
        let status = |(series, points): (Series, Vec<Point>)| {
            let is_silent = age(&points).is_some_and(|age| Some(age) > waits.next());
            Self::new(app, series, points[0], is_silent)
        };
        Ok(latest.into_iter().map(status).collect())
    }

    fn new(app: &App, series: Series, newest: Point, is_silent: bool) -> Self {
        let quantity = &series.quantity;
        let reference = app.settings().site.reference_temperature;
        let conversion = series.unit.conversion(quantity.default_unit(), quantity, reference);
        let value = conversion.map_or(f64::NAN, |conversion| conversion.apply(newest.value));
        let state = match bands(quantity) {
            _ if is_silent => State::Silent,
            _ if !newest.counts() => State::Flagged,
            Some(_) if newest.flag == Flag::OverRange => State::Level(3),
            bands => State::Level(bands.iter().flatten().filter(|&&from| value >= from).count()),
        };
        Self { series, newest, state }
    }

    pub fn amount(&self) -> Markup {
        html! {
            @if self.newest.flag == Flag::OverRange { "≥ " }
            (text::number(self.newest.value)) " " span.unit { (self.series.unit.symbol()) }
        }
    }

    /// Its age, and whatever is wrong with it.
    pub fn remark(&self) -> String {
        let age = text::duration(time::now() - self.newest.time);
        match (self.state, text::flag(self.newest.flag)) {
            (State::Silent, _) => format!("Silent for {age}"),
            (_, "") => format!("{age} ago"),
            (_, flag) => format!("{flag}, {age} ago"),
        }
    }
}
