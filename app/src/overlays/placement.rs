//! Works out where and when each overlay holds.

use std::{
    collections::{BTreeMap, HashMap},
    ops::Range,
};

use model::{Millis, Quantity, StationId};
use query::{ALL_TIME, Effect, Overlays};
use serde::Serialize;
use utoipa::ToSchema;

use super::{Overlay, OverlayKind};
use crate::{devices::Places, register::Records};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Placed {
    #[schema(value_type = String)]
    pub station: StationId,
    /// Null for all.
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    pub from: i64,
    /// Null while it is open.
    pub to: Option<i64>,
}

impl Placed {
    fn new(station: &StationId, quantity: Option<&Quantity>, period: Range<Millis>) -> Self {
        let to = Some(period.end).filter(|&end| end < ALL_TIME.end);
        Self { station: station.clone(), quantity: quantity.cloned(), from: period.start, to }
    }

    pub fn period(&self) -> Range<Millis> {
        self.from..self.to.unwrap_or(ALL_TIME.end)
    }
}

/// What is open says something of a sensor, so it ends when another takes that one's place.
fn at_stations(overlay: &Overlay, places: &Places) -> Vec<Placed> {
    let at = |station| {
        let open = overlay.quantity.as_ref().filter(|_| overlay.to.is_none());
        let swap = open.and_then(|quantity| places.next_swap(station, quantity, overlay.from));
        Placed::new(
            station,
            overlay.quantity.as_ref(),
            overlay.from..swap.unwrap_or(overlay.period().end),
        )
    };
    overlay.stations.iter().map(at).collect()
}

fn with_device(overlay: &Overlay, records: &Records) -> Vec<Placed> {
    let Some(device) = overlay.device.as_ref().and_then(|name| records.devices.get(name)) else {
        return Vec::new();
    };
    let quantities = match overlay.quantity.as_ref() {
        None if !device.sensors.is_empty() => device.sensors.keys().map(Some).collect(),
        one => vec![one],
    };
    let mut placed = Vec::new();
    for install in &device.installs {
        let (stay, own) = (install.period(), overlay.period());
        let period = stay.start.max(own.start)..stay.end.min(own.end);
        placed.extend(
            quantities.iter().map(|own| Placed::new(&install.station, *own, period.clone())),
        );
    }
    placed
}

/// An open calibration lasts until one that is dated later, whichever was entered first.
fn supersede(records: &Records, all: &mut BTreeMap<i64, Vec<Placed>>) {
    let mut by_series = HashMap::<_, Vec<(Millis, &mut Placed)>>::new();
    for (id, placed) in all {
        let overlay = &records.overlays[id];
        if overlay.kind == OverlayKind::Calibration && overlay.to.is_none() {
            for own in placed {
                let series = (own.station.clone(), own.quantity.clone());
                by_series.entry(series).or_default().push((overlay.from, own));
            }
        }
    }
    for mut open in by_series.into_values() {
        let rivals = Vec::from_iter(open.iter().map(|(dated, own)| (*dated, own.period())));
        for (dated, own) in &mut open {
            let later = rivals
                .iter()
                .filter(|rival| rival.0 > *dated && rival.1.end > own.from.max(rival.1.start));
            own.to = later.map(|rival| rival.1.start).chain(own.to).min();
        }
    }
}

/// Of those that have not been undone.
pub(crate) fn place(records: &Records, places: &Places) -> BTreeMap<i64, Vec<Placed>> {
    let standing = records.overlays.values().filter(|overlay| overlay.undone.is_none());
    let mut all = BTreeMap::from_iter(standing.map(|overlay| {
        (overlay.id, [at_stations(overlay, places), with_device(overlay, records)].concat())
    }));
    supersede(records, &mut all);
    all.values_mut().for_each(|placed| placed.retain(|own| !own.period().is_empty()));
    all
}

/// As queries take them. Where they overlap the last entered holds, but `invalid` before any flag.
pub(crate) fn in_force(
    version: i64,
    records: &Records,
    placed: &BTreeMap<i64, Vec<Placed>>,
) -> Overlays {
    let mut by_station = HashMap::<StationId, Vec<query::Overlay>>::new();
    let mut in_order = Vec::from_iter(placed);
    in_order.sort_by_key(|(id, _)| records.overlays[id].kind == OverlayKind::Invalidation);
    for (&id, placed) in in_order {
        let overlay = &records.overlays[&id];
        let calibration =
            overlay.calibration.as_ref().map(|own| Effect::Calibrate(own.calibration()));
        let Some(effect) = calibration.or(overlay.kind.flag().map(Effect::Flag)) else { continue };
        for own in placed {
            let (quantity, period) = (own.quantity.clone(), own.period());
            by_station.entry(own.station.clone()).or_default().push(query::Overlay {
                id,
                quantity,
                period,
                effect,
            });
        }
    }
    Overlays { version, by_station }
}
