//! One gas at many stations, with the wind and the known sources, laid out in metres.

use std::{ops::Range, sync::Arc};

use analysis::{
    plume::{Air, Release, Spot},
    sources::{Slice, Survey},
    statistics::median,
    wind::{Stability, sun_height},
};
use model::{
    Invalid, Millis, Quantity, StationId, Unit, Zone,
    time::{DAY, HOUR, MINUTE},
};
use query::{Aggregated, Grouping, Selection, Series, Statistic, Step};

use super::{
    Source,
    grid::{Row, Steps},
    winds::{MASTS, Winds},
};
use crate::{App, Caller, MISSED_REPORTS, Position, Result, Station};

/// The nearest are used.
const MOST_STATIONS: usize = 400;
/// Metres. What is further is another site.
pub const REACH: f64 = 20_000.0;
/// Metres, for a station that states none.
const USUAL_INLET: f64 = 2.0;
/// What the sensors read in this time before shows their offsets.
const BEFORE: Millis = 7 * DAY;
const STEP_MINUTES: [Millis; 6] = [1, 5, 10, 15, 30, 60];

pub struct Field {
    pub origin: Position,
    pub steps: Steps,
    /// mg/m³, unless the gas has no mass that can be worked out.
    pub unit: Unit,
    pub stations: Vec<Station>,
    /// For each station, its mean in each step.
    pub readings: Vec<Vec<f64>>,
    before: Vec<Vec<f64>>,
    /// In `wind_steps`, of which a step has a whole number.
    pub winds: Winds,
    pub wind_steps: Steps,
    pub sources: Vec<(String, Arc<Source>)>,
    pub stability: Option<Stability>,
}

pub fn check_gas(quantity: &Quantity) -> Result<(), Invalid> {
    let wrong = || Invalid(format!("{quantity} has no source; choose a gas"));
    quantity.is_pollutant().then_some(()).ok_or_else(wrong)
}

pub fn check_weighable(gas: &Quantity) -> Result<(), Invalid> {
    gas.check_unit(Unit::MilligramsPerM3)
        .map_err(|_| Invalid(format!("{gas} has no known mass, so it has no tonnes")))
}

impl Field {
    pub fn has_mass(&self) -> bool {
        self.unit == Unit::MilligramsPerM3
    }

    pub fn spot(&self, station: &Station) -> Spot {
        let height = station.details.height.unwrap_or(USUAL_INLET);
        self.origin.spot(station.position().unwrap_or(self.origin), height)
    }

    pub fn releases(&self) -> Vec<Release> {
        let release = |(_, own): &(_, Arc<Source>)| Release {
            spot: self.origin.spot(own.position(), own.height),
            width: own.width,
            is_among_buildings: own.among_buildings,
        };
        self.sources.iter().map(release).collect()
    }

    /// In one of the `wind_steps`.
    pub fn air(&self, at: usize) -> Option<Air> {
        let (from, speed) = (self.winds.directions[at], self.winds.speeds[at]);
        let sun = sun_height(
            self.wind_steps.time(at) + self.wind_steps.length / 2,
            self.origin.latitude,
            self.origin.longitude,
        );
        let stability = self.stability.unwrap_or(Stability::of(speed, sun));
        // Minute means hide the quick swings.
        let spread = self.winds.spreads[at].hypot(stability.typical_spread());
        (from + speed + spread).is_finite().then_some(Air { from, speed, spread, stability })
    }

    /// Of some of the steps. It is in g/m³.
    pub fn survey(&self, steps: Range<usize>) -> Survey {
        let grams = |own: &f64| own / 1e3;
        let parts = (self.steps.length / self.wind_steps.length) as usize;
        let slice = |step: usize| Slice {
            step,
            airs: (step * parts..(step + 1) * parts).filter_map(|at| self.air(at)).collect(),
            readings: self.readings.iter().map(|own| grams(&own[step])).collect(),
        };
        let earlier = |(before, own): (&Vec<f64>, &Vec<f64>)| {
            let all = if steps.start == 0 {
                &before[..]
            } else {
                &own[steps.start.saturating_sub((BEFORE / HOUR) as usize)..steps.start]
            };
            all.iter().map(grams).collect()
        };
        let before = Vec::from_iter(self.before.iter().zip(&self.readings).map(earlier));
        Survey::new(
            self.stations.iter().map(|own| self.spot(own)).collect(),
            steps.clone().map(slice).collect(),
            &before,
        )
    }
}

