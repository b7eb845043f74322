//! Which overlays the alarms have caught up with. That is stored, so a crash loses no correction.

use std::{
    collections::{BTreeSet, HashMap},
    ops::Range,
};

use model::{Millis, StationId};
use query::Overlays;

/// A station's overlays, each as its id, start and end.
type Marks = BTreeSet<(i64, Millis, Millis)>;

fn marks(overlays: &Overlays, station: &StationId) -> Marks {
    let own = overlays.by_station.get(station).into_iter().flatten();
    own.map(|own| (own.id, own.period.start, own.period.end)).collect()
}

/// What to store once the station's alarms follow these overlays.
pub fn record(overlays: &Overlays, station: &StationId) -> (String, String) {
    (station.to_string(), serde_json::json!(marks(overlays, station)).to_string())
}

/// The periods whose overlays are not those on record.
pub fn unreviewed(
    overlays: &Overlays,
    records: Vec<(String, String)>,
) -> Vec<(StationId, Range<Millis>)> {
    let mut reviewed: HashMap<StationId, Marks> =
        overlays.by_station.keys().map(|own| (own.clone(), Marks::new())).collect();
    reviewed.extend(
        records.iter().filter_map(|(station, body)| {
            station.parse().ok().zip(serde_json::from_str(body).ok())
        }),
    );
    let differences = reviewed.into_iter().flat_map(|(station, old)| {
        (&old ^ &marks(overlays, &station))
            .into_iter()
            .map(move |own| (station.clone(), own.1..own.2))
    });
    differences.collect()
}
