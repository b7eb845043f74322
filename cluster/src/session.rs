//! A node's part in ZooKeeper. Under `/airshed-CLUSTER`, readable only with the cluster's secret:
//!
//! - `nodes/ID`: an ephemeral [`Member`].
//! - `election/ID-SEQUENCE`: ephemeral. The lowest sequence is the master.
//! - `assignment`: written only together with a check that the writer's ballot still exists.

use std::{collections::HashMap, time::Duration};

use model::Slots;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use zookeeper_client::{Acls, AddWatchMode, Client, CreateMode, CreateOptions};

use crate::{Assignment, Member, Role, View, master::Master};

const RETRY: Duration = Duration::from_millis(200);
/// Watches bring every change at once. This is for resignations, which are a matter of time.
const LOOK_EVERY: Duration = Duration::from_secs(1);
const PERSISTENT: CreateOptions = CreateMode::Persistent.with_acls(Acls::creator_all());
const EPHEMERAL: CreateOptions = CreateMode::Ephemeral.with_acls(Acls::creator_all());
const BALLOT: CreateOptions = CreateMode::EphemeralSequential.with_acls(Acls::creator_all());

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
enum Error {
    #[error("its nodes belong to a cluster with this name and another secret")]
    WrongSecret,
    #[error("a node with this id is registered; unless it has just died, give this one another id")]
    IdInUse,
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

pub struct Session {
    ensemble: Ensemble,
    own: watch::Receiver<Member>,
    view: watch::Sender<View>,
    master: Master,
    last_problem: String,
}

/// One of ZooKeeper's nodes.
struct Found<T> {
    path: String,
    value: T,
    version: i32,
    is_own: bool,
}

fn json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it serializes")
}

async fn get<T: DeserializeOwned>(
    client: &Client,
    path: String,
) -> Result<Option<Found<T>>, Error> {
    let (bytes, stat) = match client.get_data(&path).await {
        Err(zookeeper_client::Error::NoNode) => return Ok(None),
        found => found?,
    };
    let value = serde_json::from_slice(&bytes).map_err(|_| Error::Unreadable(path.clone()))?;
    Ok(Some(Found {
        path,
        value,
        version: stat.version,
        is_own: stat.ephemeral_owner == client.session_id().0,
    }))
}

async fn children<T: DeserializeOwned>(
    client: &Client,
    parent: &str,
) -> Result<Vec<Found<T>>, Error> {
    let mut found = Vec::new();
    for child in client.list_children(parent).await? {
        found.extend(get(client, format!("{parent}/{child}")).await?);
    }
    Ok(found)
}

impl Session {
    /// `own` is kept up to date in ZooKeeper, and `view` from it. `shards` hold each shard's slots.
    pub fn new(
        ensemble: Ensemble,
        own: watch::Receiver<Member>,
        view: watch::Sender<View>,
        shards: Vec<Slots>,
    ) -> Self {
        Self { ensemble, own, view, master: Master::new(shards), last_problem: String::new() }
    }

    /// Takes part until `leave`, through as many sessions as that takes.
    pub async fn run(mut self, leave: CancellationToken) {
        while !leave.is_cancelled() {
            let Ensemble { servers, password, session_timeout, .. } = &self.ensemble;
            let (login, servers) = (format!("airshed:{password}"), servers.join(","));
            let connector = Client::connector()
                .with_session_timeout(*session_timeout)
                .with_auth("digest", login.as_bytes());
            match leave.run_until_cancelled(connector.connect(&servers)).await {
                Some(Ok(client)) => self.take_part(&client, &leave).await,
                Some(Err(error)) => self.report(error.into()).await,
                None => {}
            }
        }
    }

    async fn take_part(&mut self, client: &Client, leave: &CancellationToken) {
        while !client.state().is_terminated()
            && let Some(Err(error)) = leave.run_until_cancelled(self.follow(client)).await
        {
            self.report(error).await;
        }
        // So that the others need not wait for the session to time out.
        let _ = timeout(LOOK_EVERY, async {
            for path in client.list_ephemerals("/").await? {
                client.delete(&path, None).await?;
            }
            Ok::<_, Error>(())
        })
        .await;
    }

