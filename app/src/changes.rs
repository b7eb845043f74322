//! What an app that keeps a copy must fetch again: new, late, retracted and corrected readings.

use std::{collections::BTreeMap, ops::Range};

use model::{Millis, StationId};
use query::{ALL_TIME, Selection};
use rangemap::RangeSet;
use serde::Serialize;
use utoipa::ToSchema;

use crate::{App, Caller, Overlay, OverlayKind, Result, register::Register};

#[derive(Debug, Serialize, ToSchema)]
pub struct Changes {
    /// For `since`, next time.
    pub cursor: String,
    /// There was no `since`, or it is not from this data: fetch everything afresh.
    pub reset: bool,
    /// Every change lies within one of these. They may be wider than it was.
    pub changes: Vec<ChangedPeriod>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct ChangedPeriod {
    #[schema(value_type = String)]
    pub station: StationId,
    pub from: i64,
    /// Excluded. Null for "and ever since".
    pub to: Option<i64>,
}

impl Register {
    /// Everywhere that it holds, or may have held before it was ended or undone.
    fn reach(&self, overlay: &Overlay) -> Vec<(StationId, Range<Millis>)> {
        let period = match overlay.ended {
            _ if overlay.kind == OverlayKind::Confirmation => return Vec::new(),
            Some(_) => overlay.from..ALL_TIME.end,
            None => overlay.period(),
        };
        let device = overlay.device.as_ref().and_then(|name| self.records.devices.get(name));
        let installs = device.iter().flat_map(|own| &own.installs).map(|own| &own.station);
        let placed = self.placed.get(&overlay.id).into_iter().flatten().map(|own| &own.station);
        let followed = overlay.followed.iter().map(|own| &own.station);
        let named = overlay.stations.iter().chain(&overlay.device);
        let stations = named.chain(installs).chain(placed).chain(followed);
        stations.map(|own| (own.clone(), period.clone())).collect()
    }
}

impl App {
    async fn corrected_since(
        &self,
        register: &Register,
        version: i64,
    ) -> Result<Vec<(StationId, Range<Millis>)>> {
        let (records, overlays) =
            (self.catalog.records(version).await?, &register.records.overlays);
        if records.iter().any(|own| own.kind == "device") {
            // An install moves overlays and ends them, and where they were before is not kept.
            let all = Vec::from_iter(overlays.values().flat_map(|own| register.reach(own)));
            let of_devices = overlays.values().filter(|own| own.device.is_some());
            let since = of_devices.map(|own| own.from).min();
            let everywhere = since.into_iter().flat_map(|from| {
                self.stations.ids().into_iter().map(move |id| (id, from..ALL_TIME.end))
            });
            return Ok(everywhere.chain(all).collect());
        }
        let changed = records.iter().filter(|own| own.kind == "overlay");
        let changed = changed.filter_map(|own| overlays.get(&own.key.parse().ok()?));
        Ok(changed.flat_map(|own| register.reach(own)).collect())
    }

    /// Only the selection's stations count. `since` is the cursor of an earlier answer for them.
    pub async fn changes(
        &self,
        caller: &Caller,
        selection: Selection,
        since: Option<&str>,
    ) -> Result<Changes> {
        let (selection, register) = (caller.narrow(selection)?, self.register());
        let (position, version) = since.and_then(|own| own.split_once('~')).unwrap_or_default();
        // It changes every converted reading.
        let celsius = format!("~{}", selection.reference_temperature);
        let version = version
            .strip_suffix(&celsius)
            .unwrap_or_default()
            .parse()
            .ok()
            .filter(|own| (0..=register.version).contains(own));
        let (position, written) = self.ingest.changes(&selection, position).await?;
        let cursor = format!("{position}~{}{celsius}", register.version);
        let Some((mut periods, version)) = written.zip(version) else {
            return Ok(Changes { cursor, reset: true, changes: Vec::new() });
        };
        if version < register.version {
            periods.extend(self.corrected_since(&register, version).await?);
        }
        let mut by_station = BTreeMap::<_, RangeSet<_>>::new();
        for (station, period) in periods.into_iter().filter(|own| !own.1.is_empty()) {
            if selection.stations.is_empty() || selection.stations.contains(&station) {
                by_station.entry(station).or_default().insert(period);
            }
        }
        let changes = by_station.into_iter().flat_map(|(station, periods)| {
            periods.into_iter().map(move |own| ChangedPeriod {
                station: station.clone(),
                from: own.start,
                to: Some(own.end).filter(|&end| end < ALL_TIME.end),
            })
        });
        Ok(Changes { cursor, reset: false, changes: changes.collect() })
    }
}
