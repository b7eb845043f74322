use cluster::Role;
use model::{SLOTS, Slots};
use serde::{Deserialize, Serialize};
use storage::{MemberState, Postgres};
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Phase, Result};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterStatus {
    pub master: Option<String>,
    /// The live ones.
    pub nodes: Vec<NodeStatus>,
    pub shards: Vec<ShardStatus>,
    /// Why it is not healthy.
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeStatus {
    pub id: String,
    #[schema(value_type = Vec<String>)]
    pub roles: Vec<Role>,
    pub rack: String,
    /// `HOST:PORT`
    pub http: String,
    pub url: String,
    pub pid: u32,
    /// How many it owns.
    pub slots: usize,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShardStatus {
    pub name: String,
    /// How many it stores, and how many of those an owner is serving.
    pub slots: usize,
    pub served: usize,
    /// As the answering node sees them. One machine has none.
    pub members: Vec<ShardMember>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShardMember {
    pub address: String,
    /// `primary`, `standby`, `unreplicated` or `down`.
    pub state: String,
    pub cause: Option<String>,
}

fn members(shard: &Postgres) -> Vec<ShardMember> {
    let member = |(address, state)| {
        let (state, cause) = match state {
            MemberState::Primary => ("primary", None),
            MemberState::Standby => ("standby", None),
            MemberState::Unreplicated => ("unreplicated", None),
            MemberState::Down { cause } => ("down", Some(cause)),
        };
        ShardMember { address, state: state.into(), cause }
    };
    shard.members().into_iter().map(member).collect()
}

impl App {
    /// An error says why the node is not healthy.
    pub fn health(&self) -> Result<()> {
        let view = self.ingest.view();
        let unserved = (Slots::ALL - view.served()).len();
        Err(Error::Unavailable(match view.master {
            _ if *self.phase.borrow() != Phase::Serving => {
                "the server is starting or stopping".into()
            }
            None => "the cluster has no master".into(),
            Some(_) if unserved > 0 => {
                format!("{unserved} of the {SLOTS} slots are not being served")
            }
            Some(_) => return Ok(()),
        }))
    }

    pub fn cluster_status(&self, caller: &Caller) -> Result<ClusterStatus> {
        caller.require(Permission::Read)?;
        let view = self.ingest.view();
        let node = |member: &cluster::Member| NodeStatus {
            id: member.id.clone(),
            roles: member.roles.clone(),
            rack: member.rack.clone(),
            http: member.url.rsplit("://").next().unwrap_or_default().into(),
            url: member.url.clone(),
            pid: member.pid,
            slots: view.assignment.slots_of(&member.id).len(),
        };
        let shard = |name: &str, slots: Slots, members| ShardStatus {
            name: name.into(),
            slots: slots.len(),
            served: (slots & view.served()).len(),
            members,
        };
        let shards = match &self.cluster {
            Some(cluster) => cluster
                .shards
                .iter()
                .map(|(own, slots)| shard(own.name(), *slots, members(own)))
                .collect(),
            None => vec![shard("local", Slots::ALL, Vec::new())],
        };
        let problem = self.health().err().map(|error| error.to_string());
        Ok(ClusterStatus {
            nodes: view.members.iter().map(node).collect(),
            master: view.master,
            shards,
            problem,
        })
    }
}
