use model::{
    Flag, Quantity, SourceId, Unit,
    time::{DAY, MINUTE},
};

use super::*;

const H2S: Quantity = Quantity::H2S;

/// 2 to 6 ppb, never the same twice running.
fn noise(count: usize) -> Vec<f64> {
    (0..count).map(|at| 2.0 + (at * 3 % 5) as f64).collect()
}

fn every(gap: Millis, parts: &[Vec<f64>]) -> Vec<Point> {
    let point = |(value, at)| Point {
        time: at * gap,
        value,
        source: SourceId(0),
        unit: Unit::Ppb,
        flag: Flag::Ok,
    };
    parts.concat().into_iter().zip(0..).map(point).collect()
}

fn starts(findings: Vec<Finding>, unit: Millis) -> Vec<Millis> {
    findings.iter().map(|own| own.period.start / unit).collect()
}

#[test]
fn a_frozen_value_is_stuck_and_true_zeros_are_not() {
    let found =
        |middle| starts(stuck(&every(MINUTE, &[noise(2000), middle, noise(2000)]), &H2S), MINUTE);
    assert_eq!(found(vec![7.0; 90]), [2000]);
    assert_eq!(found(vec![0.0; 600]), [0; 0]);
    assert_eq!(found(vec![0.0; 1500]), [2000], "this sensor never reads zero otherwise");
    let clean_air = [vec![0.0; 5000], noise(100), vec![0.0; 5000]];
    assert_eq!(stuck(&every(MINUTE, &clean_air), &H2S), []);
}

#[test]
fn a_coarse_sensor_may_rest_for_hours() {
    let steps =
        [90, 40, 200, 70, 150, 300, 60, 110].into_iter().zip([1.0, 2.0].into_iter().cycle());
    assert_eq!(
        stuck(
            &every(MINUTE, &Vec::from_iter(steps.map(|(count, value)| vec![value; count]))),
            &H2S
        ),
        []
    );
}

#[test]
fn a_glitch_is_a_spike_and_a_plume_is_not() {
    let found =
        |gap, middle| starts(spikes(&every(gap, &[noise(50), middle, noise(50)]), &H2S), gap);
    assert_eq!(found(MINUTE, vec![900.0]), [50]);
    assert_eq!(found(MINUTE, vec![900.0, 150.0, 20.0]), [0; 0]);
    assert_eq!(found(5 * MINUTE, vec![900.0]), [0; 0]);
    assert_eq!(found(5 * MINUTE, vec![-900.0]), [50]);
}

fn days(day: impl Fn(f64) -> [f64; 3]) -> Vec<Day> {
    let day = |at: i64| {
        let [baseline, middle, highest] = day(at as f64).map(|ppb| ppb / 1000.0);
        Day { start: at * DAY, baseline, middle, highest }
    };
    (0..10).map(day).collect()
}

#[test]
fn a_baseline_drifts_only_away_from_what_is_normal() {
    let (rising, falling) = (days(|at| [2.0 * at; 3]), days(|at| [40.0 - 2.0 * at; 3]));
    assert_eq!(starts(drift(&rising, &[], &H2S), DAY), [0]);
    assert_eq!(drift(&falling, &[], &H2S), []);
    assert_eq!(drift(&rising, &[&rising[..]; 3], &H2S), [], "the whole site's air is changing");
}

#[test]
fn an_offset_or_a_deaf_sensor_disagrees_and_a_plume_does_not() {
    let usual = days(|_| [1.0, 2.0, 40.0]);
    let found = |day: [f64; 3]| disagreements(&days(|_| day), &[&usual[..]; 4], &H2S).len();
    assert_eq!([[21.0, 22.0, 60.0], [-20.0, -19.0, 9.0], [1.0, 1.1, 1.3]].map(found), [1; 3]);
    assert_eq!([[21.0, 90.0, 400.0], [2.0, 3.0, 15.0]].map(found), [0; 2]);
}
