//! Thresholds, and the sirens that they sound. None of it needs the server.

pub mod program;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    io,
    path::Path,
    sync::Mutex,
};

use model::{
    Flag, Millis, Quantity, Reading, StationId, Unit, quoted,
    time::{MINUTE, SECOND},
};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{clock::uptime, kept::Kept};

/// An older reading is a station's backlog, and sounds nothing.
const LIVE: Millis = 15 * MINUTE;
/// °C, for a threshold and a reading of which only one is in mg/m³.
const REFERENCE: f64 = 25.0;
/// Bounds memory, whatever names the stations make up.
const MAX_RAISED: usize = 20_000;
/// Of those that survive a restart: enough for each siren to stay on.
const MAX_SAVED: usize = 60;

#[derive(Debug, Clone, PartialEq)]
pub struct Threshold {
    pub quantity: Quantity,
    pub unit: Unit,
    pub above: f64,
    pub clear_below: f64,
    /// All, if there are none.
    pub stations: Vec<StationId>,
    pub siren: Option<String>,
}

/// Names a threshold across restarts and changes of the configuration.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Key {
    siren: Option<String>,
    quantity: Quantity,
    above: u64,
    station: StationId,
}

impl Threshold {
    /// For each gas that has none of its own, so that no batch holds back a leak.
    pub fn with_defaults(mut own: Vec<Self>) -> Vec<Self> {
        let usual = [
            (Quantity::VOC, 5.0),
            (Quantity::NH3, 25.0),
            (Quantity::H2S, 1.0),
            (Quantity::LEL, 10.0),
        ];
        for (quantity, above) in usual {
            if own.iter().all(|own| own.quantity != quantity || own.siren.is_some()) {
                let (unit, clear_below) = (quantity.default_unit(), 0.9 * above);
                own.push(Self {
                    quantity,
                    unit,
                    above,
                    clear_below,
                    stations: Vec::new(),
                    siren: None,
                });
            }
        }
        own
    }

    /// Its key at a station that it covers.
    fn key(&self, station: &StationId) -> Option<Key> {
        (self.stations.is_empty() || self.stations.contains(station)).then(|| Key {
            siren: self.siren.clone(),
            quantity: self.quantity.clone(),
            above: self.above.to_bits(),
            station: station.clone(),
        })
    }

    /// `None` between its two levels.
    fn is_passed_by(&self, reading: &Reading) -> Option<bool> {
        if reading.flag == Flag::OverRange {
            return Some(true);
        }
        let conversion = reading.unit.conversion(self.unit, &self.quantity, REFERENCE)?;
        let value = conversion.apply(reading.value?);
        (value > self.above || value < self.clear_below).then_some(value > self.above)
    }
}

/// The sirens that are on, each with a station and a quantity that hold it on.
pub type Sounding = BTreeMap<String, (StationId, Quantity)>;

#[derive(Debug)]
pub struct Thresholds {
    state: Mutex<State>,
    sounding: watch::Sender<Sounding>,
}

#[derive(Debug)]
struct State {
    thresholds: Vec<Threshold>,
    /// With the uptime at which the last reading above the threshold was taken.
    raised: BTreeMap<Key, Millis>,
    saved: Kept<Vec<Key>>,
    /// Of stations that send old times: the last time, when it came, and whether it kept step.
    behind: HashMap<StationId, (Millis, Millis, bool)>,
}

impl State {
    /// Old times that move on at the pace of our own clock are live readings from a slow clock.
    fn keeps_step(&mut self, reading: &Reading, now: Millis) -> bool {
        if self.behind.len() >= MAX_RAISED {
            self.behind.clear();
        }
        let last = self.behind.entry(reading.station.clone()).or_insert((reading.time, now, false));
        let (theirs, ours) = (reading.time.saturating_sub(last.0), now - last.1);
        if theirs != 0 {
            *last = (
                reading.time,
                now,
                theirs >= SECOND / 2 && theirs.abs_diff(ours) < theirs as u64 / 2,
            );
        }
        last.2
    }
}

