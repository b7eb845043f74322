//! A gateway in the field, and what it takes to test one.

use std::{fs, time::Duration};

use firmware_sim::mqtt::{Endpoint, Message, deliver};
use model::{Quantity, Unit};
use protocols::Sample;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    harness::{Api, Process, START, Server, eventually, free_address, path, problem},
    link::Link,
};

/// A gateway named `mast`, with an MQTT listener, behind a link.
pub struct Field {
    pub server: Server,
    pub link: Link,
    pub gateway: Process,
    pub mqtt: String,
    pub file: String,
}

pub fn invite(api: &Api) -> String {
    api.post("/api/v1/gateways", json!({"name": "mast"}))["code"].as_str().unwrap().into()
}

pub fn listener(address: &str) -> String {
    format!("[mqtt]\nlisten = '{address}'\nallow_anonymous = true\n")
}

/// Publishes NH3 values, and returns when all are acknowledged. Times are seconds from `START`.
pub fn publish(address: &str, station: &str, points: impl IntoIterator<Item = (Option<i64>, f64)>) {
    let port = address.rsplit(':').next().unwrap().parse().unwrap();
    let endpoint =
        Endpoint { host: "127.0.0.1".into(), port, user: String::new(), password: String::new() };
    let sample = |(time, value): (Option<i64>, f64)| Sample {
        time: time.map(|time| (START + time) * 1000),
        ..Sample::new(Quantity::NH3, Some(value), Unit::Ppm)
    };
    let (samples, (outbox, waiting)) =
        (Vec::from_iter(points.into_iter().map(sample)), tokio::sync::mpsc::channel(1 << 16));
    for samples in samples.chunks(500) {
        assert!(outbox.try_send(Message::new(&station.parse().unwrap(), samples)).is_ok());
    }
    drop(outbox);
    let delivery = deliver(&endpoint, "test", waiting, Duration::from_secs(60));
    tokio::runtime::Runtime::new().unwrap().block_on(delivery).unwrap();
}

impl Field {
    /// `top` goes first in the file, and `uplink` after the [uplink] table's own keys.
    pub fn start(top: &str, uplink: &str) -> Self {
        let (server, mqtt) = (Server::start(), free_address());
        let link = Link::to(server.url.trim_start_matches("http://"));
        let (file, code) =
            (path(&server.folder.path().join("gateway.toml")).to_owned(), invite(&server));
        let servers = format!("['http://{}', 'http://{}']", free_address(), link.address);
        let text = format!(
            "spool = 'spool'\n{top}\n[uplink]\nservers = {servers}\nenrolment_code = '{}'\n{uplink}\n{}",
            code.to_lowercase(),
            listener(&mqtt)
        );
        fs::write(&file, text).unwrap();
        let field = Self {
            gateway: Process::start(&["gateway", "--config", &file]),
            server,
            link,
            mqtt,
            file,
        };
        field.wait_until("/condition", "ok");
        field
    }

    pub fn restart(&mut self) {
        self.gateway.kill();
        self.gateway = Process::start(&["gateway", "--config", &self.file]);
    }

    /// Waits for a value in the gateway's record, and returns the record.
    #[track_caller]
    pub fn wait_until(&self, pointer: &str, value: impl Into<Value>) -> Value {
        let value = value.into();
        eventually(&format!("{pointer} to be {value}"), || {
            Some(self.server.json("/api/v1/gateways/mast"))
                .filter(|found| found.pointer(pointer) == Some(&value))
        })
    }

    #[track_caller]
    pub fn wait_for_values(&self, station: &str, values: &[f64]) {
        let query = format!("readings?station={station}&quantity=nh3");
        eventually(&format!("{values:?}"), || {
            (self.server.series(&query)["value"] == json!(values)).then_some(())
        });
    }

    fn refusals(&self, count: usize) -> Value {
        let all = || self.server.json("/api/v1/refusals")["refusals"].take();
        eventually("a refusal", || Some(all()).filter(|all| all.as_array().unwrap().len() == count))
    }
}

#[test]
fn a_repeat_costs_its_batch_nothing_and_latest_goes_by_measurement_time() {
    let field = Field::start("", "");
    let send = |points: &[(i64, f64)]| {
        publish(&field.mqtt, "a", points.iter().map(|&(time, value)| (Some(time), value)))
    };
    send(&[(43_200, 5.0), (1, 1.0), (2, 2.0)]);
    send(&[(1, 1.0), (3, 3.0), (2, 2.0), (32_400, 80.0)]);
    send(&[(1, 9.0)]);
    assert!(field.refusals(1)[0]["cause"].as_str().unwrap().contains("conflict"));
    field.wait_for_values("a", &[1.0, 2.0, 3.0, 80.0, 5.0]);
    assert_eq!(field.server.series("latest")["value"], json!([5.0]));
}

