//! Sources, capacity, targets and forecasts, on a simulated site whose true releases are known.

use std::ops::Range;

use firmware_sim::{INSTRUMENTS, SOURCES, Site, position_of};
use model::time::{DAY, HOUR, MINUTE, rfc3339};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Server, problem};

/// 21 March 2026, when the sun is as the simulator has it.
const START: i64 = 1_774_051_200_000;
const NEW_YEAR: i64 = 1_735_689_600_000;

fn put(server: &Server, path: &str, body: Value) {
    server.send(Method::PUT, &format!("/api/v1/{path}"), body);
}

fn get(server: &Server, path: &str) -> Value {
    server.json(&format!("/api/v1/{path}"))
}

fn between(period: &Range<i64>) -> String {
    format!("from={}&to={}", rfc3339(period.start), rfc3339(period.end))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn holds(estimate: &Value, truth: f64) -> bool {
    (number(&estimate["low"])..=number(&estimate["high"])).contains(&truth)
}

fn simulate(server: &Server, site: &Site, period: &Range<i64>, every: i64) {
    for (at, station) in site.stations.iter().enumerate() {
        let ((latitude, longitude), group) =
            (station.position(), if 2 * at < site.stations.len() { "fence" } else { "yard" });
        put(
            server,
            &format!("stations/{}", station.id),
            json!({"latitude": latitude, "longitude": longitude, "groups": [group]}),
        );
    }
    let lines = period.clone().step_by(every as usize).flat_map(|time| {
        let moment = site.at(time);
        site.stations.iter().enumerate().map(move |(at, station)| {
            let fields = [1, 2, 3, 6, 7]
                .map(|own| format!("{}={}", INSTRUMENTS[own].0, moment.readings(at)[own]));
            format!("air,station={} {} {}\n", station.id, fields.join(","), time / 1000)
        })
    });
    server.write(String::from_iter(lines));
}

fn enter_source(server: &Server, at: usize, more: Value) {
    let [east, north, height, width] = SOURCES[at].place;
    let (latitude, longitude) = position_of(east, north);
    let mut entry = json!({"name": SOURCES[at].name, "latitude": latitude, "longitude": longitude, "height": height, "width": 4.3 * width});
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    put(server, &format!("sources/source-{at}"), entry);
}

#[test]
fn a_leak_is_found_before_its_source_is_entered_and_named_after() {
    let (server, period) = (Server::start(), START + 9 * HOUR..START + 13 * HOUR);
    simulate(&server, &Site::new(5, 90).with_leak(30.0), &period, MINUTE);
    let event = |gas: &str| get(&server, &format!("event?quantity={gas}&{}", between(&period)));
    [0, 2, 3].into_iter().for_each(|at| enter_source(&server, at, json!({})));
    let (found, (latitude, longitude)) = (event("h2s"), position_of(330.0, -190.0));
    let top = &found["sources"][0];
    let off = (111e3 * (number(&top["latitude"]) - latitude))
        .hypot(79e3 * (number(&top["longitude"]) - longitude));
    assert!(found["cannot_tell"].is_null() && top["id"].is_null(), "{top}");
    assert!(off <= number(&found["unknown"]["radius"]) && off < 150.0, "{off} m");

    enter_source(&server, 1, json!({}));
    let top = &event("h2s")["sources"][0];
    assert!(top["id"] == "source-1" && holds(&top["grams_per_second"], 30.6), "{top}");
    let unweighable = &event("lel")["sources"][0];
    assert!(unweighable["grams_per_second"].is_null(), "{unweighable}");
    assert!(
        get(&server, "event?quantity=h2s")["cannot_tell"]
            .as_str()
            .unwrap()
            .contains("Fewer than 3")
    );

    let days = period.start - DAY..period.end;
    let (status, cause) =
        problem(server.get(&format!("/api/v1/event?quantity=h2s&{}", between(&days))));
    assert!(status == 413 && cause.contains("job"));
    let job = server.post(
        "/api/v1/jobs/studies",
        json!({"event": {"quantity": "h2s", "from": days.start, "to": days.end}}),
    );
    server.finished(&job);
    assert_eq!(get(&server, &format!("jobs/{}/result", job["id"]))["sources"][0]["id"], "source-1");

    let toward = (number(&event("h2s")["wind"]["direction"]) + 180.0).to_radians().sin_cos();
    let complaint = |metres: f64| {
        let (latitude, longitude) =
            position_of(330.0 + metres * toward.0, -190.0 + metres * toward.1);
        let entry = json!({"time": period.start + 105 * MINUTE, "place": "A lane", "latitude": latitude, "longitude": longitude, "quantity": "h2s"});
        put(&server, "complaints/lane", entry);
        get(&server, "complaints/lane/finding")
    };
    let downwind = complaint(1500.0);
    assert!(
        downwind["cannot_tell"].is_null()
            && downwind["candidates"][0]["source"]["id"] == "source-1",
        "{}",
        downwind["cannot_tell"]
    );
    assert!(
        downwind["evidence"][0]["weight"] == "for" && downwind["upwind_stations"][0].is_object()
    );
    let upwind = complaint(-3000.0);
    assert!(
        upwind["cannot_tell"].as_str().unwrap().starts_with("None of")
            && upwind["evidence"][0]["weight"] == "against"
    );
}

#[test]
fn quotas_share_the_capacity_and_estimates_hold_the_true_emissions() {
    let mut server = Server::start();
    simulate(&server, &Site::new(6, 60), &(START..START + 14 * DAY), 10 * MINUTE);
    put(
        &server,
        "zones/works",
        json!({"name": "Works", "area": 4, "coefficient": 4.2, "annual_limits": {"nh3": 0.1}}),
    );
    let declared = |tonnes: f64| json!({"zone": "works", "declared": [{"year": 2026, "tonnes": {"nh3": tonnes}}]});
    for (at, more) in
        [json!({"zone": "works", "quotas": {"nh3": 100}}), declared(1.0), declared(3.0), json!({})]
            .into_iter()
            .enumerate()
    {
        enter_source(&server, at, more);
    }
    put(
        &server,
        "targets/nh3",
        json!({"name": "NH₃", "kind": "emissions", "quantity": "nh3", "goal": 100}),
    );
    server.restart(false);
    let found = get(&server, "quotas?quantity=nh3&year=2026&cut_source=source-2&cut_percent=100");
    let zone = &get(&server, "capacity?quantity=nh3&year=2026")["zones"][0];
    // The simulator's background is 0.06 ppm.
    let (background, tonnes) =
        (number(&zone["background"]["value"]), number(&zone["tonnes"]["value"]));
    assert!(
        (background - 0.0418).abs() < 0.003
            && (tonnes - 4.2e4 * (0.1 - background) * 2.0).abs() < 1e-6,
        "{zone}"
    );
    let (sources, left) = (found["sources"].as_array().unwrap(), tonnes / 4.0 - 100.0);
    assert_eq!(
        [0, 1, 2].map(|at| number(&sources[at]["quota"]).round()),
        [100.0, left / 4.0, 3.0 * left / 4.0].map(f64::round)
    );
    // 16 g/s, which the simulator's swings raise by a sixth.
    assert!(holds(&sources[2]["year_end"], 16.0 * 1.17 * 31.5), "{}", sources[2]);
    assert!(
        sources[3]["year_end"].is_null() && sources[3]["standing"] == "cannot_tell",
        "{}",
        sources[3]
    );
    let nearest = &found["boundary"][0];
    assert!(
        number(&nearest["mean_after"]) - background < (number(&nearest["mean"]) - background) / 3.0,
        "{nearest}"
    );
    // A fortnight gives a pace, and settles no year.
    let target = &get(&server, "progress?year=2026")["targets"][0];
    assert!(number(&target["year_end"]["low"]) > 100.0, "{target}");
    assert_eq!([&target["standing"], &sources[2]["standing"]], ["cannot_tell"; 2]);
    assert!(target["cannot_tell"].as_str().unwrap().contains("75%"), "{target}");
    assert!(get(&server, "capacity?quantity=nh3&year=2025")["zones"][0]["tonnes"].is_null());
    assert!(server.refusal(Method::DELETE, "/api/v1/zones/works", json!({})).contains("needs it"));
}

#[test]
fn a_target_counts_what_was_read_and_never_takes_a_gap_for_clean_air() {
    let server = Server::start();
    // Each day has 6 hours at 5 ppm and 18 at 1. The last 15 days are missing.
    let hours =
        (0..350 * 24).map(|hour| (NEW_YEAR + hour * HOUR, if hour % 24 < 6 { 5 } else { 1 }));
    server.write(String::from_iter(
        hours.map(|(time, value)| format!("air,station=north nh3={value} {}\n", time / 1000)),
    ));
    for (kind, goal) in [("mean", 2.1), ("exceedance_hours", 2150.0), ("data_capture", 97.0)] {
        put(
            &server,
            &format!("targets/{kind}"),
            json!({"name": kind, "kind": kind, "quantity": "nh3", "goal": goal, "level": 4}),
        );
    }
    let figures = |own: &Value| {
        let [so_far, end] = [&own["so_far"], &own["year_end"]["value"]].map(number);
        format!("{} {so_far:.1} {end:.1} {}", own["id"], own["standing"]).replace('"', "")
    };
    assert_eq!(
        Vec::from_iter(
            get(&server, "progress?year=2025")["targets"].as_array().unwrap().iter().map(figures)
        ),
        [
            "data_capture 95.9 95.9 off_track",
            "exceedance_hours 2100.0 2190.0 off_track",
            "mean 2.0 2.0 on_track"
        ]
    );
    assert!(
        get(&server, "progress?year=2024")["targets"]
            .as_array()
            .unwrap()
            .iter()
            .all(|own| own["standing"] == "cannot_tell")
    );
    server.write(format!("air,station=later nh3=9 {}", (NEW_YEAR + 400 * DAY) / 1000));
    assert_eq!(get(&server, "progress?year=2025")["targets"][2]["standing"], "on_track");
    server.write(format!("air,station=dead nh3=9 {}", NEW_YEAR / 1000));
    assert_eq!(get(&server, "progress?year=2025")["targets"][2]["standing"], "cannot_tell");
    let slip =
        json!({"name": "Slip", "kind": "mean", "quantity": "nh3", "goal": 1, "groups": ["fense"]});
    assert!(server.refusal(Method::PUT, "/api/v1/targets/slip", slip).contains("fense"));
    assert!(
        server.refusal(Method::GET, "/api/v1/progress?year=2999", json!({})).contains("`year`")
    );
}

#[test]
fn a_forecast_stays_as_it_was_when_later_readings_come() {
    let (server, hour) = (Server::start(), model::time::now() / HOUR * HOUR);
    let write = |hours: Range<i64>, times: i64| {
        let lines = hours.flat_map(|at| {
            ["north", "south"]
                .map(|id| (id, hour + at * HOUR, times * (2 + at.rem_euclid(24) + at * at % 3)))
        });
        server.write(String::from_iter(lines.map(|(id, time, value)| {
            format!("air,station={id} h2s_ppb={value} {}\n", time / 1000)
        })));
    };
    let forecast =
        |more: &str| get(&server, &format!("forecast?station=north&quantity=h2s&{more}"));
    put(
        &server,
        "limits/permit",
        json!({"name": "Permit", "quantity": "h2s", "value": 0.02, "unit": "ppm", "period": "1h", "source": "Ours"}),
    );
    write(-600..-48, 1);
    let then = format!("at={}", rfc3339(hour - 48 * HOUR));
    let before = forecast(&then);
    assert!(forecast("")["cannot_tell"].as_str().unwrap().contains("6 hours"));
    write(-48..0, 2);
    assert_eq!(forecast(&then), before);
    let [first, last] = [0, 21].map(|at| &before["hours"][at]);
    assert!(
        number(&before["level"]).round() == 20.0
            && number(&first["chance"]) < 0.1
            && number(&last["chance"]) > 0.9,
        "{before}"
    );

    server.finished(&server.post("/api/v1/jobs/forecasts", json!({})));
    let all = get(&server, "forecasts");
    let now = forecast(&format!("at={}", rfc3339(all["issued"].as_i64().unwrap())));
    assert_eq!(
        (all["forecasts"].as_array().unwrap().len(), &all["forecasts"][0]["accuracy"]),
        (2, &now["accuracy"])
    );
    let token = server
        .post("/api/v1/tokens", json!({"name": "south", "role": "viewer", "stations": ["south"]}));
    let ask = |path: &str| {
        server
            .anonymous(Method::GET, &format!("/api/v1/{path}"))
            .bearer_auth(token["token"].as_str().unwrap())
            .send()
            .unwrap()
    };
    assert!(!ask("forecasts").text().unwrap().contains("north"));
    for path in [
        "forecast?station=north&quantity=h2s",
        "roses?station=north&quantity=h2s",
        "event?quantity=h2s",
        "complaints",
        "progress",
    ] {
        assert_eq!(ask(path).status(), 403, "{path}");
    }
}
