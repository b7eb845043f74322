//! A publish-only MQTT endpoint. It is no broker: nothing can subscribe.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, atomic::AtomicU64},
    time::Duration,
};

use model::StationId;
use protocols::Feed;
use tokio::{
    net::{TcpListener, TcpStream},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::session;
use crate::{accept, intake::Intake, problems::Problems};

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(20);

/// What a client's credentials allow.
#[derive(Debug, Clone)]
pub struct Grant {
    pub name: String,
    /// The only station that it may publish as.
    pub station: Option<StationId>,
}

impl Grant {
    pub fn for_all(name: &str) -> Self {
        Self { name: name.into(), station: None }
    }
}

/// Checks a user name and password. It is asked again before each acknowledgement, so that
/// credentials can be revoked.
pub type Access = Box<dyn Fn(&str, &[u8]) -> Option<Grant> + Send + Sync>;

pub struct Listener {
    pub address: SocketAddr,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    pub access: Access,
    pub feeds: Vec<Feed>,
    pub max_packet_bytes: usize,
}

/// What all of a listener's connections share.
pub(super) struct Shared {
    pub listener: Listener,
    pub intake: Intake,
    pub problems: Problems,
    /// Numbers the clients that bring no id.
    pub unnamed: AtomicU64,
    /// By grant and client id, so that nobody can push another's client off.
    pub connected: Mutex<HashMap<(String, String), Arc<CancellationToken>>>,
}

impl Listener {
    pub(crate) async fn serve(self, socket: TcpListener, intake: Intake, problems: Problems) {
        let shared = Arc::new(Shared {
            listener: self,
            intake,
            problems,
            unnamed: 0.into(),
            connected: Mutex::default(),
        });
        accept::serve(socket, &shared.problems, |stream| connection(stream, shared.clone())).await;
    }
}

async fn connection(stream: TcpStream, shared: Arc<Shared>) -> Result<(), String> {
    let Some(tls) = shared.listener.tls.clone() else { return session::run(stream, &shared).await };
    let encrypted = async {
        let handshake = timeout(HANDSHAKE_WITHIN, TlsAcceptor::from(tls).accept(stream)).await;
        let stream = handshake
            .map_err(|_| "its TLS handshake stalled")?
            .map_err(|error| format!("TLS failed: {error}"))?;
        session::run(stream, &shared).await
    };
    // Boxed, so that plain connections do not carry its large state.
    Box::pin(encrypted).await
}
