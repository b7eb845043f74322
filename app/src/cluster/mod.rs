//! A platform that is one node among several.

mod copies;
mod status;

use std::time::Duration;

use cluster::{Ensemble, Member, Session, View};
pub(crate) use copies::Copies;
use ingest::{Ingest, PeerSettings};
use model::{Slots, quoted};
use sha2::{Digest, Sha256};
pub use status::{ClusterStatus, NodeStatus, ShardMember, ShardStatus};
use storage::{Catalog, Postgres, PostgresSettings};
use tokio::sync::watch;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{App, Error, Result, Settings};

const WAITING_IS_LOGGED_EVERY: Duration = Duration::from_secs(10);

#[derive(Debug, Clone)]
pub struct ClusterSettings {
    pub own: Member,
    /// `HOST:PORT`
    pub zookeeper: Vec<String>,
    pub session_timeout: Duration,
    /// The same on every node.
    pub secret: String,
    /// PEM certificates that other nodes' are checked against.
    pub authority: Option<Vec<u8>>,
    pub postgres: PostgresSettings,
    /// Each one's name and members. The first holds the catalog.
    pub shards: Vec<(String, Vec<(String, u16)>)>,
}

#[derive(Debug)]
pub(crate) struct Clustered {
    shards: Vec<(Postgres, Slots)>,
    /// The hash of what other nodes send as their token.
    peer_token: [u8; 32],
    /// Outlives the session, so that nobody takes its end for a change.
    _view: watch::Sender<View>,
    leave: CancellationToken,
    session: TaskTracker,
}

/// One secret for each use, so that overhearing one gives away no other.
fn derive(secret: &str, purpose: &str) -> String {
    Sha256::digest(format!("{purpose}\0{secret}"))
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// Tries until the catalog's shard has a primary, however long that takes.
async fn with_patience<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let mut logged = std::time::Instant::now();
    loop {
        match attempt().await {
            Err(Error::Unavailable(cause)) if logged.elapsed() > WAITING_IS_LOGGED_EVERY => {
                tracing::warn!("waiting for the catalog: {cause}");
                logged = std::time::Instant::now();
            }
            Err(Error::Unavailable(_)) => tokio::time::sleep(Duration::from_millis(100)).await,
            outcome => return outcome,
        }
    }
}

impl App {
    /// Waits for the catalog, and then takes part in the cluster.
    pub async fn join(
        cluster: ClusterSettings,
        settings: Settings,
        admin_token: Option<&str>,
    ) -> Result<Self> {
        let ClusterSettings {
            own,
            zookeeper,
            session_timeout,
            secret,
            authority,
            postgres,
            shards,
        } = cluster;
        let watched = shards.into_iter().enumerate();
        let watched = Vec::from_iter(watched.map(|(at, (name, members))| {
            Postgres::watch(&name, members, postgres.clone(), at == 0)
        }));
        let (catalog, names) =
            (Catalog::on(&watched[0]), Vec::from_iter(watched.iter().map(Postgres::name)));
        let placed = with_patience(|| async { Ok(catalog.slot_shards(&names).await?) }).await?;
        if let Some(missing) = placed.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::Invalid(format!(
                "the shard {} holds readings; list it as a [[shard]]",
                quoted(missing)
            )));
        }
        let slots_in = |shard: &Postgres| {
            (0..placed.len()).filter(|&slot| placed[slot] == shard.name()).collect()
        };
        let shards = Vec::from_iter(watched.iter().map(|shard| (shard.clone(), slots_in(shard))));

        let (token, (view, seen)) = (derive(&secret, "nodes"), watch::channel(View::default()));
        let (peer_token, slots) =
            (Sha256::digest(&token).into(), shards.iter().map(|shard| shard.1).collect());
        let peers = PeerSettings {
            token,
            authority,
            patience: 2 * session_timeout + Duration::from_secs(2),
        };
        let ingest = Ingest::join(own, seen, shards.clone(), peers, settings.rules())?;
        let (leave, session) = (CancellationToken::new(), TaskTracker::new());
        let clustered = Clustered {
            shards,
            peer_token,
            _view: view.clone(),
            leave: leave.clone(),
            session: session.clone(),
        };
        let app = Self::new(catalog, ingest, settings, admin_token, Some(clustered))?;
        with_patience(|| app.refresh_copies()).await?;

        let ensemble = Ensemble {
            servers: zookeeper,
            cluster: postgres.cluster,
            password: derive(&secret, "zookeeper"),
            session_timeout,
        };
        session.spawn(Session::new(ensemble, app.ingest.own(), view, slots).run(leave));
        session.close();
        tokio::spawn(app.clone().keep_copies_fresh());
        Ok(app)
    }

    /// Hands its slots over now, so that they do not wait for the rest of its stopping.
    pub(crate) async fn leave_cluster(&self) {
        if let Some(cluster) = &self.cluster {
            self.ingest.stop_waiting_for_owners();
            cluster.leave.cancel();
            cluster.session.wait().await;
        }
    }

    pub fn check_peer(&self, token: &str) -> Result<()> {
        let is_peer = self
            .cluster
            .as_ref()
            .is_some_and(|cluster| cluster.peer_token[..] == Sha256::digest(token)[..]);
        is_peer
            .then_some(())
            .ok_or(Error::Unauthenticated("this route is for the nodes of a cluster"))
    }

    pub async fn answer_peer(&self, token: &str, name: &str, body: &[u8]) -> Result<Vec<u8>> {
        self.check_peer(token)?;
        let answer = self.ingest.answer(name, body).await;
        answer.ok_or_else(|| {
            Error::Invalid("the request is unreadable; do the nodes have one version?".into())
        })
    }

    /// Where gateways may send their batches.
    pub(crate) fn ingest_nodes(&self) -> Vec<String> {
        let nodes = self.cluster.iter().flat_map(|_| self.ingest.view().members);
        nodes
            .filter(|node| node.roles.contains(&cluster::Role::Ingest))
            .map(|node| node.gateway_url)
            .collect()
    }
}
