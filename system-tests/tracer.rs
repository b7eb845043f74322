//! The plume against Project Prairie Grass (Barad 1958), in which SO₂ was released and sampled on arcs.

use std::{collections::BTreeMap, path::PathBuf};

use analysis::{
    plume::{Air, Path, Release, Spot},
    wind::Stability,
};

/// Golder's lines: for each class, 1/L is a + b log₁₀(roughness).
const LINES: [(f64, f64); 6] = [
    (-0.096, 0.029),
    (-0.037, 0.029),
    (-0.002, 0.018),
    (0.0, 0.0),
    (0.004, -0.018),
    (0.035, -0.036),
];
const ROUGHNESS: f64 = 0.006;

fn class(obukhov_length: f64) -> Stability {
    let off =
        |at: &usize| (LINES[*at].0 + LINES[*at].1 * ROUGHNESS.log10() - 1.0 / obukhov_length).abs();
    Stability::ALL[(0..6).min_by(|a, b| off(a).total_cmp(&off(b))).unwrap()]
}

#[test]
#[ignore = "AIRSHED_TEST_DATA must name the folder of real monitoring files"]
fn three_quarters_of_the_arcs_maxima_are_within_a_factor_of_two() {
    let folder = PathBuf::from(std::env::var("AIRSHED_TEST_DATA").unwrap()).join("tracer");
    let weather = std::fs::read_to_string(folder.join("modelParamList.txt")).unwrap();
    let airs = BTreeMap::from_iter(weather.lines().map(|line| {
        let own = Vec::from_iter(line.split_whitespace().map(|own| own.parse::<f64>().unwrap()));
        (
            own[0] as u32,
            Air { from: 180.0, speed: own[9], spread: own[8], stability: class(own[1]) },
        )
    }));
    let mut ratios = BTreeMap::new();
    for row in csv::Reader::from_path(folder.join("prairie_grass_arcs.csv")).unwrap().records() {
        let row = row.unwrap();
        let [run, rate, height, sampler, arc, read] =
            [0, 3, 4, 5, 6, 8].map(|at| row[at].parse::<f64>().unwrap());
        let Some(air) = airs.get(&(run as u32)).filter(|_| read > 0.0) else { continue };
        let release = Release {
            spot: Spot { east: 0.0, north: 0.0, height },
            width: 0.0,
            is_among_buildings: false,
        };
        let modelled = 1e3
            * rate
            * Path::new(&release, &Spot { east: 0.0, north: arc, height: sampler }).dilution(air);
        let ratio = ratios.entry((run as u32, arc as u32)).or_insert(f64::MAX);
        *ratio = ratio.min(modelled / read);
    }
    let within = ratios.values().filter(|own| (0.5..=2.0).contains(*own)).count();
    let bias = analysis::statistics::mean(ratios.values().map(|own| own.ln())).exp();
    println!("{within} of {} arcs; the model gives {bias:.2} of what was read", ratios.len());
    assert!(ratios.len() == 265 && 4 * within >= 3 * ratios.len());
}
