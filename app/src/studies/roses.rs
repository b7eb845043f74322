//! Which winds bring a station its gas.

use std::ops::Range;

use analysis::{
    roses::{Roses, Samples},
    wind::CALM,
};
use model::{
    Invalid, Millis, Quantity, StationId, Unit,
    time::{HOUR, MINUTE},
};
use query::{Selection, Statistic, Step};
use serde::Serialize;
use utoipa::ToSchema;

use super::{grid::Steps, texts};
use crate::{App, Caller, Result, compute};

#[derive(Debug, Clone)]
pub struct RoseQuestion {
    pub station: StationId,
    pub quantity: Quantity,
    pub unit: Option<Unit>,
    pub period: Range<Millis>,
    pub wind_station: Option<StationId>,
    pub step: Option<Step>,
    pub sectors: Option<usize>,
    pub percentile: Option<f64>,
    pub calm: Option<f64>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct StationRoses {
    #[schema(value_type = String)]
    pub unit: Unit,
    /// Whose wind it is.
    pub wind_station: Option<String>,
    pub percentile: f64,
    #[serde(flatten)]
    pub roses: Roses,
    /// Why `points_to` is null.
    pub cannot_tell: Option<String>,
    pub assumptions: Vec<String>,
}

const ASSUMPTIONS: [&str; 3] = [
    "The wind at the mast is taken as the wind that brought the gas. Buildings and valleys can turn it.",
    "A direction says nothing of distance. Several stations' roses, or the study of an event, tell that.",
    "Sectors with fewer than 10 samples, and cells with fewer than 3, are left out. Intervals are 90%.",
];

impl RoseQuestion {
    fn terms(&self) -> Result<(Millis, usize, f64, f64), Invalid> {
        let (sectors, percentile) = (self.sectors.unwrap_or(36), self.percentile.unwrap_or(90.0));
        let (step, calm) = (self.step.unwrap_or(Step::Within(HOUR)), self.calm.unwrap_or(CALM));
        let wrong = |cause: &str| Err(Invalid(cause.into()));
        match step {
            _ if !(4..=72).contains(&sectors) => wrong("`sectors` runs from 4 to 72"),
            _ if !(0.0..100.0).contains(&percentile) => {
                wrong("`percentile` runs from 0 to below 100")
            }
            _ if !(0.0..=5.0).contains(&calm) => wrong("`calm` runs from 0 to 5 m/s"),
            Step::Within(length @ MINUTE..) if HOUR % length == 0 => {
                Ok((length, sectors, percentile, calm))
            }
            _ => wrong("`step` is whole minutes that divide an hour, such as 5m or 1h"),
        }
    }
}

impl App {
    pub async fn roses(&self, caller: &Caller, question: RoseQuestion) -> Result<StationRoses> {
        let (length, sectors, percentile, calm) = question.terms()?;
        let RoseQuestion { station, quantity, unit, period, wind_station, .. } = question;
        let selection = Selection {
            period: period.clone(),
            ..self.select(vec![station.clone()], &quantity, unit)
        };
        let (unit, _seat) = (self.unit_at(caller, &selection).await?, self.analysis_seat().await?);
        let mast = match wind_station {
            Some(id) => Some(self.station(caller, &id)?.id),
            None => {
                let (near, vane) =
                    (self.known_station(&station)?.position(), &Quantity::WIND_DIRECTION);
                match self
                    .having_read(caller, vec![station.clone()], vane, &period)
                    .await?
                    .pop_first()
                {
                    None => {
                        let masts = self.masts(caller, vane, (near, &period), 2).await?;
                        // With no positions, another station's wind may be another town's.
                        masts.first().filter(|_| near.is_some() || masts.len() == 1).cloned()
                    }
                    own => own,
                }
            }
        };
        let steps = Steps::over(&self.settings().site.time_zone, &period, length)?;
        let of_wind = Selection { stations: Vec::from_iter(mast.clone()), ..selection.clone() };
        let (mut rows, winds) = tokio::try_join!(
            self.rows(caller, selection, steps, &[Statistic::Mean]),
            self.winds(caller, of_wind, steps)
        )?;
        let values =
            rows.pop().map_or_else(|| vec![f64::NAN; steps.count], |mut own| own.columns.remove(0));
        let roses = compute(move || {
            let samples =
                Samples { directions: &winds.directions, speeds: &winds.speeds, values: &values };
            Roses::of(samples, sectors, percentile, calm)
        })
        .await?;
        let cannot_tell = match roses.points_to {
            Some(_) => None,
            None if roses.sectors.iter().all(|own| own.winds == 0) => {
                Some("No wind direction was read in this period.")
            }
            None if roses.sectors.iter().all(|own| own.mean.is_none()) => {
                Some("There are too few samples in this period.")
            }
            None => Some("No direction clearly brings more high values than the others."),
        };
        Ok(StationRoses {
            unit,
            wind_station: mast.map(|own| own.to_string()),
            percentile,
            roses,
            cannot_tell: cannot_tell.map(Into::into),
            assumptions: texts(&ASSUMPTIONS),
        })
    }
}
