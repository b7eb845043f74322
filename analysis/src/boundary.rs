//! Where gas could leave the site unseen. Places are metres east and north of any one point.

use crate::statistics::median;

/// About as wide as a plume, so a narrower gap lets nothing slip through.
const NARROWEST_DEGREES: f64 = 15.0;
/// Of the usual spacing. A site that was built with few stations is not warned for ever.
const WIDEST_SPACINGS: f64 = 1.5;
/// Sources are not all at the centre, and the wind swings.
const SWING_DEGREES: f64 = 20.0;
/// Of the site's width.
const OUTER_SHARE: f64 = 0.04;

/// For each place, whether it is about the furthest in some direction.
pub fn outermost(places: &[[f64; 2]]) -> Vec<bool> {
    let mut is_outer = vec![false; places.len()];
    for degrees in (0..180).step_by(5) {
        let (sine, cosine) = f64::from(degrees).to_radians().sin_cos();
        let along = || places.iter().map(|[east, north]| east * sine + north * cosine);
        let (low, high) = (along().fold(f64::MAX, f64::min), along().fold(f64::MIN, f64::max));
        let margin = (high - low) * OUTER_SHARE;
        for (is_outer, own) in is_outer.iter_mut().zip(along()) {
            *is_outer |= own <= low + margin || own >= high - margin;
        }
    }
    is_outer
}

/// Of a boundary's stations, clockwise as seen from their middle.
#[derive(Debug)]
pub struct Ring(Vec<(f64, usize)>);

/// From one working station to the next, both included, or the whole ring if fewer than two work.
#[derive(Debug, PartialEq)]
pub struct Stretch {
    pub stations: Vec<usize>,
}

impl Ring {
    /// Three places at least make a boundary.
    pub fn of(places: &[[f64; 2]]) -> Option<Self> {
        let middle = |axis: usize| {
            let along = || places.iter().map(|own| own[axis]);
            along().fold(f64::MAX, f64::min).midpoint(along().fold(f64::MIN, f64::max))
        };
        let (east, north) = (middle(0), middle(1));
        let bearing = |own: &[f64; 2]| (own[0] - east).atan2(own[1] - north).to_degrees();
        let mut ring = Vec::from_iter(places.iter().map(bearing).zip(0..));
        ring.sort_by(|a, b| a.0.total_cmp(&b.0));
        (ring.len() >= 3).then_some(Self(ring))
    }

    /// The places' numbers, in order.
    pub fn order(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|own| own.1)
    }

    /// Counts on past the end, for going round more than once.
    fn bearing(&self, at: usize) -> f64 {
        self.0[at % self.0.len()].0 + 360.0 * (at / self.0.len()) as f64
    }

    /// The stretches that the wind blows toward, and that are too long to be watched from their ends.
    pub fn unguarded(&self, works: impl Fn(usize) -> bool, wind_from: f64) -> Vec<Stretch> {
        let count = self.0.len();
        let spacing = median((0..count).map(|at| self.bearing(at + 1) - self.bearing(at)));
        let mut working = Vec::from_iter((0..count).filter(|&at| works(self.0[at].1)));
        let stretch = |from, to| Stretch {
            stations: (from..=to).map(|at: usize| self.0[at % count].1).collect(),
        };
        let Some(&first) = working.first() else { return vec![stretch(0, count)] };
        working.push(first + count);
        let is_open = |ends: &&[usize]| {
            let (start, width) =
                (self.bearing(ends[0]), self.bearing(ends[1]) - self.bearing(ends[0]));
            let into = (wind_from + 180.0 - start + SWING_DEGREES).rem_euclid(360.0);
            width > NARROWEST_DEGREES.max(WIDEST_SPACINGS * spacing)
                && into <= width + 2.0 * SWING_DEGREES
        };
        working.windows(2).filter(is_open).map(|ends| stretch(ends[0], ends[1])).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circle(count: u32) -> Vec<[f64; 2]> {
        let angles = (0..count).map(|at| std::f64::consts::TAU * f64::from(at) / f64::from(count));
        angles.map(|angle| [500.0 * angle.sin(), 500.0 * angle.cos()]).collect()
    }

    #[test]
    fn only_a_gap_downwind_is_unguarded() {
        let ring = Ring::of(&circle(8)).unwrap();
        let gaps = |dead: &[usize], from| {
            let found = ring.unguarded(|at| !dead.contains(&at), from);
            Vec::from_iter(found.into_iter().map(|own| own.stations))
        };
        assert!((0..360).all(|from| gaps(&[], from.into()).is_empty()));
        assert_eq!(gaps(&[2], 270.0), [[1, 2, 3]]);
        assert!([0.0, 90.0, 180.0].iter().all(|&from| gaps(&[2], from).is_empty()));
        assert_eq!(gaps(&[4, 5], 10.0), [[3, 4, 5, 6]]);
        assert_eq!(gaps(&[0, 1, 2, 3, 4, 5, 6, 7], 10.0)[0].len(), 9);
    }

    #[test]
    fn close_neighbours_cover_for_one_station() {
        let ring = Ring::of(&circle(90)).unwrap();
        assert_eq!(ring.unguarded(|at| at != 0, 180.0), []);
        assert_eq!(ring.unguarded(|at| at > 3, 180.0).len(), 1);
    }

    #[test]
    fn the_yard_is_not_the_boundary() {
        let places = [circle(6), vec![[0.0, 0.0], [200.0, 100.0]]].concat();
        assert_eq!(outermost(&places), [true, true, true, true, true, true, false, false]);
    }
}
