//! Brings one rule's alarms on one series up to date with readings that have changed.

use std::ops::Range;

use model::{Millis, Point, StationId, Unit};

use crate::{Alarm, Arrival, Episode, LIVE, Machine, Watch, machine::Found};

#[derive(Debug)]
pub struct Review<'a> {
    watch: &'a Watch,
    station: &'a StationId,
    /// Those that may change, in time order.
    stored: Vec<&'a Alarm>,
    /// Those that ended under an earlier version of the rule, or whose readings are gone. They stay as they are.
    frozen: Vec<&'a Alarm>,
    /// The time that is gone through again. Before it and after it, the stored alarms are right.
    span: Range<Millis>,
    /// The reading that ends the span by clearing an alarm. One that it begins is known already.
    handover: Option<Millis>,
}

impl<'a> Review<'a> {
    /// `near` must hold the series' alarms that lie within the rule's reach of `changed`. Readings before
    /// `known` have been deleted, and those after it are left out.
    pub fn new(
        watch: &'a Watch,
        station: &'a StationId,
        changed: &Range<Millis>,
        known: Range<Millis>,
        near: &'a [Alarm],
    ) -> Self {
        let mut span = changed.start..changed.end.saturating_add(watch.rule.reach()).min(known.end);
        let is_own = |own: &&Alarm| {
            own.rule == watch.id && own.episode.onset < span.end && own.known_end() >= span.start
        };
        let (frozen, mut stored): (Vec<_>, Vec<_>) = near.iter().filter(is_own).partition(|own| {
            own.books.revision != watch.revision && own.is_over()
                || own.episode.onset < known.start && own.episode.cleared.is_some()
        });
        stored.sort_by_key(|own| own.episode.onset);
        let standing = stored.iter().filter(|own| own.withdrawn.is_none());
        let handover = standing.filter_map(|own| own.episode.cleared).find(|&end| end >= span.end);
        for Alarm { episode, books, .. } in stored.iter().filter(|own| own.withdrawn.is_none()) {
            span.end =
                span.end.max(books.looked_to.unwrap_or(episode.period().end.saturating_add(1)));
            // Its peak may be among what has changed.
            if episode.over_range_time.max(Some(episode.peak_time)) >= Some(changed.start)
                && books.revision == watch.revision
            {
                span.start = span.start.min(episode.onset);
            }
        }
        span.end = span.end.min(known.end);
        Self { watch, station, stored, frozen, span, handover }
    }

    /// The readings that [`Self::run`] takes.
    pub fn needs(&self) -> Range<Millis> {
        self.span.start - self.watch.rule.reach()..self.span.end
    }

    pub fn has_alarms(&self) -> bool {
        !self.stored.is_empty()
    }

    /// Whether an alarm that is going on can go on under the rule as it is now.
    fn carries_on(&self, alarm: &Alarm) -> bool {
        let rule = &self.watch.rule;
        (alarm.kind, alarm.unit, alarm.above.is_some())
            == (rule.kind, rule.unit, rule.above.is_some())
    }

    fn find(&self, points: &[Point], unit: Unit, reporting_period: Millis) -> Vec<Found> {
        let Some(conversion) = self.watch.conversion(unit) else { return Vec::new() };
        let mut machine = Machine::new(&self.watch.rule, conversion, reporting_period);
        let before = |time| points.partition_point(|point| point.time < time);
        let [first, start, end] = [self.needs().start, self.span.start, self.span.end].map(before);
        let mut standing =
            self.stored.iter().filter(|own| own.withdrawn.is_none() && self.carries_on(own));
        let active = standing.find(|own| own.episode.raised < self.span.start).map(|own| {
            let last_sent = (own.arrival != Arrival::Imported).then_some(own.episode.onset);
            (Episode { cleared: None, ..own.episode }, last_sent)
        });
        machine.resume(&points[first..start], active);
        machine.take(&points[start..end]);
        let mut found = machine.finish();
        found.pop_if(|own| Some(own.0.onset) == self.handover);
        found
    }

    /// Returns the alarms that are new or changed and, if one is still going on, how far it has
    /// looked. `newest` is the time of the series' last reading. `is_news` is false if no reading has
    /// come, and only their meaning has changed.
    pub fn run(
        mut self,
        (points, unit, reporting_period): (&[Point], Unit, Millis),
        newest: Millis,
        is_news: bool,
        now: Millis,
    ) -> (Vec<Alarm>, Option<Millis>) {
        let (found, mut changes) = (self.find(points, unit, reporting_period), Vec::new());
        let goes_on = found.last().filter(|own| own.0.cleared.is_none()).map(|_| self.span.end);
        let mut stored = std::mem::take(&mut self.stored);
        let unlike = stored.extract_if(.., |own| !self.carries_on(own));
        changes.extend(unlike.map(|own| own.ended_by_rule(now)));
        let neighbours = stored.iter().fold(0, |all, own| all ^ own.id);
        // When one is split, its first part stays itself, and the rest rings as new.
        for (episode, last_sent) in found {
            let arrival = match last_sent {
                Some(time) if now - time <= LIVE => Arrival::Live,
                Some(_) if is_news => Arrival::Late,
                Some(_) => Arrival::Corrected,
                None => Arrival::Imported,
            };
            let mut alarm = Alarm::new(self.watch, self.station, episode, arrival, now);
            alarm.books.looked_to =
                goes_on.filter(|&end| end <= newest && episode.cleared.is_none());
            let same = (0..stored.len()).filter(|&at| stored[at].overlaps(&alarm));
            match same.max_by_key(|&at| {
                (stored[at].withdrawn.is_none(), stored[at].arrival == Arrival::Live)
            }) {
                Some(at) => changes.extend(revised(stored.remove(at), alarm)),
                None if episode.cleared.is_some()
                    && self.frozen.iter().any(|own| own.overlaps(&alarm)) => {}
                None => {
                    // The alarm that it is split from was named after the same onset.
                    let subject = format!("{}\0{neighbours}", self.station);
                    changes.push(Alarm {
                        id: Alarm::id_of(self.watch, &subject, episode.onset),
                        ..alarm
                    });
                }
            }
        }
        let gone = stored.into_iter().filter(|own| own.withdrawn.is_none());
        changes.extend(gone.map(|own| match own.books.revision == self.watch.revision {
            true => Alarm { withdrawn: Some(now), ..own.clone() },
            // It was right under the rule of its day.
            false => own.ended_by_rule(now),
        }));
        (changes, goes_on)
    }
}

/// `None` if nothing has changed.
fn revised(old: &Alarm, found: Alarm) -> Option<Alarm> {
    if found.arrival == Arrival::Live && old.arrival != Arrival::Live {
        return Some(Alarm { id: old.id, ..found });
    }
    if found.is_over() && old.books.revision != found.books.revision {
        return Some(Alarm { episode: found.episode, is_ended_by_rule: true, ..old.clone() });
    }
    let essence =
        |own: &Alarm| (own.episode, own.withdrawn, own.books.revision, own.books.looked_to);
    let arrival = if old.arrival == Arrival::Imported { found.arrival } else { old.arrival };
    let is_same = essence(old) == essence(&found) && arrival == old.arrival;
    let revised = (old.arrival != Arrival::Live).then_some(found.learned);
    (!is_same).then_some(Alarm { id: old.id, arrival, learned: old.learned, revised, ..found })
}
