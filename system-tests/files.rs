//! Import, export and backup, through the command line and the API.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicI64, Ordering},
};

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{START, Server, TOKEN, eventually, path, problem};

const AWKWARD: &str = "station,quantity,time,value,unit,flag\n\
    '=1+1,h2s,2026-01-01T00:00:00.25Z,-999,ppb,ok\n\
    '=1+1,h2s,2026-01-01T00:00:01Z,,ppb,fault\n\
    '=1+1,ch4_ppm_E,2026-01-01T00:00:01Z,0.30000000000000004,,warmup\n\
    007,h2s,2026-01-01T00:00:02Z,1.234,ppm,over_range\n\
    \"北门, \"\"东\"\"\",'@温度,2026-01-01T00:00:03Z,1e-7,degF,invalid\n";

/// Its output, or its message.
fn airshed(arguments: &[&str]) -> Result<String, String> {
    let done = Command::new(env!("CARGO_BIN_EXE_airshed"))
        .args(arguments)
        .env("AIRSHED_TOKEN", TOKEN)
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if done.status.success() { Ok(text(done.stdout)) } else { Err(text(done.stderr)) }
}

fn saved(folder: &Path, name: &str, text: &str) -> PathBuf {
    fs::write(folder.join(name), text).unwrap();
    folder.join(name)
}

fn import(server: &Server, query: &str, text: impl Into<String>) -> reqwest::blocking::Response {
    server
        .request(Method::POST, &format!("/api/v1/imports?{query}"))
        .body(text.into())
        .send()
        .unwrap()
}

#[test]
fn an_export_imports_as_the_same_readings() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    assert_eq!(import(&server, "", AWKWARD).json::<Value>().unwrap()["stored"], 5);
    let exported = airshed(&["export", "--server", &server.url]).unwrap();
    let sorted = |text: &str| std::collections::BTreeSet::from_iter(text.lines().map(String::from));
    assert_eq!(sorted(exported.strip_prefix('\u{feff}').unwrap()), sorted(AWKWARD));
    for layout in ["long", "wide"] {
        for format in ["csv", "xlsx", "parquet"] {
            let (file, data) = (
                folder.path().join(format!("{layout}.{format}")),
                folder.path().join(format!("{layout}-{format}")),
            );
            airshed(&[
                "export",
                "--server",
                &server.url,
                "--layout",
                layout,
                "--tz",
                "Asia/Kathmandu",
                "-o",
                path(&file),
            ])
            .unwrap();
            airshed(&["import", path(&file), "--data", path(&data)]).unwrap();
            assert_eq!(
                airshed(&["export", "--data", path(&data)]).unwrap(),
                exported,
                "{layout} {format}"
            );
        }
    }
}

#[test]
fn averages_are_exported_as_the_api_gives_them() {
    let server = Server::start();
    server.write_series("h2s", (0..120).map(|minute| (60 * minute, minute as f64)));
    server.write_series("nh3", [(3600, 5.0)]);
    let text =
        |route: &str| server.get(&format!("/api/v1/{route}&step=1h&tz=%2B08:00")).text().unwrap();
    assert_eq!(text("export?format=csv"), text("aggregates?format=csv"));
    assert_eq!(
        text("export?layout=wide&stats=mean"),
        "station,start,end,nh3 mean [ppm],h2s mean [ppm]\n\
         north,2026-01-01T08:00:00+08:00,2026-01-01T09:00:00+08:00,,29.5\n\
         north,2026-01-01T09:00:00+08:00,2026-01-01T10:00:00+08:00,5,89.5\n"
    );
}

