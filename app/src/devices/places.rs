//! Which device was at a station when.

use std::{collections::HashMap, ops::Range, sync::Arc};

use model::{Millis, Quantity, StationId};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Device, Install, Sensor};
use crate::register::Records;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Stay {
    #[schema(value_type = String)]
    pub device: StationId,
    /// Null for "from the first".
    pub from: Option<i64>,
    /// Null while it is there.
    pub to: Option<i64>,
}

#[derive(Debug, Default)]
pub(crate) struct Places {
    /// In time order.
    installs: HashMap<StationId, Vec<(Arc<Device>, Install)>>,
    /// As gateways have told of them.
    sensors: HashMap<StationId, HashMap<Quantity, Sensor>>,
}

impl Places {
    pub fn of(records: &Records) -> Self {
        let mut places = Self::default();
        for device in records.devices.values() {
            for install in &device.installs {
                places
                    .installs
                    .entry(install.station.clone())
                    .or_default()
                    .push((device.clone(), install.clone()));
            }
        }
        places.installs.values_mut().for_each(|own| own.sort_by_key(|(_, install)| install.from));
        for own in records.sensors.values().flat_map(|own| own.iter()) {
            let sensor = Sensor {
                unit: Some(own.unit),
                resolution: own.resolution,
                detection_limit: own.detection_limit,
            };
            places
                .sensors
                .entry(own.station.clone())
                .or_default()
                .insert(own.quantity.clone(), sensor);
        }
        places
    }

    pub fn at(&self, station: &StationId) -> &[(Arc<Device>, Install)] {
        self.installs.get(station).map_or(&[], |own| own)
    }

    /// Those that overlap the period.
    pub fn stays(&self, station: &StationId, period: &Range<Millis>) -> Vec<Stay> {
        let overlaps =
            |own: &Install| own.period().start < period.end && own.period().end > period.start;
        let stay = |(device, own): &(Arc<Device>, Install)| Stay {
            device: device.name.clone(),
            from: own.from.map(|time| time.0),
            to: own.to.map(|time| time.0),
        };
        self.at(station).iter().filter(|(_, own)| overlaps(own)).map(stay).collect()
    }

    /// The device that lists the quantity, or else the last to come of those that list none.
    pub fn device_at(
        &self,
        station: &StationId,
        quantity: &Quantity,
        time: Millis,
    ) -> Option<&(Arc<Device>, Install)> {
        let there = self.at(station).iter().rev().filter(|(_, own)| own.period().contains(&time));
        there
            .filter(|(device, _)| device.may_measure(quantity))
            .min_by_key(|(device, _)| device.sensors.is_empty())
    }

    /// When the quantity is next measured by another device.
    pub fn next_swap(
        &self,
        station: &StationId,
        quantity: &Quantity,
        after: Millis,
    ) -> Option<Millis> {
        let name_at =
            |time| self.device_at(station, quantity, time).map(|(device, _)| &device.name);
        let edges = self.at(station).iter().flat_map(|(_, own)| [own.from, own.to]).flatten();
        edges
            .map(|edge| edge.0)
            .filter(|&edge| {
                edge > after && name_at(edge).is_some_and(|new| Some(new) != name_at(after))
            })
            .min()
    }

    pub fn sensor_at(
        &self,
        station: &StationId,
        quantity: &Quantity,
        time: Millis,
    ) -> Option<Sensor> {
        let listed = self
            .device_at(station, quantity, time)
            .and_then(|(device, _)| device.sensors.get(quantity));
        let told = || self.sensors.get(station)?.get(quantity);
        listed.filter(|own| own.coarseness().is_some()).or_else(told).copied()
    }
}
