//! Devices that move, and swaps that are entered late.

use model::{Flag, Quantity, Reading, Unit};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    calibration::overlay,
    harness::{Api, START, Server, at, eventually, minutes},
};

fn site() -> Server {
    let server = Server::start();
    for station in ["north", "south"] {
        server.send(Method::PUT, &format!("/api/v1/stations/{station}"), json!({"name": station}));
    }
    server
}

#[track_caller]
fn install(api: &Api, installs: Value) -> [i64; 2] {
    let reply = api.post("/api/v1/installs", json!({"installs": installs}));
    ["moved", "held"].map(|key| reply[key].as_i64().unwrap())
}

fn both(api: &Api) -> [Vec<f64>; 2] {
    ["north", "south"].map(|id| api.values(&format!("station={id}&quantity=h2s")))
}

#[test]
fn a_late_install_takes_the_readings_along_and_undoing_it_brings_them_back() {
    let mut server = site();
    server.write_as("X", "h2s_ppb", [(0, 0.1), (60, 0.2)]);
    server.write_as("X", "h2s", [(120, 0.0003), (180, 0.0004)]);
    let sent = server.get("/api/v1/readings?format=csv").text().unwrap();
    assert_eq!(
        install(&server, json!([{"device": "X", "station": "north", "from": at(0)}])),
        [4, 0]
    );
    assert_eq!(server.get("/api/v1/stations/X").status(), 404, "it was never a place");
    assert_eq!(
        install(&server, json!([{"device": "X", "station": "south", "from": at(2)}])),
        [2, 0]
    );
    server.write_as("X", "h2s_ppb", [(0, 0.1)]);
    server.in_every_state(|api| {
        assert_eq!(both(api), [vec![0.1, 0.2], vec![0.0003, 0.0004]]);
        assert_eq!(
            api.json("/api/v1/stations/north")["installs"],
            json!([{"device": "X", "from": START * 1000, "to": (START + 120) * 1000}])
        );
    });
    assert_eq!(server.send(Method::PUT, "/api/v1/devices/X", json!({"installs": []}))["moved"], 4);
    assert_eq!(server.get("/api/v1/readings?format=csv").text().unwrap(), sent);
}

#[test]
fn two_boxes_that_changed_places_are_put_right_in_one_step_or_two() {
    let swap = [("X", "south", "north"), ("Y", "north", "south")]
        .map(|(device, station, sends_as)| json!({"device": device, "station": station, "from": at(1), "sends_as": sends_as}));
    for is_together in [true, false] {
        let mut server = site();
        server.write_as("north", "h2s", [(0, 1.0), (60, 2.0), (120, 0.0)]);
        server.write_as("south", "h2s", [(0, 5.0), (60, 6.0), (120, 0.0)]);
        if is_together {
            assert_eq!(install(&server, json!(swap)), [4, 0]);
        } else {
            assert_eq!(install(&server, json!([swap[0]])), [2, 2]);
            server.restart(false);
            assert_eq!(install(&server, json!([swap[1]])), [2, 0]);
        }
        server.write_as("north", "h2s", [(180, 3.0)]);
        server.in_every_state(|api| {
            assert_eq!(both(api), [vec![1.0, 6.0, 0.0], vec![5.0, 2.0, 0.0, 3.0]])
        });
    }
}

#[test]
fn overlays_go_with_the_readings_that_they_covered() {
    let server = site();
    server.write_as("north", "h2s", minutes(0..4, 1.0));
    server.write_as("south", "h2s", minutes(0..4, 5.0));
    overlay(&server, "gas_test", json!({"from": at(2), "to": at(3)}));
    overlay(&server, "calibration", json!({"quantity": "h2s", "from": at(0), "gain": 2}));
    let swap = [("X", "south", "north"), ("Y", "north", "south")].map(|(device, station, sends_as)| json!({"device": device, "station": station, "from": at(1), "sends_as": sends_as}));
    install(&server, json!(swap));
    server.write_as("north", "h2s", minutes(4..5, 1.0));
    let flags = |id| server.series(&format!("readings?station={id}"))["flag"].take();
    assert_eq!(both(&server), [vec![2.0, 5.0, 5.0, 5.0], vec![5.0, 2.0, 2.0, 2.0, 2.0]]);
    assert_eq!(
        [flags("north"), flags("south")],
        [Value::Null, json!(["ok", "ok", "calibration", "ok", "ok"])]
    );
    for device in ["X", "Y"] {
        server.send(Method::DELETE, &format!("/api/v1/devices/{device}"), json!({}));
    }
    assert_eq!(
        (both(&server), &flags("north")[2]),
        ([vec![2.0; 5], vec![5.0; 4]], &json!("calibration"))
    );
}

#[test]
fn a_reading_that_only_equals_another_devices_is_kept_until_the_install_is_put_right() {
    let server = site();
    server.write_series("h2s", [(0, 0.0)]);
    install(&server, json!([{"device": "X", "station": "north", "from": at(0)}]));
    assert!(
        server
            .try_write(format!("air,station=X h2s=0 {START}"))
            .unwrap()
            .text()
            .unwrap()
            .contains("another device")
    );
    install(&server, json!([{"device": "X", "station": "south", "from": at(0)}]));
    let refusal = server.json("/api/v1/refusals")["refusals"][0]["id"].take();
    server.post(&format!("/api/v1/refusals/{refusal}/admit"), json!({}));
    assert_eq!(both(&server), [[0.0]; 2]);
}

