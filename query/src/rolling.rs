//! Windows of several steps that move on a step at a time. They are put together from the steps'
//! sums, so a window's mean is that of a bucket over the same time.

use std::{collections::VecDeque, ops::Range};

use model::{Millis, Quantity, time};

use crate::{
    Aggregated, Bookmark, Buckets, Error, Grouping, Page, Selection, Series, Source, Statistic,
    aggregate::fixed, statistic::Ingredient, tally::direction_of,
};

const INGREDIENTS: [Statistic; 10] = [
    Statistic::Ingredient(Ingredient::Sum),
    Statistic::Ingredient(Ingredient::Minutes),
    Statistic::Ingredient(Ingredient::East),
    Statistic::Ingredient(Ingredient::North),
    Statistic::Ingredient(Ingredient::ReportingPeriod),
    Statistic::Min,
    Statistic::Max,
    Statistic::Count,
    Statistic::Coverage,
    // Last, since it needs the points and is left out unless it is wanted.
    Statistic::OverRange,
];

/// Of some steps together.
#[derive(Debug, Clone, Copy, Default)]
struct Sums {
    count: f64,
    over_range: f64,
    minutes: f64,
    sum: f64,
    east: f64,
    north: f64,
    /// Milliseconds.
    covered: f64,
    reporting_period: f64,
    min: f64,
    max: f64,
}

impl Sums {
    fn of(steps: &Aggregated, at: usize) -> Self {
        let [sum, minutes, east, north, period, min, max, count, coverage, over_range] =
            std::array::from_fn(|column| steps.columns.get(column).map_or(0.0, |own| own[at]));
        // A reading of a slow series stands for more than its own step.
        let until_next = steps.start.get(at + 1).map_or(Millis::MAX, |next| next - steps.start[at]);
        let length = ((steps.end[at] - steps.start[at]) as f64).max(period).min(until_next as f64);
        Self {
            count,
            over_range,
            minutes,
            sum,
            east,
            north,
            covered: coverage * length,
            reporting_period: period,
            min,
            max,
        }
    }

    fn and(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        Self {
            count: self.count + other.count,
            over_range: self.over_range + other.over_range,
            minutes: self.minutes + other.minutes,
            sum: self.sum + other.sum,
            east: self.east + other.east,
            north: self.north + other.north,
            covered: self.covered + other.covered,
            reporting_period: self.reporting_period,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    fn value(&self, statistic: Statistic, quantity: &Quantity, length: Millis) -> f64 {
        match statistic {
            Statistic::Mean if *quantity == Quantity::WIND_DIRECTION => {
                direction_of(self.east / self.minutes, self.north / self.minutes)
            }
            Statistic::Mean => self.sum / self.minutes,
            Statistic::Min => self.min,
            Statistic::Max => self.max,
            Statistic::Count => self.count,
            Statistic::OverRange => self.over_range,
            Statistic::Coverage => (self.covered.round() / length as f64).min(1.0),
            Statistic::Ingredient(Ingredient::ReportingPeriod) => self.reporting_period,
            _ => f64::NAN,
        }
    }
}

/// The steps of a window, as two stacks. Nothing is ever subtracted, so a peak that has left the
/// window leaves no rounding error behind.
#[derive(Default)]
struct Window {
    starts: VecDeque<Millis>,
    /// The oldest is last, and each is summed with those before it.
    older: Vec<Sums>,
    newer: Vec<Sums>,
    all_newer: Sums,
}

impl Window {
    fn push(&mut self, start: Millis, step: Sums) {
        self.starts.push_back(start);
        self.newer.push(step);
        self.all_newer = self.all_newer.and(step);
    }

    fn pop(&mut self) {
        if self.older.is_empty() {
            let running = |all: &mut Sums, step| {
                *all = all.and(step);
                Some(*all)
            };
            self.older.extend(self.newer.drain(..).rev().scan(Sums::default(), running));
            self.all_newer = Sums::default();
        }
        self.older.pop();
        self.starts.pop_front();
    }

    fn sums(&self) -> Sums {
        self.older.last().copied().unwrap_or_default().and(self.all_newer)
    }
}

struct Roller<'a, Visit> {
    grouping: &'a Grouping,
    size: usize,
    buckets: Buckets<'a>,
    /// Windows that the page can still take.
    room: usize,
    visit: Visit,
}

impl<Visit: FnMut(&Series, &Aggregated)> Roller<'_, Visit> {
    /// Hands over the windows that lie within `period`. Returns the start of the first that it did
    /// not, and whether that was for lack of room.
    fn roll(
        &mut self,
        series: &Series,
        steps: &Aggregated,
        period: Range<Millis>,
    ) -> (Millis, bool) {
        let first = self.buckets.around(period.start);
        let mut next_start = if first.start == period.start { first.start } else { first.end };
        let last_end = steps.end.last().copied().unwrap_or(0);
        let until = period.end.min(self.buckets.around(time::now().max(last_end - 1)).end);
        let statistics = &self.grouping.statistics;
        let mut found = Aggregated::with_columns(statistics.len());
        let (mut window, mut end) = (Window::default(), next_start);
        let mut at = steps.start.partition_point(|&start| start < next_start);
        let is_full = 'windows: loop {
            if window.sums().count == 0.0 {
                // Skips to the first window that holds the next step with readings.
                let Some(&step) = steps.start.get(at) else { break false };
                let earlier = |&start: &Millis| {
                    (start > next_start).then(|| self.buckets.around(start - 1).start)
                };
                let starts = std::iter::successors(Some(step), earlier).take(self.size);
                next_start = starts.last().unwrap_or(step);
                (window, end) = (Window::default(), next_start);
            }
            while window.starts.len() < self.size {
                let step = self.buckets.around(end);
                if step.end > until {
                    break 'windows false;
                }
                let has_readings = steps.start.get(at) == Some(&step.start);
                window.push(
                    step.start,
                    if has_readings { Sums::of(steps, at) } else { Sums::default() },
                );
                (at, end) = (at + usize::from(has_readings), step.end);
            }
            if self.room == 0 {
                break true;
            }
            self.room -= 1;
            let (sums, length) = (window.sums(), end - next_start);
            found.start.push(next_start);
            found.end.push(end);
            for (column, &statistic) in found.columns.iter_mut().zip(statistics) {
                column.push(sums.value(statistic, &series.quantity, length));
            }
            window.pop();
            next_start = window.starts.front().copied().unwrap_or(end);
        };
        if !found.start.is_empty() {
            found.round_means(statistics);
            (self.visit)(series, &found);
        }
        (next_start, is_full)
    }
}

