use std::{
    fmt::Display,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use model::check_in::SourceHealth;

const WINDOW: Duration = Duration::from_secs(60);
const LINES_A_WINDOW: usize = 10;
/// Of one error in a heartbeat.
const MAX_SHOWN_BYTES: usize = 300;

/// Counts one source's problems, and logs them without letting a broken source flood the log.
#[derive(Debug, Clone)]
pub struct Problems(Arc<(String, Mutex<State>)>);

#[derive(Debug, Default)]
struct State {
    count: u64,
    is_failing: bool,
    last: Option<String>,
    /// What has been logged lately, and when.
    recent: Vec<(Instant, String)>,
    devices: Vec<Problems>,
}

impl Problems {
    pub fn of(source: impl Into<String>) -> Self {
        Self(Arc::new((source.into(), Mutex::default())))
    }

    pub fn name(&self) -> &str {
        &self.0.0
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.1.lock().unwrap()
    }

    /// Those of one device among several on this source.
    pub fn of_device(&self, name: &str) -> Self {
        let devices = &mut self.state().devices;
        devices.iter().find(|device| device.name() == name).cloned().unwrap_or_else(|| {
            devices.push(Self::of(name));
            devices[devices.len() - 1].clone()
        })
    }

    pub fn report(&self, problem: impl Display) {
        let (mut state, problem) = (self.state(), problem.to_string());
        state.count += 1;
        state.recent.retain(|(when, _)| when.elapsed() < WINDOW);
        let is_new = state.recent.iter().all(|(_, logged)| *logged != problem);
        if is_new && state.recent.len() < LINES_A_WINDOW {
            tracing::warn!(problems = state.count, "{}: {problem}", self.name());
            state.recent.push((Instant::now(), problem.clone()));
        }
        state.last = Some(problem);
    }

    pub fn report_all(&self, problems: Vec<String>) {
        problems.into_iter().for_each(|problem| self.report(problem));
    }

    /// Reports a problem that stops the source's work.
    pub fn failing(&self, problem: impl Display) {
        self.report(problem);
        self.set_failing();
    }

    /// The problems that were reported have stopped the source's work.
    pub fn set_failing(&self) {
        self.state().is_failing = true;
    }

    /// Ends a failure, so that the next problem is logged even if it is the same.
    pub fn working(&self) {
        let mut state = self.state();
        if std::mem::take(&mut state.is_failing) {
            tracing::info!("{}: working again", self.name());
            state.recent.clear();
        }
    }

    /// The source itself, and its devices that have had problems.
    pub fn health(&self) -> Vec<SourceHealth> {
        let of = |problems: &Problems, device: Option<&str>| {
            let state = problems.state();
            let shown = |text: &str| text[..text.floor_char_boundary(MAX_SHOWN_BYTES)].to_owned();
            SourceHealth {
                name: self.name().into(),
                device: device.map(String::from),
                is_failing: state.is_failing,
                errors: state.count,
                last_error: state.last.as_deref().map(shown),
            }
        };
        let devices = self.state().devices.clone();
        let devices = devices.iter().map(|device| of(device, Some(device.name())));
        [of(self, None)].into_iter().chain(devices.filter(|device| device.errors > 0)).collect()
    }
}