#[test]
fn an_import_says_what_became_of_each_line_and_can_be_undone() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    server.write_series("h2s", [(0, 1.0), (60, 2.0)]);
    let before = server.json("/api/v1/readings");
    let text = "site,time,H2S (ppb),noise\nnorth,2026-01-01 00:00,1000,\nnorth,2026-01-01 00:01,5,\n\
                north,2026-01-01 00:02,6,high\nnorth,2026-01-01 00:03,7,1\nsouth,2026-01-01 00:00,8,2\nnorth,2096-01-01,9,\n";
    let file = saved(folder.path(), "wrong.csv", text);
    let run = || airshed(&["import", path(&file), "--server", &server.url, "--tz", "UTC"]).unwrap();
    let said = run();
    for part in [
        "h2s, in ppb",
        "line 3: conflict",
        "line 4: in \"noise\"",
        "line 7: 2096",
        "5 stored, 1 repeated, 1 in conflict, 1 refused, 1 skipped",
    ] {
        assert!(said.contains(part), "{said}");
    }
    assert!(run().contains("0 stored, 6 repeated"));

    let id = said.trim().rsplit(' ').next().unwrap();
    assert_eq!(
        airshed(&["import", "--undo", id, "--server", &server.url]).unwrap(),
        "Retracted 5 readings.\n"
    );
    let mut server = server;
    for _ in 0..2 {
        assert_eq!(server.json("/api/v1/readings"), before);
        assert_eq!(server.series("latest")["value"], json!([2.0]));
        assert_eq!(server.get("/api/v1/stations/south").status(), 404);
        server.restart(false);
    }
    assert_eq!(server.json("/api/v1/imports")["imports"][1]["state"], "undone");
    server.write(format!("air,station=north h2s=70 {0}\nair,station=south h2s=1 {0}", START + 180));
    assert_eq!(server.get("/api/v1/stations/south").status(), 200);
}

#[test]
fn an_undo_leaves_what_a_station_has_sent_as_well() {
    let mut server = Server::start();
    let rows = String::from_iter((0..3).map(|n| format!("{},{n}\n", START + n)));
    let report: Value =
        import(&server, "station=north", format!("time,h2s_ppb\n{rows}")).json().unwrap();
    for _ in 0..2 {
        server.write(format!(
            "air,station=north h2s_ppb=1 {0}\nair,station=north h2s_ppb=1 {0}",
            START + 1
        ));
        assert_eq!(server.series("readings")["value"], json!([0.0, 1.0, 2.0]));
        assert_eq!(server.series("aggregates?step=1d&stats=count")["count"], json!([3]));
        server.restart(false);
    }
    airshed(&["import", "--undo", &report["id"].to_string(), "--server", &server.url]).unwrap();
    assert_eq!(server.series("readings")["value"], json!([1.0]));
}

#[test]
fn a_file_that_turns_out_to_be_ambiguous_leaves_nothing() {
    let server = Server::start();
    let rows = String::from_iter((0..40_000).map(|n| format!("{},1,2,3\n", START + n)));
    let text = format!("time,a,b,c\n{rows}2026-03-01 08:00,1,2,3\n");
    let (status, message) = problem(import(&server, "station=north", text.clone()));
    assert!(
        status == 400 && message.contains("line 40002") && message.contains("--tz"),
        "{message}"
    );
    assert_eq!(server.json("/api/v1/latest")["series"], json!([]));
    let tried: Value = import(&server, "tz=+08:00&dry_run=true", text).json().unwrap();
    assert_eq!(
        (&tried["readings"], &tried["preview"][0]["quantity"]),
        (&json!(120_003), &json!("a"))
    );
    assert_eq!(server.json("/api/v1/stations")["stations"], json!([]));
}

#[test]
fn a_table_of_stations_adds_to_what_is_known() {
    let server = Server::start();
    let table =
        "Station,Name,Lat,Lon,Device 1,Device 2\ns1,North gate,51.5,-0.1,A7,B9\ns2,,151.5,0,,\n";
    let report: Value = import(&server, "", table).json().unwrap();
    assert_eq!(
        (&report["stations"], &report["skipped"]["listed"][0]["line"]),
        (&json!([1, 1]), &json!(3))
    );
    import(&server, "", "id;name;height\ns1;;2,5\n").error_for_status().unwrap();
    let details = json!({"name": "North gate", "latitude": 51.5, "longitude": -0.1, "height": 2.5, "devices": ["A7", "B9"]});
    assert_eq!(server.json("/api/v1/stations/s1")["details"], details);
    let request = server
        .anonymous(Method::POST, "/api/v1/imports")
        .bearer_auth(server.new_token("mast", "gateway"));
    assert_eq!(request.body(table).send().unwrap().status(), 403);
}

