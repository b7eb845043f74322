//! Each mistake gets a message that names its cause, and costs no other reading.

use std::{fs, io::Write};

use serde_json::json;

use crate::{
    devices::virtual_port,
    harness::{Process, Server, eventually, path},
};

const NH3_25: [u8; 9] = [0xFF, 0x86, 0x00, 0x19, 0x02, 0x00, 0x00, 0x00, 0x5F];

fn winsen(port: &str, station: &str) -> String {
    format!(
        "[[serial]]\nport = '{port}'\ndevice = [{{station = '{station}', profile = 'winsen-ze03'}}]\n"
    )
}

/// The gateway asks a silent module for a reading, which shows that it has opened the port.
fn wait_for_request(device: &mut fs::File) {
    eventually("a request", || std::io::Read::read_exact(device, &mut [0; 9]).ok());
}

fn wait_for_readings(server: &Server, count: usize) {
    eventually("the readings", || {
        (server.series("readings")["value"] == json!(vec![25.0; count])).then_some(())
    });
}

#[test]
fn a_missing_port_a_busy_port_and_line_noise_cost_no_other_reading() {
    let (server, (mut device, port), (mut other_device, busy_port)) =
        (Server::start(), virtual_port(), virtual_port());
    let other = Server::start();
    let _first_user =
        Process::start(&["gateway", "--config", &other.gateway_file(&winsen(&busy_port, "x"))]);
    wait_for_request(&mut other_device);

    let sources = winsen("/dev/no-such-port", "a") + &winsen(&busy_port, "b") + &winsen(&port, "c");
    let gateway = Process::start(&["gateway", "--config", &server.gateway_file(&sources)]);
    assert!(gateway.says("/dev/no-such-port").contains("there is no such port"));
    assert!(gateway.says(&format!("{busy_port}:")).contains("in use by another program"));

    wait_for_request(&mut device);
    device.write_all(&[&NH3_25[..], &[0xFF, 0x86, 0x00], &NH3_25.repeat(9)].concat()).unwrap();
    assert!(gateway.says("skipped bytes").contains("FF 86 00 FF"));
    wait_for_readings(&server, 10);
}

#[test]
fn with_a_wrong_token_the_gateway_keeps_everything() {
    let (server, (mut device, port)) = (Server::start(), virtual_port());
    let wrong = server.gateway_file(&format!("token = 'mistyped'\n{}", winsen(&port, "a")));
    let mut gateway = Process::start(&["gateway", "--config", &wrong]);
    wait_for_request(&mut device);
    device.write_all(&NH3_25).unwrap();
    // A heartbeat may get the 401 first. The next request shows that the answer has been read.
    wait_for_request(&mut device);
    assert!(gateway.says("401").contains("the token or session is wrong"));
    assert!(!gateway.output().contains("mistyped"));
    gateway.stop();

    let _gateway =
        Process::start(&["gateway", "--config", &server.gateway_file(&winsen(&port, "a"))]);
    wait_for_readings(&server, 1);
}

#[test]
fn a_process_that_cannot_start_says_why() {
    let server = Server::start();
    let (taken, folder) = (&server.url["http://".len()..], server.folder.path());
    let (data, other, file) = (server.data(), folder.join("other"), folder.join("bad.toml"));
    fs::write(&file, "[site]\nname = 'x'\ntimezone = 'UTC'\n").unwrap();
    let misspelt = server.gateway_file("[mqtt]\nlisten = '127.0.0.1:0'\nallow_anonymus = true");
    let serve = |data, options: &[&'static str]| {
        [&["serve", "--http", "127.0.0.1:0", "--data", data], options].concat()
    };
    for (arguments, cause) in [
        (vec!["serve", "--data", path(&other), "--http", taken], "Address already in use"),
        ([serve(path(&other), &["--mqtt"]), vec![&server.mqtt]].concat(), "cannot listen for MQTT"),
        (
            [serve(path(&other), &["--config"]), vec![path(&file)]].concat(),
            "line 3: unknown field `timezone`",
        ),
        (serve(path(&data), &[]), "in use by another Airshed process"),
        (vec!["compact", "--data", path(&data)], "in use by another Airshed process"),
        (vec!["verify", "--data", path(folder)], "holds no Airshed data"),
        (vec!["demo", "--data", path(&data)], "holds a real site's data"),
        (vec!["gateway", "--config", &misspelt], "line 6: unknown field `allow_anonymus`"),
    ] {
        let message = Process::run(&arguments).unwrap_err();
        assert!(message.contains(cause), "{arguments:?}: {message}");
    }
    server.write("air,station=a nh3=1");
}
