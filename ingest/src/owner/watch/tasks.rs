//! Cuts what is due into batches of a bounded size.

use std::ops::Range;

use model::{Millis, time};

use super::screen::{Due, Key};

/// For one transaction, and so for how long a live alarm may have to wait.
const TASKS_AT_ONCE: usize = 64;
pub const TIME_AT_ONCE: Millis = 7 * time::DAY;

#[derive(Debug, Clone)]
pub struct Task {
    pub key: Key,
    pub period: Range<Millis>,
    /// Readings have come, and not only corrections.
    pub is_news: bool,
}

pub fn tasks_of(due: Due, is_news: bool) -> impl Iterator<Item = Task> {
    let periods = due
        .0
        .into_iter()
        .flat_map(|(key, periods)| periods.into_iter().map(move |period| (key.clone(), period)));
    periods.map(move |(key, period)| Task { key, period, is_news })
}

/// Takes a batch off the end, with no two tasks of one series.
pub fn next_batch(tasks: &mut Vec<Task>) -> Vec<Task> {
    let (mut batch, mut room) = (Vec::<Task>::new(), TIME_AT_ONCE);
    while batch.len() < TASKS_AT_ONCE
        && room > 0
        && let Some(mut task) = tasks.pop_if(|next| batch.iter().all(|own| own.key != next.key))
    {
        if task.period.end - task.period.start > TIME_AT_ONCE {
            let middle = task.period.start + TIME_AT_ONCE;
            tasks.push(Task { period: middle..task.period.end, ..task.clone() });
            task.period.end = middle;
        }
        room -= task.period.end - task.period.start;
        batch.push(task);
    }
    batch
}
