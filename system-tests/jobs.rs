//! Long work in the queue. The scheduler's own rules are tested in `jobs`, on a simulated clock.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Api, Process, START, Server, at, eventually, path, problem};

/// With no period, an export has a task for each station.
const STATIONS: usize = 150;

fn site(minutes: i64) -> Server {
    let server = Server::start();
    let line = |(station, minute): (usize, i64)| {
        let (h2s, time) = ((station as i64 + minute * minute) % 17, START + 60 * minute);
        format!("air,station=s{station:03} h2s={h2s},nh3=0.25 {time}\n")
    };
    let all = (0..STATIONS).flat_map(|station| (0..minutes).map(move |minute| (station, minute)));
    server.write(String::from_iter(all.map(line)));
    server
}

fn export(api: &Api, query: &str) -> Value {
    api.post(&format!("/api/v1/jobs/exports?{query}"), Value::Null)
}

fn address(job: &Value) -> String {
    format!("/api/v1/jobs/{}", job["id"])
}

/// A cluster writes one node's stations after another's.
fn sorted_lines(api: &Api, route: &str) -> Vec<String> {
    let text = api.get(route).error_for_status().unwrap().text().unwrap();
    let mut lines = Vec::from_iter(text.lines().map(String::from));
    lines[1..].sort();
    lines
}

fn queue_import(api: &Api, file: String) -> Value {
    let request = api.request(Method::POST, "/api/v1/jobs/imports?name=old.csv").body(file);
    request.send().unwrap().error_for_status().unwrap().json().unwrap()
}

fn long_file(rows: i64) -> String {
    let row = |row| format!("old,{},{}\n", at(row - rows), row % 1000);
    "station,time,h2s [ppb]\n".to_owned() + &String::from_iter((0..rows).map(row))
}

fn count_of_old(api: &Api) -> u64 {
    let found = api.series(&format!(
        "aggregates?station=old&step=1y&stats=count&from=2020-01-01T00:00:00Z&to={}",
        at(0)
    ));
    found["count"].as_array().into_iter().flatten().map(|own| own.as_u64().unwrap()).sum()
}

#[test]
fn a_job_gives_what_the_direct_route_gives() {
    let server = site(30);
    server.write(format!("air,station=\\=北\\,\"x voc=1e-7 {START}"));
    for query in
        ["", "layout=wide&tz=Asia/Kathmandu", "step=10m&station=s001&station=s149&unit=ppb"]
    {
        let job = server.finished(&export(&server, query));
        assert_eq!(job["progress"], 1.0);
        let direct = sorted_lines(&server, &format!("/api/v1/export?{query}"));
        assert!(direct.len() > 10);
        assert_eq!(sorted_lines(&server, &format!("{}/result", address(&job))), direct, "{query}");
    }
    let rule =
        json!({"name": "High", "kind": "threshold", "quantity": "h2s", "above": 15, "unit": "ppm"});
    let trial = json!({"rule": rule, "from": "2025-01-01T00:00:00Z", "to": at(30)});
    let (job, direct) = (
        server.post("/api/v1/jobs/rule-trials", trial.clone()),
        server.post("/api/v1/rule-trials", trial),
    );
    assert!(
        server.finished(&job)["tasks"].as_u64() > Some(10) && direct["count"].as_u64() > Some(100)
    );
    assert_eq!(server.json(&format!("{}/result", address(&job))), direct);
}

#[test]
fn a_job_outlives_every_process_and_its_result_appears_once() {
    let mut server = site(100);
    let job = export(&server, "");
    eventually("a start", || {
        (server.json(&address(&job))["progress"].as_f64() > Some(0.0)).then_some(())
    });
    server.restart(false);
    server.finished(&job);
    assert_eq!(
        sorted_lines(&server, &format!("{}/result", address(&job))),
        sorted_lines(&server, "/api/v1/export")
    );

    let job = queue_import(&server, long_file(400_000));
    eventually("its first readings", || (count_of_old(&server) > 0).then_some(()));
    server.restart(false);
    server.finished(&job);
    let report = server.json(&format!("{}/result", address(&job)));
    assert_eq!(report["stored"].as_u64().unwrap() + report["repeated"].as_u64().unwrap(), 400_000);
    assert_eq!(count_of_old(&server), 400_000);
    assert_eq!(server.json("/api/v1/imports")["imports"].as_array().unwrap().len(), 1);
    assert_eq!(
        server.send(Method::DELETE, &format!("/api/v1/imports/{}", report["id"]), Value::Null)["retracted"],
        400_000
    );
}

#[test]
fn jobs_wait_in_order_and_a_cancelled_import_leaves_nothing() {
    let mut server = site(100);
    server.send(
        Method::PUT,
        "/api/v1/scheduler",
        json!({"others": {"running_jobs": 1, "order": "fifo"}}),
    );
    let first = queue_import(&server, long_file(1_000_000));
    eventually("its first readings", || (count_of_old(&server) > 0).then_some(()));
    let (second, urgent) = (export(&server, ""), export(&server, "station=s001&priority=high"));
    let places = [&urgent, &second].map(|own| server.json(&address(own))["place"].clone());
    assert_eq!(places, [1, 2]);
    for job in [&second, &first] {
        server.send(Method::DELETE, &address(job), Value::Null);
        assert_eq!(server.json(&address(job))["state"], "cancelled");
    }
    // Asking again must not make it forget what is left to do.
    server.request(Method::DELETE, &address(&first)).send().unwrap();
    server.finished(&urgent);
    server.restart(false);
    eventually("the undoing", || {
        (server.json("/api/v1/imports")["imports"][0]["state"] == "undone").then_some(())
    });
    assert_eq!(server.values("station=old"), [0.0; 0]);
    assert!(
        problem(server.get(&format!("{}/result", address(&second)))).1.contains("was cancelled")
    );
}

