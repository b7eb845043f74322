//! Changes to where devices are, and were.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use model::{Millis, SourceId, StationId, quoted, time};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{
    Device, Filing, Install, Places, Refiled, Sender,
    filing::{Routes, Unsettled},
};
use crate::{
    App, Caller, Error, Permission, Result, Time,
    register::{Change, Records, Register, check_room},
};

const MOST_INSTALLS: usize = 1000;
const AUDITED_DEVICES: usize = 500;

type Devices = BTreeMap<StationId, Arc<Device>>;

/// From a time on, a device is at a station: until `to`, or else until its next known install.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewInstall {
    /// It is created if need be.
    #[schema(value_type = String)]
    pub device: StationId,
    /// Null takes it out of service.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(value_type = Option<String>, required)]
    pub station: Option<StationId>,
    /// Now, if absent.
    pub from: Option<Time>,
    pub to: Option<Time>,
    /// An id that it goes on sending under, besides its name: that of its old station, say.
    #[schema(value_type = Option<String>)]
    pub sends_as: Option<StationId>,
    /// A device that leaves the station at that time.
    #[schema(value_type = Option<String>)]
    pub replaces: Option<StationId>,
}

fn overlap(a: &Range<Millis>, b: &Range<Millis>) -> Option<Millis> {
    Some(a.start.max(b.start)).filter(|&start| start < a.end.min(b.end))
}

fn name(id: &StationId) -> String {
    quoted(id.as_str())
}

impl Device {
    /// Clears its history from `from` to `to`, or to its next install. Returns that end.
    fn vacate(&mut self, from: Time, to: Option<Time>) -> Option<Time> {
        let starts = self.installs.iter().filter_map(|own| own.from);
        let to = to.or(starts.filter(|&start| start > from).min());
        let remains = |own: &Install| {
            let before =
                Install { to: Some(own.to.map_or(from, |end| end.min(from))), ..own.clone() };
            let after = to.map(|to| Install { from: own.from.max(Some(to)), ..own.clone() });
            [Some(before), after].into_iter().flatten().filter(|own| !own.period().is_empty())
        };
        self.installs = self.installs.iter().flat_map(remains).collect();
        to
    }

    fn shares_a_sensor_with(&self, other: &Device) -> bool {
        self.sensors.keys().any(|quantity| other.sensors.contains_key(quantity))
    }

    /// Its installs are in time order.
    fn check_installs(&self) -> Result<()> {
        let overlaps = |pair: &[Install]| pair[0].period().end > pair[1].period().start;
        let fault = match &self.installs {
            all if all.len() > MOST_INSTALLS => format!("may have {MOST_INSTALLS} installs"),
            all if all.iter().any(|own| own.period().is_empty()) => {
                "has an install that does not end after it starts".into()
            }
            all if all.windows(2).any(overlaps) => "has installs that overlap".into(),
            _ => return Ok(()),
        };
        Err(Error::Invalid(format!("the device {} {fault}", name(&self.name))))
    }

    /// Two devices cannot both make one series.
    fn check_company(&self, places: &Places, filing: &Filing) -> Result<()> {
        for install in &self.installs {
            for (other, theirs) in
                places.at(&install.station).iter().filter(|own| own.0.name != self.name)
            {
                if let Some(start) = overlap(&install.period(), &theirs.period())
                    && self.shares_a_sensor_with(other)
                {
                    return Err(Error::Invalid(format!(
                        "{} and {} would measure the same at {} from {}; say which `replaces` the other",
                        name(&self.name),
                        name(&other.name),
                        name(&install.station),
                        time::rfc3339(start)
                    )));
                }
            }
            for sender in install.sends_as.iter().chain([&self.name]) {
                for route in
                    filing.0[sender].all.iter().filter(|own| own.station != install.station)
                {
                    let other = &route.device;
                    let are_alike = self.shares_a_sensor_with(other)
                        || self.sensors.is_empty() && other.sensors.is_empty();
                    if are_alike && overlap(&install.period(), &route.period).is_some() {
                        return Err(Error::Invalid(format!(
                            "{} and {} would both send as {} from different stations; list each one's `sensors`",
                            name(&self.name),
                            name(&other.name),
                            name(sender)
                        )));
                    }
                }
            }
        }
        Ok(())
    }
}