#[test]
fn a_reading_from_2036_waits_in_quarantine_until_it_is_admitted() {
    let (field, ahead) = (Field::start("", ""), 3652 * 86_400);
    publish(&field.mqtt, "a", [(Some(60), 1.0), (Some(ahead), 7.0)]);
    field.refusals(1);
    publish(&field.mqtt, "a", [(Some(ahead + 1), 8.0)]);
    let admit = format!("/api/v1/refusals/{}/admit", field.refusals(2)[0]["id"]);
    assert_eq!(field.server.series("latest")["value"], json!([1.0]));

    let (status, message) = problem(field.server.request(Method::POST, &admit).send().unwrap());
    assert!(status == 400 && message.contains("ahead of the server's clock"), "{message}");
    assert_eq!(
        field.server.post(&admit, json!({"shift": "-3652d", "all_alike": true}))["readings"],
        2
    );
    let stored = field.server.series("readings");
    assert_eq!(stored["time"], json!([0, 1, 60].map(|seconds| (START + seconds) * 1000)));
    assert_eq!(stored["flag"], json!(["time_estimated", "time_estimated", "ok"]));
    assert_eq!(field.refusals(2)[1]["admitted_by"], "admin token");
    assert_eq!(field.server.request(Method::POST, &admit).send().unwrap().status(), 404);
}

#[test]
fn an_unknown_station_is_admitted_under_its_right_name() {
    let server = Server::start();
    let write = server
        .anonymous(Method::POST, "/write?precision=s")
        .bearer_auth(server.new_token("w", "writer"));
    assert_eq!(write.body(format!("air,station=nrth nh3=4 {START}")).send().unwrap().status(), 400);
    let id = server.json("/api/v1/refusals")["refusals"][0]["id"].take();
    server.post(&format!("/api/v1/refusals/{id}/admit"), json!({"station": "north"}));
    assert_eq!(server.series("readings?station=north")["value"], json!([4.0]));
}

#[test]
fn what_the_cap_drops_is_counted_on_the_server() {
    let mut field = Field::start("spool_max_mb = 1", "");
    field.link.set_cut(true);
    publish(&field.mqtt, "a", (0..200_000).map(|n| (Some(n), (n as f64).sqrt())));
    field.restart();
    field.link.set_cut(false);
    let record = eventually("the gap and the rest", || {
        let record = field.server.json("/api/v1/gateways/mast");
        let stored = field.server.series("aggregates?step=1y&stats=count")["count"][0].as_i64()?;
        (stored + record["readings_lost"].as_i64()? == 200_000).then_some(record)
    });
    let gap = record["events"]
        .as_array()
        .unwrap()
        .iter()
        .find(|event| event["kind"] == "spool_full")
        .unwrap();
    let lost = gap["readings_lost"].as_i64().unwrap();
    assert_eq!([&gap["from"], &gap["to"]], [START * 1000, (START + lost - 1) * 1000]);
    assert_eq!(field.server.series("readings")["time"][0], (START + lost) * 1000);
    assert_eq!(record["events"][0]["kind"], "restart");
}

#[test]
fn a_metered_link_waits_for_its_batch_but_not_for_a_threshold() {
    let field = Field::start("", "batch_every = '1h'");
    publish(&field.mqtt, "a", [(None, 1.0), (None, 26.0)]);
    field.wait_for_values("a", &[1.0, 26.0]);
    let before = field.link.bytes();
    (0..50).for_each(|_| publish(&field.mqtt, "a", [(None, 27.0)]));
    assert_eq!(field.server.series("latest")["value"], json!([26.0]));
    publish(&field.mqtt, "a", [(None, 2.0)]);
    field.wait_for_values("a", &[&[1.0, 26.0], &[27.0; 50][..], &[2.0]].concat());
    assert!(field.link.bytes() - before < 5000);
}

#[test]
fn a_program_sounds_with_the_link_down() {
    let script = r#"['/bin/sh', '-c', 'echo "$1 $AIRSHED_STATION" >> "$0"', 'LOG']"#;
    let log = tempfile::NamedTempFile::new().unwrap();
    let siren = format!(
        "[[program]]\nsiren = 'yard'\ncommand = {}\n[[threshold]]\nquantity = 'nh3'\nabove = 10\nsiren = 'yard'",
        script.replace("LOG", path(log.path()))
    );
    let field = Field::start("", &siren);
    field.link.set_cut(true);
    let heard = |expected: &str| {
        eventually(expected, || (fs::read_to_string(&log).unwrap() == expected).then_some(()))
    };
    heard("off \n");
    publish(&field.mqtt, "old", [(Some(0), 99.0)]);
    publish(&field.mqtt, "$(id)", [(None, 11.0)]);
    heard("off \non $(id)\n");
    field.link.set_cut(false);
    field.wait_until("/heartbeat/sirens/0", "yard");
    field.server.post("/api/v1/gateways/mast/commands", json!({"action": "reset_sirens"}));
    heard("off \non $(id)\noff \n");
}
