//! The wind as an incident began, and what the stations upwind of it read.

use std::{collections::BTreeMap, ops::Range};

use analysis::wind::{MeanWind, turn};
use model::{Millis, Quantity, StationId, Unit, Zone, time::MINUTE};
use query::{Aggregated, Grouping, Selection, Series, Statistic, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Incident;
use crate::{App, Caller, Result};

const BEFORE: Millis = 10 * MINUTE;
const NEAREST_VANES: usize = 5;
const UPWIND_STATIONS: usize = 5;
const UPWIND_DEGREES: f64 = 30.0;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Wind {
    /// Degrees that it blew from, over 10 minutes at the nearest stations. Null in a calm, or if they disagree.
    pub direction: Option<f64>,
    /// m/s
    pub speed: Option<f64>,
    /// The nearest within 30° of the wind, seen from the first alarm's station.
    pub upwind: Vec<Upwind>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Upwind {
    pub station: String,
    pub name: String,
    pub metres: f64,
    /// Its mean of the first alarm's gas in those minutes. Clean air puts the source in between.
    pub mean: Option<f64>,
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
}

impl App {
    pub(crate) async fn means(
        &self,
        caller: &Caller,
        (stations, period): (Vec<StationId>, &Range<Millis>),
        quantity: &Quantity,
        unit: Option<Unit>,
    ) -> Result<BTreeMap<StationId, f64>> {
        let selection = Selection {
            stations,
            quantities: vec![quantity.clone()],
            period: period.clone(),
            unit,
            ..self.select_all()
        };
        let grouping = Grouping::new(Step::Whole, Zone::utc(), &[Statistic::Mean]);
        let found = self
            .all_aggregates(caller, &selection, &grouping, Vec::<(Series, Aggregated)>::new())
            .await?;
        Ok(found
            .into_iter()
            .map(|(series, own)| (series.station, own.columns[0][0]))
            .filter(|own| !own.1.is_nan())
            .collect())
    }

    pub(super) async fn wind_at(
        &self,
        caller: &Caller,
        incident: &Incident,
    ) -> Result<Option<Wind>> {
        let of_air =
            incident.alarms.iter().map(|own| &own.alarm).filter(|own| !own.is_of_equipment());
        let Some(first) = of_air.min_by_key(|own| (own.withdrawn.is_some(), own.episode.onset))
        else {
            return Ok(None);
        };
        let (Some(Ok(centre)), Some(gas)) =
            (first.station.as_ref().map(|id| self.known_station(id)), &first.quantity)
        else {
            return Ok(None);
        };
        let mut around = Vec::from_iter(
            self.stations(caller)?.into_iter().map(|own| (centre.metres_to(&own), own)),
        );
        let distance = |own: &(Option<f64>, crate::Station)| {
            if own.1.id == centre.id { 0.0 } else { own.0.unwrap_or(f64::MAX) }
        };
        around.sort_by(|a, b| distance(a).total_cmp(&distance(b)));

        let period = first.episode.raised - BEFORE..first.episode.raised + 1;
        let directions =
            self.means(caller, (Vec::new(), &period), &Quantity::WIND_DIRECTION, None).await?;
        let vanes =
            around.iter().filter_map(|own| directions.get_key_value(&own.1.id)).take(NEAREST_VANES);
        let (vanes, degrees): (Vec<_>, Vec<f64>) =
            vanes.map(|(id, degrees)| (id.clone(), degrees)).unzip();
        if vanes.is_empty() {
            return Ok(None);
        }
        let speeds = self
            .means(caller, (vanes, &period), &Quantity::WIND_SPEED, Some(Unit::MetresPerSecond))
            .await?;
        let MeanWind { direction, speed } =
            MeanWind::of_masts(&Vec::from_iter(speeds.into_values()), &degrees);

        let is_upwind = |own: &&(Option<f64>, crate::Station)| {
            let off =
                centre.bearing_to(&own.1).zip(direction).map(|(bearing, from)| turn(from, bearing));
            own.0.is_some_and(|metres| metres > 0.0)
                && off.is_some_and(|off| off.abs() <= UPWIND_DEGREES)
        };
        let upwind = Vec::from_iter(around.iter().filter(is_upwind).take(UPWIND_STATIONS));
        let ids = upwind.iter().map(|own| own.1.id.clone()).chain([centre.id.clone()]).collect();
        let means = self.means(caller, (ids, &period), gas, first.unit).await?;
        let upwind = upwind.into_iter().map(|(metres, station)| Upwind {
            station: station.id.to_string(),
            name: station.name().into(),
            metres: metres.unwrap_or(0.0).round(),
            mean: means.get(&station.id).copied(),
            unit: first.unit,
        });
        Ok(Some(Wind { direction, speed, upwind: upwind.collect() }))
    }
}
