//! Follows the commits of every owner. It remembers the last commit that it saw of each slot, and
//! asks whoever owns the slot for the next, so it outlives owners and can resume on any node.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use model::{Point, SLOTS, Slots};
use query::{Selection, Series};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::{Request, read::slots_of, wire::Points};
use crate::{
    Error, Ingest, Result,
    owner::{Tenure, feed::Marks, not_the_owner},
};

/// How long an owner holds a request that it has nothing for.
const HOLD: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(250);
/// Older than any commit.
const UNKNOWN: i64 = -1;

#[derive(Debug)]
pub enum Update {
    Readings(Vec<(Series, Vec<Point>)>),
    /// Commits were missed. The subscriber should query afresh.
    Reset,
}

/// How far some slots have been followed, and what came with that.
#[derive(Serialize, Deserialize)]
pub enum Step {
    Passed(i64),
    Readings(i64, Vec<(Series, Points)>),
    Reset(i64),
}

#[derive(Serialize, Deserialize)]
pub struct Newest;

impl Request for Newest {
    const NAME: &str = "newest";
    type Reply = i64;

    async fn run(self, _: &Ingest, tenure: Arc<Tenure>, _: Slots) -> Result<i64> {
        Ok(tenure.feed.newest())
    }
}

#[derive(Serialize, Deserialize)]
pub struct Next(Selection, Vec<i64>);

impl Request for Next {
    const NAME: &str = "next";
    type Reply = Vec<Step>;

    async fn run(self, node: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Vec<Step>> {
        let (Self(mut selection, seen), mut steps, mut passed) = (self, Vec::new(), None);
        let mut seen: Marks =
            seen.try_into().map_err(|_| Error::Internal("a malformed position".into()))?;
        let wait = async {
            while steps.is_empty() {
                let (reached, commits) = tenure.feed.after(slots, &seen).await;
                steps.extend(commits.is_none().then_some(Step::Reset(reached)));
                for commit in commits.into_iter().flatten() {
                    selection.slots =
                        slots.iter().filter(|&slot| seen[slot] < commit.sequence).collect();
                    let mut found = Vec::new();
                    let keep = |series: &Series, points: &[Point]| {
                        found.push((series.clone(), Points(points.into())))
                    };
                    match query::committed(&node.source(&tenure), &selection, &commit, keep) {
                        Ok(()) => steps.extend(
                            (!found.is_empty()).then_some(Step::Readings(commit.sequence, found)),
                        ),
                        Err(_) => steps.push(Step::Reset(commit.sequence)),
                    }
                }
                slots.iter().for_each(|slot| seen[slot] = seen[slot].max(reached));
                passed = Some(Step::Passed(reached));
                tokio::task::coop::consume_budget().await;
            }
        };
        let has_ended = tenure.ended.run_until_cancelled(timeout(HOLD, wait)).await.is_none();
        steps.extend(passed);
        if has_ended && steps.is_empty() { Err(not_the_owner()) } else { Ok(steps) }
    }
}

pub struct Follower {
    node: Ingest,
    selection: Selection,
    seen: Marks,
    /// Those that no owner is being asked about.
    idle: Slots,
    /// Of the assignment that the calls were grouped by.
    term: i64,
    steps: VecDeque<(Slots, Step)>,
    calls: FuturesUnordered<BoxFuture<'static, (Slots, Vec<Step>)>>,
}

/// `SLOTS.SEQUENCE-...`, in hexadecimal.
pub(super) fn position_of(seen: &Marks) -> String {
    let mut groups = BTreeMap::<i64, u64>::new();
    for (slot, &sequence) in seen.iter().enumerate().filter(|seen| *seen.1 >= 0) {
        *groups.entry(sequence).or_default() |= 1 << slot;
    }
    Vec::from_iter(groups.iter().map(|(sequence, slots)| format!("{slots:x}.{sequence:x}")))
        .join("-")
}

/// A position that cannot be read is as good as one that is too old.
pub(super) fn parse_position(text: &str) -> Marks {
    let mut seen = [UNKNOWN; SLOTS];
    let part = |part: &str| {
        let (slots, sequence) = part.split_once('.')?;
        Some((Slots(u64::from_str_radix(slots, 16).ok()?), i64::from_str_radix(sequence, 16).ok()?))
    };
    for (slots, sequence) in text.split('-').filter_map(part) {
        slots.iter().for_each(|slot| seen[slot] = sequence);
    }
    seen
}

impl Ingest {
    /// The selected readings after a [`Follower::position`], or from now on.
    pub async fn follow(&self, selection: Selection, after: Option<&str>) -> Result<Follower> {
        let (idle, mut seen) = (slots_of(&selection), parse_position(after.unwrap_or_default()));
        if after.is_none() {
            for (slots, newest) in self.gather(idle, |_| Newest).await? {
                slots.iter().for_each(|slot| seen[slot] = newest);
            }
        }
        let (steps, calls) = Default::default();
        Ok(Follower { node: self.clone(), selection, seen, idle, term: 0, steps, calls })
    }
}

impl Follower {
    /// Of the last update returned.
    pub fn position(&self) -> String {
        position_of(&self.seen)
    }

    /// Safe to cancel. While some slots cannot be reached the others go on, and those catch up.
    pub async fn next(&mut self) -> Update {
        loop {
            while let Some((slots, step)) = self.steps.pop_front() {
                let (sequence, update) = match step {
                    Step::Passed(sequence) => (sequence, None),
                    Step::Reset(sequence) => {
                        slots.iter().for_each(|slot| self.seen[slot] = UNKNOWN);
                        (sequence, Some(Update::Reset))
                    }
                    Step::Readings(sequence, found) => (
                        sequence,
                        Some(Update::Readings(
                            found.into_iter().map(|(series, points)| (series, points.0)).collect(),
                        )),
                    ),
                };
                slots.iter().for_each(|slot| self.seen[slot] = self.seen[slot].max(sequence));
                if let Some(update) = update {
                    return update;
                }
            }
            let term = self.node.0.view.borrow().assignment.term;
            if std::mem::replace(&mut self.term, term) != term {
                (self.calls, self.idle) = (FuturesUnordered::new(), slots_of(&self.selection));
            }
            for group in self.node.groups(std::mem::take(&mut self.idle)) {
                let (node, request) =
                    (self.node.clone(), Next(self.selection.clone(), self.seen.into()));
                self.calls.push(
                    async move {
                        let steps = node.call(&group, request).await;
                        if steps.is_err() {
                            sleep(RETRY).await;
                        }
                        (group.slots, steps.unwrap_or_default())
                    }
                    .boxed(),
                );
            }
            let (slots, steps) = self.calls.next().await.expect("every slot is being asked about");
            self.steps.extend(steps.into_iter().map(|step| (slots, step)));
            self.idle = slots;
        }
    }
}
