//! One value, over and over. A coarse sensor in clean air repeats itself too, so a run counts when
//! it is far longer than the readings around it make likely, or lasts a whole day.

use std::ops::Range;

use model::{
    Millis, Point, Quantity,
    time::{DAY, HOUR},
};

use super::{Check, Finding, is_weather, resolution, usual_gap};

const SHORTEST: Millis = HOUR;
const FEWEST_READINGS: usize = 12;
/// Changes of value on each side that tell how often the series repeats itself.
const CONTEXT_RUNS: usize = 50;
/// The natural logarithm of the odds against the run.
const SURPRISE: f64 = 40.0;
const RARE: f64 = 0.1;
/// In clean air a series rests at its floor, or this few steps above zero.
const FEW_STEPS: f64 = 3.5;
/// A run there must be this many times as long as its other rests nearby.
const LONGER_THAN_RESTS: usize = 6;
/// % humidity, which fog holds for hours.
const SATURATED: f64 = 99.0;

pub fn stuck(points: &[Point], quantity: &Quantity) -> Vec<Finding> {
    // A run that is long enough holds a whole one of these pieces.
    let is_flat = |own: &[Point]| own.iter().all(|other| other.value == own[0].value);
    if !points.chunks_exact(FEWEST_READINGS / 2).any(is_flat) {
        return Vec::new();
    }
    let (gap, resolution, mut end) = (usual_gap(points), resolution(points), 0);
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
    let zeros = points.iter().filter(|point| point.value == 0.0).count();
    let value_of = |run: &Range<usize>| points[run.start].value;
    let is_stuck = |&(at, run): &(usize, &Range<usize>)| {
        if run.len() < FEWEST_READINGS || length(run) < SHORTEST {
            return false;
        }
        let (value, others) = (value_of(run), points.len() - run.len());
        // A custom quantity that hardly ever changes may be a setting.
        let lasts_a_day =
            length(run) >= DAY && (quantity.code().is_some() || runs.len() > CONTEXT_RUNS);
        if value == 0.0 {
            let is_rare = ((zeros - run.len()) as f64) < RARE * others as f64;
            return lasts_a_day && is_rare && others as Millis * gap >= DAY;
        }
        if *quantity == Quantity::HUMIDITY && value >= SATURATED {
            return lasts_a_day;
        }
        let around = || {
            runs[at.saturating_sub(CONTEXT_RUNS)..at]
                .iter()
                .chain(runs[at + 1..].iter().take(CONTEXT_RUNS))
        };
        let share_below =
            around().filter(|own| value_of(own) < value).count() as f64 / around().count() as f64;
        let longest_rest = around().filter(|own| value_of(own) == value).map(Range::len).max();
        let is_low = share_below < RARE || (0.0..FEW_STEPS * resolution).contains(&value);
        if is_low
            && !is_weather(quantity)
            && longest_rest.is_some_and(|rest| rest * LONGER_THAN_RESTS > run.len())
        {
            return false;
        }
        // Another stuck stretch nearby must not excuse this one.
        let readings: usize = around().map(|own| own.len().min(run.len() / 2)).sum();
        let repeats = 1.0 - around().count() as f64 / (readings + 2) as f64;
        lasts_a_day || -repeats.max(0.05).ln() * (run.len() - 1) as f64 > SURPRISE
    };
    let finding = |(_, run): (usize, &Range<usize>)| {
        let counting = || points[run.clone()].iter().filter(|point| point.counts());
        let (first, last, hours) =
            (counting().next()?, counting().next_back()?, length(run) as f64 / HOUR as f64);
        let value = format!("{} {}", first.value, first.unit.symbol());
        let evidence = format!(
            "{} readings in a row, over {hours:.1} h, are exactly {}",
            run.len(),
            value.trim_end()
        );
        Some(Finding { check: Check::Stuck, period: first.time..last.time + 1, evidence })
    };
    runs.iter().enumerate().filter(is_stuck).filter_map(finding).collect()
}
