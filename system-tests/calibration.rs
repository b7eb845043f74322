//! Overlays, collocation, and the explanation of a number.

use model::time::{HOUR, now};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    aggregates::first,
    harness::{Api, START, Server, at, minutes},
};

/// On `north`, unless the fields say otherwise. Returns its id.
#[track_caller]
pub fn overlay(api: &Api, kind: &str, fields: Value) -> i64 {
    api.post("/api/v1/overlays", overlay_body(kind, fields))["id"].as_i64().unwrap()
}

fn overlay_body(kind: &str, mut fields: Value) -> Value {
    (fields["kind"], fields["reason"]) = (kind.into(), "a test".into());
    if ["station", "group", "device"].iter().all(|key| fields.get(key).is_none()) {
        fields["station"] = "north".into();
    }
    fields
}

pub fn undo(api: &Api, id: i64) -> Value {
    api.post(&format!("/api/v1/overlays/{id}/undo"), json!({"reason": "a slip"}))
}

#[test]
fn every_answer_follows_a_calibration_until_it_is_undone() {
    let mut server = Server::start();
    server.write_series("h2s_ppb", minutes(0..2880, 10.0));
    server.restart(true);
    let terms =
        json!({"quantity": "h2s", "from": at(1470), "gain": 2, "offset": -0.005, "unit": "ppm"});
    let id = overlay(&server, "calibration", terms);
    server.in_every_state(|api| {
        let edge = format!("from={}&to={}", at(1469), at(1471));
        assert_eq!(api.values(&edge), [10.0, 15.0]);
        assert_eq!(api.values(&format!("{edge}&unit=ppm")), [0.01, 0.015]);
        assert_eq!(api.values(&format!("{edge}&raw=true")), [10.0, 10.0]);
        assert_eq!(api.series("latest")["value"], json!([15.0]));
        let hours = api.series("aggregates?step=1h");
        assert_eq!([23, 24, 25].map(|hour| hours["mean"][hour].clone()), [10.0, 12.5, 15.0]);
        assert!(api.get("/api/v1/export").text().unwrap().ends_with("23:59:00Z,15,ppb,ok\n"));
        assert!(
            api.get(&format!("/station?id=north&to={}", at(2880)))
                .text()
                .unwrap()
                .contains("max 15")
        );
    });
    let undone = undo(&server, id);
    assert_eq!((&undone["undone"]["by"], &undone["applies"]), (&json!("admin token"), &json!([])));
    assert_eq!(server.series("aggregates?step=1mo")["max"], json!([10.0]));
    let log = server.json("/api/v1/audit")["entries"].take();
    assert_eq!(
        [&log[1]["action"], &log[0]["action"]],
        ["entered a calibration", "undid a calibration"]
    );
    assert_eq!(
        server.json("/api/v1/overlays?station=north&kind=calibration")["overlays"][0]["id"],
        id
    );
}

#[test]
fn a_drifting_calibration_runs_from_one_check_to_the_other() {
    let mut server = Server::start();
    // The truth is 5 throughout, while the zero goes from 0 to 2 and the sensitivity from 1 to 0.8.
    let raw = |minute: i64| (60 * minute, 5.0 + minute as f64 / 1000.0);
    server.write_series("nh3", (0..=1000).map(raw));
    let check = |minute, zero, span| json!({"time": at(minute), "zero": zero, "span": span, "span_gas": 50});
    overlay(
        &server,
        "calibration",
        json!({"quantity": "nh3", "unit": "ppm", "checks": [check(1000, 2, 42), check(0, 0, 50)]}),
    );
    overlay(
        &server,
        "calibration",
        json!({"quantity": "nh3", "unit": "ppm", "checks": [check(1000, 2, 42)]}),
    );
    server.in_every_state(|api| {
        assert_eq!(api.values(""), [5.0; 1001]);
        assert_eq!(first(&api.series("aggregates?step=1d"), &["mean", "min", "max"]), [5.0; 3]);
    });
}

