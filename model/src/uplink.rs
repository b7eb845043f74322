//! The server's reply to a gateway's batch. The batch itself is a list of
//! [`Reading`](crate::Reading)s in an [`envelope`](crate::envelope).

use serde::{Deserialize, Serialize};

use crate::StationId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// One entry for each station in the batch.
    pub stations: Vec<StationOutcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StationOutcome {
    pub station: StationId,
    pub outcome: Outcome,
    /// The first cause, unless everything was stored.
    pub message: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Every reading is on the server's disk.
    Stored,
    /// Some readings were refused, and the server keeps them with the cause. The rest are stored.
    Refused,
    /// The gateway must keep the station's readings and send them again.
    TryLater,
}
