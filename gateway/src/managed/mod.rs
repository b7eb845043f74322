//! A gateway that is run from its server. It has no inbound port, so it keeps a check-in open,
//! which the server answers when it has orders.

mod commands;
mod enrolment;
mod published;

use std::{net::SocketAddr, time::Duration};

use commands::Commands;
use model::{
    check_in::{CheckIn, Heartbeat, Orders, Sensor},
    time::SECOND,
};
use published::Configured;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};

use crate::{
    Error, Gateway,
    backoff::Backoff,
    clock::{self, random_id},
    config::{Config, Credential},
    problems::Problems,
    sources::Sources,
    uplink::{self, HttpUplink},
};

/// Short of the minute after which many proxies cut a request.
const HOLD: Duration = Duration::from_secs(50);
/// A command's output is reported this often.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

struct Manager {
    gateway: Configured,
    commands: Commands,
    run: u32,
    problems: Problems,
    last_failure: String,
    backoff: Backoff,
    /// The next check-in waits until then.
    not_before: Instant,
    is_in_touch: bool,
    /// As the server has them.
    sensors: Option<Vec<Sensor>>,
    /// When the sources were last started or changed.
    changed: Instant,
}

impl Gateway {
    /// Returns the gateway, and the address of its MQTT listener if it has one.
    pub async fn start(config: Config) -> Result<(Self, Option<SocketAddr>), Error> {
        let (mut gateway, reader) = Self::open(&config.spool, config.max_spool_bytes)?;
        let (intake, clock) = (gateway.intake.clone(), gateway.intake.spool.clock.clone());
        let failed = |cause| Error::Spool { path: config.spool.clone(), cause };
        let token = match &config.credential {
            Credential::Token(token) => token.clone(),
            Credential::EnrolmentCode(code) => {
                enrolment::token_for(code, &config.spool).map_err(failed)?
            }
        };
        let (authority, for_tls) = (config.authority.as_deref().map(str::as_bytes), clock.clone());
        let uplink = HttpUplink::new(Vec::new(), &token, authority, move || for_tls.surely_past());
        let (uplink, (pace, paced)) = (uplink.map_err(Error::Config)?, watch::channel(None));
        let mut configured = Configured {
            saved: published::open_saved(&config.spool).map_err(failed)?,
            sources: Sources::new(intake.clone()),
            uplink: uplink.clone(),
            config,
            intake,
            pace,
            tried: None,
            running: None,
            trial_since: None,
            paused: None,
        };
        configured.start().await.map_err(Error::Config)?;
        if configured.sources.names().next().is_none() {
            tracing::warn!(
                "there is no source yet; add one to the file, or publish a configuration"
            );
        }
        let mqtt = configured.sources.mqtt;
        gateway.tasks.spawn(Manager::new(configured).run());
        gateway.spawn(async move {
            clock.learned().await;
            uplink::forward(reader, uplink, paced).await;
        });
        Ok((gateway, mqtt))
    }
}

/// Enrols first if the server does not know the token.
async fn exchange(
    uplink: HttpUplink,
    code: Option<String>,
    check_in: &CheckIn,
) -> Result<(Orders, i64), String> {
    let post = async || {
        let body = serde_json::to_vec(check_in).expect("it serializes");
        let (orders, took): (Orders, _) = uplink.post("check-in", uplink.token(), body).await?;
        let delay = took.as_millis() as i64 - orders.held_ms;
        Ok::<_, uplink::Failure>((orders, delay))
    };
    let outcome = match (post().await, code) {
        (Err(failure), Some(code)) if failure.is_unauthorized => {
            match enrolment::enrol(&uplink, &code).await {
                Ok(()) => post().await,
                Err(failure) if failure.is_unauthorized => {
                    return Err(
                        "the server does not know this gateway: its enrolment code is wrong, \
                            used or expired, or it was revoked; get a new code on the Gateways page"
                            .into(),
                    );
                }
                Err(failure) => Err(failure),
            }
        }
        (outcome, _) => outcome,
    };
    outcome.map_err(|failure| failure.to_string())
}

impl Manager {
    fn new(gateway: Configured) -> Self {
        Self {
            gateway,
            commands: Commands::default(),
            run: random_id(),
            problems: Problems::of("the link to the server"),
            last_failure: String::new(),
            backoff: Backoff::default(),
            not_before: Instant::now(),
            is_in_touch: false,
            sensors: None,
            changed: Instant::now(),
        }
    }