impl App {
    /// Those that have a position, and read the gas in the period.
    pub(super) async fn placed_stations(
        &self,
        caller: &Caller,
        gas: &Quantity,
        period: &Range<Millis>,
    ) -> Result<Vec<(Station, Position)>> {
        check_gas(gas)?;
        self.units_of(&[], gas).await?;
        let ids = self.masts(caller, gas, (None, period), usize::MAX).await?;
        let stations = ids.iter().filter_map(|id| self.known_station(id).ok());
        Ok(stations.filter_map(|own| Some((own.clone(), own.position()?))).collect())
    }

    /// The shortest that most of the stations, and of the masts, report within.
    async fn step_for(
        &self,
        caller: &Caller,
        selections: [Selection; 2],
        shortest: Millis,
    ) -> Result<Millis> {
        let mut longest = shortest as f64;
        for selection in
            selections.into_iter().filter(|own| shortest < HOUR && !own.stations.is_empty())
        {
            let counting = Grouping::new(Step::Whole, Zone::utc(), &[Statistic::Count]);
            let counts = self
                .all_aggregates(caller, &selection, &counting, Vec::<(Series, Aggregated)>::new())
                .await?;
            let waits = self
                .longest_normal_waits(
                    caller,
                    &Vec::from_iter(counts.iter().map(|own| &own.0)),
                    selection.period.clone(),
                )
                .await?;
            // A station may report more often during an event.
            let length = (selection.period.end - selection.period.start) as f64;
            let gaps = counts.iter().zip(waits).map(|(own, wait)| {
                (length / own.1.columns[0][0]).min((wait / MISSED_REPORTS) as f64)
            });
            longest = longest.max(0.9 * median(gaps));
        }
        Ok(STEP_MINUTES
            .into_iter()
            .map(|own| own * MINUTE)
            .find(|&own| own as f64 >= longest)
            .unwrap_or(HOUR))
    }

    /// Around `near`, in steps no shorter than `shortest`.
    pub(super) async fn field(
        &self,
        caller: &Caller,
        gas: &Quantity,
        (period, shortest): (&Range<Millis>, Millis),
        near: Position,
    ) -> Result<Field> {
        let mut placed = self.placed_stations(caller, gas, period).await?;
        placed.retain(|own| near.metres_to(own.1) < REACH);
        placed.sort_by(|a, b| near.metres_to(a.1).total_cmp(&near.metres_to(b.1)));
        let ids: Vec<StationId> =
            placed.into_iter().take(MOST_STATIONS).map(|own| own.0.id).collect();
        let mut masts =
            self.masts(caller, &Quantity::WIND_DIRECTION, (Some(near), period), MASTS).await?;
        masts.retain(|id| {
            self.known_station(id)
                .ok()
                .and_then(|own| own.position())
                .is_none_or(|own| near.metres_to(own) < REACH)
        });
        let of_gas = self.select(ids, gas, Some(Unit::MilligramsPerM3));
        let of_wind = self.select(masts, &Quantity::WIND_DIRECTION, None);
        let within = |selection: Selection| Selection { period: period.clone(), ..selection };
        let length =
            self.step_for(caller, [of_gas.clone(), of_wind.clone()].map(within), shortest).await?;
        let zone = self.settings().site.time_zone.clone();
        let (steps, earlier) = (
            Steps::over(&zone, period, length)?,
            Steps::over(&zone, &(period.start - BEFORE..period.start - HOUR), HOUR)?,
        );
        let wind_steps = if length == 5 * MINUTE {
            Steps { length: MINUTE, count: 5 * steps.count, ..steps }
        } else {
            steps
        };
        let (mut rows, before, winds) = tokio::try_join!(
            self.rows(caller, within(of_gas.clone()), steps, &[Statistic::Mean]),
            self.rows(caller, of_gas, earlier, &[Statistic::Mean]),
            self.winds(caller, within(of_wind), wind_steps),
        )?;
        let mut units = rows.iter().map(|own| own.series.unit);
        let unit = units
            .clone()
            .find(|&own| own == Unit::MilligramsPerM3)
            .or(units.next())
            .unwrap_or(Unit::MilligramsPerM3);
        rows.retain(|own| own.series.unit == unit);
        let earlier = |row: &Row| {
            before
                .iter()
                .find(|own| own.series == row.series)
                .map(|own| own.columns[0].clone())
                .unwrap_or_default()
        };
        let mut sources = Vec::from_iter(self.register().records.entries.sources.clone());
        sources.retain(|own| near.metres_to(own.1.position()) < REACH);
        Ok(Field {
            origin: near,
            steps,
            unit,
            stations: rows
                .iter()
                .map(|own| self.known_station(&own.series.station))
                .collect::<Result<_>>()?,
            before: rows.iter().map(earlier).collect(),
            readings: rows.into_iter().map(|mut own| own.columns.remove(0)).collect(),
            winds,
            wind_steps,
            sources,
            stability: None,
        })
    }
}
