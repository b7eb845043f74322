//! Simulated instruments on pseudo-terminals and TCP ports.

use std::{convert::Infallible, io, ops::Range, sync::Arc, time::Duration};

use model::Quantity;
use protocols::{Profile, modbus::Framing, xbee};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::interval,
};

use crate::{Site, instrument::Instruments, pty::Pty};

/// As many as a real RS-485 bus carries.
const SHARING_A_LINE: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Wiring {
    /// Modbus RTU, with up to 32 stations on each virtual serial port
    Modbus,
    /// The same on TCP ports
    ModbusTcp,
    /// The same, with RTU frames
    RtuOverTcp,
    /// A Winsen module for each gas of each station
    Winsen,
    /// A Winsen four-gas module for each station
    WinsenZce04b,
    /// A DFRobot NH3 board for each station
    Dfrobot,
    /// A SPEC H2S module for each station
    SpecDgs,
    /// A weather mast for each station
    Nmea,
    /// Lines of text
    Text,
    /// Lines of text through XBee radios, in API mode 1
    XbeeApi1,
    /// The same in mode 2
    XbeeApi2,
    /// HJ 212 stations, which connect to the gateway
    Hj212,
}

#[derive(Debug)]
pub struct Port {
    end: End,
    instruments: Instruments,
}

#[derive(Debug)]
enum End {
    Serial(Pty),
    Tcp(TcpListener),
}

impl Wiring {
    /// The profile of each of a station's lines, and its gas.
    fn models(self) -> Vec<(&'static str, Option<Quantity>)> {
        let (nh3, h2s) = (Some(Quantity::NH3), Some(Quantity::H2S));
        match self {
            Self::Modbus | Self::ModbusTcp | Self::RtuOverTcp => vec![("airshed-station", None)],
            Self::Winsen => vec![
                ("winsen-ze40", None),
                ("winsen-ze03", nh3),
                ("winsen-ze03", h2s),
                ("winsen-mh441d-lel", None),
            ],
            Self::WinsenZce04b => vec![("winsen-zce04b", None)],
            Self::Dfrobot => vec![("dfrobot-gas", nh3)],
            Self::SpecDgs => vec![("spec-dgs", h2s)],
            Self::Nmea => vec![("nmea", None)],
            Self::Text | Self::XbeeApi1 | Self::XbeeApi2 => vec![("text", None)],
            Self::Hj212 => Vec::new(),
        }
    }

    pub async fn open(self, site: &Arc<Site>, stations: Range<usize>) -> io::Result<Vec<Port>> {
        let radio = [(Self::XbeeApi1, xbee::Mode::Plain), (Self::XbeeApi2, xbee::Mode::Escaped)];
        let radio = radio.into_iter().find(|radio| radio.0 == self).map(|radio| radio.1);
        let is_tcp = matches!(self, Self::ModbusTcp | Self::RtuOverTcp);
        let each =
            if is_tcp || radio.is_some() || self == Self::Modbus { SHARING_A_LINE } else { 1 };
        let framing = if self == Self::ModbusTcp { Framing::Tcp } else { Framing::Rtu };
        let mut ports = Vec::new();
        for first in stations.clone().step_by(each) {
            for (name, gas) in self.models() {
                let profile = Profile::built_in(name)
                    .and_then(|any| gas.iter().cloned().try_fold(any, Profile::measuring));
                let (profile, stations) =
                    (profile.map_err(io::Error::other)?, first..stations.end.min(first + each));
                let end = if is_tcp {
                    End::Tcp(TcpListener::bind("127.0.0.1:0").await?)
                } else {
                    End::Serial(Pty::open()?)
                };
                ports.push(Port {
                    end,
                    instruments: Instruments {
                        site: site.clone(),
                        stations,
                        profile,
                        gas,
                        framing,
                        radio,
                    },
                });
            }
        }
        Ok(ports)
    }
}

impl Port {
    /// The part of a gateway's file that reads this port.
    pub fn gateway_config(&self, every: Duration) -> io::Result<String> {
        let (table, mut place) = match &self.end {
            End::Serial(pty) => ("serial", format!("port = {:?}", pty.path)),
            End::Tcp(listener) => ("tcp", format!("address = \"{}\"", listener.local_addr()?)),
        };
        place += match (self.instruments.radio, self.instruments.framing) {
            (Some(xbee::Mode::Plain), _) => "\nradio = \"api1\"",
            (Some(xbee::Mode::Escaped), _) => "\nradio = \"api2\"",
            (_, Framing::Rtu) if table == "tcp" => "\nframing = \"rtu\"",
            _ => "",
        };
        Ok(format!(
            "\n[[{table}]]\n{place}\npoll = \"{}ms\"\n{}",
            every.as_millis(),
            self.instruments.gateway_config(table)
        ))
    }

    /// Answers requests, and sends a report `every` so often if the model does.
    pub async fn run(self, every: Duration) -> io::Result<Infallible> {
        match self.end {
            End::Serial(pty) => on_serial(pty, &self.instruments, every).await,
            End::Tcp(listener) => {
                let mut connections = JoinSet::new();
                loop {
                    connections.spawn(on_tcp(listener.accept().await?.0, self.instruments.clone()));
                    while connections.try_join_next().is_some() {}
                }
            }
        }
    }
}

async fn on_serial(
    mut pty: Pty,
    instruments: &Instruments,
    every: Duration,
) -> io::Result<Infallible> {
    let (mut heard, mut reports, mut upkeep) =
        (Vec::new(), interval(every), interval(Duration::from_millis(500)));
    loop {
        tokio::select! {
            received = pty.receive(&mut heard) => {
                received?;
                pty.send(&instruments.answer(&mut heard));
            }
            _ = reports.tick() => pty.send(&instruments.report()),
            _ = upkeep.tick() => pty.release_claim(),
        }
    }
}

async fn on_tcp(mut stream: TcpStream, instruments: Instruments) -> io::Result<()> {
    let mut heard = Vec::new();
    while stream.read_buf(&mut heard).await? > 0 {
        stream.write_all(&instruments.answer(&mut heard)).await?;
    }
    Ok(())
}
