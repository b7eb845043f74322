use std::{collections::HashMap, net::SocketAddr};

use protocols::Protocol;

use super::{TomlFile, file};
use crate::{
    Error,
    hj212::{Device, Listener},
};

pub fn listener(source: &TomlFile, table: &file::Hj212) -> Result<Listener, Error> {
    let mut devices = HashMap::new();
    for listed in &table.device {
        let device =
            device(source, listed.get_ref()).map_err(|cause| source.error(listed.span(), cause))?;
        if devices.insert(listed.get_ref().id.clone(), device).is_some() {
            return Err(source.error(listed.span(), "another device has this `id`"));
        }
    }
    Ok(Listener {
        address: table.listen.unwrap_or(SocketAddr::from(([127, 0, 0, 1], 9212))),
        devices,
    })
}

fn device(source: &TomlFile, table: &file::Hj212Device) -> Result<Device, String> {
    let mut profile = source.profile(table.profile.as_deref().unwrap_or("hj212"))?;
    if profile.protocol != Protocol::Hj212 {
        return Err(format!("{} is not a profile for HJ 212", profile.name));
    }
    profile.time_zone = table.time_zone.clone().or(profile.time_zone);
    for (code, &unit) in &table.units {
        let channel = profile.channels.iter_mut().find(|channel| channel.is_named(code));
        let channel =
            channel.ok_or_else(|| format!("the profile has no channel for the code {code}"))?;
        channel.quantity.check_unit(unit).map_err(|invalid| invalid.0)?;
        channel.unit = Some(unit);
    }
    Ok(Device {
        station: table.station.clone(),
        password: table.password.clone(),
        record: table.record,
        profile,
    })
}
