//! Calibrations, invalidations and maintenance. Readings never change: these are laid over them as
//! they are read, and one that is undone stays on record.

mod calibration;
mod entry;
mod placement;

use std::{ops::Range, sync::Arc};

pub use calibration::{CalibrationTerms, SpanCheck};
pub use entry::NewOverlay;
use model::{Flag, Millis, Quantity, StationId, time};
pub use placement::Placed;
pub(crate) use placement::{Followed, in_force, place};
use query::Selection;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    App, Caller, Error, LIST_PAGE, Permission, Result, Time, input,
    register::{Change, Register},
};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum OverlayKind {
    Calibration,
    /// Flags readings `invalid`.
    Invalidation,
    /// Flags readings `maintenance`, and ends by itself.
    Maintenance,
    /// Flags readings `calibration` while zero or span gas is on, and ends by itself.
    GasTest,
    /// Says that the readings are right, so that the checks leave them alone.
    Confirmation,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Overlay {
    pub id: i64,
    pub kind: OverlayKind,
    /// Empty for one that follows a device.
    #[schema(value_type = Vec<String>)]
    pub stations: Vec<StationId>,
    #[schema(value_type = Option<String>)]
    pub device: Option<StationId>,
    /// Null for all.
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub from: i64,
    /// Excluded. Null while it is open.
    pub to: Option<i64>,
    /// It was entered with no end, so another device or a later calibration ends it.
    pub is_open: bool,
    pub calibration: Option<CalibrationTerms>,
    pub entered: Signature,
    /// Set if it was given an earlier end.
    pub ended: Option<Signature>,
    pub undone: Option<Signature>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schema(ignore, value_type = Vec<Object>)]
    pub(crate) followed: Vec<Followed>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Signature {
    pub by: String,
    pub time: i64,
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct OverlayRecord {
    #[serde(flatten)]
    pub overlay: Overlay,
    /// Where and when it holds, unless a newer one overlaps it, given the devices' installs and later calibrations.
    pub applies: Vec<Placed>,
}

impl OverlayKind {
    pub fn permission(self) -> Permission {
        match self {
            Self::Calibration => Permission::Calibrate,
            Self::Invalidation | Self::Confirmation => Permission::Validate,
            Self::Maintenance | Self::GasTest => Permission::Maintain,
        }
    }

    pub fn flag(self) -> Option<Flag> {
        match self {
            Self::Invalidation => Some(Flag::Invalid),
            Self::Maintenance => Some(Flag::Maintenance),
            Self::GasTest => Some(Flag::Calibration),
            Self::Calibration | Self::Confirmation => None,
        }
    }

    fn with_article(self) -> &'static str {
        match self {
            Self::Calibration => "a calibration",
            Self::Invalidation => "an invalidation",
            Self::Maintenance => "maintenance",
            Self::GasTest => "a gas test",
            Self::Confirmation => "a confirmation",
        }
    }
}

impl Signature {
    pub(crate) fn of(caller: &Caller, reason: &str) -> Result<Self> {
        Ok(Self {
            by: caller.name.to_string(),
            time: time::now(),
            reason: input::note("reason", reason)?,
        })
    }
}

impl Overlay {
    pub(crate) fn period(&self) -> Range<Millis> {
        self.from..self.to.unwrap_or(query::ALL_TIME.end)
    }

    fn check_caller(&self, caller: &Caller) -> Result<()> {
        let permission = self.kind.permission();
        match self.device {
            Some(_) => caller.require(permission),
            None => self.stations.iter().try_for_each(|own| caller.require_at(permission, own)),
        }
    }

    /// For the audit log.
    fn summary(&self) -> String {
        let mut target = Vec::from_iter(self.stations.iter().take(20).map(ToString::to_string));
        target.extend(
            (self.stations.len() > 20).then(|| format!("{} more", self.stations.len() - 20)),
        );
        target.extend(self.device.iter().map(|device| format!("device {device}")));
        let quantity = self.quantity.as_ref().map_or("everything", Quantity::name);
        let to = self.to.map_or("on".into(), |to| format!("to {}", time::rfc3339(to)));
        let terms = self
            .calibration
            .as_ref()
            .map_or(String::new(), |own| format!(", {}", serde_json::json!(own)));
        let (id, target, from) = (self.id, target.join(", "), time::rfc3339(self.from));
        format!("{id}: {quantity} at {target}, from {from} {to}{terms}")
    }
}

impl Register {
    /// As much of it as the caller may see.
    pub(crate) fn overlay_record(&self, caller: &Caller, id: i64) -> Result<OverlayRecord> {
        let missing = || Error::NotFound(format!("there is no overlay {id}"));
        let mut overlay = Overlay::clone(self.records.overlays.get(&id).ok_or_else(missing)?);
        let applies = self.placed.get(&id).into_iter().flatten();
        let applies = Vec::from_iter(applies.filter(|own| caller.reaches(&own.station)).cloned());
        overlay.stations.retain(|station| caller.reaches(station));
        overlay.followed.clear();
        let is_seen =
            caller.scope.stations.is_none() || !overlay.stations.is_empty() || !applies.is_empty();
        is_seen.then_some(OverlayRecord { overlay, applies }).ok_or_else(missing)
    }
}

impl App {
    pub fn overlay(&self, caller: &Caller, id: i64) -> Result<OverlayRecord> {
        caller.require_somewhere(Permission::Read)?;
        self.register().overlay_record(caller, id)
    }

    /// The newest that bear on the selection, or did before they were undone.
    pub fn overlays(
        &self,
        caller: &Caller,
        selection: Selection,
        kind: Option<OverlayKind>,
        before: Option<i64>,
    ) -> Result<Vec<OverlayRecord>> {
        let (Selection { stations, quantities, period, .. }, register) =
            (caller.narrow(selection)?, self.register());
        let is_wanted = |overlay: &&Arc<Overlay>| {
            let placed = register.placed.get(&overlay.id).into_iter().flatten();
            let mut places = overlay.stations.iter().chain(placed.map(|own| &own.station));
            kind.is_none_or(|kind| kind == overlay.kind)
                && overlay.from < period.end
                && overlay.period().end > period.start
                && overlay
                    .quantity
                    .as_ref()
                    .is_none_or(|own| quantities.is_empty() || quantities.contains(own))
                && (stations.is_empty() || places.any(|own| stations.contains(own)))
        };
        let older = register.records.overlays.range(..before.unwrap_or(i64::MAX));
        let wanted = older.rev().map(|(_, overlay)| overlay).filter(is_wanted);
        wanted.take(LIST_PAGE as usize).map(|own| register.overlay_record(caller, own.id)).collect()
    }

    /// It then has no effect at any time.
    pub async fn undo_overlay(
        &self,
        caller: &Caller,
        id: i64,
        reason: &str,
    ) -> Result<OverlayRecord> {
        self.amend_overlay(caller, id, ("undid", reason), |overlay, signature| {
            overlay.undone = Some(signature);
            Ok(())
        })
        .await
    }

    /// Now, unless a time is given.
    pub async fn end_overlay(
        &self,
        caller: &Caller,
        id: i64,
        time: Option<Time>,
        reason: &str,
    ) -> Result<OverlayRecord> {
        self.amend_overlay(caller, id, ("ended", reason), |overlay, signature| {
            let end = time.map_or(signature.time, |time| time.0);
            if end <= overlay.from || end > overlay.period().end {
                return Err(Error::Invalid(format!(
                    "overlay {id} does not hold at {}, so it cannot end then; to make it longer, enter another",
                    time::rfc3339(end)
                )));
            }
            (overlay.to, overlay.ended) = (Some(end), Some(signature));
            Ok(())
        })
        .await
    }

    /// Makes the overlays that cover these readings go with them. It must come before they move.
    pub(crate) async fn follow_readings(&self, moving: &[Followed]) -> Result<()> {
        self.change_register(|register| {
            let mut changes = Vec::new();
            for overlay in register.records.overlays.values().filter(|own| own.undone.is_none()) {
                let is_covered = |own: &&Followed| {
                    overlay.stations.contains(&own.station)
                        && overlay
                            .quantity
                            .as_ref()
                            .is_none_or(|quantity| *quantity == own.quantity)
                        && own.period.start < overlay.period().end
                        && own.period.end > overlay.from
                        && !overlay.followed.iter().any(|known| known.meets(own))
                };
                let new = Vec::from_iter(moving.iter().filter(is_covered).cloned());
                if !new.is_empty() {
                    let followed = [overlay.followed.clone(), new].concat();
                    changes.push(Change::Overlay(
                        Overlay { followed, ..Overlay::clone(overlay) }.into(),
                    ));
                }
            }
            Ok((changes, None, ()))
        })
        .await
    }

    async fn amend_overlay(
        &self,
        caller: &Caller,
        id: i64,
        (verb, reason): (&str, &str),
        amend: impl Fn(&mut Overlay, Signature) -> Result<()>,
    ) -> Result<OverlayRecord> {
        self.change_register(|register| {
            register.overlay_record(caller, id)?;
            let mut overlay = Overlay::clone(&register.records.overlays[&id]);
            overlay.check_caller(caller)?;
            if overlay.undone.is_some() {
                return Err(Error::Invalid(format!(
                    "overlay {id} has been undone; enter a new one"
                )));
            }
            amend(&mut overlay, Signature::of(caller, reason)?)?;
            let action = format!("{verb} {}", overlay.kind.with_article());
            let entry = caller.did(&action, format!("{}: {reason}", overlay.summary()));
            Ok((vec![Change::Overlay(overlay.into())], Some(entry), ()))
        })
        .await?;
        self.register().overlay_record(caller, id)
    }
}