#[test]
fn an_open_calibration_lasts_until_a_later_one_or_another_device() {
    let server = Server::start();
    server.write_series("h2s", (0..6).map(|hour| (3600 * hour, 1.0)));
    server.write_as("south", "h2s", (0..6).map(|hour| (3600 * hour, 1.0)));
    for (hour, gain) in [(2, 3), (1, 2)] {
        overlay(
            &server,
            "calibration",
            json!({"quantity": "h2s", "from": at(60 * hour), "gain": gain}),
        );
    }
    assert_eq!(server.values("station=north"), [1.0, 2.0, 3.0, 3.0, 3.0, 3.0]);
    let installs = [("south", 0), ("north", 240)]
        .map(|(station, from)| json!({"device": "X", "station": station, "from": at(from)}));
    server.post("/api/v1/installs", json!({"installs": installs}));
    assert_eq!(server.values("station=north"), [1.0, 2.0, 3.0, 3.0, 1.0, 1.0]);
    server.post("/api/v1/overlays/1/end", json!({"reason": "long over"}));
    assert_eq!(server.values("station=north"), [1.0, 2.0, 3.0, 3.0, 1.0, 1.0]);
    overlay(
        &server,
        "calibration",
        json!({"device": "X", "quantity": "h2s", "from": at(180), "gain": 7}),
    );
    assert_eq!(server.values("station=north"), [1.0, 2.0, 3.0, 3.0, 7.0, 7.0]);
    assert_eq!(server.values("station=south"), [1.0, 1.0, 1.0, 7.0, 1.0, 1.0]);
}

#[test]
fn maintenance_ends_by_itself_or_early_and_keeps_the_readings() {
    let server = Server::start();
    server.send(Method::PUT, "/api/v1/stations/north", json!({"groups": ["fence"]}));
    let start = (now() - 3 * HOUR) / HOUR * HOUR;
    let minute = |minute: i64| start / 1000 - START + 60 * minute;
    server.write_series("h2s", [0, 30, 60].map(|own| (minute(own), 9.0)));
    let id = overlay(&server, "maintenance", json!({"group": "fence", "from": start}));
    assert_eq!(
        server.series("readings?group=fence")["flag"],
        json!(["maintenance", "maintenance", "ok"])
    );
    assert_eq!(
        server.series("aggregates?step=1y&stats=count")["count"]
            .as_array()
            .unwrap()
            .last()
            .unwrap(),
        1
    );
    server.post(
        &format!("/api/v1/overlays/{id}/end"),
        json!({"reason": "done", "time": start + HOUR / 4}),
    );
    overlay(&server, "gas_test", json!({"from": start + HOUR, "duration": "5m"}));
    assert_eq!(
        server.series("readings?raw=true")["flag"],
        json!(["maintenance", "ok", "calibration"])
    );
}

