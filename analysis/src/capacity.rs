//! How much a zone's air can take, by the A-value method of GB/T 3840-91, and how that is shared.

use std::f64::consts::PI;

/// From the mean wind in m/s, and the height in metres that the air mixes to.
pub fn coefficient(speed: f64, mixing_height: f64) -> f64 {
    3.1536e-3 * PI.sqrt() / 2.0 * speed * mixing_height
}

/// Tonnes a year. The `room` between the annual limit and the background is in mg/m³, and areas in km².
pub fn tonnes(coefficient: f64, room: f64, zone: f64, all_zones: f64) -> f64 {
    1e4 * coefficient * room.max(0.0) * zone / all_zones.sqrt()
}

#[derive(Debug, Clone, Copy)]
pub struct Claim {
    /// What a permit gives it already.
    pub fixed: Option<f64>,
    pub declared: f64,
}

/// Fixed quotas come first, and are cut alike if they do not fit. The rest goes by what was declared.
pub fn share_out(tonnes: f64, claims: &[Claim]) -> Vec<f64> {
    let fixed: f64 = claims.iter().filter_map(|own| own.fixed).sum();
    let declared: f64 =
        claims.iter().filter(|own| own.fixed.is_none()).map(|own| own.declared).sum();
    let quota = |own: &Claim| match own.fixed {
        Some(quota) if fixed > tonnes => quota * tonnes / fixed,
        Some(quota) => quota,
        None if own.declared > 0.0 => (tonnes - fixed).max(0.0) * own.declared / declared,
        None => 0.0,
    };
    claims.iter().map(quota).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_worked_example_gives_8400_tonnes() {
        assert_eq!(tonnes(4.2, 0.06 - 0.02, 25.0, 25.0).round(), 8400.0);
        assert_eq!(tonnes(4.2, 0.06 - 0.07, 25.0, 25.0), 0.0);
        assert_eq!(format!("{:.2}", coefficient(3.0, 500.0)), "4.19");
    }

    #[test]
    fn quotas_never_add_up_to_more_than_there_is() {
        let claims = [(Some(40.0), 1.0), (None, 3.0), (None, 1.0), (None, 0.0)]
            .map(|(fixed, declared)| Claim { fixed, declared });
        assert_eq!(share_out(100.0, &claims), [40.0, 45.0, 15.0, 0.0]);
        assert_eq!(share_out(10.0, &claims), [10.0, 0.0, 0.0, 0.0]);
    }
}
