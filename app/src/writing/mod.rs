//! Takes readings in. Line protocol and gateways' batches meet in [`App::store`].

mod admission;
mod lines;
mod refusals;
mod seats;
mod sources;
mod uplink;

use std::time::Duration;

pub use admission::{Admission, Admitted};
use ingest::{Outgoing, Untimely, Written};
pub use lines::{BadLine, WriteReport};
use model::{Batch, Entry, Slots, StationId, quoted, slot_of, time};
pub use refusals::{RefusalList, RefusalRecord};
pub(crate) use seats::Seats;
pub(crate) use sources::Sources;
use storage::{Cause, Write};

use crate::{App, Caller, Error, Permission, Result};

/// Why a reading was not stored.
#[derive(Debug, Clone)]
pub(crate) enum Refused {
    Time(Untimely),
    UnknownStation,
    OutOfScope,
    Storage(Cause),
}

impl Refused {
    pub(crate) fn describe(&self, batch: &Batch, entry: &Entry) -> String {
        match self {
            Refused::Time(untimely) => untimely.describe(entry.point.time),
            Refused::UnknownStation => format!(
                "there is no station {}; create it, or write with a gateway's or an administrator's token",
                quoted(batch.station(entry).as_str())
            ),
            Refused::OutOfScope => format!(
                "the token is kept to other stations than {}",
                quoted(batch.station(entry).as_str())
            ),
            Refused::Storage(cause) => cause.describe(batch.quantity(entry), &entry.point),
        }
    }

    /// For the sender, which learns a stored value only if it may read that.
    pub(crate) fn tell(&self, sender: &Caller, batch: &Batch, entry: &Entry) -> String {
        match self {
            Refused::Storage(Cause::Conflict { .. }) if !sender.may(Permission::Read) => format!(
                "conflict: {} at {} is already stored, with another value or from another device; the first stands",
                quoted(batch.quantity(entry).name()),
                time::rfc3339(entry.point.time)
            ),
            _ => self.describe(batch, entry),
        }
    }

    /// Refusals of one kind share a record.
    fn kind(&self) -> u8 {
        match self {
            Refused::Time(Untimely::Early) => 0,
            Refused::Time(Untimely::Ahead) => 1,
            Refused::UnknownStation => 2,
            Refused::Storage(Cause::Conflict { .. }) => 3,
            Refused::Storage(Cause::Unit { .. }) => 4,
            Refused::Storage(Cause::TooManyQuantities(_) | Cause::TooManySeries(_)) => 5,
            Refused::Storage(Cause::Damaged(_)) => 6,
            Refused::OutOfScope => 7,
        }
    }

    fn is_past_a_limit(&self) -> bool {
        matches!(self, Refused::Storage(Cause::TooManyQuantities(_) | Cause::TooManySeries(_)))
    }

    /// The same reading will be taken once the fault is mended.
    pub(crate) fn is_temporary(&self) -> bool {
        matches!(self, Refused::Storage(Cause::Damaged(_)))
    }
}

/// A batch that has been checked and encoded.
pub(crate) struct Prepared {
    outgoing: Outgoing,
    refused: Vec<(Entry, Refused)>,
    pub new_stations: Vec<StationId>,
}

impl Prepared {
    /// One that waits for other nodes must not keep writes for the rest from their seats.
    fn keeps_its_seat(&self) -> bool {
        matches!(self.outgoing, Outgoing::Encoded(_))
    }
}

/// What became of a batch.
pub(crate) struct Stored {
    pub batch: Batch,
    /// Only its memory is left.
    pub spent: Write,
    pub stored: usize,
    pub repeated: usize,
    /// In the order of their lines.
    pub refused: Vec<(Entry, Refused)>,
    /// The readings of these slots must be sent again, and why.
    pub held_up: Vec<(Slots, Error)>,
}

pub(crate) fn slots_of<'a>(stations: impl Iterator<Item = &'a StationId>) -> Slots {
    stations.map(|station| slot_of(station.as_str())).collect()
}

