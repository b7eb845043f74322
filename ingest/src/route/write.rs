//! Splits a batch by owner, and puts the verdicts together.

use std::{collections::HashMap, sync::Arc, time::Duration};

use model::{Batch, Entry, Millis, Quantity, Slots, StationId, slot_of};
use serde::{Deserialize, Serialize};
use storage::{Cause, Verdict, Write};

use super::{Request, wire::WirePoint};
use crate::{Error, Ingest, Result, compute, owner::Tenure};

/// Allowed beyond the limit on a write, so that a large one is not always too slow.
const TIME_A_READING: Duration = Duration::from_micros(10);

/// A batch on its way to its owners.
#[derive(Debug)]
pub enum Outgoing {
    /// All for this node, and ready to commit.
    Encoded(Box<Encoded>),
    ToSplit(Batch),
}

#[derive(Debug)]
pub struct Encoded {
    tenure: Arc<Tenure>,
    write: Write,
    refused: Vec<(Entry, Cause)>,
}

#[derive(Debug, Default)]
pub struct Written {
    pub batch: Batch,
    pub verdict: Verdict,
    /// The readings of these slots may or may not be stored, and must be sent again.
    pub failed: Vec<(Slots, Error)>,
    /// Only its memory is left.
    pub spent: Write,
}

impl Encoded {
    fn new(tenure: Arc<Tenure>, mut batch: Batch, spare: Write, quantities: usize) -> Self {
        let refused = remove_excess_quantities(&mut batch, &tenure, quantities);
        Self { tenure, write: spare.reused_for(batch), refused }
    }

    async fn commit(self) -> Result<Written> {
        let Self { tenure, mut write, refused } = self;
        if write.readings() > 0 {
            write = tenure.commit(write).await?;
        }
        let (batch, mut verdict) = write.finish();
        verdict.refused.extend(refused);
        Ok(Written { batch, verdict, failed: Vec::new(), spent: write })
    }
}

/// Storage enforces the limit exactly. This spares it from encoding what is far beyond.
fn remove_excess_quantities(
    batch: &mut Batch,
    tenure: &Tenure,
    limit: usize,
) -> Vec<(Entry, Cause)> {
    if batch.quantities().len() <= limit {
        return Vec::new();
    }
    let (mut is_excess, mut counts) = (HashMap::new(), vec![0; batch.stations().len()]);
    for entry in &batch.entries {
        is_excess.entry((entry.station, entry.quantity)).or_insert_with(|| {
            counts[entry.station as usize] += 1;
            counts[entry.station as usize] > limit
                && tenure.shard.one_series(batch.station(entry), batch.quantity(entry)).is_none()
        });
    }
    let excess = batch.entries.extract_if(.., |entry| is_excess[&(entry.station, entry.quantity)]);
    excess.map(|entry| (entry, Cause::TooManyQuantities(limit))).collect()
}

/// One owner's share of a batch.
#[derive(Serialize, Deserialize)]
pub struct Part {
    stations: Vec<StationId>,
    quantities: Vec<Quantity>,
    /// Station, quantity, and the position in the whole batch.
    entries: Vec<(u32, u32, u32, WirePoint)>,
}

impl Part {
    fn of(batch: &Batch, station_slots: &[usize], slots: Slots) -> Self {
        let mut stations = Vec::new();
        let number = |(id, &slot): (&StationId, &usize)| {
            slots.contains(slot).then(|| {
                stations.push(id.clone());
                stations.len() as u32 - 1
            })
        };
        let numbers = Vec::from_iter(batch.stations().iter().zip(station_slots).map(number));
        let own = |(entry, at): (&Entry, u32)| {
            Some((numbers[entry.station as usize]?, entry.quantity, at, WirePoint(entry.point)))
        };
        let entries = batch.entries.iter().zip(0..).filter_map(own).collect();
        Self { stations, quantities: batch.quantities().into(), entries }
    }

    /// `None` unless it is sound, and all of these slots.
    fn into_batch(self, slots: Slots) -> Option<Batch> {
        let mut batch = Batch::default();
        for station in &self.stations {
            slots.holds(station.as_str()).then(|| batch.station_number(station.as_str()))?.ok()?;
        }
        self.quantities.iter().for_each(|quantity| _ = batch.quantity_number(quantity));
        let entry =
            |(station, quantity, line, WirePoint(point))| Entry { station, quantity, line, point };
        batch.entries = self.entries.into_iter().map(entry).collect();
        let (stations, quantities) =
            (batch.stations().len() as u32, batch.quantities().len() as u32);
        batch
            .entries
            .iter()
            .all(|entry| entry.station < stations && entry.quantity < quantities)
            .then_some(batch)
    }
}

