//! Who is in the cluster, who leads it, and who owns each slot. ZooKeeper does the consensus.
//!
//! Nothing here has to be right for readings to be safe: the shards' epochs see to that. So a node
//! that loses ZooKeeper carries on with the last [`View`] that it had.

mod master;
mod observer;
mod placement;
mod session;
mod tree;

pub use master::Master;
use model::{SLOTS, Slots};
pub use observer::Observer;
pub use placement::{Hand, deal, weights_for};
use serde::{Deserialize, Serialize};
pub use session::Session;
use tokio::sync::watch;
pub use tree::{Ensemble, Error};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Stands for election. The one that wins assigns the slots.
    Master,
    /// Owns slots.
    Ingest,
    /// Is where people are sent. Every node can answer them.
    Web,
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(["master", "ingest", "web"][*self as usize])
    }
}

/// What a node says about itself. During an upgrade, others may say less.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    pub id: String,
    pub roles: Vec<Role>,
    pub rack: String,
    /// Where other nodes reach it.
    pub url: String,
    /// Where gateways do.
    pub gateway_url: String,
    pub pid: u32,
    pub version: String,
    /// Those that its file lists.
    pub shards: Vec<String>,
    /// Those that it is serving.
    pub open: Slots,
    /// Those whose shard it cannot reach.
    pub unreachable: Slots,
    /// Those whose shard's primary is in its rack.
    pub near: Slots,
    /// The readings a minute that it has lately taken for each slot.
    pub load: Vec<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// Rises with each change. It is never below the master's clock, so it still rises after
    /// ZooKeeper has been wiped.
    pub term: i64,
    /// A node's id for each slot. Empty until there has been an ingest node.
    pub owners: Vec<String>,
}

/// What the catalog says about the slots.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    /// The slots of each shard, in the order of this node's file.
    pub shards: Vec<Slots>,
    pub weights: Vec<u32>,
    /// The nodes that are to own none.
    pub drained: Vec<String>,
}

/// How this node stands with ZooKeeper.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Contact {
    #[default]
    Lost,
    Present,
    Elected,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct View {
    pub master: Option<String>,
    /// The live ones, in the order of their ids.
    pub members: Vec<Member>,
    pub assignment: Assignment,
    pub layout: Layout,
    pub zookeeper: Contact,
    /// An operator has chosen the master, so the members come from the catalog.
    pub is_forced: bool,
}

impl Assignment {
    pub fn slots_of(&self, node: &str) -> Slots {
        self.owners
            .iter()
            .take(SLOTS)
            .enumerate()
            .filter(|(_, owner)| *owner == node)
            .map(|(slot, _)| slot)
            .collect()
    }
}

impl View {
    /// One machine is a cluster with one member.
    pub fn alone(url: &str) -> Self {
        let id = "local".to_owned();
        let member = Member {
            id: id.clone(),
            roles: vec![Role::Master, Role::Ingest, Role::Web],
            url: url.into(),
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            open: Slots::ALL,
            ..Member::default()
        };
        let assignment = Assignment { term: 0, owners: vec![id.clone(); SLOTS] };
        let layout = Layout { shards: vec![Slots::ALL], ..Layout::default() };
        let (master, members, zookeeper) = (Some(id), vec![member], Contact::Elected);
        Self { master, members, assignment, layout, zookeeper, is_forced: false }
    }

    /// Wakes those who follow the view only if it has changed, and logs who has what.
    pub fn change(shared: &watch::Sender<Self>, change: impl FnOnce(&mut Self)) {
        shared.send_if_modified(|view| {
            let old = view.clone();
            change(view);
            if old.summary() != view.summary() {
                tracing::info!("{}", view.summary());
            }
            old != *view
        });
    }

    fn summary(&self) -> String {
        let slots =
            |node: &Member| format!("{} ({})", node.id, self.assignment.slots_of(&node.id).len());
        let (master, nodes) =
            (self.master.as_deref(), Vec::from_iter(self.members.iter().map(slots)));
        format!("master: {}; nodes and their slots: {}", master.unwrap_or("none"), nodes.join(", "))
    }

    /// An older assignment never takes the place of a newer one.
    pub fn learn(&mut self, assignment: &Assignment) {
        if assignment.term >= self.assignment.term {
            self.assignment = assignment.clone();
        }
    }

    /// The nodes that are to own slots.
    pub fn takers(&self) -> impl Iterator<Item = &Member> + Clone {
        let takes = |node: &&Member| {
            node.roles.contains(&Role::Ingest) && !self.layout.drained.contains(&node.id)
        };
        self.members.iter().filter(takes)
    }

    /// Readings a minute. A slot that has just moved has some of them on each of two nodes.
    pub fn load_of(&self, slots: Slots) -> u64 {
        self.members
            .iter()
            .flat_map(|node| slots.iter().filter_map(|slot| node.load.get(slot)))
            .sum()
    }

    /// The slots that a live owner is serving.
    pub fn served(&self) -> Slots {
        let served =
            self.members.iter().map(|member| member.open & self.assignment.slots_of(&member.id));
        served.fold(Slots::NONE, |all, own| all | own)
    }
}