#[test]
fn a_backup_under_writes_holds_all_that_was_acknowledged_and_the_catalog() {
    let (mut server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let (file, data) = (folder.path().join("backup"), folder.path().join("restored"));
    let lines = |n: i64| {
        String::from_iter(
            (0..20).map(|station| format!("air,station=s{station} co={n} {}\n", START + n)),
        )
    };
    server.write(String::from_iter((0..500).map(lines)));
    // So that some of it is in chunks.
    server.restart(true);
    let (token, acknowledged) = (server.new_token("script", "viewer"), AtomicI64::new(500));
    let promised = std::thread::scope(|scope| {
        scope.spawn(|| {
            while let n @ 0.. = acknowledged.load(Ordering::SeqCst) {
                server.write(lines(n));
                let _stopped =
                    acknowledged.compare_exchange(n, n + 1, Ordering::SeqCst, Ordering::SeqCst);
            }
        });
        let promised =
            eventually("writes", || Some(acknowledged.load(Ordering::SeqCst)).filter(|n| *n > 520));
        let outcome = airshed(&["backup", path(&file), "--server", &server.url]);
        acknowledged.store(-1, Ordering::SeqCst);
        outcome.map(|_| promised).unwrap()
    });
    airshed(&["restore", path(&file), "--data", path(&data)]).unwrap();
    for station in 0..20 {
        let rows = airshed(&["export", "--data", path(&data), "--station", &format!("s{station}")])
            .unwrap();
        let values = Vec::from_iter(
            rows.lines().skip(1).map(|row| row.split(',').nth(3).unwrap().parse::<i64>().unwrap()),
        );
        assert!(
            values.len() as i64 >= promised && values.iter().copied().eq(0..values.len() as i64)
        );
    }
    assert!(
        airshed(&["restore", path(&file), "--data", path(&data)])
            .unwrap_err()
            .contains("is not empty")
    );
    let (restored, _process) = Server::on_folder(&data);
    let stations: Value = restored
        .anonymous(Method::GET, "/api/v1/stations")
        .bearer_auth(token)
        .send()
        .unwrap()
        .json()
        .unwrap();
    assert_eq!(stations, server.json("/api/v1/stations"));
    // A folder can be backed up while its server runs.
    restored.write(lines(100_000));
    airshed(&["backup", path(&file), "--data", path(&data)]).unwrap();
    let again = folder.path().join("again");
    airshed(&["restore", path(&file), "--data", path(&again)]).unwrap();
    assert_eq!(
        airshed(&["export", "--data", path(&again)]),
        airshed(&["export", "--server", &restored.url])
    );
}

#[test]
fn a_damaged_backup_is_refused_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [data, file, restored] =
        ["data", "backup", "restored"].map(|name| folder.path().join(name));
    let readings = saved(folder.path(), "readings.csv", AWKWARD);
    airshed(&["import", path(&readings), "--data", path(&data)]).unwrap();
    assert!(
        airshed(&["backup", path(&readings), "--data", path(&data)])
            .unwrap_err()
            .contains("is no backup")
    );
    airshed(&["backup", path(&file), "--data", path(&data)]).unwrap();
    let whole = fs::read(&file).unwrap();
    for at in (0..whole.len()).step_by(whole.len() / 9).chain([whole.len() - 1]) {
        let mut changed = whole.clone();
        changed[at] ^= 4;
        for damaged in [&changed[..], &whole[..at]] {
            fs::write(&file, damaged).unwrap();
            let refusal =
                airshed(&["restore", path(&file), "--data", path(&restored)]).unwrap_err();
            assert!(
                refusal.contains("the backup cannot be used") && !restored.exists(),
                "{refusal}"
            );
        }
    }
}
