//! The base station. Sources put readings in a disk spool; the uplink sends them in batches, and
//! the spool lets go of a reading only when the server has acknowledged it.

mod accept;
mod backoff;
mod clock;
pub mod config;
mod devices;
mod hj212;
mod intake;
mod kept;
mod managed;
pub mod mqtt;
mod probe;
mod problems;
pub mod process;
mod sirens;
mod sources;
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
use problems::Problems;
use sirens::Thresholds;
use spool::{Reader, Spool};
use tokio::{
    sync::watch,
    task::{JoinError, JoinSet},
};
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

impl Error {
    fn stopped(ended: Result<(), JoinError>) -> Self {
        Self::Stopped(ended.map_or_else(|panic| panic.to_string(), |()| "it ended unasked".into()))
    }
}

/// A running gateway. Dropping it stops it, which loses nothing that it has acknowledged.
#[derive(Debug)]
pub struct Gateway {
    intake: Intake,
    tasks: JoinSet<Error>,
}

impl Gateway {
    fn open(folder: &Path, max_spool_bytes: u64) -> Result<(Self, Reader), Error> {
        let (spool, reader) = Spool::open(folder, max_spool_bytes)?;
        let thresholds = Thresholds::open(folder)
            .map_err(|cause| Error::Spool { path: folder.into(), cause })?;
        Ok((Self { intake: Intake::new(spool, thresholds.into()), tasks: JoinSet::new() }, reader))
    }

    /// For a gateway inside another program, which takes no orders and believes the machine's
    /// clock. It has no sources yet, and starts sending whatever its spool holds.
    pub fn embedded(spool: &Path, uplink: impl Uplink) -> Result<Self, Error> {
        let (mut gateway, reader) = Self::open(spool, config::DEFAULT_SPOOL_BYTES)?;
        gateway.intake.believes_clock = true;
        gateway.spawn(uplink::forward(reader, uplink, watch::channel(None).1));
        Ok(gateway)
    }

    fn spawn(&mut self, endless: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(async {
            endless.await;
            Error::stopped(Ok(()))
        });
    }

    pub fn listen_for_mqtt(&mut self, listener: mqtt::Listener) -> Result<SocketAddr, Error> {
        let (socket, address) = listen("MQTT", listener.address)?;
        self.spawn(listener.serve(socket, self.intake.clone(), Problems::of("mqtt")));
        Ok(address)
    }

    /// Waits until the server has acknowledged everything in the spool.
    pub async fn drained(&self) {
        self.intake.spool.drained().await;
    }

    /// Returns only if a part has died, which a restart should mend.
    pub async fn failure(&mut self) -> Error {
        let ended = self.tasks.join_next().await.expect("the uplink is always there");
        ended.unwrap_or_else(|panic| Error::stopped(Err(panic)))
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
