//! Incidents, and the messages that they cause. Real mail servers and brokers are in `outside/`.

use firmware_sim::{INSTRUMENTS, Site};
use model::time::rfc3339;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    alarms::{acknowledge, import, list, now, only_rule, the_alarm, when, write},
    calibration::{overlay, undo},
    harness::{Api, Receiver, START, Server, eventually},
};

fn channel(api: &Api, name: &str, channel: Value) -> Value {
    api.send(Method::PUT, &format!("/api/v1/channels/{name}"), channel)
}

fn test(api: &Api, name: &str) -> Value {
    api.post(&format!("/api/v1/channels/{name}/test"), json!({}))
}

/// It may send to 127.0.0.1 alone, and does so without the usual waits.
fn server_with_hook() -> (Server, Receiver) {
    let server = Server::with_config("[notifications]\nallow = ['127.0.0.1/32']");
    let pacing = json!({"alarms": {"gather_seconds": 1, "update_seconds": 2}});
    server.send(Method::PATCH, "/api/v1/settings", pacing);
    let receiver = Receiver::on("127.0.0.1");
    channel(&server, "hook", json!({"url": receiver.url}));
    (server, receiver)
}

fn titles(api: &Api) -> Vec<Value> {
    list(api, "deliveries").iter().rev().map(|own| own["title"].clone()).collect()
}

#[test]
fn a_plume_is_one_incident_with_its_wind_and_the_stations_upwind() {
    let ((server, receiver), site) = (server_with_hook(), Site::new(2, 180).with_leak(1000.0));
    only_rule(&server, json!({}));
    let (moment, mut lines) = (site.at(START * 1000), String::new());
    for (number, station) in site.stations.iter().enumerate() {
        let (latitude, longitude) = station.position();
        let place = json!({"name": station.name, "latitude": latitude, "longitude": longitude});
        server.send(Method::PUT, &format!("/api/v1/stations/{}", station.id), place);
        let fields = INSTRUMENTS.iter().zip(moment.readings(number));
        let fields = Vec::from_iter(fields.map(|(own, value)| format!("{}={value}", own.0)));
        lines += &format!("air,station={} {}\n", station.id, fields.join(","));
    }
    server.send(Method::PUT, "/api/v1/stations/town", json!({"latitude": 45.1, "longitude": 10}));
    server.write(lines);

    let over = (0..180).filter(|&own| moment.readings(own)[2] > 10.0).count();
    let all = when(&server, "incidents", |all| all.iter().any(|own| own["alarm_count"] == over));
    let (message, path) = (receiver.message(0), format!("/api/v1/incidents/{}", all[0]["id"]));
    assert!(over > 3 && all.len() == 1 && message["incident"] == all[0]["id"], "{all:?}");
    let wind = server.json(&path)["wind"].take();
    let error = (wind["direction"].as_f64().unwrap() - moment.readings(0)[7]).rem_euclid(360.0);
    assert!(error.min(360.0 - error) < 20.0 && wind["upwind"][0]["mean"].is_f64(), "{wind}");
    assert!(message["text"].as_str().unwrap().contains("Upwind: "), "{message}");

    let answered = server.post(&format!("{path}/acknowledge"), json!({"note": "Pond"}));
    assert_eq!(answered["state"], "acknowledged");
    write(&server, "town", [(now(), 20.0)]);
    when(&server, "incidents", |all| all.len() == 2);
}

#[test]
fn a_backlog_is_a_past_event_that_is_told_and_an_import_is_not_told() {
    let ((server, receiver), now) = (server_with_hook(), now());
    let onset = now - 6 * 3600;
    only_rule(&server, json!({}));
    import(&server, "filed", now - 60, 20.0);
    assert_eq!(the_alarm(&server, "past")["arrival"], "imported");

    write(&server, "north", [(now, 0.0)]);
    let minutes = |all: std::ops::Range<i64>| {
        all.map(|at| (onset + 60 * at, if (0..30).contains(&at) { 20.0 } else { 0.0 }))
    };
    write(&server, "north", minutes(-10..15));
    write(&server, "north", minutes(15..60));
    let is_whole = |all: &[Value]| all.len() == 1 && all[0]["cleared"] == (onset + 1800) * 1000;
    let event = when(&server, "alarms?station=north", is_whole).remove(0);
    assert_eq!([&event["onset"], &event["state"]], [&json!(onset * 1000), &json!("past")]);
    assert!(event["learned"].as_i64() >= Some(now * 1000));
    assert_eq!(receiver.message(0)["event"], "late");
    assert_eq!(titles(&server), ["Past event: Ten at north"]);
    assert!(list(&server, "alarms/standing").is_empty());
}

