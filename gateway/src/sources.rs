//! The sources that are running, each in its own task.

use std::{collections::BTreeMap, net::SocketAddr, task::Poll};

use futures_util::FutureExt;
use model::check_in::{Sensor, SourceHealth};
use tokio::{net::TcpListener, task::JoinHandle};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    Error,
    backoff::Backoff,
    config::{Source, Work},
    devices::{self, coils::Wiring},
    intake::Intake,
    listen,
    problems::Problems,
};

pub struct Sources {
    intake: Intake,
    running: BTreeMap<String, Running>,
    /// Where the MQTT listener has been bound.
    pub mqtt: Option<SocketAddr>,
    /// Those on its lines whose profiles say how finely they measure.
    pub sensors: Vec<Sensor>,
}

struct Running {
    settings: [Option<toml::Value>; 2],
    wiring: Option<Wiring>,
    problems: Problems,
    task: AbortOnDropHandle<()>,
}

/// Tries until the port is free, unless it was bound at once.
async fn bound(
    first: Result<(TcpListener, SocketAddr), Error>,
    (what, address): (&'static str, SocketAddr),
    problems: &Problems,
) -> TcpListener {
    let (mut attempt, mut backoff) = (first, Backoff::default());
    loop {
        match attempt {
            Ok((socket, address)) => {
                tracing::info!("listening for {what} on {address}");
                problems.working();
                return socket;
            }
            Err(error) => problems.failing(error),
        }
        backoff.wait().await;
        attempt = listen(what, address);
    }
}

impl Sources {
    pub fn new(intake: Intake) -> Self {
        Self { intake, running: BTreeMap::new(), mqtt: None, sensors: Vec::new() }
    }

    /// Stops and starts what differs from `wanted`. An error is about a port that cannot be bound;
    /// its source keeps trying, and the others run.
    pub async fn change_to(&mut self, wanted: Vec<Source>) -> Result<(), String> {
        let devices = wanted.iter().flat_map(|source| match &source.work {
            Work::Line(line) => &line.devices[..],
            _ => &[],
        });
        self.sensors = devices.flat_map(devices::Device::sensors).collect();
        let is_wanted = |name: &String, running: &Running| {
            wanted.iter().any(|source| source.name == *name && source.settings == running.settings)
        };
        let unwanted = self.running.iter().filter(|(name, running)| !is_wanted(name, running));
        for name in Vec::from_iter(unwanted.map(|(name, _)| name.clone())) {
            let wiring = self.running.get_mut(&name).and_then(|running| running.wiring.take());
            self.stop(&name).await;
            let kept = match wanted.iter().find(|source| source.name == name) {
                Some(Source { work: Work::Line(line), .. }) => &line.coils[..],
                _ => &[],
            };
            if let Some(wiring) = wiring
                && let Err(cause) = wiring.release(kept).await
            {
                tracing::warn!("{name}: cannot turn off a coil that is no longer listed: {cause}");
            }
        }
        let mut outcome = Ok(());
        for Source { name, settings, work } in wanted {
            if !self.running.contains_key(&name) {
                let problems = Problems::of(&name);
                let wiring =
                    if let Work::Line(line) = &work { Some(Wiring::of(line)) } else { None };
                let task = AbortOnDropHandle::new(self.start(work, problems.clone(), &mut outcome));
                self.running.insert(name, Running { settings, wiring, problems, task });
            }
        }
        outcome
    }

    fn start(
        &mut self,
        work: Work,
        problems: Problems,
        outcome: &mut Result<(), String>,
    ) -> JoinHandle<()> {
        let intake = self.intake.clone();
        let mut bind = |(what, address)| {
            listen(what, address).inspect_err(|error| *outcome = Err(error.to_string()))
        };
        match work {
            Work::Line(line) => tokio::spawn(devices::run(line, intake, problems)),
            Work::Broker(broker) => tokio::spawn(broker.subscribe(intake, problems)),
            Work::Program(program) => {
                tokio::spawn(program.follow(intake.thresholds.sounding(), problems))
            }
            Work::Mqtt(listener) => {
                let port = ("MQTT", listener.address);
                let first = bind(port);
                self.mqtt = first.as_ref().ok().map(|(_, address)| *address);
                tokio::spawn(async move {
                    listener.serve(bound(first, port, &problems).await, intake, problems).await
                })
            }
            Work::Hj212(listener) => {
                let port = ("HJ 212", listener.address);
                let first = bind(port);
                tokio::spawn(async move {
                    listener.serve(bound(first, port, &problems).await, intake, problems).await
                })
            }
        }
    }

    /// Returns whether it was running, once it has let go of its port.
    pub async fn stop(&mut self, name: &str) -> bool {
        let Some(Running { task, .. }) = self.running.remove(name) else { return false };
        task.abort();
        let _ = task.await;
        true
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.running.keys().map(String::as_str)
    }

    pub fn health(&self) -> Vec<SourceHealth> {
        self.running.values().flat_map(|running| running.problems.health()).collect()
    }

    /// Returns only if a source has died, which none should.
    pub async fn failure(&mut self) -> Error {
        std::future::poll_fn(|context| {
            let mut polled =
                self.running.values_mut().map(|running| running.task.poll_unpin(context));
            polled.find(Poll::is_ready).unwrap_or(Poll::Pending).map(Error::stopped)
        })
        .await
    }
}
