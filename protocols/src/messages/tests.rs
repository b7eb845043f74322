use proptest::{collection::vec, prelude::*};

use crate::{
    Decoded, Feed, Profile,
    testing::{listed, seeded},
};

const NOW: i64 = 1_800_000_000_000;

/// A profile, a topic, a payload, and each sample as `station time quantity value unit`.
const EXAMPLES: &[(&str, &str, &str, &str)] = &[
    (
        "tasmota",
        "tele/barn/SENSOR",
        r#"{"Time":"2019-04-20T19:00:40","BME280":{"Temperature":23.0,"Humidity":32.3,"Pressure":1014.0},"SGP30":{"eCO2":584,"TVOC":263,"aHumidity":6.5717},"PressureUnit":"hPa","TempUnit":"C"}"#,
        "barn - humidity 32.3 %; barn - pressure 1014 hPa; barn - temperature 23 degC; barn - voc 263 ppb; barn - aHumidity 6.5717; barn - eco2 584 ppm",
    ),
    (
        "tasmota",
        "tele/barn/SENSOR",
        r#"{"Time":"2023-11-14T23:13:20+01:00","DS18B20-1":{"Id":"0316","Temperature":null},"DS18B20-2":{"Temperature":68},"TempUnit":"F"}"#,
        "barn 1700000000000 temperature - degF fault; barn 1700000000000 DS18B20-2.Temperature 68 degF",
    ),
    ("esphome", "barn/sensor/ammonia/state", "4.20", "barn - nh3 4.2 ppm"),
    ("esphome", "barn/sensor/h2s_ppb/state", "nan", "barn - h2s - ppb fault"),
    (
        "zigbee2mqtt",
        "zigbee2mqtt/east wall/1",
        r#"{"co2":359,"formaldehyd":1,"humidity":62.3,"linkquality":84,"temperature":21.1,"voc":14}"#,
        "east wall/1 - co2 359 ppm; east wall/1 - formaldehyd 1; east wall/1 - humidity 62.3 %; east wall/1 - linkquality 84; east wall/1 - temperature 21.1 degC; east wall/1 - voc 14 ppb",
    ),
    (
        "zigbee2mqtt",
        "zigbee2mqtt/a",
        r#"{"last_seen":1700000000000,"battery":97,"state":"ON"}"#,
        "a 1700000000000 battery_level 97 %",
    ),
    ("zigbee2mqtt", "zigbee2mqtt/bridge/state", "online", ""),
    ("zigbee2mqtt", "zigbee2mqtt/a/set", r#"{"temperature":5}"#, ""),
    (
        "chirpstack",
        "application/1/device/0102030405060708/event/up",
        r#"{"deduplicationId":"00000000-0000-4000-8000-000000000001","time":"2024-01-15T08:30:00.123456789+00:00","deviceInfo":{"deviceName":"fence-1","devEui":"0102030405060708"},"fCnt":7,"fPort":1,"data":"AWf/1w==","object":{"temperature":-4.1},"rxInfo":[{"gatewayId":"0000000000000001","rssi":-97,"snr":6.5}]}"#,
        "fence-1 1705307400123 temperature -4.1 degC",
    ),
    (
        "ttn",
        "v3/aq@ttn/devices/fence-1/up",
        r#"{"end_device_ids":{"device_id":"fence-1","application_ids":{"application_id":"aq"},"dev_eui":"01020304050607AB"},"received_at":"2024-01-15T08:30:00.123456789Z","uplink_message":{"f_port":1,"frm_payload":"AWf/1w==","decoded_payload":{"temperature_1":-4.1},"rx_metadata":[{"rssi":-97,"snr":6.5}]}}"#,
        "fence-1 1705307400123 temperature -4.1 degC",
    ),
    ("thingsboard", "v1/devices/me/telemetry", r#"{"nh3":1.2}"#, "- - nh3 1.2 ppm"),
    (
        "thingsboard",
        "v1/devices/me/telemetry",
        r#"[{"ts":1700000000000,"values":{"nh3":1.2}},{"ts":"1700000001","values":{"nh3":"1.3"}}]"#,
        "- 1700000000000 nh3 1.2 ppm; - 1700000001000 nh3 1.3 ppm",
    ),
    (
        "thingsboard",
        "v1/gateway/telemetry",
        r#"{"north":[{"ts":1700000000000,"values":{"h2s":0.02}}],"south":[{"ts":1700000000000,"values":{"h2s":0.31}}]}"#,
        "north 1700000000000 h2s 0.02 ppm; south 1700000000000 h2s 0.31 ppm",
    ),
    (
        "senml",
        "senml/x",
        r#"[{"n":"urn:dev:ow:10e2073a01080063","v":23.1,"u":"Cel"}]"#,
        "- - urn:dev:ow:10e2073a01080063 23.1 degC",
    ),
    (
        "senml",
        "senml/x",
        r#"[{"bn":"st1/","bt":1.7e9,"bu":"ppm","n":"nh3","v":1.5},{"n":"nh3","t":-60,"v":1.4},{"n":"temp","u":"Cel","v":-2}]"#,
        "st1 1700000000000 nh3 1.5 ppm; st1 1699999940000 nh3 1.4 ppm; st1 1700000000000 temperature -2 degC",
    ),
    (
        "senml",
        "senml/x",
        r#"[{"bn":"st1/h2s","bv":0.1,"t":-5,"v":0.2},{"vs":"text"}]"#,
        "st1 1799999995000 h2s 0.3 ppm",
    ),
    (
        "line-protocol",
        "influx/x",
        "air,station=a nh3=1.25,count=3i,ok=true 1700000000000000000\nair,station=b h2s_ppb=7",
        "a 1700000000000 nh3 1.25 ppm; a 1700000000000 count 3; b - h2s 7 ppb",
    ),
];

fn decode(profile: Profile, topic: &str, payload: &[u8], now: Option<i64>) -> Decoded {
    Feed::new(profile.into(), None, None).unwrap().decode(topic, payload, now).unwrap()
}

fn in_full(out: &Decoded) -> String {
    let dash = |text: Option<String>| text.unwrap_or("-".into());
    let line = |(sample, rest): (&crate::Sample, String)| {
        format!(
            "{} {} {rest}",
            dash(sample.station.as_ref().map(ToString::to_string)),
            dash(sample.time.map(|time| time.to_string()))
        )
    };
    Vec::from_iter(out.samples.iter().zip(listed(out)).map(line)).join("; ")
}

#[test]
fn every_example_decodes() {
    for (profile, topic, payload, expected) in EXAMPLES {
        let out = decode(Profile::built_in(profile).unwrap(), topic, payload.as_bytes(), Some(NOW));
        assert_eq!((in_full(&out), out.problems), (expected.to_string(), vec![]));
    }
}

#[test]
fn an_old_message_keeps_only_what_has_a_full_time() {
    let pack =
        br#"[{"bn":"a/","n":"nh3","v":1},{"n":"nh3","t":-5,"v":2},{"n":"nh3","t":1.7e9,"v":3}]"#;
    assert_eq!(
        listed(&decode(Profile::built_in("senml").unwrap(), "senml", pack, None)),
        ["nh3 3 ppm"]
    );
}

#[test]
fn a_mapping_reads_any_other_json() {
    let mapping = "protocol = 'mapped-json'\ntopic = 'acme/#'\nstation = '/id'\ntime = '/at'\ntime_zone = '+08:00'\n\
                   channel = [{field = '/gas/0/raw', quantity = 'h2s', unit = 'ppb', scale = 0.5, faults = [-1]}]";
    let payload = br#"[{"id":7,"at":"2023-11-15 06:13:20","gas":[{"raw":15}]},{"id":8,"gas":[{"raw":-1}]},{"id":9}]"#;
    let out = decode(Profile::from_toml("acme", mapping).unwrap(), "acme/up", payload, Some(NOW));
    assert_eq!(
        (in_full(&out), out.problems.len()),
        ("7 1700000000000 h2s 7.5 ppb; 8 - h2s - ppb fault".into(), 1)
    );
}

#[test]
fn what_cannot_be_read_says_why() {
    for (profile, topic, payload, cause) in [
        ("senml", "senml", r#"[{"n":"nh3","v":1,"x_":1}]"#, "must be understood"),
        ("senml", "senml", r#"[{"n":"h2s","v":1,"u":"furlongs"}]"#, "unknown unit"),
        ("chirpstack", "application/1/device/2/event/up", r#"{"data":"AQ=="}"#, "needs its codec"),
        (
            "tasmota",
            "tele/a/SENSOR",
            r#"{"A":{"Pressure":30},"PressureUnit":"inHg"}"#,
            "PressureUnit: unknown unit",
        ),
    ] {
        let out = decode(Profile::built_in(profile).unwrap(), topic, payload.as_bytes(), Some(NOW));
        assert!(out.samples.is_empty() && out.problems[0].contains(cause), "{out:?}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_corrupt_payload_gives_only_sound_samples(
        (profile, topic, payload, _) in prop::sample::select(EXAMPLES),
        changes in vec((any::<usize>(), prop::sample::select(&b"\"{}[],:-e9 n"[..])), 1..3),
    ) {
        let mut payload = payload.as_bytes().to_vec();
        for (at, byte) in changes {
            let at = at % payload.len();
            payload[at] = byte;
        }
        for sample in decode(Profile::built_in(profile).unwrap(), topic, &payload, Some(NOW)).samples {
            prop_assert!(sample.quantity.check_unit(sample.unit).is_ok());
            prop_assert!(sample.value.map_or(!sample.flag.counts(), f64::is_finite));
        }
    }
}
