use std::fmt;

use model::{
    Invalid, Millis, Quantity, StationId, Unit,
    time::{DAY, Length, MINUTE, SECOND},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A delay starts again after a longer gap. Hourly readings must not have one.
pub(crate) const LONGEST_GAP: Millis = 65 * MINUTE;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = RuleKind)]
pub enum Kind {
    /// A reading is `above` or `below` a level.
    Threshold,
    /// The mean over the last `window` is.
    Average,
    /// A reading is more than `above` over the lowest of the last `window`.
    RateOfRise,
    /// Nothing has come for a `window`.
    Silence,
    /// The battery is `below` so many volts.
    LowBattery,
}

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Low,
    #[default]
    Medium,
    High,
    Critical,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["low", "medium", "high", "critical"][*self as usize])
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: String,
    pub kind: Kind,
    /// With neither these nor `groups`, it is for the whole site.
    #[serde(default)]
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    /// Whichever stations are in them at the time.
    #[serde(default)]
    pub groups: Vec<String>,
    /// A silence rule with none is about the whole station.
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub above: Option<f64>,
    pub below: Option<f64>,
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
    /// °C, for converting between ppm and mg/m³. The site's, if null.
    pub reference_temperature: Option<f64>,
    /// The id of a limit, which fills in the quantity, the level, the unit and an average's window.
    pub limit: Option<String>,
    #[schema(value_type = Option<String>)]
    pub window: Option<Length>,
    /// How far back past the level it must go to clear.
    #[serde(default)]
    pub deadband: f64,
    /// How long it must hold before the alarm is raised, and be gone before that clears.
    #[serde(default)]
    #[schema(value_type = String)]
    pub on_delay: Length,
    #[serde(default)]
    #[schema(value_type = String)]
    pub off_delay: Length,
    /// The alarm stays until it is acknowledged after it has cleared.
    #[serde(default)]
    pub latching: bool,
    #[serde(default)]
    pub severity: Severity,
    /// How long it may go unacknowledged.
    #[schema(value_type = Option<String>)]
    pub escalate_after: Option<Length>,
    #[serde(default = "yes")]
    pub enabled: bool,
}

fn yes() -> bool {
    true
}

impl Rule {
    pub fn window(&self) -> Millis {
        self.window.unwrap_or_default().0
    }

    pub fn level(&self) -> f64 {
        self.above.or(self.below).unwrap_or(0.0)
    }

    /// A reading bears on the rule for this long after its time.
    pub fn reach(&self) -> Millis {
        let delay = self.on_delay.0.max(self.off_delay.0);
        self.window() + if delay > 0 { delay + LONGEST_GAP } else { 0 }
    }

    /// Fills in what its kind implies, and refuses what makes no sense.
    pub fn settled(mut self) -> Result<Self, Invalid> {
        if self.kind == Kind::LowBattery {
            self.quantity.get_or_insert(Quantity::BATTERY);
            self.unit.get_or_insert(Unit::Volts);
        }
        if let Some(fault) = self.fault() {
            return Err(Invalid(fault.into()));
        }
        if let Some(quantity) = self.quantity.as_ref().filter(|_| self.kind != Kind::Silence) {
            let usual = quantity.default_unit();
            if self.unit.is_none() && usual.has_others(quantity) {
                return Err(Invalid(format!("give the level's `unit`, such as {usual}")));
            }
            quantity.check_unit(*self.unit.get_or_insert(usual))?;
        }
        Ok(self)
    }

    fn fault(&self) -> Option<&'static str> {
        let (window, delays) = (self.window(), [self.on_delay.0, self.off_delay.0]);
        let levels = [self.above, self.below].iter().flatten().count();
        Some(match self.kind {
            _ if delays.iter().any(|delay| !(0..=DAY).contains(delay)) => {
                "a delay is 24 hours at most"
            }
            _ if self.escalate_after.is_some_and(|own| own.0 < SECOND) => {
                "`escalate_after` is 1s or more"
            }
            Kind::Silence if levels > 0 || self.deadband != 0.0 || delays != [0, 0] => {
                "a silence rule has a `window`, and no level, deadband or delays"
            }
            Kind::Silence if !(SECOND..=31 * DAY).contains(&window) => {
                "a silence rule needs a `window`, from 1s to 31d"
            }
            Kind::Silence => return None,
            _ if self.quantity.is_none() => "the rule needs a `quantity`",
            _ if levels != 1 => "give one of `above` and `below`",
            _ if self.deadband < 0.0 => "a `deadband` cannot be below 0",
            _ if self.above.is_some_and(|level| level > 0.0 && self.deadband >= level)
                && self.quantity != Some(Quantity::TEMPERATURE) =>
            {
                "with that `deadband` it could never clear; it is the distance back from the level"
            }
            Kind::LowBattery
                if self.below.is_none() || self.quantity != Some(Quantity::BATTERY) =>
            {
                "a low-battery rule needs `below`, and no other quantity"
            }
            Kind::Threshold | Kind::LowBattery if self.window.is_some() => {
                "only an average, a rate of rise and a silence have a `window`"
            }
            Kind::Average | Kind::RateOfRise if self.quantity == Some(Quantity::WIND_DIRECTION) => {
                "a direction has no average or rate here"
            }
            Kind::Average if !(MINUTE..=DAY).contains(&window) || window % MINUTE != 0 => {
                "an average needs a `window` of whole minutes, up to 24h"
            }
            Kind::RateOfRise
                if !(SECOND..=DAY).contains(&window)
                    || self.above.is_none_or(|rise| rise <= 0.0) =>
            {
                "a rate of rise needs a `window` from 1s to 24h, and a rise `above` 0"
            }
            _ => return None,
        })
    }
}
