//! One rule on one series. Only a reading changes its state, so silence clears nothing.

use std::ops::Range;

use model::{Conversion, Flag, Millis, Point, decimal::without_noise};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Kind, Rule, rule::LONGEST_GAP, signal::Signal};

/// What the readings say of one alarm. All times are those of measurement.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Episode {
    /// When the level was passed.
    pub onset: i64,
    /// When the delay had run.
    pub raised: i64,
    /// Null while it goes on.
    pub cleared: Option<i64>,
    /// The furthest past the level, in the rule's unit. Null for a silence.
    pub peak: Option<f64>,
    pub peak_time: i64,
    /// When a reading first was past full scale. The truth is then at least the peak.
    pub over_range_time: Option<i64>,
}

impl Episode {
    /// Up to the reading that cleared it.
    pub fn period(&self) -> Range<Millis> {
        self.onset..self.cleared.unwrap_or(Millis::MAX)
    }
}

/// An episode, and the last time at which a station's own reading kept it going. Imports have none.
pub type Found = (Episode, Option<Millis>);

#[derive(Debug)]
pub struct Machine {
    signal: Signal,
    conversion: Conversion,
    /// 1 for `above`, and -1 for `below`. The levels have been multiplied by it.
    sign: f64,
    raises_past: f64,
    clears_at: f64,
    takes_over_range: bool,
    on_delay: Millis,
    off_delay: Millis,
    previous: Millis,
    /// The readings have been past the level since its onset.
    pending: Option<Found>,
    /// They have been back since then.
    calm_since: Option<Millis>,
    active: Option<Found>,
    ended: Vec<Found>,
}

impl Machine {
    /// `conversion` brings the series' values to the rule's unit.
    pub fn new(rule: &Rule, conversion: Conversion, reporting_period: Millis) -> Self {
        let sign = if rule.above.is_some() { 1.0 } else { -1.0 };
        Self {
            signal: Signal::of(rule, reporting_period),
            conversion,
            sign,
            raises_past: sign * rule.level(),
            clears_at: without_noise(
                sign * rule.level() - rule.deadband,
                rule.level().abs().max(rule.deadband),
            ),
            takes_over_range: rule.kind == Kind::Threshold && rule.above.is_some(),
            on_delay: rule.on_delay.0,
            off_delay: rule.off_delay.0,
            previous: 0,
            pending: None,
            calm_since: None,
            active: None,
            ended: Vec::new(),
        }
    }

    /// Goes on from a moment whose state is known, given the readings within the rule's reach before it.
    pub fn resume(&mut self, earlier: &[Point], active: Option<Found>) {
        earlier.iter().for_each(|point| _ = self.observe(point));
        // With no delay nothing is pending, and the earlier readings' own windows are cut short.
        self.pending.take_if(|_| self.on_delay == 0);
        self.active = active;
    }

    /// Keeps the delays running. Returns the signal, if the reading gives one.
    #[inline]
    fn observe(&mut self, point: &Point) -> Option<f64> {
        let time = point.counts().then_some(point.time)?;
        let value = self.signal.next(time, self.conversion.apply(point.value))?;
        if time - std::mem::replace(&mut self.previous, time) > LONGEST_GAP {
            (self.pending, self.calm_since) = (None, None);
        }
        self.pending.take_if(|own| gives_way(own, point));
        let is_off_scale = self.takes_over_range && point.flag == Flag::OverRange;
        let is_calm = self.sign * value <= self.clears_at && !is_off_scale;
        self.calm_since = self.calm_since.or(Some(time)).filter(|_| is_calm);
        if self.sign * value > self.raises_past || is_off_scale {
            let episode = Episode {
                onset: time,
                raised: time,
                cleared: None,
                peak: None,
                peak_time: time,
                over_range_time: None,
            };
            note(self.pending.get_or_insert((episode, None)), point, value, self.sign);
        } else {
            self.pending = None;
        }
        Some(value)
    }

    /// In time order.
    pub fn take(&mut self, points: &[Point]) {
        for point in points {
            let Some(value) = self.observe(point) else { continue };
            if let Some((episode, _)) = self.active.take_if(|own| gives_way(own, point)) {
                self.ended.push((Episode { cleared: Some(point.time), ..episode }, None));
            }
            match (&mut self.active, self.pending, self.calm_since) {
                (None, Some((pending, sent)), _) if point.time - pending.onset >= self.on_delay => {
                    self.active = Some((Episode { raised: point.time, ..pending }, sent));
                }
                (Some(active), _, Some(since)) if point.time - since >= self.off_delay => {
                    active.0.cleared = Some(point.time);
                    self.ended.extend(self.active.take());
                }
                (Some(active), _, None) => note(active, point, value, self.sign),
                _ => {}
            }
        }
    }

    /// How many episodes have ended so far.
    pub fn count(&self) -> usize {
        self.ended.len()
    }

    /// The last may still be going on.
    pub fn finish(mut self) -> Vec<Found> {
        self.ended.extend(self.active);
        self.ended
    }
}

/// What an old file ended on is no part of an alarm that a station's own reading raises.
fn gives_way((_, last_sent): &Found, point: &Point) -> bool {
    last_sent.is_none() && !point.source.is_import()
}

fn note((episode, last_sent): &mut Found, point: &Point, value: f64, sign: f64) {
    if episode.peak.is_none_or(|peak| sign * value > sign * peak) {
        (episode.peak, episode.peak_time) = (Some(value), point.time);
    }
    if point.flag == Flag::OverRange {
        episode.over_range_time.get_or_insert(point.time);
    }
    if !point.source.is_import() {
        *last_sent = Some(point.time);
    }
}
