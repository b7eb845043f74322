//! Entering overlays.

use std::sync::Arc;

use model::{
    Millis, Quantity, StationId, Unit, quoted,
    time::{DAY, HOUR, Length, rfc3339},
};
use serde::Deserialize;
use utoipa::ToSchema;

use super::{CalibrationTerms, Overlay, OverlayKind, OverlayRecord, Signature, SpanCheck};
use crate::{
    App, Caller, Error, Result, Time,
    register::{Change, check_room},
};

const USUAL_MAINTENANCE: Millis = HOUR;
/// Maintenance that was forgotten must not hide a station for long. Longer takes an invalidation.
const LONGEST_MAINTENANCE: Millis = 7 * DAY;

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewOverlay {
    pub kind: OverlayKind,
    /// Give one of `station`, `group` and `device`.
    #[schema(value_type = Option<String>)]
    pub station: Option<StationId>,
    /// The stations that are in it now.
    pub group: Option<String>,
    /// Wherever it is installed at the time.
    #[schema(value_type = Option<String>)]
    pub device: Option<StationId>,
    /// All, if absent. A calibration needs one.
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    /// By default now for maintenance and gas tests, and the first of a calibration's `checks`.
    pub from: Option<Time>,
    /// Excluded. By default an hour on for maintenance and gas tests, the second of a calibration's
    /// `checks`, and else open.
    pub to: Option<Time>,
    /// In place of `to`: `45m`, `2h`...
    #[schema(value_type = Option<String>)]
    pub duration: Option<Length>,
    pub reason: String,
    /// Of a calibration: `true = gain × raw + offset`.
    pub gain: Option<f64>,
    pub offset: Option<f64>,
    /// In place of those: one zero and span check, or two that it drifts between.
    #[serde(default)]
    pub checks: Vec<SpanCheck>,
    /// Of `offset` and `checks`.
    #[schema(value_type = Option<String>)]
    pub unit: Option<Unit>,
}

fn invalid<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::Invalid(cause.into()))
}

impl NewOverlay {
    fn period(&self, now: Millis) -> Result<(Millis, Option<Millis>)> {
        let is_timed = matches!(self.kind, OverlayKind::Maintenance | OverlayKind::GasTest);
        let checks = self.checks.iter().map(|check| check.time);
        let from = self.from.or(checks.clone().min()).map(|time| time.0);
        let Some(from) = from.or(is_timed.then_some(now)) else {
            return invalid("`from` is missing; say when it starts");
        };
        let to = match (self.to, &self.duration) {
            (Some(_), Some(_)) => return invalid("give `to` or `duration`, and not both"),
            (Some(to), _) => Some(to.0),
            (_, Some(length)) => Some(from + length.0),
            _ if is_timed => Some(from + USUAL_MAINTENANCE),
            _ => checks.max().filter(|_| self.checks.len() > 1).map(|time| time.0),
        };
        match to {
            Some(to) if to <= from => {
                invalid(format!("it must end after it starts, at {}", rfc3339(from)))
            }
            Some(to) if to > query::ALL_TIME.end => invalid("its `duration` is too long"),
            Some(to) if is_timed && to - from > LONGEST_MAINTENANCE => invalid(
                "maintenance and gas tests last 7 days at most; longer takes an invalidation",
            ),
            _ if self.kind == OverlayKind::Confirmation && to.is_none_or(|to| to > now + DAY) => {
                invalid(
                    "only readings that have been taken can be confirmed; give a `to` that has passed",
                )
            }
            _ => Ok((from, to)),
        }
    }
}

