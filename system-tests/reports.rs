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
    let schedule = json!({"report": {"kind": "daily", "date": time::rfc3339(midnight - 3 * DAY).to_string()[..10]}, "wait": "1s"});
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
    for _ in 0..2 {
        server.send(Method::PUT, "/api/v1/schedules/mornings", schedule.clone());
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
        assert_eq!(starts(&server), [3, 2, 1].map(|days| midnight - days * DAY));
    }
}
