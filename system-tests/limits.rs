//! Met, exceeded, or cannot tell.

use model::{Flag, Quantity, Reading, Unit};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    calibration::overlay,
    devices::virtual_port,
    harness::{Api, Process, START, Server, at, eventually, minutes},
};

/// Of `north`, from the start.
fn judged(api: &Api, limit: &str, hours: i64) -> Value {
    let period = format!("from={}&to={}", at(0), at(60 * hours));
    api.json(&format!("/api/v1/compliance?limit={limit}&station=north&list=all&{period}"))["stations"][0].take()
}

/// Each period's verdict, or its doubt.
fn verdicts(api: &Api, limit: &str, hours: i64) -> Vec<String> {
    let word = |own: &Value| own["doubt"].as_str().or(own["verdict"].as_str()).unwrap().into();
    judged(api, limit, hours)["periods"].as_array().unwrap().iter().map(word).collect()
}

const CALIFORNIA: &str = "california-h2s-1h";

#[test]
fn too_little_data_cannot_tell_until_the_rest_comes() {
    let mut server = Server::start();
    server.write_series(
        "h2s_ppb",
        minutes(0..40, 10.0).chain(minutes(60..105, 31.0)).chain(minutes(180..240, 5.0)),
    );
    assert_eq!(
        verdicts(&server, CALIFORNIA, 5),
        ["too_little_data", "exceeded", "no_data", "met", "no_data"]
    );
    server.write_series("h2s_ppb", minutes(40..60, 70.0));
    server.in_every_state(|api| {
        let found = judged(api, CALIFORNIA, 5);
        assert_eq!(
            ["met", "exceeded", "cannot_tell"].map(|key| &found[key]),
            [2, 1, 2],
            "30 ppb is equal, and passes"
        );
        assert_eq!([&found["share_above"], &found["highest"]], [1.0 / 3.0, 0.031]);
    });
    let listed =
        server.json(&format!("/api/v1/compliance?limit={CALIFORNIA}&from={}", at(0)))["stations"]
            [0]["periods"]
            .take();
    assert_eq!(
        (listed.as_array().unwrap().len(), &listed[0]["start"]),
        (1, &json!((START + 3600) * 1000))
    );
}

#[test]
fn the_reference_temperature_can_decide() {
    let server = Server::start();
    server.write_series("h2s_ppb", minutes(0..60, 41.0));
    let mut limit = server.json("/api/v1/limits/gb14554-h2s-class-2-new")["limit"].take();
    limit["reference_temperature"] = 25.into();
    assert!(
        server
            .refusal(Method::PUT, "/api/v1/limits/gb14554-h2s-class-2-new", limit.clone())
            .contains("preset")
    );
    server.send(Method::PUT, "/api/v1/limits/permit", limit);
    assert_eq!(
        ["gb14554-h2s-class-2-new", "permit"].map(|id| verdicts(&server, id, 1)),
        [["exceeded"], ["met"]]
    );
    server.send(Method::DELETE, "/api/v1/limits/permit", json!({}));
    assert_eq!(server.get("/api/v1/limits/permit").status(), 404);
}

#[test]
fn hourly_readings_cannot_show_that_a_half_hour_limit_is_met() {
    let server = Server::start();
    server.write_series("h2s_ppb", [(0, 1.0), (3600, 50.0), (7200, 1.0)]);
    assert_eq!(
        verdicts(&server, "who-h2s-30min", 2),
        ["too_seldom", "no_data", "exceeded", "no_data"]
    );
    assert_eq!(judged(&server, "who-h2s-30min", 2)["share_above"], Value::Null);
}

#[test]
fn a_rolling_period_finds_what_fixed_ones_split() {
    let server = Server::start();
    server.write_series(
        "h2s",
        minutes(-60..55, 0.0).chain(minutes(55..65, 11.0)).chain(minutes(65..120, 0.0)),
    );
    let found = judged(&server, "niosh-h2s-10min", 2);
    assert_eq!(["met", "exceeded", "cannot_tell"].map(|key| &found[key]), [119, 1, 0]);
    assert_eq!(
        (&found["periods"][64]["start"], &found["periods"][64]["value"]),
        (&json!((START + 55 * 60) * 1000), &json!(11.0))
    );
}

