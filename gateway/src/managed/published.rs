//! Configurations from the server. A new one is on trial until it has reached a server, some time
//! after it began to run. Only then is it saved, so a restart always finds one that has worked.

use std::{io, path::Path, time::Duration};

use model::check_in::{Published, Trial, Tried};
use serde::{Deserialize, Serialize};
use tokio::{sync::watch, time::Instant};

use crate::{
    config::{Config, MAX_PUBLISHED_BYTES, Plan},
    intake::Intake,
    kept::Kept,
    sources::Sources,
    uplink::{HttpUplink, Pace},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Saved {
    applied: Option<Published>,
    tried: Option<Tried>,
}

/// What runs, and the parts that it governs.
pub struct Configured {
    pub config: Config,
    pub sources: Sources,
    pub intake: Intake,
    pub uplink: HttpUplink,
    pub pace: watch::Sender<Pace>,
    pub saved: Kept<Saved>,
    pub tried: Option<Tried>,
    pub running: Option<Published>,
    pub trial_since: Option<Instant>,
    /// A source that is stopped while its port is probed.
    pub paused: Option<String>,
}

pub fn open_saved(folder: &Path) -> io::Result<Kept<Saved>> {
    Kept::open(folder, "published", MAX_PUBLISHED_BYTES + 4096)
}

impl Configured {
    /// Starts with the last configuration that was applied, or else with the gateway's own file.
    pub async fn start(&mut self) -> Result<(), String> {
        (self.running, self.tried) = (self.saved.applied.clone(), self.saved.tried.clone());
        if let Some(id) = self.running_id() {
            tracing::info!("using the sources and thresholds that the server published");
            if let Err(cause) = self.plan() {
                self.running = None;
                self.conclude(id, Trial::Rejected, format!("after a restart: {cause}"));
            }
        }
        // A listener whose port is busy says so and keeps trying, and must not stop the rest.
        let _ = self.carry_out(self.plan()?).await;
        Ok(())
    }

    pub fn running_id(&self) -> Option<i64> {
        self.running
            .as_ref()
            .filter(|running| !running.text.trim().is_empty())
            .map(|running| running.id)
    }

    /// Reads the profiles and certificates anew.
    pub fn plan(&self) -> Result<Plan, String> {
        let text = self.running.as_ref().map_or("", |running| &running.text);
        self.config.plan(text).map_err(|error| error.to_string())
    }

    /// Starts whatever should be running, and stops the rest.
    pub async fn apply(&mut self) -> Result<(), String> {
        self.carry_out(self.plan()?).await
    }

    pub async fn carry_out(&mut self, mut plan: Plan) -> Result<(), String> {
        self.uplink.servers().configure(plan.servers, plan.pace.is_none());
        self.pace.send_replace(plan.pace);
        self.intake.thresholds.replace(plan.thresholds);
        plan.sources.retain(|source| Some(&source.name) != self.paused.as_ref());
        self.sources.change_to(plan.sources).await
    }

    pub async fn begin_trial(&mut self, published: Published) {
        let id = published.id;
        if self.tried.as_ref().is_some_and(|tried| tried.id == id) {
            return;
        }
        let plan = match self.config.plan(&published.text) {
            Ok(plan) => plan,
            Err(error) => return self.roll_back(id, Trial::Rejected, error.to_string()).await,
        };
        // In case it takes the machine down.
        let detail = "the gateway restarted during the trial; publish it again".into();
        if let Err(error) = self.save(Some(Tried { id, state: Trial::RolledBack, detail })) {
            return self.roll_back(id, Trial::Rejected, format!("cannot save it: {error}")).await;
        }
        (self.running, self.trial_since) = (Some(published), Some(Instant::now()));
        self.tried = Some(Tried { id, state: Trial::OnTrial, detail: String::new() });
        tracing::info!("trying a configuration from the server");
        if let Err(cause) = self.carry_out(plan).await {
            self.roll_back(id, Trial::Rejected, cause).await;
        }
    }

    /// How long until the trial can be passed. A source may take a while to break the link, such as
    /// one on the modem's own port.
    pub fn trial_matures_in(&self) -> Option<Duration> {
        Some((self.config.roll_back_after / 4).saturating_sub(self.trial_since?.elapsed()))
    }

    pub fn trial_deadline(&self) -> Option<Instant> {
        Some(self.trial_since? + self.config.roll_back_after)
    }

    pub async fn reached_a_server(&mut self) {
        let (Some(Duration::ZERO), Some(running)) = (self.trial_matures_in(), self.running.clone())
        else {
            return;
        };
        let (id, state) = (running.id, Trial::Applied);
        let tried = Some(Tried { id, state, detail: String::new() });
        match self.saved.save(Saved { applied: Some(running), tried: tried.clone() }) {
            Ok(()) => {
                (self.tried, self.trial_since) = (tried, None);
                tracing::info!("applied the configuration from the server");
            }
            Err(error) => {
                self.roll_back(id, Trial::Rejected, format!("cannot save it: {error}")).await
            }
        }
    }

    pub async fn fail_trial(&mut self, last_failure: &str) {
        let (id, within) =
            (self.running.as_ref().map_or(0, |running| running.id), self.config.roll_back_after);
        let detail = format!("no server was reached within {within:?}: {last_failure}");
        self.roll_back(id, Trial::RolledBack, detail).await;
    }

    async fn roll_back(&mut self, id: i64, state: Trial, detail: String) {
        self.conclude(id, state, detail);
        if self.trial_since.take().is_some() {
            self.running = self.saved.applied.clone();
            // Whatever else has broken since, the gateway must get back to its server.
            let Ok(plan) = self.plan().or_else(|_| {
                self.running = None;
                self.plan()
            }) else {
                return;
            };
            let _ = self.carry_out(plan).await;
        }
    }

    fn conclude(&mut self, id: i64, state: Trial, mut detail: String) {
        detail.truncate(detail.floor_char_boundary(1000));
        tracing::warn!("not using a configuration from the server: {detail}");
        self.tried = Some(Tried { id, state, detail });
        if let Err(error) = self.save(self.tried.clone()) {
            tracing::warn!("cannot save what became of a configuration: {error}");
        }
    }

    fn save(&mut self, tried: Option<Tried>) -> io::Result<()> {
        self.saved.save(Saved { applied: self.saved.applied.clone(), tried })
    }
}
