//! A platform that is one node among several, and an operator's commands for it.

mod copies;
mod forced;
mod operator;
mod settings;
mod status;

use std::{
    sync::{Arc, RwLock},
    time::{Duration, Instant},
};

use cluster::{Layout, Session, View};
pub(crate) use copies::Copies;
use ingest::{Ingest, PeerSettings};
pub use operator::{Balancing, Operator, Progress};
pub use settings::ClusterSettings;
use sha2::{Digest, Sha256};
pub use status::{ClusterStatus, MoveStatus, NodeStatus, ShardMember, ShardStatus, SlotStatus};
use storage::{
    Catalog, Postgres,
    backup::Backup,
    catalog::{Drainable, Placement, Step},
};
use tokio::{sync::watch, time::sleep};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{App, Error, Phase, Result, Settings, Setup};

const WAITING_IS_LOGGED_EVERY: Duration = Duration::from_secs(10);
/// Longer than any time-out, so it was getting somewhere.
const LONG_ATTEMPT: Duration = Duration::from_secs(30);
const MOVES_ARE_CHECKED_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Clustered {
    shards: Vec<Postgres>,
    placement: RwLock<Arc<Placement>>,
    /// The hash of what other nodes send as their token.
    peer_token: [u8; 32],
    view: watch::Sender<View>,
    session_timeout: Duration,
    leave: CancellationToken,
    session: TaskTracker,
}

impl Clustered {
    fn placement(&self) -> Arc<Placement> {
        self.placement.read().unwrap().clone()
    }
}

fn layout_of(placement: &Placement, shards: &[Postgres]) -> Layout {
    let drained = placement.drained.iter().filter(|drained| drained.0 == Drainable::Node);
    Layout {
        shards: shards.iter().map(|shard| placement.slots_in(shard.name())).collect(),
        weights: placement.slots.iter().map(|slot| slot.1).collect(),
        drained: drained.map(|drained| drained.1.clone()).collect(),
    }
}

/// Tries again through a failover, until it has failed for as long as `patience` lasts.
async fn patiently<T>(
    patience: Duration,
    mut attempt: impl AsyncFnMut() -> Result<T>,
) -> Result<T> {
    let (mut since, mut logged) = (Instant::now(), Instant::now());
    loop {
        let (began, outcome) = (Instant::now(), attempt().await);
        if began.elapsed() > LONG_ATTEMPT {
            since = Instant::now();
        }
        match outcome {
            Err(Error::Unavailable(cause)) if since.elapsed() < patience => {
                if logged.elapsed() > WAITING_IS_LOGGED_EVERY {
                    tracing::warn!("waiting: {cause}");
                    logged = Instant::now();
                }
                sleep(Duration::from_millis(100)).await;
            }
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
        let (shards, names) = (cluster.watch_shards(), cluster.shard_names());
        let catalog = Catalog::on(&shards[0]);
        let placement = patiently(Duration::MAX, async || {
            catalog.place_slots_once(&names).await?;
            Ok(catalog.placement().await?)
        })
        .await?;
        cluster.check_lists_all(&placement)?;

        let layout = layout_of(&placement, &shards);
        let (view, seen) = watch::channel(View { layout, ..View::default() });
        let (token, session_timeout) = (cluster.secret_for("nodes"), cluster.session_timeout);
        let peers = PeerSettings {
            token: token.clone(),
            authority: cluster.postgres.authority.clone(),
            patience: 2 * session_timeout + Duration::from_secs(2),
        };
        let mut own = cluster.own.clone();
        own.shards = names.into_iter().map(String::from).collect();
        let ingest = Ingest::join(own, seen, &shards, peers, settings.rules(), catalog.clone())?;
        let (leave, session) = (CancellationToken::new(), TaskTracker::new());
        let clustered = Clustered {
            shards,
            placement: RwLock::new(placement.into()),
            peer_token: Sha256::digest(token).into(),
            view: view.clone(),
            session_timeout,
            leave: leave.clone(),
            session: session.clone(),
        };
        let app = Self::new(catalog, ingest, settings, admin_token, Setup::Cluster(clustered))?;
        patiently(Duration::MAX, async || app.refresh_copies().await).await?;

        session.spawn(Session::new(cluster.ensemble(), app.ingest.own(), view).run(leave));
        session.close();
        tokio::spawn(app.clone().keep_copies_fresh());
        tokio::spawn(app.clone().follow_forced_master());
        tokio::spawn(app.clone().complete_switches());
        Ok(app)
    }

    async fn reload_placement(&self) -> Result<()> {
        if let Some(cluster) = &self.cluster {
            let placement = self.catalog.placement().await?;
            View::change(&cluster.view, |view| {
                view.layout = layout_of(&placement, &cluster.shards)
            });
            *cluster.placement.write().unwrap() = placement.into();
        }
        Ok(())
    }

    /// One machine is its own master.
    pub(crate) fn is_master(&self) -> bool {
        let own = self.ingest.own().borrow().id.clone();
        self.cluster.as_ref().is_none_or(|cluster| cluster.view.borrow().master == Some(own))
    }

    /// The master's job, so that a balancer that dies between two shards leaves no slot closed.
    async fn complete_switches(self) {
        let cluster = self.cluster.as_ref().expect("only a node runs this");
        while *self.phase.borrow() != Phase::Stopping {
            sleep(MOVES_ARE_CHECKED_EVERY).await;
            for found in &cluster.placement().moves {
                if self.is_master() && found.step != Step::Deleting {
                    let _tried_again_later =
                        operator::complete_switch(&self.catalog, &cluster.shards, found).await;
                }
            }
        }
    }

    /// Waits for a moment at which no slot is between two shards.
    pub(crate) async fn cluster_backup(&self) -> Result<Backup> {
        let (cluster, began) =
            (self.cluster.as_ref().expect("only a node has no folder"), Instant::now());
        loop {
            let placement = self.catalog.placement().await?;
            let placed = Vec::from_iter(
                cluster.shards.iter().map(|own| (own, placement.slots_in(own.name()))),
            );
            if placed.iter().map(|own| own.1.len()).sum::<usize>() != model::SLOTS {
                return Err(Error::Unavailable(
                    "this node's file does not list every shard".into(),
                ));
            }
            match Backup::of_cluster(&self.catalog, &placed).await {
                Err(storage::Error::Away) if began.elapsed() < self.ingest.patience() => {
                    sleep(Duration::from_millis(50)).await
                }
                outcome => return Ok(outcome?),
            }
        }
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
        let Some(cluster) = &self.cluster else { return Vec::new() };
        let mut urls =
            Vec::from_iter(cluster.view.borrow().takers().map(|node| node.gateway_url.clone()));
        urls.sort();
        urls.dedup();
        urls
    }
}
