//! Weather is a pure function of seed and time, so history and live readings join up.

use std::f64::consts::TAU;

use model::{
    Millis,
    time::{DAY, HOUR, MINUTE},
};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::plume::Stability;

/// The same random numbers whenever the same things are asked for.
pub fn random(seed: u64, what: u64, when: i64) -> Xoshiro256PlusPlus {
    let mixed = seed.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ what.wrapping_mul(0xC2B2_AE3D_27D4_EB4F);
    Xoshiro256PlusPlus::seed_from_u64(mixed.wrapping_add(when as u64))
}

/// Wanders smoothly between -1 and 1, with a new turn every `period`.
pub fn wander(seed: u64, what: u64, time: Millis, period: Millis) -> f64 {
    let knot = |n| random(seed, what, time.div_euclid(period) + n).random_range(-1.0..1.0);
    let part = time.rem_euclid(period) as f64 / period as f64;
    let eased = part * part * (3.0 - 2.0 * part);
    knot(0) * (1.0 - eased) + knot(1) * eased
}

#[derive(Debug, Clone, Copy)]
pub struct Weather {
    /// Degrees, where it blows from.
    pub wind_direction: f64,
    pub wind_speed: f64,
    pub stability: Stability,
    /// 1 at noon and -1 at midnight.
    pub sun: f64,
    pub temperature: f64,
    pub humidity: f64,
}

impl Weather {
    pub fn at(seed: u64, time: Millis) -> Self {
        let drift = |what, period| wander(seed, what, time, period);
        let daily = |lag: Millis| -(TAU * (time - lag).rem_euclid(DAY) as f64 / DAY as f64).cos();
        let (sun, warmth) = (daily(0), daily(2 * HOUR));
        let wind_speed =
            3.2 + 1.3 * drift(1, 9 * HOUR) + 0.7 * warmth + 0.4 * drift(2, 11 * MINUTE);
        let direction = 240.0
            + 150.0 * drift(3, 17 * HOUR)
            + 35.0 * drift(4, 2 * HOUR)
            + 12.0 * drift(5, 3 * MINUTE);
        let front = drift(6, 3 * DAY);
        Self {
            wind_direction: direction.rem_euclid(360.0),
            wind_speed,
            stability: Stability::of(wind_speed, sun),
            sun,
            temperature: 14.0 + 5.0 * warmth + 4.0 * front,
            humidity: 64.0 - 16.0 * warmth - 12.0 * front + 5.0 * drift(7, 5 * HOUR),
        }
    }
}
