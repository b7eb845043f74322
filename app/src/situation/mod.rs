//! The site at one moment, for the overview and for a phone's home screen.

mod status;

use analysis::{
    boundary::{Ring, outermost},
    statistics::median,
    wind::CALM,
};
use foldhash::HashSet;
use model::{Millis, Quantity, StationId, Unit, decimal::to_step};
use query::Selection;
use serde::Serialize;
pub use status::{Health, Status, bands};
use utoipa::ToSchema;

use crate::{App, Caller, Result, Station};

/// The first of them that has stations names the boundary. With neither, the outermost stations do.
const BOUNDARY_GROUPS: [&str; 2] = ["boundary", "fence"];

/// The middle of what the working masts say, so that a sheltered one cannot mislead.
#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct SiteWind {
    /// Degrees that it blows from. Null in a calm, or if the vanes disagree.
    pub direction: Option<f64>,
    /// m/s
    pub speed: Option<f64>,
}

impl SiteWind {
    fn of(statuses: &[Status]) -> Option<Self> {
        let live = |quantity: Quantity| {
            statuses
                .iter()
                .filter(move |own| own.series.quantity == quantity)
                .filter_map(Status::live)
        };
        let speed = Some(median(live(Quantity::WIND_SPEED))).filter(|own| !own.is_nan());
        let [east, north] = [f64::sin, f64::cos]
            .map(|part| median(live(Quantity::WIND_DIRECTION).map(|own| part(own.to_radians()))));
        let is_steady = east.hypot(north) >= 0.3 && speed.is_none_or(|own| own >= CALM);
        let direction = is_steady.then(|| query::direction_of(east, north).round() % 360.0);
        (speed.is_some() || !east.is_nan())
            .then_some(Self { direction, speed: speed.map(|own| to_step(own, 0.1)) })
    }
}

/// The stations along the site's edge, clockwise.
pub struct Boundary {
    pub stations: Vec<Station>,
    /// The stretches that the wind blows toward, with no working station: each runs from one that
    /// works to the next.
    pub unguarded: Vec<Vec<Station>>,
}

impl App {
    /// Now, or `at` an earlier time.
    pub async fn statuses_then(
        &self,
        caller: &Caller,
        selection: Selection,
        at: Option<Millis>,
    ) -> Result<Vec<Status>> {
        match at {
            Some(time) => self.statuses_at(caller, selection, time).await,
            None => self.statuses(caller, selection).await,
        }
    }

    pub async fn site_wind(&self, caller: &Caller, at: Option<Millis>) -> Result<Option<SiteWind>> {
        let quantities = vec![Quantity::WIND_SPEED, Quantity::WIND_DIRECTION];
        let selection =
            Selection { quantities, unit: Some(Unit::MetresPerSecond), ..self.select_all() };
        Ok(SiteWind::of(&self.statuses_then(caller, selection, at).await?))
    }

    /// A station works if one of its `statuses` is live.
    pub fn boundary<'a>(
        &self,
        stations: &[Station],
        statuses: impl Iterator<Item = &'a Status>,
        wind: Option<SiteWind>,
    ) -> Boundary {
        let origin = stations.iter().find(|own| own.details.latitude.is_some());
        let place = |own: &'_ Station| origin?.way_to(own).map(<[f64; 2]>::from);
        let mut placed = Vec::from_iter(stations.iter().filter_map(|own| Some((own, place(own)?))));
        let places =
            |placed: &[(&Station, [f64; 2])]| Vec::from_iter(placed.iter().map(|own| own.1));
        let is_in = |own: &Station, group| {
            own.details.groups.iter().any(|own| own.eq_ignore_ascii_case(group))
        };
        match BOUNDARY_GROUPS.into_iter().find(|group| placed.iter().any(|own| is_in(own.0, group)))
        {
            Some(group) => placed.retain(|own| is_in(own.0, group)),
            None => {
                let mut is_outer = outermost(&places(&placed)).into_iter();
                placed.retain(|_| is_outer.next() == Some(true));
            }
        }
        let Some(ring) = Ring::of(&places(&placed)) else {
            return Boundary { stations: Vec::new(), unguarded: Vec::new() };
        };
        let working: HashSet<&StationId> =
            statuses.filter(|own| own.live().is_some()).map(|own| &own.series.station).collect();
        let (station, works) =
            (|at: usize| placed[at].0.clone(), |at: usize| working.contains(&placed[at].0.id));
        let from = wind.and_then(|own| own.direction);
        let open = from.into_iter().flat_map(|from| ring.unguarded(works, from));
        Boundary {
            stations: ring.order().map(station).collect(),
            unguarded: open.map(|own| own.stations.into_iter().map(station).collect()).collect(),
        }
    }
}
