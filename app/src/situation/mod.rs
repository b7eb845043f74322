//! The site at one moment, for the overview and for a phone's home screen.

mod status;

use analysis::{
    boundary::{Ring, outermost},
    wind::MeanWind,
};
use foldhash::HashSet;
use model::{Millis, Quantity, StationId, Unit};
use query::Selection;
pub use status::{Health, Status, bands};

use crate::{App, Caller, Result, Station};

/// The first of them that has stations names the boundary. With neither, the outermost stations do.
const BOUNDARY_GROUPS: [&str; 2] = ["boundary", "fence"];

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

    pub async fn site_wind(&self, caller: &Caller, at: Option<Millis>) -> Result<Option<MeanWind>> {
        let quantities = vec![Quantity::WIND_SPEED, Quantity::WIND_DIRECTION];
        let selection =
            Selection { quantities, unit: Some(Unit::MetresPerSecond), ..self.select_all() };
        let statuses = self.statuses_then(caller, selection, at).await?;
        let [speeds, directions] =
            [Quantity::WIND_SPEED, Quantity::WIND_DIRECTION].map(|quantity| {
                let own = statuses.iter().filter(|own| own.series.quantity == quantity);
                Vec::from_iter(own.filter_map(Status::live))
            });
        let has_mast = !speeds.is_empty() || !directions.is_empty();
        Ok(has_mast.then(|| MeanWind::of_masts(&speeds, &directions)))
    }

    /// A station works if one of its `statuses` is live.
    pub fn boundary<'a>(
        &self,
        stations: &[Station],
        statuses: impl Iterator<Item = &'a Status>,
        wind: Option<MeanWind>,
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
