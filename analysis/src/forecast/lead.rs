//! The model for one number of hours ahead: a regression of the median, and its own past errors.

use std::collections::VecDeque;

use nalgebra::{SMatrix, SVector};

use super::memory::{CLUES, Fading, Situation};

/// Of the outcomes: the share that is meant to fall outside the interval.
const MISSES: f64 = 0.2;
/// How quickly the interval widens after a miss, and narrows after a hit.
const ADAPTING: f64 = 0.008;
/// In outcomes, as are the next three.
const REFIT_EVERY: usize = 24;
const REMEMBERED: f64 = 1500.0;
const KEPT_ERRORS: usize = 336;
const FEWEST_ERRORS: usize = 24;
/// Holds the weights near zero, as firmly as this many outcomes would.
const RIDGE: f64 = 0.3;
/// The same, divided by the outcomes so far: a few days can be fitted all too well.
const EARLY_RIDGE: f64 = 600.0;

type Clues = SVector<f64, CLUES>;

/// The middle outcome, and the interval that holds 80% of them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Prediction {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

pub struct Issued {
    situation: Situation,
    scaled: f64,
    pub prediction: Option<Prediction>,
}

#[derive(Default)]
pub struct Lead {
    /// The normal equations. Only the lower triangle is kept.
    squares: SMatrix<f64, CLUES, CLUES>,
    products: Clues,
    weights: Clues,
    unfitted: usize,
    error: Fading,
    weight: Fading,
    outcomes: usize,
    /// The newest last.
    errors: VecDeque<f64>,
    sorted_errors: Vec<f64>,
    /// Added to [`MISSES`], to choose the errors that bound the interval.
    slack: f64,
}

impl Lead {
    pub fn issue(&self, situation: Situation, is_ready: bool) -> Issued {
        let (scaled, errors) =
            (self.weights.dot(&Clues::from(situation.clues)), &self.sorted_errors);
        let prediction = (is_ready && errors.len() >= FEWEST_ERRORS).then(|| {
            let outer = ((MISSES + self.slack) / 2.0 * errors.len() as f64) as usize;
            let [low, value, high] =
                [errors[outer].min(0.0), 0.0, errors[errors.len() - 1 - outer].max(0.0)]
                    .map(|error| situation.value(scaled + error));
            Prediction { value, low, high }
        });
        Issued { situation, scaled, prediction }
    }

    pub fn learn(&mut self, Issued { situation, scaled, prediction }: &Issued, value: f64) {
        let outcome = situation.scaled(value).clamp(-12.0, 12.0);
        let error = outcome - scaled;
        self.error.add(error.abs(), 500.0);
        // Dividing by the error turns least squares into least absolute errors. Those count for more
        // where the series is high.
        let weight = situation.base.cosh() / (error.abs() + 0.3 * self.error.mean + 1e-6);
        let clues = &situation.clues;
        for (at, column) in self.squares.data.0.iter_mut().enumerate() {
            let times = weight * clues[at];
            column[at..].iter_mut().zip(&clues[at..]).for_each(|(sum, own)| *sum += times * own);
            self.products[at] += times * outcome;
        }
        self.weight.add(weight, REMEMBERED);
        (self.outcomes, self.unfitted) = (self.outcomes + 1, self.unfitted + 1);
        if self.errors.len() == KEPT_ERRORS {
            self.errors.pop_front();
        }
        self.errors.push_back(error);
        if let Some(said) = prediction {
            let missed = f64::from(!(said.low..=said.high).contains(&value));
            self.slack = (self.slack + ADAPTING * (MISSES - missed)).clamp(-MISSES, 0.6);
        }
    }

    pub fn refit_if_due(&mut self) {
        if self.unfitted < REFIT_EVERY {
            return;
        }
        let kept = 1.0 - std::mem::take(&mut self.unfitted) as f64 / REMEMBERED;
        self.squares *= kept;
        self.products *= kept;
        let ridge = self.weight.mean * (RIDGE + EARLY_RIDGE / self.outcomes as f64);
        if let Some(solver) =
            (self.squares + ridge * SMatrix::<f64, CLUES, CLUES>::identity()).cholesky()
        {
            self.weights = solver.solve(&self.products);
        }
        self.sorted_errors.clear();
        self.sorted_errors.extend(&self.errors);
        self.sorted_errors.sort_unstable_by(f64::total_cmp);
        // The weights give the middle outcome, and the chances must agree with it.
        let middle = self.sorted_errors[self.sorted_errors.len() / 2];
        self.sorted_errors.iter_mut().for_each(|own| *own -= middle);
    }

    /// The share of its past errors that would take the value there. Never quite none, or all.
    pub fn chance_above(&self, Issued { situation, scaled, .. }: &Issued, level: f64) -> f64 {
        let errors = &self.sorted_errors;
        let below = errors.partition_point(|error| situation.value(scaled + error) <= level);
        ((errors.len() - below) as f64 + 0.5) / (errors.len() + 1) as f64
    }
}