#[test]
fn an_unanswered_alarm_escalates_and_a_crash_repeats_nothing() {
    let ((mut server, receiver), manager) = (server_with_hook(), Receiver::on("127.0.0.1"));
    only_rule(&server, json!({"escalate_after": "2s"}));
    channel(&server, "manager", json!({"url": manager.url, "events": ["escalated"]}));
    write(&server, "north", [(now() - 5, 20.0)]);
    assert_eq!(receiver.message(0)["event"], "raised");
    server.restart(false);
    assert_eq!(manager.message(0)["title"], "Unanswered: Ten at north");
    acknowledge(&server, &the_alarm(&server, "unacknowledged"), "");
    write(&server, "north", [(now(), 0.0)]);
    when(&server, "deliveries", |all| all[0]["title"] == "Cleared: Ten at north");
    let words = ["Alarm, medium", "Unanswered", "Unanswered", "Cleared"];
    assert_eq!(titles(&server), words.map(|word| format!("{word}: Ten at north")));
}

#[test]
fn an_alarm_that_comes_and_goes_escalates_all_the_same() {
    let (server, _receiver) = server_with_hook();
    only_rule(&server, json!({"escalate_after": "4s"}));
    let mut values = [20, 20, 20, 0].iter().cycle();
    eventually("an escalation", || {
        server.write(format!("air,station=north h2s={}", values.next()?));
        std::thread::sleep(std::time::Duration::from_millis(250));
        titles(&server).contains(&json!("Unanswered: Ten at north")).then_some(())
    });
}

#[test]
fn an_alarm_that_ends_with_no_clean_reading_says_so_and_rings_when_it_is_back() {
    let ((server, receiver), now) = (server_with_hook(), now());
    only_rule(&server, json!({}));
    write(&server, "north", [(now, 20.0)]);
    receiver.message(0);
    let [from, to] = [now - 5, now + 5].map(|time| rfc3339(time * 1000).to_string());
    let id = overlay(&server, "invalidation", json!({"from": from, "to": to}));
    assert_eq!(receiver.message(1)["title"], "Withdrawn: Ten at north");
    undo(&server, id);
    assert_eq!(receiver.message(2)["title"], "Alarm, medium: Ten at north");
    server.send(Method::DELETE, "/api/v1/rules/ten", json!(null));
    assert_eq!(receiver.message(3)["title"], "Ended by a change of rules: Ten at north");
}

#[test]
fn messages_that_were_held_up_arrive_in_order() {
    let (server, receiver) = server_with_hook();
    only_rule(&server, json!({}));
    (0..2).for_each(|_| receiver.answer_once(503, ""));
    write(&server, "north", [(now() - 2, 20.0), (now() - 1, 0.0)]);
    let events = [2, 3].map(|number| receiver.message(number)["event"].take());
    assert_eq!(events, ["raised", "cleared"]);
}

#[test]
fn a_shelved_alarm_is_quiet_until_its_time_is_up() {
    let (server, receiver) = server_with_hook();
    only_rule(&server, json!({}));
    ["north", "south"].iter().for_each(|own| write(&server, own, [(now() - 9, 0.0)]));
    let mut shelf = json!({"kind": "shelved", "station": "north", "reason": "Purging"});
    assert!(
        server.refusal(Method::POST, "/api/v1/suppressions", shelf.clone()).contains("duration")
    );
    shelf["duration"] = "4s".into();
    let out =
        json!({"kind": "out_of_service", "rule": "ten", "station": "south", "reason": "Broken"});
    let [shelf, out] = [shelf, out].map(|own| server.post("/api/v1/suppressions", own));
    ["north", "south"].iter().for_each(|own| write(&server, own, [(now(), 20.0)]));

    let message = receiver.message(0);
    assert!(message["time"].as_i64() >= shelf["until"].as_i64());
    assert_eq!(message["title"], "Alarm, medium: Ten at north");
    let states =
        Vec::from_iter(list(&server, "alarms/standing").iter().map(|own| own["state"].clone()));
    assert_eq!(states, ["unacknowledged", "out_of_service"]);
    server.send(Method::DELETE, &format!("/api/v1/suppressions/{}", out["id"]), json!(null));
    assert_eq!(receiver.message(1)["alarms"][0]["station"], "south");
}

