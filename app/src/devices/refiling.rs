//! Moves the readings that a change of installs has left at the wrong station.
//!
//! They are copied into *parcels* in the catalog, then retracted, and then written again as their
//! sender would write them. Each step can be repeated, so a crash or a failover only delays them.
//! All are retracted before any is written, since two devices may have changed places.

use std::{collections::BTreeMap, time::Duration};

use ingest::Readings;
use model::{Batch, Packed, Point, Quantity, Reading, Slots, StationId, envelope, slot_of, time};
use query::{ALL_TIME, Page, Selection, Series, Shown};
use serde::Serialize;
use storage::{Retraction, catalog::Parcel};
use utoipa::ToSchema;

use super::{Sender, filing::Unsettled};
use crate::{
    App, Caller, Error, Phase, Result, Role, compute,
    overlays::Followed,
    register::{Change, Register},
};

const PAGE_ROWS: usize = 2_000_000;
const PARCEL_READINGS: usize = 100_000;
/// By then every node files by the new installs, and what they took in before is stored.
const SETTLES_AFTER: model::Millis = 5 * time::SECOND;
const LOOK_EVERY: Duration = Duration::from_secs(1);
const TIDY_EVERY: model::Millis = time::HOUR;

#[derive(Debug, Clone, Copy, Default, Serialize, ToSchema)]
pub struct Refiled {
    /// Readings that were taken from one station for another.
    pub moved: u64,
    /// Readings, of this change or an earlier one, whose place another reading has. They are kept,
    /// and go in once the device that made the other has been moved too.
    pub held: i64,
}

fn pack(sender: &StationId, quantity: &Quantity, points: &[Point]) -> Vec<u8> {
    let reading = |&Point { time, value, unit, flag, .. }: &Point| {
        let (station, quantity, value) =
            (sender.clone(), quantity.clone(), (!value.is_nan()).then_some(value));
        Reading { station, quantity, time, value, unit, flag, device: Default::default() }
    };
    envelope::encode(&Packed::new(&Vec::from_iter(points.iter().map(reading))))
}

impl App {
    /// It runs to its end even if the caller goes away.
    pub(super) async fn refile_now(
        &self,
        caller: &Caller,
        senders: Vec<(StationId, Sender)>,
    ) -> Result<Refiled> {
        let (app, caller) = (self.clone(), caller.clone());
        let refiled = tokio::spawn(async move { app.refile(&caller, &senders).await });
        refiled.await.map_err(|panic| Error::Internal(panic.to_string()))?.map_err(|error| {
            Error::Unavailable(format!(
                "the change is saved, but its readings have not all moved: {error}. They will, by themselves"
            ))
        })
    }

    async fn refile(&self, caller: &Caller, senders: &[(StationId, Sender)]) -> Result<Refiled> {
        let (_alone, mut counts) = (self.refiling.lock().await, BTreeMap::new());
        for (id, sender) in senders {
            let Some(Unsettled { stations, from, .. }) = &sender.unsettled else { continue };
            for station in stations.iter().filter(|own| self.known_station(own).is_ok()) {
                let count = self.collect((id, sender), station, *from).await?;
                counts.extend((count > 0).then_some(((id, station), count)));
            }
        }
        let held = self.deliver_parcels(false).await?;
        if !counts.is_empty() {
            let lines = counts
                .iter()
                .map(|((id, station), count)| format!("{count} of {id}, from {station}"));
            self.catalog
                .note(&caller.did("moved readings", Vec::from_iter(lines).join("; ")))
                .await?;
            // A device that wrote before it was installed made a station of its own name.
            let register = self.register();
            let emptied = counts
                .keys()
                .filter(|(id, station)| id == station && register.places.at(id).is_empty());
            self.remove_unused_stations(caller, &Vec::from_iter(emptied.map(|own| own.0.clone())))
                .await?;
        }
        Ok(Refiled { moved: counts.values().sum(), held })
    }

    /// Takes the sender's readings that belong elsewhere out of a station, and into parcels.
    async fn collect(
        &self,
        (id, sender): (&StationId, &Sender),
        station: &StationId,
        from: i64,
    ) -> Result<u64> {
        let (stations, period) = (vec![station.clone()], from..ALL_TIME.end);
        let selection = Selection { stations, period, shown: Shown::AsStored, ..self.select_all() };
        let (mut page, mut count) = (Page { start: None, rows: PAGE_ROWS }, 0);
        loop {
            let ask = self.ingest.ask(
                Readings,
                selection.clone(),
                page.clone(),
                Vec::<(Series, Vec<Point>)>::new(),
            );
            let ((mut found, next), register) = (ask.await?, self.register());
            let is_own = |Point { source, .. }: &Point| {
                *source == sender.source
                    || station == id && !source.is_import() && !source.is_sender()
            };
            let (mut moving, mut identities) = (Vec::new(), Vec::new());
            for (Series { quantity, .. }, points) in &mut found {
                let goes_on = points.last().is_some_and(is_own)
                    && next.as_ref().is_none_or(|own| own.quantity != *quantity);
                points.retain(|own| {
                    is_own(own) && register.filing.place(id, quantity, own.time) != station
                });
                moving.extend(points.first().zip(points.last()).map(|(first, last)| Followed {
                    station: station.clone(),
                    quantity: quantity.clone(),
                    period: first.time..if goes_on { ALL_TIME.end } else { last.time + 1 },
                    sender: id.clone(),
                }));
            }
            self.follow_readings(&moving).await?;
            for (Series { quantity, .. }, points) in found {
                for points in points.chunks(PARCEL_READINGS) {
                    let number = (getrandom::u64().expect("the system has a source of randomness")
                        >> 1) as i64;
                    let parcel =
                        Parcel { id: number, sender: id.to_string(), held: points.len() as i64 };
                    let (id, quantity, points) = (id.clone(), quantity.clone(), points.to_vec());
                    self.catalog
                        .add_parcel(&parcel, &compute(move || pack(&id, &quantity, &points)).await?)
                        .await?;
                }
                identities.push((
                    quantity,
                    Vec::from_iter(points.iter().map(|own| (own.time, own.source))),
                ));
            }
            if identities.iter().any(|own| !own.1.is_empty()) {
                let (what, slot) =
                    (Retraction::Readings(station.clone(), identities), slot_of(station.as_str()));
                let period =
                    moving.iter().map(|own| own.period.start).min().unwrap_or(from)..ALL_TIME.end;
                count += self.ingest.retract(what, period, Slots::from_iter([slot])).await?;
            }
            if next.is_none() {
                return Ok(count);
            }
            page.start = next;
        }
    }

