//! Keeps this node's hold on each shard in step with the assignment.

mod committer;
pub mod feed;
mod sealer;
mod tenure;

use std::{
    sync::{Arc, RwLock},
    time::Duration,
};

use model::Slots;
use storage::{Postgres, Rules, Store};
pub use tenure::Tenure;
use tokio::time::{sleep, timeout};

use crate::{Error, Ingest, Result};

/// Times the failures in a row.
const RETRY: Duration = Duration::from_millis(50);
/// While a shard has no primary, the reason that callers are given is renewed this often.
const REPORT_EVERY: Duration = Duration::from_secs(1);

/// A shard, and this node's tenure of some of its slots or the reason why it has none.
#[derive(Debug)]
pub struct Post {
    store: Store,
    pub slots: Slots,
    tenure: RwLock<Result<Arc<Tenure>>>,
}

pub fn not_the_owner() -> Error {
    Error::Moving("their slots are moving to another node".into())
}

impl Post {
    pub fn new(store: Store, slots: Slots) -> Self {
        Self { store, slots, tenure: RwLock::new(Err(not_the_owner())) }
    }

    pub fn tenure(&self) -> Result<Arc<Tenure>> {
        self.tenure.read().unwrap().clone()
    }
}

impl Ingest {
    /// This node's tenure of all these slots, which are of one shard.
    pub(crate) fn tenure_of(&self, slots: Slots) -> Result<Arc<Tenure>> {
        let post =
            self.0.posts.iter().find(|post| post.slots.covers(slots)).ok_or_else(not_the_owner)?;
        Some(post.tenure()?)
            .filter(|tenure| tenure.shard.slots().covers(slots))
            .ok_or_else(not_the_owner)
    }

    fn announce(&self, post: &Post, tenure: Result<Arc<Tenure>>) {
        let open = tenure.as_ref().map_or(Slots::NONE, |tenure| tenure.shard.slots());
        *post.tenure.write().unwrap() = tenure;
        self.0.own.send_if_modified(|own| {
            let all = (own.open - post.slots) | open;
            std::mem::replace(&mut own.open, all) != all
        });
    }

    pub(crate) async fn open(
        &self,
        post: &Post,
        slots: Slots,
        term: i64,
    ) -> storage::Result<Arc<Tenure>> {
        let node = self.clone();
        let rules = Box::new(move || {
            let others = node.0.posts.iter().filter(|other| !other.slots.covers(slots));
            let series_elsewhere =
                others.filter_map(|other| Some(other.tenure().ok()?.shard.series_count())).sum();
            Rules { series_elsewhere, ..*node.0.rules.borrow() }
        });
        let tenure = Arc::new(Tenure::begin(&post.store, slots, term, rules).await?);
        self.announce(post, Ok(tenure.clone()));
        Ok(tenure)
    }

    /// Any change of the slots, and any doubt about the shard, ends the tenure and begins another.
    pub(crate) async fn keep(self, post: usize, mut tenure: Option<Arc<Tenure>>) {
        let (post, mut view, id) =
            (&self.0.posts[post], self.0.view.clone(), self.0.own.borrow().id.clone());
        let (mut last_failure, mut failures) = (String::new(), 0);
        let keep = async {
            loop {
                let assignment = view.borrow_and_update().assignment.clone();
                let wanted = assignment.slots_of(&id) & post.slots;
                if let Some(old) = tenure.take_if(|old| old.shard.slots() != wanted) {
                    self.announce(post, Err(not_the_owner()));
                    old.abandon();
                }
                let failure = match &tenure {
                    Some(held) => tokio::select! {
                        Ok(()) = view.changed() => continue,
                        error = held.shard.lost() => error,
                        () = held.ended.cancelled() => storage::Error::Fenced,
                    },
                    None if wanted.is_empty() => {
                        self.announce(post, Err(not_the_owner()));
                        let _ = view.changed().await;
                        continue;
                    }
                    None => match self.open(post, wanted, assignment.term).await {
                        Ok(new) => {
                            tracing::info!("serving {} slots of a shard", wanted.len());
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
                failures = if awaits_primary { 0 } else { (failures + 1).min(100) };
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

    /// Tells the master while a shard is out of reach, so that others can take its slots.
    pub(crate) async fn report_reach(self, shard: Postgres, slots: Slots) {
        let report = async {
            loop {
                shard.becomes(false).await;
                self.0.own.send_modify(|own| own.unreachable = own.unreachable | slots);
                shard.becomes(true).await;
                self.0.own.send_modify(|own| own.unreachable = own.unreachable - slots);
            }
        };
        self.0.stopping.run_until_cancelled(report).await;
    }
}