impl NewInstall {
    /// One that joins another, where neither says what it measures, may or may not take over.
    fn check_is_clear(&self, places: &Places, now: Millis) -> Result<()> {
        let (Some(station), from) = (&self.station, self.from.unwrap_or(Time(now))) else {
            return Ok(());
        };
        let unlisted = || places.at(station).iter().filter(|own| own.0.sensors.is_empty());
        let is_swap = places.at(station).iter().any(|own| own.1.to == Some(from));
        match unlisted().find(|own| own.1.from < Some(from) && own.1.period().contains(&from.0)) {
            Some((other, _)) if !is_swap && unlisted().any(|own| own.0.name == self.device) => {
                Err(Error::Invalid(format!(
                    "{} is at {} then; say that {} `replaces` it, or list what either measures in its `sensors`",
                    name(&other.name),
                    name(station),
                    name(&self.device)
                )))
            }
            _ => Ok(()),
        }
    }

    fn enter(&self, devices: &mut Devices, now: Millis) -> Result<()> {
        let from = self.from.unwrap_or(Time(now));
        if self.to.is_some_and(|to| to <= from) {
            return Err(Error::Invalid("an install must end after it starts".into()));
        }
        if let Some(old) = &self.replaces {
            let is_there = |own: &Install| {
                Some(&own.station) == self.station.as_ref() && own.period().contains(&from.0)
            };
            let device = devices.get_mut(old).filter(|own| own.installs.iter().any(is_there));
            let absent = || {
                Error::Invalid(format!(
                    "{} is not at that station at {}, so it cannot be replaced",
                    name(old),
                    time::rfc3339(from.0)
                ))
            };
            Arc::make_mut(device.ok_or_else(absent)?).vacate(from, self.to);
        }
        if self.station.is_none() && !devices.contains_key(&self.device) {
            return Err(Error::NotFound(format!("there is no device {}", name(&self.device))));
        }
        let device = devices
            .entry(self.device.clone())
            .or_insert_with(|| Device::named(&self.device).into());
        let (device, sends_as) = (Arc::make_mut(device), self.sends_as.clone());
        let to = device.vacate(from, self.to);
        device.installs.extend(self.station.clone().map(|station| Install {
            station,
            from: Some(from),
            to,
            sends_as,
        }));
        Ok(())
    }
}

/// The senders that the new filing treats differently, each with where to look for its readings.
fn unsettle(old: &Register, new: &Filing) -> Vec<(StationId, Sender)> {
    let (none, mut count, mut changed) = (Routes::default(), old.records.senders.len(), Vec::new());
    for id in BTreeSet::from_iter(old.filing.0.keys().chain(new.0.keys())) {
        let [before, after] = [&old.filing, new].map(|filing| filing.0.get(id).unwrap_or(&none));
        let Some(mut from) = before.first_difference(after) else { continue };
        let places = before.all.iter().filter(|route| route.period.end > from);
        let mut stations =
            BTreeSet::from_iter(places.map(|route| &route.station).chain([id]).cloned());
        let known = old.records.senders.get(id);
        if let Some(earlier) = known.and_then(|own| own.unsettled.as_ref()) {
            stations.extend(earlier.stations.iter().cloned());
            from = from.min(earlier.from);
        }
        count += usize::from(known.is_none());
        let source = known.map_or(SourceId::of_sender(count as u32), |own| own.source);
        let unsettled = Some(Unsettled { stations, from, since: time::now() });
        changed.push((
            id.clone(),
            Sender { source, unsettled, via: known.and_then(|own| own.via.clone()) },
        ));
    }
    changed
}

impl App {
    /// All of them, or none. Readings that are already stored follow.
    pub async fn install(&self, caller: &Caller, installs: &[NewInstall]) -> Result<Refiled> {
        let now = time::now();
        let enter = |devices: &mut Devices| {
            installs.iter().try_for_each(|own| own.enter(devices, now))?;
            let places = Places::of(&Records { devices: devices.clone(), ..Records::default() });
            installs.iter().try_for_each(|own| own.check_is_clear(&places, now))
        };
        self.change_devices(caller, "installed devices", enter).await
    }

