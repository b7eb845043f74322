//! Picks out, from every commit, the few series that an alarm could come of or that have one.

use std::{ops::Range, sync::Arc};

use alarms::{Gate, LIVE, Rulebook};
use foldhash::HashMap;
use model::{Flag, Millis, Point, Quantity, StationId, Unit};
use query::{Corrector, Overlays, Series, Shown};
use rangemap::RangeSet;

/// Beyond this a series' changed periods are joined into one.
const MOST_PERIODS: usize = 64;

pub type Key = (StationId, Quantity);

/// Series whose alarms are to be reviewed, and for which times.
#[derive(Debug, Default)]
pub struct Due(pub HashMap<Key, RangeSet<Millis>>);

impl Due {
    pub fn add(&mut self, key: Key, period: Range<Millis>) {
        if !period.is_empty() {
            let periods = self.0.entry(key).or_default();
            periods.insert(period);
            if let Some((first, last)) =
                periods.first().zip(periods.last()).filter(|_| periods.len() > MOST_PERIODS)
            {
                periods.insert(first.start..last.end);
            }
        }
    }
}

/// A series that has been near an alarm, or whose rise is watched.
#[derive(Debug, Default)]
struct Trace {
    /// Readings up to then may bear on an alarm.
    until: Millis,
    /// It may be in alarm, so every reading does.
    is_open: bool,
    /// The lowest values in two spans of the gate's reach, of which the second holds `newest`.
    lows: [f64; 2],
    newest: Option<(Millis, Unit)>,
}

impl Trace {
    /// The lowest that these readings may rise from. Out of order, that is not known.
    fn floor(&mut self, period: &Range<Millis>, unit: Unit, lowest: f64, span: Millis) -> f64 {
        let (last, known) =
            (period.end - 1, self.newest.filter(|own| own.1 == unit).map(|own| own.0));
        let floor = match known {
            Some(newest) if newest < period.start => lowest.min(self.lows[0]).min(self.lows[1]),
            _ => f64::NEG_INFINITY,
        };
        self.lows = match known.map(|newest| last / span - newest / span) {
            None => [f64::NEG_INFINITY; 2],
            Some(..=0) => [self.lows[0], self.lows[1].min(lowest)],
            Some(_) => [self.lows[1].min(lowest), lowest],
        };
        self.newest = Some((known.unwrap_or(last).max(last), unit));
        floor
    }
}

type Gates = Vec<(Quantity, Unit, Gate)>;

#[derive(Debug, Default)]
pub struct Screen {
    rulebook: Arc<Rulebook>,
    /// Those that any rule measures.
    pub quantities: Arc<Vec<Quantity>>,
    site_gates: Gates,
    /// For the stations that have rules of their own.
    station_gates: HashMap<StationId, Gates>,
    traces: HashMap<StationId, Vec<(Quantity, Trace)>>,
    /// The last 15 minutes, which go first.
    pub live: Due,
    pub late: Due,
    /// No reading has come, but an overlay or a retraction has changed what they mean.
    pub corrected: Due,
    /// Of the last commit that has been screened.
    pub sequence: i64,
}

/// Of the counting readings. One past full scale is infinite.
pub fn extremes(points: &[Point]) -> (f64, f64) {
    let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
    for point in points.iter().filter(|point| point.flag.counts()) {
        let top = if point.flag == Flag::OverRange { f64::INFINITY } else { point.value };
        lowest = if point.value < lowest { point.value } else { lowest };
        highest = if top > highest { top } else { highest };
    }
    (lowest, highest)
}

impl Screen {
    pub fn set_rules(&mut self, rulebook: &Arc<Rulebook>) {
        if Arc::ptr_eq(rulebook, &self.rulebook) {
            return;
        }
        let measured = rulebook
            .all()
            .filter_map(|own| own.rule.quantity.clone().filter(|quantity| own.measures(quantity)));
        self.quantities =
            Arc::new(std::collections::BTreeSet::from_iter(measured).into_iter().collect());
        self.station_gates =
            rulebook.by_station.keys().map(|own| (own.clone(), Gates::new())).collect();
        self.traces.values_mut().flatten().for_each(|own| own.1.newest = None);
        (self.site_gates, self.rulebook) = (Gates::new(), rulebook.clone());
    }

