//! Tells from a station's last days why it needs a visit.

use std::ops::Range;

use analysis::statistics::quantile;
use model::{
    Millis, Point, Quantity, Zone,
    time::{DAY, HOUR},
};
use serde::Serialize;
use utoipa::ToSchema;

/// Of a battery's voltage by day, below which it is running out. Nights alone take some 8%.
const LOW_BATTERY: f64 = 0.88;
const SHORTEST_OUTAGE: Millis = 2 * HOUR;
/// A series or a station that has been silent for longer has probably been taken away.
const RETIRED_AFTER: Millis = 30 * DAY;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Power,
    Signal,
    Sensor,
    Calibration,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Symptom {
    pub cause: Cause,
    /// From 1 to 100.
    pub weight: u32,
    pub evidence: String,
}

impl Symptom {
    pub(super) fn new(cause: Cause, weight: u32, evidence: String) -> Self {
        Self { cause, weight, evidence }
    }
}

/// What is known of one station.
#[derive(Debug, Default)]
pub(super) struct History {
    /// Each series' newest reading, and how long it may normally wait for the next.
    pub newest: Vec<(Quantity, Point, Millis)>,
    /// The hours in which it was heard from or was being worked on.
    pub heard: rangemap::RangeSet<Millis>,
    /// Each hour's start, and the battery's lowest voltage in it.
    pub battery: Vec<(Millis, f64)>,
    /// The name of its gateway, if that is out of touch.
    pub silent_gateway: Option<String>,
}

fn hours(length: Millis) -> String {
    match length {
        ..HOUR => format!("{} min", length * 60 / HOUR),
        _ if length < 2 * DAY => format!("{} h", length / HOUR),
        _ => format!("{} days", length / DAY),
    }
}

impl History {
    /// Its last voltage before `time`, and whether that was low.
    fn battery_before(&self, time: Millis) -> Option<(f64, bool)> {
        let (_, volts) = self.battery.iter().rev().find(|own| own.0 < time)?;
        Some((*volts, *volts < LOW_BATTERY * quantile(self.battery.iter().map(|own| own.1), 0.9)))
    }

    /// A solar station that is short of power dies in the night, and wakes with the sun.
    fn cause_of(&self, outage: &Range<Millis>, zone: &Zone) -> (Cause, String) {
        let is_overnight = !(7..20).contains(&zone.local(outage.start).hour())
            && (6..12).contains(&zone.local(outage.end).hour())
            && outage.end - outage.start < DAY;
        match self.battery_before(outage.start) {
            Some((volts, true)) => (Cause::Power, format!("the battery had fallen to {volts} V")),
            Some((volts, false)) => (Cause::Signal, format!("the battery was sound, at {volts} V")),
            None if is_overnight => {
                (Cause::Power, "it stopped in the dark, and came back with the sun".into())
            }
            None => (Cause::Signal, "it reports no battery, so power is possible too".into()),
        }
    }

    pub fn symptoms(&self, period: &Range<Millis>, zone: &Zone) -> Vec<Symptom> {
        let (now, mut symptoms) = (period.end, Vec::new());
        let Some(last) = self.newest.iter().map(|own| own.1.time).max() else {
            return vec![Symptom::new(Cause::Signal, 50, "it has never sent a reading".into())];
        };
        let is_silent = |&(_, point, wait): &(Quantity, Point, Millis)| now - point.time > wait;
        if self.newest.iter().all(is_silent) {
            let (cause, why) = match &self.silent_gateway {
                _ if now - last > RETIRED_AFTER => {
                    return vec![Symptom::new(
                        Cause::Signal,
                        5,
                        format!("silent for {}; it may be out of use", hours(now - last)),
                    )];
                }
                Some(name) => (Cause::Signal, format!("its gateway, {name}, is out of touch")),
                None => self.cause_of(&(last + 1..last + 1 + DAY), zone),
            };
            symptoms.push(Symptom::new(
                cause,
                100,
                format!("silent for {}; {why}", hours(now - last)),
            ));
        } else if let Some((volts, true)) = self.battery_before(now + HOUR) {
            symptoms.push(Symptom::new(
                Cause::Power,
                70,
                format!("the battery is low, at {volts} V"),
            ));
        }
        for (quantity, point, wait) in &self.newest {
            if (wait + 1..RETIRED_AFTER).contains(&(last - point.time)) {
                let evidence = format!(
                    "{quantity} stopped {} ago, while the rest went on",
                    hours(now - point.time)
                );
                symptoms.push(Symptom::new(Cause::Sensor, 80, evidence));
            } else if point.flag == model::Flag::Fault && last - point.time <= *wait {
                symptoms.push(Symptom::new(
                    Cause::Sensor,
                    80,
                    format!("{quantity} reports a fault"),
                ));
            } else if point.flag == model::Flag::Invalid && last - point.time <= *wait {
                symptoms.push(Symptom::new(
                    Cause::Sensor,
                    50,
                    format!("{quantity} is being invalidated"),
                ));
            }
        }

        let shortest = self.newest.iter().map(|own| own.2).min().unwrap_or(0).max(SHORTEST_OUTAGE);
        let between = self
            .heard
            .iter()
            .zip(self.heard.iter().skip(1))
            .map(|(before, after)| before.end..after.start);
        let outages =
            between.filter(|own| own.end - own.start >= shortest && own.end > period.start);
        let outages =
            Vec::from_iter(outages.map(|own| (self.cause_of(&own, zone), own.end - own.start)));
        for cause in [Cause::Power, Cause::Signal] {
            let own = Vec::from_iter(outages.iter().filter(|own| own.0.0 == cause));
            if let Some(((_, why), _)) = own.last() {
                let lost = own.iter().map(|own| own.1).sum::<Millis>();
                let count = if own.len() == 1 {
                    "one outage".into()
                } else {
                    format!("{} outages", own.len())
                };
                let weight = (10 + 200 * lost / (period.end - period.start)).min(70) as u32;
                symptoms.push(Symptom::new(
                    cause,
                    weight,
                    format!("{count}, {} in all; the last time, {why}", hours(lost)),
                ));
            }
        }
        symptoms
    }
}
