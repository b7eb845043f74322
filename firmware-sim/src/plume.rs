//! The Gaussian plume, with Briggs's curves for open country.

use std::f64::consts::TAU;

/// Pasquill's classes, from well mixed to still.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stability {
    B,
    C,
    D,
    E,
    F,
}

impl Stability {
    /// For a moderate sun by day, and a clear sky by night.
    pub fn of(wind_speed: f64, sun: f64) -> Self {
        match wind_speed {
            ..3.0 if sun > 0.3 => Self::B,
            ..5.0 if sun > 0.3 => Self::C,
            ..2.0 if sun < -0.1 => Self::F,
            ..3.0 if sun < -0.1 => Self::E,
            _ => Self::D,
        }
    }

    /// The plume's spread across the wind and upward, in metres, `x` metres downwind.
    fn spread(self, x: f64) -> (f64, f64) {
        let (across, up) = match self {
            Self::B => (0.16, 0.12),
            Self::C => (0.11, 0.08 / (1.0 + 0.0002 * x).sqrt()),
            Self::D => (0.08, 0.06 / (1.0 + 0.0015 * x).sqrt()),
            Self::E => (0.06, 0.03 / (1.0 + 0.0003 * x)),
            Self::F => (0.04, 0.016 / (1.0 + 0.0003 * x)),
        };
        (across * x / (1.0 + 0.0001 * x).sqrt(), up * x)
    }
}

/// g/m³ at ground level for each g/s released. Distances are in metres. A source that covers an
/// area starts with a spread of `width`.
pub fn dilution(
    downwind: f64,
    across: f64,
    height: f64,
    width: f64,
    wind_speed: f64,
    stability: Stability,
) -> f64 {
    if downwind < 1.0 {
        return 0.0;
    }
    let (sigma_y, sigma_z) = stability.spread(downwind);
    let sigma_y = (sigma_y * sigma_y + width * width).sqrt();
    let falloff = -0.5 * ((across / sigma_y).powi(2) + (height / sigma_z).powi(2));
    // Twice, since the ground reflects. The formula fails in a calm.
    2.0 * falloff.exp() / (TAU * wind_speed.max(1.0) * sigma_y * sigma_z)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gram_a_second_gives_the_textbook_figures() {
        let micrograms = |speed, class| dilution(500.0, 0.0, 0.0, 0.0, speed, class) * 1e6;
        assert_eq!(format!("{:.1}", micrograms(3.0, Stability::D)), "119.9");
        assert_eq!(format!("{:.0}", micrograms(2.0, Stability::F)), "1172");
    }
}
