//! The base station. Sources put readings in a disk spool; the uplink sends them in batches, and
//! the spool lets go of a reading only when the server has acknowledged it.

mod accept;
mod backoff;
pub mod config;
mod devices;
mod hj212;
mod intake;
pub mod mqtt;
mod probe;
mod problems;
pub mod process;
mod spool;
pub mod tls;
pub mod uplink;

use std::{
    io,
    net::SocketAddr,
    path::{Path, PathBuf},
};

pub use accept::listen;
use config::Config;
pub use devices::stream::Decoder;
use intake::Intake;
pub use probe::Probe;
use spool::Spool;
use tokio::task::JoinSet;
use uplink::Uplink;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Config(String),
    #[error("cannot use the spool folder {path}: {cause}")]
    Spool { path: PathBuf, cause: io::Error },
    #[error("the spool folder {0} is in use by another gateway; stop that one first")]
    SpoolInUse(PathBuf),
    #[error("cannot listen for {what} on {address}: {cause}; free that port or choose another")]
    Listen { what: &'static str, address: SocketAddr, cause: io::Error },
    #[error("a part of the gateway stopped: {0}")]
    Stopped(String),
}

/// A running gateway. Dropping it stops it, which loses nothing that it has acknowledged.
#[derive(Debug)]
pub struct Gateway {
    intake: Intake,
    spool: Spool,
    tasks: JoinSet<()>,
}

impl Gateway {
    /// A gateway with no sources yet, which starts sending whatever its spool holds.
    pub fn new(spool: &Path, max_spool_bytes: u64, uplink: impl Uplink) -> Result<Self, Error> {
        let (spool, reader) = Spool::open(spool, max_spool_bytes)?;
        let mut tasks = JoinSet::new();
        tasks.spawn(uplink::forward(reader, spool.clone(), uplink));
        Ok(Self { intake: Intake::new(spool.clone()), spool, tasks })
    }

    /// Returns the gateway, and the address of its MQTT listener if it has one.
    pub async fn start(config: Config) -> Result<(Self, Option<SocketAddr>), Error> {
        let mut gateway = Self::new(&config.spool, config.max_spool_bytes, config.uplink)?;
        let mut address = None;
        if let Some(listener) = config.mqtt {
            address = Some(gateway.listen_for_mqtt(listener).await?);
        }
        if let Some(listener) = config.hj212 {
            let (socket, address) = listen("HJ 212", listener.address)?;
            tracing::info!("listening for HJ 212 on {address}");
            gateway.tasks.spawn(listener.serve(socket, gateway.intake.clone()));
        }
        for line in config.lines {
            gateway.tasks.spawn(devices::run(line, gateway.intake.clone()));
        }
        for broker in config.brokers {
            gateway.tasks.spawn(broker.subscribe(gateway.intake.clone()));
        }
        Ok((gateway, address))
    }

    pub async fn listen_for_mqtt(&mut self, listener: mqtt::Listener) -> Result<SocketAddr, Error> {
        let (socket, address) = listen("MQTT", listener.address)?;
        self.tasks.spawn(listener.serve(socket, self.intake.clone()));
        Ok(address)
    }

    /// Waits until the server has acknowledged everything in the spool.
    pub async fn drained(&self) {
        self.spool.drained().await;
    }

    /// Returns only if a part has died, which a restart should mend.
    pub async fn failure(&mut self) -> Error {
        Error::Stopped(match self.tasks.join_next().await {
            Some(Err(panic)) => panic.to_string(),
            _ => "it ended unasked".into(),
        })
    }
}

/// Runs a gateway from its file until SIGTERM or Ctrl-C.
pub async fn run(config: &Path) -> Result<(), Error> {
    let stop = process::stop_signal();
    let (mut gateway, mqtt) = Gateway::start(Config::load(config)?).await?;
    match mqtt {
        Some(address) => tracing::info!("the gateway is running, with MQTT on {address}"),
        None => tracing::info!("the gateway is running"),
    }
    tokio::select! {
        error = gateway.failure() => Err(error),
        () = stop => Ok(()),
    }
}
