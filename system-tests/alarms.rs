//! Rules, and the life of an alarm.

use std::io::{BufRead, BufReader};

use firmware_sim::Site;
use model::{
    Flag, Quantity, Reading, Unit,
    time::{self, MINUTE},
};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    calibration::{overlay, undo},
    harness::{Api, START, Server, at, eventually, problem},
};

/// In seconds.
pub fn now() -> i64 {
    time::now() / 1000
}

/// H₂S in ppm, at times in seconds.
#[track_caller]
pub fn write(api: &Api, station: &str, points: impl IntoIterator<Item = (i64, f64)>) {
    let line = |(time, value)| format!("air,station={station} h2s={value} {time}\n");
    api.write(points.into_iter().map(line).collect::<String>());
}

pub fn import(api: &Api, station: &str, time: i64, value: f64) {
    let file =
        format!("time,station,h2s (ppm)\n{},{station},{value}\n", time::rfc3339(time * 1000));
    let request = api.request(Method::POST, "/api/v1/imports").body(file);
    request.send().unwrap().error_for_status().unwrap();
}

pub fn list(api: &Api, route: &str) -> Vec<Value> {
    let mut reply = api.json(&format!("/api/v1/{route}"));
    serde_json::from_value(reply.as_object_mut().unwrap().values_mut().next().unwrap().take())
        .unwrap()
}

/// Waits until the list is as wanted.
#[track_caller]
pub fn when(api: &Api, route: &str, is_wanted: impl Fn(&[Value]) -> bool) -> Vec<Value> {
    eventually(route, || Some(list(api, route)).filter(|all| is_wanted(all)))
}

/// Waits until there is just one alarm, in this state.
#[track_caller]
pub fn the_alarm(api: &Api, state: &str) -> Value {
    when(api, "alarms", |all| all.len() == 1 && all[0]["state"] == state).remove(0)
}

fn put_rule(api: &Api, id: &str, mut rule: Value, more: Value) -> Value {
    rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    api.send(Method::PUT, &format!("/api/v1/rules/{id}"), rule.clone());
    rule
}

/// Replaces all the rules with `ten`: H₂S above 10 ppm, and whatever `more` says.
pub fn only_rule(api: &Api, more: Value) -> Value {
    for rule in list(api, "rules") {
        let path = format!("/api/v1/rules/{}", rule["id"].as_str().unwrap());
        api.send(Method::DELETE, &path, json!(null));
    }
    let rule =
        json!({"name": "Ten", "kind": "threshold", "quantity": "h2s", "above": 10, "unit": "ppm"});
    put_rule(api, "ten", rule, more)
}

fn silence_rule(api: &Api) {
    put_rule(api, "silence", json!({"name": "Quiet", "kind": "silence"}), json!({"window": "3s"}));
}

pub fn acknowledge(api: &Api, alarm: &Value, note: &str) -> Value {
    api.post(&format!("/api/v1/alarms/{}/acknowledge", alarm["id"]), json!({"note": note}))
}

fn times(alarm: &Value) -> [Option<i64>; 3] {
    ["onset", "raised", "cleared"].map(|name| alarm[name].as_i64().map(|time| time / 1000))
}

