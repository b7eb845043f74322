use serde::{Deserialize, Serialize};

/// What the instrument said about a reading. Stored by position: only append.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flag {
    #[default]
    Ok,
    OverRange,
    TimeEstimated,
    Warmup,
    Calibration,
    Maintenance,
    Fault,
    Invalid,
}

impl Flag {
    pub const ALL: [Flag; 8] = [
        Flag::Ok,
        Flag::OverRange,
        Flag::TimeEstimated,
        Flag::Warmup,
        Flag::Calibration,
        Flag::Maintenance,
        Flag::Fault,
        Flag::Invalid,
    ];

    /// Whether a reading with this flag takes part in statistics.
    #[inline]
    pub fn counts(self) -> bool {
        matches!(self, Flag::Ok | Flag::OverRange | Flag::TimeEstimated)
    }

    pub fn name(self) -> &'static str {
        match self {
            Flag::Ok => "ok",
            Flag::OverRange => "over_range",
            Flag::TimeEstimated => "time_estimated",
            Flag::Warmup => "warmup",
            Flag::Calibration => "calibration",
            Flag::Maintenance => "maintenance",
            Flag::Fault => "fault",
            Flag::Invalid => "invalid",
        }
    }
}
