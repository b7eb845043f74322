//! From what many stations read, back to what was released.

mod fit;
mod search;
mod survey;
#[cfg(test)]
mod tests;

pub use fit::{Fit, Part, uncertainty};
pub use search::{Cell, Suspect};
pub use survey::{Slice, Survey};

use crate::plume::Release;

const FEWEST_STATIONS: usize = 3;
const FEWEST_SLICES: usize = 4;
/// Of the readings' variation. Plumes that explain less may be chance.
pub const LEAST_EXPLAINED: f64 = 0.2;
/// Of what the known sources leave unexplained. One more source always helps a little.
const UNKNOWN_MUST_EXPLAIN: f64 = 0.35;
/// Of the readings' variation. One more source can always make up for this much of the plume's own error.
const MODEL_ERRORS_SHARE: f64 = 0.1;

/// Why no source is named.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Doubt {
    TooFewStations,
    TooLittleWind,
    NoPlume,
    /// All stations rose together.
    Everywhere,
    /// Another source would explain the readings as well.
    Ambiguous,
    /// A fault of its sensor would look the same.
    OneStation,
}

#[derive(Debug)]
pub struct Finding {
    /// Of the known sources, and after them the suspect, if it is needed.
    pub fit: Fit,
    pub suspect: Suspect,
    pub needs_suspect: bool,
    /// The part that accounts for the most.
    pub likeliest: Result<usize, Doubt>,
}

impl Survey {
    pub fn doubt(&self) -> Option<Doubt> {
        match () {
            _ if self.reporting_stations() < FEWEST_STATIONS => Some(Doubt::TooFewStations),
            _ if self.slices.len() < FEWEST_SLICES => Some(Doubt::TooLittleWind),
            _ if self.excess.iter().all(|&own| own == 0.0) => Some(Doubt::NoPlume),
            _ => None,
        }
    }

    /// The search for an unknown source looks at `effort` samples at most.
    pub fn explain(&self, known: &[Release], effort: usize) -> Result<Finding, Doubt> {
        self.doubt().map_or(Ok(()), Err)?;
        let with = |suspect: &Suspect| self.fit(&[known, &[suspect.release]].concat());
        let (alone, few) = (self.fit(known), self.thinned(effort));
        // Known sources take up what they can of an unknown one's gas, so the search is made again
        // once they have given that back.
        let first = with(&few.search(known, &alone));
        let suspect = few.search(known, &first);
        let together = with(&suspect);
        // A source right beside one station explains any reading there, so it yields to a known one.
        let is_idle_guess =
            together.parts[known.len()].is_at_one_station && alone.explained >= LEAST_EXPLAINED;
        let needs_suspect = !is_idle_guess
            && together.explained >= LEAST_EXPLAINED.max(alone.explained + MODEL_ERRORS_SHARE)
            && 1.0 - together.explained <= (1.0 - alone.explained) * (1.0 - UNKNOWN_MUST_EXPLAIN);
        let fit = if needs_suspect { together } else { alone };
        let top = fit.parts.iter().enumerate().max_by(|a, b| a.1.share.total_cmp(&b.1.share));
        let likeliest = match top.filter(|_| fit.explained >= LEAST_EXPLAINED) {
            None if self.has_risen_everywhere => Err(Doubt::Everywhere),
            None => Err(Doubt::NoPlume),
            Some(_) if self.could_be_a_fault(&fit) => Err(Doubt::OneStation),
            Some((at, part)) if at == known.len() && part.is_at_one_station => {
                Err(Doubt::OneStation)
            }
            Some((_, part)) if !part.is_needed => Err(Doubt::Ambiguous),
            Some((at, _)) => Ok(at),
        };
        Ok(Finding { fit, suspect, needs_suspect, likeliest })
    }
}