#[test]
fn one_reading_breaks_a_ceiling_unless_it_was_span_gas() {
    let server = Server::start();
    server.write_series(
        "h2s",
        minutes(0..50, 0.0).chain(minutes(50..51, 25.0)).chain(minutes(60..61, 25.0)),
    );
    assert_eq!(verdicts(&server, "osha-h2s-ceiling", 2), ["exceeded", "exceeded"]);
    overlay(&server, "gas_test", json!({"from": at(50), "duration": "15m"}));
    assert_eq!(verdicts(&server, "osha-h2s-ceiling", 2), ["met", "no_data"]);
}

#[test]
fn a_sensor_at_full_scale_cannot_show_that_a_higher_limit_is_met() {
    let mut server = Server::start();
    let reading = |minute: i64| {
        let (station, time) = ("north".parse().unwrap(), (START + 60 * minute) * 1000);
        let (value, flag) = if minute == 90 { (10.0, Flag::OverRange) } else { (1.0, Flag::Ok) };
        Reading {
            station,
            quantity: Quantity::H2S,
            time,
            value: Some(value),
            unit: Unit::Ppm,
            flag,
            device: "a".into(),
        }
    };
    server.uplink(&Vec::from_iter((0..600).map(reading)));
    server.in_every_state(|api| {
        assert_eq!(verdicts(api, "osha-h2s-ceiling", 2), ["met", "over_range"])
    });
}

#[test]
fn a_coarse_sensor_cannot_judge_a_fine_limit() {
    let server = Server::start();
    server.write_series(
        "h2s",
        minutes(0..60, 0.0).chain(minutes(60..120, 0.1)).chain(minutes(120..180, 2.0)),
    );
    assert_eq!(verdicts(&server, CALIFORNIA, 3), ["met", "exceeded", "exceeded"]);

    let (_device, port) = virtual_port();
    let file = server.gateway_file(&format!("[[serial]]\nport = '{port}'\ndevice = [{{ station = 'north', profile = 'jxct-h2s', address = 1 }}]"));
    let _gateway = Process::start(&["gateway", "--config", &file]);
    let coarse = ["sensor_too_coarse", "sensor_too_coarse", "exceeded"];
    eventually("the gateway's profile", || {
        (verdicts(&server, CALIFORNIA, 3) == coarse).then_some(())
    });
    assert_eq!(judged(&server, CALIFORNIA, 3)["share_above"], Value::Null);

    let (sensors, installs) = (
        json!({"h2s": {"unit": "ppb", "resolution": 1}}),
        json!([{"station": "north", "to": at(60)}]),
    );
    server.send(
        Method::PUT,
        "/api/v1/devices/fine",
        json!({"sensors": sensors, "installs": installs}),
    );
    assert_eq!(verdicts(&server, CALIFORNIA, 3), ["met", "sensor_too_coarse", "exceeded"]);
}

#[test]
fn hourly_history_keeps_its_verdicts_once_live_minutes_follow() {
    let mut server = Server::start();
    let hours = (0..240).map(|hour| (3600 * hour, if hour % 24 == 3 { 0.09 } else { 0.01 }));
    server.write_series("h2s", hours);
    let (live, broken) = (240 * 60, 288 * 60);
    server.write_series("h2s", minutes(live..broken + 1, 0.01));
    let counts = |api: &Api, from, to| {
        let query = format!("limit=california-h2s-1h&from={}&to={}", at(from), at(to));
        let found = api.json(&format!("/api/v1/compliance?{query}"))["stations"][0].take();
        ["exceeded", "met", "cannot_tell"].map(|own| found[own].as_u64().unwrap())
    };
    server.in_every_state(|api| {
        assert_eq!(counts(api, 0, live), [10, 230, 0]);
        assert_eq!(counts(api, 0, broken + 60), [10, 278, 1]);
    });
}
