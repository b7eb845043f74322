//! Starts real processes, each with its own folder and ports, and talks to them over HTTP.

mod api;
mod process;
mod receiver;
mod server;

use std::{
    net::TcpListener,
    path::Path,
    sync::atomic::{AtomicU16, Ordering},
    time::{Duration, Instant},
};

pub use api::{Api, problem};
pub use process::Process;
pub use receiver::Receiver;
use reqwest::blocking::{Client, ClientBuilder};
pub use server::Server;

pub const TOKEN: &str = "test-0123456789abcdef0123456789abcdef";
/// 2026-01-01T00:00:00Z, in seconds.
pub const START: i64 = 1_767_225_600;

/// RFC 3339, for so many minutes after [`START`].
pub fn at(minute: i64) -> String {
    model::time::rfc3339((START + 60 * minute) * 1000).to_string()
}

/// One value for each of some minutes after [`START`].
pub fn minutes(range: std::ops::Range<i64>, value: f64) -> impl Iterator<Item = (i64, f64)> {
    range.map(move |minute| (60 * minute, value))
}

/// Polls until `check` gives something. The deadline only turns a hang into a failure.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(240);
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// An address that stays free while its server restarts: the system hands out only higher ports.
pub fn free_address() -> String {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    let base = 10_000 + (std::process::id() % 100) as u16 * 200;
    let candidate = || format!("127.0.0.1:{}", base + NEXT.fetch_add(1, Ordering::Relaxed));
    std::iter::repeat_with(candidate).find(|address| TcpListener::bind(address).is_ok()).unwrap()
}

pub fn client() -> ClientBuilder {
    gateway::process::choose_tls_provider();
    let builder = Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(120));
    builder.redirect(reqwest::redirect::Policy::none())
}

pub fn path(path: &Path) -> &str {
    path.to_str().unwrap()
}