#[test]
fn a_wrong_overlay_is_refused_with_its_cause() {
    let server = Server::start();
    server.write_series("h2s_ppb", minutes(0..1, 1.0));
    let dead = json!([{"time": at(0), "zero": 1, "span": 1, "span_gas": 50}]);
    for (kind, fields, cause) in [
        ("calibration", json!({"from": at(0), "gain": 2}), "quantity"),
        ("calibration", json!({"from": at(0), "quantity": "h2s", "offset": 2}), "`unit`"),
        ("calibration", json!({"from": at(0), "quantity": "h2s", "gain": -1}), "a gain lies"),
        (
            "calibration",
            json!({"from": at(0), "quantity": "h2s", "offset": 1, "unit": "V"}),
            "does not convert",
        ),
        ("calibration", json!({"quantity": "h2s", "unit": "ppm", "checks": dead}), "above `zero`"),
        ("invalidation", json!({"from": START}), "milliseconds"),
        ("invalidation", json!({"from": at(5), "to": at(1)}), "end after"),
        ("invalidation", json!({}), "`from`"),
        ("invalidation", json!({"from": at(0), "quantity": "hs2"}), "misspelt"),
        ("maintenance", json!({"duration": "8d"}), "7 days"),
    ] {
        let message = server.refusal(Method::POST, "/api/v1/overlays", overlay_body(kind, fields));
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(server.json("/api/v1/overlays")["overlays"], json!([]));
}

#[test]
fn an_explanation_accounts_for_every_reading() {
    let server = Server::start();
    server.write_series("h2s_ppb", minutes(0..50, 10.0).chain(minutes(50..55, 500.0)));
    let calibration =
        overlay(&server, "calibration", json!({"quantity": "h2s", "from": at(0), "gain": 3}));
    let invalidation = overlay(&server, "invalidation", json!({"from": at(50), "to": at(60)}));
    let query = format!(
        "station=north&quantity=h2s&step=1h&from={}&unit=ug/m3&reference_temperature=0",
        at(0)
    );
    let found = server.json(&format!("/api/v1/explain?{query}"));
    assert_eq!(found["mean"], server.series(&format!("aggregates?{query}"))["mean"][0]);
    assert_eq!(format!("{:.1}", found["mean"].as_f64().unwrap()), "45.6");
    assert_eq!(
        found["completeness"],
        json!({"coverage": 50.0 / 60.0, "minutes": 50, "reporting_period_seconds": 60.0})
    );
    assert_eq!(
        found["left_out"],
        json!([{"flag": "invalid", "overlay": invalidation, "count": 5}])
    );
    assert_eq!(
        (&found["overlays"][0]["id"], &found["overlays"][1]["entered"]["reason"]),
        (&json!(calibration), &json!("a test"))
    );
    assert_eq!(
        (&found["conversions"][0]["molar_mass"], &found["conversions"][0]["reference_temperature"]),
        (&json!(34.08), &json!(0.0))
    );
    let readings = found["readings"].as_array().unwrap();
    assert_eq!(
        (readings.len(), &readings[0]["raw"], &readings[0]["value"]),
        (55, &json!(10.0), &found["mean"])
    );
    assert_eq!(
        (&readings[54]["counts"], &readings[54]["flagged_by"]),
        (&json!(false), &json!(invalidation))
    );
}

#[test]
fn a_collocation_corrects_a_sensor_to_the_reference() {
    let server = Server::start();
    let truth = |minute: i64| 10.0 + (minute / 60 * 7 % 20) as f64;
    server.write_as("reference", "h2s_ppb", (0..1440).map(|minute| (60 * minute, truth(minute))));
    // The last hour is too incomplete to count.
    server.write_series(
        "h2s",
        (0..1410).map(|minute| (60 * minute, (2.0 * truth(minute) + 4.0) / 1000.0)),
    );
    server.write_as(
        "dead",
        "h2s_ppb",
        (0..1440).map(|minute| (60 * minute, (minute / 60 % 2) as f64)),
    );
    overlay(&server, "calibration", json!({"quantity": "h2s", "from": at(0), "gain": 9}));
    let mut study = json!({"stations": ["north", "dead"], "quantity": "h2s", "reference": "reference", "from": at(0), "to": at(1440)});
    let found = server.post("/api/v1/collocation", study.clone());
    let (north, rounded) =
        (&found["sensors"][1], |value: &Value| (value.as_f64().unwrap() * 1e6).round() / 1e6);
    assert_eq!(
        ["slope", "intercept", "r_squared"].map(|name| rounded(&north["fit"][name])),
        [2.0, 4.0, 1.0]
    );
    assert_eq!(
        (&north["pairs"], &found["precision"]["periods"], &found["unit"]),
        (&json!(23), &json!(23), &json!("ppb"))
    );

    study["apply"] = json!({"reason": "spring collocation"});
    assert!(
        server.refusal(Method::POST, "/api/v1/collocation", study.clone()).contains("too poorly")
    );
    study["stations"] = json!(["north"]);
    assert_eq!(server.post("/api/v1/collocation", study)["calibrations"][0]["id"], 2);
    assert_eq!(server.values("station=north&unit=ppb"), Vec::from_iter((0..1410).map(truth)));
}