    async fn report(&mut self, error: Error) {
        if std::mem::replace(&mut self.last_problem, error.to_string()) != self.last_problem {
            tracing::warn!("ZooKeeper: {error}");
        }
        sleep(RETRY).await;
    }

    async fn follow(&mut self, client: &Client) -> Result<std::convert::Infallible, Error> {
        let root = format!("/airshed-{}", self.ensemble.cluster);
        for folder in ["nodes", "election"] {
            client.mkdir(&format!("{root}/{folder}"), &PERSISTENT).await?;
        }
        let mut changes = client.watch(&root, AddWatchMode::PersistentRecursive).await?;
        loop {
            self.look(client, &root).await?;
            if !std::mem::take(&mut self.last_problem).is_empty() {
                tracing::info!("ZooKeeper: working again");
            }
            tokio::select! {
                event = changes.changed() => if event.session_state.is_terminated() {
                    return Err(zookeeper_client::Error::SessionExpired.into());
                },
                Ok(()) = self.own.changed() => {}
                () = sleep(LOOK_EVERY) => {}
            }
        }
    }

    /// Reads everything, and mends what is not as it should be. Each change brings another look.
    async fn look(&mut self, client: &Client, root: &str) -> Result<(), Error> {
        let own = self.own.borrow_and_update().clone();
        let nodes: Vec<Found<Member>> = children(client, &format!("{root}/nodes")).await?;
        let mut ballots: Vec<Found<String>> = children(client, &format!("{root}/election")).await?;
        let assigned: Option<Found<Assignment>> = get(client, format!("{root}/assignment")).await?;
        match nodes.iter().find(|node| node.value.id == own.id) {
            None => {
                return Ok(client
                    .create(&format!("{root}/nodes/{}", own.id), &json(&own), &EPHEMERAL)
                    .await
                    .map(drop)?);
            }
            Some(node) if !node.is_own => return Err(Error::IdInUse),
            Some(node) if node.value != own => {
                _ = client.set_data(&node.path, &json(&own), None).await?
            }
            Some(_) => {}
        }
        if own.roles.contains(&Role::Master) && !ballots.iter().any(|ballot| ballot.is_own) {
            client.create(&format!("{root}/election/{}-", own.id), &json(&own.id), &BALLOT).await?;
        }
        ballots.sort_by(|a, b| a.path.rsplit('-').next().cmp(&b.path.rsplit('-').next()));

        let (version, stored) = assigned.map(|found| (found.version, found.value)).unzip();
        let known = self.view.borrow().assignment.clone();
        let mut members = Vec::from_iter(nodes.into_iter().map(|node| node.value));
        members.sort_by(|a, b| a.id.cmp(&b.id));
        let assignment = stored.clone().filter(|stored| stored.term >= known.term).unwrap_or(known);
        let view = View {
            master: ballots.first().map(|ballot| ballot.value.clone()),
            members,
            assignment,
        };
        self.publish(&view);

        let Some(ballot) = ballots.first().filter(|ballot| ballot.is_own) else { return Ok(()) };
        let next = self.master.next(&view).unwrap_or(view.assignment);
        if stored.as_ref() != Some(&next) {
            let (path, mut write) =
                (format!("{root}/assignment"), client.new_check_writer(&ballot.path, None)?);
            match version {
                Some(version) => write.add_set_data(&path, &json(&next), Some(version)),
                None => write.add_create(&path, &json(&next), &PERSISTENT),
            }?;
            write.commit().await.map_err(zookeeper_client::Error::from)?;
        }
        Ok(())
    }

    fn publish(&self, view: &View) {
        let summary = |view: &View| {
            let slots =
                |member: &Member| (member.id.clone(), view.assignment.slots_of(&member.id).len());
            (view.master.clone(), HashMap::<_, _>::from_iter(view.members.iter().map(slots)))
        };
        self.view.send_if_modified(|old| {
            if summary(old) != summary(view) {
                let slots = view.members.iter().map(|member| {
                    format!("{} ({})", member.id, view.assignment.slots_of(&member.id).len())
                });
                let master = view.master.as_deref().unwrap_or("none");
                tracing::info!(
                    "master: {master}; nodes and their slots: {}",
                    Vec::from_iter(slots).join(", ")
                );
            }
            std::mem::replace(old, view.clone()) != *view
        });
    }
}
