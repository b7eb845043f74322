use std::time::Duration;

use cluster::{Contact, Role, View};
use model::{Millis, SLOTS, Slots};
use serde::{Deserialize, Serialize};
use storage::{
    MemberState, Postgres,
    catalog::{Drainable, Move, Placement},
};
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::{App, Caller, Error, Permission, Phase, Result};

const SIZE_WITHIN: Duration = Duration::from_millis(300);
/// A balancer notes its progress far more often.
const MOVE_STALLS_AFTER: Millis = 60 * model::time::SECOND;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterStatus {
    pub master: Option<String>,
    /// An operator has chosen the master.
    pub is_forced: bool,
    /// The live ones.
    pub nodes: Vec<NodeStatus>,
    pub shards: Vec<ShardStatus>,
    /// In the order of their numbers.
    pub slots: Vec<SlotStatus>,
    pub moves: Vec<MoveStatus>,
    /// Why it is not healthy.
    pub problem: Option<String>,
    /// What needs an operator, though the cluster may be serving.
    pub warnings: Vec<String>,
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
    pub version: String,
    /// How many it owns.
    pub slots: usize,
    /// The readings that those slots take in a minute.
    pub load: u64,
    pub is_drained: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShardStatus {
    pub name: String,
    /// How many it stores, and how many of those an owner is serving.
    pub slots: usize,
    pub served: usize,
    /// Of its database on each member.
    pub bytes: Option<u64>,
    pub is_drained: bool,
    /// As the answering node sees them. One machine has none.
    pub members: Vec<ShardMember>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShardMember {
    pub address: String,
    pub rack: String,
    /// `primary`, `standby`, `unreplicated` or `down`.
    pub state: String,
    pub cause: Option<String>,
    /// An acknowledgement waits for it.
    pub is_synchronous: bool,
    /// What it has yet to sync, and how long its last sync took. Null unless it follows the primary.
    pub lag_bytes: Option<u64>,
    pub lag_ms: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SlotStatus {
    pub shard: String,
    pub owner: Option<String>,
    pub is_served: bool,
    /// Readings a minute.
    pub load: u64,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct MoveStatus {
    pub slot: usize,
    pub source: String,
    pub target: String,
    /// `copying`, `switching` or `deleting`.
    pub step: String,
    pub copied_bytes: u64,
    pub total_bytes: u64,
    /// Its balancer seems to have stopped.
    pub is_stalled: bool,
}

impl From<storage::ShardMember> for ShardMember {
    fn from(storage::ShardMember { address, state, following }: storage::ShardMember) -> Self {
        let (state, cause) = match state {
            MemberState::Primary => ("primary", None),
            MemberState::Standby => ("standby", None),
            MemberState::Unreplicated => ("unreplicated", None),
            MemberState::Down { cause } => ("down", Some(cause)),
        };
        Self {
            address: address.to_string(),
            rack: address.rack,
            state: state.into(),
            cause,
            is_synchronous: following.as_ref().is_some_and(|own| own.is_synchronous),
            lag_bytes: following.as_ref().map(|own| own.lag_bytes),
            lag_ms: following.map(|own| own.lag_ms),
        }
    }
}

impl ShardMember {
    /// Its state, in words.
    pub fn condition(&self) -> String {
        match (&*self.state, &self.cause) {
            ("standby", _) if self.is_synchronous => "synchronous standby".into(),
            ("standby", _) if self.lag_bytes.is_none() => "standby, not following".into(),
            (state, Some(cause)) => format!("{state}: {cause}"),
            (state, None) => state.into(),
        }
    }

    pub fn is_sound(&self) -> bool {
        self.state == "primary" || self.lag_bytes.is_some()
    }
}

impl From<&Move> for MoveStatus {
    fn from(found: &Move) -> Self {
        let Move { slot, source, target, step, copied_bytes, total_bytes, .. } = found.clone();
        let is_stalled = model::time::now() - found.updated_ms > MOVE_STALLS_AFTER;
        Self {
            slot,
            source,
            target,
            step: step.name().into(),
            copied_bytes,
            total_bytes,
            is_stalled,
        }
    }
}

async fn shard_status(shard: &Postgres, placement: &Placement, view: &View) -> ShardStatus {
    let slots = placement.slots_in(shard.name());
    ShardStatus {
        name: shard.name().into(),
        slots: slots.len(),
        served: (slots & view.served()).len(),
        bytes: timeout(SIZE_WITHIN, shard.bytes()).await.ok().and_then(Result::ok),
        is_drained: placement.is_drained(Drainable::Shard, shard.name()),
        members: shard.members().into_iter().map(Into::into).collect(),
    }
}

fn warnings(view: &View, shards: &[ShardStatus], moves: &[MoveStatus]) -> Vec<String> {
    let mut warnings = Vec::new();
    if view.zookeeper == Contact::Lost {
        warnings.push("this node cannot reach ZooKeeper, so no shard can fail over".into());
    }
    if view.zookeeper == Contact::Lost && !view.is_forced {
        warnings
            .push("the nodes are as they were last seen, and no dead one will be replaced".into());
    }
    for shard in shards {
        let sound = shard.members.iter().filter(|member| member.is_sound()).count();
        if sound < shard.members.len() {
            let (name, all) = (&shard.name, shard.members.len());
            warnings.push(format!("shard {name} has {sound} of its {all} members"));
        }
    }
    for found in moves.iter().filter(|found| found.is_stalled) {
        let slot = found.slot;
        warnings
            .push(format!("the move of slot {slot} has stalled; run `airshed cluster balance`"));
    }
    warnings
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

    pub fn is_clustered(&self) -> bool {
        self.cluster.is_some()
    }

    pub async fn cluster_status(&self, caller: &Caller) -> Result<ClusterStatus> {
        caller.require(Permission::Read)?;
        let view = self.ingest.view();
        let (placement, served) = (self.cluster.as_ref().map(|own| own.placement()), view.served());
        let node = |member: &cluster::Member| NodeStatus {
            id: member.id.clone(),
            roles: member.roles.clone(),
            rack: member.rack.clone(),
            http: member.url.rsplit("://").next().unwrap_or_default().into(),
            url: member.url.clone(),
            pid: member.pid,
            version: member.version.clone(),
            slots: view.assignment.slots_of(&member.id).len(),
            load: view.load_of(view.assignment.slots_of(&member.id)),
            is_drained: view.layout.drained.contains(&member.id),
        };
        let slot = |slot: usize| SlotStatus {
            shard: placement.as_ref().map_or("local", |own| &own.slots[slot].0).into(),
            owner: view.assignment.owners.get(slot).cloned(),
            is_served: served.contains(slot),
            load: view.load_of(Slots::from_iter([slot])),
        };
        let shards = match self.cluster.as_ref().zip(placement.as_ref()) {
            Some((cluster, placement)) => {
                let each = cluster.shards.iter().map(|shard| shard_status(shard, placement, &view));
                futures_util::future::join_all(each).await
            }
            None => vec![ShardStatus {
                name: "local".into(),
                slots: SLOTS,
                served: served.len(),
                bytes: None,
                is_drained: false,
                members: Vec::new(),
            }],
        };
        let moves = Vec::from_iter(placement.iter().flat_map(|own| &own.moves).map(Into::into));
        Ok(ClusterStatus {
            nodes: view.members.iter().map(node).collect(),
            slots: (0..SLOTS).map(slot).collect(),
            problem: self.health().err().map(|error| error.to_string()),
            warnings: warnings(&view, &shards, &moves),
            is_forced: view.is_forced,
            master: view.master,
            shards,
            moves,
        })
    }
}
