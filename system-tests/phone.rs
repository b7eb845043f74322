//! The routes that a native app lives on.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{START, Server};

const DAY: i64 = 86_400;

#[test]
fn the_home_screen_is_one_request_and_is_not_sent_twice() {
    let server = Server::start();
    server.send(Method::PUT, "/api/v1/stations/north", json!({"name": "North gate"}));
    server.write_as("old", "nh3", [(0, 1.0)]);
    server.write("air,station=north h2s=15,wind_speed=3,wind_direction=250,battery=12");
    let home = crate::harness::eventually("the incident", || {
        Some(server.json("/api/v1/home"))
            .filter(|own| own["incidents"][0]["alarms"][0]["notified"].is_number())
    });
    assert_eq!(home["incidents"][0]["title"], "H₂S high at North gate");
    assert_eq!(home["wind"], json!({"direction": 250.0, "speed": 3.0}));
    let state = |at: usize| &home["stations"][at]["readings"][0]["state"];
    assert_eq!([state(0), state(1), &home["me"]["role"]], ["live", "silent", "administrator"]);

    let tag = server.get("/api/v1/home").headers()["etag"].clone();
    let again = || {
        server.request(Method::GET, "/api/v1/home").header("if-none-match", &tag).send().unwrap()
    };
    assert_eq!((again().status().as_u16(), again().text().unwrap()), (304, String::new()));
    server.write("air,station=old nh3=2");
    assert_eq!(again().status(), 200);

    let scope = json!({"name": "kept", "role": "viewer", "stations": ["old"]});
    let token = server.post("/api/v1/tokens", scope)["token"].take();
    let request =
        server.anonymous(Method::GET, "/api/v1/home").bearer_auth(token.as_str().unwrap());
    assert!(!request.send().unwrap().text().unwrap().to_lowercase().contains("north"));
}

#[test]
fn the_change_feed_has_late_corrected_and_retracted_readings() {
    let mut server = Server::start();
    server.write_series("h2s", (0..30).map(|day| (day * DAY, 0.001)));
    server.write_as("south", "h2s", [(0, 0.001)]);
    let first = server.json("/api/v1/changes");
    assert_eq!(first["reset"], true);
    let mut cursor = first["cursor"].clone();
    // Whether the changes since the last call take in that day at `north`, and which stations they name.
    let mut next = |server: &Server, day: i64| {
        let feed = server.json(&format!("/api/v1/changes?since={}", cursor.as_str().unwrap()));
        assert_eq!(feed["reset"], false);
        cursor = feed["cursor"].clone();
        let (time, all) = ((START + day * DAY) * 1000, feed["changes"].as_array().unwrap());
        let holds = |own: &Value| {
            own["from"].as_i64() <= Some(time) && own["to"].as_i64().is_none_or(|to| time < to)
        };
        assert!(all.iter().all(|own| own["station"] == "north"), "{feed}");
        all.iter().any(holds)
    };
    assert!(!next(&server, 5));

    server.write_series("h2s", [(-400 * DAY, 0.002)]);
    server.process.kill();
    server.start_again();
    assert!(next(&server, -400));
    assert!(!next(&server, -400));

    let period = [10, 12].map(|day| (START + day * DAY) * 1000);
    let overlay = json!({"kind": "invalidation", "station": "north", "from": period[0], "to": period[1], "reason": "stuck"});
    let id = server.post("/api/v1/overlays", overlay)["id"].take();
    assert!(next(&server, 11));
    server.post(&format!("/api/v1/overlays/{id}/undo"), json!({"reason": "it was right"}));
    assert!(next(&server, 11));
    assert!(!next(&server, 11));

    let file = "station,time,h2s_ppm\nnorth,2020-01-01T00:00:00Z,0.004\n";
    let report: Value =
        server.request(Method::POST, "/api/v1/imports").body(file).send().unwrap().json().unwrap();
    assert!(next(&server, -2192));
    server.send(Method::DELETE, &format!("/api/v1/imports/{}", report["id"]), json!({}));
    assert!(next(&server, -2192));
    assert_eq!(server.json("/api/v1/changes?since=nonsense")["reset"], true);
}
