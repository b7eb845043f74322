//! One reading far from all around it. Gas takes time to reach a sensor and to leave it, so a plume
//! shows in the next reading too. Where readings are minutes apart that cannot be seen, and a high
//! one is given the benefit of the doubt.

use model::{Millis, Point, Quantity, time::MINUTE};

use super::{Check, Finding, amount, is_weather, resolution, usual_gap};

/// Readings on each side.
const CONTEXT: usize = 15;
/// How many times the range of the readings around it a spike stands out.
const STANDS_OUT: f64 = 20.0;
const SEES_A_PLUME_PASS: Millis = MINUTE;
const A_PLUME_RETURNS_WITHIN: Millis = 120 * MINUTE;

pub fn spikes(points: &[Point], quantity: &Quantity) -> Vec<Finding> {
    // Gusts are real, a direction wraps round, and a custom quantity may count events.
    if [Quantity::WIND_SPEED, Quantity::WIND_DIRECTION].contains(quantity)
        || quantity.code().is_none()
    {
        return Vec::new();
    }
    let (gap, resolution) = (usual_gap(points), resolution(points));
    let spike = |(start, around): (usize, &[Point])| {
        let [before, own, after] = [around[CONTEXT - 1], around[CONTEXT], around[CONTEXT + 1]];
        let jump = (own.value - before.value).abs().min((own.value - after.value).abs());
        // Its two neighbours alone rule out most readings.
        let least = STANDS_OUT * (after.value - before.value).abs().max(resolution);
        if jump < least || after.time - before.time > 3 * gap || !own.counts() {
            return None;
        }
        let others =
            around[..CONTEXT].iter().chain(&around[CONTEXT + 1..]).map(|point| point.value);
        let (low, high) =
            others.fold((f64::MAX, f64::MIN), |(low, high), own| (low.min(own), high.max(own)));
        let excess = (own.value - high).max(low - own.value);
        // A plume that wanders across a station touches it more than once.
        let comes_again = || {
            let is_near = |other: &&Point| (other.time - own.time).abs() <= A_PLUME_RETURNS_WITHIN;
            let (earlier, later) =
                (points[..start].iter().rev(), points[start + around.len()..].iter());
            let mut near = earlier.take_while(is_near).chain(later.take_while(is_near));
            near.any(|other| (excess / STANDS_OUT..0.9 * excess).contains(&(other.value - high)))
        };
        let may_be_a_plume = || {
            !is_weather(quantity) && own.value > high && (gap > SEES_A_PLUME_PASS || comes_again())
        };
        (excess >= STANDS_OUT * (high - low).max(resolution) && !may_be_a_plume()).then(|| {
            let [own_value, low, high] =
                [own.value, low, high].map(|value| amount(value, own.unit));
            let evidence = format!(
                "one reading of {own_value}, while the {} around it lie from {low} to {high}",
                2 * CONTEXT
            );
            Finding { check: Check::Spike, period: own.time..own.time + 1, evidence }
        })
    };
    points.windows(2 * CONTEXT + 1).enumerate().filter_map(spike).collect()
}
