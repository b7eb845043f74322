//! Asks every owner what has changed since a position.

use std::{ops::Range, sync::Arc};

use model::{Millis, Slots, StationId};
use query::Selection;
use serde::{Deserialize, Serialize};

use super::{
    Request,
    follow::{parse_position, position_of},
    read::slots_of,
};
use crate::{Ingest, Result, compute, owner::Tenure};

type Periods = Vec<(StationId, Range<Millis>)>;

#[derive(Serialize, Deserialize)]
pub struct Changed(Vec<StationId>, Vec<i64>);

impl Request for Changed {
    const NAME: &str = "changed";
    type Reply = (i64, Periods);

    async fn run(self, _: &Ingest, tenure: Arc<Tenure>, slots: Slots) -> Result<Self::Reply> {
        let shard = tenure.shard.clone();
        let found = compute(move || shard.changes(slots, &self.0, &self.1)).await?;
        tenure.shard.check_hold().await?;
        Ok(found)
    }
}

impl Ingest {
    /// The present position, and the periods of the selected stations that have changed since `after`.
    /// There are none if `after` is not a position that these stations have had.
    pub async fn changes(
        &self,
        selection: &Selection,
        after: &str,
    ) -> Result<(String, Option<Periods>)> {
        let (mut seen, mut periods, mut is_known) = (parse_position(after), Vec::new(), true);
        let request = |_| Changed(selection.stations.clone(), seen.into());
        let answers = self.gather(slots_of(selection), request).await?;
        for (slots, (sequence, found)) in answers {
            for slot in slots.iter() {
                is_known &= (0..=sequence).contains(&seen[slot]);
                seen[slot] = sequence;
            }
            periods.extend(found);
        }
        Ok((position_of(&seen), is_known.then_some(periods)))
    }
}
