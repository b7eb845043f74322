//! Sensors beside a reference instrument. Each series is `(time, average)`, in time order.

use model::Millis;
use serde::Serialize;
use utoipa::ToSchema;

use crate::statistics::{Regression, mean};

/// Two points always make a perfect line.
const FEWEST_PAIRS: usize = 3;

/// `sensor = slope × reference + intercept`
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct Fit {
    pub slope: f64,
    pub intercept: f64,
    pub r_squared: f64,
    /// Of the sensor against the reference, before any correction.
    pub rmse: f64,
}

/// How well several sensors agree with one another.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
pub struct Precision {
    /// The periods in which all of them have an average.
    pub periods: usize,
    /// About each period's mean.
    pub sd: f64,
    /// That, in percent of the mean of all. Null unless the mean is above zero.
    pub cv: Option<f64>,
}

fn at(series: &[(Millis, f64)], time: Millis) -> Option<f64> {
    series.binary_search_by_key(&time, |own| own.0).ok().map(|at| series[at].1)
}

/// `(reference, sensor)` for the times that both have.
pub fn pairs(reference: &[(Millis, f64)], sensor: &[(Millis, f64)]) -> Vec<(f64, f64)> {
    reference.iter().filter_map(|&(time, x)| Some((x, at(sensor, time)?))).collect()
}

impl Fit {
    pub fn of(pairs: &[(f64, f64)]) -> Option<Self> {
        let Regression { slope, intercept, r_squared } = Regression::of(pairs)?;
        let rmse = mean(pairs.iter().map(|(x, y)| (y - x).powi(2))).sqrt();
        (pairs.len() >= FEWEST_PAIRS).then_some(Self { slope, intercept, r_squared, rmse })
    }

    /// The gain and the offset that bring the sensor to the reference.
    pub fn correction(&self) -> (f64, f64) {
        (1.0 / self.slope, -self.intercept / self.slope)
    }
}

impl Precision {
    pub fn of(sensors: &[Vec<(Millis, f64)>]) -> Option<Self> {
        let all_at = |&(time, _): &(Millis, f64)| sensors.iter().map(|own| at(own, time)).collect();
        let periods: Vec<Vec<f64>> = sensors.first()?.iter().filter_map(all_at).collect();
        let squares = |values: &Vec<f64>| {
            let middle = mean(values.iter().copied());
            values.iter().map(|value| (value - middle).powi(2)).sum::<f64>()
        };
        let freedom = (periods.len() * sensors.len()) as f64 - 1.0;
        let sd = (periods.iter().map(squares).sum::<f64>() / freedom).sqrt();
        let level = mean(periods.iter().flatten().copied());
        let cv = (level > 0.0).then(|| 100.0 * sd / level);
        (sensors.len() > 1 && !periods.is_empty()).then_some(Self {
            periods: periods.len(),
            sd,
            cv,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_correction_inverts_the_fit() {
        let reference = [(0, 1.0), (1, 2.0), (2, 9.0), (3, 3.0)];
        let fit = Fit::of(&pairs(&reference, &[(0, 5.0), (1, 7.0), (3, 9.0)])).unwrap();
        assert_eq!((fit.slope, fit.intercept, fit.r_squared), (2.0, 3.0, 1.0));
        assert_eq!((fit.rmse, fit.correction()), ((77.0f64 / 3.0).sqrt(), (0.5, -1.5)));
        assert_eq!(Fit::of(&[(0.1, 1.0), (0.1, 2.0), (0.1, 3.0)]), None);
    }

    #[test]
    fn precision_takes_the_periods_that_all_sensors_have() {
        let found =
            Precision::of(&[vec![(0, 9.0), (1, 19.0), (2, 500.0)], vec![(0, 11.0), (1, 21.0)]]);
        let sd = (4.0f64 / 3.0).sqrt();
        assert_eq!(found, Some(Precision { periods: 2, sd, cv: Some(100.0 * sd / 15.0) }));
    }
}
