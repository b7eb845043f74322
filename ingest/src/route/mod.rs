//! Gets each part of a request to the owner of its slots.

mod changes;
mod follow;
mod peers;
mod questions;
mod read;
mod retract;
mod wire;
mod write;

use std::{sync::Arc, time::Duration};

use cluster::View;
pub use follow::{Follower, Update};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use model::Slots;
pub use peers::{CALL_PATH, PeerSettings, Peers};
pub use questions::{Aggregates, Latest, Periods, Question, Readings};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout};
pub use write::{Outgoing, Written};

use crate::{
    Error, Ingest, Result,
    owner::{Tenure, not_the_owner},
};

/// What an owner can be asked. Asking twice must be harmless.
pub trait Request: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names it between nodes.
    const NAME: &str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;

    fn run(
        self,
        node: &Ingest,
        tenure: Arc<Tenure>,
        slots: Slots,
    ) -> impl Future<Output = Result<Self::Reply>> + Send;
}

/// Slots with one shard and one owner.
#[derive(Debug, Clone)]
struct Group {
    slots: Slots,
    /// Its id and address, if it is alive.
    owner: Option<(String, String)>,
}

impl Group {
    fn holds_in(&self, view: &View) -> bool {
        self.owner.as_ref().is_some_and(|(id, _)| {
            view.members.iter().any(|member| member.id == *id)
                && view.assignment.slots_of(id).covers(self.slots)
        })
    }
}

impl Ingest {
    fn groups(&self, wanted: Slots) -> Vec<Group> {
        let (view, mut groups, mut left) = (self.0.view.borrow(), Vec::new(), wanted);
        for member in &view.members {
            let owned = view.assignment.slots_of(&member.id) & wanted;
            // A slot that a move has closed must not hold up the others.
            let parts = [owned & member.open, owned - member.open];
            let by_shard =
                view.layout.shards.iter().flat_map(|&shard| parts.map(|part| part & shard));
            for slots in by_shard.filter(|slots| !slots.is_empty()) {
                groups.push(Group { slots, owner: Some((member.id.clone(), member.url.clone())) });
                left = left - slots;
            }
        }
        groups.extend((!left.is_empty()).then_some(Group { slots: left, owner: None }));
        groups
    }

    /// Gives up as soon as the slots have another owner, since this one may never answer.
    async fn call<R: Request>(&self, group: &Group, request: R) -> Result<R::Reply> {
        let (id, url) = group
            .owner
            .as_ref()
            .ok_or_else(|| Error::Moving("no live node owns their slots".into()))?;
        let is_own = *id == self.0.own.borrow().id;
        let answer = async {
            match self.0.peers.as_ref().filter(|_| !is_own) {
                Some(peers) => peers.call(id, url, group.slots, request).await,
                None => request.run(self, self.tenure_of(group.slots)?, group.slots).await,
            }
        };
        let mut view = self.0.view.clone();
        tokio::select! {
            answer = answer => answer,
            true = async { view.wait_for(|view| !group.holds_in(view)).await.is_ok() } => Err(not_the_owner()),
        }
    }

    /// Like `call`, but slots that are moving come back only when trying again may be of use.
    async fn call_paced<R: Request>(
        &self,
        group: &Group,
        request: R,
        pause: Duration,
    ) -> Result<R::Reply> {
        let mut view = self.0.view.clone();
        view.mark_unchanged();
        let answer = self.call(group, request).await;
        if let Err(Error::Moving(_)) = answer {
            let _ = timeout(pause, view.changed()).await;
        }
        answer
    }

    /// Asks all the owners of `wanted` at once. For as long as `patience` lasts, what was meant for
    /// an owner that has gone is sent to the next. No answer is awaited past `limit`.
    async fn scatter<R: Request>(
        &self,
        wanted: Slots,
        patience: Duration,
        limit: Option<Duration>,
        make: impl Fn(Slots) -> R + Sync,
    ) -> Vec<(Slots, Result<R::Reply>)> {
        let (began, mut answers, mut due) = (Instant::now(), Vec::new(), wanted);
        let mut calls = FuturesUnordered::<BoxFuture<_>>::new();
        loop {
            for group in self.groups(std::mem::take(&mut due)) {
                let (request, pause) = (
                    make(group.slots),
                    (began.elapsed() / 2 + Duration::from_millis(20)).min(patience / 16),
                );
                let left =
                    limit.map_or(Duration::MAX, |limit| limit.saturating_sub(began.elapsed()));
                calls.push(
                    async move {
                        let too_slow =
                            |_| Err(Error::Unavailable("their node is slow to answer".into()));
                        (
                            group.slots,
                            timeout(left, self.call_paced(&group, request, pause))
                                .await
                                .unwrap_or_else(too_slow),
                        )
                    }
                    .boxed(),
                );
            }
            match calls.next().await {
                Some((slots, Err(Error::Moving(_))))
                    if began.elapsed() < patience && !self.0.has_left.is_cancelled() =>
                {
                    due = slots
                }
                Some(answer) => answers.push(answer),
                None => return answers,
            }
        }
    }

    /// Like `scatter`, but a part is never passed off as the whole.
    async fn gather<R: Request>(
        &self,
        wanted: Slots,
        make: impl Fn(Slots) -> R + Sync,
    ) -> Result<Vec<(Slots, R::Reply)>> {
        let answers = self.scatter(wanted, self.patience(), None, make).await;
        let missing: usize = answers
            .iter()
            .filter(|(_, answer)| answer.is_err())
            .map(|(slots, _)| slots.len())
            .sum();
        let whole = answers.into_iter().map(|(slots, answer)| Ok((slots, answer?)));
        whole.collect::<Result<_>>().map_err(|error| match error {
            Error::Moving(cause) | Error::Unavailable(cause) => Error::Unavailable(format!(
                "the stations of {missing} of the {} slots asked for cannot be read now: {cause}; \
                 try again, or ask for other stations",
                wanted.len()
            )),
            other => other,
        })
    }
}
