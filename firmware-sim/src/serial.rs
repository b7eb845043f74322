//! Simulated instruments on pseudo-terminals.

use std::{convert::Infallible, fmt::Write, io, ops::Range, path::Path, sync::Arc, time::Duration};

use model::{Quantity, time};
use protocols::{Channel, Profile, Protocol, modbus::rtu, winsen};

use crate::{Site, pty::Pty};

/// A real RS-485 bus carries 32 devices.
const BUS_STATIONS: usize = 32;

/// A port with one device on it, or with a bus of Modbus devices addressed from 1.
#[derive(Debug)]
pub struct Port {
    pty: Pty,
    profile: Profile,
    /// Set where the profile does not say which gas it measures.
    gas: Option<Quantity>,
    stations: Range<usize>,
}

fn profile(name: &str) -> Profile {
    Profile::built_in(name).expect("the profile is built in")
}

/// Buses of stations that each answer for all their instruments.
pub fn modbus_ports(stations: Range<usize>) -> io::Result<Vec<Port>> {
    let bus = |first: usize| {
        let stations = first..stations.end.min(first + BUS_STATIONS);
        Ok(Port { pty: Pty::open()?, profile: profile("airshed-station"), gas: None, stations })
    };
    stations.clone().step_by(BUS_STATIONS).map(bus).collect()
}

/// Four ports for each station: one Winsen module for each gas.
pub fn winsen_ports(stations: Range<usize>) -> io::Result<Vec<Port>> {
    let modules = [
        ("winsen-ze40", None),
        ("winsen-ze03", Some(Quantity::NH3)),
        ("winsen-ze03", Some(Quantity::H2S)),
        ("winsen-mh441d-lel", None),
    ];
    let port = |(station, (name, gas)): (usize, (&str, Option<Quantity>))| {
        let profile = gas
            .iter()
            .fold(profile(name), |any, gas| any.measuring(gas.clone()).expect("it is a gas"));
        Ok(Port { pty: Pty::open()?, profile, gas, stations: station..station + 1 })
    };
    stations.flat_map(|station| modules.clone().map(|module| (station, module))).map(port).collect()
}

fn reading(site: &Site, station: usize, channel: &Channel) -> f64 {
    let value = site.at(time::now()).reading(station, &channel.quantity);
    let conversion =
        channel.quantity.default_unit().conversion(channel.unit(), &channel.quantity, 25.0);
    conversion.map_or(value, |conversion| conversion.apply(value))
}

impl Port {
    pub fn path(&self) -> &Path {
        &self.pty.path
    }

    /// The part of a gateway's file that reads this port.
    pub fn gateway_config(&self, site: &Site, every: Duration) -> String {
        let mut text =
            format!("\n[[serial]]\nport = {:?}\npoll = \"{}ms\"\n", self.path(), every.as_millis());
        for (station, address) in site.stations[self.stations.clone()].iter().zip(1..) {
            let _ = write!(
                text,
                "\n[[serial.device]]\nstation = \"{}\"\nprofile = \"{}\"\n",
                station.id, self.profile.name
            );
            if self.profile.protocol == Protocol::Modbus {
                let _ = writeln!(text, "address = {address}");
            }
            if let Some(gas) = &self.gas {
                let _ = writeln!(text, "quantity = \"{gas}\"");
            }
        }
        text
    }

    /// Answers requests, and pushes a frame `every` so often if the model does.
    pub async fn run(mut self, site: Arc<Site>, every: Duration) -> io::Result<Infallible> {
        let (mut heard, mut pushes) = (Vec::new(), tokio::time::interval(every));
        let mut upkeep = tokio::time::interval(Duration::from_millis(500));
        let is_pushing =
            matches!(self.profile.protocol, Protocol::WinsenZe03 | Protocol::WinsenZe08);
        loop {
            tokio::select! {
                received = self.pty.receive(&mut heard) => {
                    received?;
                    self.answer(&site, &mut heard);
                }
                _ = pushes.tick(), if is_pushing => self.send_frame(&site),
                _ = upkeep.tick() => self.pty.release_claim(),
            }
        }
    }

    fn send_frame(&self, site: &Site) {
        let value = reading(site, self.stations.start, &self.profile.channels[0]);
        self.pty.send(&winsen::encode(&self.profile, value));
    }

    fn answer(&self, site: &Site, heard: &mut Vec<u8>) {
        if self.profile.protocol == Protocol::Modbus {
            while let Some(request) = rtu::take_request(heard) {
                let station = usize::from(request.address)
                    .checked_sub(1)
                    .and_then(|n| self.stations.clone().nth(n));
                if let Some(station) = station {
                    let reply =
                        request.answer(&self.profile, |channel| reading(site, station, channel));
                    self.pty.send(&rtu::reply(&request, &reply));
                }
            }
        } else if heard.ends_with(&winsen::READ) {
            heard.clear();
            if self.profile.protocol == Protocol::WinsenMh441d {
                self.send_frame(site);
            }
        } else {
            heard.drain(..heard.len().saturating_sub(winsen::READ.len()));
        }
    }
}