    /// Enters the devices that are new as having always been at their stations.
    pub(crate) async fn install_new(
        &self,
        caller: &Caller,
        installs: &[(StationId, StationId)],
    ) -> Result<Refiled> {
        self.change_devices(caller, "installed devices", |devices| {
            for (name, station) in installs {
                let install =
                    Install { station: station.clone(), from: None, to: None, sends_as: None };
                devices.entry(name.clone()).or_insert_with(|| {
                    Device { installs: vec![install], ..Device::named(name) }.into()
                });
            }
            Ok(())
        })
        .await
    }

    pub(super) async fn change_devices(
        &self,
        caller: &Caller,
        action: &str,
        edit: impl Fn(&mut Devices) -> Result<()>,
    ) -> Result<Refiled> {
        caller.require(Permission::Equip)?;
        let senders = self.change_register(|register| {
            let (old, mut devices) = (&register.records.devices, register.records.devices.clone());
            edit(&mut devices)?;
            check_room(devices.len(), "devices")?;
            let names = BTreeSet::from_iter(old.keys().chain(devices.keys()).cloned());
            let names =
                Vec::from_iter(names.into_iter().filter(|own| old.get(own) != devices.get(own)));
            for name in &names {
                let Some(device) = devices.get_mut(name).map(Arc::make_mut) else { continue };
                device.installs.sort_by_key(|own| own.from);
                device.check_installs()?;
                device
                    .installs
                    .iter()
                    .try_for_each(|own| self.known_station(&own.station).map(drop))?;
            }
            let new = Records { devices, ..Records::default() };
            let (places, filing) = (Places::of(&new), Filing::of(&new));
            names
                .iter()
                .filter_map(|own| new.devices.get(own))
                .try_for_each(|own| own.check_company(&places, &filing))?;

            let audited = names.iter().take(AUDITED_DEVICES).map(|own| (own, new.devices.get(own)));
            let entry =
                caller.did(action, serde_json::json!(BTreeMap::from_iter(audited)).to_string());
            let senders = unsettle(register, &filing);
            let changes =
                names.iter().map(|own| Change::Device(own.clone(), new.devices.get(own).cloned()));
            let changes =
                changes.chain(senders.iter().cloned().map(|(id, own)| Change::Sender(id, own)));
            Ok((changes.collect(), Some(entry), senders))
        });
        self.refile_now(caller, senders.await?).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each install as its station and its hours, with 99 for an open end.
    fn history(moves: &[(Option<&str>, i64, Option<i64>)]) -> Vec<(String, i64, i64)> {
        let (mut devices, device) = (Devices::new(), "x".parse::<StationId>().unwrap());
        for &(station, from, to) in moves {
            let (station, from, to) =
                (station.map(|own| own.parse().unwrap()), Some(Time(from)), to.map(Time));
            let install = NewInstall {
                device: device.clone(),
                station,
                from,
                to,
                sends_as: None,
                replaces: None,
            };
            install.enter(&mut devices, 0).unwrap();
        }
        let row =
            |own: &Install| (own.station.to_string(), own.period().start, own.period().end.min(99));
        let mut rows = Vec::from_iter(devices[&device].installs.iter().map(row));
        rows.sort_by_key(|row| row.1);
        rows
    }

    #[test]
    fn an_install_fits_into_the_history_whatever_the_order_of_entry() {
        let rows = |rows: &[(&str, i64, i64)]| {
            Vec::from_iter(rows.iter().map(|own| (own.0.into(), own.1, own.2)))
        };
        let [a, b, c] =
            [("a", 1), ("b", 5), ("c", 9)].map(|(station, from)| (Some(station), from, None));
        for moves in [[a, b, c], [a, c, b], [c, b, a]] {
            assert_eq!(history(&moves), rows(&[("a", 1, 5), ("b", 5, 9), ("c", 9, 99)]));
        }
        assert_eq!(
            history(&[a, (Some("b"), 3, Some(4))]),
            rows(&[("a", 1, 3), ("b", 3, 4), ("a", 4, 99)])
        );
        assert_eq!(history(&[a, c, (None, 5, None)]), rows(&[("a", 1, 5), ("c", 9, 99)]));
        assert_eq!(history(&[a, (Some("b"), 1, None)]), rows(&[("b", 1, 99)]));
    }
}