#[test]
fn a_message_waits_out_its_receivers_failure_and_a_crash() {
    let (mut server, receiver) = server_with_hook();
    only_rule(&server, json!({}));
    receiver.answer_once(503, "");
    write(&server, "north", [(now(), 20.0)]);
    when(&server, "deliveries", |all| all.iter().any(|own| own["attempts"].as_i64() > Some(0)));
    server.restart(false);
    let log = when(&server, "deliveries", |all| all[0]["state"] == "delivered");
    assert_eq!((log.len(), &log[0]["attempts"]), (1, &json!(2)));
    assert_eq!(receiver.message(0)["id"], receiver.message(1)["id"]);
}

#[test]
fn a_stations_name_stays_text_in_every_layout() {
    let ((server, receiver), name) = (server_with_hook(), r#"<!channel> @all "}, {{site}} &"#);
    only_rule(&server, json!({}));
    server.send(Method::PUT, "/api/v1/stations/north", json!({"name": name}));
    let url = |path| format!("{}/{path}?key=hidden", receiver.url);
    channel(&server, "slack", json!({"url": url("slack"), "preset": "slack"}));
    channel(
        &server,
        "ding",
        json!({"url": url("ding"), "preset": "dingtalk", "secret": "SEChidden"}),
    );
    channel(&server, "wecom", json!({"url": url("wecom"), "preset": "wecom"}));
    channel(&server, "own", json!({"url": url("own"), "template": {"say": "{{title}}!"}}));
    write(&server, "north", [(now(), 20.0)]);
    receiver.message(4);
    let requests = receiver.requests();
    let at = |path| requests.iter().find(|own| own.0.path() == path).unwrap();
    assert_eq!(at("/own").2, json!({"say": format!("Alarm, medium: Ten at {name}!")}));
    assert!(at("/slack").2["text"].as_str().unwrap().contains("&lt;!channel&gt; @all"));
    for path in ["/ding", "/wecom"] {
        assert!(at(path).2["text"]["content"].as_str().unwrap().contains("＜!channel＞ ＠all"));
    }
    assert!(at("/ding").0.query().unwrap().contains("&sign="));
    for route in ["channels", "deliveries", "audit"] {
        let text = server.json(&format!("/api/v1/{route}")).to_string();
        assert!(!text.contains("hidden") && !text.contains("whsec_"), "{text}");
    }
}

#[test]
fn by_default_nothing_is_sent_to_a_loopback_address() {
    let (server, receiver) = (Server::start(), Receiver::on("127.0.0.1"));
    let refusal = server.refusal(Method::PUT, "/api/v1/channels/a", json!({"url": receiver.url}));
    assert!(refusal.contains("`notifications.allow`"), "{refusal}");
    let by_name =
        |scheme| receiver.url.replace("http://127.0.0.1", &format!("{scheme}://localhost"));
    for own in [
        json!({"url": by_name("http")}),
        json!({"url": by_name("mqtt"), "topic": "alarms"}),
        json!({"url": by_name("smtp+plain"), "from": "a@example.org", "to": ["b@example.org"]}),
    ] {
        channel(&server, "a", own);
        let delivery = test(&server, "a");
        assert!(delivery["cause"].as_str().unwrap().contains("loopback"), "{delivery}");
    }
    let opening = json!({"notifications": {"allow": ["127.0.0.0/8"]}});
    server.refusal(Method::PATCH, "/api/v1/settings", opening);
    assert!(receiver.requests().is_empty());
}

#[test]
fn a_redirect_is_checked_like_the_first_address() {
    let (server, receiver) = server_with_hook();
    let (allowed, other) = (Receiver::on("127.0.0.1"), Receiver::on("127.0.0.2"));
    receiver.answer_once(307, &allowed.url);
    assert_eq!(test(&server, "hook")["state"], "delivered");
    assert_eq!(allowed.message(0)["event"], "test");
    receiver.answer_once(307, &other.url);
    assert!(test(&server, "hook")["cause"].as_str().unwrap().contains("127.0.0.2 is a loopback"));
    assert!(other.requests().is_empty());
}
