//! The wind at a place, step by step, from the masts nearest to it.

use std::{collections::BTreeSet, ops::Range};

use analysis::{
    statistics::median,
    wind::{MeanWind, bearing, spread},
};
use model::{Millis, Quantity, StationId, Unit, Zone, time::HOUR};
use query::{Aggregated, Grouping, Ingredient, Selection, Series, Shown, Statistic, Step};

use super::grid::{Row, Steps};
use crate::{App, Caller, Position, Result};

/// Their middle is taken, so that a sheltered one cannot mislead.
pub const MASTS: usize = 5;

/// NaN for what is not known.
#[derive(Debug, Default)]
pub struct Winds {
    pub directions: Vec<f64>,
    /// m/s
    pub speeds: Vec<f64>,
    /// Degrees, between the minutes of a step.
    pub spreads: Vec<f64>,
}

impl Winds {
    pub fn mean(&self) -> MeanWind {
        MeanWind::over_time(&self.speeds, &self.directions)
    }
}

fn middle(rows: &[Row], value: impl Fn(&[Vec<f64>]) -> f64) -> f64 {
    match rows {
        [only] => value(&only.columns),
        _ => median(rows.iter().map(|own| value(&own.columns)).filter(|own| own.is_finite())),
    }
}

impl App {
    /// The nearest that read it in the period. Those with no position come last.
    pub(super) async fn masts(
        &self,
        caller: &Caller,
        quantity: &Quantity,
        (near, period): (Option<Position>, &Range<Millis>),
        count: usize,
    ) -> Result<Vec<StationId>> {
        let newest = self.newest(caller, self.select(Vec::new(), quantity, None)).await?;
        let away = |id: &StationId| Some(near?.metres_to(self.known_station(id).ok()?.position()?));
        let all = newest.into_iter().filter(|own| own.1.time >= period.start);
        let mut all = Vec::from_iter(all.map(|(series, newest)| {
            (away(&series.station).unwrap_or(f64::MAX), series.station, newest.time)
        }));
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut found = Vec::new();
        for some in all.chunks(count) {
            // One that has read since may have been put up since.
            let is_later = |newest: Millis| newest >= period.end + HOUR;
            let later = some.iter().filter(|own| is_later(own.2)).map(|own| own.1.clone());
            let were_there = self.having_read(caller, later.collect(), quantity, period).await?;
            let some = some.iter().filter(|own| !is_later(own.2) || were_there.contains(&own.1));
            found.extend(some.map(|own| own.1.clone()).take(count - found.len()));
            if found.len() == count {
                break;
            }
        }
        Ok(found)
    }

    pub(super) async fn having_read(
        &self,
        caller: &Caller,
        stations: Vec<StationId>,
        quantity: &Quantity,
        period: &Range<Millis>,
    ) -> Result<BTreeSet<StationId>> {
        if stations.is_empty() {
            return Ok(BTreeSet::new());
        }
        let selection = Selection {
            period: period.clone(),
            shown: Shown::AsStored,
            ..self.select(stations, quantity, None)
        };
        let counting = Grouping::new(Step::Whole, Zone::utc(), &[Statistic::Count]);
        let found: Vec<(Series, Aggregated)> =
            self.all_aggregates(caller, &selection, &counting, Vec::new()).await?;
        Ok(found.into_iter().map(|own| own.0.station).collect())
    }

    /// `within` has the masts and the period.
    pub(super) async fn winds(
        &self,
        caller: &Caller,
        within: Selection,
        steps: Steps,
    ) -> Result<Winds> {
        let of = |quantity| Selection {
            quantities: vec![quantity],
            unit: Some(Unit::MetresPerSecond),
            ..within.clone()
        };
        let parts =
            [Ingredient::East, Ingredient::North, Ingredient::Minutes].map(Statistic::Ingredient);
        let (vanes, cups) = tokio::try_join!(
            self.rows(caller, of(Quantity::WIND_DIRECTION), steps, &parts),
            self.rows(caller, of(Quantity::WIND_SPEED), steps, &[Statistic::Mean]),
        )?;
        crate::compute(move || {
            let mut winds = Winds::default();
            for at in 0..steps.count {
                let part = |own: &[Vec<f64>], which: usize| own[which][at] / own[2][at];
                let way = [0, 1].map(|which| middle(&vanes, |own| part(own, which)));
                let has_way = way[0].abs() + way[1].abs() > 1e-6;
                winds.directions.push(if has_way {
                    (1e3 * bearing(way)).round() / 1e3
                } else {
                    f64::NAN
                });
                winds.spreads.push(middle(&vanes, |own| spread(part(own, 0), part(own, 1))));
                winds.speeds.push(middle(&cups, |own| own[0][at]));
            }
            winds
        })
        .await
        .map_err(Into::into)
    }
}
