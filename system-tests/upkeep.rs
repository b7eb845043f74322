//! An operator's chores: retention, a lost password, and data from other versions.

use std::{fs, path::Path};

use model::time::{DAY, HOUR, now};
use reqwest::Method;
use serde_json::json;

use crate::harness::{Process, Server, eventually, path};

#[test]
fn retention_shows_what_it_will_delete_and_spares_the_rest() {
    let (mut server, old, young) =
        (Server::start(), (now() - 500 * DAY) / DAY * DAY, now() - 300 * DAY);
    let line = |time: i64, value: f64| format!("air,station=north h2s={value} {}\n", time / 1000);
    server.send(Method::PATCH, "/api/v1/settings", json!({"alarms": {"gather_seconds": 0}}));
    server.write([line(old, 20.0), line(old + HOUR, 0.0), line(young, 0.5)].concat());
    let alarms = |server: &Server| {
        server.json("/api/v1/alarms?rule=h2s-high&from=2000-01-01T00:00:00Z")["alarms"].clone()
    };
    let is_settled = |own: &serde_json::Value| {
        ["cleared", "incident", "notified"].iter().all(|name| own[0][name].is_number())
    };
    let alarm =
        eventually("the alarm and its message", || Some(alarms(&server)).filter(is_settled));
    let date = model::Zone::utc().local(old).date();
    let report = server
        .finished(&server.post("/api/v1/reports", json!({"kind": "daily", "date": date})))["id"]
        .clone();

    let preview = server.json("/api/v1/retention/preview?months=12");
    assert_eq!((&preview["readings"], &preview["series"]), (&json!(2), &json!(1)));
    assert!(
        server
            .refusal(Method::PUT, "/api/v1/retention", json!({"months": 12}))
            .contains("would delete 2 readings")
    );
    server.restart(false);
    assert_eq!(server.values("station=north"), [20.0, 0.0, 0.5]);
    server.send(Method::PUT, "/api/v1/retention", json!({"months": 12, "readings": 2}));
    eventually("the audit entry", || {
        server.json("/api/v1/audit").to_string().contains("deleted old readings").then_some(())
    });
    server.in_every_state(|api| assert_eq!(api.values("station=north"), [0.5]));
    // This has the whole record reviewed, and a clean stop waits for that.
    let since = json!({"kind": "calibration", "station": "north", "quantity": "h2s", "from": old - DAY, "gain": 4, "offset": 0, "reason": "a late check"});
    server.post("/api/v1/overlays", since);
    server.write([line(young + HOUR, 3.0), line(young + 2 * HOUR, 0.0)].concat());
    eventually("the later alarm", || alarms(&server)[1].is_object().then_some(()));
    server.restart(true);
    assert_eq!(alarms(&server)[1], alarm[0]);
    assert!(
        server
            .refusal(Method::POST, &format!("/api/v1/reports/{report}/revisions"), json!({}))
            .contains("deleted")
    );
    let target = json!({"name": "Capture", "kind": "data_capture", "quantity": "h2s", "goal": 90});
    server.send(Method::PUT, "/api/v1/targets/capture", target);
    let progress = server.json(&format!("/api/v1/progress?year={}", date.year()));
    assert!(progress["targets"][0]["cannot_tell"].as_str().unwrap().contains("deleted"));
}

#[test]
fn a_password_is_reset_from_the_machine_or_with_a_token() {
    let folder = tempfile::tempdir().unwrap();
    let (api, mut process) = Server::on_folder(folder.path());
    api.post(
        "/api/v1/people",
        json!({"name": "the owner", "role": "administrator", "password": "long forgotten"}),
    );
    let reset = |name, place: [&str; 2]| {
        Process::run(&["reset-password", name, place[0], place[1]])
            .map(|said| said.lines().last().unwrap().to_owned())
    };
    let first = reset("the owner", ["--server", &api.url]).unwrap();
    process.stop();
    assert!(
        reset("nobody", ["--data", path(folder.path())])
            .unwrap_err()
            .contains("no person is named")
    );
    let second = reset("the owner", ["--data", path(folder.path())]).unwrap();
    let (api, _process) = Server::on_folder(folder.path());
    let sign_in = |password| {
        api.anonymous(Method::POST, "/api/v1/sign-in")
            .json(&json!({"name": "the owner", "password": password}))
            .send()
            .unwrap()
            .status()
    };
    assert_eq!([sign_in(&first), sign_in(&second)], [401, 200]);
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        match entry.path().is_dir() {
            true => copy(&entry.path(), &to.join(entry.file_name())),
            false => _ = fs::copy(entry.path(), to.join(entry.file_name())).unwrap(),
        }
    }
}

/// `fixtures/README.md` says what each holds.
#[test]
fn every_released_format_opens_whole() {
    let all =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("system-tests/fixtures")).unwrap();
    let versions = Vec::from_iter(all.map(|own| own.unwrap().path()).filter(|own| own.is_dir()));
    assert!(!versions.is_empty());
    for fixture in versions {
        let folder = tempfile::tempdir().unwrap();
        copy(&fixture, folder.path());
        let [data, backup, restored, spool] =
            ["data", "site.backup", "restored", "spool"].map(|own| folder.path().join(own));
        let expected = |name| fs::read_to_string(fixture.join(name)).unwrap();
        Process::run(&["restore", path(&backup), "--data", path(&restored)]).unwrap();
        for data in [data, restored] {
            let (api, mut process) = Server::on_folder(&data);
            assert_eq!(
                api.get("/api/v1/readings?format=csv").text().unwrap(),
                expected("readings.csv")
            );
            for list in ["people", "limits", "overlays", "devices", "sources", "reports", "audit"] {
                assert!(
                    api.json(&format!("/api/v1/{list}")).to_string().contains("fixture"),
                    "{list}"
                );
            }
            process.stop();
            Process::run(&["verify", "--data", path(&data)]).unwrap();
        }
        let server = Server::start();
        copy(&spool, &server.folder.path().join("spool"));
        let _gateway = Process::start(&[
            "gateway",
            "--config",
            &server.gateway_file("[mqtt]\nlisten = '127.0.0.1:0'\nallow_anonymous = true"),
        ]);
        eventually("the spool", || {
            (server.get("/api/v1/readings?format=csv").text().unwrap() == expected("spooled.csv"))
                .then_some(())
        });
    }
}
