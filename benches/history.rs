use std::{collections::BTreeMap, path::Path};

use firmware_sim::Site;
use model::{
    Millis,
    time::{DAY, MINUTE, parse_rfc3339, rfc3339},
};
use rustix::process::Signal;
use serde_json::Value;

use crate::{
    load::{START, Timings, batches, readings_in, send},
    servers::{Connection, Kind, Server},
};

fn minutes(days: std::ops::Range<Millis>) -> impl Iterator<Item = Millis> {
    (START + days.start * DAY..START + days.end * DAY).step_by(MINUTE as usize)
}

/// One station's readings for a day, and every station's hourly means. Each round differs.
fn queries(round: usize, day: Millis) -> [String; 2] {
    let quantity = ["voc", "nh3", "h2s", "temperature"][round % 4];
    let period = format!(
        "quantity={quantity}&from={}&to={}",
        rfc3339(START + day * DAY),
        rfc3339(START + (day + 1) * DAY)
    );
    [
        format!("/api/v1/readings?station=s{:03}&{period}", round * 53 % 180 + 1),
        format!("/api/v1/aggregates?step=1h&{period}"),
    ]
}

async fn time_queries(port: u16, day: Millis, rounds: usize, timings: &mut [Timings; 2]) {
    let mut connection = Connection::to(port).await;
    for round in 0..rounds {
        for (query, timings) in queries(round, day).iter().zip(&mut *timings) {
            assert!(timings.time(connection.get(query)).await.len() > 10_000);
        }
    }
}

fn report(when: &str, [one, all]: &[Timings; 2]) {
    println!("{when}: one station's day {one}; all stations' hours {all}");
}

pub async fn queries_when_busy_and_cold() {
    let (site, mut server) = (Site::new(12, 180), Server::start(Kind::Airshed).await);
    send(server.port, &batches(&site, minutes(0..7))).await;
    let (more, mut timings) = (batches(&site, minutes(7..28)), Default::default());
    time_queries(server.port, 3, 200, &mut timings).await;
    report("idle", &std::mem::take(&mut timings));

    let rate = tokio::select! {
        rate = send(server.port, &more) => rate,
        () = time_queries(server.port, 3, usize::MAX, &mut timings) => unreachable!("the queries never end"),
    };
    report(&format!("beside {rate:.1} M readings a second"), &std::mem::take(&mut timings));

    let start_up = server.restart(Signal::KILL).await;
    time_queries(server.port, 27, 1, &mut timings).await;
    report(&format!("first after kill -9 and a start of {start_up:.0} ms"), &timings);
}

/// One write a minute, as a site's gateway would send them.
pub async fn disk_after_a_month() {
    let (site, server) = (Site::new(13, 180), Server::start(Kind::Airshed).await);
    let (mut connection, mut readings) = (Connection::to(server.port).await, 0.0);
    for time in minutes(0..30) {
        let minute = batches(&site, [time].into_iter());
        connection.write(&minute[0]).await;
        readings += readings_in(&minute);
    }
    let bytes = server.disk_bytes().await;
    println!(
        "{:.0} M readings in {:.1} MB: {:.3} bytes each",
        readings / 1e6,
        bytes / 1e6,
        bytes / readings
    );
}

pub async fn ten_times_the_history() {
    let (site, mut server) = (Site::new(14, 180), Server::start(Kind::Airshed).await);
    for days in [0..14, 14..140] {
        for day in days.clone() {
            send(server.port, &batches(&site, minutes(day..day + 1))).await;
        }
        let (start_up, mut timings) = (server.restart(Signal::TERM).await, Default::default());
        time_queries(server.port, 7, 200, &mut timings).await;
        let memory = server.process.peak_megabytes();
        report(
            &format!("{} days, start {start_up:.0} ms, memory {memory:.0} MB", days.end),
            &timings,
        );
    }
}

/// A column's text by time. Of two rows with one time, the first stands.
fn column(file: &Path, time_columns: usize, column: usize) -> BTreeMap<Millis, String> {
    let mut series = BTreeMap::new();
    for row in csv::Reader::from_path(file).unwrap().records().map(Result::unwrap) {
        let time = Vec::from_iter(row.iter().take(time_columns)).join(" ");
        series
            .entry(parse_rfc3339(&format!("{time}Z")).unwrap())
            .or_insert_with(|| row[column].into());
    }
    series
}

pub async fn real_series() {
    let Some(folder) = std::env::var_os("AIRSHED_TEST_DATA") else {
        return println!("not run: AIRSHED_TEST_DATA is not set");
    };
    for (file, time_columns, at) in [("picarro_nh3_2s.csv", 2, 2), ("sgp30_1s.csv", 1, 1)] {
        let series = column(&Path::new(&folder).join("highfreq").join(file), time_columns, at);
        let lines: String = series
            .iter()
            .map(|(time, text)| format!("air,station=lab gas={text} {time}\n"))
            .collect();
        let mut server = Server::start(Kind::Airshed).await;
        server.restart(Signal::TERM).await;
        let (empty, mut timings) = (server.disk_bytes().await, Timings::default());
        timings.time(Connection::to(server.port).await.write(lines.as_bytes())).await;
        server.restart(Signal::TERM).await;

        let reply = timings.time(Connection::to(server.port).await.get("/api/v1/readings")).await;
        let found = serde_json::from_slice::<Value>(&reply).unwrap()["series"][0]["value"].take();
        let found = found.as_array().unwrap().iter().map(|value| value.as_f64().unwrap().to_bits());
        assert!(found.eq(series.values().map(|text| text.parse::<f64>().unwrap().to_bits())));
        let each = (server.disk_bytes().await - empty) / series.len() as f64;
        let (count, [write, read]) = (series.len(), [timings.0[0], timings.0[1]]);
        println!(
            "{file}: {count} readings, bit for bit; write {write:.0} ms, read {read:.0} ms, {each:.2} bytes each"
        );
    }
}
