//! The server's reply to a gateway's batch. The batch itself is [`Packed`](crate::Packed) readings
//! in an [`envelope`](crate::envelope).

use serde::{Deserialize, Serialize};

use crate::StationId;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    /// How many the batch held.
    pub readings: usize,
    /// Every reading of a station that is not listed is on the server's disk.
    pub exceptions: Vec<StationOutcome>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StationOutcome {
    pub station: StationId,
    pub outcome: Outcome,
    /// The first cause.
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// Some readings were refused, and the server keeps them with the cause. The rest are stored.
    Refused,
    /// The gateway must keep the station's readings and send them again.
    TryLater,
}
