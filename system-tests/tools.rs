//! The technician's `decode` and `probe`.

use std::{
    io::{Read, Write},
    process::{Command, Stdio},
    sync::mpsc,
};

use protocols::modbus::{Exception, Framing};

use crate::{
    devices::{modbus_device, virtual_port},
    harness::Process,
};

/// The rows below the header, the messages, and whether it succeeded.
fn decode(arguments: &str, input: &str) -> (String, String, bool) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_airshed"));
    command.arg("decode").args(arguments.split(' ')).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let [rows, messages] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let rows = rows.strip_prefix("station,quantity,time,value,unit,flag\n").unwrap_or("no header");
    (rows.trim_end().replace('\n', " "), messages, output.status.success())
}

#[test]
fn decode_prints_readings() {
    let radio = "7E 00 7D 33 90 00 7D 33 A2 00 41 00 0A 5C FF FE 01 4E 48 33 3D 31 2E 32 7D 5E";
    let exchange = "01 03 00 06 00 01 64 0B\n01 03 02 00 BD 78 35\n000100000006010300060001 00010000000501030200BD";
    for (arguments, input, expected) in [
        (
            "winsen-ze03 --hex",
            "0xFF,0x86,0x00,0x19,0x02,0x00,0x00,0x00,0x5f\r\n",
            ",nh3,,25,ppm,ok",
        ),
        ("winsen-ze03 --hex --quantity h2s", "FF 86 00 D1 00 00 00 00 A9", ",h2s,,209,ppm,ok"),
        ("jxct-nh3 --hex", exchange, ",nh3,,18.9,ppm,ok ,nh3,,18.9,ppm,ok"),
        ("text --hex --radio api2", radio, "0013A20041000A5C,nh3,,1.2,ppm,ok"),
        (
            "nmea",
            "$WIMWV,000,R,000.00,M,V*19",
            ",wind_direction,,,deg,fault ,wind_speed,,,m/s,fault",
        ),
        ("esphome --topic =barn/sensor/ammonia/state", "4.20\n", "'=barn,nh3,,4.2,ppm,ok"),
        (
            "senml",
            r#"[{"bn":"st1/","bt":1.7e9,"n":"nh3","v":1.5}]"#,
            "st1,nh3,2023-11-14T22:13:20Z,1.5,ppm,ok",
        ),
    ] {
        assert_eq!(decode(arguments, input), (expected.into(), String::new(), true));
    }
    for (arguments, input, cause) in [
        ("winsen-ze03 --hex", "FF 86 00 19 02 00 00 00 60", "skipped bytes"),
        ("winsen-ze03 --hex", "FF 8G", "not two hexadecimal digits"),
        ("json", "{", "not JSON"),
    ] {
        let (_, messages, succeeded) = decode(arguments, input);
        assert!(!succeeded && messages.contains(cause), "{messages}");
    }
    assert!(Process::run(&["decode", "--list"]).unwrap().contains("winsen-mh441d-vol"));
}

#[test]
fn probe_shows_all_four_word_orders_and_scans_a_bus() {
    let (device, port) = virtual_port();
    modbus_device(device, |request, line| {
        let reply = if request.count == 2 { Ok(vec![0x0000, 0x4148]) } else { Err(Exception(2)) };
        if request.address == 1 || request.address % 50 == 0 {
            let _ = line.write_all(&Framing::Rtu.reply(&request, 0, &reply));
        }
    });
    let shown =
        Process::run(&["probe", &port, "--register", "0", "--seconds", "0", "--timeout", "20000"])
            .unwrap();
    assert!(shown.contains("< 01 03 04 00 00 41 48"), "{shown}");
    let floats = shown.lines().find_map(|line| line.split_once("f32")).unwrap().1;
    assert_eq!(
        Vec::from_iter(floats.split_whitespace()),
        ["2.3418e-41", "12.5", "2.5920e-41", "197632"]
    );

    let scan = Process::run(&["probe", &port, "--scan", "--timeout", "20"]).unwrap();
    // On a busy machine, some answers may come too late for so short a wait.
    let found = Vec::from_iter(scan.lines().filter(|line| line.contains(" answers: ")));
    assert!(found.iter().any(|line| line.contains("0 answers")), "{scan}");
    assert!(
        found.iter().all(|line| line.contains("0 answers") || line.contains(" 1 answers")),
        "{scan}"
    );
}

#[test]
fn a_scan_never_sends_a_spec_module_the_letters_that_calibrate_it() {
    let ((mut device, port), (tell, heard)) = (virtual_port(), mpsc::channel());
    std::thread::spawn(move || {
        loop {
            let mut byte = [0];
            match device.read_exact(&mut byte) {
                Ok(()) if tell.send(byte[0]).is_err() => return,
                Ok(()) if byte == *b"\r" => {
                    _ = device
                        .write_all(b"032122030234, 1588, 2436, 3278, 32291, 26636, 20390 \r\n")
                }
                Ok(()) => {}
                Err(_) => std::thread::sleep(std::time::Duration::from_millis(20)),
            }
        }
    });
    assert!(
        Process::run(&["probe", &port, "--scan", "--timeout", "1"])
            .unwrap_err()
            .contains("SPEC DGS")
    );
    let sent = Vec::from_iter(heard.try_iter());
    assert!(sent.len() > 8 && !sent.iter().any(|byte| b"ZSBTL".contains(byte)), "{sent:?}");
}
