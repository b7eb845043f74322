//! What overlays cost a query, and the answers that are built on queries.

use firmware_sim::Site;
use model::time::{DAY, HOUR, MINUTE, now, rfc3339};
use rustix::process::Signal;
use serde_json::json;

use crate::{
    load::{Timings, batches, send},
    servers::{Connection, Kind, Server},
};

/// A reading a minute up to now, with the stations placed.
async fn site_with_history(seed: u64, stations: usize, days: i64) -> (Site, Server, i64) {
    let (site, mut server) =
        (Site::new(seed, stations).with_faults(0.06), Server::start(Kind::Airshed).await);
    let (start, mut connection) =
        (now() / MINUTE * MINUTE - days * DAY, Connection::to(server.port).await);
    for station in &site.stations {
        let (latitude, longitude) = station.position();
        let details = json!({"latitude": latitude, "longitude": longitude});
        connection.call("PUT", &format!("/api/v1/stations/{}", station.id), details).await;
    }
    for day in 0..days {
        let times = (start + day * DAY..start + (day + 1) * DAY).step_by(MINUTE as usize);
        send(server.port, &batches(&site, times)).await;
    }
    server.restart(Signal::TERM).await;
    (site, server, start)
}

/// Each gas is calibrated monthly, in mid-hour. `raw=true` leaves the calibrations out, so the two
/// can take turns.
pub async fn a_year_under_calibrations() {
    let (site, server, start) = site_with_history(21, 18, 365).await;
    let mut connection = Connection::to(server.port).await;
    for (station, number) in site.stations.iter().zip(0..) {
        for (month, quantity) in
            (0..12).flat_map(|month| ["voc", "nh3", "h2s", "lel"].map(|gas| (month, gas)))
        {
            let from = start + month * 30 * DAY + number * HOUR + 17 * MINUTE + 1;
            let body = json!({"kind": "calibration", "station": station.id, "quantity": quantity, "from": from,
                "gain": 1.01 + month as f64 / 50.0, "offset": -0.002, "unit": if quantity == "lel" { "%LEL" } else { "ppm" }, "reason": "monthly"});
            connection.call("POST", "/api/v1/overlays", body).await;
        }
    }
    for (query, rounds) in [
        ("aggregates?station=s007&quantity=h2s&step=1d", 200),
        ("aggregates?station=s007&quantity=h2s&step=1h", 200),
        ("aggregates?station=s007&step=1d", 50),
        ("aggregates?quantity=h2s&step=1mo", 10),
        ("aggregates?station=s007&quantity=h2s&step=1d&stats=p98", 50),
        ("readings?station=s007&quantity=h2s", 20),
    ] {
        let mut timings: [Timings; 2] = Default::default();
        for round in 0..2 * rounds {
            let path = format!("/api/v1/{query}&raw={}", round % 2 == 0);
            timings[round % 2].time(connection.get(&path)).await;
        }
        let [without, with] = timings.map(|own| own.percentile(50));
        println!(
            "{query}: {without:.2} ms without, {with:.2} ms with, ratio {:.2}",
            with / without
        );
    }
    let year = format!("from={}", rfc3339(start));
    let mut entry = Timings::default();
    for _ in 0..20 {
        let body = json!({"kind": "maintenance", "station": "s001", "reason": "a visit"});
        entry.time(connection.call("POST", "/api/v1/overlays", body)).await;
    }
    println!("entering an overlay beside 864 others: {entry}");
    let queries = [
        format!("compliance?limit=california-h2s-1h&{year}"),
        format!("compliance?limit=acgih-h2s-15min&station=s007&{year}"),
        format!("checks?station=s007&{year}"),
        format!("explain?station=s007&quantity=h2s&{year}&to={}", rfc3339(now())),
    ];
    time_each(&server, &queries).await;
}

async fn time_each(server: &Server, queries: &[String]) {
    let mut connection = Connection::to(server.port).await;
    for query in queries {
        let mut timings = Timings::default();
        for _ in 0..3 {
            timings.time(connection.get(&format!("/api/v1/{query}"))).await;
        }
        println!("{}: {:.0} ms", query.split("&from").next().unwrap(), timings.percentile(50));
    }
    println!("peak memory {:.0} MB", server.process.peak_megabytes());
}
