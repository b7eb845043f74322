use model::time::SECOND;

use super::*;

fn open(folder: &Path) -> Thresholds {
    let thresholds = Thresholds::open(folder).unwrap();
    thresholds.replace(vec![Threshold {
        quantity: Quantity::H2S,
        unit: Unit::Ppm,
        above: 10.0,
        clear_below: 8.0,
        stations: Vec::new(),
        siren: Some("yard".into()),
    }]);
    thresholds
}

/// Returns whether the siren is then on.
fn give(
    thresholds: &Thresholds,
    station: &str,
    (value, unit): (f64, Unit),
    flag: Flag,
    age: Millis,
) -> bool {
    let (station, quantity, value) = (station.parse().unwrap(), Quantity::H2S, Some(value));
    thresholds
        .check(&Reading { station, quantity, time: 0, value, unit, flag, device: "".into() }, age);
    thresholds.sounding().borrow().contains_key("yard")
}

#[test]
fn a_siren_follows_live_readings_that_count() {
    let folder = tempfile::tempdir().unwrap();
    let thresholds = open(folder.path());
    for (station, value, flag, age, is_on) in [
        ("a", (60.0, Unit::Ppm), Flag::Warmup, 0, false),
        ("a", (60.0, Unit::Ppm), Flag::Ok, 16 * MINUTE, false),
        ("a", (9000.0, Unit::Ppb), Flag::Ok, 0, false),
        ("a", (11_000.0, Unit::Ppb), Flag::Ok, 40 * SECOND, true),
        ("a", (9.0, Unit::Ppm), Flag::Ok, 0, true),
        ("a", (0.0, Unit::Ppm), Flag::Ok, MINUTE, true),
        ("a", (0.0, Unit::Ppm), Flag::Fault, 0, true),
        ("b", (0.0, Unit::Ppm), Flag::Ok, 0, true),
        ("a", (7.0, Unit::Ppm), Flag::Ok, 0, false),
        ("b", (5.0, Unit::Ppm), Flag::OverRange, 0, true),
    ] {
        assert_eq!(give(&thresholds, station, value, flag, age), is_on, "{value:?} {flag:?} {age}");
    }
}

#[test]
fn a_restart_clears_no_siren() {
    let folder = tempfile::tempdir().unwrap();
    assert!(give(&open(folder.path()), "a", (11.0, Unit::Ppm), Flag::Ok, 0));
    assert!(give(&open(folder.path()), "b", (0.0, Unit::Ppm), Flag::Ok, 0));
    assert!(!give(&open(folder.path()), "a", (0.0, Unit::Ppm), Flag::Ok, 0));
    assert!(open(folder.path()).sounding().borrow().is_empty());
}

#[test]
fn a_lowered_threshold_stays_raised() {
    let folder = tempfile::tempdir().unwrap();
    let thresholds = open(folder.path());
    give(&thresholds, "a", (11.0, Unit::Ppm), Flag::Ok, 0);
    let first = thresholds.state.lock().unwrap().thresholds[0].clone();
    for (above, is_on) in [(9.0, true), (20.0, false)] {
        thresholds.replace(vec![Threshold { above, ..first.clone() }]);
        assert_eq!(thresholds.sounding().borrow().contains_key("yard"), is_on);
    }
}

#[test]
fn a_slow_clock_is_told_from_a_backlog() {
    let folder = tempfile::tempdir().unwrap();
    let thresholds = open(folder.path());
    for (time, now, is_live) in
        [(0, 0, false), (10_000, 20, false), (20_000, 10_500, true), (20_000, 10_500, true)]
    {
        let (station, quantity, unit) = ("a".parse().unwrap(), Quantity::H2S, Unit::Ppm);
        let reading = Reading {
            station,
            quantity,
            time,
            value: None,
            unit,
            flag: Flag::Ok,
            device: "".into(),
        };
        assert_eq!(thresholds.state.lock().unwrap().keeps_step(&reading, now), is_live);
    }
}
