//! Judges one period against a limit.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Judged, Limit};

/// Means are right to about twelve digits, so closer than this is equal.
const EQUAL_WITHIN: f64 = 1e-10;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Met,
    Exceeded,
    CannotTell,
}

/// Why a period cannot be judged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Doubt {
    NoData,
    TooLittleData,
    /// The sensor's resolution or detection limit is above the limit.
    SensorTooCoarse,
    /// The series reports less often than the limit's period.
    TooSeldom,
    /// Some readings were past the sensor's range, so the truth is higher.
    OverRange,
    /// The period has not ended.
    Unfinished,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct JudgedPeriod {
    pub start: i64,
    pub end: i64,
    /// The limit's statistic, in its unit. Null with no data.
    pub value: Option<f64>,
    pub coverage: f64,
    pub verdict: Verdict,
    pub doubt: Option<Doubt>,
}

/// What is known of a period that has readings.
#[derive(Debug, Clone, Copy)]
pub(super) struct Evidence {
    pub value: f64,
    pub coverage: f64,
    pub has_over_range: bool,
    pub has_ended: bool,
    pub is_too_seldom: bool,
    /// The sensor's resolution or detection limit, if that is above the limit.
    pub blur: Option<f64>,
}

impl Limit {
    /// Whether it is exceeded.
    pub(super) fn judge(&self, period: Evidence) -> Result<bool, Doubt> {
        // A coarse sensor can still show that a limit is exceeded by far.
        let margin = period.value - period.blur.unwrap_or(0.0) - self.value;
        let is_equal = margin.abs() <= EQUAL_WITHIN * self.value.abs();
        let is_above = if is_equal { !self.equal_passes } else { margin > 0.0 };
        match () {
            // No further reading could bring a maximum down.
            () if is_above && self.statistic == Judged::Max => Ok(true),
            () if !period.has_ended => Err(Doubt::Unfinished),
            () if period.coverage + EQUAL_WITHIN < self.completeness => Err(Doubt::TooLittleData),
            () if is_above => Ok(true),
            () if period.blur.is_some() => Err(Doubt::SensorTooCoarse),
            () if period.is_too_seldom => Err(Doubt::TooSeldom),
            () if period.has_over_range => Err(Doubt::OverRange),
            () => Ok(false),
        }
    }
}
