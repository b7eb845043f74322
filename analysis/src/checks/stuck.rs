//! One value, over and over. A coarse sensor in clean air repeats itself too, so a run counts when
//! it is far longer than the readings around it make likely, or lasts a whole day.

use std::ops::Range;

use model::{
    Millis, Point, Quantity,
    time::{DAY, HOUR},
};

use super::{Check, Finding, usual_gap};

const SHORTEST: Millis = HOUR;
const FEWEST_READINGS: usize = 12;
/// Changes of value on each side that tell how often the series repeats itself.
const CONTEXT_RUNS: usize = 50;
/// The natural logarithm of the odds against the run.
const SURPRISE: f64 = 40.0;
/// A series that is at zero, or at its lowest, in more than this share of its readings rests there.
const RARE: f64 = 0.1;
/// % humidity, which fog holds for hours.
const SATURATED: f64 = 99.0;

pub fn stuck(points: &[Point], quantity: &Quantity) -> Vec<Finding> {
    let (gap, mut end) = (usual_gap(points), 0);
    let runs: Vec<Range<usize>> = (points.chunk_by(|a, b| a.value == b.value))
        .map(|run| {
            end += run.len();
            end - run.len()..end
        })
        .collect();
    // A gap in a run is not time that was seen.
    let length = |run: &Range<usize>| {
        (run.len() as Millis * gap).min(points[run.end - 1].time - points[run.start].time + gap)
    };
    let lowest = points.iter().map(|point| point.value).fold(f64::INFINITY, f64::min);
    let [zeros, at_lowest] =
        [0.0, lowest].map(|value| points.iter().filter(|own| own.value == value).count());
    let is_stuck = |&(at, run): &(usize, &Range<usize>)| {
        let (value, others) = (points[run.start].value, points.len() - run.len());
        if run.len() < FEWEST_READINGS || length(run) < SHORTEST {
            return false;
        }
        // A custom quantity that hardly ever changes may be a setting.
        let lasts_a_day =
            length(run) >= DAY && (quantity.code().is_some() || runs.len() > CONTEXT_RUNS);
        let is_rare = |count: usize| ((count - run.len()) as f64) < RARE * others as f64;
        if value == 0.0 {
            return lasts_a_day && is_rare(zeros) && others as Millis * gap >= DAY;
        }
        let is_at_floor = value == lowest && !is_rare(at_lowest);
        if lasts_a_day || is_at_floor || *quantity == Quantity::HUMIDITY && value >= SATURATED {
            return lasts_a_day;
        }
        let around = runs[at.saturating_sub(CONTEXT_RUNS)..at]
            .iter()
            .chain(runs[at + 1..].iter().take(CONTEXT_RUNS));
        // Another stuck stretch nearby must not excuse this one.
        let (changes, readings) = around.fold((0, 0), |(changes, readings), own| {
            (changes + 1, readings + own.len().min(run.len() / 2))
        });
        let repeats = 1.0 - changes as f64 / (readings + 2) as f64;
        -repeats.max(0.05).ln() * (run.len() - 1) as f64 > SURPRISE
    };
    let finding = |(_, run): (usize, &Range<usize>)| {
        let (first, last) = (points[run.start], points[run.end - 1]);
        let (value, hours) =
            (format!("{} {}", first.value, first.unit.symbol()), length(run) as f64 / HOUR as f64);
        let evidence = format!(
            "{} readings in a row, over {hours:.1} h, are exactly {}",
            run.len(),
            value.trim_end()
        );
        Finding { check: Check::Stuck, period: first.time..last.time + 1, evidence }
    };
    runs.iter().enumerate().filter(is_stuck).map(finding).collect()
}
