//! What people have said about readings, laid over them as they are read.

use std::{collections::HashMap, ops::Range};

use model::{Flag, Millis, Point, Quantity, StationId, Unit, time::HOUR};
use rangemap::{RangeMap, RangeSet};
use storage::Hour;

use crate::{Calibration, Series, Shown, calibration::Line};

/// All that are in force, by the places that they bear on.
#[derive(Debug, Default)]
pub struct Overlays {
    /// Rises with every change.
    pub version: i64,
    /// Where two of a kind overlap, the later in the list holds.
    pub by_station: HashMap<StationId, Vec<Overlay>>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Overlay {
    pub id: i64,
    /// If there is none, all of the station's but those in `except`.
    pub quantity: Option<Quantity>,
    pub except: Vec<Quantity>,
    pub period: Range<Millis>,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    /// It takes the place of a flag that counts.
    Flag(Flag),
    Calibrate(Calibration),
}

impl Overlay {
    pub fn covers(&self, quantity: &Quantity) -> bool {
        self.quantity.as_ref().is_none_or(|own| own == quantity) && !self.except.contains(quantity)
    }
}

impl Overlays {
    /// Those that only one of the two has.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a StationId, &'a Overlay)> {
        [(self, other), (other, self)].into_iter().flat_map(|(one, other)| {
            one.by_station.iter().flat_map(move |(station, own)| {
                let theirs = other.by_station.get(station).map_or(&[][..], |own| own);
                let own = if own == theirs { &[][..] } else { own };
                own.iter().filter(|own| !theirs.contains(own)).map(move |own| (station, own))
            })
        })
    }

    fn bearing_on(
        &self,
        station: &StationId,
        period: Range<Millis>,
        shown: Shown,
    ) -> impl Iterator<Item = &Overlay> {
        self.by_station.get(station).into_iter().flatten().filter(move |overlay| {
            let is_shown = match overlay.effect {
                Effect::Flag(_) => shown != Shown::AsStored,
                Effect::Calibrate(_) => shown == Shown::Corrected,
            };
            is_shown && overlay.period.start.max(period.start) < overlay.period.end.min(period.end)
        })
    }

    /// The hours whose summaries cannot stand in for points: those with an edge, or with drift.
    pub(crate) fn rough_spots(
        &self,
        station: &StationId,
        selection: &crate::Selection,
    ) -> Vec<Range<Millis>> {
        let is_selected = |overlay: &&Overlay| {
            let all = &selection.quantities;
            overlay.quantity.as_ref().is_none_or(|own| all.is_empty() || all.contains(own))
        };
        let overlays = self.bearing_on(station, selection.period.clone(), selection.shown);
        let hours = |period: Range<Millis>| {
            period.start / HOUR * HOUR..(period.end - 1) / HOUR * HOUR + HOUR
        };
        let mut spots = RangeSet::new();
        for Overlay { period, effect, .. } in overlays.filter(is_selected) {
            let edges = [period.start, period.end].into_iter().filter(|edge| edge % HOUR != 0);
            spots.extend(edges.map(|edge| hours(edge..edge + 1)));
            if matches!(effect, Effect::Calibrate(own) if own.is_drifting()) {
                spots.insert(hours(period.clone()));
            }
        }
        spots.into_iter().collect()
    }
}

/// A time throughout which the same overlays hold. Each comes with its id.
#[derive(Debug, Clone)]
pub struct Stretch {
    pub period: Range<Millis>,
    pub flag: Option<(i64, Flag)>,
    pub calibration: Option<(i64, Calibration)>,
}

/// Applies the overlays of one series.
#[derive(Debug)]
pub struct Corrector {
    quantity: Quantity,
    /// In time order.
    stretches: Vec<Stretch>,
}

