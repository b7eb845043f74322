//! Forecasts of a series' hourly means. The forecaster is handed the hours one at a time, and learns
//! from each outcome as it comes. So no forecast can depend on anything later, and its record is that
//! of the forecasts that it really would have made.

mod lead;
mod memory;
mod score;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;

pub use lead::Prediction;
use lead::{Issued, Lead};
use memory::Memory;
pub use score::{Accuracy, Score};

pub const HOURS_AHEAD: usize = 24;
/// Of values, before the first forecast.
pub const FEWEST_HOURS: usize = 96;
/// Since the last value, beyond which there is no forecast.
pub const STALEST_HOURS: usize = 6;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    TooShort,
    Stale,
    /// The last value is far above all that came before.
    Unprecedented,
}

pub struct Forecaster {
    memory: Memory,
    leads: Vec<Lead>,
    /// What was said in each of the last hours, the newest first, for each hour ahead.
    issued: VecDeque<Vec<Issued>>,
    /// The last day's values and this hour's, the newest first.
    recent: VecDeque<f64>,
    /// Of the forecasts that were made from this hour on.
    scored_from: usize,
    scores: [Score; HOURS_AHEAD],
}

impl Forecaster {
    /// Hours count from 0.
    pub fn new(scored_from: usize) -> Self {
        Self {
            memory: Memory::default(),
            leads: (0..HOURS_AHEAD).map(|_| Lead::default()).collect(),
            issued: VecDeque::new(),
            recent: vec![f64::NAN; HOURS_AHEAD + 1].into(),
            scored_from,
            scores: Default::default(),
        }
    }

    /// The next hour's mean, or NaN.
    pub fn observe(&mut self, value: f64) {
        let hour = self.memory.hours;
        self.recent.rotate_right(1);
        self.recent[0] = value;
        for (at, issued) in self.issued.iter().enumerate().filter(|_| value.is_finite()) {
            let Some(issued) = issued.get(at) else { continue };
            self.leads[at].learn(issued, value);
            if let Some(said) = issued.prediction.filter(|_| hour > self.scored_from + at) {
                self.scores[at].add(value, &said, self.recent[at + 1], self.recent[HOURS_AHEAD]);
            }
        }
        self.memory.add(value);
        let mut issued = (self.issued.len() == HOURS_AHEAD)
            .then(|| self.issued.pop_back())
            .flatten()
            .unwrap_or_default();
        issued.clear();
        if self.memory.silent_hours <= STALEST_HOURS && self.memory.values > 0 {
            self.leads.iter_mut().for_each(Lead::refit_if_due);
            let is_ready = self.memory.values >= FEWEST_HOURS;
            let issue =
                |(at, lead): (usize, &Lead)| lead.issue(self.memory.situation(at + 1), is_ready);
            issued.extend(self.leads.iter().enumerate().map(issue));
        }
        self.issued.push_front(issued);
    }

    /// For each of the hours after the last one observed.
    pub fn predictions(&self) -> Result<Vec<Prediction>, Doubt> {
        let newest = self.issued.front().ok_or(Doubt::TooShort)?;
        if newest.is_empty() {
            return Err(if self.memory.values < FEWEST_HOURS {
                Doubt::TooShort
            } else {
                Doubt::Stale
            });
        }
        let all = newest
            .iter()
            .map(|own| own.prediction.ok_or(Doubt::TooShort))
            .collect::<Result<_, _>>()?;
        if self.memory.is_unprecedented { Err(Doubt::Unprecedented) } else { Ok(all) }
    }

    /// For each of those hours, that its mean is above `level`.
    pub fn chances_above(&self, level: f64) -> Vec<f64> {
        let newest = self.issued.front().into_iter().flatten();
        newest.zip(&self.leads).map(|(issued, lead)| lead.chance_above(issued, level)).collect()
    }

    /// For each hour ahead.
    pub fn scores(&self) -> &[Score] {
        &self.scores
    }
}
