//! When people are told of an incident, which is all its alarms together.

use std::collections::HashMap;

use model::Millis;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Alarm, Arrival, State, alarm::Subject};

/// What a message is about.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = NoticeEvent)]
pub enum Event {
    /// An incident has begun, or has more alarms.
    Raised,
    /// Nobody has acknowledged it in time.
    Escalated,
    Cleared,
    /// A backlog has brought past events.
    Late,
    Test,
}

#[derive(Debug, Clone, Copy)]
pub struct Pacing {
    /// How long the first alarm waits for others.
    pub gather: Millis,
    /// Between two messages, unless it has got worse. Also how long it must stay clear.
    pub update: Millis,
}

impl Event {
    /// Whether this has not been told of the alarm.
    pub fn is_owed_for(self, alarm: &Alarm) -> bool {
        match self {
            Self::Raised | Self::Late | Self::Test => alarm.is_untold(),
            Self::Escalated => alarm.escalated.is_none() && alarm.state() == State::Unacknowledged,
            Self::Cleared => alarm.is_end_untold() && alarm.is_over(),
        }
    }

    pub fn mark(self, alarm: &mut Alarm, now: Millis) {
        match self {
            Self::Raised | Self::Late | Self::Test => alarm.notified = Some(now),
            Self::Escalated => alarm.escalated = Some(now),
            Self::Cleared => alarm.books.is_end_told = true,
        }
    }
}

/// For each rule and place, the first message since anyone answered or was called. An alarm that
/// comes and goes does not start the wait again.
fn waiting_since<'a>(
    told: impl Iterator<Item = &'a Alarm> + Clone,
) -> HashMap<Subject<'a>, Millis> {
    let (mut answered, mut waiting) = (HashMap::new(), HashMap::new());
    for alarm in told.clone() {
        let last = answered.entry(alarm.subject()).or_default();
        *last = alarm.notes.last().map(|own| own.time).max(alarm.escalated).max(*last);
    }
    for alarm in told {
        let is_waiting =
            alarm.notified > answered[&alarm.subject()] || Event::Escalated.is_owed_for(alarm);
        if let Some(time) = alarm.notified.filter(|_| is_waiting) {
            let first = waiting.entry(alarm.subject()).or_insert(time);
            *first = time.min(*first);
        }
    }
    waiting
}

/// The message that is due for an incident's open alarms, and those that it is about.
pub fn next_notice<'a>(
    open: &[&'a Alarm],
    escalate_after: impl Fn(&Alarm) -> Option<Millis>,
    pacing: Pacing,
    now: Millis,
) -> Option<(Event, Vec<&'a Alarm>)> {
    let live = || open.iter().copied().filter(|own| own.arrival == Arrival::Live);
    let owed = |event: Event| {
        Vec::from_iter(live().filter(|own| {
            event.is_owed_for(own) && (event == Event::Cleared || own.books.suppressed.is_none())
        }))
    };
    let told = || live().filter(|own| own.is_end_untold());

    let untold = owed(Event::Raised);
    if let Some(first) = untold.iter().map(|own| own.learned).min() {
        let is_worse =
            untold.iter().map(|own| own.severity).max() > told().map(|own| own.severity).max();
        let rested =
            told().filter_map(|own| own.notified).max().map_or(0, |last| last + pacing.update);
        if now >= (first + pacing.gather).max(if is_worse { 0 } else { rested }) {
            return Some((Event::Raised, untold));
        }
    }
    let mut unanswered = owed(Event::Escalated);
    unanswered.retain(|own| escalate_after(own).is_some());
    let waiting = if unanswered.is_empty() { HashMap::new() } else { waiting_since(told()) };
    unanswered.retain(|own| waiting.contains_key(&own.subject()));
    let is_overdue = |own: &&Alarm| Some(now - waiting[&own.subject()]) >= escalate_after(own);
    if unanswered.iter().any(is_overdue) {
        return Some((Event::Escalated, unanswered));
    }
    let has_stayed_clear =
        |own: &Alarm| own.books.over_since.is_some_and(|since| now >= since + pacing.update);
    let is_over = untold.is_empty() && told().count() > 0 && told().all(has_stayed_clear);
    is_over.then(|| (Event::Cleared, owed(Event::Cleared)))
}
