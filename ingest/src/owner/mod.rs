//! Keeps this node's hold on each shard in step with the assignment.

mod committer;
pub mod feed;
mod report;
mod sealer;
mod tenure;
mod watch;

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use cluster::View;
use model::Slots;
pub use report::Meter;
use storage::{Rules, Store};
pub use tenure::Tenure;
use tokio::time::{sleep, timeout};

use crate::{Error, Ingest, Result};

/// Times the failures in a row.
const RETRY: Duration = Duration::from_millis(50);
/// While a shard has no primary, the reason that callers are given is renewed this often.
const REPORT_EVERY: Duration = Duration::from_secs(1);
/// While a move has closed some of its slots, an owner looks this often for their return.
const RECLAIM_EVERY: Duration = Duration::from_millis(100);

/// A shard, and this node's tenure of some of its slots or the reason why it has none.
#[derive(Debug)]
pub struct Post {
    store: Store,
    tenure: RwLock<Result<Arc<Tenure>>>,
}

pub fn not_the_owner() -> Error {
    Error::Moving("their slots are moving to another node".into())
}

impl Post {
    pub fn new(store: Store) -> Self {
        Self { store, tenure: RwLock::new(Err(not_the_owner())) }
    }

    pub fn tenure(&self) -> Result<Arc<Tenure>> {
        self.tenure.read().unwrap().clone()
    }
}

impl Ingest {
    /// This node's tenure of all these slots, which are of one shard.
    pub(crate) fn tenure_of(&self, slots: Slots) -> Result<Arc<Tenure>> {
        let post = self.0.view.borrow().layout.shards.iter().position(|own| own.covers(slots));
        Some(self.0.posts[post.ok_or_else(not_the_owner)?].tenure()?)
            .filter(|tenure| tenure.shard.slots().covers(slots))
            .ok_or_else(not_the_owner)
    }

    fn announce(&self, post: &Post, tenure: Result<Arc<Tenure>>) {
        *post.tenure.write().unwrap() = tenure;
        self.0.own.send_if_modified(|own| {
            let tenures = self.0.posts.iter().filter_map(|post| post.tenure().ok());
            let open = tenures.fold(Slots::NONE, |open, tenure| open | tenure.shard.slots());
            std::mem::replace(&mut own.open, open) != open
        });
    }

    pub(crate) async fn open(
        &self,
        number: usize,
        slots: Slots,
        term: i64,
    ) -> storage::Result<Arc<Tenure>> {
        let (node, post) = (self.clone(), &self.0.posts[number]);
        let rules = Box::new(move || {
            let others = (0..node.0.posts.len()).filter(|&other| other != number);
            let others = others.map(|other| &node.0.posts[other]);
            let series_elsewhere =
                others.filter_map(|other| Some(other.tenure().ok()?.shard.series_count())).sum();
            Rules { series_elsewhere, ..*node.0.rules.borrow() }
        });
        let (rulebook, overlays) = (self.0.rulebook.subscribe(), self.0.overlays.subscribe());
        let site = watch::Surroundings { catalog: self.0.catalog.clone(), rulebook, overlays };
        let tenure = Arc::new(Tenure::begin(&post.store, slots, term, rules, site).await?);
        self.announce(post, Ok(tenure.clone()));
        Ok(tenure)
    }

    /// Any change of the slots, and any doubt about the shard, ends the tenure and begins another.
    pub(crate) async fn keep(self, number: usize, mut tenure: Option<Arc<Tenure>>) {
        let (post, mut view, id) =
            (&self.0.posts[number], self.0.view.clone(), self.0.own.borrow().id.clone());
        let (mut last_failure, mut failures, mut asked) = (String::new(), 0, Slots::ALL);
        let keep = async {
            loop {
                let (wanted, term) = {
                    let View { assignment, layout, .. } = &*view.borrow_and_update();
                    (assignment.slots_of(&id) & layout.shards[number], assignment.term)
                };
                // It may have got fewer than it asked for, since a move had closed some.
                let is_outdated =
                    |old: &mut Arc<Tenure>| wanted != asked && wanted != old.shard.slots();
                if let Some(old) = tenure.take_if(is_outdated) {
                    self.announce(post, Err(not_the_owner()));
                    old.abandon();
                }
                let failure = match &tenure {
                    Some(held) => tokio::select! {
                        Ok(()) = view.changed() => continue,
                        error = held.shard.lost() => error,
                        () = held.ended.cancelled() => storage::Error::Fenced,
                        () = returns(held, wanted - held.shard.slots()) => storage::Error::Away,
                    },
                    None if wanted.is_empty() => {
                        self.announce(post, Err(not_the_owner()));
                        let _ = view.changed().await;
                        continue;
                    }
                    None => match self.open(number, wanted, term).await {
                        Ok(new) => {
                            tracing::info!("serving {} slots of a shard", new.shard.slots().len());
                            asked = wanted;
                            (tenure, last_failure, failures) = (Some(new), String::new(), 0);
                            continue;
                        }
                        Err(error) => error,
                    },
                };
                if std::mem::replace(&mut last_failure, failure.to_string()) != last_failure {
                    tracing::warn!("cannot serve {} slots: {failure}", wanted.len());
                }
                let awaits_primary = matches!(failure, storage::Error::NoPrimary { .. });
                failures = if awaits_primary { 0 } else { (failures + 1).min(20) };
                self.announce(post, Err(failure.into()));
                tenure.take().inspect(|old| old.abandon());
                let pause = async {
                    match &post.store {
                        Store::Postgres(shard) if awaits_primary => {
                            _ = timeout(REPORT_EVERY, shard.becomes(true)).await
                        }
                        _ => sleep(RETRY * failures).await,
                    }
                };
                tokio::select! { Ok(()) = view.changed() => {}, () = pause => {} }
            }
        };
        self.0.stopping.run_until_cancelled::<_>(keep).await;
        self.announce(post, Err(Error::Moving("the server is stopping".into())));
        if let Some(tenure) = tenure {
            tenure.finish().await;
        }
    }
}

/// Waits until any of the slots can be claimed.
async fn returns(tenure: &Tenure, missing: Slots) {
    if missing.is_empty() {
        std::future::pending().await
    }
    while !tenure.shard.could_claim(missing).await.unwrap_or(false) {
        sleep(RECLAIM_EVERY).await;
    }
}
