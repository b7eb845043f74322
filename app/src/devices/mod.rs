//! Devices, and the stations that they have been installed at. Readings belong to the place.

mod filing;
mod installs;
mod places;
mod refiling;

use std::{collections::BTreeMap, ops::Range, sync::Arc};

pub(crate) use filing::{Filing, Sender};
pub use installs::NewInstall;
use model::{Millis, Quantity, StationId, Unit, check_in, quoted};
pub(crate) use places::Places;
pub use places::Stay;
use protocols::Profile;
use query::ALL_TIME;
pub use refiling::Refiled;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, Permission, Result, Time, input,
    register::{Change, Register},
};

const MOST_SENSORS: usize = 256;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Device {
    /// Its serial number, or whatever else it sends its readings under.
    #[schema(value_type = String)]
    pub name: StationId,
    pub model: Option<String>,
    /// What it measures. With none, whatever no other device at its station lists.
    #[schema(value_type = BTreeMap<String, Sensor>)]
    pub sensors: BTreeMap<Quantity, Sensor>,
    /// Between calibrations, in place of the site's.
    pub calibration_days: Option<u32>,
    /// In time order.
    pub installs: Vec<Install>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sensor {
    /// Of the other two.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    /// The smallest step that it shows.
    pub resolution: Option<f64>,
    /// The least that it can tell from nothing.
    pub detection_limit: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Install {
    #[schema(value_type = String)]
    pub station: StationId,
    /// Null for "from the first".
    pub from: Option<Time>,
    /// Excluded. Null while it is there.
    pub to: Option<Time>,
    /// An id that it sent under meanwhile, besides its name: that of its old station, say.
    #[schema(value_type = Option<String>)]
    pub sends_as: Option<StationId>,
}

#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceDetails {
    pub model: Option<String>,
    /// A built-in profile, which fills in `model` and `sensors`.
    pub profile: Option<String>,
    #[schema(value_type = BTreeMap<String, Sensor>)]
    pub sensors: BTreeMap<Quantity, Sensor>,
    pub calibration_days: Option<u32>,
    /// Replaces its whole history, which is how a wrong entry is undone. Kept, if absent.
    pub installs: Option<Vec<Install>>,
}

impl Install {
    pub fn period(&self) -> Range<Millis> {
        self.from.map_or(ALL_TIME.start, |own| own.0)..self.to.map_or(ALL_TIME.end, |own| own.0)
    }
}

impl Sensor {
    /// The least amount that it can be trusted to tell apart, if that is known.
    pub(crate) fn coarseness(&self) -> Option<(f64, Unit)> {
        self.resolution.into_iter().chain(self.detection_limit).reduce(f64::max).zip(self.unit)
    }

    fn check(&self, quantity: &Quantity) -> Result<()> {
        self.unit.iter().try_for_each(|&unit| quantity.check_unit(unit))?;
        let mut amounts = self.resolution.iter().chain(&self.detection_limit);
        match amounts.all(|&amount| amount > 0.0 && self.unit.is_some()) {
            true => Ok(()),
            false => Err(Error::Invalid(format!(
                "for {quantity}, `resolution` and `detection_limit` must be above 0, and need a `unit`"
            ))),
        }
    }
}

impl Device {
    fn named(name: &StationId) -> Self {
        let (sensors, installs) = Default::default();
        Self { name: name.clone(), model: None, sensors, calibration_days: None, installs }
    }

    fn may_measure(&self, quantity: &Quantity) -> bool {
        self.sensors.is_empty() || self.sensors.contains_key(quantity)
    }

    fn described(name: &StationId, details: &DeviceDetails) -> Result<Self> {
        let DeviceDetails { model, profile, mut sensors, calibration_days, .. } = details.clone();
        let profile = profile.as_deref().map(Profile::built_in).transpose()?;
        let channels = profile.iter().flat_map(|own| &own.channels);
        for channel in channels.filter(|channel| channel.quantity.code().is_some()) {
            let (resolution, detection_limit) = (channel.resolution, channel.detection_limit);
            let own = sensors.entry(channel.quantity.clone()).or_default();
            if *own == Sensor::default() {
                *own = Sensor { unit: Some(channel.unit()), resolution, detection_limit };
            }
        }
        sensors.iter().try_for_each(|(quantity, sensor)| sensor.check(quantity))?;
        if sensors.len() > MOST_SENSORS
            || calibration_days.is_some_and(|days| !(1..=3660).contains(&days))
        {
            return Err(Error::Invalid(format!(
                "a device has up to {MOST_SENSORS} sensors, and 1 to 3660 `calibration_days`"
            )));
        }
        let model = model.or(profile.map(|own| own.description));
        let model = model.map(|text| input::note("model", &text)).transpose()?;
        Ok(Self { model, sensors, calibration_days, ..Self::named(name) })
    }
}

impl Register {
    pub(crate) fn device(&self, name: &StationId) -> Result<&Arc<Device>> {
        let missing = || Error::NotFound(format!("there is no device {}", quoted(name.as_str())));
        self.records.devices.get(name).ok_or_else(missing)
    }
}

impl App {
    /// In the order of their names.
    pub fn devices(&self, caller: &Caller) -> Result<Vec<Device>> {
        caller.require(Permission::Read)?;
        Ok(self.register().records.devices.values().map(|own| Device::clone(own)).collect())
    }

    pub fn device(&self, caller: &Caller, name: &StationId) -> Result<Device> {
        caller.require(Permission::Read)?;
        self.register().device(name).map(|own| Device::clone(own))
    }

    /// The devices that a station has had, in time order.
    pub fn stays_at(&self, caller: &Caller, station: &StationId) -> Result<Vec<Stay>> {
        caller.require_at(Permission::Read, station)?;
        Ok(self.register().places.stays(station, &ALL_TIME))
    }

    /// Creates the device, or replaces its details.
    pub async fn save_device(
        &self,
        caller: &Caller,
        name: &StationId,
        details: DeviceDetails,
    ) -> Result<Refiled> {
        caller.require(Permission::Equip)?;
        let described = Device::described(name, &details)?;
        self.change_devices(caller, "saved a device", |devices| {
            let kept = devices.get(name).map(|old| old.installs.clone());
            let installs = details.installs.clone().or(kept).unwrap_or_default();
            devices.insert(name.clone(), Device { installs, ..described.clone() }.into());
            Ok(())
        })
        .await
    }

    /// As if it had never been entered: its readings go back to the ids that they were sent under.
    pub async fn remove_device(&self, caller: &Caller, name: &StationId) -> Result<Refiled> {
        caller.require(Permission::Equip)?;
        let register = self.register();
        register.device(name)?;
        let mut overlays = register.records.overlays.values();
        if let Some(own) =
            overlays.find(|own| own.device.as_ref() == Some(name) && own.undone.is_none())
        {
            return Err(Error::Invalid(format!(
                "overlay {} follows this device; undo it first, or end the device's install instead",
                own.id
            )));
        }
        self.change_devices(caller, "removed a device", |devices| Ok(_ = devices.remove(name)))
            .await
    }

    /// A gateway's profiles say how fine a station's sensors are, where no device does.
    pub(crate) async fn note_gateway_sensors(
        &self,
        caller: &Caller,
        sensors: &[check_in::Sensor],
    ) -> Result<()> {
        let sensors =
            Vec::from_iter(sensors.iter().filter(|own| caller.reaches(&own.station)).cloned());
        self.change_register(|register| {
            let known = register.records.sensors.get(&*caller.name).map_or(&[][..], |own| own);
            // A sensor that has gone still made the readings that it left.
            let is_gone = |old: &&check_in::Sensor| {
                !sensors
                    .iter()
                    .any(|new| (&new.station, &new.quantity) == (&old.station, &old.quantity))
            };
            let all = Vec::from_iter(known.iter().filter(is_gone).chain(&sensors).cloned());
            crate::register::check_room(all.len(), "sensors on a gateway")?;
            let change = (all != known).then(|| Change::Sensors(caller.name.to_string(), all));
            Ok((change.into_iter().collect(), None, ()))
        })
        .await
    }
}
