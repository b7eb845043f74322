//! While an operator has forced a master, the catalog stands in for ZooKeeper: each node answers a
//! roll call there, and the forced master writes the assignment there. The first master to be elected
//! ends that.

use std::time::{Duration, Instant};

use cluster::{Assignment, Contact, Master, View};
use storage::{Catalog, catalog::AuditEntry};
use tokio::time::sleep;

use super::Clustered;
use crate::{App, Phase, Result};

const CALL_EVERY: Duration = Duration::from_millis(500);

fn json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("it serializes")
}

/// The members that have answered, and the assignment.
pub(super) async fn roll_call(catalog: &Catalog, within: Duration) -> Result<View> {
    let (members, assignment) = catalog.roll_call(within).await?;
    let members = members.iter().filter_map(|member| serde_json::from_str(member).ok()).collect();
    let assignment = assignment.and_then(|text| serde_json::from_str::<Assignment>(&text).ok());
    Ok(View { members, assignment: assignment.unwrap_or_default(), ..View::default() })
}

impl App {
    pub(super) async fn follow_forced_master(self) {
        let cluster = self.cluster.as_ref().expect("only a node runs this");
        let (mut master, mut calling, mut unelected) =
            (Master::default(), Instant::now(), Instant::now());
        while *self.phase.borrow() != Phase::Stopping {
            sleep(CALL_EVERY).await;
            let forced = cluster.placement().forced_master.clone();
            if cluster.view.borrow().zookeeper != Contact::Elected {
                unelected = Instant::now();
            }
            let Some(forced) = forced else {
                View::change(&cluster.view, |view| view.is_forced = false);
                calling = Instant::now();
                continue;
            };
            // By then every live node has answered, or registered with ZooKeeper.
            let settled = cluster.session_timeout;
            if unelected.elapsed() > settled {
                let _tried_again_later = self.take_over_from(cluster, forced).await;
            } else if self
                .call_roll(cluster, forced, calling.elapsed() > settled, &mut master)
                .await
                .is_err()
            {
                calling = Instant::now();
            }
        }
    }

    async fn take_over_from(&self, cluster: &Clustered, forced: String) -> Result<()> {
        // Its own next assignment must come after the forced master's last.
        let called = roll_call(&self.catalog, cluster.session_timeout).await?;
        View::change(&cluster.view, |view| view.learn(&called.assignment));
        let id = self.ingest.own().borrow().id.clone();
        let entry = AuditEntry::new(&id, "was elected, and took over as master", forced);
        self.catalog.force_master(None, &entry).await?;
        self.refresh_copies().await
    }

    async fn call_roll(
        &self,
        cluster: &Clustered,
        forced: String,
        is_settled: bool,
        master: &mut Master,
    ) -> Result<()> {
        let own = self.ingest.own().borrow().clone();
        self.catalog.answer_roll_call(&own.id, &json(&own)).await?;
        if !is_settled {
            return Ok(());
        }
        let called = roll_call(&self.catalog, cluster.session_timeout).await?;
        let is_present = called.members.iter().any(|member| member.id == forced);
        View::change(&cluster.view, |view| {
            (view.is_forced, view.members) = (true, called.members);
            view.master = is_present.then(|| forced.clone());
            view.learn(&called.assignment);
        });
        let view = cluster.view.borrow().clone();
        let next = (own.id == forced).then(|| master.next(&view).unwrap_or(view.assignment));
        match next.filter(|next| *next != called.assignment) {
            Some(next) => Ok(self.catalog.assign_by_hand(&own.id, &json(&next)).await?),
            None => Ok(()),
        }
    }
}