impl Corrector {
    pub fn new(overlays: &Overlays, series: &Series, period: Range<Millis>, shown: Shown) -> Self {
        let Series { station, quantity, unit } = series;
        let (mut flags, mut calibrations, mut edges) =
            (RangeMap::new(), RangeMap::new(), Vec::new());
        let is_own = |overlay: &&Overlay| overlay.covers(quantity);
        for Overlay { id, period, effect, .. } in
            overlays.bearing_on(station, period, shown).filter(is_own)
        {
            edges.extend([period.start, period.end]);
            match *effect {
                Effect::Flag(flag) => flags.insert(period.clone(), (*id, flag)),
                Effect::Calibrate(own) if unit.converts_to(own.unit, quantity) => {
                    calibrations.insert(period.clone(), (*id, own));
                }
                // What cannot be corrected must not pass for corrected.
                Effect::Calibrate(_) => flags.insert(period.clone(), (*id, Flag::Invalid)),
            }
        }
        edges.sort_unstable();
        edges.dedup();
        let stretches = edges.windows(2).map(|edges| Stretch {
            period: edges[0]..edges[1],
            flag: flags.get(&edges[0]).copied(),
            calibration: calibrations.get(&edges[0]).copied(),
        });
        let stretches = stretches.filter(|own| own.flag.is_some() || own.calibration.is_some());
        Self { quantity: quantity.clone(), stretches: stretches.collect() }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.stretches.is_empty()
    }

    pub fn stretches(&self) -> &[Stretch] {
        &self.stretches
    }

    fn from(&self, time: Millis) -> &[Stretch] {
        &self.stretches[self.stretches.partition_point(|own| own.period.end <= time)..]
    }

    pub fn stretch_at(&self, time: Millis) -> Option<&Stretch> {
        self.from(time).first().filter(|own| own.period.start <= time)
    }

    fn line(&self, calibration: &Calibration, time: Millis, unit: Unit) -> Line {
        let line = calibration.line(time, &self.quantity, unit);
        line.unwrap_or(Line { gain: f64::NAN, offset: 0.0 })
    }

    /// `points` are in time order.
    pub fn correct(&self, points: &mut [Point]) {
        let Some((first, last)) = points.first().zip(points.last()) else { return };
        let (stretches, last) = (self.from(first.time), last.time);
        for stretch in stretches.iter().take_while(|own| own.period.start <= last) {
            let before = |time| points.partition_point(|point| point.time < time);
            let within = before(stretch.period.start)..before(stretch.period.end);
            let points = &mut points[within];
            if let Some((_, flag)) = stretch.flag {
                points.iter_mut().filter(|own| own.flag.counts()).for_each(|own| own.flag = flag);
            }
            if let Some((_, calibration)) = &stretch.calibration {
                self.calibrate(calibration, points);
            }
        }
    }

    fn calibrate(&self, calibration: &Calibration, points: &mut [Point]) {
        let is_constant = !calibration.is_drifting();
        for alike in points.chunk_by_mut(|a, b| is_constant && a.unit == b.unit) {
            let line = self.line(calibration, alike[0].time, alike[0].unit);
            alike.iter_mut().for_each(|point| point.value = line.apply(point.value));
        }
        if self.quantity == Quantity::WIND_DIRECTION {
            points.iter_mut().for_each(|point| point.value = point.value.rem_euclid(360.0));
        }
    }

    /// Appends those that count. None may lie in a [rough spot](Overlays::rough_spots).
    pub(crate) fn correct_hours(&self, hours: &[Hour], corrected: &mut Vec<Hour>) {
        let mut hours = hours;
        while let Some(first) = hours.first() {
            let next = self.from(first.start).first();
            let stretch = next.filter(|own| own.period.start <= first.start);
            let end = stretch.map(|own| own.period.end).or(next.map(|own| own.period.start));
            let alike;
            (alike, hours) =
                hours.split_at(hours.partition_point(|own| end.is_none_or(|end| own.start < end)));
            match stretch {
                Some(Stretch { flag: Some(_), .. }) => {}
                Some(Stretch { calibration: Some((_, calibration)), .. }) => {
                    let line = self.line(calibration, first.start, first.unit);
                    corrected.extend(alike.iter().map(|hour| Hour {
                        min: line.apply(hour.min),
                        max: line.apply(hour.max),
                        sum_of_minute_means: line.gain * hour.sum_of_minute_means
                            + line.offset * f64::from(hour.minutes.count_ones()),
                        ..*hour
                    }));
                }
                _ => corrected.extend_from_slice(alike),
            }
        }
    }
}
