//! A table of stations. A cell that is empty leaves what is known as it is.

use std::collections::BTreeMap;

use files::{StationRow, Understanding};
use model::StationId;

use super::ImportReport;
use crate::{App, Caller, Permission, Result, StationDetails};

fn merged(old: &StationDetails, row: StationRow) -> StationDetails {
    let old = old.clone();
    StationDetails {
        name: row.name.or(old.name),
        latitude: row.latitude.or(old.latitude),
        longitude: row.longitude.or(old.longitude),
        height: row.height.or(old.height),
        period_seconds: row
            .period_seconds
            .map(|seconds| seconds.round() as u32)
            .or(old.period_seconds),
        devices: if row.devices.is_empty() { old.devices } else { row.devices },
        groups: if row.groups.is_empty() { old.groups } else { row.groups },
        ..old
    }
}

impl App {
    pub(super) async fn import_stations(
        &self,
        caller: &Caller,
        rows: Vec<StationRow>,
        mut file: Understanding,
    ) -> Result<ImportReport> {
        caller.require(Permission::Equip)?;
        let (mut changed, mut count, mut places) = (Vec::new(), 0, BTreeMap::<_, Vec<_>>::new());
        for row in rows {
            let (id, line, old) = (row.id.clone(), row.line, self.known_station(&row.id).ok());
            let devices = row.devices.clone();
            let details =
                merged(&old.as_ref().map(|own| own.details.clone()).unwrap_or_default(), row);
            if let Err(cause) = details.check() {
                file.skipped.add(line, || cause.into());
                continue;
            }
            count += 1;
            for device in devices {
                places.entry(device.parse::<StationId>()?).or_default().push(id.clone());
            }
            changed.extend(
                old.is_none_or(|old| *old.details != details).then_some((id, Some(details))),
            );
        }
        let stations = Some((count, changed.len()));
        if !changed.is_empty() {
            let entry = caller
                .did("imported a table of stations", format!("{} new or changed", changed.len()));
            self.change_stations(changed, &entry).await?;
        }
        // A name at several stations is a model's. A table cannot be undone, so it moves no readings.
        let single = places
            .into_iter()
            .filter(|(name, own)| own.len() == 1 && self.known_station(name).is_err());
        self.install_new(
            caller,
            &Vec::from_iter(single.map(|(name, mut own)| (name, own.remove(0)))),
        )
        .await?;
        Ok(ImportReport { file, stations, ..ImportReport::default() })
    }
}
