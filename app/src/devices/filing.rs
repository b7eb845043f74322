//! Files a device's readings at the station where it stood when it took them.
//!
//! A *sender* is an id that readings arrive under: a device's name, or its `sends_as`. Readings that
//! are filed elsewhere carry the sender's own source id, by which they are found if they must move.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use foldhash::HashMap;
use model::{Batch, Millis, Quantity, SourceId, StationId};
use serde::{Deserialize, Serialize};

use super::Device;
use crate::register::Records;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sender {
    pub source: SourceId,
    pub unsettled: Option<Unsettled>,
    /// The gateway that its readings came through, and since when. They no longer show that.
    pub via: Option<(String, Millis)>,
}

/// Where readings may lie that a change of installs has left in the wrong place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unsettled {
    pub stations: BTreeSet<StationId>,
    pub from: Millis,
    /// The time of the change.
    pub since: Millis,
}

#[derive(Debug)]
pub(super) struct Route {
    pub period: Range<Millis>,
    pub device: Arc<Device>,
    pub station: StationId,
}

#[derive(Debug, Default)]
pub(super) struct Routes {
    /// Those of devices that list their quantities come first.
    pub all: Vec<Route>,
    source: SourceId,
    /// Some device has been installed at a station with this id.
    is_a_place: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Filing(pub(super) HashMap<StationId, Routes>);

impl Routes {
    fn place(&self, quantity: &Quantity, time: Millis) -> Option<&StationId> {
        let mut now = self.all.iter().filter(|route| route.period.contains(&time));
        now.find(|route| route.device.may_measure(quantity)).map(|route| &route.station)
    }

    /// The first time at which the two may file a reading differently.
    pub fn first_difference(&self, other: &Self) -> Option<Millis> {
        fn at(routes: &Routes, time: Millis) -> Vec<(&StationId, Vec<&Quantity>)> {
            let now = routes.all.iter().filter(|route| route.period.contains(&time));
            now.map(|route| (&route.station, route.device.sensors.keys().collect())).collect()
        }
        let edges =
            self.all.iter().chain(&other.all).flat_map(|own| [own.period.start, own.period.end]);
        edges.filter(|&edge| at(self, edge) != at(other, edge)).min()
    }
}

impl Filing {
    pub fn of(records: &Records) -> Self {
        let mut senders = HashMap::<StationId, Routes>::default();
        let installs = || {
            records
                .devices
                .values()
                .flat_map(|device| device.installs.iter().map(move |own| (device, own)))
        };
        for (device, install) in installs() {
            for sender in BTreeSet::from_iter(install.sends_as.iter().chain([&device.name])) {
                let (period, device, station) =
                    (install.period(), device.clone(), install.station.clone());
                senders.entry(sender.clone()).or_default().all.push(Route {
                    period,
                    device,
                    station,
                });
            }
        }
        for (_, install) in installs() {
            senders.get_mut(&install.station).into_iter().for_each(|own| own.is_a_place = true);
        }
        for (sender, routes) in &mut senders {
            routes.all.sort_by_key(|route| route.device.sensors.is_empty());
            routes.source = records.senders.get(sender).map(|own| own.source).unwrap_or_default();
        }
        Self(senders)
    }

    pub fn place<'a>(
        &'a self,
        sender: &'a StationId,
        quantity: &Quantity,
        time: Millis,
    ) -> &'a StationId {
        self.0.get(sender).and_then(|routes| routes.place(quantity, time)).unwrap_or(sender)
    }

    pub fn periods_of(&self, sender: &StationId) -> impl Iterator<Item = Range<Millis>> {
        self.0.get(sender).into_iter().flat_map(|own| &own.all).map(|route| route.period.clone())
    }

    /// For what devices send. Returns which stations of the batch had readings filed at which.
    pub fn file_sent(&self, batch: &mut Batch) -> BTreeSet<(u32, u32)> {
        self.file(batch, |_, _| true)
    }

    /// For what people give, such as a file. There a station's id means the place.
    pub fn file_named(&self, batch: &mut Batch) {
        let is_device = |id: &StationId, routes: &Routes| {
            !routes.is_a_place && routes.all.iter().any(|route| route.device.name == *id)
        };
        self.file(batch, is_device);
    }

    fn file(
        &self,
        batch: &mut Batch,
        follows: impl Fn(&StationId, &Routes) -> bool,
    ) -> BTreeSet<(u32, u32)> {
        let mut refiled = BTreeSet::new();
        if self.0.is_empty() || !batch.stations().iter().any(|id| self.0.contains_key(id)) {
            return refiled;
        }
        let routes =
            batch.stations().iter().map(|id| self.0.get(id).filter(|own| follows(id, own)));
        // With the last place of each, and its number.
        let mut senders = Vec::from_iter(routes.map(|routes| (routes, None::<(&StationId, u32)>)));
        let mut entries = std::mem::take(&mut batch.entries);
        for entry in &mut entries {
            let (Some(routes), last) = &mut senders[entry.station as usize] else { continue };
            let Some(place) = routes.place(batch.quantity(entry), entry.point.time) else {
                continue;
            };
            let number = last.filter(|last| last.0 == place).map_or_else(
                || {
                    let number =
                        batch.station_number(place.as_str()).expect("a station id is valid");
                    refiled.insert((entry.station, number));
                    number
                },
                |last| last.1,
            );
            *last = Some((place, number));
            // An import is undone by its source, so it keeps that.
            if number != entry.station && !entry.point.source.is_import() {
                entry.point.source = routes.source;
            }
            entry.station = number;
        }
        batch.entries = entries;
        refiled
    }
}
