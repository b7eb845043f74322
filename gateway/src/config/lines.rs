use std::time::Duration;

use jiff::SignedDuration;
use protocols::Protocol;
use tokio_serial::{Parity, StopBits};
use toml::Spanned;

use super::{TomlFile, file};
use crate::{
    Error,
    devices::{Device, Line},
};

pub fn serial(source: &TomlFile, tables: Vec<Spanned<file::Serial>>) -> Result<Vec<Line>, Error> {
    let mut lines: Vec<Line> = Vec::new();
    for table in tables {
        let devices = devices(source, &table.get_ref().device)?;
        let line = line(source, table.get_ref(), devices)
            .map_err(|cause| source.error(table.span(), cause))?;
        if lines.iter().any(|earlier| earlier.port == line.port) {
            return Err(source.error(
                table.span(),
                "this port appears twice; list all its devices under one [[serial]]",
            ));
        }
        lines.push(line);
    }
    Ok(lines)
}

fn duration(
    name: &str,
    given: Option<SignedDuration>,
    default: Duration,
) -> Result<Duration, String> {
    let duration = given.map_or(Ok(default), Duration::try_from).ok();
    let sensible = Duration::from_millis(1)..=Duration::from_secs(86_400);
    duration
        .filter(|duration| sensible.contains(duration))
        .ok_or(format!("`{name}` must be between 1ms and 24h"))
}

fn line(source: &TomlFile, table: &file::Serial, devices: Vec<Device>) -> Result<Line, String> {
    let first = devices.first().ok_or("this port has no [[serial.device]]")?;
    let baud = match table.baud {
        Some(baud) => baud.get(),
        None if devices.iter().all(|device| device.profile.baud == first.profile.baud) => {
            first.profile.baud
        }
        None => return Err("the devices' profiles differ in speed; set `baud`".into()),
    };
    Ok(Line {
        port: source.resolve(&table.port).display().to_string(),
        baud,
        parity: match table.parity {
            file::Parity::None => Parity::None,
            file::Parity::Even => Parity::Even,
            file::Parity::Odd => Parity::Odd,
        },
        stop_bits: StopBits::try_from(table.stop_bits.unwrap_or(1))
            .map_err(|()| "`stop_bits` is 1 or 2")?,
        poll: duration("poll", table.poll, Duration::from_secs(10))?,
        timeout: duration("timeout", table.timeout, Duration::from_secs(1))?,
        devices,
    })
}

fn devices(source: &TomlFile, tables: &[Spanned<file::Device>]) -> Result<Vec<Device>, Error> {
    let mut devices = Vec::new();
    for table in tables {
        let device = device(source, table.get_ref(), &devices);
        devices.push(device.map_err(|cause| source.error(table.span(), cause))?);
    }
    Ok(devices)
}

fn device(source: &TomlFile, table: &file::Device, earlier: &[Device]) -> Result<Device, String> {
    let mut profile = source.profile(&table.profile)?;
    if let Some(quantity) = &table.quantity {
        profile = profile.measuring(quantity.clone()).map_err(|invalid| invalid.0)?;
    }
    let (is_modbus, address) = (profile.protocol == Protocol::Modbus, table.address.unwrap_or(1));
    if profile.protocol.is_message() {
        return Err(format!("{} is a profile for MQTT, not for a port", profile.name));
    }
    if earlier.iter().any(|other| !is_modbus || other.profile.protocol != Protocol::Modbus) {
        return Err("only Modbus devices can share a port".into());
    }
    if !(1..=247).contains(&address) || (table.address.is_some() && !is_modbus) {
        return Err("`address` is for Modbus devices, from 1 to 247".into());
    }
    if earlier.iter().any(|other| other.address == address) {
        return Err(format!("another device on this port has the address {address}"));
    }
    Ok(Device { station: table.station.clone(), profile: profile.into(), address })
}
