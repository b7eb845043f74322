//! Works out where and when each overlay holds.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    ops::Range,
};

use model::{Millis, Quantity, StationId};
use query::{ALL_TIME, Effect, Overlays};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Overlay, OverlayKind};
use crate::{
    devices::{Device, Filing, Places},
    register::Records,
};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Placed {
    #[schema(value_type = String)]
    pub station: StationId,
    /// Null for all but those in `except`.
    #[schema(value_type = Option<String>)]
    pub quantity: Option<Quantity>,
    #[schema(value_type = Vec<String>)]
    pub except: Vec<Quantity>,
    pub from: i64,
    /// Null while it is open.
    pub to: Option<i64>,
}

/// Readings that an overlay covered, and that a late install has moved. It goes with them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Followed {
    pub station: StationId,
    pub quantity: Quantity,
    pub period: Range<Millis>,
    pub sender: StationId,
}

impl Followed {
    /// Then the overlay is already about one sender's readings there, and not about the other's.
    pub fn meets(&self, other: &Self) -> bool {
        (&self.station, &self.quantity) == (&other.station, &other.quantity)
            && self.period.start < other.period.end
            && other.period.start < self.period.end
    }
}

impl Placed {
    fn new(station: &StationId, quantity: Option<&Quantity>, period: &Range<Millis>) -> Self {
        let (station, to) = (station.clone(), Some(period.end).filter(|&end| end < ALL_TIME.end));
        Self { station, quantity: quantity.cloned(), except: Vec::new(), from: period.start, to }
    }

    /// `None` if its one quantity is among the exceptions.
    fn except(self, except: Vec<Quantity>) -> Option<Self> {
        match &self.quantity {
            Some(own) => (!except.contains(own)).then_some(self),
            None => Some(Self { except, ..self }),
        }
    }

    pub fn period(&self) -> Range<Millis> {
        self.from..self.to.unwrap_or(ALL_TIME.end)
    }

    pub fn covers(&self, station: &StationId, quantity: &Quantity) -> bool {
        self.station == *station
            && self.quantity.as_ref().is_none_or(|own| own == quantity)
            && !self.except.contains(quantity)
    }
}

/// Cuts a period at the edges of others.
fn pieces(whole: Range<Millis>, others: impl Iterator<Item = Range<Millis>>) -> Vec<Range<Millis>> {
    let edges = others.flat_map(|own| [own.start, own.end]).chain([whole.start, whole.end]);
    let edges = Vec::from_iter(BTreeSet::from_iter(
        edges.filter(|edge| (whole.start..=whole.end).contains(edge)),
    ));
    edges.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

fn at_station(
    overlay: &Overlay,
    station: &StationId,
    places: &Places,
    filing: &Filing,
) -> Vec<Placed> {
    let quantity = overlay.quantity.as_ref();
    // What is open says something of a sensor, so it ends when another takes that one's place.
    let swap = quantity
        .filter(|_| overlay.is_open)
        .and_then(|own| places.next_swap(station, own, overlay.from));
    let followed = || overlay.followed.iter().filter(|own| own.station == *station);
    let edges =
        followed().flat_map(|own| filing.periods_of(&own.sender).chain([own.period.clone()]));
    let mut placed = Vec::new();
    for piece in pieces(overlay.period(), edges.chain(swap.map(|swap| swap..swap))) {
        let mut gone = Vec::new();
        for own in followed().filter(|own| own.period.contains(&piece.start)) {
            let place = filing.place(&own.sender, &own.quantity, piece.start);
            if place != station && !gone.contains(&own.quantity) {
                placed.push(Placed::new(place, Some(&own.quantity), &piece));
                gone.push(own.quantity.clone());
            }
        }
        if swap.is_none_or(|swap| piece.start < swap) {
            placed.extend(Placed::new(station, quantity, &piece).except(gone));
        }
    }
    placed
}

fn with_device(overlay: &Overlay, device: &Device, places: &Places) -> Vec<Placed> {
    let quantities = match overlay.quantity.as_ref() {
        None if !device.sensors.is_empty() => device.sensors.keys().map(Some).collect(),
        one => vec![one],
    };
    let mut placed = Vec::new();
    for install in &device.installs {
        let (stay, own) = (install.period(), overlay.period());
        let others =
            || places.at(&install.station).iter().filter(|other| other.0.name != device.name);
        for piece in pieces(
            stay.start.max(own.start)..stay.end.min(own.end),
            others().map(|own| own.1.period()),
        ) {
            let there = others().filter(|other| other.1.period().contains(&piece.start));
            let theirs = Vec::from_iter(there.flat_map(|other| other.0.sensors.keys().cloned()));
            placed.extend(quantities.iter().filter_map(|own| {
                Placed::new(&install.station, *own, &piece).except(theirs.clone())
            }));
        }
    }
    placed
}

/// An open calibration lasts until one that is dated later, whichever was entered first.
fn supersede(records: &Records, all: &mut BTreeMap<i64, Vec<Placed>>) {
    let mut by_series = HashMap::<_, Vec<(Millis, &mut Placed)>>::new();
    for (id, placed) in all {
        let overlay = &records.overlays[id];
        if overlay.kind == OverlayKind::Calibration && overlay.is_open {
            for own in placed {
                let series = (own.station.clone(), own.quantity.clone());
                by_series.entry(series).or_default().push((overlay.from, own));
            }
        }
    }
    for mut open in by_series.into_values() {
        let rivals = Vec::from_iter(open.iter().map(|(dated, own)| (*dated, own.period())));
        for (dated, own) in &mut open {
            let later = rivals.iter().filter(|rival| rival.0 > *dated && rival.1.end > own.from);
            own.to = later.map(|rival| rival.1.start).chain(own.to).min();
        }
    }
}

/// Of those that have not been undone.
pub(crate) fn place(
    records: &Records,
    places: &Places,
    filing: &Filing,
) -> BTreeMap<i64, Vec<Placed>> {
    let standing = records.overlays.values().filter(|overlay| overlay.undone.is_none());
    let mut all = BTreeMap::from_iter(standing.map(|overlay| {
        let device = overlay.device.iter().filter_map(|name| records.devices.get(name));
        let placed =
            overlay.stations.iter().flat_map(|own| at_station(overlay, own, places, filing));
        (
            overlay.id,
            placed.chain(device.flat_map(|own| with_device(overlay, own, places))).collect(),
        )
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
            let (quantity, except, period) =
                (own.quantity.clone(), own.except.clone(), own.period());
            by_station.entry(own.station.clone()).or_default().push(query::Overlay {
                id,
                quantity,
                except,
                period,
                effect,
            });
        }
    }
    Overlays { version, by_station }
}
