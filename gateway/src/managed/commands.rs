//! Carries out the server's commands, one at a time, and keeps their output for it.

use std::{collections::VecDeque, time::Duration};

use model::{
    check_in::{Action, Command, CommandState, MAX_OUTPUT_BYTES, Progress},
    quoted,
};
use tokio::{sync::watch, time::timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Configured;
use crate::{Probe, process};

/// A scan of a whole bus fits in this.
const LONGEST_PROBE: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Commands {
    /// Of those that the server has yet to see the end of.
    pub progress: watch::Sender<Vec<Progress>>,
    waiting: VecDeque<Command>,
    probe: Option<AbortOnDropHandle<()>>,
}

/// The way to one command's entry.
#[derive(Clone)]
struct Output(watch::Sender<Vec<Progress>>, i64);

impl Output {
    fn add(&self, state: CommandState, text: &str) {
        self.0.send_modify(|all| {
            for own in all.iter_mut().filter(|progress| progress.id == self.1) {
                own.state = state;
                own.output.extend(text.lines().flat_map(|line| [line, "\n"]));
                let excess = own.output.len().saturating_sub(MAX_OUTPUT_BYTES);
                own.output.drain(..own.output.ceil_char_boundary(excess));
            }
        });
    }

    fn end(&self, outcome: Result<String, String>) {
        match outcome {
            Ok(text) => self.add(CommandState::Done, &text),
            Err(cause) => self.add(CommandState::Failed, &cause),
        }
    }
}

impl Commands {
    /// `reported` is what the server has just been told.
    pub fn take(&mut self, reported: &[Progress], new: Vec<Command>) {
        self.progress.send_modify(|all| {
            for command in new {
                if all.iter().all(|known| known.id != command.id) {
                    all.push(Progress {
                        id: command.id,
                        state: CommandState::Running,
                        output: String::new(),
                    });
                    self.waiting.push_back(command);
                }
            }
            all.retain(|own| !(own.state.has_ended() && reported.contains(own)));
        });
    }

    /// Goes as far as it can without waiting for a probe.
    pub async fn advance(&mut self, gateway: &mut Configured) {
        if self.probe.take_if(|probe| probe.is_finished()).is_some()
            && gateway.paused.take().is_some()
            && let Err(cause) = gateway.apply().await
        {
            tracing::error!("cannot start a source again after its probe: {cause}");
        }
        while self.probe.is_none()
            && let Some(Command { id, action }) = self.waiting.pop_front()
        {
            let output = Output(self.progress.clone(), id);
            match action {
                Action::Logs => output.end(Ok(process::recent_log())),
                Action::ResetSirens => {
                    gateway.intake.thresholds.reset();
                    output
                        .end(Ok("The sirens are off, until a reading is over a threshold.".into()));
                }
                Action::Restart { source } => output.end(restart(gateway, &source).await),
                Action::Probe { port, options } => {
                    match probe(gateway, &port, &options, output.clone()).await {
                        Ok(task) => self.probe = Some(task),
                        Err(cause) => output.end(Err(cause)),
                    }
                }
            }
        }
    }
}

async fn restart(gateway: &mut Configured, source: &str) -> Result<String, String> {
    // First, so that a profile that has gone missing stops nothing.
    let plan = gateway.plan()?;
    if !gateway.sources.stop(source).await {
        let names = Vec::from_iter(gateway.sources.names()).join(", ");
        return Err(format!("there is no source {}; there are: {names}", quoted(source)));
    }
    gateway.carry_out(plan).await.map(|()| format!("Restarted {source}."))
}

async fn probe(
    gateway: &mut Configured,
    port: &str,
    options: &str,
    output: Output,
) -> Result<AbortOnDropHandle<()>, String> {
    let (probe, files) = (Probe::parse(port, options)?, gateway.config.file.published(""));
    gateway.plan()?;
    let source = port.trim_start_matches("tcp://");
    if gateway.sources.stop(source).await {
        gateway.paused = Some(source.into());
        output.add(CommandState::Running, "The port's own source is stopped meanwhile.");
    }
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        let say = |line: String| output.add(CommandState::Running, &line);
        let outcome = timeout(LONGEST_PROBE, probe.run_with(&files, &say)).await;
        let outcome = outcome.unwrap_or(Err(format!("stopped after {LONGEST_PROBE:?}")));
        output.end(outcome.map(|()| String::new()));
    })))
}
