//! Simulated and scripted instruments, through a gateway, to the API.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    time::Duration,
};

use protocols::modbus::{Framing, Request};
use rustix::pty::{self, OpenptFlags};
use serde_json::json;

use crate::harness::{Process, START, Server, eventually, free_address, path};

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
            while let Some((request, _)) = Framing::Rtu.take_request(&mut heard) {
                answer(request, &mut device);
            }
        }
    });
}

fn wait_for_series(server: &Server, quantities: &[&str], stations: usize) {
    let latest = format!("/api/v1/latest?quantity={}", quantities.join("&quantity="));
    let count = || server.json(&latest)["series"].as_array().unwrap().len();
    eventually(&latest, || (count() == quantities.len() * stations).then_some(()));
    assert_eq!(server.json("/api/v1/refusals")["refusals"], json!([]));
}

const GASES: &[&str] = &["voc", "nh3", "h2s", "lel"];

#[test]
fn simulated_stations_speak_every_protocol() {
    let gases =
        ["modbus", "modbus-tcp", "rtu-over-tcp", "winsen", "text", "xbee-api1", "xbee-api2"];
    let others: [(_, &[_]); 5] = [
        ("winsen-zce04b", &["co", "h2s", "o2", "lel"]),
        ("dfrobot", &["nh3", "temperature"]),
        ("spec-dgs", &["h2s", "humidity"]),
        ("nmea", &["wind_speed", "wind_direction", "temperature"]),
        ("hj212", &["voc", "nh3", "h2s", "wind_speed"]),
    ];
    for (protocol, quantities) in gases.map(|protocol| (protocol, GASES)).into_iter().chain(others)
    {
        let (server, hj212) = (Server::start(), free_address());
        let file = server.folder.path().join("sim.toml");
        let options = [
            "--protocol",
            protocol,
            "--gateway-config",
            path(&file),
            "--server",
            &server.url,
            "--hj212",
            &hj212,
        ];
        let sim = Process::start(
            &[&["sim", "--stations", "3", "--every", "100ms"], &options[..]].concat(),
        );
        sim.says("read the ports with");
        let gateway = Process::start(&["gateway", "--config", path(&file)]);
        wait_for_series(&server, quantities, 3);
        assert!(!gateway.output().contains("skipped"), "{protocol}: {}", gateway.output());
    }
}

#[test]
fn simulated_stations_publish_every_payload() {
    for payload in [
        "line-protocol",
        "senml",
        "tasmota",
        "esphome",
        "zigbee2mqtt",
        "chirpstack",
        "ttn",
        "thingsboard",
    ] {
        let (server, address) = (Server::start(), free_address());
        let sources = format!(
            "[mqtt]\nlisten = '{address}'\nallow_anonymous = true\nfeed = [{{profile = '{payload}'}}]"
        );
        let gateway = Process::start(&["gateway", "--config", &server.gateway_file(&sources)]);
        gateway.says("the gateway is running");
        let _sim = Process::start(&[
            "sim",
            "--stations",
            "2",
            "--every",
            "100ms",
            "--mqtt",
            &address,
            "--payload",
            payload,
        ]);
        wait_for_series(&server, GASES, 2);
        assert!(!gateway.output().contains("WARN"), "{payload}: {}", gateway.output());
    }
}

#[test]
fn simulated_stations_publish_to_the_embedded_gateway() {
    let server = Server::start();
    let _sim =
        Process::start(&["sim", "--stations", "5", "--every", "100ms", "--mqtt", &server.mqtt]);
    wait_for_series(&server, GASES, 5);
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
        let _ = line.write_all(&Framing::Rtu.reply(
            &request,
            0,
            &Ok(vec![if request.start == 0 { 7 } else { 300 }]),
        ));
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

#[test]
fn a_hung_device_holds_up_no_other() {
    let (server, (device, port)) = (Server::start(), virtual_port());
    modbus_device(device, |request, line| {
        if request.address == 2 {
            let _ = line.write_all(&Framing::Rtu.reply(&request, 0, &Ok(vec![86])));
        }
    });
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let device = |station, address| {
        format!("{{station = '{station}', profile = 'renke-wind-speed', address = {address}}}")
    };
    let (hung, alive, far) = (device("hung", 1), device("alive", 2), device("far", 1));
    let sources = format!(
        "[[tcp]]\naddress = '{}'\ntimeout = '1h'\ndevice = [{far}]\n\
         [[serial]]\nport = '{port}'\npoll = '10ms'\ntimeout = '200ms'\ndevice = [{hung}, {alive}]",
        mute.local_addr().unwrap()
    );
    let gateway = Process::start(&["gateway", "--config", &server.gateway_file(&sources)]);
    eventually("fifty rounds", || {
        (server.series("readings?station=alive")["value"][50] == 8.6).then_some(())
    });
    assert!(gateway.says("address 1").contains("no answer within"));
}

#[test]
fn hj212_stores_one_kind_of_record_and_answers_only_its_own_devices() {
    let (server, address) = (Server::start(), free_address());
    let device = "{id = '010000A8900016F000169DC0', password = '123456', station = 'stack', units = {a21001 = 'ug/m3'}}";
    let gateway = Process::start(&[
        "gateway",
        "--config",
        &server.gateway_file(&format!("[hj212]\nlisten = '{address}'\ndevice = [{device}]")),
    ]);
    gateway.says("the gateway is running");
    let _stalled = std::net::TcpStream::connect(&address).unwrap().write_all(b"##0202QN=");

    let profile = protocols::Profile::built_in("hj212").unwrap();
    let record = |password, value| {
        let value =
            |channel: &protocols::Channel| (channel.quantity.name() == "nh3").then_some(value);
        protocols::hj212::encode(
            &profile,
            "010000A8900016F000169DC0",
            password,
            START * 1000 + 7,
            value,
        )
    };
    let hourly = b"##0185QN=20240115090000002;ST=27;CN=2061;PW=123456;MN=010000A8900016F000169DC0;Flag=7;PNUM=2;PNO=2;CP=&&DataTime=20240115080000;a24088-Min=0.81,a24088-Avg=1.20,a24088-Max=2.05,a24088-Flag=N&&B381\r\n";
    let mut station = std::net::TcpStream::connect(&address).unwrap();
    // The first hourly record is not acknowledged, since it might be all that the device sends.
    let good = record("123456", 1.5);
    for piece in [&record("wrong", 9.0)[..], hourly, &good, hourly, &good].concat().chunks(50) {
        station.write_all(piece).unwrap();
    }
    let replies = Vec::from_iter(
        BufReader::new(&station).lines().take(3).map(|line| line.unwrap()[6..40].to_owned()),
    );
    assert_eq!(
        replies,
        ["20260101080000007", "20240115090000002", "20260101080000007"]
            .map(|id| format!("QN={id};ST=91;CN=9014"))
    );
    gateway.says("its password is wrong");
    wait_for_series(&server, &["nh3"], 1);
    let stored = server.get("/api/v1/readings?format=csv").text().unwrap();
    assert_eq!(
        Vec::from_iter(stored.lines().skip(1)),
        ["stack,nh3,2026-01-01T00:00:00Z,1.5,ug/m3,ok"]
    );
}
