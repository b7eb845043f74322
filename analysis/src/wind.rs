//! The wind, and how well the air mixes.

use model::{
    Millis,
    decimal::to_step,
    time::{DAY, HOUR},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::statistics::{mean, median};

/// m/s
pub const CALM: f64 = 0.5;

/// Directions that leave less of a unit vector than this have no common one.
const STEADY: f64 = 0.3;

/// One wind for several masts or times, as it is shown.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct MeanWind {
    /// Degrees that it blows from. Null in a calm, or if it is not steady.
    pub direction: Option<f64>,
    /// m/s
    pub speed: Option<f64>,
}

impl MeanWind {
    /// The median, so that a sheltered mast cannot mislead.
    pub fn of_masts(speeds: &[f64], directions: &[f64]) -> Self {
        // Of an even number, between the middle two.
        let middle = |all: Vec<f64>| {
            (median(all.iter().copied()) - median(all.iter().map(|own| -own))) / 2.0
        };
        Self::by(middle, speeds, directions)
    }

    pub fn over_time(speeds: &[f64], directions: &[f64]) -> Self {
        Self::by(mean, speeds, directions)
    }

    fn by(average: fn(Vec<f64>) -> f64, speeds: &[f64], directions: &[f64]) -> Self {
        let of_known = |all: &[f64], part: &dyn Fn(f64) -> f64| {
            average(all.iter().copied().filter(|own| own.is_finite()).map(part).collect())
        };
        let speed = Some(of_known(speeds, &|own| own)).filter(|own| own.is_finite());
        let way =
            [f64::sin, f64::cos].map(|part| of_known(directions, &|own| part(own.to_radians())));
        let is_steady = way[0].hypot(way[1]) >= STEADY && speed.is_none_or(|own| own >= CALM);
        Self {
            direction: is_steady.then(|| bearing(way).round() % 360.0),
            speed: speed.map(|own| to_step(own, 0.1)),
        }
    }
}

/// Pasquill's classes, from well mixed to still.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub enum Stability {
    A,
    B,
    C,
    D,
    E,
    F,
}

impl Stability {
    pub const ALL: [Self; 6] = [Self::A, Self::B, Self::C, Self::D, Self::E, Self::F];

    /// From m/s and the sun's degrees above the horizon. Nothing measures cloud, so the sky is taken
    /// as mostly clear. Of two classes, it takes the one nearer to D.
    pub fn of(speed: f64, sun: f64) -> Self {
        use Stability::*;
        let by_speed = match sun {
            60.0.. => [A, B, B, C, C],
            35.0.. => [B, B, C, D, D],
            15.0.. => [B, C, C, D, D],
            0.0.. => [D; 5],
            _ => [F, E, D, D, D],
        };
        by_speed[[2.0, 3.0, 5.0, 6.0].partition_point(|&edge| edge <= speed)]
    }

    /// Degrees, of the direction's quick swings.
    pub fn typical_spread(self) -> f64 {
        [25.0, 20.0, 15.0, 10.0, 5.0, 2.5][self as usize]
    }
}

/// Degrees above the horizon, to within about four.
pub fn sun_height(time: Millis, latitude: f64, longitude: f64) -> f64 {
    let since_solstice = (time as f64 / DAY as f64 + 10.0) / 365.2422;
    let declination = -23.44f64.to_radians() * (std::f64::consts::TAU * since_solstice).cos();
    let past_noon = (15.0 * (time % DAY) as f64 / HOUR as f64 + longitude - 180.0).to_radians();
    let (sine, cosine) = latitude.to_radians().sin_cos();
    (sine * declination.sin() + cosine * declination.cos() * past_noon.cos()).asin().to_degrees()
}

/// Yamartino's spread of directions in degrees, from the means of their sines and cosines.
pub fn spread(sine: f64, cosine: f64) -> f64 {
    let e = (1.0 - sine * sine - cosine * cosine).clamp(0.0, 1.0).sqrt();
    (e.asin() * (1.0 + 0.1547 * e.powi(3))).to_degrees()
}

/// The shortest turn from one bearing to another, from -180 to 180.
pub fn turn(from: f64, to: f64) -> f64 {
    (to - from + 180.0).rem_euclid(360.0) - 180.0
}

/// Of a way east and north.
pub fn bearing([east, north]: [f64; 2]) -> f64 {
    east.atan2(north).to_degrees().rem_euclid(360.0)
}

#[cfg(test)]
mod tests {
    use model::time::parse_rfc3339;

    use super::*;

    #[test]
    fn directions_spread_across_north() {
        assert_eq!(format!("{:.3}", spread(0.0, 10f64.to_radians().cos())), "10.008");
        assert_eq!([turn(350.0, 10.0), turn(10.0, 350.0)], [20.0, -20.0]);
    }

    #[test]
    fn a_sheltered_mast_does_not_turn_the_wind() {
        let wind = MeanWind::of_masts(&[3.0, 3.2, 0.1], &[0.0, 0.0, 110.0]);
        assert_eq!((wind.direction, wind.speed), (Some(0.0), Some(3.0)));
        assert_eq!(MeanWind::over_time(&[3.0], &[90.0, f64::NAN, 270.0]).direction, None);
    }

    #[test]
    fn the_sun_is_overhead_at_the_tropic_in_june() {
        let height = |time, east| sun_height(parse_rfc3339(time).unwrap(), 23.4, east);
        assert!(height("2026-06-21T04:00:00Z", 120.0) > 88.0);
        assert!((height("2026-12-21T12:00:00Z", 0.0) - 43.2).abs() < 1.0);
        assert_eq!(Stability::of(1.5, height("2026-06-21T00:00:00Z", 0.0)), Stability::F);
    }
}
