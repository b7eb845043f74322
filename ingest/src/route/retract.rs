//! Has each slot's owner take out the readings of one source.

use std::{ops::Range, sync::Arc};

use model::{Millis, Slots, SourceId, StationId};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::Request;
use crate::{Ingest, Result, compute, owner::Tenure};

#[derive(Clone, Serialize, Deserialize)]
pub struct Retract {
    source: SourceId,
    period: Range<Millis>,
    after: Option<StationId>,
}

impl Request for Retract {
    const NAME: &str = "retract";
    type Reply = (u64, Option<StationId>);

    async fn run(self, _: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Self::Reply> {
        let Self { source, period, after } = self;
        let work =
            move || Handle::current().block_on(tenure.shard.retract(source, period, slots, after));
        Ok(compute(work).await??)
    }
}

impl Ingest {
    /// All of the source's readings must lie within `period` and `slots`. Returns how many there were.
    pub async fn retract(
        &self,
        source: SourceId,
        period: Range<Millis>,
        slots: Slots,
    ) -> Result<u64> {
        let (mut due, mut retracted) = (vec![(slots, None)], 0);
        while let Some((slots, after)) = due.pop() {
            let request = Retract { source, period: period.clone(), after };
            for (slots, (count, after)) in self.gather(slots, |_| request.clone()).await? {
                retracted += count;
                due.extend(after.map(|after| (slots, Some(after))));
            }
        }
        Ok(retracted)
    }
}
