//! Running a gateway from the server.

use std::{fs, net::TcpListener};

use protocols::modbus::Framing;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    devices::{modbus_device, virtual_port},
    field::{Field, invite, listener, publish},
    harness::{eventually, free_address, problem},
};

const CONFIGURATIONS: &str = "/api/v1/gateways/mast/configurations";
const COMMANDS: &str = "/api/v1/gateways/mast/commands";

/// Publishes it, and returns the gateway's explanation once it has the state.
#[track_caller]
fn configure(field: &Field, text: &str, state: &str) -> String {
    field.server.post(CONFIGURATIONS, json!({"text": text}));
    let newest = || field.server.json(CONFIGURATIONS)["configurations"][0].take();
    eventually(state, || Some(newest()).filter(|newest| newest["state"] == state))["detail"]
        .to_string()
}

/// Returns the output once `is_enough` accepts the command's record.
#[track_caller]
fn watch(field: &Field, is_enough: impl Fn(&Value) -> bool) -> String {
    let newest = || field.server.json(COMMANDS)["commands"][0].take();
    eventually("a command", || Some(newest()).filter(&is_enough))["output"].as_str().unwrap().into()
}

#[track_caller]
fn command(field: &Field, command: Value, state: &str) -> String {
    field.server.post(COMMANDS, command);
    watch(field, |record| record["state"] == state)
}

fn code_in(file: &str) -> String {
    fs::read_to_string(file).unwrap().split("enrolment_code = '").nth(1).unwrap()[..23].into()
}

#[test]
fn a_revoked_gateway_keeps_its_readings_until_it_is_enrolled_again() {
    let mut field = Field::start("", "");
    let (used, unused) = (code_in(&field.file), invite(&field.server));
    let status = |code: &str, route| {
        let request = field
            .server
            .anonymous(Method::POST, route)
            .bearer_auth(code.replace('-', "").to_uppercase());
        request.json(&json!({"token": "x".repeat(40)})).send().unwrap().status()
    };
    assert_eq!(status(&used, "/api/v1/enrol"), 401);
    assert_eq!(status(&unused, "/api/v1/uplink"), 403);

    assert_eq!(
        field.server.request(Method::DELETE, "/api/v1/gateways/mast").send().unwrap().status(),
        204
    );
    assert_eq!(status(&unused, "/api/v1/enrol"), 401);
    publish(&field.mqtt, "a", [(None, 1.0)]);
    field.gateway.says("get a new code");
    field.wait_until("/condition", "revoked");
    assert_eq!(field.server.series("latest"), Value::Null);

    let text = fs::read_to_string(&field.file).unwrap().replace(&used, &invite(&field.server));
    fs::write(&field.file, text).unwrap();
    field.restart();
    field.wait_for_values("a", &[1.0]);
}

#[test]
fn a_configuration_is_checked_applied_and_rolled_back() {
    let (mut field, moved) = (Field::start("", "roll_back_after = '4s'"), free_address());
    for (text, cause) in [
        ("\n[mqtt]\nlistn = 1", "line 3: unknown field"),
        ("[[program]]\nsiren = 'a'\ncommand = []", "own file"),
    ] {
        let reply = field.server.request(Method::POST, CONFIGURATIONS).json(&json!({"text": text}));
        let (status, message) = problem(reply.send().unwrap());
        assert!(status == 400 && message.contains(cause), "{message}");
    }
    configure(&field, &listener(&moved), "applied");
    publish(&moved, "a", [(None, 1.0)]);
    let taken = TcpListener::bind(&field.mqtt).unwrap();

    assert!(configure(&field, &listener(&field.mqtt), "rejected").contains("cannot listen"));
    let missing = format!("{}feed = [{{ profile = 'own.toml' }}]", listener(&moved));
    assert!(configure(&field, &missing, "rejected").contains("cannot read"));
    let cut_off = format!("[uplink]\nserver = 'http://{}'\n{}", free_address(), listener(&moved));
    assert!(configure(&field, &cut_off, "rolled_back").contains("no server was reached"));
    publish(&moved, "a", [(None, 2.0)]);
    field.wait_for_values("a", &[1.0, 2.0]);

    field.link.set_cut(true);
    field.restart();
    publish(&moved, "a", [(None, 3.0)]);
    field.link.set_cut(false);
    field.wait_for_values("a", &[1.0, 2.0, 3.0]);

    // A new machine gets what the old one had.
    field.gateway.kill();
    drop(taken);
    fs::remove_dir_all(field.server.folder.path().join("spool")).unwrap();
    let text = fs::read_to_string(&field.file)
        .unwrap()
        .replace(&code_in(&field.file), &invite(&field.server));
    fs::write(&field.file, text).unwrap();
    field.restart();
    publish(&moved, "a", [(None, 4.0)]);

    configure(&field, "", "applied");
    publish(&field.mqtt, "a", [(None, 5.0)]);
    field.wait_for_values("a", &[1.0, 2.0, 3.0, 4.0, 5.0]);
}

#[test]
fn a_sensor_fault_shows_and_commands_look_into_it() {
    let (device, port) = virtual_port();
    modbus_device(device, |request, line| {
        if request.address == 1 {
            let reply = Framing::Rtu.reply(&request, 0, &Ok(vec![25; request.count.into()]));
            std::io::Write::write_all(line, &reply).unwrap();
        }
    });
    let device = |address| {
        format!("{{ station = 's{address}', profile = 'jxct-h2s', address = {address} }}")
    };
    let field = Field::start("", "roll_back_after = '8s'");
    let line = format!(
        "[[serial]]\nport = '{port}'\npoll = '100ms'\ntimeout = '300ms'\ndevice = [{}, {}]",
        device(1),
        device(2)
    );
    configure(&field, &line, "applied");
    let record = field.wait_until("/condition", "sensor");
    assert!(record["diagnosis"].as_str().unwrap().contains("address 2: no answer"));
    assert!(record["heartbeat"]["bytes_sent"].as_u64() > Some(0));
    assert!(record["heartbeat"]["clock_offset_ms"].is_i64());

    field.server.post(
        COMMANDS,
        json!({"action": "probe", "port": port, "options": "--profile jxct-h2s --seconds 6"}),
    );
    watch(&field, |record| {
        record["state"] == "running" && record["output"].to_string().contains("h2s = ")
    });
    watch(&field, |record| record["state"] == "done");
    let probed = model::time::now();
    eventually("the source again", || {
        (field.server.series("latest")["time"][0].as_i64()? > probed).then_some(())
    });

    assert!(
        command(&field, json!({"action": "restart", "source": port}), "done").contains("Restarted")
    );
    assert!(command(&field, json!({"action": "restart", "source": "x"}), "failed").contains(&port));
    assert!(
        command(&field, json!({"action": "probe", "port": "/dev/none"}), "failed")
            .contains("no such port")
    );
    assert!(command(&field, json!({"action": "logs"}), "done").contains("no answer within"));

    let viewer = field.server.new_token("viewer", "viewer");
    let status = |route| {
        field.server.anonymous(Method::GET, route).bearer_auth(&viewer).send().unwrap().status()
    };
    assert_eq!(["/api/v1/gateways/mast", COMMANDS, CONFIGURATIONS].map(status), [200, 403, 403]);
}
