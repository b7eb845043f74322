//! The sources, zones, targets and complaints of the demo's site.

use anyhow::Result;
use app::{App, Caller, Complaint, ControlZone, Entry, Position, Source, Target};
use firmware_sim::{SOURCES, Site, position_of};
use model::{
    Quantity, Zone,
    time::{self, DAY, HOUR, MINUTE},
};
use serde_json::{Value, json};

/// In a year, of a gram a second.
const TONNES: f64 = 31.5;
/// For each source: its id, its zone, and the share of its usual emissions that it owns up to.
const DECLARED: [(&str, &str, f64); 4] = [
    ("tanks", "west", 1.1),
    ("pond", "east", 0.4),
    ("fertiliser", "east", 1.0),
    ("compressors", "west", 1.2),
];

async fn save<T: Entry + serde::de::DeserializeOwned>(
    app: &App,
    admin: &Caller,
    id: &str,
    entry: Value,
) -> Result<()> {
    Ok(app.save_entry::<T>(admin, id, serde_json::from_value(entry)?).await.map(drop)?)
}

async fn enter_sources(app: &App, admin: &Caller) -> Result<()> {
    for (id, name, area) in [("west", "West works", 1.1), ("east", "East works", 1.0)] {
        let limits = json!({"h2s": 0.005, "nh3": 0.2, "voc": 0.6});
        save::<ControlZone>(
            app,
            admin,
            id,
            json!({"name": name, "area": area, "annual_limits": limits}),
        )
        .await?;
    }
    let year = Zone::utc().local(time::now()).year();
    for (source, (id, zone, owned)) in SOURCES.iter().zip(DECLARED) {
        let ([east, north, height, width], rates) = (source.place, source.rates);
        let gases = Quantity::GASES.iter().zip(rates).take(3).filter(|own| own.1 > 0.0);
        let tonnes = Value::from_iter(
            gases.map(|(gas, rate)| (gas.name(), (rate * owned * TONNES).round())),
        );
        let (latitude, longitude) = position_of(east, north);
        let declared = [year - 1, year].map(|year| json!({"year": year, "tonnes": tonnes}));
        let entry = json!({"name": source.name, "latitude": latitude, "longitude": longitude, "height": height,
            "width": 4.3 * width, "zone": zone, "declared": declared});
        save::<Source>(app, admin, id, entry).await?;
    }
    Ok(())
}

async fn enter_targets(app: &App, admin: &Caller) -> Result<()> {
    let targets = [
        json!({"name": "H₂S at the fence", "kind": "mean", "quantity": "h2s", "goal": 0.006, "groups": ["fence"]}),
        json!({"name": "Hours of strong NH₃", "kind": "exceedance_hours", "quantity": "nh3", "level": 2, "goal": 500, "groups": ["fence"]}),
        json!({"name": "The site's H₂S", "kind": "emissions", "quantity": "h2s", "goal": 40}),
        json!({"name": "H₂S data capture", "kind": "data_capture", "quantity": "h2s", "goal": 95}),
    ];
    for (number, entry) in targets.into_iter().enumerate() {
        save::<Target>(app, admin, &format!("target-{}", number + 1), entry).await?;
    }
    Ok(())
}

/// One from beyond the stretch of fence that had last night's most H₂S, and one from the other side.
async fn enter_complaints(app: &App, admin: &Caller, site: &Site) -> Result<()> {
    let time = (time::now() - DAY) / DAY * DAY + 2 * HOUR + 15 * MINUTE;
    let (moment, at) =
        (site.at(time - 15 * MINUTE), |(latitude, longitude)| Position { latitude, longitude });
    let smell = |station: &usize| moment.reading(*station, &Quantity::H2S);
    let worst =
        (0..site.stations.len() / 2).max_by(|a, b| smell(a).total_cmp(&smell(b))).unwrap_or(0);
    let centre = at(position_of(0.0, 0.0));
    let (east, north) = centre.way_to(at(site.stations[worst].position()));
    for (id, place, times) in
        [("near", "The houses by the fence", 1.1), ("far", "The village", -2.0)]
    {
        let Position { latitude, longitude } = centre.moved(times * east, times * north);
        let entry = json!({"time": time, "place": place, "latitude": latitude, "longitude": longitude,
            "quantity": "h2s", "note": "A smell of rotten eggs. An example for the demo."});
        save::<Complaint>(app, admin, id, entry).await?;
    }
    Ok(())
}

pub async fn enter(app: &App, admin: &Caller, site: &Site) -> Result<()> {
    if app.entries::<Source>(admin)?.is_empty() {
        enter_sources(app, admin).await?;
        enter_targets(app, admin).await?;
        enter_complaints(app, admin, site).await?;
    }
    Ok(app.refresh_forecasts(admin).await.map(drop)?)
}
