use std::time::Duration;

use cluster::{Ensemble, Member};
use model::quoted;
use sha2::{Digest, Sha256};
use storage::{MemberAddress, Postgres, PostgresSettings, catalog::Placement};

use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct ClusterSettings {
    pub own: Member,
    /// `HOST:PORT`
    pub zookeeper: Vec<String>,
    pub session_timeout: Duration,
    /// The same on every node.
    pub secret: String,
    pub postgres: PostgresSettings,
    /// Each one's name and members. The first holds the catalog.
    pub shards: Vec<(String, Vec<MemberAddress>)>,
}

impl ClusterSettings {
    /// One secret for each use, so that overhearing one gives away no other.
    pub(super) fn secret_for(&self, purpose: &str) -> String {
        let digest = Sha256::digest(format!("{purpose}\0{}", self.secret));
        digest.iter().map(|byte| format!("{byte:02x}")).collect()
    }

    pub(super) fn ensemble(&self) -> Ensemble {
        Ensemble {
            servers: self.zookeeper.clone(),
            cluster: self.postgres.cluster.clone(),
            password: self.secret_for("zookeeper"),
            session_timeout: self.session_timeout,
        }
    }

    pub fn watch_shards(&self) -> Vec<Postgres> {
        let watch = |(at, (name, members)): (usize, &(String, Vec<MemberAddress>))| {
            Postgres::watch(name, members.clone(), self.postgres.clone(), at == 0)
        };
        self.shards.iter().enumerate().map(watch).collect()
    }

    pub(super) fn shard_names(&self) -> Vec<&str> {
        self.shards.iter().map(|shard| shard.0.as_str()).collect()
    }

    pub(super) fn check_lists_all(&self, placement: &Placement) -> Result<()> {
        let mut used = placement.slots.iter().map(|slot| slot.0.as_str());
        used.find(|name| !self.shard_names().contains(name)).map_or(Ok(()), |missing| {
            let missing = quoted(missing);
            Err(Error::Invalid(format!(
                "the shard {missing} holds readings; list it as a [[shard]]"
            )))
        })
    }
}
