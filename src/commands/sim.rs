use std::{net::SocketAddr, ops::Range, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use firmware_sim::{
    Site, hj212,
    mqtt::{Endpoint, run_station},
    payload::Payload,
    ports::Wiring,
};
use jiff::SignedDuration;
use tokio::task::JoinSet;

/// How long a station keeps trying to reach its listener.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Arguments {
    /// How many stations
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=20_000))]
    stations: u32,
    /// The same seed gives the same site, weather and readings
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// How often each station reports
    #[arg(long, value_name = "TIME", default_value = "10s")]
    every: SignedDuration,
    /// Let the waste-water pond leak this much H₂S, to try the alarms. 1000 rings them in any wind
    #[arg(long, value_name = "GRAMS_A_SECOND", default_value_t = 0)]
    leak: u32,
    /// What the stations speak, unless it is MQTT
    #[arg(long, default_value = "modbus", conflicts_with = "mqtt")]
    protocol: Wiring,
    /// Where HJ 212 stations find the gateway
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9212")]
    hj212: SocketAddr,
    /// The layout of the MQTT messages
    #[arg(long, default_value = "json", requires = "mqtt")]
    payload: Payload,
    /// Write a whole gateway file for the ports here. Without it, their part of one is printed
    #[arg(long, value_name = "FILE", conflicts_with = "mqtt")]
    gateway_config: Option<PathBuf>,
    /// The server that the gateway file names
    #[arg(
        long,
        value_name = "URL",
        default_value = "http://127.0.0.1:8080",
        requires = "gateway_config"
    )]
    server: String,
    #[command(flatten)]
    mqtt: MqttTarget,
}

#[derive(clap::Args)]
pub struct MqttTarget {
    /// Publish to this MQTT listener or broker, with AIRSHED_TOKEN as the password
    #[arg(long = "mqtt", id = "mqtt", value_name = "HOST:PORT")]
    pub address: Option<String>,
    /// The MQTT user name
    #[arg(long, value_name = "NAME", default_value = "airshed", requires = "mqtt")]
    mqtt_user: String,
}

impl MqttTarget {
    pub fn endpoint(&self) -> Result<Option<Endpoint>> {
        let Some(address) = &self.address else { return Ok(None) };
        let parts = address
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host.to_owned(), port.parse().ok()?)));
        let (host, port) =
            parts.context("--mqtt takes a host and a port, such as 127.0.0.1:1883")?;
        let password = std::env::var("AIRSHED_TOKEN").unwrap_or_default();
        Ok(Some(Endpoint { host, port, user: self.mqtt_user.clone(), password }))
    }
}

/// Simulated stations. Dropping them stops them.
pub struct Stations {
    pub site: Arc<Site>,
    pub every: Duration,
    tasks: JoinSet<String>,
}

impl Stations {
    pub fn new(site: Arc<Site>, every: Duration) -> Self {
        Self { site, every, tasks: JoinSet::new() }
    }

    /// Returns the part of a gateway's file that reads the ports.
    pub async fn speak_on(&mut self, wiring: Wiring, stations: Range<usize>) -> Result<String> {
        let mut config = String::new();
        for port in wiring.open(&self.site, stations).await.context("cannot open a virtual port")? {
            config += &port.gateway_config(self.every)?;
            let run = port.run(self.every);
            self.tasks
                .spawn(async { format!("a virtual port failed: {}", run.await.unwrap_err()) });
        }
        Ok(config)
    }

    /// Returns the part of a gateway's file that takes them in.
    fn connect_to(&mut self, address: SocketAddr, stations: Range<usize>) -> String {
        for station in stations.clone() {
            let run = hj212::run_station(self.site.clone(), station, address, self.every);
            self.tasks.spawn(run);
        }
        hj212::gateway_config(&self.site, stations, address)
    }

    pub fn publish_to(&mut self, endpoint: &Endpoint, payload: Payload, stations: Range<usize>) {
        for station in stations {
            self.tasks.spawn(run_station(
                self.site.clone(),
                station,
                endpoint.clone(),
                payload,
                self.every,
                PATIENCE,
            ));
        }
    }

    pub async fn failure(&mut self) -> anyhow::Error {
        match self.tasks.join_next().await {
            Some(Ok(cause)) => anyhow!(cause),
            _ => anyhow!("a simulated station stopped"),
        }
    }
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let stop = gateway::process::stop_signal();
    let every = Duration::try_from(arguments.every).ok().filter(|every| every.as_millis() > 0);
    let Some(every) = every else { bail!("--every must be 1ms or more") };
    let all = 0..arguments.stations as usize;
    let site = Site::new(arguments.seed, all.len()).with_leak(arguments.leak.into());
    let mut stations = Stations::new(site.into(), every);
    if let Some(endpoint) = arguments.mqtt.endpoint()? {
        // A mistyped address should fail now, not after ten minutes of trying.
        let (host, port) = (endpoint.host.as_str(), endpoint.port);
        tokio::net::TcpStream::connect((host, port))
            .await
            .with_context(|| format!("cannot reach {host}:{port}"))?;
        tracing::info!("{} stations are publishing to {host}:{port}", all.len());
        stations.publish_to(&endpoint, arguments.payload, all);
    } else {
        let sources = match arguments.protocol {
            Wiring::Hj212 => stations.connect_to(arguments.hj212, all),
            wiring => stations.speak_on(wiring, all).await?,
        };
        match &arguments.gateway_config {
            None => println!("{}", sources.trim()),
            Some(path) => {
                let server = toml::Value::from(arguments.server);
                let text =
                    format!("spool = \"sim-spool\"\n\n[uplink]\nserver = {server}\n{sources}");
                let written = std::fs::read_to_string(path)
                    .ok()
                    .filter(|old| !old.starts_with("spool = \"sim-spool\""));
                anyhow::ensure!(
                    written.is_none(),
                    "{} exists, and is not the simulator's; name another file",
                    path.display()
                );
                std::fs::write(path, text)
                    .with_context(|| format!("cannot write {}", path.display()))?;
                tracing::info!(
                    "read the ports with: AIRSHED_TOKEN=... airshed gateway --config {}",
                    path.display()
                );
            }
        }
    }
    tokio::select! {
        error = stations.failure() => Err(error),
        () = stop => Ok(()),
    }
}