    /// Returns only if a source has died.
    async fn run(mut self) -> Error {
        loop {
            self.commands.advance(&mut self.gateway).await;
            let (check_in, deadline) = (self.check_in(), self.gateway.trial_deadline());
            let code = match &self.gateway.config.credential {
                Credential::EnrolmentCode(code) => Some(code.clone()),
                Credential::Token(_) => None,
            };
            let (is_due, uplink) = (self.not_before <= Instant::now(), self.gateway.uplink.clone());
            tokio::select! {
                outcome = exchange(uplink, code, &check_in), if is_due => match outcome {
                    Ok((orders, delay)) => self.obey(&check_in, orders, delay).await,
                    Err(cause) => {
                        self.problems.failing(&cause);
                        (self.last_failure, self.is_in_touch) = (cause, false);
                        self.not_before = Instant::now() + self.backoff.next();
                    }
                },
                () = sleep_until(self.not_before), if !is_due => {}
                () = sleep_until(deadline.unwrap_or(self.not_before)), if deadline.is_some() => {
                    self.gateway.fail_trial(&self.last_failure).await;
                    (self.not_before, self.is_in_touch) = (Instant::now(), false);
                }
                error = self.gateway.sources.failure() => return error,
            }
        }
    }

    fn check_in(&self) -> CheckIn {
        let Configured { intake, uplink, sources, tried, .. } = &self.gateway;
        let (spool, commands) = (&intake.spool, self.commands.progress.borrow().clone());
        let wait = match self.gateway.trial_matures_in() {
            _ if !self.is_in_touch => Duration::ZERO,
            _ if commands.iter().any(|command| !command.state.has_ended()) => PROGRESS_EVERY,
            // Someone is probably watching, and a new source takes a while to show a fault.
            matures_in => {
                matures_in.unwrap_or(HOLD).min(self.changed.elapsed().clamp(PROGRESS_EVERY, HOLD))
            }
        };
        let heartbeat = Heartbeat {
            version: env!("CARGO_PKG_VERSION").into(),
            boot: format!("{:x}", spool.clock.boot()),
            run: self.run,
            uptime_seconds: clock::uptime() / SECOND,
            spool_bytes: spool.owed_bytes(),
            disk_problem: spool.problem(),
            clock_offset_ms: spool.clock.error(),
            bytes_sent: uplink.bytes_sent(),
            sources: sources.health(),
            sirens: intake.thresholds.sounding().borrow().keys().cloned().collect(),
            running: self.gateway.running_id(),
            tried: tried.clone(),
        };
        let gaps = spool.gaps().to_report(&spool.clock);
        let sensors =
            (self.sensors.as_ref() != Some(&sources.sensors)).then(|| sources.sensors.clone());
        CheckIn { heartbeat, gaps, commands, sensors, wait_ms: wait.as_millis() as u32 }
    }

    async fn obey(&mut self, told: &CheckIn, orders: Orders, delay: i64) {
        if !self.is_in_touch {
            tracing::info!("in touch with the server");
        }
        self.problems.working();
        self.backoff.succeeded();
        self.sensors = told.sensors.clone().or(self.sensors.take());
        let spool = &self.gateway.intake.spool;
        self.is_in_touch = spool.clock.learn(orders.time, delay);
        if let Err(error) = spool.gaps().reported(&told.gaps) {
            self.problems.report(format_args!("cannot save that a gap was reported: {error}"));
        }
        // A configuration on trial must reach a server by its own addresses.
        if self.gateway.trial_since.is_none() {
            self.gateway.uplink.servers().learn(&orders.nodes);
        }
        if orders.configuration.is_some() || !told.commands.is_empty() {
            self.changed = Instant::now();
        }
        self.commands.take(&told.commands, orders.commands);
        self.gateway.reached_a_server().await;
        if let Some(published) = orders.configuration {
            self.last_failure = "none answered".into();
            self.gateway.begin_trial(published).await;
        }
        // A server that answers at once, whatever the reason, must not be asked at full speed.
        self.not_before =
            Instant::now() + Duration::from_millis(if orders.held_ms < 50 { 100 } else { 0 });
    }
}
