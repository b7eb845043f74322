//! Flags what a gas sensor says while it warms up. Few tell their uptime, so a sensor is taken to
//! have been switched on when it speaks after a silence, and when the gateway's machine was.

use std::{
    collections::{HashMap, VecDeque},
    sync::Mutex,
};

use model::{Flag, Millis, StationId, Unit, time::SECOND};
use protocols::{Protocol, Sample};

use super::{Device, Line};

/// A sensor that was off for less has not cooled.
const SHORTEST_SILENCE: Millis = 10 * SECOND;
/// A silence is this many times the longest of the device's last gaps, or of the line's `poll`.
const MISSED: Millis = 3;
const GAPS_KEPT: usize = 16;

/// Outlives a source, so that restarting one cuts no warm-up short.
#[derive(Debug, Default)]
pub struct Warmups(Mutex<HashMap<(String, u64, StationId), Heard>>);

/// All times are uptimes.
#[derive(Debug, Default)]
struct Heard {
    last: Option<Millis>,
    gaps: VecDeque<Millis>,
    switched_on: Option<Millis>,
}

impl Heard {
    /// Returns how long the device has been on, if that is known. `poll` is absent behind a radio,
    /// where a device has its own pace and its own power.
    fn note(
        &mut self,
        now: Millis,
        listening_since: Millis,
        poll: Option<Millis>,
    ) -> Option<Millis> {
        let gap = now - self.last.unwrap_or(0).max(listening_since);
        let usual = self.gaps.iter().copied().chain(poll).max();
        if usual.is_some_and(|usual| gap > SHORTEST_SILENCE.max(MISSED * usual)) {
            self.switched_on = Some(now);
        }
        if self.last.replace(now).is_some() {
            self.gaps.push_front(gap);
            self.gaps.truncate(GAPS_KEPT);
        }
        Some(now - self.switched_on.or(poll.and(Some(0)))?)
    }
}

impl Warmups {
    /// Takes what one device has just said.
    pub fn flag<'a>(
        &self,
        line: &Line,
        device: &Device,
        samples: impl Iterator<Item = &'a mut Sample>,
    ) {
        let mut samples = samples.peekable();
        let Some(warmup) = device.profile.warmup else { return };
        if device.profile.protocol == Protocol::SpecDgs || samples.peek().is_none() {
            return;
        }
        let key = (line.target.to_string(), device.address, device.station.clone());
        let poll = line.radio.is_none().then_some(line.poll.as_millis() as Millis);
        let mut heard = self.0.lock().unwrap();
        let on_for = heard.entry(key).or_default().note(crate::clock::uptime(), line.since, poll);
        if on_for.is_some_and(|on_for| i128::from(on_for) < warmup.as_millis()) {
            let is_gas = |unit: Unit| unit.is_concentration() || unit == Unit::PercentLel;
            for sample in samples.filter(|sample| sample.flag.counts() && is_gas(sample.unit)) {
                sample.flag = Flag::Warmup;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How long the device seems to have been on at the last of these seconds.
    fn on_for(since: i64, poll: Option<i64>, seconds: &[i64]) -> Option<i64> {
        let (mut heard, poll) = (Heard::default(), poll.map(|poll| poll * SECOND));
        let mut all =
            Vec::from_iter(seconds.iter().map(|at| heard.note(at * SECOND, since * SECOND, poll)));
        all.pop().flatten().map(|on_for| on_for / SECOND)
    }

    #[test]
    fn a_device_is_switched_on_with_the_machine_or_after_a_silence() {
        assert_eq!(on_for(20, Some(10), &[21, 22]), Some(22));
        assert_eq!(on_for(9000, Some(10), &[9001, 9002]), Some(9002));
        assert_eq!(on_for(9000, Some(10), &[9100, 9101]), Some(1));
        assert_eq!(on_for(9000, Some(10), &[9001, 9002, 9500, 9510]), Some(10));
    }

    #[test]
    fn a_slow_radio_is_not_always_warming_up() {
        assert_eq!(on_for(20, None, &[300, 600, 900, 1500]), None);
        assert_eq!(on_for(20, None, &[300, 600, 900, 5000, 5300]), Some(300));
    }
}