impl App {
    /// The part of a write that only computes. The readings must have been filed at their places.
    pub(crate) fn prepare(&self, caller: &Caller, mut batch: Batch, spare: Write) -> Prepared {
        let untimely = ingest::remove_untimely(&mut batch, time::now());
        let mut refused: Vec<_> =
            untimely.into_iter().map(|(entry, cause)| (entry, Refused::Time(cause))).collect();

        if caller.scope.stations.is_some() {
            let is_own = Vec::from_iter(batch.stations().iter().map(|id| caller.reaches(id)));
            let others = batch.entries.extract_if(.., |entry| !is_own[entry.station as usize]);
            refused.extend(others.map(|entry| (entry, Refused::OutOfScope)));
        }
        let unknown = self.stations.unknown(batch.stations().iter());
        let limit = self.settings().limits.series;
        let (room, cause) = match caller.may(Permission::CreateStations) {
            true => (
                limit.saturating_sub(self.stations.len()),
                Refused::Storage(Cause::TooManySeries(limit)),
            ),
            false => (0, Refused::UnknownStation),
        };
        if let Some(unwelcome) = unknown.get(room..).filter(|rest| !rest.is_empty()) {
            let is_unwelcome =
                |entry: &mut Entry| unwelcome.binary_search(&(entry.station as usize)).is_ok();
            refused.extend(
                batch.entries.extract_if(.., is_unwelcome).map(|entry| (entry, cause.clone())),
            );
        }
        let mut has_readings =
            vec![false; if unknown.is_empty() { 0 } else { batch.stations().len() }];
        if !unknown.is_empty() {
            batch.entries.iter().for_each(|entry| has_readings[entry.station as usize] = true);
        }
        let new = unknown.into_iter().filter(|&station| has_readings[station]);
        let new_stations = new.map(|station| batch.stations()[station].clone()).collect();
        Prepared { outgoing: self.ingest.prepare(batch, spare), refused, new_stations }
    }

    /// Returns once the readings, and the record of those refused, are on disk. What needs the
    /// catalog while that is down is held up, and holds up nothing else.
    async fn store(
        &self,
        caller: &Caller,
        prepared: Prepared,
        limit: Option<Duration>,
    ) -> Result<Stored> {
        let mut stored = self.commit(caller, prepared, limit).await?;
        let recorded = async {
            self.check_unknown_stations(&stored).await?;
            self.keep_refused_readings(caller, &stored).await
        };
        if let Err(error) = recorded.await {
            let slots =
                slots_of(stored.refused.iter().map(|(entry, _)| stored.batch.station(entry)));
            stored.held_up.push((slots, error));
        }
        Ok(stored)
    }

    /// Another node may have created one a moment ago.
    async fn check_unknown_stations(&self, stored: &Stored) -> Result<()> {
        let refused =
            stored.refused.iter().filter(|(_, cause)| matches!(cause, Refused::UnknownStation));
        let stations = Vec::from_iter(refused.map(|(entry, _)| stored.batch.station(entry)));
        if !stations.is_empty() {
            self.catch_up().await?;
        }
        match self.stations.unknown(stations.iter().copied()).len() == stations.len() {
            true => Ok(()),
            false => Err(Error::Unavailable("their station has only just been created".into())),
        }
    }

    pub(crate) async fn commit(
        &self,
        caller: &Caller,
        prepared: Prepared,
        limit: Option<Duration>,
    ) -> Result<Stored> {
        let (Prepared { outgoing, mut refused, new_stations }, mut held_up) =
            (prepared, Vec::new());
        if !new_stations.is_empty()
            && let Err(error) = self.create_stations(caller, &new_stations).await
        {
            held_up.push((slots_of(new_stations.iter()), error));
        }
        let Written { batch, verdict, failed, spent } =
            self.ingest.commit(outgoing, limit).await.map_err(|error| not_stored(error.into()))?;
        held_up.extend(failed.into_iter().map(|(slots, error)| (slots, error.into())));
        refused.extend(
            verdict.refused.into_iter().map(|(entry, cause)| (entry, Refused::Storage(cause))),
        );
        refused.sort_by_key(|(entry, _)| entry.line);
        Ok(Stored {
            batch,
            spent,
            stored: verdict.stored,
            repeated: verdict.repeated,
            refused,
            held_up,
        })
    }
}

/// Whatever went wrong, the sender should try again.
fn not_stored(error: Error) -> Error {
    match error {
        Error::Busy(_) => error,
        _ => Error::Unavailable(format!(
            "some readings could not be stored: {error}; send them again later"
        )),
    }
}

impl Stored {
    /// For a sender that can only send everything again.
    pub fn is_whole(&self) -> Result<()> {
        self.held_up.first().map_or(Ok(()), |(_, error)| Err(not_stored(error.clone())))
    }
}
