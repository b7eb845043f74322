//! The queue, and reports.

use std::time::{Duration, Instant};

use firmware_sim::Site;
use model::time::{DAY, now};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::{
    load::{START, Timings, batches, send},
    servers::{Connection, Kind, LocalCluster, Server},
};

const EVERYTHING: &str = "jobs/exports?from=2026-01-01T00:00:00Z&to=2026-02-01T00:00:00Z";

async fn load(port: u16, days: i64) -> Connection {
    let site = Site::new(31, 180);
    for day in (0..days).map(|day| START + day * DAY) {
        send(port, &batches(&site, (day..day + DAY).step_by(60_000))).await;
    }
    let mut connection = Connection::to(port).await;
    let limit = json!({"name": "Permit", "quantity": "h2s", "value": 0.05, "unit": "ppm", "period": "1h", "source": "Ours"});
    connection.call("PUT", "/api/v1/limits/permit", limit).await;
    // The history's alarms are worked out first.
    sleep(Duration::from_secs(10)).await;
    connection
}

impl Connection {
    pub async fn queue(&mut self, route: &str, body: Value) -> String {
        format!("/api/v1/jobs/{}", self.call("POST", &format!("/api/v1/{route}"), body).await["id"])
    }

    async fn job(&mut self, job: &str) -> Value {
        serde_json::from_slice(&self.get(job).await).unwrap()
    }

    pub async fn finished(&mut self, job: &str) -> Value {
        loop {
            match self.job(job).await {
                job if job["ended"].is_null() => sleep(Duration::from_millis(20)).await,
                job if job["state"] == "done" => return job,
                job => panic!("{job}"),
            }
        }
    }

    async fn report(&mut self, kind: &str) -> Value {
        let job = self.queue("reports", json!({"kind": kind, "date": "2026-01-15"})).await;
        self.finished(&job).await
    }

    async fn remove(&mut self, job: &str) {
        self.call("DELETE", job, json!({})).await;
    }

    async fn time_writes(&mut self, timings: &mut Timings) {
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(2) {
            timings
                .time(self.write(format!("air,station=s001 h2s=0.01 {}", now()).as_bytes()))
                .await;
            sleep(Duration::from_millis(1)).await;
        }
    }
}

pub fn seconds(job: &Value) -> f64 {
    (job["ended"].as_f64().unwrap() - job["submitted"].as_f64().unwrap()) / 1000.0
}

async fn writes_with_every_seat_busy(connection: &mut Connection) {
    let (mut idle, mut busy) = (Timings::default(), Timings::default());
    for _ in 0..4 {
        connection.time_writes(&mut idle).await;
        let jobs = [
            connection.queue(EVERYTHING, json!({})).await,
            connection.queue(EVERYTHING, json!({})).await,
        ];
        connection.time_writes(&mut busy).await;
        assert!(
            connection.job(&jobs[1]).await["ended"].is_null(),
            "the seats were not busy throughout"
        );
        for job in &jobs {
            connection.remove(job).await;
        }
        sleep(Duration::from_secs(7)).await;
    }
    println!(
        "a write, idle: {idle}\nevery seat busy: {busy} ({:.2} times)",
        busy.percentile(99) / idle.percentile(99)
    );
}

pub async fn on_one_machine() {
    let server = Server::start(Kind::Airshed).await;
    let mut connection = load(server.port, 31).await;
    writes_with_every_seat_busy(&mut connection).await;
    let mut times = Vec::new();
    for order in ["fair", "fifo"] {
        connection.call("PUT", "/api/v1/scheduler", json!({"others": {"order": order}})).await;
        let large = connection.queue(EVERYTHING, json!({})).await;
        sleep(Duration::from_millis(200)).await;
        times.push(seconds(&connection.report("daily").await));
        let job = connection.finished(&large).await;
        println!(
            "{order}: a day's report {:.2} s, behind a month's export of {:.1} s",
            times[times.len() - 1],
            seconds(&job)
        );
        connection.remove(&large).await;
    }
    println!("{:.1} times sooner", times[1] / times[0]);
    sleep(Duration::from_secs(7)).await;
    println!("a month's report: {:.2} s", seconds(&connection.report("monthly").await));
    println!("peak memory: {:.0} MB", server.process.peak_megabytes());
}

pub async fn in_a_cluster() {
    let cluster = LocalCluster::start().await;
    let mut connection = load(cluster.port, 31).await;
    let large = connection.queue(EVERYTHING, json!({})).await;
    let jobs = [
        connection.report("daily").await,
        connection.report("monthly").await,
        connection.finished(&large).await,
    ];
    let sum = |field: &str| jobs.iter().map(|own| own[field].as_u64().unwrap()).sum::<u64>();
    println!(
        "{} of {} tasks ran on the owner of their data",
        sum("local_tasks"),
        sum("tasks") - jobs.len() as u64
    );
    connection.remove(&large).await;
    sleep(Duration::from_secs(10)).await;
    println!("a month's report: {:.2} s", seconds(&connection.report("monthly").await));
    sleep(Duration::from_secs(5)).await;
    writes_with_every_seat_busy(&mut connection).await;
}
