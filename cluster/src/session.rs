//! A node's part in ZooKeeper: it registers, stands for election, and as the master assigns.

use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;
use zookeeper_client::{AddWatchMode, Client, EventType, PersistentWatcher, WatchedEvent};

use crate::{
    Contact, Ensemble, Error, Master, Member, Role, View,
    tree::{BALLOT, EPHEMERAL, PERSISTENT, Tree, json},
};

const RETRY: Duration = Duration::from_millis(200);
/// Watches bring every change at once. This is for resignations, which are a matter of time, and
/// for the layout.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// In case a watch has been lost.
const READ_EVERY: Duration = Duration::from_secs(5);

pub struct Session {
    ensemble: Ensemble,
    own: watch::Receiver<Member>,
    view: watch::Sender<View>,
    master: Master,
    last_problem: String,
}

impl Session {
    /// `own` is kept up to date in ZooKeeper, and `view` from it.
    pub fn new(
        ensemble: Ensemble,
        own: watch::Receiver<Member>,
        view: watch::Sender<View>,
    ) -> Self {
        Self { ensemble, own, view, master: Master::default(), last_problem: String::new() }
    }

    /// Takes part until `leave`, through as many sessions as that takes.
    pub async fn run(mut self, leave: CancellationToken) {
        while !leave.is_cancelled() {
            match leave.run_until_cancelled(self.ensemble.connect()).await {
                Some(Ok(client)) => self.take_part(&client, &leave).await,
                Some(Err(error)) => self.report(error).await,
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
        View::change(&self.view, |view| view.zookeeper = Contact::Lost);
        if std::mem::replace(&mut self.last_problem, error.to_string()) != self.last_problem {
            tracing::warn!("ZooKeeper: {error}");
        }
        sleep(RETRY).await;
    }

    async fn follow(&mut self, client: &Client) -> Result<std::convert::Infallible, Error> {
        let root = self.ensemble.root();
        Tree::plant(client, &root).await?;
        let mut changes = client.watch(&root, AddWatchMode::PersistentRecursive).await?;
        loop {
            self.follow_connection(client, &root, &mut changes).await?;
            // zookeeper-client 0.11 leaves persistent watches behind when it changes servers. The old
            // one goes only after this, or it would take the new one with it.
            changes = client.watch(&root, AddWatchMode::PersistentRecursive).await?;
        }
    }

    /// Until the connection changes.
    async fn follow_connection(
        &mut self,
        client: &Client,
        root: &str,
        changes: &mut PersistentWatcher,
    ) -> Result<(), Error> {
        let (mut tree, mut read) = (Tree::read(client, root).await?, Instant::now());
        loop {
            let has_changed = self.look(client, root, &tree).await?;
            if !std::mem::take(&mut self.last_problem).is_empty() {
                tracing::info!("ZooKeeper: working again");
            }
            let mut event = tokio::select! {
                biased;
                event = changes.changed() => Some(event),
                Ok(()) = self.own.changed(), if !has_changed => None,
                () = sleep(LOOK_EVERY) => None,
            };
            let is_due = event.is_some() || has_changed || read.elapsed() > READ_EVERY;
            // One reading answers all the events that have come.
            while let Some(WatchedEvent { event_type, .. }) = event {
                if event_type == EventType::Session {
                    return Ok(());
                }
                event = changes.changed().now_or_never();
            }
            if is_due {
                (tree, read) = (Tree::read(client, root).await?, Instant::now());
            }
        }
    }

    /// Mends what is not as it should be. Returns whether it has changed the tree.
    async fn look(&mut self, client: &Client, root: &str, tree: &Tree) -> Result<bool, Error> {
        let (own, mut has_changed) = (self.own.borrow_and_update().clone(), false);
        match tree.nodes.iter().find(|node| node.value.id == own.id) {
            None => {
                client.create(&format!("{root}/nodes/{}", own.id), &json(&own), &EPHEMERAL).await?;
                return Ok(true);
            }
            Some(node) if !node.is_own => return Err(Error::IdInUse),
            Some(node) if node.value != own => {
                client.set_data(&node.path, &json(&own), None).await?;
                has_changed = true;
            }
            Some(_) => {}
        }
        if own.roles.contains(&Role::Master) && !tree.ballots.iter().any(|ballot| ballot.is_own) {
            client.create(&format!("{root}/election/{}-", own.id), &json(&own.id), &BALLOT).await?;
            has_changed = true;
        }

        let won = tree.ballots.first().filter(|ballot| ballot.is_own);
        let stored = tree.assignment.as_ref();
        View::change(&self.view, |view| {
            view.zookeeper = if won.is_some() { Contact::Elected } else { Contact::Present };
            if !view.is_forced {
                (view.master, view.members) = (tree.master(), tree.members());
                stored.inspect(|stored| view.learn(&stored.value));
            }
        });

        let view = self.view.borrow().clone();
        let Some(ballot) = won.filter(|_| !view.is_forced) else { return Ok(has_changed) };
        let next = self.master.next(&view).unwrap_or(view.assignment);
        if stored.is_none_or(|stored| stored.value != next) {
            let (path, mut write) =
                (format!("{root}/assignment"), client.new_check_writer(&ballot.path, None)?);
            match stored {
                Some(stored) => write.add_set_data(&path, &json(&next), Some(stored.version)),
                None => write.add_create(&path, &json(&next), &PERSISTENT),
            }?;
            write.commit().await.map_err(zookeeper_client::Error::from)?;
            has_changed = true;
        }
        Ok(has_changed)
    }
}
