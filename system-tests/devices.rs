//! Simulated and scripted instruments, through a gateway, to the API.

use std::{
    fs::{self, File},
    io::{Read, Write},
    time::Duration,
};

use protocols::modbus::{Request, rtu};
use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::harness::{Process, START, Server, eventually, path};

/// The device's end of a new virtual port, and the gateway's.
pub fn virtual_port() -> (File, String) {
    let device =
        pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    pty::unlockpt(&device).unwrap();
    let port = pty::ptsname(&device, []).unwrap().into_string().unwrap();
    (device.into(), port)
}

/// Calls `answer` for each Modbus request that comes, on a thread of its own.
pub fn modbus_device(
    mut device: File,
    mut answer: impl FnMut(Request, &mut File) + Send + 'static,
) {
    std::thread::spawn(move || {
        let (mut heard, mut buffer) = (Vec::new(), [0; 64]);
        loop {
            match device.read(&mut buffer) {
                Ok(length) => heard.extend(&buffer[..length]),
                Err(_) => std::thread::sleep(Duration::from_millis(50)),
            }
            while let Some(request) = rtu::take_request(&mut heard) {
                answer(request, &mut device);
            }
        }
    });
}

fn all_report_the_four_gases(server: &Server, stations: usize) {
    let gases = "/api/v1/latest?quantity=voc&quantity=nh3&quantity=h2s&quantity=lel";
    eventually("every gas", || {
        (server.json(gases)["series"].as_array().unwrap().len() == 4 * stations).then_some(())
    });
}

#[test]
fn simulated_stations_speak_modbus_and_winsen() {
    for protocol in ["modbus", "winsen"] {
        let server = Server::start();
        let file = server.folder.path().join("sim.toml");
        let options =
            ["--protocol", protocol, "--gateway-config", path(&file), "--server", &server.url];
        let sim = Process::start(
            &[&["sim", "--stations", "3", "--every", "100ms"], &options[..]].concat(),
        );
        sim.says("read the ports with");
        let gateway = Process::start(&["gateway", "--config", path(&file)]);
        all_report_the_four_gases(&server, 3);
        assert!(!gateway.output().contains("skipped"), "{}", gateway.output());
    }
}

#[test]
fn simulated_stations_publish_to_the_embedded_gateway() {
    let server = Server::start();
    let _sim =
        Process::start(&["sim", "--stations", "5", "--every", "100ms", "--mqtt", &server.mqtt]);
    all_report_the_four_gases(&server, 5);
}

#[test]
fn a_recording_plays_at_its_own_times_or_shifted_to_now() {
    let server = Server::start();
    let file = server.folder.path().join("day.csv");
    fs::write(&file, "time,H2S (ppb)\n2026-01-01 08:00,7\n2026-01-01 08:01,\n2026-01-01 08:02,9\n")
        .unwrap();
    let replay = |station, options: &[&str]| {
        let layout = [
            "replay",
            path(&file),
            "--column",
            "H2S (ppb)=h2s_ppb",
            "--tz",
            "+08:00",
            "--station",
            station,
        ];
        Process::run(&[&layout[..], options].concat())
    };
    replay("own", &["--server", &server.url]).unwrap();
    let own = server.series("readings?station=own");
    assert_eq!(
        (&own["time"], &own["unit"]),
        (&json!([START * 1000, (START + 120) * 1000]), &json!("ppb"))
    );

    let before = model::time::now();
    replay("now", &["--now", "--speed", "600", "--mqtt", &server.mqtt]).unwrap();
    let played = eventually("both", || {
        Some(server.series("readings?station=now")).filter(|s| s["value"] == json!([7.0, 9.0]))
    });
    let time = |at: usize| played["time"][at].as_i64().unwrap();
    assert!(time(0) >= before && time(1) - time(0) == 200);

    fs::write(&file, "time,H2S (ppb)\n2026-01-01 08:00,8\n").unwrap();
    assert!(replay("own", &["--server", &server.url]).unwrap_err().contains("conflict"));
}

#[test]
fn a_late_modbus_reply_is_never_taken_for_the_next() {
    let (server, (device, port)) = (Server::start(), virtual_port());
    let profile = "protocol = 'modbus'\nchannel = [{quantity = 'h2s', register = 0}, {quantity = 'nh3', register = 9}]";
    fs::write(server.folder.path().join("two.toml"), profile).unwrap();
    modbus_device(device, |request, line| {
        if request.start == 0 {
            std::thread::sleep(Duration::from_millis(450));
        }
        let _ = line
            .write_all(&rtu::reply(&request, &Ok(vec![if request.start == 0 { 7 } else { 300 }])));
    });
    let sources = format!(
        "[[serial]]\nport = '{port}'\npoll = '50ms'\ntimeout = '300ms'\ndevice = [{{station = 'a', profile = 'two.toml'}}]"
    );
    let _gateway = Process::start(&["gateway", "--config", &server.gateway_file(&sources)]);

    let nh3 = eventually("three rounds", || {
        Some(server.series("readings?quantity=nh3")["value"].take()).filter(|v| v[2].is_number())
    });
    assert!(nh3.as_array().unwrap().iter().all(|value| value == 300.0), "{nh3}");
    let h2s = server.series("readings?quantity=h2s")["value"].take();
    assert!(h2s.as_array().is_none_or(|values| values.iter().all(|value| value == 7.0)), "{h2s}");
}
