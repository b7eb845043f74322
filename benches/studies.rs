//! Roses beside pandas, and the studies of a site.

use std::{hint::black_box, process::Command, time::Instant};

use analysis::roses::{Roses, Samples};
use firmware_sim::{SOURCES, Site, position_of};
use model::time::{DAY, HOUR, MINUTE, now, rfc3339};
use serde_json::json;

use crate::{
    jobs::seconds,
    load::{batches, send},
    servers::{Connection, Kind, Server},
};

/// The same four pictures' numbers. It prints its best time, and its count of high values.
const PANDAS: &str = "import sys, time, numpy as np, pandas as pd
frame = pd.DataFrame(dict(zip(['wd', 'ws', 'value'], np.fromfile(sys.argv[1]).reshape(3, -1))))
def roses():
    edges = frame.value.quantile([0.5, 0.75, 0.9, 0.98]).to_numpy()
    own = frame[frame.ws >= 0.5]
    own = own.assign(sector=(own.wd / 10 + 0.5).astype(int) % 36, ring=own.ws.clip(upper=9).astype(int),
        speed=np.searchsorted([2, 4, 6, 8], own.ws, 'right'), level=np.searchsorted(edges, own.value), high=own.value > edges[2])
    return [own.groupby('sector').high.agg(['sum', 'mean']), own.groupby(['sector', 'speed']).size(),
        own.groupby(['sector', 'level']).size(), own.groupby(['sector', 'ring']).value.agg(['mean', 'size'])]
times = []
for _ in range(5):
    began, high = time.perf_counter(), roses()[0]['sum'].sum()
    times.append(time.perf_counter() - began)
print(min(times), high)";

pub fn roses_beside_pandas() {
    for (name, every) in [("hours", HOUR), ("minutes", MINUTE)] {
        let site = Site::new(41, 8);
        let rows = Vec::from_iter(
            (0..3653 * DAY).step_by(every as usize).map(|time| site.at(time).readings(1)),
        );
        let [directions, speeds, values] =
            [7, 6, 1].map(|at| Vec::from_iter(rows.iter().map(|own| own[at])));
        let samples = Samples { directions: &directions, speeds: &speeds, values: &values };
        let timed = |_| {
            let (began, roses) = (Instant::now(), Roses::of(black_box(samples), 36, 90.0, 0.5));
            (began.elapsed().as_secs_f64(), roses.sectors.iter().map(|own| own.above).sum::<u32>())
        };
        let (ours, high) = (0..5).map(timed).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let bytes =
            directions.iter().chain(&speeds).chain(&values).flat_map(|own| own.to_ne_bytes());
        std::fs::write(&file, Vec::from_iter(bytes)).unwrap();
        let printed = Command::new("target/python/bin/python")
            .args(["-c", PANDAS])
            .arg(file.path())
            .output()
            .unwrap();
        let printed = String::from_utf8(printed.stdout).unwrap();
        let (theirs, their_high) = printed.trim().split_once(' ').unwrap();
        let theirs: f64 = theirs.parse().unwrap();
        assert_eq!(their_high, high.to_string());
        println!(
            "ten years of {name}: {:.1} ms; pandas {:.1} ms; {:.1} times as fast",
            1e3 * ours,
            1e3 * theirs,
            theirs / ours
        );
    }
}

async fn enter(connection: &mut Connection, site: &Site) {
    let mut put =
        async |path: &str, body| connection.call("PUT", &format!("/api/v1/{path}"), body).await;
    for station in &site.stations {
        let (latitude, longitude) = station.position();
        put(
            &format!("stations/{}", station.id),
            json!({"latitude": latitude, "longitude": longitude}),
        )
        .await;
    }
    put("zones/works", json!({"name": "Works", "area": 2, "annual_limits": {"h2s": 0.005}})).await;
    for (at, source) in SOURCES.iter().enumerate() {
        let ([east, north, height, width], name) = (source.place, source.name);
        let (latitude, longitude) = position_of(east, north);
        let entry = json!({"name": name, "latitude": latitude, "longitude": longitude, "height": height, "width": 4.3 * width, "zone": "works"});
        put(&format!("sources/{at}"), entry).await;
    }
    for kind in ["mean", "exceedance_hours", "emissions", "data_capture"] {
        put(
            &format!("targets/{kind}"),
            json!({"name": kind, "kind": kind, "quantity": "h2s", "goal": 50, "level": 0.1}),
        )
        .await;
    }
    put("complaints/lane", json!({"time": now() - DAY, "place": "Lane", "latitude": 45.01, "longitude": 10.01, "quantity": "h2s"})).await;
}

/// A year of a reading each ten minutes, and then two days of one a minute.
pub async fn on_a_site() {
    for stations in [180, 1800] {
        let (server, site, end) =
            (Server::start(Kind::Airshed).await, Site::new(43, stations), now() / HOUR * HOUR);
        let days = if stations == 180 { 365 } else { 30 };
        for day in (1..=days).rev() {
            let (start, every) = (end - day * DAY, if day > 2 { 10 * MINUTE } else { MINUTE });
            send(server.port, &batches(&site, (start..start + DAY).step_by(every as usize))).await;
        }
        let mut connection = Connection::to(server.port).await;
        enter(&mut connection, &site).await;
        tokio::time::sleep(std::time::Duration::from_secs(10)).await;
        println!("{stations} stations, {days} days");
        let event = |length| {
            format!("event?quantity=h2s&from={}&to={}", rfc3339(end - length), rfc3339(end))
        };
        let others = [
            "complaints/lane/finding",
            "roses?station=s020&quantity=h2s",
            "trend?station=s020&quantity=h2s",
            "capacity?quantity=h2s",
            "quotas?quantity=h2s",
            "progress",
            "forecast?station=s020&quantity=h2s",
        ];
        for route in [event(HOUR), event(DAY)].into_iter().chain(others.map(Into::into)) {
            let began = Instant::now();
            connection.get(&format!("/api/v1/{route}")).await;
            println!("  {:.3} s: {route}", began.elapsed().as_secs_f64());
        }
        let month = json!({"event": {"quantity": "h2s", "from": end - 30 * DAY, "to": end}});
        for (route, body) in [("jobs/studies", month), ("jobs/forecasts", json!({}))] {
            let job = connection.queue(route, body).await;
            println!("  {:.1} s: {route}", seconds(&connection.finished(&job).await));
        }
        println!("  peak memory: {:.0} MB", server.process.peak_megabytes());
    }
}
