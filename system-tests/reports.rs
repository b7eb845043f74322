//! Reports: their figures, their revisions, and those that recur.

use model::time::{self, DAY};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Api, Server, at, eventually, minutes};

/// A day at two stations. North has an hour above the limit, and its last hour is missing.
fn site() -> Server {
    let server = Server::start();
    let north =
        minutes(0..120, 0.01).chain(minutes(120..180, 0.09)).chain(minutes(180..1380, 0.02));
    server.write_series("h2s", north);
    server.write_as("south", "h2s", minutes(0..1440, 0.01));
    let limit = json!({"name": "Permit", "quantity": "h2s", "value": 0.05, "unit": "ppm", "period": "1h", "source": "Ours"});
    server.send(Method::PUT, "/api/v1/limits/permit", limit);
    server
}

/// Returns its address.
fn issue(api: &Api, terms: Value) -> String {
    format!("/api/v1/reports/{}", api.finished(&api.post("/api/v1/reports", terms))["id"])
}

fn checked(api: &Api, report: &str, is_outdated: bool) -> Value {
    eventually("the check", || {
        Some(api.json(report))
            .filter(|own| own["is_outdated"] == is_outdated && own["is_being_checked"] == false)
    })
}

fn change<'a>(changes: &'a Value, station: &str, figure: &str) -> &'a Value {
    let found = changes
        .as_array()
        .unwrap()
        .iter()
        .find(|own| own["station"] == station && own["figure"] == figure);
    found.unwrap_or_else(|| panic!("no {figure} of {station} in {changes}"))
}

#[test]
fn its_figures_are_those_of_the_api() {
    let server = site();
    let invalid = json!({"kind": "invalidation", "station": "south", "from": at(0), "to": at(90), "reason": "Inlet off"});
    server.post("/api/v1/overlays", invalid);
    for (kind, step, days) in [("daily", "1d", 1), ("monthly", "1mo", 31)] {
        let report = server
            .json(&issue(&server, json!({"kind": kind, "date": "2026-01-01", "unit": "ppb"})));
        let (figures, period) =
            (&report["revision"]["figures"], format!("from={}&to={}", at(0), at(1440 * days)));
        let compliance = server.json(&format!("/api/v1/compliance?limit=permit&{period}"));
        for (number, station) in ["north", "south"].iter().enumerate() {
            let direct = server
                .series(&format!("aggregates?station={station}&step={step}&unit=ppb&{period}"));
            for figure in ["mean", "min", "max", "count", "coverage"] {
                assert_eq!(
                    figures["series"][number][figure].as_f64().unwrap(),
                    direct[figure][0].as_f64().unwrap(),
                    "{figure}"
                );
            }
            for figure in ["exceeded", "met", "cannot_tell"] {
                assert_eq!(
                    figures["compliance"][number][figure].as_u64(),
                    compliance["stations"][number][figure].as_u64()
                );
            }
        }
        assert_eq!(
            [&figures["compliance"][0]["exceeded"], &figures["series"][1]["left_out"]],
            [1, 90]
        );
        assert_eq!(
            (&figures["exceedances"][0]["value"], &figures["corrections"][0]["reason"]),
            (&json!(0.09), &json!("Inlet off"))
        );
    }
    let today = time::rfc3339(time::now() + 60_000).to_string();
    assert!(
        server
            .refusal(
                Method::POST,
                "/api/v1/reports",
                json!({"kind": "yearly", "date": today[..10]})
            )
            .contains("has not")
    );
}

#[test]
fn it_is_frozen_marked_and_revised_with_reasons() {
    let mut server = site();
    let report = issue(&server, json!({"kind": "daily", "date": "2026-01-01"}));
    let other = issue(&server, json!({"kind": "daily", "date": "2026-01-02"}));
    let issued = checked(&server, &report, false)["revision"].take();
    server.write_series("h2s", minutes(1380..1440, 0.08));
    server.restart(false);
    let marked = checked(&server, &report, true);
    assert_eq!(marked["revision"], issued);
    assert!(marked["pending"].as_array().unwrap().iter().all(|own| own["station"] == "north"));
    checked(&server, &other, false);

    let calibration = json!({"kind": "calibration", "station": "south", "quantity": "h2s", "from": at(0), "to": at(1440), "gain": 2, "offset": 0, "reason": "Span check"});
    let calibration = server.post("/api/v1/overlays", calibration);
    server.finished(&server.post(&format!("{report}/revisions"), Value::Null));
    let revised = checked(&server, &report, false);
    let (changes, late) =
        (&revised["revision"]["changes"], json!([{"cause": "late_readings", "count": 60}]));
    let (exceeded, mean) = (change(changes, "north", "exceeded"), change(changes, "south", "mean"));
    assert_eq!(
        [&exceeded["before"], &exceeded["after"], &exceeded["causes"]],
        [&json!(1.0), &json!(2.0), &late]
    );
    assert_eq!(
        [&mean["before"], &mean["after"], &mean["causes"][0]["reason"]],
        [&json!(0.01), &json!(0.02), &json!("Span check")]
    );
    assert!(
        changes
            .as_array()
            .unwrap()
            .iter()
            .all(|own| own["station"] != "south" || own["figure"] != "count")
    );
    assert_eq!(server.json(&format!("{report}?revision=1"))["revision"], issued);
    server.finished(&server.post(&format!("{report}/revisions"), Value::Null));
    assert_eq!(server.json(&report)["revisions"], 2, "nothing had changed");

    server.post(
        &format!("/api/v1/overlays/{}/undo", calibration["id"]),
        json!({"reason": "Wrong cylinder"}),
    );
    let pending = checked(&server, &report, true)["pending"].take();
    assert_eq!(change(&pending, "south", "mean")["causes"][0]["reason"], "Wrong cylinder");
}

