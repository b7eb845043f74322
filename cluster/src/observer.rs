//! An operator's command looks at the cluster without being part of it.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use zookeeper_client::Client;

use crate::{
    Ensemble, Error, View,
    tree::{EPHEMERAL, Tree, get, json},
};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub struct Observer {
    client: Client,
    ensemble: Ensemble,
}

impl Observer {
    pub async fn connect(ensemble: &Ensemble) -> Result<Self, Error> {
        let client = ensemble.connect().await?;
        Tree::plant(&client, &ensemble.root()).await?;
        Ok(Self { client, ensemble: ensemble.clone() })
    }

    /// It has no layout.
    pub async fn view(&self) -> Result<View, Error> {
        let tree = Tree::read(&self.client, &self.ensemble.root()).await?;
        let (master, members) = (tree.master(), tree.members());
        let assignment = tree.assignment.map(|found| found.value).unwrap_or_default();
        Ok(View { master, members, assignment, ..View::default() })
    }

    /// Waits for as long as the lock of a holder that was killed can outlast it.
    pub async fn lock(&self, holder: &str) -> Result<(), Error> {
        let (path, began) = (self.lock_path(), Instant::now());
        loop {
            match self.client.create(&path, &json(&holder), &EPHEMERAL).await {
                Err(zookeeper_client::Error::NodeExists) => {}
                outcome => return Ok(outcome.map(drop)?),
            }
            if began.elapsed() > 2 * self.ensemble.session_timeout
                && let Some(held) = get(&self.client, path.clone()).await?
            {
                return Err(Error::Locked(held.value));
            }
            sleep(LOOK_EVERY).await;
        }
    }

    pub async fn unlock(&self) {
        // If this fails, the lock goes with the session.
        let _ = self.client.delete(&self.lock_path(), None).await;
    }

    /// Returns once another may have the lock.
    pub async fn lost(&self) {
        while !self.client.state().is_terminated() {
            sleep(LOOK_EVERY).await;
        }
    }

    fn lock_path(&self) -> String {
        format!("{}/lock", self.ensemble.root())
    }
}