impl Thresholds {
    /// A siren that was on stays on: neither a restart nor silence clears it.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let saved = Kept::<Vec<Key>>::open(folder, "sirens", 24 << 10)?;
        let raised = saved.iter().map(|key| (key.clone(), Millis::MIN)).collect();
        let state =
            Mutex::new(State { thresholds: Vec::new(), raised, saved, behind: HashMap::new() });
        Ok(Self { state, sounding: watch::Sender::default() })
    }

    pub fn sounding(&self) -> watch::Receiver<Sounding> {
        self.sounding.subscribe()
    }

    pub fn replace(&self, thresholds: Vec<Threshold>) {
        let state = &mut *self.state.lock().unwrap();
        // What was above a threshold is above a lower one too.
        let carried = |(old, since): (Key, Millis)| {
            let lower = thresholds.iter().filter(move |new| new.above <= f64::from_bits(old.above));
            let keys = lower.filter_map(|new| new.key(&old.station));
            let alike =
                keys.filter(|new| (&new.siren, &new.quantity) == (&old.siren, &old.quantity));
            Vec::from_iter(alike.map(|key| (key, since)))
        };
        state.raised = std::mem::take(&mut state.raised).into_iter().flat_map(carried).collect();
        state.thresholds = thresholds;
        self.sound(state);
    }

    pub fn reset(&self) {
        let state = &mut *self.state.lock().unwrap();
        state.raised.clear();
        self.sound(state);
    }

    /// Returns whether the reading crosses a threshold, in either direction.
    pub fn check(&self, reading: &Reading, age: Millis) -> bool {
        let (state, mut crossed) = (&mut *self.state.lock().unwrap(), false);
        let age = if age > LIVE && state.keeps_step(reading, uptime()) { 0 } else { age };
        if !reading.flag.counts() || age > LIVE {
            return false;
        }
        for threshold in state.thresholds.iter().filter(|own| own.quantity == reading.quantity) {
            let is_above =
                threshold.is_passed_by(reading).filter(|&above| above || !state.raised.is_empty());
            let Some((is_above, key)) =
                is_above.and_then(|above| Some((above, threshold.key(&reading.station)?)))
            else {
                continue;
            };
            let (taken, since) = (uptime() - age.max(0), state.raised.get(&key).copied());
            match since {
                _ if is_above && (since.is_some() || state.raised.len() < MAX_RAISED) => {
                    state.raised.insert(key, since.unwrap_or(taken).max(taken));
                    crossed |= since.is_none();
                }
                // A normal reading from before the high one says nothing about now.
                Some(since) if !is_above && taken >= since => {
                    crossed |= state.raised.remove(&key).is_some()
                }
                _ => {}
            }
        }
        if crossed {
            self.sound(state);
        }
        crossed
    }

    fn sound(&self, state: &mut State) {
        let holding = || state.raised.keys().filter_map(|key| Some((key.siren.clone()?, key)));
        let cause =
            |(siren, key): (String, &Key)| (siren, (key.station.clone(), key.quantity.clone()));
        let now: Sounding = holding().map(cause).collect();
        let before = self.sounding.send_replace(now.clone());
        for (siren, (station, quantity)) in
            now.iter().filter(|(siren, _)| !before.contains_key(*siren))
        {
            tracing::warn!(
                "the siren {} is on: {quantity} at {}",
                quoted(siren),
                quoted(station.as_str())
            );
        }
        for siren in before.keys().filter(|siren| !now.contains_key(*siren)) {
            tracing::info!("the siren {} is off", quoted(siren));
        }
        let mut keys = Vec::from_iter(holding());
        keys.sort_by_key(|(siren, key)| now[siren].0 != key.station);
        let keys = Vec::from_iter(keys.into_iter().take(MAX_SAVED).map(|(_, key)| key.clone()));
        if keys != *state.saved
            && let Err(error) = state.saved.save(keys)
        {
            tracing::warn!("cannot save which sirens are on: {error}");
        }
    }
}
