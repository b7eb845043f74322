//! Has each slot's owner take out readings that were filed by mistake, or are too old.

use std::{ops::Range, sync::Arc};

use model::{Millis, Slots, StationId};
use serde::{Deserialize, Serialize};
use storage::Retraction;
use tokio::runtime::Handle;

use super::Request;
use crate::{Ingest, Result, compute, owner::Tenure};

#[derive(Clone, Serialize, Deserialize)]
pub struct Retract {
    what: Retraction,
    period: Range<Millis>,
    after: Option<StationId>,
}

impl Request for Retract {
    const NAME: &str = "retract";
    type Reply = (u64, Option<StationId>);

    async fn run(self, _: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Self::Reply> {
        let Self { what, period, after } = self;
        let work = move || {
            let done = Handle::current().block_on(tenure.shard.retract(
                &what,
                period.clone(),
                slots,
                after,
            ));
            // Alarms outlive the readings that are too old to keep.
            if !matches!(done, Ok((_, Some(_)))) && !matches!(what, Retraction::Before(_)) {
                tenure.watcher.reconsider(slots, period);
            }
            done
        };
        Ok(compute(work).await??)
    }
}

impl Ingest {
    /// All of the readings must lie within `period` and `slots`. Returns how many there were.
    pub async fn retract(
        &self,
        what: Retraction,
        period: Range<Millis>,
        slots: Slots,
    ) -> Result<u64> {
        let (mut due, mut retracted) = (vec![(slots, None)], 0);
        while let Some((slots, after)) = due.pop() {
            let request = Retract { what: what.clone(), period: period.clone(), after };
            for (slots, (count, after)) in self.gather(slots, |_| request.clone()).await? {
                retracted += count;
                due.extend(after.map(|after| (slots, Some(after))));
            }
        }
        Ok(retracted)
    }
}