#[test]
fn a_new_site_rings_for_each_gas_and_streams_it() {
    let server = Server::start();
    let mut lines = BufReader::new(server.get("/api/v1/stream")).lines().map(Result::unwrap);
    let line = |time| format!("air,station=north h2s=12,nh3=40,voc=30,lel=50 {time}\n");
    server.write(line(now() - 70) + &line(now()));
    let standing = when(&server, "alarms/standing", |all| all.len() == 7);
    assert!(standing.iter().all(|own| own["state"] == "unacknowledged"));
    assert_eq!(
        (&standing[0]["severity"], &standing[6]["severity"]),
        (&json!("critical"), &json!("medium"))
    );
    lines.find(|line| line == "event: alarms").unwrap();
    assert!(lines.next().unwrap().contains(r#""station":"north""#));
    assert_eq!(server.json("/api/v1/rules/silence")["rule"]["kind"], "silence");
}

#[test]
fn chatter_is_one_alarm_whose_acknowledgement_survives_a_crash() {
    let (mut server, start) = (Server::start(), now() - 9 * 60);
    only_rule(&server, json!({"deadband": 2, "on_delay": "2m"}));
    let values = [11.0, 9.0, 11.0, 11.0, 11.0, 9.0, 11.0, 9.0, 7.0];
    let points = Vec::from_iter((start..).step_by(60).zip(values));
    points[..6].iter().for_each(|&point| write(&server, "north", [point]));
    let raised = acknowledge(&server, &the_alarm(&server, "unacknowledged"), "On my way");
    assert_eq!(raised["state"], "acknowledged");
    server.restart(false);
    points[6..].iter().for_each(|&point| write(&server, "north", [point]));
    let alarm = the_alarm(&server, "normal");
    assert_eq!(times(&alarm), [2, 4, 8].map(|at| Some(points[at].0)));
    assert_eq!((&alarm["id"], &alarm["notes"][0]["text"]), (&raised["id"], &json!("On my way")));
}

#[test]
fn a_recent_peak_rings_though_it_comes_after_a_normal_reading() {
    let (server, now) = (Server::start(), now());
    only_rule(&server, json!({}));
    write(&server, "north", [(now - 10, 0.0)]);
    write(&server, "north", [(now - 40, 15.0)]);
    let alarm = the_alarm(&server, "returned");
    assert_eq!((&alarm["arrival"], &alarm["peak"]), (&json!("live"), &json!(15.0)));
    assert_eq!(list(&server, "alarms/standing").len(), 1);
    assert_eq!(acknowledge(&server, &alarm, "")["state"], "normal");
}

#[test]
fn a_reading_past_full_scale_alarms_whatever_its_number() {
    let server = Server::start();
    only_rule(&server, json!({}));
    server.uplink(&[Reading {
        station: "north".parse().unwrap(),
        quantity: Quantity::H2S,
        time: time::now(),
        value: Some(5.0),
        unit: Unit::Ppm,
        flag: Flag::OverRange,
        device: "a".into(),
    }]);
    let alarm = the_alarm(&server, "unacknowledged");
    assert_eq!((&alarm["over_range_time"], &alarm["peak"]), (&alarm["onset"], &json!(5.0)));
}

#[test]
fn a_station_that_goes_quiet_stays_in_alarm() {
    let server = Server::start();
    only_rule(&server, json!({}));
    silence_rule(&server);
    write(&server, "north", [(now(), 15.0)]);
    let both = when(&server, "alarms/standing", |all| all.len() == 2);
    assert!(both.iter().all(|own| own["state"] == "unacknowledged" && own["cleared"].is_null()));
    server.write("air,station=north h2s=15");
    when(&server, "alarms?rule=silence", |all| all.iter().any(|own| own["cleared"].is_i64()));
    assert!(list(&server, "alarms?rule=ten")[0]["cleared"].is_null());
}

#[test]
fn a_dead_gateway_is_one_alarm_and_the_servers_own_downtime_is_none() {
    let mut server = Server::start();
    let token = server.new_token("mast", "gateway");
    let report = |api: &Api| {
        let lines = String::from_iter((0..180).map(|n| format!("air,station=s{n} h2s=0\n")));
        let request = api.anonymous(Method::POST, "/write").bearer_auth(&token).body(lines);
        request.send().unwrap().error_for_status().unwrap();
    };
    report(&server);
    // By the time that the rule is saved, they have all been away for longer than it allows.
    std::thread::sleep(std::time::Duration::from_secs(3));
    let restarted = time::now();
    server.restart(false);
    silence_rule(&server);
    let alarm = the_alarm(&server, "unacknowledged");
    assert_eq!(alarm["place"], "gateway mast");
    assert_eq!(alarm["gateway_stations"].as_array().unwrap().len(), 180);
    assert!(alarm["raised"].as_i64().unwrap() >= restarted + 3000);
    // They come back another way.
    server.write(String::from_iter((0..180).map(|n| format!("air,station=s{n} h2s=0\n"))));
    when(&server, "alarms", |all| all.iter().any(|own| own["state"] == "returned"));
}

#[test]
fn a_latched_alarm_stays_until_it_is_acknowledged_after_clearing() {
    let (server, now) = (Server::start(), now());
    only_rule(&server, json!({"latching": true}));
    write(&server, "north", [(now - 2, 15.0)]);
    acknowledge(&server, &the_alarm(&server, "unacknowledged"), "");
    write(&server, "north", [(now - 1, 0.0)]);
    let alarm = when(&server, "alarms", |all| all[0]["cleared"].is_i64()).remove(0);
    assert_eq!(alarm["state"], "acknowledged");
    assert_eq!(acknowledge(&server, &alarm, "Valve shut")["state"], "normal");
    assert!(server.json("/api/v1/audit").to_string().contains("Valve shut"));
}

#[test]
fn a_second_peak_in_one_batch_rings_though_the_first_was_acknowledged() {
    let (server, now) = (Server::start(), now());
    only_rule(&server, json!({}));
    write(&server, "north", [(now - 60, 11.0)]);
    let first = acknowledge(&server, &the_alarm(&server, "unacknowledged"), "Seen");
    write(&server, "north", [(now - 40, 0.0), (now - 20, 300.0)]);
    let both = when(&server, "alarms", |all| all.len() == 2);
    assert_eq!((&both[0]["state"], &both[0]["peak"]), (&json!("unacknowledged"), &json!(300.0)));
    assert_eq!((&both[1]["state"], &both[1]["id"]), (&json!("normal"), &first["id"]));
}

#[test]
fn neither_a_reading_from_the_future_nor_an_old_file_is_part_of_a_live_alarm() {
    let (server, now) = (Server::start(), now());
    only_rule(&server, json!({}));
    import(&server, "north", now - 400 * 86_400, 900.0);
    the_alarm(&server, "past");
    write(&server, "north", [(now - 5, 11.0)]);
    let alarm = when(&server, "alarms/standing", |all| all.len() == 1).remove(0);
    assert_eq!((times(&alarm)[0], &alarm["peak"]), (Some(now - 5), &json!(11.0)));

    write(&server, "south", [(now + 200, 0.0)]);
    write(&server, "south", [(now - 5, 50.0)]);
    when(&server, "alarms?station=south", |all| all.len() == 1 && all[0]["cleared"].is_null());
}

#[test]
fn a_correction_reaches_the_alarms_though_a_crash_follows_it() {
    let mut server = Server::start();
    only_rule(&server, json!({}));
    let hours =
        (0..60 * 24).map(|hour| (START + 3600 * hour, if hour % 24 == 9 { 5.0 } else { 0.0 }));
    write(&server, "north", hours);
    server.restart(true);
    overlay(&server, "calibration", json!({"quantity": "h2s", "from": at(0), "gain": 3}));
    server.restart(false);
    let all = when(&server, "alarms", |all| all.len() == 60);
    assert!(all.iter().all(|own| own["arrival"] == "corrected"));
}

#[test]
fn a_rule_follows_its_limit() {
    let server = Server::start();
    let mut limit = json!({"name": "Permit", "source": "The permit", "quantity": "h2s", "value": 100, "unit": "ppm", "period": "1h"});
    server.send(Method::PUT, "/api/v1/limits/permit", limit.clone());
    only_rule(&server, json!({"limit": "permit"}));
    write(&server, "north", [(now(), 50.0)]);
    limit["value"] = 5.into();
    server.send(Method::PUT, "/api/v1/limits/permit", limit);
    assert_eq!(the_alarm(&server, "unacknowledged")["above"], 5.0);
    assert!(
        server.refusal(Method::DELETE, "/api/v1/limits/permit", json!(null)).contains("rule ten")
    );
}

#[test]
fn rules_see_calibrated_values_and_follow_corrections() {
    let (server, now) = (Server::start(), now());
    only_rule(&server, json!({}));
    write(&server, "north", [(now - 30, 1.0)]);
    let from = time::rfc3339((now - 60) * 1000).to_string();
    let id = overlay(&server, "calibration", json!({"quantity": "h2s", "from": from, "gain": 2}));
    write(&server, "north", [(now - 20, 6.0), (now - 10, 1.0)]);
    assert_eq!(the_alarm(&server, "returned")["peak"], 12.0);
    undo(&server, id);
    the_alarm(&server, "withdrawn");
}

#[test]
fn a_rule_is_for_its_groups_and_a_caller_sees_only_its_stations() {
    let (server, now) = (Server::start(), now());
    for station in ["north", "south"] {
        server.send(
            Method::PUT,
            &format!("/api/v1/stations/{station}"),
            json!({"groups": ["fence"]}),
        );
    }
    only_rule(&server, json!({"groups": ["fence"]}));
    ["yard", "north", "south"].iter().for_each(|own| write(&server, own, [(now, 15.0)]));
    when(&server, "alarms", |all| all.len() == 2);
    assert!(list(&server, "alarms?station=yard").is_empty());

    let token = json!({"name": "north only", "role": "operator", "stations": ["north"]});
    let token = server.post("/api/v1/tokens", token)["token"].take();
    let ask = |method, path: &str| {
        let request = server.anonymous(method, path).bearer_auth(token.as_str().unwrap());
        request.json(&json!({})).send().unwrap()
    };
    for route in ["alarms", "alarms/standing", "incidents"] {
        let text = ask(Method::GET, &format!("/api/v1/{route}")).text().unwrap();
        assert!(!text.contains("south"), "{text}");
    }
    let theirs = &list(&server, "alarms?station=south")[0]["id"];
    assert_eq!(problem(ask(Method::POST, &format!("/api/v1/alarms/{theirs}/acknowledge"))).0, 404);
    assert_eq!(problem(ask(Method::DELETE, "/api/v1/rules/ten")).0, 403);
}

#[test]
fn a_rule_that_makes_no_sense_is_refused() {
    let server = Server::start();
    for (more, cause) in [
        (json!({"unit": null}), "`unit`"),
        (json!({"below": 1}), "one of `above` and `below`"),
        (json!({"deadband": 10}), "never clear"),
        (json!({"kind": "average"}), "`window`"),
        (json!({"on_delay": "soon"}), "soon"),
        (json!({"groups": ["nowhere"]}), "nowhere"),
    ] {
        let mut rule = json!({"name": "A", "kind": "threshold", "quantity": "h2s", "above": 10, "unit": "ppm"});
        rule.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let (_, message) =
            problem(server.request(Method::PUT, "/api/v1/rules/a").json(&rule).send().unwrap());
        assert!(message.contains(cause), "{message}");
    }
}

/// Live, the readings come in shuffled pieces, with a crash in the middle.
#[test]
fn trying_a_rule_on_history_gives_the_alarms_that_it_gave_live() {
    let (mut server, site, end) =
        (Server::start(), Site::new(5, 24), time::now() / MINUTE * MINUTE);
    let start = end - 600 * MINUTE;
    let level = json!({"quantity": "nh3", "above": 0.3, "deadband": 0.05});
    let base = only_rule(&server, level);
    let kinds = [
        ("ten", json!({"on_delay": "2m", "off_delay": "3m"})),
        ("mean", json!({"kind": "average", "window": "15m"})),
        ("rise", json!({"kind": "rate_of_rise", "window": "5m", "above": 0.08, "deadband": 0})),
        (
            "battery",
            json!({"kind": "low_battery", "quantity": null, "unit": null, "above": null, "below": 14}),
        ),
    ];
    let rules = kinds.map(|(id, more)| (id, put_rule(&server, id, base.clone(), more)));
    // The weather is that of a fixed day, so that every run has the same plumes.
    let line = |minute: i64, number: usize| {
        let [_, nh3, .., battery] = site.at(START * 1000 + minute * MINUTE).readings(number);
        let (id, time) = (&site.stations[number].id, (start + minute * MINUTE) / 1000);
        format!("air,station={id} nh3={nh3},battery={battery} {time}\n")
    };
    let piece = |first: i64| {
        String::from_iter((first..first + 12).flat_map(|at| (0..24).map(move |own| line(at, own))))
    };
    let mut pieces = Vec::from_iter((0..600).step_by(12).map(piece));
    pieces.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
    pieces[..25].iter().for_each(|piece| server.write(piece));
    server.restart(false);
    pieces[25..].iter().for_each(|piece| server.write(piece));

    let essence = |alarms: &[Value]| {
        let standing = alarms.iter().filter(|own| own["state"] != "withdrawn");
        let fields = ["station", "onset", "raised", "cleared", "peak"];
        let mut all =
            Vec::from_iter(standing.map(|own| json!(fields.map(|name| &own[name])).to_string()));
        all.sort();
        all
    };
    for (id, rule) in rules {
        let trial = server.post("/api/v1/rule-trials", json!({"rule": rule}));
        let tried = essence(trial["alarms"].as_array().unwrap());
        assert!(tried.len() >= 5 && trial["count"] == tried.len(), "{id}: {trial}");
        eventually(id, || {
            let mut live = list(&server, &format!("alarms?rule={id}"));
            while let Some(older) = live
                .last()
                .map(|last| list(&server, &format!("alarms?rule={id}&before={}", last["id"])))
                .filter(|own| !own.is_empty())
            {
                live.extend(older);
            }
            (essence(&live) == tried).then_some(())
        });
    }
}
