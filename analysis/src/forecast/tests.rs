use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::*;

/// A daily round, slow weather and quick noise, with a gap now and then.
fn series(seed: u64, hours: usize) -> Vec<f64> {
    let (mut random, mut weather) = (Xoshiro256PlusPlus::seed_from_u64(seed), 0.0);
    Vec::from_iter((0..hours).map(|hour| {
        weather = 0.9 * weather + random.random_range(-0.2..0.2);
        let value =
            0.02 * ((hour as f64 * 0.2618).sin() + weather + random.random_range(-0.5..0.5)).exp();
        if hour % 301 < 290 { value } else { f64::NAN }
    }))
}

fn run(values: &[f64], scored_from: usize) -> (Forecaster, Vec<Result<Vec<Prediction>, Doubt>>) {
    let mut forecaster = Forecaster::new(scored_from);
    let said = Vec::from_iter(values.iter().map(|&own| {
        forecaster.observe(own);
        forecaster.predictions()
    }));
    (forecaster, said)
}

#[test]
fn later_data_cannot_change_an_earlier_forecast() {
    let values = series(1, 700);
    let changed = [&values[..500], &[1e6; 200]].concat();
    let (said, said_otherwise) = (run(&values, 0).1, run(&changed, 0).1);
    assert!(said[499].is_ok());
    assert_eq!(said[..500], said_otherwise[..500]);
    assert_ne!(said[500], said_otherwise[500]);
}

#[test]
fn it_beats_both_baselines_and_its_chances_come_true() {
    let (values, mut forecaster) = (series(2, 3000), Forecaster::new(1000));
    let (mut expected, mut happened) = (0.0, 0.0);
    for (hour, &value) in values.iter().enumerate().take(2990) {
        forecaster.observe(value);
        if hour >= 1000 && forecaster.predictions().is_ok() && values[hour + 6].is_finite() {
            expected += forecaster.chances_above(0.06)[5];
            happened += f64::from(values[hour + 6] > 0.06);
        }
    }
    let own = Score::of_all(forecaster.scores()).accuracy().unwrap();
    assert!(own.mae < 0.5 * own.mae_persistence && own.mae < 0.8 * own.mae_yesterday, "{own:?}");
    assert!((0.77..0.83).contains(&own.inside_interval), "{own:?}");
    assert!(
        happened > 100.0 && (0.8..1.25).contains(&(expected / happened)),
        "{expected} {happened}"
    );
}

#[test]
fn it_cannot_tell_from_a_short_or_stale_series_or_after_a_leap() {
    let (_, said) = run(&series(3, 301), 0);
    assert_eq!((&said[50], &said[300]), (&Err(Doubt::TooShort), &Err(Doubt::Stale)));
    assert_eq!(
        run(&[&series(3, 250)[..], &[9999.0]].concat(), 0).1[250],
        Err(Doubt::Unprecedented)
    );
}

#[test]
fn flat_and_wild_series_give_finite_forecasts() {
    for level in [0.0, 5.0, -3.0, 1e-12] {
        let (_, said) = run(&[&[level; 200][..], &[1e15, 0.0], &[level; 100]].concat(), 0);
        let flat = said[199].as_ref().unwrap();
        assert!(flat.iter().all(|own| (own.value - level).abs() <= 1e-6 * level.abs()), "{flat:?}");
        let is_sound = |own: &Prediction| {
            own.low <= own.value && own.value <= own.high && own.high.is_finite()
        };
        assert!(said[200..].iter().flatten().flatten().all(is_sound));
    }
}
