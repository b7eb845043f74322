//! Fetches a chart's numbers, and gathers them into a few hundred columns.

use std::ops::Range;

use app::{MISSED_REPORTS, SHORTEST_SILENCE};
use model::{
    Millis, Quantity, Zone,
    time::{DAY, HOUR, MINUTE, SECOND},
};
use query::{Aggregated, Buckets, Grouping, Ingredient, Page, Selection, Series, Statistic, Step};

use crate::view::View;

const MOST_COLUMNS: Millis = 400;
/// Of all a page's series together.
const MOST_BUCKETS: usize = 3_000_000;
const COMPLETE: f64 = 0.75;
const STATISTICS: [Statistic; 5] = [
    Statistic::Mean,
    Statistic::Min,
    Statistic::Max,
    Statistic::Ingredient(Ingredient::Minutes),
    Statistic::Coverage,
];

/// Its mean is the one that the API gives for the same time.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Column {
    pub start: Millis,
    pub end: Millis,
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

pub struct Line {
    pub series: Series,
    pub name: String,
    /// There is a gap between one run and the next.
    pub runs: Vec<Vec<Column>>,
}

fn column_width(length: Millis) -> Millis {
    let widths = [
        SECOND,
        10 * SECOND,
        MINUTE,
        5 * MINUTE,
        10 * MINUTE,
        30 * MINUTE,
        HOUR,
        2 * HOUR,
        6 * HOUR,
        12 * HOUR,
    ];
    let found = widths.into_iter().find(|width| length / width <= MOST_COLUMNS);
    found.unwrap_or((length / MOST_COLUMNS / DAY + 1) * DAY)
}

fn step_of(width: Millis) -> Step {
    if width < DAY { Step::Within(width) } else { Step::Days(width / DAY) }
}

/// A longer wait than `longest_wait` is a gap. If the buckets are `averages`, the band spans those.
fn runs(
    buckets: &Aggregated,
    mut columns: Buckets,
    longest_wait: Millis,
    averages: bool,
) -> Vec<Vec<Column>> {
    let Aggregated { start, end, columns: values } = buckets;
    let (mut runs, mut column_end, mut minutes) = (Vec::<Vec<Column>>::new(), Millis::MIN, 0.0);
    for at in 0..start.len() {
        let [mean, min, max, weight] = [0, 1, 2, 3].map(|which| values[which][at]);
        let (min, max) = if averages { (mean, mean) } else { (min, max) };
        let is_after_gap = at == 0 || start[at] - end[at - 1] >= longest_wait;
        runs.extend(is_after_gap.then(Vec::new));
        let run = runs.last_mut().expect("the first bucket starts one");
        match run.last_mut().filter(|_| start[at] < column_end) {
            Some(last) => {
                minutes += weight;
                last.mean += (mean - last.mean) * weight / minutes;
                (last.end, last.min, last.max) = (end[at], last.min.min(min), last.max.max(max));
            }
            None => {
                (column_end, minutes) = (columns.around(start[at]).end, weight);
                run.push(Column { start: start[at], end: end[at], mean, min, max });
            }
        }
    }
    runs
}

/// A reading of a series that seldom reports stands for its whole `period`.
fn widen(run: &mut [Column], period: Millis, end: Millis) {
    let mut next = end;
    for own in run.iter_mut().rev() {
        (own.end, next) = (own.end.max(next.min(own.start + period)), own.start);
    }
}

/// Refuses what would not fit in memory.
pub async fn buckets(
    v: &View,
    selection: Selection,
    grouping: Grouping,
) -> app::Result<Vec<(Series, Aggregated)>> {
    let page = Page { start: None, rows: MOST_BUCKETS };
    match v.app.aggregates(&v.caller, selection, grouping, page, Vec::new()).await? {
        (found, None) => Ok(found),
        _ => Err(app::Error::TooLarge(
            "that is too many averages; choose longer ones, or less time".into(),
        )),
    }
}

/// The readings themselves, or their averages over each `averaging`.
pub async fn lines(
    v: &View,
    selection: Selection,
    averaging: Option<Step>,
) -> app::Result<Vec<Line>> {
    lines_of(v, selection, averaging, &STATISTICS[..4]).await
}

