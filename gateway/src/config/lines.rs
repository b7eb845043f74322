use jiff::SignedDuration;
use protocols::{Protocol, modbus::Framing};
use tokio_serial::{Parity, StopBits};
use toml::Spanned;

use super::{TomlFile, duration, file};
use crate::{
    Error,
    devices::{Device, Line, coils::Coil, link::Target},
};

pub fn parity_of(name: &str) -> Result<Parity, &'static str> {
    match name {
        "none" => Ok(Parity::None),
        "even" => Ok(Parity::Even),
        "odd" => Ok(Parity::Odd),
        _ => Err("the parity is none, even or odd"),
    }
}

pub fn line(source: &TomlFile, table: &Spanned<file::Line>, is_tcp: bool) -> Result<Line, Error> {
    let (span, table) = (table.span(), table.get_ref());
    let (mut devices, mut coils) = (Vec::new(), Vec::new());
    for listed in &table.device {
        let device = device(source, table, listed.get_ref(), &devices);
        devices.push(device.map_err(|cause| source.error(listed.span(), cause))?);
    }
    for listed in &table.coil {
        let coil = coil(table, listed.get_ref(), &devices, &coils);
        coils.push(coil.map_err(|cause| source.error(listed.span(), cause))?);
    }
    port(source, table, is_tcp, devices, coils).map_err(|cause| source.error(span, cause))
}

fn coil(
    line: &file::Line,
    table: &file::Coil,
    devices: &[Device],
    earlier: &[Coil],
) -> Result<Coil, &'static str> {
    let (address, coil) = (table.address.unwrap_or(1), table.coil);
    if line.radio.is_some()
        || devices.iter().any(|device| device.profile.protocol != Protocol::Modbus)
    {
        return Err("a coil needs a port that carries Modbus");
    }
    if line.address.is_none() && !(1..=247).contains(&address) {
        return Err("`address` is from 1 to 247");
    }
    if earlier.iter().any(|other| (other.address, other.coil) == (address, coil)) {
        return Err("this coil is listed twice; several thresholds can name one siren");
    }
    Ok(Coil { siren: table.siren.clone(), address, coil })
}

fn serial_target(
    source: &TomlFile,
    table: &file::Line,
    devices: &[Device],
) -> Result<Target, String> {
    let (Some(port), None, None) = (&table.port, &table.address, table.framing) else {
        return Err("[[serial]] needs a `port`, and takes no `address` or `framing`".into());
    };
    let usual =
        devices.first().filter(|_| table.radio.is_none()).map_or(9600, |first| first.profile.baud);
    let baud = match table.baud {
        Some(baud) => baud.get(),
        None if table.radio.is_some()
            || devices.iter().all(|device| device.profile.baud == usual) =>
        {
            usual
        }
        None => return Err("the devices' profiles differ in speed; set `baud`".into()),
    };
    Ok(Target::Serial {
        port: source.resolve(port).display().to_string(),
        baud,
        parity: parity_of(table.parity.as_deref().unwrap_or("none"))?,
        stop_bits: StopBits::try_from(table.stop_bits.unwrap_or(1))
            .map_err(|()| "`stop_bits` is 1 or 2")?,
    })
}

fn tcp_target(table: &file::Line) -> Result<Target, String> {
    let has_port = |address: &&String| {
        address.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    };
    match (table.address.as_ref().filter(has_port), &table.port, table.baud, &table.parity, table.stop_bits) {
        (Some(address), None, None, None, None) => Ok(Target::Tcp(address.clone())),
        _ => Err("[[tcp]] needs an `address` such as \"converter.example:502\", and takes no serial settings".into()),
    }
}

fn port(
    source: &TomlFile,
    table: &file::Line,
    is_tcp: bool,
    devices: Vec<Device>,
    coils: Vec<Coil>,
) -> Result<Line, String> {
    if devices.is_empty() && coils.is_empty() {
        return Err(format!(
            "this port has no [[{}.device]]",
            if is_tcp { "tcp" } else { "serial" }
        ));
    }
    Ok(Line {
        target: if is_tcp { tcp_target(table)? } else { serial_target(source, table, &devices)? },
        framing: table.framing.unwrap_or(if is_tcp { Framing::Tcp } else { Framing::Rtu }),
        radio: table.radio,
        poll: duration("poll", table.poll.unwrap_or(SignedDuration::from_secs(10)))?,
        timeout: duration("timeout", table.timeout.unwrap_or(SignedDuration::from_secs(1)))?,
        devices,
        coils,
        since: crate::clock::uptime(),
    })
}

fn device(
    source: &TomlFile,
    line: &file::Line,
    table: &file::Device,
    earlier: &[Device],
) -> Result<Device, String> {
    let mut profile = source.profile(&table.profile)?;
    if let Some(quantity) = &table.quantity {
        profile = profile.measuring(quantity.clone()).map_err(|invalid| invalid.0)?;
    }
    let (protocol, name) = (profile.protocol, &profile.name);
    let is_modbus = |protocol| protocol == Protocol::Modbus;
    let address = match (line.radio, &table.radio_address, table.address) {
        _ if protocol.is_message() || protocol == Protocol::Hj212 => return Err(format!("{name} is not a profile for a port")),
        (Some(_), ..) if protocol.only_answers() => return Err(format!("{name} must be asked, and radios only pass on what is sent by itself")),
        (Some(_), Some(hex), None) if hex.len() == 16 => u64::from_str_radix(hex, 16).map_err(|_| "`radio_address` is hexadecimal")?,
        (Some(_), ..) => return Err("a device behind a radio needs a `radio_address` of 16 hexadecimal digits, and no `address`".into()),
        (None, address, _) if address.is_some() || protocol == Protocol::XbeeAnalog => return Err("set `radio` on the port to api1 or api2".into()),
        _ if earlier.iter().any(|other| !is_modbus(protocol) || !is_modbus(other.profile.protocol)) => {
            return Err("only Modbus devices can share a port".into());
        }
        (.., None) => 1,
        // Over TCP, 0 and 255 mean the server itself.
        (.., Some(address)) if is_modbus(protocol) && (line.address.is_some() || (1..=247).contains(&address)) => address.into(),
        _ => return Err("`address` is for Modbus devices, from 1 to 247".into()),
    };
    if earlier.iter().any(|other| other.address == address) {
        return Err(format!(
            "another device on this port has the address {}",
            table.radio_address.clone().unwrap_or(address.to_string())
        ));
    }
    Ok(Device { station: table.station.clone(), profile: profile.into(), address })
}
