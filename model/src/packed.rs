//! Readings in few bytes, for a gateway's spool and for a link that is paid by the byte.
//!
//! They are sorted into runs of one series, so that names come once, and times and values as small
//! differences. `postcard` writes small numbers in one byte, and gzip finds the times that a
//! station's series share.

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::{
    Flag, Quantity, Reading, StationId, Unit,
    decimal::{POWERS, scaled},
    envelope::Unreadable,
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Packed {
    senders: Vec<Sender>,
    /// Each from the one before it; a run's first, from the first of the run before.
    times: Vec<i64>,
    /// Each from the one before it in its run.
    values: Vec<i64>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Sender {
    station: StationId,
    device: SmolStr,
    runs: Vec<Run>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Run {
    quantity: Named,
    unit: u8,
    flag: Flag,
    form: Form,
    count: usize,
}

#[derive(Debug, Serialize, Deserialize)]
enum Named {
    BuiltIn(u8),
    Custom(Quantity),
}

/// How a run's values became integers.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Form {
    Missing,
    Bits,
    Places(u8),
}

impl Form {
    fn of(run: &[&Reading]) -> Self {
        let fits = |&places: &usize| {
            run.iter().all(|reading| reading.value.and_then(|v| scaled(v, places)).is_some())
        };
        match run[0].value {
            None => Form::Missing,
            Some(_) => (0..10).find(fits).map_or(Form::Bits, |places| Form::Places(places as u8)),
        }
    }

    fn integer(self, value: Option<f64>) -> Option<i64> {
        match self {
            Form::Missing => None,
            Form::Bits => Some(value?.to_bits() as i64),
            Form::Places(places) => scaled(value?, places.into()),
        }
    }

    fn value(self, integer: i64) -> Option<f64> {
        match self {
            Form::Missing => None,
            Form::Bits => Some(f64::from_bits(integer as u64)),
            Form::Places(places) => Some(integer as f64 / POWERS.get(usize::from(places))?),
        }
    }
}

fn share_a_run(a: &&Reading, b: &&Reading) -> bool {
    (&a.quantity, a.unit, a.flag, a.value.is_some())
        == (&b.quantity, b.unit, b.flag, b.value.is_some())
}

impl Packed {
    /// Keeps the order within each series.
    pub fn new(readings: &[Reading]) -> Self {
        let mut sorted = Vec::from_iter(readings);
        sorted.sort_by_key(|&reading| (&reading.station, &reading.quantity));
        let (mut packed, mut run_start) = (Self::default(), 0i64);
        for sent in sorted.chunk_by(|a, b| (&a.station, &a.device) == (&b.station, &b.device)) {
            let mut runs = Vec::new();
            for run in sent.chunk_by(share_a_run) {
                let (Reading { quantity, unit, flag, .. }, form) = (run[0], Form::of(run));
                let (mut time, mut value) = (std::mem::replace(&mut run_start, run[0].time), 0i64);
                for reading in run {
                    let integer = form.integer(reading.value).unwrap_or(0);
                    packed.times.push(reading.time.wrapping_sub(time));
                    packed.values.push(integer.wrapping_sub(value));
                    (time, value) = (reading.time, integer);
                }
                let quantity =
                    quantity.code().map_or_else(|| Named::Custom(quantity.clone()), Named::BuiltIn);
                runs.push(Run { quantity, unit: *unit as u8, flag: *flag, form, count: run.len() });
            }
            let Reading { station, device, .. } = sent[0];
            packed.senders.push(Sender { station: station.clone(), device: device.clone(), runs });
        }
        packed
    }

    pub fn count(&self) -> usize {
        self.times.len()
    }

    pub fn unpack(self) -> Result<Vec<Reading>, Unreadable> {
        self.readings().ok_or(Unreadable::Malformed)
    }

    fn readings(self) -> Option<Vec<Reading>> {
        let (mut readings, mut run_start) = (Vec::with_capacity(self.count()), 0i64);
        let mut steps = self.times.into_iter().zip(self.values);
        for Sender { station, device, runs } in self.senders {
            for Run { quantity, unit, flag, form, count } in runs {
                let quantity = match quantity {
                    Named::BuiltIn(code) => Quantity::from_code(code)?,
                    Named::Custom(quantity) => quantity,
                };
                let (unit, mut time, mut integer) = (Unit::from_code(unit)?, run_start, 0i64);
                for position in 0..count {
                    let (time_step, value_step) = steps.next()?;
                    (time, integer) =
                        (time.wrapping_add(time_step), integer.wrapping_add(value_step));
                    if position == 0 {
                        run_start = time;
                    }
                    let (station, quantity, device) =
                        (station.clone(), quantity.clone(), device.clone());
                    let value = form.value(integer);
                    readings.push(Reading { station, quantity, time, value, unit, flag, device });
                }
            }
        }
        steps.next().is_none().then_some(readings)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::envelope;

    fn reading() -> impl Strategy<Value = Reading> {
        let decimal =
            (-9999..9999, 0..4usize).prop_map(|(n, places)| f64::from(n) / POWERS[places]);
        let value = proptest::option::of(prop_oneof![decimal, any::<f64>()]);
        let names = ("[ab北]", prop_oneof!["h2s", "x"], "[pq]");
        (names, any::<i64>(), value, 0..2u8, 0..2usize).prop_map(
            |((station, quantity, device), time, value, unit, flag)| Reading {
                station: station.parse().unwrap(),
                quantity: quantity.parse().unwrap(),
                time,
                value,
                unit: Unit::from_code(unit).unwrap(),
                flag: Flag::ALL[flag],
                device: device.into(),
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn readings_come_back_to_the_bit_and_in_order(mut readings in vec(reading(), 0..200)) {
            let packed: Packed = envelope::decode(&envelope::encode(&Packed::new(&readings))).unwrap();
            readings.sort_by_key(|reading| (reading.station.clone(), reading.quantity.clone()));
            prop_assert_eq!(envelope::encode(&packed.unpack().unwrap()), envelope::encode(&readings));
        }

        #[test]
        fn a_wrong_byte_causes_no_panic(readings in vec(reading(), 1..9), at: usize, byte: u8) {
            let mut bytes = postcard::to_stdvec(&Packed::new(&readings)).unwrap();
            let at = at % bytes.len();
            bytes[at] = byte;
            if let Ok(packed) = postcard::from_bytes::<Packed>(&bytes) {
                let count = packed.count();
                prop_assert!(packed.unpack().map_or(true, |readings| readings.len() <= count));
            }
        }
    }
}
