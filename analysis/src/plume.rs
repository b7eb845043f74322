//! The Gaussian plume. Its width follows the measured swing of the wind (Pasquill's rule, in
//! Irwin's form), and its depth Briggs's curves. Lengths are in metres.

use std::f64::consts::TAU;

use crate::wind::{Stability, bearing};

/// m/s. The formula fails below it.
pub const LIGHTEST_WIND: f64 = 1.0;
/// m/s across the wind. Even the stillest night has this much.
const LEAST_GUSTS: f64 = 0.2;
/// What a source stands on stirs its gas over about this height at most. A stack is too slim to.
const TALLEST_WAKE: f64 = 10.0;
/// A cloud's edge lies this many standard deviations from its middle.
const EDGE: f64 = 2.15;
/// The curves say nothing of what is closer.
const NEAREST: f64 = 5.0;

#[derive(Debug, Clone, Copy)]
pub struct Air {
    /// Degrees.
    pub from: f64,
    /// m/s
    pub speed: f64,
    /// The standard deviation of the direction, in degrees.
    pub spread: f64,
    pub stability: Stability,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spot {
    pub east: f64,
    pub north: f64,
    pub height: f64,
}

#[derive(Debug, Clone, Copy)]
pub struct Release {
    pub spot: Spot,
    /// Of a pond or a yard.
    pub width: f64,
    pub is_among_buildings: bool,
}

impl Spot {
    pub fn metres_to(&self, other: &Self) -> f64 {
        (other.east - self.east).hypot(other.north - self.north)
    }

    pub fn bearing_to(&self, other: &Self) -> f64 {
        bearing([other.east - self.east, other.north - self.north])
    }
}

/// The standard deviation of a plume's height, `x` metres downwind.
fn depth(stability: Stability, x: f64, is_among_buildings: bool) -> f64 {
    use Stability::*;
    x * match (is_among_buildings, stability) {
        (false, A) | (true, C) => 0.20,
        (false, B) => 0.12,
        (false, C) => 0.08 / (1.0 + 0.0002 * x).sqrt(),
        (false, D) => 0.06 / (1.0 + 0.0015 * x).sqrt(),
        (false, E) => 0.03 / (1.0 + 0.0003 * x),
        (false, F) => 0.016 / (1.0 + 0.0003 * x),
        (true, A | B) => 0.24 * (1.0 + 0.001 * x).sqrt(),
        (true, D) => 0.14 / (1.0 + 0.0003 * x).sqrt(),
        (true, E | F) => 0.08 / (1.0 + 0.0015 * x).sqrt(),
    }
}

/// All about a release and a place that the wind does not change.
#[derive(Debug)]
pub struct Path {
    /// The wind from here carries the gas straight to the place.
    carried_by: f64,
    metres: f64,
    /// Of the plume's angle, as a share of the wind's swing.
    narrowing: f64,
    /// Radians that the source itself covers.
    own_angle: f64,
    /// For each class, the share of the gas in a metre at the place's height.
    at_height: [f64; 6],
}

impl Path {
    pub fn new(release: &Release, to: &Spot) -> Self {
        let (from, metres) = (release.spot, release.spot.metres_to(to).max(NEAREST));
        let wake = from.height.min(TALLEST_WAKE) / EDGE;
        let at_height = Stability::ALL.map(|class| {
            let depth = depth(class, metres, release.is_among_buildings).hypot(wake);
            let bell = |off: f64| (-0.5 * (off / depth).powi(2)).exp();
            // The ground reflects.
            (bell(to.height - from.height) + bell(to.height + from.height)) / (TAU.sqrt() * depth)
        });
        Self {
            carried_by: to.bearing_to(&from),
            metres,
            narrowing: 1.0 / (1.0 + 0.0308 * metres.powf(0.4548)),
            own_angle: release.width / (2.0 * EDGE) / metres,
            at_height,
        }
    }

    /// g/m³ for each g/s.
    pub fn dilution(&self, air: &Air) -> f64 {
        let speed = air.speed.max(LIGHTEST_WIND);
        let swing = air.spread.to_radians().max(LEAST_GUSTS / speed);
        // A restless wind takes a share of the gas in every direction. The rest narrows to match, so
        // that the middle of the plume is as strong as Pasquill has it.
        let stays = 1.0 / (1.0 + 2.0 * swing * swing);
        let variance = (stays * swing * self.narrowing).powi(2) + self.own_angle.powi(2);
        let off = (air.from - self.carried_by).abs();
        let exponent = -0.5 * off.min(360.0 - off).to_radians().powi(2) / variance;
        let straight =
            if exponent > -12.0 { exponent.exp() / (TAU * variance).sqrt() } else { 0.0 };
        let in_a_radian = stays * straight + (1.0 - stays) / TAU;
        in_a_radian * self.at_height[air.stability as usize] / (speed * self.metres)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GROUND: Spot = Spot { east: 0.0, north: 0.0, height: 0.0 };
    const RELEASE: Release = Release { spot: GROUND, width: 0.0, is_among_buildings: false };

    #[test]
    fn with_briggs_s_width_it_gives_the_textbook_figure() {
        let path = Path::new(&RELEASE, &Spot { north: 500.0, ..GROUND });
        let swing = 0.08 / 1.05f64.sqrt() / path.narrowing;
        let air =
            Air { from: 180.0, speed: 3.0, spread: swing.to_degrees(), stability: Stability::D };
        let micrograms = 1e6 * path.dilution(&air);
        assert!((micrograms - 119.9).abs() < 0.2, "{micrograms}");
    }

    #[test]
    fn all_the_gas_crosses_a_ring_around_its_source() {
        for (stability, height, is_among_buildings) in
            [(Stability::A, 2.0, false), (Stability::F, 30.0, false), (Stability::D, 8.0, true)]
        {
            let release =
                Release { spot: Spot { height, ..GROUND }, width: 40.0, is_among_buildings };
            let air = Air { from: 355.0, speed: 2.0, spread: 15.0, stability };
            let mut grams = 0.0;
            for (degrees, metres) in (0..360).flat_map(|own| (0..300).map(move |up| (own, up))) {
                let (sine, cosine) = f64::from(degrees).to_radians().sin_cos();
                let height = f64::from(metres) + 0.5;
                let spot = Spot { east: 300.0 * sine, north: 300.0 * cosine, height };
                grams += Path::new(&release, &spot).dilution(&air) * 2.0 * TAU * 300.0 / 360.0;
            }
            assert!((grams - 1.0).abs() < 0.01, "{stability:?}: {grams}");
        }
    }
}
