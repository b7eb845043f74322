//! The rates at which some sources explain a survey best. The measure is Poisson's deviance: it
//! matches the amount of gas, so a plume that comes a little early or wide costs little.

use super::Survey;
use crate::{
    plume::Release,
    statistics::{Estimate, NINETY_PERCENT},
};

/// Degrees. Vanes are seldom set true, and the wind bends between mast and plume.
pub(super) const VEERS: [f64; 9] = [0.0, 5.0, -5.0, 10.0, -10.0, 15.0, -15.0, 20.0, -20.0];
const SAMPLES_FOR_VEER: usize = 4000;
const MOST_ROUNDS: usize = 100;
/// Of the gas: what may still move between sources in a round, when the fit is done.
const SETTLED: f64 = 3e-4;
/// Sources that are weighed against each other. Weaker ones are taken as silent.
const MOST_RIVALS: usize = 10;
/// The misfit may grow by this factor, and still be as good.
const AS_GOOD: f64 = 1.1;
/// Of the logarithm of a rate. A plume formula is right within a factor of 2 about nine times in ten.
const MODEL_ERROR: f64 = 0.45;
const BLOCKS: usize = 8;
const NEARLY_ALL: f64 = 0.85;

#[derive(Debug, Clone, Default)]
pub struct Part {
    /// g/s. `None` if the readings are explained as well without it.
    pub rate: Option<Estimate>,
    /// Of the gas above the background.
    pub share: f64,
    /// What 1 g/s would add to all the samples together.
    pub reach: f64,
    /// No other sources can stand in for it.
    pub is_needed: bool,
    /// Nearly all of its gas was read at one station.
    pub is_at_one_station: bool,
    /// For each sample, its share of the excess.
    pub shares: Vec<f32>,
}

#[derive(Debug)]
pub struct Fit {
    /// One for each source.
    pub parts: Vec<Part>,
    pub veer: f64,
    /// The share of the readings' variation that the plumes account for.
    pub explained: f64,
    /// For each sample.
    pub expected: Vec<f64>,
    /// What every sample has, that no plume explains.
    pub floor: f64,
}

#[derive(Clone)]
struct Solution {
    rates: Vec<f64>,
    floor: f64,
    expected: Vec<f64>,
    misfit: f64,
}

/// The factor by which a rate may be out, from the shares of its gas that parts of the time miss by.
pub fn uncertainty(misses: impl Iterator<Item = f64>) -> f64 {
    (NINETY_PERCENT
        * (misses.map(|own| own * own).sum::<f64>() + MODEL_ERROR.powi(2)).sqrt().min(5.0))
    .exp()
}

pub(super) fn misfit(excess: &[f64], expected: impl Iterator<Item = f64>) -> f64 {
    let term = |(&read, expected): (&f64, f64)| {
        expected - read + if read > 0.0 { read * (read / expected).ln() } else { 0.0 }
    };
    excess.iter().zip(expected).map(term).sum()
}

/// Several sums at once, which the processor can run side by side.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a
        .iter()
        .zip(b)
        .fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Each round hands every reading to the sources as they now explain it (Richardson and Lucy).
fn solve(excess: &[f64], plumes: &[Vec<f64>], uses: impl Fn(usize) -> bool) -> Solution {
    let (total, count) = (excess.iter().sum::<f64>(), excess.len() as f64);
    let reaches = Vec::from_iter(plumes.iter().map(|own| own.iter().sum::<f64>()));
    let used = Vec::from_iter((0..plumes.len()).filter(|&at| uses(at) && reaches[at] > 1e-30));
    let (mut rates, each) = (vec![0.0; plumes.len()], total / (used.len() + 1) as f64);
    used.iter().for_each(|&at| rates[at] = each / reaches[at]);
    let (mut floor, mut moved) = (each / count, total);
    let (mut expected, mut ratios) = (vec![0.0; excess.len()], Vec::new());
    for round in 0.. {
        expected.fill(floor);
        for &at in &used {
            expected.iter_mut().zip(&plumes[at]).for_each(|(sum, own)| *sum += rates[at] * own);
        }
        if round == MOST_ROUNDS || moved <= SETTLED * total {
            break;
        }
        ratios.clear();
        ratios.extend(excess.iter().zip(&expected).map(|(read, expected)| read / expected));
        floor = (floor * ratios.iter().sum::<f64>() / count).max(1e-6 * total / count);
        moved = 0.0;
        for &at in &used {
            let gas = rates[at] * dot(&plumes[at], &ratios);
            moved += (gas - rates[at] * reaches[at]).abs();
            rates[at] = gas / reaches[at];
        }
    }
    Solution { misfit: misfit(excess, expected.iter().copied()), rates, floor, expected }
}

impl Survey {
    fn plumes(&self, releases: &[Release], veer: f64) -> Vec<Vec<f64>> {
        releases.iter().map(|own| self.plume(own, veer)).collect()
    }

    fn part(&self, plume: &[f64], rate: f64, expected: &[f64], is_needed: bool) -> Part {
        let shares =
            Vec::from_iter(plume.iter().zip(expected).map(|(own, all)| (rate * own / all) as f32));
        let (mut by_station, mut misses) = (vec![0.0; self.stations.len()], [0.0; BLOCKS]);
        for (at, &(slice, station)) in self.samples.iter().enumerate() {
            let gas = f64::from(shares[at]) * self.excess[at];
            by_station[station as usize] += gas;
            misses[slice as usize * BLOCKS / self.slices.len()] += gas - rate * plume[at];
        }
        let gas: f64 = by_station.iter().sum();
        let factor = uncertainty(misses.iter().map(|own| own / gas));
        Part {
            rate: (gas > 0.0).then(|| Estimate::within(rate, factor)),
            reach: plume.iter().sum(),
            share: gas / self.excess.iter().sum::<f64>(),
            is_needed,
            is_at_one_station: by_station.iter().any(|&own| own > NEARLY_ALL * gas),
            shares,
        }
    }