    #[inline]
    fn gate(&mut self, station: &str, quantity: &Quantity, unit: Unit) -> Gate {
        let own =
            if self.station_gates.is_empty() { None } else { self.station_gates.get_mut(station) };
        let (id, gates) = own.map_or((None, &mut self.site_gates), |gates| (Some(station), gates));
        gates
            .iter()
            .find(|own| own.1 == unit && own.0 == *quantity)
            .map(|own| own.2)
            .unwrap_or_else(|| {
                let gate = Gate::of(self.rulebook.at(id), quantity, unit);
                gates.push((quantity.clone(), unit, gate));
                gate
            })
    }

    fn trace(&mut self, (station, quantity): &Key) -> &mut Trace {
        let traces = self.traces.entry(station.clone()).or_default();
        let at = traces.iter().position(|own| own.0 == *quantity).unwrap_or_else(|| {
            traces.push((quantity.clone(), Trace::default()));
            traces.len() - 1
        });
        &mut traces[at].1
    }

    /// The series has had an alarm until then, which is for ever if that is going on.
    pub fn note_alarm(&mut self, key: &Key, end: Millis) {
        let trace = self.trace(key);
        trace.is_open |= end == Millis::MAX;
        trace.until = trace.until.max(if end == Millis::MAX { 0 } else { end });
    }

    /// A review has found it out of alarm at its newest reading.
    pub fn note_calm(&mut self, key: &Key, newest: Millis) {
        if ![&self.live, &self.late, &self.corrected].iter().any(|due| due.0.contains_key(key))
            && let Some((_, trace)) =
                self.traces.get_mut(&key.0).into_iter().flatten().find(|own| own.0 == key.1)
            && trace.is_open
        {
            (trace.is_open, trace.until) = (false, trace.until.max(newest));
        }
    }

    /// The series that may have an alarm after `time`.
    pub fn alarmed_since(&self, time: Millis) -> impl Iterator<Item = Key> {
        let all =
            self.traces.iter().flat_map(|(station, own)| own.iter().map(move |own| (station, own)));
        all.filter(move |(_, own)| own.1.is_open || own.1.until >= time)
            .map(|(station, own)| (station.clone(), own.0.clone()))
    }

    /// Takes new points as they are stored.
    #[inline]
    pub fn take_stored(
        &mut self,
        overlays: &Overlays,
        station: &str,
        quantity: &Quantity,
        points: &mut [Point],
        now: Millis,
    ) {
        if let Some((station, _)) = overlays.by_station.get_key_value(station) {
            let series = Series {
                station: station.clone(),
                quantity: quantity.clone(),
                unit: points[0].unit,
            };
            let period = points[0].time..points[points.len() - 1].time + 1;
            Corrector::new(overlays, &series, period, Shown::Corrected).correct(points);
        }
        for alike in points.chunk_by(|a, b| a.unit == b.unit) {
            if let Some((key, period)) = self.take(station, quantity, alike) {
                let edge = (now - LIVE).clamp(period.start, period.end);
                self.late.add(key.clone(), period.start..edge);
                self.live.add(key, edge..period.end);
            }
        }
    }

    /// Takes corrected points in one unit. Returns their series and period if that needs a review.
    #[inline]
    pub fn take(
        &mut self,
        station: &str,
        quantity: &Quantity,
        points: &[Point],
    ) -> Option<(Key, Range<Millis>)> {
        let (unit, period) = (points[0].unit, points[0].time..points[points.len() - 1].time + 1);
        let (gate, (mut lowest, highest)) = (self.gate(station, quantity, unit), extremes(points));
        let is_traced = !self.traces.is_empty()
            && self.traces.get(station).is_some_and(|own| own.iter().any(|own| own.0 == *quantity));
        if !is_traced && gate.rise == f64::INFINITY && !gate.is_passed_by(lowest, highest) {
            return None;
        }
        let key = (station.parse().ok()?, quantity.clone());
        let (trace, is_too_low) = (self.trace(&key), lowest < gate.low);
        if gate.rise < f64::INFINITY {
            lowest = trace.floor(&period, unit, lowest, gate.reach);
        }
        if is_too_low || (Gate { low: f64::NEG_INFINITY, ..gate }).is_passed_by(lowest, highest) {
            (trace.is_open, trace.until) = (true, trace.until.max(period.end + gate.reach));
        }
        (trace.is_open || period.start <= trace.until).then_some((key, period))
    }
}
