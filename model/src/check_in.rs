//! How a server runs a gateway that it cannot call: the gateway checks in with a [`Heartbeat`], and
//! the server holds the request until it has [`Orders`]. Both are JSON. Times are the server's.

use serde::{Deserialize, Serialize};

use crate::{Millis, Quantity, StationId, Unit};

/// Of a command's output. Its start makes way for its end.
pub const MAX_OUTPUT_BYTES: usize = 32 << 10;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckIn {
    pub heartbeat: Heartbeat,
    /// Those that the server may not know yet.
    pub gaps: Vec<Gap>,
    pub commands: Vec<Progress>,
    /// Sent until the server has them, and again when they change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sensors: Option<Vec<Sensor>>,
    /// How long the server may hold the request.
    pub wait_ms: u32,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub version: String,
    /// Changes when the machine starts.
    pub boot: String,
    /// Changes when the gateway's process starts.
    pub run: u32,
    pub uptime_seconds: i64,
    /// What the server has not yet acknowledged.
    pub spool_bytes: u64,
    /// Set while the spool cannot be written, or read.
    pub disk_problem: Option<String>,
    /// How far the machine's clock is ahead of the server's.
    pub clock_offset_ms: Option<Millis>,
    /// The bodies of this run's requests.
    pub bytes_sent: u64,
    pub sources: Vec<SourceHealth>,
    /// The sirens that are on.
    pub sirens: Vec<String>,
    /// The published configuration in use, if it is not the gateway's own file.
    pub running: Option<i64>,
    /// What became of the last one that it was given.
    pub tried: Option<Tried>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourceHealth {
    pub name: String,
    /// Set for one device among several on the source.
    pub device: Option<String>,
    /// It gives no readings now, and has said why.
    pub is_failing: bool,
    pub errors: u64,
    pub last_error: Option<String>,
}

/// What a profile says of how finely a sensor measures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sensor {
    pub station: StationId,
    pub quantity: Quantity,
    pub unit: Unit,
    pub resolution: Option<f64>,
    pub detection_limit: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tried {
    pub id: i64,
    pub state: Trial,
    pub detail: String,
}

/// Stored by position in a gateway's folder: only append.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trial {
    /// The gateway has not fetched it.
    Waiting,
    OnTrial,
    Applied,
    Rejected,
    RolledBack,
}

/// Readings that a gateway had to drop. It grows under one id for as long as its cause lasts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gap {
    pub id: u32,
    pub cause: GapCause,
    pub first: Millis,
    pub last: Millis,
    pub readings: u64,
}

/// Stored by position in a gateway's folder: only append.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GapCause {
    SpoolFull,
    DiskFull,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub id: i64,
    pub state: CommandState,
    pub output: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CommandState {
    Waiting,
    Running,
    Done,
    Failed,
}

impl CommandState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Failed)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Orders {
    /// The server's clock as it replied.
    pub time: Millis,
    /// How long it held the request.
    pub held_ms: Millis,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Published>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<Command>,
    /// The addresses of a cluster's ingest nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Published {
    pub id: i64,
    /// TOML. If it is blank, the gateway goes back to its own file.
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub id: i64,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Action {
    Restart {
        source: String,
    },
    /// `options` are those of the command `probe`.
    Probe {
        port: String,
        #[serde(default)]
        options: String,
    },
    Logs,
    /// Turns the sirens off until a reading is over its threshold again.
    ResetSirens,
}

/// What a gateway sends with its one-time code. It makes its own token, so that a lost reply does
/// not lock it out.
#[derive(Debug, Serialize, Deserialize)]
pub struct Enrolment {
    pub token: String,
}