impl Request for Part {
    const NAME: &str = "write";
    type Reply = Verdict;

    async fn run(self, node: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Verdict> {
        /// A smaller part is encoded sooner than it could be handed to another thread.
        const INLINE: usize = 1000;
        let (is_small, limit) =
            (self.entries.len() <= INLINE, node.0.rules.borrow().quantities_per_station);
        let mut counts = vec![0; self.stations.len()];
        for entry in &self.entries {
            counts.get_mut(entry.0 as usize).into_iter().for_each(|count| *count += 1);
        }
        for (station, count) in self.stations.iter().zip(counts) {
            node.0.meter.add(slot_of(station.as_str()), count);
        }
        let encode =
            move || Some(Encoded::new(tenure, self.into_batch(slots)?, Write::default(), limit));
        let encoded = match is_small {
            true => encode(),
            false => {
                let _seat = node.0.encoding_seats.acquire().await;
                compute(encode).await?
            }
        };
        let encoded =
            encoded.ok_or_else(|| Error::Internal("another node sent a malformed batch".into()))?;
        Ok(encoded.commit().await?.verdict)
    }
}

impl Ingest {
    /// The part of a write that only computes. `spare` lends its memory.
    pub fn prepare(&self, batch: Batch, spare: Write) -> Outgoing {
        match self.sole_tenure() {
            Some(tenure) => Outgoing::Encoded(
                Encoded::new(tenure, batch, spare, self.0.rules.borrow().quantities_per_station)
                    .into(),
            ),
            None => Outgoing::ToSplit(batch),
        }
    }

    /// Fails if the batch has readings stamped `now`, and cannot all be stored as a shard is down.
    /// Sent again, they would get another time, and so be stored twice.
    pub fn check_stamped(&self, outgoing: &Outgoing, now: Millis) -> Result<()> {
        let Outgoing::ToSplit(batch) = outgoing else { return Ok(()) };
        let (down, _) = self.reach();
        let is_at_risk = !down.is_empty()
            && batch.stations().iter().any(|station| down.holds(station.as_str()))
            && batch.entries.iter().any(|entry| entry.point.time == now);
        if is_at_risk {
            Err(Error::Unavailable("a shard is down, and lines have no time of their own".into()))
        } else {
            Ok(())
        }
    }

    /// For a sender that is in no hurry, and would rather not be turned away. On one machine it
    /// returns once the head has room, or sealing is failing.
    pub async fn make_room_for_import(&self) {
        self.sole_tenure().inspect(|tenure| tenure.sealer.expect_import());
        while let Some(tenure) = self.sole_tenure()
            && let Err(Error::Busy(_)) = tenure.sealer.wait_for_room().await
        {}
    }

    /// On one machine, the one that holds everything.
    pub(super) fn sole_tenure(&self) -> Option<Arc<Tenure>> {
        self.0.peers.is_none().then(|| self.0.posts[0].tenure().ok())?
    }

    /// Returns once what it does not list as failed is durable, and visible to every later query.
    /// With a `limit`, an owner that takes longer counts as failed.
    pub async fn commit(&self, outgoing: Outgoing, limit: Option<Duration>) -> Result<Written> {
        let batch = match outgoing {
            Outgoing::Encoded(encoded) => return encoded.commit().await,
            Outgoing::ToSplit(batch) => batch,
        };
        let station_slots = Vec::from_iter(batch.stations().iter().map(|id| slot_of(id.as_str())));
        let wanted =
            batch.entries.iter().map(|entry| station_slots[entry.station as usize]).collect();
        let limit = limit.map(|limit| limit + TIME_A_READING * batch.entries.len() as u32);
        let patience = limit.unwrap_or(self.patience());
        let answers = self
            .scatter(wanted, patience, limit, |slots| Part::of(&batch, &station_slots, slots))
            .await;
        let mut written = Written::default();
        for (slots, answer) in answers {
            match answer {
                Ok(Verdict { stored, repeated, refused }) => {
                    let original = |(entry, cause): (Entry, _)| {
                        Some((*batch.entries.get(entry.line as usize)?, cause))
                    };
                    written.verdict.refused.extend(refused.into_iter().filter_map(original));
                    written.verdict.stored += stored;
                    written.verdict.repeated += repeated;
                }
                Err(error) => written.failed.push((slots, error)),
            }
        }
        Ok(Written { batch, ..written })
    }
}
