//! What a cluster keeps in ZooKeeper, under `/airshed-CLUSTER` and readable only with its secret:
//!
//! - `nodes/ID`: an ephemeral [`Member`].
//! - `election/ID-SEQUENCE`: ephemeral. The lowest sequence is the master.
//! - `assignment`: written only together with a check that the writer's ballot still exists.
//! - `lock`: ephemeral. Held by the one command that may move slots between shards.

use std::time::Duration;

use serde::{Serialize, de::DeserializeOwned};
use zookeeper_client::{Acls, Client, CreateMode, CreateOptions};

use crate::{Assignment, Member};

pub const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::creator_all());
pub const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::creator_all());
pub const BALLOT: CreateOptions = CreateMode::EphemeralSequential.with_acls(Acls::creator_all());

#[derive(Debug, Clone)]
pub struct Ensemble {
    /// `HOST:PORT`
    pub servers: Vec<String>,
    pub cluster: String,
    pub password: String,
    /// A node that is silent for this long is struck off.
    pub session_timeout: Duration,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("its nodes belong to a cluster with this name and another secret")]
    WrongSecret,
    #[error("a node with this id is registered; unless it has just died, give this one another id")]
    IdInUse,
    #[error("the cluster's lock is held by {0}; wait for that to end, or stop it")]
    Locked(String),
    #[error("{0} is unreadable")]
    Unreadable(String),
    #[error(transparent)]
    ZooKeeper(zookeeper_client::Error),
}

impl From<zookeeper_client::Error> for Error {
    fn from(error: zookeeper_client::Error) -> Self {
        if error == zookeeper_client::Error::NoAuth {
            Self::WrongSecret
        } else {
            Self::ZooKeeper(error)
        }
    }
}

impl Ensemble {
    pub(crate) async fn connect(&self) -> Result<Client, Error> {
        let login = format!("airshed:{}", self.password);
        let connector = Client::connector()
            .with_session_timeout(self.session_timeout)
            .with_auth("digest", login.as_bytes());
        Ok(connector.connect(&self.servers.join(",")).await?)
    }

    pub(crate) fn root(&self) -> String {
        format!("/airshed-{}", self.cluster)
    }
}

/// One of ZooKeeper's nodes.
pub struct Found<T> {
    pub path: String,
    pub value: T,
    pub version: i32,
    pub is_own: bool,
}

pub struct Tree {
    /// In the order of their ids.
    pub nodes: Vec<Found<Member>>,
    /// The master's comes first.
    pub ballots: Vec<Found<String>>,
    pub assignment: Option<Found<Assignment>>,
}

pub fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it serializes")
}

pub async fn get<T: DeserializeOwned>(
    client: &Client,
    path: String,
) -> Result<Option<Found<T>>, Error> {
    let (bytes, stat) = match client.get_data(&path).await {
        Err(zookeeper_client::Error::NoNode) => return Ok(None),
        found => found?,
    };
    let value = serde_json::from_slice(&bytes).map_err(|_| Error::Unreadable(path.clone()))?;
    let is_own = stat.ephemeral_owner == client.session_id().0;
    Ok(Some(Found { path, value, version: stat.version, is_own }))
}

async fn children<T: DeserializeOwned>(
    client: &Client,
    parent: &str,
) -> Result<Vec<Found<T>>, Error> {
    let names = client.list_children(parent).await?;
    let found = names.iter().map(|child| get(client, format!("{parent}/{child}")));
    Ok(futures_util::future::try_join_all(found).await?.into_iter().flatten().collect())
}

impl Tree {
    pub async fn plant(client: &Client, root: &str) -> Result<(), Error> {
        for folder in ["nodes", "election"] {
            client.mkdir(&format!("{root}/{folder}"), &PERSISTENT).await?;
        }
        Ok(())
    }

    pub async fn read(client: &Client, root: &str) -> Result<Self, Error> {
        let mut nodes: Vec<Found<Member>> = children(client, &format!("{root}/nodes")).await?;
        let mut ballots: Vec<Found<String>> = children(client, &format!("{root}/election")).await?;
        nodes.sort_by(|a, b| a.value.id.cmp(&b.value.id));
        ballots.sort_by(|a, b| a.path.rsplit('-').next().cmp(&b.path.rsplit('-').next()));
        Ok(Self { nodes, ballots, assignment: get(client, format!("{root}/assignment")).await? })
    }

    pub fn master(&self) -> Option<String> {
        self.ballots.first().map(|ballot| ballot.value.clone())
    }

    pub fn members(&self) -> Vec<Member> {
        self.nodes.iter().map(|node| node.value.clone()).collect()
    }
}
