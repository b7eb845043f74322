//! The pages, as a browser asks for them.

use std::{
    cell::Cell,
    io::{Read, Write},
    time::Duration,
};

use firmware_sim::Site;
use futures_util::future::join_all;
use model::time::{DAY, HOUR, MINUTE, SECOND, now};
use tokio::{
    io::AsyncWriteExt,
    net::TcpStream,
    time::{sleep, sleep_until},
};

use crate::{
    load::{Timings, batches, send},
    servers::{Connection, Kind, Server, TOKEN},
};

const PAGES: usize = 1000;
const PACE: Duration = Duration::from_secs(5);

fn request(path: &str, more: &str) -> String {
    format!(
        "GET {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Token {TOKEN}\r\nAccept-Encoding: gzip\r\n{more}\r\n"
    )
}

/// With the headers.
fn bytes_on_the_wire(port: u16, path: &str) -> usize {
    let (mut stream, mut reply) =
        (std::net::TcpStream::connect(("127.0.0.1", port)).unwrap(), Vec::new());
    stream.write_all(request(path, "Connection: close\r\n").as_bytes()).unwrap();
    stream.read_to_end(&mut reply).unwrap();
    assert!(reply.starts_with(b"HTTP/1.1 200"), "{path}");
    reply.len()
}

async fn time_page(port: u16, path: impl Fn(usize) -> String) -> Timings {
    let mut timings = Timings::default();
    for round in 0..40 {
        timings.time(async { bytes_on_the_wire(port, &path(round)) }).await;
    }
    timings
}

async fn place(port: u16, site: &Site) {
    let row = |own: &firmware_sim::Station| {
        format!("{},{},{},{}\n", own.id, own.name, own.position().0, own.position().1)
    };
    let table = String::from_iter(
        ["station,name,latitude,longitude\n".to_owned()]
            .into_iter()
            .chain(site.stations.iter().map(row)),
    );
    assert_eq!(
        Connection::to(port).await.request("POST", "/api/v1/imports", table.as_bytes()).await.0,
        200
    );
}

pub async fn a_year_against_a_day() {
    for every in [MINUTE, 10 * SECOND] {
        let (server, site, end) = (Server::start(Kind::Airshed).await, Site::new(41, 4), now());
        for month in 0..12 {
            let start = end - (12 - month) * 31 * DAY;
            send(server.port, &batches(&site, (start..start + 31 * DAY).step_by(every as usize)))
                .await;
        }
        sleep(Duration::from_secs(3)).await;
        for page in ["/station?id=", "/explore?quantity=h2s&station="] {
            let time = async |span| {
                time_page(server.port, |round| format!("{page}s00{}&span={span}", round % 4 + 1))
                    .await
            };
            let (day, week, year) = (time("1d").await, time("1w").await, time("1y").await);
            let ratio = year.percentile(50) / day.percentile(50);
            println!(
                "every {} s, {page}: day {day}; week {week}; year {year}; ratio {ratio:.2}",
                every / SECOND
            );
        }
    }
}

pub async fn overview_of_small_and_large_sites() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/web/assets")).unwrap();
    let names = folder
        .map(|own| own.unwrap().file_name().into_string().unwrap())
        .chain(["manifest.json".into()]);
    let files = Vec::from_iter(names.map(|own| {
        if own == "worker.js" { "/worker.js".into() } else { format!("/static/{own}") }
    }));
    for count in [180, 18_000] {
        let (server, site) = (Server::start(Kind::Airshed).await, Site::new(42, count));
        place(server.port, &site).await;
        send(server.port, &batches(&site, (now() - HOUR..=now()).step_by(MINUTE as usize))).await;
        sleep(Duration::from_secs(3)).await;
        let assets: usize = files.iter().map(|own| bytes_on_the_wire(server.port, own)).sum();
        println!(
            "{count} stations: the overview has {} bytes, and every static file {assets}",
            bytes_on_the_wire(server.port, "/")
        );
        for path in [
            "/",
            &format!("/?at={}", now() - 30 * MINUTE),
            "/stations",
            "/station?id=s001",
            "/api/v1/home",
        ] {
            println!("  {path}: {}", time_page(server.port, |_| path.into()).await);
        }
    }
}

/// Half show the overview and half some station, each asking as `live.js` does. Every fifth never reads.
async fn open_page(port: u16, number: usize, start: tokio::time::Instant, refreshes: &Cell<usize>) {
    sleep_until(start + PACE * number as u32 / PAGES as u32).await;
    let path = match number % 2 {
        0 => format!("/?gas={}", ["h2s", "nh3", "voc", "lel"][number / 2 % 4]),
        _ => format!("/station?id=s{:03}", number / 2 % 180 + 1),
    };
    if number.is_multiple_of(5) {
        let mut stalled = TcpStream::connect(("127.0.0.1", port)).await.unwrap();
        stalled
            .write_all(request(&path, "Airshed-Refresh: all\r\n").repeat(50).as_bytes())
            .await
            .unwrap();
        return std::future::pending().await;
    }
    let mut connection = Connection::to(port).await;
    for round in number / 10.. {
        // A day's charts are due once a minute, times the pace in seconds.
        let wanted = if round % 60 == 0 { "all" } else { "live" };
        assert_eq!(
            connection
                .exchange(request(&path, &format!("Airshed-Refresh: {wanted}\r\n")).as_bytes())
                .await
                .0,
            200
        );
        refreshes.set(refreshes.get() + 1);
    }
}

pub async fn ingest_under_open_pages() {
    let mut shares = Timings::default();
    for seed in 43..50 {
        let (site, end) = (Site::new(seed, 180), now() / SECOND * SECOND);
        let first = batches(&site, [end - 5 * DAY].into_iter());
        let load = batches(&site, (end - 4 * DAY..end).step_by(10_000));
        let rate = async |pages: usize| {
            let (server, refreshes) = (Server::start(Kind::Airshed).await, Cell::new(0));
            place(server.port, &site).await;
            let port = server.port;
            send(port, &first).await;
            let (start, mut rate) = (tokio::time::Instant::now(), 0.0);
            tokio::select! {
                _ = join_all((0..pages).map(|own| open_page(port, own, start, &refreshes))), if pages > 0 => {}
                () = async { sleep(2 * PACE).await; refreshes.set(0); rate = send(port, &load).await } => {}
            }
            (rate, refreshes.get())
        };
        let ((alone, _), (watched, refreshes)) = (rate(0).await, rate(PAGES).await);
        println!(
            "M readings a second: {alone:.1} alone, {watched:.1} with {PAGES} pages, which got {refreshes} refreshes meanwhile"
        );
        shares.0.push(watched / alone);
    }
    println!("median share of the rate: {:.2}", shares.percentile(50));
}
