//! What rules cost the writes, and how soon an alarm is seen.

use std::time::{Duration, Instant};

use firmware_sim::Site;
use model::time::{DAY, SECOND, now};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};

use crate::{
    load::{Timings, batches, send},
    servers::{Connection, Kind, Server, TOKEN},
};

/// Six for each station, of every kind that reads values, at levels that a plume passes now and then.
fn rule(site: &Site, number: usize) -> Value {
    let mut rule = [
        json!({"kind": "threshold", "quantity": "h2s", "above": 0.3, "deadband": 0.1}),
        json!({"kind": "threshold", "quantity": "nh3", "above": 5, "deadband": 1, "on_delay": "1m"}),
        json!({"kind": "average", "quantity": "voc", "above": 5, "deadband": 1, "window": "15m"}),
        json!({"kind": "rate_of_rise", "quantity": "nh3", "above": 5, "window": "2m"}),
        json!({"kind": "low_battery", "below": 11.8, "deadband": 0.3}),
        json!({"kind": "average", "quantity": "h2s", "above": 0.2, "deadband": 0.05, "window": "1h"}),
    ][number / site.stations.len()]
    .take();
    rule["unit"] = if rule["kind"] == "low_battery" { "V" } else { "ppm" }.into();
    rule["stations"] = json!([site.stations[number % site.stations.len()].id]);
    rule["name"] = format!("Rule {number}").into();
    rule
}

/// For a day up to now. It also prints how far behind the writes the last past event was.
async fn rate_with(site: &Site, rules: Option<usize>, day: &[Vec<u8>]) -> f64 {
    let server = Server::start(Kind::Airshed).await;
    let mut connection = Connection::to(server.port).await;
    send(server.port, &batches(site, [now() - 2 * DAY].into_iter())).await;
    for number in 0..rules.unwrap_or(0) {
        connection.call("PUT", &format!("/api/v1/rules/r{number}"), rule(site, number)).await;
    }
    let all: Value = serde_json::from_slice(&connection.get("/api/v1/rules").await).unwrap();
    for own in all["rules"].as_array().unwrap().iter().filter(|_| rules.is_none()) {
        let path = format!("/api/v1/rules/{}", own["id"].as_str().unwrap());
        connection.call("DELETE", &path, json!({})).await;
    }
    sleep(Duration::from_secs(1)).await;
    let rate = send(server.port, day).await;
    if rules.is_some() {
        let (sent, time) = (Instant::now(), now() - 1200 * SECOND);
        connection.write(format!("air,station=last h2s=20 {time}").as_bytes()).await;
        while connection.get("/api/v1/alarms?station=last").await.len() < 20 {
            sleep(Duration::from_millis(5)).await;
        }
        print!("(past events saved {:.0?} later) ", sent.elapsed());
    }
    rate
}

pub async fn ingest_under_many_rules() {
    let mut ratios = [Timings::default(), Timings::default()];
    for seed in 31..36 {
        let (site, end) = (Site::new(seed, 180), now() / SECOND * SECOND);
        let day = batches(&site, (end - DAY..end).step_by(10_000));
        let none = rate_with(&site, None, &day).await;
        let (usual, many) =
            (rate_with(&site, Some(0), &day).await, rate_with(&site, Some(1000), &day).await);
        println!(
            "M readings a second: {none:.1} with no rule, {usual:.1} by default, {many:.1} with 1,000 more"
        );
        ratios[0].0.push(usual / none);
        ratios[1].0.push(many / none);
    }
    let [usual, many] = ratios.map(|own| own.percentile(50));
    println!("median share of the rate: {usual:.2} by default, {many:.2} with 1,000 more");
}

/// From a write's reply to its alarm's event, while a site of 180 reports every second.
pub async fn write_to_alarm() {
    let (server, site) = (Server::start(Kind::Airshed).await, Site::new(36, 180));
    let mut browser = TcpStream::connect(("127.0.0.1", server.port)).await.unwrap();
    let request = format!(
        "GET /api/v1/stream?quantity=h2s HTTP/1.1\r\nHost: bench\r\nAuthorization: Token {TOKEN}\r\n\r\n"
    );
    browser.write_all(request.as_bytes()).await.unwrap();
    let (mut connection, mut timings) = (Connection::to(server.port).await, Timings::default());
    for number in 0..1000 {
        if number % 30 == 0 {
            connection.write(&batches(&site, [now()].into_iter())[0]).await;
        }
        sleep(Duration::from_millis(30)).await;
        connection.write(format!("air,station=leak{number} h2s=20").as_bytes()).await;
        let (mut heard, place) = (Vec::new(), format!("\"place\":\"leak{number}\""));
        let event = async {
            while !String::from_utf8_lossy(&heard).contains(&place) {
                browser.read_buf(&mut heard).await.unwrap();
            }
        };
        timings.time(event).await;
    }
    println!("reply to alarm event: {timings}");
}
