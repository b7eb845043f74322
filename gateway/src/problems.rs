use std::{
    fmt::Display,
    sync::Mutex,
    time::{Duration, Instant},
};

const WINDOW: Duration = Duration::from_secs(60);
const LINES_A_WINDOW: usize = 10;

/// Counts one source's problems, and logs them without letting a broken source flood the log.
#[derive(Debug)]
pub struct Problems {
    source: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    count: u64,
    /// What has been logged lately, and when.
    recent: Vec<(Instant, String)>,
}

impl Problems {
    pub fn of(source: impl Into<String>) -> Self {
        Self { source: source.into(), state: Mutex::default() }
    }

    pub fn report(&self, problem: impl Display) {
        let mut state = self.state.lock().unwrap();
        state.count += 1;
        state.recent.retain(|(when, _)| when.elapsed() < WINDOW);
        if state.recent.len() >= LINES_A_WINDOW {
            return;
        }
        let problem = problem.to_string();
        if state.recent.iter().all(|(_, logged)| *logged != problem) {
            tracing::warn!(problems = state.count, "{}: {problem}", self.source);
            state.recent.push((Instant::now(), problem));
        }
    }

    pub fn report_all(&self, problems: Vec<String>) {
        problems.into_iter().for_each(|problem| self.report(problem));
    }

    /// Says that the source works again, so that its next problem is logged even if it is the same.
    pub fn recovered(&self) {
        tracing::info!("{}: working again", self.source);
        self.state.lock().unwrap().recent.clear();
    }
}
