use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::*;
use crate::{
    plume::{Air, Path, Spot},
    wind::Stability,
};

fn release(east: f64, north: f64) -> Release {
    Release { spot: Spot { east, north, height: 2.0 }, width: 0.0, is_among_buildings: false }
}

fn known() -> [Release; 3] {
    [release(-150.0, 60.0), release(110.0, -90.0), release(40.0, 160.0)]
}

/// Sensors with offsets and noise, and a vane that is 10° out. The wind turns by `swing` in all.
fn survey(seed: u64, leaks: &[(Release, f64)], speed: f64, swing: f64) -> Survey {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let spot = |at: i32| {
        release(f64::from(at % 6) * 130.0 - 325.0, f64::from(at / 6) * 130.0 - 325.0).spot
    };
    let stations = Vec::from_iter((0..36).map(spot));
    let offsets = Vec::from_iter((0..36).map(|_| random.random_range(1e-5..4e-5)));
    let first = random.random_range(0.0..360.0);
    let slices = Vec::from_iter((0..12).map(|at: u8| {
        let from = (first + swing * f64::from(at) / 12.0) % 360.0;
        let air = Air { from, speed, spread: 15.0, stability: Stability::D };
        let readings = stations.iter().zip(&offsets).map(|(spot, offset)| {
            let gas: f64 =
                leaks.iter().map(|(own, rate)| rate * Path::new(own, spot).dilution(&air)).sum();
            offset + gas * random.random_range(0.5..1.5) + random.random_range(0.0..4e-6)
        });
        Slice {
            step: at.into(),
            airs: vec![Air { from: (from + 350.0) % 360.0, ..air }],
            readings: readings.collect(),
        }
    }));
    Survey::new(stations, slices, &Vec::from_iter(offsets.iter().map(|&own| vec![own])))
}

#[test]
fn a_known_source_is_named_with_its_rate_even_in_a_steady_wind() {
    for (seed, swing) in (0..6).zip([0.0, 90.0].into_iter().cycle()) {
        let culprit = seed as usize % 3;
        let found =
            survey(seed, &[(known()[culprit], 2.0)], 3.0, swing).explain(&known(), 5000).unwrap();
        let rate = found.fit.parts[culprit].rate.unwrap();
        assert_eq!((found.likeliest, found.fit.veer), (Ok(culprit), 10.0), "{seed}");
        assert!((1.5..2.5).contains(&rate.value) && rate.high > 4.0 * rate.low, "{rate:?}");
    }
}

#[test]
fn an_unknown_source_is_found_beside_a_known_one() {
    for seed in 0..6 {
        let leak = release(-60.0 + 20.0 * seed as f64, -140.0);
        let leaks = [(leak, 3.0), (known()[2], 1.0)];
        let found = survey(seed, &leaks, 3.0, 120.0).explain(&known(), 5000).unwrap();
        let off = found.suspect.release.spot.metres_to(&leak.spot);
        assert!(found.needs_suspect && off < found.suspect.radius.min(50.0), "{seed}: {off} m");
        assert!((2.0..4.5).contains(&found.fit.parts[3].rate.unwrap().value));
    }
}

#[test]
fn it_cannot_tell_in_noise_or_calm_or_between_twins() {
    let verdict = |survey: Survey, known: &[Release]| survey.explain(known, 5000)?.likeliest;
    let leak = [(known()[0], 2.0)];
    for seed in 0..6 {
        assert_eq!(verdict(survey(seed, &[], 3.0, 90.0), &known()), Err(Doubt::NoPlume));
    }
    assert_eq!(verdict(survey(1, &leak, 0.7, 90.0), &known()), Err(Doubt::TooLittleWind));
    let twins = [known()[0], release(-150.1, 60.1)];
    assert_eq!(verdict(survey(1, &leak, 3.0, 90.0), &twins), Err(Doubt::Ambiguous));
}

#[test]
fn one_stuck_sensor_convicts_no_source() {
    for (seed, station) in (0..12).zip((0..36).step_by(3)) {
        let Survey { stations, mut slices, .. } = survey(seed, &[], 3.0, 10.0);
        slices.iter_mut().for_each(|own| own.readings[station] = 1e-3);
        let found = Survey::new(stations, slices, &vec![Vec::new(); 36]).explain(&known(), 5000);
        assert!(found.unwrap().likeliest.is_err(), "{seed}");
    }
}
