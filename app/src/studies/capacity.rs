//! How many tonnes a year each zone's air can take.

use analysis::{
    capacity::{coefficient, tonnes},
    statistics::{Estimate, mean, percentiles},
};
use model::{
    Quantity, Unit,
    time::{DAY, HOUR},
};
use query::Statistic;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    ControlZone, Year,
    grid::{Row, Steps},
    texts,
    winds::MASTS,
};
use crate::{App, Caller, Permission, Result, compute};

const FEWEST_DAYS: f64 = 7.0;
/// Of a zone, evenly picked.
const MOST_STATIONS: usize = 200;
/// The factor by which a guess at the mixing height may be out.
const MIXING_DOUBT: f64 = 1.5;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ZoneCapacity {
    pub id: String,
    pub zone: ControlZone,
    /// mg/m³
    pub annual_limit: Option<f64>,
    /// mg/m³. The mean of each hour's lower quartile among the stations, between the same for the
    /// lowest tenth and for the median.
    pub background: Option<Estimate>,
    /// Of readings that the background rests on.
    pub days: f64,
    /// The mean, in m/s.
    pub wind_speed: Option<f64>,
    /// A
    pub coefficient: Option<Estimate>,
    /// A year, from all sources.
    pub tonnes: Option<Estimate>,
    pub cannot_tell: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Capacity {
    pub year: i16,
    pub zones: Vec<ZoneCapacity>,
    pub assumptions: Vec<String>,
}

const ASSUMPTIONS: [&str; 4] = [
    "Capacity is A × (annual limit − background) × the zone's area ÷ √(all zones' area), after GB/T 3840-91. It treats the air as a well-mixed box, so it is an estimate for planning and cannot show a limit met at the boundary.",
    "H₂S, NH₃ and VOC have no official annual limit. The one shown is the site's own assumption.",
    "The background is the cleaner quarter of the stations in each hour, over the last twelve months of the year shown. With few stations it holds some of the site's own gas.",
    "Unless the zone gives A, that comes from the mean wind and an assumed mixing height. The range allows for that height being out by half, and for the background.",
];

/// With the days that it rests on.
fn background(rows: &[Row], hours: usize) -> (Option<Estimate>, f64) {
    let mut read = Vec::new();
    let hourly = Vec::from_iter((0..hours).filter_map(|at| {
        read.clear();
        read.extend(rows.iter().map(|own| own.columns[0][at]).filter(|own| own.is_finite()));
        (!read.is_empty()).then(|| percentiles(&mut read, [10.0, 25.0, 50.0]))
    }));
    let [low, value, high] =
        [0, 1, 2].map(|which| mean(hourly.iter().map(|own| own[which])).max(0.0));
    let days = hourly.len() as f64 / 24.0;
    ((days >= FEWEST_DAYS).then_some(Estimate { value, low, high }), days)
}

impl App {
    async fn zone_capacity(
        &self,
        caller: &Caller,
        (id, zone): (String, ControlZone),
        gas: &Quantity,
        steps: Steps,
        all_zones: f64,
    ) -> Result<ZoneCapacity> {
        let period = steps.start..steps.time(steps.count);
        let mut stations = self.masts(caller, gas, (None, &period), usize::MAX).await?;
        if let Some(members) = zone.group.as_ref().map(|name| self.stations.members(name)) {
            stations.retain(|own| members.contains(own));
        }
        let stations = Vec::from_iter(
            stations.iter().step_by(stations.len().div_ceil(MOST_STATIONS).max(1)).cloned(),
        );
        let near = stations.iter().find_map(|id| self.known_station(id).ok()?.position());
        let masts = self.masts(caller, &Quantity::WIND_SPEED, (near, &period), MASTS).await?;
        let of_wind = self.select(masts, &Quantity::WIND_SPEED, Some(Unit::MetresPerSecond));
        let (mut rows, winds) = tokio::try_join!(
            self.rows(
                caller,
                self.select(stations, gas, Some(Unit::MilligramsPerM3)),
                steps,
                &[Statistic::Mean]
            ),
            self.rows(caller, of_wind, steps, &[Statistic::Mean]),
        )?;
        rows.retain(|own| own.series.unit == Unit::MilligramsPerM3);
        let (background, days) = compute(move || background(&rows, steps.count)).await?;
        let speeds =
            || winds.iter().flat_map(|own| &own.columns[0]).copied().filter(|own| own.is_finite());
        let wind_speed = (speeds().count() as f64
            >= 24.0 * FEWEST_DAYS * winds.len().max(1) as f64)
            .then(|| mean(speeds()));
        let measured = wind_speed
            .map(|speed| Estimate::within(coefficient(speed, zone.mixing_height), MIXING_DOUBT));
        let a = zone.coefficient.map(|own| Estimate::within(own, 1.0)).or(measured);
        let annual_limit = zone.annual_limits.get(gas).copied();
        let tonnes = match (annual_limit, background, a) {
            (None, ..) => Err("The zone has no annual limit for this gas."),
            (_, None, _) => {
                Err("The background needs a week of readings from the zone's stations.")
            }
            (.., None) => Err("It needs a week of wind readings, or the region's A value."),
            (Some(limit), Some(clean), Some(a)) => {
                let [value, low, high] =
                    [(a.value, clean.value), (a.low, clean.high), (a.high, clean.low)]
                        .map(|(a, clean)| tonnes(a, limit - clean, zone.area, all_zones));
                Ok(Estimate { value, low, high })
            }
        };
        let cannot_tell = tonnes.err().map(Into::into);
        Ok(ZoneCapacity {
            id,
            zone,
            annual_limit,
            background,
            days,
            wind_speed,
            coefficient: a,
            tonnes: tonnes.ok(),
            cannot_tell,
        })
    }

    pub(super) async fn capacity_in(
        &self,
        caller: &Caller,
        gas: &Quantity,
        year: &Year,
    ) -> Result<Capacity> {
        super::field::check_weighable(gas)?;
        let steps = Steps::over(
            &self.settings().site.time_zone,
            &(year.reached - 365 * DAY..year.reached),
            HOUR,
        )?;
        let (all, mut zones) = (self.entries::<ControlZone>(caller)?, Vec::new());
        let area = all.iter().map(|own| own.entry.area).sum();
        for own in all {
            zones.push(self.zone_capacity(caller, (own.id, own.entry), gas, steps, area).await?);
        }
        Ok(Capacity { year: year.number, zones, assumptions: texts(&ASSUMPTIONS) })
    }

    pub async fn capacity(
        &self,
        caller: &Caller,
        gas: &Quantity,
        year: Option<i16>,
    ) -> Result<Capacity> {
        caller.require(Permission::Read)?;
        let _seat = self.analysis_seat().await?;
        self.capacity_in(caller, gas, &Year::of(&self.settings().site.time_zone, year)?).await
    }
}
