//! Sensors report decimals, and people expect to get decimals back.

/// The powers of ten that a float holds exactly.
pub const POWERS: [f64; 23] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
];

/// Beyond this a float no longer holds every integer, and the last digits would be noise.
const MAX_DIGITS: u64 = 1 << 52;

/// The value times 10^places, if dividing again restores it exactly.
#[inline]
pub fn scaled(value: f64, places: usize) -> Option<i64> {
    let product = value * POWERS[places];
    let integer = (product + 0.5f64.copysign(product)) as i64;
    let restored = integer as f64 / POWERS[places];
    (restored.to_bits() == value.to_bits() && integer.unsigned_abs() < MAX_DIGITS)
        .then_some(integer)
}

/// Rounds to about 12 digits of `size`, which removes the error that float arithmetic leaves.
#[inline]
pub fn without_noise(value: f64, size: f64) -> f64 {
    let binary_exponent = (size.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let decimal_exponent = (binary_exponent * 1233) >> 12; // times log10(2), rounded down
    match POWERS.get((11 - decimal_exponent) as usize) {
        Some(scale) => (value * scale + 0.5f64.copysign(value)) as i64 as f64 / scale,
        None => value,
    }
}

/// The nearest multiple of `step`, as the decimal that a display would show.
pub fn to_step(value: f64, step: f64) -> f64 {
    let multiple = (value / step).round() * step + 0.0;
    without_noise(multiple, multiple)
}

/// For a sentence: to four digits, with its unit.
pub fn amount(value: f64, unit: crate::Unit) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    format!("{rounded} {}", unit.symbol()).trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_goes_and_digits_stay() {
        let tidy = |value: f64| without_noise(value, value);
        assert_eq!(tidy(0.1 + 0.2), 0.3);
        assert_eq!(tidy(-1_234.567_890_1), -1_234.567_890_1);
        assert_eq!((tidy(1e300), tidy(1e-300), tidy(0.0)), (1e300, 1e-300, 0.0));
        assert!(tidy(f64::NAN).is_nan());
        assert_eq!(to_step(18.94, 0.1), 18.9);
    }
}
