use foldhash::HashMap;
use model::{
    Batch, Reading, SourceId, envelope,
    uplink::{Outcome, Receipt, StationOutcome},
};

use crate::{App, Caller, Error, Permission, Result, compute};

/// Each new device costs a row in the catalog.
const MAX_DEVICES: usize = 20_000;
const MAX_READINGS: usize = 1_000_000;

impl App {
    /// Takes a gateway's batch as it comes over the wire.
    pub async fn write_encoded(&self, caller: &Caller, body: bytes::Bytes) -> Result<Receipt> {
        caller.require(Permission::Write)?;
        let readings = {
            let _seat = self.write_seats.take().await;
            compute(move || envelope::decode(&body)).await?
        };
        let unreadable =
            |cause| Error::Invalid(format!("the gateway's batch is unreadable: {cause}"));
        self.write_readings(caller, readings.map_err(unreadable)?).await
    }

    /// Stores a gateway's readings, and says for each station whether it may forget them.
    pub async fn write_readings(&self, caller: &Caller, readings: Vec<Reading>) -> Result<Receipt> {
        caller.require(Permission::Write)?;
        let mut sources = HashMap::default();
        for reading in &readings {
            sources.entry(reading.device.clone()).or_insert(SourceId::default());
        }
        if readings.len() > MAX_READINGS || sources.len() > MAX_DEVICES {
            return Err(Error::TooLarge(format!(
                "a batch may hold {MAX_READINGS} readings from {MAX_DEVICES} devices"
            )));
        }
        for (device, id) in &mut sources {
            let device = &device[..device.floor_char_boundary(256)];
            *id = self.source(&format!("{}/{device}", caller.name)).await?;
        }
        self.write_with(caller, move || Batch::of(&readings, |reading| sources[&reading.device]))
            .await
    }

    /// Stores readings that the process made itself. `make` is given the caller's source id.
    pub async fn write_batch(
        &self,
        caller: &Caller,
        make: impl FnOnce(SourceId) -> Batch + Send + 'static,
    ) -> Result<Receipt> {
        caller.require(Permission::Write)?;
        let source = self.source(&caller.name).await?;
        self.write_with(caller, move || make(source)).await
    }

    async fn write_with(
        &self,
        caller: &Caller,
        make: impl FnOnce() -> Batch + Send + 'static,
    ) -> Result<Receipt> {
        let _seat = self.write_seats.take().await;
        let (app, sender) = (self.clone(), caller.clone());
        let stored = self
            .store(caller, compute(move || app.prepare(&sender, make(), Default::default())).await?)
            .await?;

        let outcome = |station: &model::StationId| StationOutcome {
            station: station.clone(),
            outcome: Outcome::Stored,
            message: None,
        };
        let mut stations: Vec<_> = stored.batch.stations().iter().map(outcome).collect();
        for (entry, cause) in &stored.refused {
            let station = &mut stations[entry.station as usize];
            let outcome = if cause.is_temporary() { Outcome::TryLater } else { Outcome::Refused };
            if outcome > station.outcome {
                station.outcome = outcome;
                station.message = Some(cause.describe(&stored.batch, entry));
            }
        }
        Ok(Receipt { stations })
    }
}