#[test]
fn it_is_marked_for_whatever_else_would_change_a_figure() {
    let server = Server::start();
    server.write_series("h2s", (0..144).map(|step| (600 * step, 0.005)));
    for (id, period, rolling_step) in [("rolling", "8h", Some("1h")), ("yearly", "1y", None)] {
        let limit = json!({"name": id, "quantity": "h2s", "value": 0.01, "unit": "ppm", "period": period, "rolling_step": rolling_step, "source": "Ours"});
        server.send(Method::PUT, &format!("/api/v1/limits/{id}"), limit);
    }
    let report = issue(&server, json!({"kind": "daily", "date": "2026-01-01"}));
    assert_eq!(checked(&server, &report, false)["terms"]["limits"].as_array().unwrap().len(), 1);
    let causes_of = |figure: &str| {
        let pending = checked(&server, &report, true)["pending"].take();
        server.finished(&server.post(&format!("{report}/revisions"), Value::Null));
        checked(&server, &report, false);
        change(&pending, "north", figure)["causes"].clone()
    };
    server.write_series("h2s", (-24..0).map(|step| (600 * step, 0.5)));
    assert_eq!(causes_of("exceeded"), json!([{"cause": "late_readings", "count": 24}]));
    server.send(Method::PUT, "/api/v1/stations/north", json!({"period_seconds": 60}));
    assert_eq!(
        causes_of("coverage"),
        json!([{"cause": "reporting_period", "before": 600.0, "after": 60.0}])
    );

    let import = |value: i32| {
        let request = server
            .request(Method::POST, "/api/v1/imports")
            .body(format!("station,time,so2_ppb\nnorth,{},{value}\n", at(5)));
        request.send().unwrap().json::<Value>().unwrap()["id"].take()
    };
    let first = import(5);
    assert_eq!(causes_of("mean"), json!([{"cause": "late_readings", "count": 1}]));
    server.send(Method::DELETE, &format!("/api/v1/imports/{first}"), Value::Null);
    import(50);
    server.finished(&server.post(&format!("{report}/revisions"), Value::Null));
    assert_eq!(
        change(&server.json(&report)["revision"]["changes"], "north", "mean")["causes"],
        json!([{"cause": "replaced_readings"}])
    );
}

#[test]
fn an_incident_has_its_own() {
    let server = site();
    server.write_as(
        "pond",
        "h2s",
        minutes(0..60, 0.0).chain(minutes(60..65, 14.0)).chain(minutes(65..200, 0.0)),
    );
    let incident = eventually("the incident", || {
        server.json(&format!("/api/v1/incidents?from={}", at(0)))["incidents"][0]["id"].as_i64()
    });
    let report = server.json(&issue(&server, json!({"kind": "incident", "incident": incident})));
    let figures = &report["revision"]["figures"];
    assert_eq!(report["terms"]["stations"], json!(["pond"]));
    assert_eq!([&figures["series"][0]["max"], &figures["alarms"][0]["peak"]], [14.0, 14.0]);
}

#[test]
fn each_missed_period_is_made_up_once() {
    let mut server = site();
    let midnight = time::now() / DAY * DAY;
    let schedule = |days: i64| json!({"report": {"kind": "daily", "date": time::rfc3339(midnight - days * DAY).to_string()[..10]}, "wait": "1s"});
    let starts = |api: &Api| {
        let reports = api.json("/api/v1/reports")["reports"].take();
        let mut starts = Vec::from_iter(
            reports.as_array().unwrap().iter().map(|own| own["terms"]["from"].as_i64().unwrap()),
        );
        starts.retain(|&own| own < midnight);
        starts.sort();
        starts
    };
    // The second time, it goes over the same periods, as after a crash that lost its place.
    for days in [3, 4] {
        server.send(Method::PUT, "/api/v1/schedules/mornings", schedule(days));
        server.restart(false);
        eventually("the present", || {
            (server.json("/api/v1/schedules")["schedules"][0]["next"].as_i64() >= Some(midnight))
                .then_some(())
        });
        let jobs = server.json("/api/v1/jobs")["jobs"].take();
        jobs.as_array()
            .unwrap()
            .iter()
            .filter(|own| own["kind"] == "report")
            .for_each(|own| _ = server.finished(own));
        assert_eq!(
            starts(&server),
            Vec::from_iter((1..=days).rev().map(|days| midnight - days * DAY))
        );
    }
}
