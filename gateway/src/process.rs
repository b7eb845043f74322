//! What both binaries do as processes.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
    sync::Mutex,
};

use model::check_in::MAX_OUTPUT_BYTES;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

/// The end of the log, for a server that asks. Like the logger, it belongs to the process.
static RECENT: Mutex<VecDeque<u8>> = Mutex::new(VecDeque::new());

struct Recent;

impl io::Write for Recent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut recent = RECENT.lock().unwrap();
        recent.extend(bytes);
        while recent.len() > MAX_OUTPUT_BYTES {
            let line =
                recent.iter().position(|&byte| byte == b'\n').map_or(recent.len(), |end| end + 1);
            recent.drain(..line);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub(crate) fn recent_log() -> String {
    String::from_utf8_lossy(RECENT.lock().unwrap().make_contiguous()).into()
}

/// Starts logging to standard error, at the level that `AIRSHED_LOG` names, and picks the TLS
/// provider.
pub fn prepare() {
    let chosen = std::env::var("AIRSHED_LOG").ok().and_then(|text| text.parse().ok());
    let default = || {
        Targets::new()
            .with_default(Level::INFO)
            .with_targets([("sqlx", Level::ERROR), ("zookeeper_client", Level::ERROR)])
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false);
    let recent =
        tracing_subscriber::fmt::layer().with_writer(|| Recent).with_ansi(false).with_target(false);
    tracing_subscriber::registry()
        .with(recent)
        .with(lines)
        .with(chosen.unwrap_or_else(default))
        .init();

    choose_tls_provider();
    allow_many_files();
}

/// Each connected station takes an open file.
pub fn allow_many_files() {
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::warn!("could not raise the limit on open files: {error}");
    }
}

#[expect(
    deprecated,
    reason = "`ring` lacks post-quantum key exchange, but it cross-builds plainly"
)]
pub fn choose_tls_provider() {
    // It fails only if one has been chosen already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// Resolves on SIGTERM or Ctrl-C. They are caught from the call on, not from the first poll.
pub fn stop_signal() -> impl Future<Output = ()> {
    let catch = |kind| signal(kind).expect("signals can be caught");
    let (mut terminate, mut interrupt) =
        (catch(SignalKind::terminate()), catch(SignalKind::interrupt()));
    async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
