//! Reviews some series' alarms against their stored readings, and saves what has changed.

use std::{ops::Range, slice, sync::Arc};

use alarms::{Alarm, Gate, Kind, LIVE, Review, Rulebook};
use model::{Millis, Point, Slots, time};
use query::{ALL_TIME, Error, Page, Selection, Shown, Source};
use storage::{Catalog, catalog::AlarmChanges};

use super::{
    screen::{Key, extremes},
    tasks::Task,
};

/// Where a review has left a series.
#[derive(Debug, Clone, Copy)]
pub enum Left {
    /// Out of alarm at its newest reading, which has this time.
    Calm(Millis),
    InAlarm,
    /// In an alarm whose end lies in the readings from this time on.
    Unfinished(Millis),
    /// Out of alarm, somewhere in its past, with none after this time.
    InThePast(Millis),
}

pub struct Reviewer<'a> {
    pub source: Source,
    pub catalog: &'a Catalog,
    pub rulebook: &'a Rulebook,
}

pub fn selection(rulebook: &Rulebook, period: Range<Millis>) -> Selection {
    Selection {
        stations: Vec::new(),
        quantities: Vec::new(),
        period: period.start.max(ALL_TIME.start)..period.end.min(ALL_TIME.end),
        unit: None,
        reference_temperature: rulebook.reference_temperature,
        shown: Shown::Corrected,
        slots: Slots::ALL,
    }
}

impl Reviewer<'_> {
    fn watches(&self, (station, quantity): &Key) -> impl Iterator<Item = &Arc<alarms::Watch>> {
        self.rulebook.at(Some(station.as_str())).filter(|own| own.measures(quantity))
    }

    async fn review(
        &self,
        task: &Task,
        near: &[Alarm],
        now: Millis,
        changes: &mut Vec<Alarm>,
    ) -> Result<Left, Error> {
        let ((station, quantity), shard) = (&task.key, &self.source.shard);
        // A stray reading from the future must not clear what the real ones keep going.
        let horizon = task.period.end.max(now + 1);
        let known = self.rulebook.deleted_before.unwrap_or(Millis::MIN)..horizon;
        let reviews =
            Vec::from_iter(self.watches(&task.key).map(|watch| {
                (watch, Review::new(watch, station, &task.period, known.clone(), near))
            }));
        let needs = reviews
            .iter()
            .map(|own| own.1.needs())
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let Some(needs) = needs else { return Ok(Left::Calm(0)) };
        let (stations, quantities, mut points) =
            (vec![station.clone()], vec![quantity.clone()], Vec::<Point>::new());
        // Before the points, so that it is never newer than they are.
        let info = shard.one_series(station, quantity);
        let selection = Selection { stations, quantities, ..selection(self.rulebook, needs) };
        query::readings(&self.source, &selection, &Page::ALL, |_, found| {
            points.extend_from_slice(found)
        })
        .await?;

        let unit = points
            .first()
            .map(|own| own.unit)
            .or(info.as_ref().map(|own| own.unit))
            .unwrap_or(quantity.default_unit());
        let has_average = reviews.iter().any(|own| own.0.rule.kind == Kind::Average);
        let eras = if has_average { shard.rough_eras(station, quantity)? } else { None };
        let gap = eras.map(|own| own.longest_in(&(task.period.end - 1..task.period.end)));
        let newest = info.map_or(0, |own| own.newest.time).min(horizon - 1);
        let (lowest, highest) = extremes(&points);
        let (mut goes_on, mut seen_to, mut last_end) = (None::<Millis>, Millis::MAX, 0);
        for (watch, review) in reviews {
            seen_to = seen_to.min(review.needs().end);
            if review.has_alarms()
                || Gate::of(slice::from_ref(watch).iter(), quantity, unit)
                    .is_passed_by(lowest, highest)
            {
                let (changed, looked_to) = review.run(
                    (&points, unit, gap.unwrap_or(time::MINUTE)),
                    newest,
                    task.is_news,
                    now,
                );
                last_end = changed
                    .iter()
                    .filter_map(|own| own.episode.cleared)
                    .fold(last_end, Millis::max);
                goes_on = goes_on.into_iter().chain(looked_to).min();
                changes.extend(changed);
            }
        }
        Ok(match goes_on {
            Some(looked_to) if looked_to <= newest => Left::Unfinished(looked_to),
            Some(_) => Left::InAlarm,
            None if newest < seen_to => Left::Calm(newest),
            None => Left::InThePast(last_end),
        })
    }

    /// No two tasks are of one series. After an error it can be run again.
    pub async fn run(&self, tasks: &[Task]) -> Result<Vec<Left>, Error> {
        // What may ring is followed to the present at once.
        let (mut tasks, now) = (tasks.to_vec(), time::now());
        for task in tasks.iter_mut().filter(|own| own.period.end > now - 2 * LIVE) {
            task.period.end = task.period.end.max(now + 1);
        }
        let near = |Task { key, period, .. }: &'_ Task| {
            let reach = self.watches(key).map(|own| own.rule.reach()).max().unwrap_or(0);
            (period.start, period.end.saturating_add(reach))
        };
        let wanted = tasks
            .iter()
            .map(|task| (task.key.0.as_str(), task.key.1.name(), near(task).0, near(task).1));
        let (sequence, stored) = (
            self.source.shard.sequence(),
            self.catalog.alarms_near(&Vec::from_iter(wanted)).await?,
        );
        let (mut changes, mut left) = (Vec::new(), Vec::new());
        for (task, near) in tasks.iter().zip(&stored) {
            left.push(match self.review(task, near, now, &mut changes).await {
                Err(Error::Storage(storage::Error::Damaged(damage))) => {
                    tracing::error!("alarms cannot be worked out for {damage}");
                    Left::InThePast(0)
                }
                other => other?,
            });
        }
        if !changes.is_empty() {
            self.source.shard.check_hold().await?;
            self.save(changes, stored.iter().flatten().map(|own| own.id).collect(), sequence)
                .await?;
        }
        Ok(left)
    }

    async fn save(
        &self,
        changes: Vec<Alarm>,
        seen: foldhash::HashSet<i64>,
        sequence: i64,
    ) -> storage::Result<()> {
        let ids = Vec::from_iter(changes.iter().map(|own| own.id));
        let merge = |mut current: std::collections::HashMap<i64, Alarm>| {
            let merge = |mut found: Alarm| {
                found.books.sequence = sequence;
                let (known, was_seen) = (current.remove(&found.id), seen.contains(&found.id));
                found.merged(known, was_seen)
            };
            AlarmChanges {
                alarms: changes.into_iter().filter_map(merge).collect(),
                ..AlarmChanges::default()
            }
        };
        self.catalog.change_alarms(&ids, merge).await
    }
}