    /// `again` also takes those that have been delivered, as a restored backup may need. Returns how
    /// many readings are held.
    pub(crate) async fn deliver_parcels(&self, again: bool) -> Result<i64> {
        let (caller, mut held) = (Caller::internal("a change of installs", Role::Gateway), 0);
        for parcel in self.catalog.parcels().await?.iter().filter(|own| again || own.held > 0) {
            let Some(bytes) = self.catalog.parcel_readings(parcel.id).await? else { continue };
            let (app, register, sender, writer) =
                (self.clone(), self.register(), parcel.sender.clone(), caller.clone());
            let prepared = compute(move || {
                let damaged = |cause| {
                    Error::Internal(format!(
                        "readings of {sender} that were being moved are damaged: {cause}"
                    ))
                };
                let readings =
                    envelope::decode(&bytes).and_then(Packed::unpack).map_err(damaged)?;
                let mut batch = Batch::of(&readings, |_| Default::default());
                register.filing.file_sent(&mut batch);
                Ok::<_, Error>(app.prepare(&writer, batch, Default::default()))
            });
            let prepared = prepared.await??;
            self.ingest.make_room_for_import().await;
            let stored = self.commit(&caller, prepared, None).await?;
            stored.is_whole()?;
            if stored.refused.len() as i64 != parcel.held {
                self.catalog.note_delivery(parcel.id, stored.refused.len()).await?;
            }
            held += stored.refused.len() as i64;
        }
        Ok(held)
    }

    /// Goes over each change once more, for writes that were on their way and for a crash.
    async fn settle(&self) -> Result<()> {
        let is_due = |own: &Unsettled| own.since + SETTLES_AFTER < time::now();
        let register = self.register();
        let due = register
            .records
            .senders
            .iter()
            .filter(|(_, own)| own.unsettled.as_ref().is_some_and(is_due));
        let due = Vec::from_iter(due.map(|(id, own)| (id.clone(), own.clone())));
        if due.is_empty() {
            return Ok(());
        }
        self.refile(&Caller::internal("a change of installs", Role::Administrator), &due).await?;
        self.change_register(|register| {
            let now = due.iter().map(|(id, was)| (id, was, &register.records.senders[id]));
            let done = now.filter(|(_, was, own)| own.unsettled == was.unsettled);
            let settled = done.map(|(id, _, own)| {
                Change::Sender(id.clone(), Sender { unsettled: None, ..own.clone() })
            });
            Ok((settled.collect(), None, ()))
        })
        .await
    }

    /// Remembers the gateway that these senders' readings have come through.
    pub(crate) fn note_gateway_of<'a>(
        &self,
        caller: &Caller,
        senders: impl Iterator<Item = &'a StationId>,
    ) {
        let (register, via) = (self.register(), (caller.name.to_string(), time::now()));
        // Two gateways may take turns at hearing one device.
        let is_news = |own: &Sender| {
            own.via
                .as_ref()
                .is_none_or(|(name, since)| *name != via.0 && via.1 - since > time::HOUR)
        };
        let new = Vec::from_iter(
            senders.filter(|id| register.records.senders.get(*id).is_some_and(is_news)).cloned(),
        );
        if new.is_empty() {
            return;
        }
        let (app, Ok(turn)) = (self.clone(), self.noting_gateways.clone().try_lock_owned()) else {
            return;
        };
        tokio::spawn(async move {
            let note = |register: &Register| {
                let sender = |id: &StationId| Sender {
                    via: Some(via.clone()),
                    ..register.records.senders[id].clone()
                };
                Ok((
                    new.iter().map(|id| Change::Sender(id.clone(), sender(id))).collect(),
                    None,
                    (),
                ))
            };
            let (_tried_again_with_the_next_batch, _turn) = (app.change_register(note).await, turn);
        });
    }

    /// The master's job.
    pub(crate) async fn keep_readings_filed(self) {
        let (mut tidied, mut last_error) = (None, String::new());
        while *self.phase.borrow() != Phase::Stopping {
            tokio::time::sleep(LOOK_EVERY).await;
            if !self.is_master() {
                tidied = None;
                continue;
            }
            let round = async {
                if tidied.is_none_or(|time| time + TIDY_EVERY < time::now()) {
                    let _alone = self.refiling.lock().await;
                    self.deliver_parcels(tidied.is_none() && self.is_clustered()).await?;
                    self.catalog.remove_delivered_parcels().await?;
                    tidied = Some(time::now());
                }
                self.settle().await
            };
            let error = round.await.err().filter(|_| *self.phase.borrow() != Phase::Stopping);
            let error = error.map(|error| error.to_string()).unwrap_or_default();
            if !error.is_empty() && error != last_error {
                tracing::warn!("readings are waiting to move to another station: {error}");
            }
            last_error = error;
        }
    }
}