#[test]
fn a_devices_overlay_spares_what_another_measures() {
    let server = site();
    server.write("air,station=north h2s=99,temperature=80 1767225600");
    server.send(
        Method::PUT,
        "/api/v1/devices/gas",
        json!({"sensors": {"h2s": {}}, "installs": [{"station": "north"}]}),
    );
    install(&server, json!([{"device": "mast", "station": "north", "from": at(0)}]));
    overlay(&server, "invalidation", json!({"device": "mast", "from": at(0)}));
    assert_eq!(
        ["h2s", "temperature"]
            .map(|own| server.series(&format!("latest?quantity={own}"))["flag"].take()),
        [Value::Null, json!(["invalid"])]
    );
    let unclear = json!({"installs": [{"device": "other", "station": "north"}]});
    assert!(server.refusal(Method::POST, "/api/v1/installs", unclear).contains("`replaces`"));
}

#[test]
fn a_replacement_on_a_fixed_port_leaves_the_readings_at_the_station() {
    let server = site();
    for device in ["X", "Y"] {
        server.send(
            Method::PUT,
            &format!("/api/v1/devices/{device}"),
            json!({"profile": "jxct-h2s"}),
        );
    }
    server.write_series("h2s", minutes(0..4, 1.0));
    install(&server, json!([{"device": "X", "station": "north", "from": at(0)}]));
    let mut new = json!({"device": "Y", "station": "north", "from": at(2)});
    assert!(
        server
            .refusal(Method::POST, "/api/v1/installs", json!({"installs": [new]}))
            .contains("`replaces`")
    );
    new["replaces"] = "X".into();
    assert_eq!(install(&server, json!([new])), [0, 0]);
    assert_eq!(both(&server), [vec![1.0; 4], vec![]]);
    assert_eq!(server.json("/api/v1/devices/X")["installs"][0]["to"], (START + 120) * 1000);
}

#[test]
fn a_gateway_hears_of_a_refusal_under_the_name_that_it_sent() {
    let server = site();
    server.write_series("h2s", [(0, 1.0)]);
    install(&server, json!([{"device": "X", "station": "north", "from": at(0)}]));
    let (station, time, device) = ("X".parse().unwrap(), START * 1000, "radio".into());
    let reading = Reading {
        station,
        quantity: Quantity::H2S,
        time,
        value: Some(2.0),
        unit: Unit::Ppm,
        flag: Flag::Ok,
        device,
    };
    let exceptions = server.uplink(&[reading])["exceptions"].take();
    assert_eq!(
        (&exceptions[0]["station"], &exceptions[0]["outcome"]),
        (&json!("X"), &json!("refused"))
    );
}

#[test]
fn a_table_of_stations_installs_its_devices_and_their_files_follow() {
    let server = site();
    let import = |query, text: String| {
        server
            .request(Method::POST, &format!("/api/v1/imports?{query}"))
            .body(text)
            .send()
            .unwrap()
            .json::<Value>()
            .unwrap()
    };
    import(
        "",
        "station,name,devices,group\nnorth,North,X; ZE03,fence\nsouth,South,Y; ZE03,fence; yard\n"
            .into(),
    );
    let devices = server.json("/api/v1/devices")["devices"].take();
    assert_eq!(
        Vec::from_iter(devices.as_array().unwrap().iter().map(|own| &own["name"])),
        ["X", "Y"]
    );
    let id =
        import("station=Y", format!("time,h2s (ppm)\n{},4\n{},5\n", at(0), at(1)))["id"].take();
    assert_eq!(server.values("group=yard"), [4.0, 5.0]);
    server.send(Method::DELETE, &format!("/api/v1/imports/{id}"), json!({}));
    assert_eq!(both(&server), [[0.0; 0]; 2]);
}

#[test]
fn a_kill_during_a_move_loses_and_doubles_nothing() {
    let (mut server, count) = (site(), 150_000);
    server.write_as("X", "h2s", (0..count).map(|second| (second, (second % 97) as f64)));
    let counts = |api: &Api| {
        ["X", "north", "south"].map(|id| {
            api.series(&format!("aggregates?station={id}&step=1y&stats=count"))["count"][0].as_i64()
        })
    };
    for (station, expected) in
        [("north", [None, Some(count), None]), ("south", [None, None, Some(count)])]
    {
        let (api, before) = (server.api.clone(), counts(&server));
        let body = json!({"installs": [{"device": "X", "station": station, "from": at(0)}]});
        let request = std::thread::spawn(move || {
            api.request(Method::POST, "/api/v1/installs").json(&body).send()
        });
        // Once just after the entry, and once when the readings have left their station.
        eventually("the move", || match station {
            "north" => server.get("/api/v1/devices/X").status().is_success().then_some(()),
            _ => (counts(&server) != before).then_some(()),
        });
        server.restart(false);
        let _cut_off_or_done = request.join();
        eventually("the readings", || (counts(&server) == expected).then_some(()));
    }
}
