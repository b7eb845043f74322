use std::time::Duration;

const FIRST: Duration = Duration::from_millis(200);
const LONGEST: Duration = Duration::from_secs(15);

/// Waits longer after each failure in a row.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub fn next(&mut self) -> Duration {
        self.failures += 1;
        (FIRST * (1 << (self.failures - 1).min(10))).min(LONGEST)
    }

    pub async fn wait(&mut self) {
        tokio::time::sleep(self.next()).await;
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    pub fn succeeded(&mut self) {
        self.failures = 0;
    }
}
