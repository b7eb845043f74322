//! A publish-only MQTT endpoint. It is no broker: nothing can subscribe.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, atomic::AtomicU64},
    time::Duration,
};

use protocols::Feed;
use tokio::{net::TcpListener, task::JoinSet};
use tokio_util::sync::CancellationToken;

use super::session;
use crate::{intake::Intake, problems::Problems};

const MAX_CONNECTIONS: usize = 20_000;

/// What a client's credentials allow.
#[derive(Debug, Clone)]
pub struct Grant {
    pub name: String,
}

/// Checks a user name and password. It is asked again before each acknowledgement, so that
/// credentials can be revoked.
pub type Access = Box<dyn Fn(&str, &[u8]) -> Option<Grant> + Send + Sync>;

pub struct Listener {
    pub address: SocketAddr,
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
    pub(crate) async fn serve(self, socket: TcpListener, intake: Intake) {
        let problems = Problems::of("the MQTT listener");
        let shared = Arc::new(Shared {
            listener: self,
            intake,
            problems,
            unnamed: 0.into(),
            connected: Mutex::default(),
        });
        let mut sessions = JoinSet::new();
        loop {
            let accepted = socket.accept().await;
            while sessions.try_join_next().is_some() {}
            match accepted {
                Ok(_) if sessions.len() >= MAX_CONNECTIONS => {
                    shared.problems.report(format_args!(
                        "turned a client away: {MAX_CONNECTIONS} are connected"
                    ));
                }
                Ok((stream, peer)) => {
                    let shared = shared.clone();
                    sessions.spawn(async move {
                        if let Err(cause) = session::run(stream, &shared).await {
                            shared.problems.report(format_args!(
                                "closed the connection of {}: {cause}",
                                peer.ip()
                            ));
                        }
                    });
                }
                Err(error) => {
                    shared.problems.report(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}