    /// Whether an offset of the sensor that read the most would explain as much as a fit does.
    pub(super) fn could_be_a_fault(&self, fit: &Fit) -> bool {
        let (busiest, _) = self.busiest_station();
        let offset =
            Vec::from_iter(self.samples.iter().map(|own| f64::from(own.1 as usize == busiest)));
        solve(&self.excess, &[offset], |_| true).misfit
            <= AS_GOOD * misfit(&self.excess, fit.expected.iter().copied())
    }

    /// With its share of the gas.
    fn busiest_station(&self) -> (usize, f64) {
        let mut gas = vec![0.0; self.stations.len()];
        self.samples
            .iter()
            .zip(&self.excess)
            .for_each(|(own, excess)| gas[own.1 as usize] += excess);
        let most = gas.iter().enumerate().max_by(|a, b| a.1.total_cmp(b.1));
        most.map_or((0, 0.0), |(at, most)| (at, most / gas.iter().sum::<f64>()))
    }

    /// The sources that are worth weighing.
    fn shortlist(&self, releases: &[Release]) -> Vec<usize> {
        let mut rivals = Vec::from_iter(0..releases.len());
        if releases.len() > MOST_RIVALS {
            let plumes = self.plumes(releases, 0.0);
            let rates = solve(&self.excess, &plumes, |_| true).rates;
            let gas = Vec::from_iter(
                plumes.iter().zip(rates).map(|(own, rate)| rate * own.iter().sum::<f64>()),
            );
            rivals.sort_by(|&a, &b| gas[b].total_cmp(&gas[a]));
            rivals.truncate(MOST_RIVALS);
        }
        rivals
    }

    /// The veer that suits some sources best, and the misfit then.
    fn best_veer(&self, by_veer: &[Vec<Vec<f64>>], uses: impl Fn(usize) -> bool) -> (f64, f64) {
        let tried = VEERS
            .into_iter()
            .zip(by_veer)
            .map(|(veer, plumes)| (veer, solve(&self.excess, plumes, &uses).misfit));
        // One station cannot show where the middle of a plume lies.
        let tried = tried.take(if self.busiest_station().1 > NEARLY_ALL { 1 } else { VEERS.len() });
        tried.min_by(|a, b| a.1.total_cmp(&b.1)).expect("there are veers")
    }

    fn plumes_by_veer(
        &self,
        releases: &[Release],
        chosen: &[usize],
    ) -> [Vec<Vec<f64>>; VEERS.len()] {
        VEERS.map(|veer| chosen.iter().map(|&at| self.plume(&releases[at], veer)).collect())
    }

    /// For a survey that has no [`doubt`](Self::doubt).
    pub fn fit(&self, releases: &[Release]) -> Fit {
        let few = self.thinned(SAMPLES_FOR_VEER);
        let rivals = few.shortlist(releases);
        let by_veer = few.plumes_by_veer(releases, &rivals);
        let (veer, least) = few.best_veer(&by_veer, |_| true);
        let plumes = Vec::from_iter(rivals.iter().map(|&at| self.plume(&releases[at], veer)));
        let mut best = solve(&self.excess, &plumes, |_| true);
        let bar = AS_GOOD * best.misfit;
        // Under another veer, a neighbour may stand in for it.
        let is_needed = Vec::from_iter((0..plumes.len()).map(|out| {
            solve(&self.excess, &plumes, |at| at != out).misfit > bar
                && few.best_veer(&by_veer, |at| at != out).1 > AS_GOOD * least
        }));
        // A source that is not needed would only take gas from the true one.
        let gas = Vec::from_iter(
            plumes.iter().zip(&best.rates).map(|(own, rate)| rate * own.iter().sum::<f64>()),
        );
        let mut spare = Vec::from_iter((0..plumes.len()).filter(|&at| !is_needed[at]));
        spare.sort_by(|&a, &b| gas[a].total_cmp(&gas[b]));
        for out in spare {
            let without = solve(&self.excess, &plumes, |at| at != out && best.rates[at] > 0.0);
            if without.misfit <= bar {
                best = without;
            }
        }
        let mut fit = self.outcome(&plumes, best, veer, &is_needed);
        let weighed = std::mem::replace(&mut fit.parts, vec![Part::default(); releases.len()]);
        rivals.into_iter().zip(weighed).for_each(|(at, part)| fit.parts[at] = part);
        fit
    }

    /// Shares the gas among all the sources, as suits a long time, in which each may have released some.
    pub fn apportion(&self, releases: &[Release]) -> Fit {
        let few = self.thinned(SAMPLES_FOR_VEER);
        let (veer, _) =
            few.best_veer(&few.plumes_by_veer(releases, &few.shortlist(releases)), |_| true);
        let plumes = self.plumes(releases, veer);
        self.outcome(
            &plumes,
            solve(&self.excess, &plumes, |_| true),
            veer,
            &vec![false; plumes.len()],
        )
    }

    fn outcome(&self, plumes: &[Vec<f64>], best: Solution, veer: f64, is_needed: &[bool]) -> Fit {
        let part =
            |at: usize| self.part(&plumes[at], best.rates[at], &best.expected, is_needed[at]);
        let of_no_plume = solve(&self.excess, &[], |_| true).misfit;
        let explained =
            if of_no_plume > 0.0 { (1.0 - best.misfit / of_no_plume).max(0.0) } else { 0.0 };
        Fit {
            parts: (0..plumes.len()).map(part).collect(),
            veer,
            explained,
            expected: best.expected,
            floor: best.floor,
        }
    }
}
