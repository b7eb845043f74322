//! What an operator does to a cluster. It runs in a process of its own, and its right to do so is a
//! node's file, with the secrets in it.

mod adopt;
mod balance;
mod moves;

use std::time::Duration;

pub use balance::Balancing;
use cluster::{Observer, Role, View};
use model::{SLOTS, Slots, quoted};
pub(super) use moves::complete_switch;
use storage::{
    Catalog, Postgres,
    catalog::{AuditEntry, Drainable, Placement},
};

use super::{ClusterSettings, forced::roll_call, layout_of, patiently};
use crate::{Error, Result};

/// Outlasts a shard's failover.
const PATIENCE: Duration = Duration::from_secs(60);

/// Where a command says how it is getting on.
pub trait Progress {
    fn say(&self, line: &str);
    /// Starts a bar.
    fn begin(&self, bytes: u64);
    fn step(&self, name: &str);
    fn advance(&self, bytes: u64);
}

pub struct Operator {
    settings: ClusterSettings,
    shards: Vec<Postgres>,
    catalog: Catalog,
    /// For the audit log and the lock.
    name: String,
    progress: Box<dyn Progress>,
}

impl From<cluster::Error> for Error {
    fn from(error: cluster::Error) -> Self {
        match error {
            cluster::Error::ZooKeeper(_) => {
                Self::Unavailable(format!("cannot use ZooKeeper: {error}"))
            }
            _ => Self::Invalid(error.to_string()),
        }
    }
}

fn shard_named<'a>(shards: &'a [Postgres], name: &str) -> Result<&'a Postgres> {
    let found = shards.iter().find(|shard| shard.name() == name);
    found.ok_or_else(|| Error::Invalid(format!("the file lists no [[shard]] {}", quoted(name))))
}

impl Operator {
    pub async fn connect(
        settings: ClusterSettings,
        name: String,
        progress: Box<dyn Progress>,
    ) -> Result<Self> {
        let shards = settings.watch_shards();
        let catalog = Catalog::on(&shards[0]);
        let operator = Self { settings, shards, catalog, name, progress };
        let placement = operator.placement().await?;
        operator.settings.check_lists_all(&placement)?;
        match placement.slots.len() {
            SLOTS => Ok(operator),
            _ => Err(Error::Invalid("the cluster has never run; start its nodes first".into())),
        }
    }

    async fn placement(&self) -> Result<Placement> {
        patiently(PATIENCE, async || Ok(self.catalog.placement().await?)).await
    }

    fn did(&self, action: &str, detail: impl Into<String>) -> AuditEntry {
        AuditEntry::new(&self.name, action, detail)
    }

    async fn observer(&self) -> Result<Observer> {
        Ok(Observer::connect(&self.settings.ensemble()).await?)
    }

    /// As the nodes see it.
    async fn view(&self) -> Result<View> {
        let placement = self.placement().await?;
        let view = match &placement.forced_master {
            Some(master) => {
                let called = roll_call(&self.catalog, self.settings.session_timeout).await?;
                let master = called.members.iter().find(|member| member.id == *master);
                View { master: master.map(|master| master.id.clone()), ..called }
            }
            None => self.observer().await?.view().await?,
        };
        Ok(View { layout: layout_of(&placement, &self.shards), ..view })
    }

    /// Waits until `problem` finds none, and every slot is served.
    async fn settled(&self, problem: impl Fn(&View) -> Option<String>) -> Result<View> {
        patiently(PATIENCE, async || {
            let view = self.view().await?;
            let unserved = (Slots::ALL - view.served()).len();
            let unserved = (unserved > 0).then(|| format!("{unserved} slots are not being served"));
            let masterless = view.master.is_none().then(|| "the cluster has no master".into());
            match problem(&view).or(masterless).or(unserved) {
                Some(problem) => Err(Error::Unavailable(problem)),
                None => Ok(view),
            }
        })
        .await
    }

    /// The fences keep readings safe without the lock. It keeps two movers from undoing each other.
    async fn locked<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let observer = self.observer().await?;
        observer.lock(&format!("{}, process {}", self.name, std::process::id())).await?;
        let outcome = tokio::select! {
            outcome = work => outcome,
            () = observer.lost() => Err(Error::Unavailable("lost ZooKeeper, and with it the lock".into())),
        };
        observer.unlock().await;
        outcome
    }

    async fn set_drained(&self, kind: Drainable, name: &str, is_drained: bool) -> Result<()> {
        let action =
            format!("{} a {}", if is_drained { "drained" } else { "undrained" }, kind.name());
        let entry = self.did(&action, name);
        let change =
            async || Ok(self.catalog.set_drained((kind, name), is_drained, &entry).await?);
        patiently(PATIENCE, change).await
    }

    pub async fn undrain(&self, kind: Drainable, name: &str) -> Result<()> {
        match self.placement().await?.is_drained(kind, name) {
            true => self.set_drained(kind, name, false).await,
            false => Err(Error::Invalid(format!("no {} {} is drained", kind.name(), quoted(name)))),
        }
    }

    /// Returns once other nodes serve all its slots.
    pub async fn drain_node(&self, id: &str) -> Result<()> {
        let view = self.view().await?;
        if !view.members.iter().any(|node| node.id == id && node.roles.contains(&Role::Ingest)) {
            return Err(Error::Invalid(format!("no ingest node {} is running", quoted(id))));
        }
        if view.takers().all(|node| node.id == id) {
            return Err(Error::Invalid("no other ingest node could take its slots".into()));
        }
        self.set_drained(Drainable::Node, id, true).await?;
        let keeps = |view: &View| !view.assignment.slots_of(id).is_empty();
        self.settled(|view| keeps(view).then(|| format!("{id} still has slots"))).await.map(drop)
    }

    /// Returns once that node is the master, and every slot is served.
    pub async fn promote(&self, id: &str) -> Result<()> {
        let elected = async { Ok::<_, Error>(self.observer().await?.view().await?.master) };
        if let Ok(Some(master)) = elected.await {
            return Err(Error::Invalid(format!(
                "the election works, and {master} has won it; to have another master, stop that one"
            )));
        }
        let earlier = self.placement().await?.forced_master;
        self.catalog.force_master(Some(id), &self.did("forced a master", id)).await?;
        let is_absent = |view: &View| view.members.iter().all(|node| node.id != id);
        let answers = async || match is_absent(&self.view().await?) {
            true => Err(Error::Unavailable(format!("no node {} is running", quoted(id)))),
            false => Ok(()),
        };
        if let Err(error) = patiently(2 * self.settings.session_timeout, answers).await {
            let entry = self.did("took back forcing a master", id);
            self.catalog.force_master(earlier.as_deref(), &entry).await?;
            return Err(error);
        }
        self.settled(|_| None).await.map(drop)
    }
}
