use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use foldhash::HashMap;
use model::{
    Batch, Packed, Reading, SourceId, envelope,
    uplink::{Outcome, Receipt, StationOutcome},
};

use super::lines::INLINE_BYTES;
use crate::{App, Caller, Error, Permission, Result, compute};

/// Each new device costs a row in the catalog.
const MAX_DEVICES: usize = 20_000;
const MAX_READINGS: usize = 1_000_000;
const MAX_BYTES: usize = 16 << 20;
/// Fewer are encoded sooner than they could be handed to another thread.
const INLINE_READINGS: usize = 1000;
/// A gateway sends one batch at a time, so a slow owner must not hold its other stations up.
const OWNERS_ANSWER_WITHIN: Duration = Duration::from_secs(2);

fn too_large() -> Error {
    Error::TooLarge(format!(
        "a batch may hold {MAX_READINGS} readings from {MAX_DEVICES} devices, in {MAX_BYTES} bytes"
    ))
}

fn unreadable(cause: envelope::Unreadable) -> Error {
    Error::Invalid(format!("the gateway's batch is unreadable: {cause}"))
}

fn open(body: &[u8]) -> Result<Packed> {
    let packed = (body.len() <= MAX_BYTES).then(|| envelope::decode::<Packed>(body));
    let packed = packed.transpose().map_err(unreadable)?;
    packed.filter(|packed| packed.count() <= MAX_READINGS).ok_or_else(too_large)
}

impl App {
    /// Takes a gateway's batch as it comes over the wire.
    pub async fn write_encoded(&self, caller: &Caller, body: bytes::Bytes) -> Result<Receipt> {
        caller.require_somewhere(Permission::Write)?;
        let small = (body.len() <= INLINE_BYTES).then(|| open(&body)).transpose()?;
        let readings = match small.filter(|own| own.count() <= INLINE_READINGS) {
            Some(packed) => packed.unpack().map_err(unreadable)?,
            None => {
                let _seat = self.write_seats.take().await;
                compute(move || open(&body)?.unpack().map_err(unreadable)).await??
            }
        };
        self.write_readings(caller, readings).await
    }

    /// Stores a gateway's readings, and says for each station whether it may forget them.
    pub async fn write_readings(
        &self,
        caller: &Caller,
        mut readings: Vec<Reading>,
    ) -> Result<Receipt> {
        caller.require_somewhere(Permission::Write)?;
        let mut sources = HashMap::default();
        for reading in &readings {
            sources.entry(reading.device.clone()).or_insert(None);
        }
        if readings.len() > MAX_READINGS || sources.len() > MAX_DEVICES {
            return Err(too_large());
        }
        let (count, mut failure) = (readings.len(), None);
        for (device, id) in &mut sources {
            let device = device[..device.floor_char_boundary(256)].replace('\0', " ");
            *id = self
                .source(&format!("{}/{device}", caller.name))
                .await
                .map_err(|error| failure = Some(error))
                .ok();
        }
        // A new device needs the catalog. While that is down, only its stations wait.
        let waiting = readings
            .extract_if(.., |reading| failure.is_some() && sources[&reading.device].is_none());
        let waiting = BTreeSet::from_iter(waiting.map(|reading| reading.station));
        let source = move |reading: &Reading| sources[&reading.device].unwrap_or_default();
        let is_small = count <= INLINE_READINGS;
        let mut exceptions = self
            .write_with(caller, is_small, move || Batch::of(&readings, source))
            .await?
            .exceptions;
        let message = failure.map(|error| error.to_string()).unwrap_or_default();
        exceptions.retain(|exception| !waiting.contains(&exception.station));
        exceptions.extend(waiting.into_iter().map(|station| StationOutcome {
            station,
            outcome: Outcome::TryLater,
            message: message.clone(),
        }));
        Ok(Receipt { readings: count, exceptions })
    }

    /// Stores readings that the process made itself. `make` is given the caller's source id.
    pub async fn write_batch(
        &self,
        caller: &Caller,
        make: impl FnOnce(SourceId) -> Batch + Send + 'static,
    ) -> Result<Receipt> {
        caller.require_somewhere(Permission::Write)?;
        let source = self.source(&caller.name).await?;
        self.write_with(caller, false, move || make(source)).await
    }

    async fn write_with(
        &self,
        caller: &Caller,
        is_small: bool,
        make: impl FnOnce() -> Batch + Send + 'static,
    ) -> Result<Receipt> {
        let seat = if is_small { None } else { Some(self.write_seats.take().await) };
        let (app, sender) = (self.clone(), caller.clone());
        let prepare = move || {
            let mut batch = make();
            let refiled = app.register().filing.file_sent(&mut batch);
            (batch.entries.len(), refiled, app.prepare(&sender, batch, Default::default()))
        };
        let (readings, refiled, prepared) =
            if is_small { prepare() } else { compute(prepare).await? };
        let _seat = seat.filter(|_| prepared.keeps_its_seat());
        let stored = self.store(caller, prepared, Some(OWNERS_ANSWER_WITHIN)).await?;

        let mut exceptions = BTreeMap::<u32, StationOutcome>::new();
        for (entry, cause) in &stored.refused {
            let outcome = if cause.is_temporary() { Outcome::TryLater } else { Outcome::Refused };
            if exceptions.get(&entry.station).is_none_or(|known| outcome > known.outcome) {
                let (station, message) =
                    (stored.batch.station(entry).clone(), cause.tell(caller, &stored.batch, entry));
                exceptions.insert(entry.station, StationOutcome { station, outcome, message });
            }
        }
        for (slots, error) in &stored.held_up {
            for (station, number) in stored
                .batch
                .stations()
                .iter()
                .zip(0..)
                .filter(|(station, _)| slots.holds(station.as_str()))
            {
                let (station, outcome, message) =
                    (station.clone(), Outcome::TryLater, error.to_string());
                exceptions.insert(number, StationOutcome { station, outcome, message });
            }
        }
        // The gateway knows readings by the names that it sent them under.
        self.note_gateway_of(
            caller,
            refiled.iter().map(|own| &stored.batch.stations()[own.0 as usize]),
        );
        let at_places = exceptions.clone();
        for (sent, place) in refiled {
            if let Some(own) = at_places.get(&place)
                && exceptions.get(&sent).is_none_or(|known| own.outcome > known.outcome)
            {
                let station = stored.batch.stations()[sent as usize].clone();
                exceptions.insert(sent, StationOutcome { station, ..own.clone() });
            }
        }
        Ok(Receipt { readings, exceptions: exceptions.into_values().collect() })
    }
}