/// Only the hours that are complete enough for a limit to be judged by.
pub async fn whole_hours(v: &View, selection: Selection) -> app::Result<Vec<Line>> {
    lines_of(v, selection, Some(Step::Within(HOUR)), &STATISTICS).await
}

/// If their coverage was asked for.
fn drop_incomplete(Aggregated { start, end, columns }: &mut Aggregated) {
    fn keep<T>(all: &mut Vec<T>, coverage: &[f64]) {
        let mut coverage = coverage.iter();
        all.retain(|_| coverage.next() >= Some(&COMPLETE));
    }
    if let Some(coverage) = columns.get(4).cloned() {
        [start, end].into_iter().for_each(|own| keep(own, &coverage));
        columns.iter_mut().for_each(|own| keep(own, &coverage));
    }
}

async fn lines_of(
    v: &View,
    selection: Selection,
    averaging: Option<Step>,
    statistics: &[Statistic],
) -> app::Result<Vec<Line>> {
    let Range { start, end } = selection.period;
    let width = column_width(end - start);
    let (directions, others): (Vec<_>, Vec<_>) =
        selection.quantities.iter().cloned().partition(|own| *own == Quantity::WIND_DIRECTION);
    let mut lines = Vec::new();
    for (quantities, can_merge) in
        [(others, true), (directions, false)].into_iter().filter(|own| !own.0.is_empty())
    {
        let (step, zone) = match averaging {
            Some(step) => (step, v.zone().clone()),
            // Whole hours of UTC come from the summaries, and still show a short gap in a long chart.
            None if width >= HOUR && can_merge => (Step::Within(HOUR), Zone::utc()),
            None => (step_of(width), v.zone().clone()),
        };
        let selection = Selection { quantities, ..selection.clone() };
        let mut found = buckets(v, selection, Grouping::new(step, zone, statistics)).await?;
        found.iter_mut().for_each(|own| drop_incomplete(&mut own.1));
        found.retain(|own| !own.1.start.is_empty());
        let waits = v
            .app
            .longest_normal_waits(
                &v.caller,
                &Vec::from_iter(found.iter().map(|own| &own.0)),
                start..end,
            )
            .await?;
        for ((series, buckets), wait) in found.into_iter().zip(waits) {
            let columns = Buckets::new(if can_merge { step_of(width) } else { step }, v.zone());
            let mut runs = runs(&buckets, columns, wait, averaging.is_some() && can_merge);
            if averaging.is_none() && wait > SHORTEST_SILENCE {
                runs.iter_mut().for_each(|run| widen(run, wait / MISSED_REPORTS, end));
            }
            // Dots are not merged, so a long chart shows only some of them.
            let every = buckets.start.len() / (4 * MOST_COLUMNS as usize) + 1;
            if !can_merge && every > 1 {
                runs.iter_mut().for_each(|run| *run = run.iter().copied().step_by(every).collect());
            }
            lines.push(Line { name: v.station_name(series.station.as_str()), series, runs });
        }
    }
    Ok(lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_years_chart_keeps_one_minutes_spike_and_a_six_hour_gap() {
        let hours = || (0..8760).filter(|hour| !(5000..5006).contains(hour));
        let mut columns = [2.0, 2.0, 2.0, 60.0].map(|value| Vec::from_iter(hours().map(|_| value)));
        // An hour with one minute, in which the reading was 900.
        (columns[0][100], columns[2][100], columns[3][100]) = (900.0, 900.0, 1.0);
        let (start, end) =
            (hours().map(|h| h * HOUR).collect(), hours().map(|h| (h + 1) * HOUR).collect());
        let (buckets, zone) = (Aggregated { start, end, columns: columns.into() }, Zone::utc());

        let runs = runs(
            &buckets,
            Buckets::new(step_of(column_width(365 * DAY)), &zone),
            3 * MINUTE,
            false,
        );
        assert_eq!([runs[0].last().unwrap().end, runs[1][0].start], [5000 * HOUR, 5006 * HOUR]);
        assert_eq!((runs.len(), runs[0][4].max), (2, 900.0));
        assert!((runs[0][4].mean - (23.0 * 60.0 * 2.0 + 900.0) / (23.0 * 60.0 + 1.0)).abs() < 1e-9);
    }
}
