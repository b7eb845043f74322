//! Runs the slots that this node owns, and routes everything else to its owner.
//!
//! [`owner`] commits in groups, seals, runs the alarm rules, and publishes live. [`route`] splits a write or a query by
//! owner, sends each part again if its slots have moved, and joins the answers. On one machine
//! there is one owner, and nothing to split.

mod computing;
mod owner;
mod route;
mod validate;

use std::{sync::Arc, time::Duration};

use alarms::Rulebook;
use cluster::{Member, View};
pub use computing::{compute, in_background, is_background, seats, spawn};
use model::Slots;
use owner::{Meter, Post};
use query::Overlays;
pub use route::{
    Aggregates, CALL_PATH, Follower, Latest, Outgoing, PeerSettings, Periods, Question, Readings,
    Update, Written,
};
use serde::{Deserialize, Serialize};
use storage::{Catalog, DataFolder, Postgres, Rules, Store};
use tokio::sync::{Semaphore, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
pub use validate::{Untimely, remove_untimely};

#[derive(Debug, Clone, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    /// Its slots are changing hands, or their owner does not answer. Routing tries again.
    #[error("{0}")]
    Moving(String),
    #[error("{0}")]
    Busy(String),
    /// Storage is failing.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Internal(String),
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<storage::Error> for Error {
    fn from(error: storage::Error) -> Self {
        match error {
            storage::Error::Fenced | storage::Error::Away => Self::Moving(error.to_string()),
            storage::Error::Damaged(_) => Self::Internal(error.to_string()),
            storage::Error::Refused(_)
            | storage::Error::BadBackup(_)
            | storage::Error::LastAdministrator
            | storage::Error::NotEmpty => Self::Invalid(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<query::Error> for Error {
    fn from(error: query::Error) -> Self {
        match error {
            query::Error::Storage(error) => error.into(),
            query::Error::BucketTooLarge(_) => Self::Invalid(error.to_string()),
        }
    }
}

/// Clones share it.
#[derive(Debug, Clone)]
pub struct Ingest(Arc<Node>);

#[derive(Debug)]
struct Node {
    own: watch::Sender<Member>,
    view: watch::Receiver<View>,
    /// One for each shard.
    posts: Vec<Post>,
    /// `None` on one machine.
    peers: Option<route::Peers>,
    meter: Meter,
    rules: watch::Sender<Rules>,
    overlays: watch::Sender<Arc<Overlays>>,
    rulebook: watch::Sender<Option<Arc<Rulebook>>>,
    /// Where owners save alarms.
    catalog: Catalog,
    query_seats: Arc<Semaphore>,
    /// For the queries of jobs.
    background_seats: Arc<Semaphore>,
    encoding_seats: Semaphore,
    /// For queries that are being put together from several owners.
    joining_seats: Semaphore,
    has_left: CancellationToken,
    stopping: CancellationToken,
    keepers: TaskTracker,
}

impl Ingest {
    fn new(
        own: Member,
        view: watch::Receiver<View>,
        posts: Vec<Post>,
        peers: Option<route::Peers>,
        rules: Rules,
        catalog: Catalog,
    ) -> Self {
        Self(Arc::new(Node {
            own: watch::Sender::new(own),
            view,
            posts,
            peers,
            meter: Meter::new(),
            rules: watch::Sender::new(rules),
            overlays: watch::Sender::default(),
            rulebook: watch::Sender::default(),
            catalog,
            query_seats: Arc::new(Semaphore::new(seats())),
            background_seats: Arc::new(Semaphore::new(4 * seats())),
            encoding_seats: Semaphore::new(seats()),
            joining_seats: Semaphore::new(4 * seats()),
            has_left: CancellationToken::new(),
            stopping: CancellationToken::new(),
            keepers: TaskTracker::new(),
        }))
    }

    /// Owns every slot of a folder.
    pub async fn alone(
        folder: DataFolder,
        url: &str,
        rules: Rules,
        catalog: Catalog,
    ) -> storage::Result<Self> {
        let (view, post) = (View::alone(url), Post::new(Store::Folder(folder)));
        let ingest = Self::new(
            view.members[0].clone(),
            watch::channel(view).1,
            vec![post],
            None,
            rules,
            catalog,
        );
        let tenure = ingest.open(0, Slots::ALL, 0).await?;
        ingest.0.keepers.spawn(ingest.clone().keep(0, Some(tenure)));
        Ok(ingest)
    }

    /// Owns whichever slots `view` gives it. The shards are in the order of its layout.
    pub fn join(
        own: Member,
        view: watch::Receiver<View>,
        shards: &[Postgres],
        peers: PeerSettings,
        rules: Rules,
        catalog: Catalog,
    ) -> Result<Self> {
        let posts = shards.iter().map(|shard| Post::new(Store::Postgres(shard.clone())));
        let ingest =
            Self::new(own, view, posts.collect(), Some(route::Peers::new(peers)?), rules, catalog);
        for post in 0..shards.len() {
            ingest.0.keepers.spawn(ingest.clone().keep(post, None));
        }
        ingest.0.keepers.spawn(ingest.clone().report());
        Ok(ingest)
    }

    /// What this node has to say about itself.
    pub fn own(&self) -> watch::Receiver<Member> {
        self.0.own.subscribe()
    }

    /// ZooKeeper's, with what this node knows better about itself.
    pub fn view(&self) -> View {
        let (mut view, own) = (self.0.view.borrow().clone(), self.0.own.borrow());
        view.members
            .iter_mut()
            .filter(|member| member.id == own.id)
            .for_each(|member| *member = own.clone());
        view
    }

    pub fn set_rules(&self, rules: Rules) {
        self.0.rules.send_replace(rules);
    }

    pub fn overlays(&self) -> Arc<Overlays> {
        self.0.overlays.borrow().clone()
    }

    pub fn set_overlays(&self, overlays: Overlays) {
        self.0.overlays.send_replace(overlays.into());
    }

    pub fn rulebook(&self) -> Arc<Rulebook> {
        self.0.rulebook.borrow().clone().unwrap_or_default()
    }

    /// No alarm is worked out before the first call, which must come after the overlays are set.
    pub fn set_rulebook(&self, new: Rulebook) {
        self.0.rulebook.send_if_modified(|own| {
            let is_new = own.as_deref() != Some(&new);
            is_new.then(|| *own = Some(new.into())).is_some()
        });
    }

    /// How long a request waits for slots that are changing hands.
    pub fn patience(&self) -> Duration {
        self.0.peers.as_ref().map_or(Duration::ZERO, |peers| peers.patience)
    }

    /// The node has left the cluster, and will hear of no new owner.
    pub fn stop_waiting_for_owners(&self) {
        self.0.has_left.cancel();
    }

    /// Finishes the commits in hand, and seals the heads.
    pub async fn stop(&self) {
        self.0.stopping.cancel();
        self.0.keepers.close();
        self.0.keepers.wait().await;
    }
}