/// One page of the windows of `size` steps that lie within the period and hold a counting reading.
pub(crate) async fn rolling(
    source: &Source,
    selection: &Selection,
    (grouping, size): (&Grouping, usize),
    page: &Page,
    declared_period: impl Fn(&Series) -> Option<Millis>,
    visit: impl FnMut(&Series, &Aggregated),
) -> Result<Option<Bookmark>, Error> {
    let unwanted = usize::from(!grouping.statistics.contains(&Statistic::OverRange));
    let statistics = INGREDIENTS[..INGREDIENTS.len() - unwanted].into();
    let of_steps = Grouping { statistics, window: None, ..grouping.clone() };
    let steps_page = Page { rows: page.rows.saturating_add(size), ..page.clone() };
    let buckets = Buckets::new(grouping.step, &grouping.zone);
    let mut roller = Roller { grouping, size, buckets, room: page.rows, visit };

    let mut roll = |(series, steps): (Series, Aggregated), cut: Option<Millis>| {
        let resumed = page.start.as_ref().filter(|start| start.is_in(&series));
        let start = selection.period.start.max(resumed.map_or(0, |start| start.time));
        let (time, is_full) =
            roller.roll(&series, &steps, start..cut.unwrap_or(selection.period.end));
        let Series { station, quantity, .. } = series;
        (is_full || cut.is_some()).then_some(Bookmark { station, quantity, time })
    };
    // Only the end of the page tells whether its last series is whole.
    let (mut last, mut left_out) = (None, None);
    let cut = fixed(source, selection, &of_steps, &steps_page, declared_period, |series, steps| {
        if let Some(whole) = last.replace((series.clone(), steps.clone())) {
            left_out = left_out.take().or_else(|| roll(whole, None));
        }
    })
    .await?;
    if let Some(last) = last.filter(|_| left_out.is_none()) {
        let own_cut = cut.as_ref().filter(|cut| cut.is_in(&last.0)).map(|cut| cut.time);
        left_out = roll(last, own_cut);
    }
    Ok(left_out.or(cut.map(|cut| Bookmark { time: 0, ..cut })))
}
