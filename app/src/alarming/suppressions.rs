//! Shelving, and taking out of service. Alarms are still recorded, but neither ring nor send messages.

use alarms::{Alarm, Suppressed};
use model::{
    Millis, StationId,
    time::{self, DAY, Length, SECOND},
};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, Permission, Result, Signature,
    register::{Change, Register, check_room},
};

/// A long weekend. Longer is out of service.
const LONGEST_SHELVING: Millis = 3 * DAY;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Suppression {
    pub id: i64,
    pub kind: Suppressed,
    /// Null for all.
    pub rule: Option<String>,
    /// Null for all.
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    pub until: Option<i64>,
    pub entered: Signature,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewSuppression {
    pub kind: Suppressed,
    /// Give this, `station`, or both.
    pub rule: Option<String>,
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    /// Shelving needs one, of up to 3 days.
    #[schema(value_type = Option<String>)]
    pub duration: Option<Length>,
    pub reason: String,
}

impl Suppression {
    fn holds(&self, now: Millis) -> bool {
        self.until.is_none_or(|until| now < until)
    }

    fn check_caller(&self, caller: &Caller) -> Result<()> {
        let permission = if self.kind == Suppressed::Shelved {
            Permission::Acknowledge
        } else {
            Permission::Maintain
        };
        self.station
            .as_ref()
            .map_or_else(|| caller.require(permission), |own| caller.require_at(permission, own))
    }

    fn summary(&self) -> String {
        let (rule, station) = (self.rule.as_deref(), self.station.as_ref().map(StationId::as_str));
        let until =
            self.until.map_or(String::new(), |until| format!(", until {}", time::rfc3339(until)));
        format!(
            "{} at {}{until}: {}",
            rule.unwrap_or("every rule"),
            station.unwrap_or("every station"),
            self.entered.reason
        )
    }
}

impl Register {
    pub(super) fn suppressed(&self, alarm: &Alarm, now: Millis) -> Option<Suppressed> {
        let at = |station: &StationId| {
            let covers = |own: &&Suppression| {
                own.holds(now)
                    && own.rule.as_ref().is_none_or(|rule| *rule == alarm.rule)
                    && own.station.as_ref().is_none_or(|own| own == station)
            };
            self.records.suppressions.values().filter(covers).map(|own| own.kind).max()
        };
        // A gateway's alarm is suppressed as far as all its stations are.
        alarm.stations().map(at).min()?
    }
}

impl App {
    /// Those in force, the oldest first.
    pub fn suppressions(&self, caller: &Caller) -> Result<Vec<Suppression>> {
        caller.require_somewhere(Permission::Read)?;
        let is_shown = |own: &&Suppression| {
            own.holds(time::now()) && own.station.as_ref().is_none_or(|own| caller.reaches(own))
        };
        Ok(self.register().records.suppressions.values().filter(is_shown).cloned().collect())
    }

    pub async fn suppress(&self, caller: &Caller, new: NewSuppression) -> Result<Suppression> {
        let NewSuppression { kind, rule, station, duration, reason } = new;
        let (entered, length) = (Signature::of(caller, &reason)?, duration.map(|own| own.0));
        let until = length.map(|length| entered.time + length);
        let new = Suppression { id: entered.time, kind, rule, station, until, entered };
        new.check_caller(caller)?;
        new.station.iter().try_for_each(|own| self.known_station(own).map(drop))?;
        let (action, is_timely) = match kind {
            Suppressed::Shelved => (
                "shelved alarms",
                length.is_some_and(|own| (SECOND..=LONGEST_SHELVING).contains(&own)),
            ),
            Suppressed::OutOfService => {
                ("took alarms out of service", length.is_none_or(|own| own >= SECOND))
            }
        };
        if !is_timely || new.rule.is_none() && new.station.is_none() {
            return Err(Error::Invalid(
                "give a `rule`, a `station` or both, and for shelving a `duration` from 1s to 3d"
                    .into(),
            ));
        }
        self.change_register(|register| {
            new.rule.iter().try_for_each(|id| register.rule(id).map(drop))?;
            let all = &register.records.suppressions;
            check_room(all.len() + 1, "suppressions")?;
            let new = Suppression {
                id: new.id.max(all.last_key_value().map_or(0, |last| last.0 + 1)),
                ..new.clone()
            };
            let over = all
                .values()
                .filter(|own| !own.holds(new.entered.time))
                .map(|own| Change::Suppression(own.id, None));
            let changes = over.chain([Change::Suppression(new.id, Some(new.clone()))]).collect();
            Ok((changes, Some(caller.did(action, new.summary())), new))
        })
        .await
    }

    /// Alarms that are still going on then ring.
    pub async fn end_suppression(&self, caller: &Caller, id: i64) -> Result<()> {
        self.change_register(|register| {
            let missing = || Error::NotFound(format!("there is no suppression {id}"));
            let found = register.records.suppressions.get(&id).ok_or_else(missing)?;
            found.check_caller(caller)?;
            Ok((
                vec![Change::Suppression(id, None)],
                Some(caller.did("put alarms back in service", found.summary())),
                (),
            ))
        })
        .await
    }
}
