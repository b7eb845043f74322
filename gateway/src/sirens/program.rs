//! A siren that is a program. Only the gateway's own file can name one.

use std::{path::PathBuf, process::Stdio, time::Duration};

use model::{Quantity, StationId};
use tokio::{process::Command, sync::watch, time::timeout};

use super::Sounding;
use crate::{backoff::Backoff, problems::Problems};

const ENDS_WITHIN: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Program {
    pub siren: String,
    pub path: PathBuf,
    pub arguments: Vec<String>,
}

impl Program {
    /// Runs it at the start and at each change of its siren, and again until it succeeds.
    pub async fn follow(self, mut sounding: watch::Receiver<Sounding>, problems: Problems) {
        let (mut is_on, mut backoff) = (None, Backoff::default());
        loop {
            let cause = sounding.borrow_and_update().get(&self.siren).cloned();
            if is_on != Some(cause.is_some()) {
                let outcome = self.run(cause.as_ref()).await;
                is_on = outcome.is_ok().then_some(cause.is_some());
                if let Err(error) = outcome {
                    problems.failing(format_args!("{}: {error}", self.path.display()));
                    let _ = timeout(backoff.next(), sounding.changed()).await;
                    continue;
                }
                backoff.succeeded();
                problems.working();
            }
            if sounding.changed().await.is_err() {
                return;
            }
        }
    }

    /// No shell is involved, so a station's name stays text.
    async fn run(&self, cause: Option<&(StationId, Quantity)>) -> Result<(), String> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments).arg(if cause.is_some() { "on" } else { "off" });
        command.env_remove("AIRSHED_TOKEN").stdin(Stdio::null()).kill_on_drop(true);
        if let Some((station, quantity)) = cause {
            command
                .env("AIRSHED_STATION", station.as_str())
                .env("AIRSHED_QUANTITY", quantity.name());
        }
        match timeout(ENDS_WITHIN, command.status()).await {
            Ok(Ok(status)) if status.success() => Ok(()),
            Ok(Ok(status)) => Err(format!("it ended with {status}")),
            Ok(Err(error)) => Err(format!("cannot run it: {error}")),
            Err(_) => Err(format!("it did not end within {ENDS_WITHIN:?}")),
        }
    }
}
