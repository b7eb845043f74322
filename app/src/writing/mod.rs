//! Takes readings in. Line protocol and gateways' batches meet in [`App::store`].

mod admission;
mod lines;
mod refusals;
mod seats;
mod sources;
mod uplink;

pub use admission::{Admission, Admitted};
use foldhash::HashMap;
use ingest::Untimely;
pub use lines::{BadLine, WriteReport};
use model::{Batch, Entry, quoted, time};
pub use refusals::{RefusalList, RefusalRecord};
pub(crate) use seats::Seats;
pub(crate) use sources::Sources;
use storage::{Cause, Write};

use crate::{App, Caller, Permission, Result};

/// Why a reading was not stored.
#[derive(Debug, Clone)]
enum Refused {
    Time(Untimely),
    UnknownStation,
    Storage(Cause),
}

impl Refused {
    fn describe(&self, batch: &Batch, entry: &Entry) -> String {
        match self {
            Refused::Time(untimely) => untimely.describe(entry.point.time),
            Refused::UnknownStation => format!(
                "there is no station {}; create it, or write with a gateway's or an administrator's token",
                quoted(batch.station(entry).as_str())
            ),
            Refused::Storage(cause) => cause.describe(batch.quantity(entry), &entry.point),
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
        }
    }

    fn is_past_a_limit(&self) -> bool {
        matches!(self, Refused::Storage(Cause::TooManyQuantities(_) | Cause::TooManySeries(_)))
    }

    /// The same reading will be taken once the fault is mended.
    fn is_temporary(&self) -> bool {
        matches!(self, Refused::Storage(Cause::Damaged(_)))
    }
}

/// A batch that has been checked and encoded.
struct Prepared {
    write: Write,
    refused: Vec<(Entry, Refused)>,
    has_new_stations: bool,
}

/// What became of a batch.
struct Stored {
    batch: Batch,
    /// Only its memory is left.
    spent: Write,
    stored: usize,
    repeated: usize,
    /// In the order of their lines.
    refused: Vec<(Entry, Refused)>,
}

impl App {
    /// The part of a write that only computes.
    fn prepare(&self, caller: &Caller, mut batch: Batch, spare: Write) -> Prepared {
        let untimely = ingest::remove_untimely(&mut batch, time::now());
        let mut refused: Vec<_> =
            untimely.into_iter().map(|(entry, cause)| (entry, Refused::Time(cause))).collect();

        self.remove_excess_quantities(&mut batch, &mut refused);
        let unknown = self.stations.unknown(batch.stations().iter());
        let limit = self.settings.limits.series;
        let (room, cause) = match caller.role.may(Permission::CreateStations) {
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
        Prepared {
            write: spare.reused_for(batch),
            refused,
            has_new_stations: room > 0 && !unknown.is_empty(),
        }
    }

    /// Storage enforces the limit exactly. This spares it from encoding what is far beyond.
    fn remove_excess_quantities(&self, batch: &mut Batch, refused: &mut Vec<(Entry, Refused)>) {
        let limit = self.settings.limits.quantities_per_station;
        if batch.quantities().len() <= limit {
            return;
        }
        let (mut is_excess, mut counts) = (HashMap::default(), vec![0; batch.stations().len()]);
        for entry in &batch.entries {
            is_excess.entry((entry.station, entry.quantity)).or_insert_with(|| {
                counts[entry.station as usize] += 1;
                counts[entry.station as usize] > limit
                    && self.shard.one_series(batch.station(entry), batch.quantity(entry)).is_none()
            });
        }
        let excess =
            batch.entries.extract_if(.., |entry| is_excess[&(entry.station, entry.quantity)]);
        refused
            .extend(excess.map(|entry| (entry, Refused::Storage(Cause::TooManyQuantities(limit)))));
    }

    /// Returns once the readings, and the record of those refused, are on disk.
    async fn store(&self, caller: &Caller, prepared: Prepared) -> Result<Stored> {
        let stored = self.commit(caller, prepared).await?;
        self.keep_refused_readings(caller, &stored).await?;
        Ok(stored)
    }

    async fn commit(&self, caller: &Caller, prepared: Prepared) -> Result<Stored> {
        let Prepared { mut write, mut refused, has_new_stations } = prepared;
        if has_new_stations {
            self.create_stations(caller, write.stations().cloned().collect()).await?;
        }
        if write.readings() > 0 {
            write = self.ingest.commit(write).await?;
        }
        let (batch, verdict) = write.finish();
        refused.extend(
            verdict.refused.into_iter().map(|(entry, cause)| (entry, Refused::Storage(cause))),
        );
        refused.sort_by_key(|(entry, _)| entry.line);
        Ok(Stored {
            batch,
            spent: write,
            stored: verdict.stored,
            repeated: verdict.repeated,
            refused,
        })
    }
}
