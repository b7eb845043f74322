//! How well the forecasts did, beside two that need no model.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Prediction;

#[derive(Debug, Clone, Copy, Default)]
pub struct Score {
    count: u32,
    /// Sums of the forecast's errors, of the two baselines' and of the hits.
    sums: [f64; 4],
}

/// Mean absolute errors, all on the same hours.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Accuracy {
    pub mae: f64,
    /// Of "same as now".
    pub mae_persistence: f64,
    /// Of "same as yesterday".
    pub mae_yesterday: f64,
    /// The share of outcomes inside the 80% interval.
    pub inside_interval: f64,
    pub forecasts: u32,
}

impl Score {
    pub(super) fn add(&mut self, outcome: f64, said: &Prediction, then: f64, yesterday: f64) {
        if then.is_finite() && yesterday.is_finite() {
            let [a, b, c] = [said.value, then, yesterday].map(|own| (own - outcome).abs());
            let hit = f64::from((said.low..=said.high).contains(&outcome));
            *self = self.plus(&Self { count: 1, sums: [a, b, c, hit] });
        }
    }

    fn plus(self, other: &Self) -> Self {
        let sums = std::array::from_fn(|at| self.sums[at] + other.sums[at]);
        Self { count: self.count + other.count, sums }
    }

    pub fn of_all(scores: &[Self]) -> Self {
        scores.iter().fold(Self::default(), Self::plus)
    }

    pub fn accuracy(&self) -> Option<Accuracy> {
        let [mae, mae_persistence, mae_yesterday, inside_interval] =
            self.sums.map(|sum| sum / f64::from(self.count));
        let forecasts = self.count;
        (forecasts > 0).then_some(Accuracy {
            mae,
            mae_persistence,
            mae_yesterday,
            inside_interval,
            forecasts,
        })
    }
}
