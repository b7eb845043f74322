//! Who is in the cluster, who leads it, and who owns each slot. ZooKeeper does the consensus.
//!
//! Nothing here has to be right for readings to be safe: the shards' epochs see to that. So a node
//! that loses ZooKeeper carries on with the last [`View`] that it had.

mod master;
mod placement;
mod session;

use model::{SLOTS, Slots};
use serde::{Deserialize, Serialize};
pub use session::{Ensemble, Session};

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

/// What a node says about itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub id: String,
    pub roles: Vec<Role>,
    pub rack: String,
    /// Where other nodes reach it.
    pub url: String,
    /// Where gateways do.
    pub gateway_url: String,
    pub pid: u32,
    /// Those that it is serving.
    pub open: Slots,
    /// Those whose shard it cannot reach.
    pub unreachable: Slots,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// Rises with each change. It is never below the master's clock, so it still rises after
    /// ZooKeeper has been wiped.
    pub term: i64,
    /// A node's id for each slot. Empty until there has been an ingest node.
    pub owners: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct View {
    pub master: Option<String>,
    /// The live ones, in the order of their ids.
    pub members: Vec<Member>,
    pub assignment: Assignment,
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
            open: Slots::ALL,
            ..Member::default()
        };
        let assignment = Assignment { term: 0, owners: vec![id.clone(); SLOTS] };
        Self { master: Some(id), members: vec![member], assignment }
    }

    /// The slots that a live owner is serving.
    pub fn served(&self) -> Slots {
        let served =
            self.members.iter().map(|member| member.open & self.assignment.slots_of(&member.id));
        served.fold(Slots::NONE, |all, own| all | own)
    }
}
