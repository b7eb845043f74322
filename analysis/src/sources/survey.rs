//! The stations' readings in slices of time, with the background taken off.

use crate::{
    plume::{Air, LIGHTEST_WIND, Path, Release, Spot},
    statistics::{mean, median, quantile},
};

/// A plume seldom covers a station for three quarters of the time, or that share of the stations.
const CLEAN_SHARE: f64 = 0.25;
/// Median absolute deviations: three standard deviations.
const WIDEST_DRIFT: f64 = 4.5;

#[derive(Debug, Clone)]
pub struct Slice {
    /// Its number among all steps, which the calm ones have too.
    pub step: usize,
    /// In each of its parts. A plume that swings is the mean of where it has been.
    pub airs: Vec<Air>,
    /// For each station, in g/m³. NaN where it has none.
    pub readings: Vec<f64>,
}

#[derive(Debug)]
pub struct Survey {
    pub stations: Vec<Spot>,
    /// Those with enough wind for a plume.
    pub slices: Vec<Slice>,
    /// The slice and the station of each reading.
    pub samples: Vec<(u32, u32)>,
    /// For each of them, what lies above the background.
    pub excess: Vec<f64>,
    /// The cleanest air is several times what it was before.
    pub has_risen_everywhere: bool,
    reporting: usize,
}

fn clean(values: impl Iterator<Item = f64>) -> f64 {
    quantile(values.filter(|own| own.is_finite()), CLEAN_SHARE)
}

/// What each sensor reads in clean air. One that stood in the plume throughout would pass for a
/// sensor with an offset, so none may have risen much further than the others since `before`.
fn zeros(slices: &[Slice], before: &[Vec<f64>]) -> Vec<f64> {
    let middle = |all: &[f64]| median(all.iter().copied().filter(|own| own.is_finite()));
    let earlier = Vec::from_iter(before.iter().map(|own| clean(own.iter().copied())));
    let usual = Some(middle(&earlier)).filter(|own| own.is_finite()).unwrap_or(0.0);
    let earlier =
        Vec::from_iter(earlier.iter().map(|&own| if own.is_finite() { own } else { usual }));
    let rise = |(at, earlier)| clean(slices.iter().map(|own| own.readings[at])) - earlier;
    let rises: Vec<f64> = earlier.iter().enumerate().map(rise).collect();
    let common = middle(&rises);
    let scatter = middle(&Vec::from_iter(rises.iter().map(|own| (own - common).abs())));
    let zero = |(earlier, rise): (&f64, &f64)| earlier + rise.min(common + WIDEST_DRIFT * scatter);
    earlier.iter().zip(&rises).map(zero).collect()
}

impl Survey {
    /// `before` has what each station read in the days before, if anything.
    pub fn new(stations: Vec<Spot>, mut slices: Vec<Slice>, before: &[Vec<f64>]) -> Self {
        let has_read = |at: &usize| slices.iter().any(|own| own.readings[*at].is_finite());
        let (reporting, zeros) =
            ((0..stations.len()).filter(has_read).count(), zeros(&slices, before));
        let has_readings = |own: &Slice| own.readings.iter().any(|own| own.is_finite());
        slices.retain(|own| {
            mean(own.airs.iter().map(|own| own.speed)) >= LIGHTEST_WIND && has_readings(own)
        });
        let (mut samples, mut excess) = (Vec::new(), Vec::new());
        for (slice, own) in slices.iter().enumerate() {
            let above = || own.readings.iter().zip(&zeros).map(|(reading, zero)| reading - zero);
            let incoming = clean(above());
            for (station, above) in above().enumerate().filter(|own| own.1.is_finite()) {
                samples.push((slice as u32, station as u32));
                excess.push((above - incoming).max(0.0));
            }
        }
        let usual = clean(before.iter().flatten().copied());
        let has_risen_everywhere = usual > 0.0 && clean(zeros.into_iter()) > 3.0 * usual;
        Self { stations, slices, samples, excess, has_risen_everywhere, reporting }
    }

    pub fn reporting_stations(&self) -> usize {
        self.reporting
    }

    /// With evenly spaced slices, that have about `most` samples. The one with the most gas is among them.
    pub(super) fn thinned(&self, most: usize) -> Self {
        let every =
            self.samples.len().div_ceil(most).clamp(1, (self.slices.len() / 4).max(1)) as u32;
        let samples = || self.samples.iter().copied().zip(self.excess.iter().copied());
        let first = samples().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |own| own.0.0 % every);
        let kept = samples().filter(|own| own.0.0 % every == first);
        let (samples, excess) =
            kept.map(|((slice, station), excess)| ((slice / every, station), excess)).unzip();
        let slices =
            self.slices.iter().skip(first as usize).step_by(every as usize).cloned().collect();
        Self { stations: self.stations.clone(), slices, samples, excess, ..*self }
    }

    /// What 1 g/s would add to each sample, if the wind came from `veer` degrees further clockwise.
    pub fn plume(&self, release: &Release, veer: f64) -> Vec<f64> {
        let paths = Vec::from_iter(self.stations.iter().map(|own| Path::new(release, own)));
        let veered = |air: &Air| Air { from: (air.from + veer).rem_euclid(360.0), ..*air };
        let airs = Vec::from_iter(
            self.slices.iter().map(|own| Vec::from_iter(own.airs.iter().map(veered))),
        );
        let dilution = |&(slice, station): &(u32, u32)| {
            mean(airs[slice as usize].iter().map(|air| paths[station as usize].dilution(air)))
        };
        self.samples.iter().map(dilution).collect()
    }
}