#[test]
fn a_bad_file_fails_its_job_with_the_cause() {
    let server = Server::start();
    let job = queue_import(&server, "station,time,h2s_ppb\nnorth,2020-01-01 00:00,1\n".into());
    let cause =
        eventually("its end", || server.json(&address(&job))["cause"].as_str().map(String::from));
    assert!(cause.contains("--tz"), "{cause}");
}

#[test]
fn open_pages_of_two_people_each_show_their_own_jobs() {
    let server = site(1);
    let tokens = ["one", "other"].map(|name| server.new_token(name, "officer"));
    let ask = |token, method, route| server.anonymous(method, route).bearer_auth(token);
    let job: Value =
        ask(&tokens[0], Method::POST, "/api/v1/jobs/exports").send().unwrap().json().unwrap();
    let refreshes = tokens
        .each_ref()
        .map(|own| ask(own, Method::GET, "/jobs").header("Airshed-Refresh", "all"));
    let shows_it = refreshes.map(|own| std::thread::spawn(|| own.send().unwrap().text().unwrap()));
    let shows_it = shows_it.map(|own| own.join().unwrap().contains(&job["id"].to_string()));
    assert_eq!(shows_it, [true, false]);
}

#[test]
fn a_result_is_for_its_owner_and_holds_only_what_they_may_read() {
    let server = site(2);
    let narrow = json!({"name": "fence", "role": "viewer", "stations": ["s001"]});
    let narrow = server.post("/api/v1/tokens", narrow)["token"].as_str().unwrap().to_owned();
    let other = server.new_token("other", "officer");
    let ask = |token: &str, method, route: &str| {
        server.anonymous(method, route).bearer_auth(token).send().unwrap()
    };
    let job: Value = ask(&narrow, Method::POST, "/api/v1/jobs/exports").json().unwrap();
    server.finished(&job);
    let result = format!("{}/result", address(&job));
    let text = ask(&narrow, Method::GET, &result).text().unwrap();
    assert_eq!((text.lines().count(), text.matches("s001,").count()), (5, 4));
    assert_eq!(ask(&narrow, Method::POST, "/api/v1/jobs/exports?station=s002").status(), 403);
    assert_eq!(
        [
            ask(&other, Method::GET, &result).status(),
            ask(&other, Method::DELETE, &address(&job)).status()
        ],
        [404, 404]
    );
    assert_eq!(
        ask(&other, Method::GET, "/api/v1/jobs").json::<Value>().unwrap()["jobs"],
        json!([])
    );
    assert_eq!(ask(&other, Method::GET, "/api/v1/scheduler").status(), 403);

    server.send(Method::DELETE, "/api/v1/tokens/fence", Value::Null);
    let narrow = json!({"name": "fence", "role": "viewer", "stations": ["s002"]});
    let narrow = server.post("/api/v1/tokens", narrow)["token"].as_str().unwrap().to_owned();
    assert_eq!(ask(&narrow, Method::GET, &address(&job)).status(), 404);

    let report = server
        .finished(&server.post("/api/v1/reports", json!({"kind": "daily", "date": "2026-01-01"})));
    for route in ["", "/xlsx"] {
        let route = format!("/api/v1/reports/{}{route}", report["id"]);
        assert_eq!([&narrow, &other].map(|own| ask(own, Method::GET, &route).status()), [403, 200]);
    }
    assert_eq!(
        ask(&narrow, Method::GET, "/api/v1/reports").json::<Value>().unwrap()["reports"],
        json!([])
    );
}

#[test]
fn the_command_line_queues_lists_and_fetches() {
    let server = site(2);
    let run = |words: &[&str]| Process::run(&[words, &["--server", &server.url]].concat()).unwrap();
    let (old, workbook) =
        (server.folder.path().join("old.csv"), server.folder.path().join("day.xlsx"));
    std::fs::write(&old, long_file(3)).unwrap();
    run(&["import", path(&old), "--queue"]);
    assert!(
        run(&["export", "--station", "old", "--queue"]).contains("old,h2s,2025-12-31T23:59:00Z,")
    );
    assert!(
        run(&["report", "daily", "--date", "2026-01-01", "-o", path(&workbook)])
            .contains("/report?id=")
    );
    assert!(std::fs::read(workbook).unwrap().starts_with(b"PK"));
    assert!(run(&["jobs"]).matches("done").count() >= 3);
    let job = export(&server, "station=s007")["id"].to_string();
    assert_eq!(run(&["jobs", "--wait", &job]).matches("s007,").count(), 4);
    run(&["jobs", "--cancel", &job]);
    assert!(!run(&["jobs"]).contains(&job));
}