impl App {
    /// `stations` are those that it will bear on, as far as is known.
    async fn terms_of(
        &self,
        new: &NewOverlay,
        stations: &[StationId],
    ) -> Result<Option<CalibrationTerms>> {
        let NewOverlay { gain, offset, checks, unit, .. } = new.clone();
        let has_terms = gain.or(offset).is_some() || !checks.is_empty() || unit.is_some();
        let quantity = match (new.kind, &new.quantity) {
            (OverlayKind::Calibration, Some(quantity)) => quantity,
            (OverlayKind::Calibration, None) => return invalid("a calibration needs a `quantity`"),
            _ if has_terms => {
                return invalid("only a calibration has `gain`, `offset`, `checks` and `unit`");
            }
            _ => return Ok(None),
        };
        let in_use = self.units_of(stations, quantity).await?;
        let usual = in_use.first().copied().unwrap_or(quantity.default_unit());

        let has_amounts = offset.is_some_and(|offset| offset != 0.0) || !checks.is_empty();
        if unit.is_none() && usual.has_others(quantity) && has_amounts {
            return invalid(format!(
                "give the `unit` of the offset or the checks, such as {usual}"
            ));
        }
        let (unit, reference_temperature) =
            (unit.unwrap_or(usual), self.settings().site.reference_temperature);
        if let Some(other) = in_use.iter().find(|own| !own.converts_to(unit, quantity)) {
            let (other, unit) = (quoted(other.name()), quoted(unit.name()));
            return invalid(format!(
                "{quantity} is stored in {other}, to which {unit} does not convert"
            ));
        }
        CalibrationTerms { gain, offset, checks, unit, reference_temperature }
            .settled(quantity)
            .map(Some)
    }

    /// It has no id yet.
    async fn check_overlay(&self, caller: &Caller, new: NewOverlay) -> Result<Overlay> {
        let permission = new.kind.permission();
        caller.require_somewhere(permission)?;
        let places = match (&new.station, &new.group, &new.device) {
            (Some(id), None, None) => {
                caller.require_at(permission, id)?;
                vec![self.known_station(id)?.id]
            }
            (None, Some(group), None) => self.group(caller, group)?,
            (None, None, Some(name)) => {
                caller.require(permission)?;
                self.register()
                    .device(name)?
                    .installs
                    .iter()
                    .map(|own| own.station.clone())
                    .collect()
            }
            _ => return invalid("give one of `station`, `group` and `device`"),
        };
        if let Some(quantity) = &new.quantity {
            self.units_of(&places, quantity).await?;
        }
        let entered = Signature::of(caller, &new.reason)?;
        let (calibration, (from, to)) =
            (self.terms_of(&new, &places).await?, new.period(entered.time)?);
        let NewOverlay { kind, device, quantity, .. } = new;
        let stations = if device.is_some() { Vec::new() } else { places };
        Ok(Overlay {
            id: 0,
            kind,
            stations,
            device,
            quantity,
            from,
            to,
            is_open: to.is_none(),
            followed: Vec::new(),
            calibration,
            entered,
            ended: None,
            undone: None,
        })
    }

    pub async fn add_overlay(&self, caller: &Caller, new: NewOverlay) -> Result<OverlayRecord> {
        Ok(self.add_overlays(caller, vec![new]).await?.remove(0))
    }

    /// All of them, or none. There is at least one, and they are of one kind.
    pub(crate) async fn add_overlays(
        &self,
        caller: &Caller,
        new: Vec<NewOverlay>,
    ) -> Result<Vec<OverlayRecord>> {
        let mut checked = Vec::new();
        for new in new {
            checked.push(self.check_overlay(caller, new).await?);
        }
        let ids = self.change_register(|register| {
            let count = register.records.overlays.len();
            check_room(count + checked.len(), "overlays")?;
            let ids = count as i64 + 1..=(count + checked.len()) as i64;
            let numbered = checked
                .iter()
                .zip(ids.clone())
                .map(|(own, id)| Arc::new(Overlay { id, ..own.clone() }));
            let numbered = Vec::from_iter(numbered);
            let details =
                numbered.iter().map(|own| format!("{}: {}", own.summary(), own.entered.reason));
            let action = format!("entered {}", numbered[0].kind.with_article());
            let entry = caller.did(&action, Vec::from_iter(details).join("\n"));
            Ok((numbered.into_iter().map(Change::Overlay).collect(), Some(entry), ids))
        });
        let (ids, register) = (ids.await?, self.register());
        ids.map(|id| register.overlay_record(caller, id)).collect()
    }
}
