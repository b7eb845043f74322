//! One series' next 24 hours.

use analysis::forecast::{Accuracy, Doubt, Forecaster, Score};
use model::{
    Millis, Quantity, StationId, Unit,
    time::{self, DAY, HOUR},
};
use query::{Series, Statistic, Step};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{
    grid::{Steps, hour_of},
    texts,
};
use crate::{App, Caller, Error, Judged, Limit, Result, compute};

/// What is older has all but faded from the model.
const HISTORY: Millis = 120 * DAY;
const SCORED_HOURS: usize = 30 * 24;
const SHOWN_HOURS: usize = 48;

#[derive(Debug, Clone)]
pub struct ForecastQuestion {
    pub station: StationId,
    pub quantity: Quantity,
    pub unit: Option<Unit>,
    /// With neither its id nor a `level`, the site's own strictest.
    pub limit: Option<String>,
    pub level: Option<f64>,
    /// It knows the whole hours before this.
    pub at: Millis,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct ForecastHour {
    pub start: i64,
    /// Of the hour's mean: as likely to be passed as not.
    pub value: f64,
    /// The 80% interval.
    pub low: f64,
    pub high: f64,
    /// That the hour's mean is above `level`.
    pub chance: Option<f64>,
    /// Of the last 30 days' forecasts this far ahead.
    pub accuracy: Option<Accuracy>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Forecast {
    #[schema(value_type = String)]
    pub unit: Unit,
    /// It knows the hours before this.
    pub issued: i64,
    /// The name of the limit that gives `level`.
    pub limit: Option<String>,
    pub level: Option<f64>,
    pub hours: Vec<ForecastHour>,
    /// Why there are no `hours`.
    pub cannot_tell: Option<String>,
    /// Of the last 30 days' forecasts, from 1 to 24 hours ahead.
    pub accuracy: Option<Accuracy>,
    /// The means of the 48 hours before `issued`.
    pub recent: Vec<Option<f64>>,
    pub assumptions: Vec<String>,
}

const ASSUMPTIONS: [&str; 3] = [
    "The forecast learns from this series' own last 120 days: its level, and its daily and weekly round. It knows nothing of the coming weather or of work on the site, and cannot foresee a leak.",
    "It is of hourly means. The line is the middle outcome, and the band is meant to hold 80% of them.",
    "The band, and the chance of passing a limit, come from its own errors in the last two weeks.",
];

fn is_hourly(limit: &Limit) -> bool {
    limit.statistic == Judged::Mean
        && limit.period.parse::<Step>().is_ok_and(|own| own == Step::Within(HOUR))
}

/// `level` has its limit's name, if it has one.
pub fn forecast(
    unit: Unit,
    means: &[f64],
    issued: Millis,
    level: Option<(Option<String>, f64)>,
) -> Forecast {
    let known = &means[means.iter().position(|own| own.is_finite()).unwrap_or(means.len())..];
    let mut forecaster = Forecaster::new(known.len().saturating_sub(SCORED_HOURS));
    known.iter().for_each(|&own| forecaster.observe(own));
    let (limit, level) = level.unzip();
    let (said, chances) =
        (forecaster.predictions(), level.map(|own| forecaster.chances_above(own)));
    let hours = said.iter().flatten().enumerate().map(|(at, own)| ForecastHour {
        start: issued + at as Millis * HOUR,
        value: own.value,
        low: own.low,
        high: own.high,
        chance: chances.as_ref().map(|own| own[at]),
        accuracy: forecaster.scores()[at].accuracy(),
    });
    let cannot_tell = said.as_ref().err().map(|doubt| match doubt {
        Doubt::TooShort => "A forecast needs four days of hourly means, from the last 120.",
        Doubt::Unprecedented => "The last hour is far above all that it has learnt from.",
        Doubt::Stale => "There has been no valid reading for more than 6 hours.",
    });
    let recent = &means[means.len().saturating_sub(SHOWN_HOURS)..];
    Forecast {
        unit,
        issued,
        limit: limit.flatten(),
        level,
        hours: hours.collect(),
        cannot_tell: cannot_tell.map(Into::into),
        accuracy: Score::of_all(forecaster.scores()).accuracy(),
        recent: recent.iter().map(|&own| own.is_finite().then_some(own)).collect(),
        assumptions: texts(&ASSUMPTIONS),
    }
}

impl App {
    /// The whole hours that a forecast at this time learns from.
    pub(super) fn hours_before(&self, time: Millis) -> Result<Steps> {
        let zone = &self.settings().site.time_zone;
        let issued = hour_of(zone, time);
        Steps::over(zone, &(issued - HISTORY..issued), HOUR)
    }

    /// In the series' unit, with its name.
    fn level_of(&self, limit: &Limit, series: &Series) -> Option<(Option<String>, f64)> {
        let celsius =
            limit.reference_temperature.unwrap_or(self.settings().site.reference_temperature);
        let conversion = limit.unit.conversion(series.unit, &series.quantity, celsius)?;
        (limit.quantity == series.quantity && is_hourly(limit))
            .then(|| (Some(limit.name.clone()), conversion.apply(limit.value)))
    }

    pub(super) fn strictest_level(&self, series: &Series) -> Option<(Option<String>, f64)> {
        let register = self.register();
        register
            .records
            .limits
            .values()
            .filter_map(|own| self.level_of(own, series))
            .min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// Those that a forecast can give the chance of passing.
    pub fn hourly_limits(
        &self,
        caller: &Caller,
        quantity: &Quantity,
    ) -> Result<Vec<crate::LimitRecord>> {
        let all = self.limits(caller)?.into_iter();
        Ok(all.filter(|own| own.limit.quantity == *quantity && is_hourly(&own.limit)).collect())
    }

    pub async fn forecast(&self, caller: &Caller, question: ForecastQuestion) -> Result<Forecast> {
        let ForecastQuestion { station, quantity, unit, limit, level, at } = question;
        let selection = self.select(vec![station.clone()], &quantity, unit);
        let series = Series { unit: self.unit_at(caller, &selection).await?, station, quantity };
        let level = match (limit, level) {
            (None, None) => self.strictest_level(&series),
            (None, Some(level)) if level.is_finite() => Some((None, level)),
            (Some(id), None) => {
                let unfit = || {
                    Error::Invalid(format!(
                        "{} is not a limit on this series' hourly means",
                        model::quoted(&id)
                    ))
                };
                Some(self.level_of(&self.limit(caller, &id)?.limit, &series).ok_or_else(unfit)?)
            }
            _ => {
                return Err(Error::Invalid(
                    "give either a `limit`, or a number as the `level`".into(),
                ));
            }
        };
        let (steps, _seat) = (self.hours_before(at.min(time::now()))?, self.analysis_seat().await?);
        let row = self.rows(caller, selection, steps, &[Statistic::Mean]).await?.pop();
        let means = row.map(|mut own| own.columns.remove(0)).unwrap_or_default();
        Ok(compute(move || forecast(series.unit, &means, steps.period().end, level)).await?)
    }
}
