//! What has been acknowledged is never lost or doubled, whatever is killed and whenever.

use std::{
    collections::BTreeSet,
    fs,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use firmware_sim::mqtt::{Endpoint, Message, deliver};
use model::{Quantity, Unit, time::DAY};
use protocols::Sample;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use reqwest::Method;
use serde_json::json;

use crate::harness::{Api, Process, START, Server, eventually, free_address, path, problem};

/// Every reading's value is its number of seconds from `START`. Fails if one is there twice.
fn stored(api: &Api, station: &str) -> BTreeSet<i64> {
    let series = api.series(&format!("readings?station={station}&quantity=nh3"));
    let column = |name| {
        Vec::from_iter(
            series[name].as_array().into_iter().flatten().map(|n| n.as_f64().unwrap() as i64),
        )
    };
    let (times, values) = (column("time"), column("value"));
    assert!(times.is_sorted_by(|a, b| a < b));
    assert!(times.iter().zip(&values).all(|(time, value)| *time == (START + value) * 1000));
    values.into_iter().collect()
}

/// Publishes until told to stop, resending only what was not acknowledged. Returns how many.
fn publish(address: &str, stop: &AtomicBool) -> i64 {
    let port = address.rsplit(':').next().unwrap().parse().unwrap();
    let endpoint =
        Endpoint { host: "127.0.0.1".into(), port, user: String::new(), password: String::new() };
    let (outbox, waiting) = tokio::sync::mpsc::channel(8);
    let produce = async move {
        let mut count = 0;
        while !stop.load(Ordering::Relaxed) {
            let sample = Sample::new(Quantity::NH3, Some(count as f64), Unit::Ppm);
            let sample = Sample { time: Some((START + count) * 1000), ..sample };
            assert!(outbox.send(Message::new(&"mqtt".parse().unwrap(), &[sample])).await.is_ok());
            count += 1;
        }
        count
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let (count, delivered) = runtime.block_on(async {
        tokio::join!(produce, deliver(&endpoint, "ledger", waiting, Duration::from_secs(60)))
    });
    delivered.map(|()| count).unwrap()
}

/// Writes batches until told to stop, and never resends. Returns the acknowledged readings.
fn post(api: &Api, station: &str, batch: i64, stop: &AtomicBool) -> BTreeSet<i64> {
    let mut ledger = BTreeSet::new();
    for start in (0..900_000).step_by(batch as usize).take_while(|_| !stop.load(Ordering::Relaxed))
    {
        let lines = (start..start + batch).map(|n| {
            format!("air,station={station} nh3={n},h2s={}.5 {}\n", n * n % 99_991, START + n)
        });
        match api.try_write(lines.collect::<String>()) {
            Ok(reply) if reply.status() == 204 => ledger.extend(start..start + batch),
            _ => thread::sleep(Duration::from_millis(20)),
        }
    }
    ledger
}

#[test]
fn killing_the_gateway_and_the_server_loses_and_doubles_nothing() {
    let (mut server, address, stop) = (Server::start(), free_address(), AtomicBool::new(false));
    let file =
        server.gateway_file(&format!("[mqtt]\nlisten = '{address}'\nallow_anonymous = true"));
    let start_gateway = || Process::start(&["gateway", "--config", &file]);
    let (mut gateway, api, mut random) =
        (start_gateway(), server.api.clone(), Xoshiro256PlusPlus::seed_from_u64(1));

    let (published, posted) = thread::scope(|scope| {
        let (publisher, poster) = (
            scope.spawn(|| publish(&address, &stop)),
            scope.spawn(|| post(&api, "http", 20, &stop)),
        );
        for _ in 0..20 {
            thread::sleep(Duration::from_millis(random.random_range(20..800)));
            if random.random_bool(0.5) {
                gateway.kill();
                gateway = start_gateway();
            } else {
                server.process.kill();
                server.start_again();
            }
        }
        stop.store(true, Ordering::Relaxed);
        (publisher.join().unwrap(), poster.join().unwrap())
    });

    assert!(published > 100 && posted.len() > 100);
    eventually("the spool to drain", || {
        (stored(&server, "mqtt").len() as i64 >= published).then_some(())
    });
    assert!(stored(&server, "mqtt").into_iter().eq(0..published));
    assert!(stored(&server, "http").is_superset(&posted));
    assert_eq!(server.json("/api/v1/refusals")["refusals"], json!([]));
}

#[test]
fn a_kill_during_a_seal_or_a_compaction_loses_and_doubles_nothing() {
    let (mut server, mut random) = (Server::start(), Xoshiro256PlusPlus::seed_from_u64(2));
    let mut ledger = BTreeSet::new();
    for round in 0..12 {
        // Every other second, so that later rounds fall among what is sealed.
        let seconds = Vec::from_iter((0..100).map(|n| (round / 2 * 100 + n) * 2 + round % 2));
        let lines = (0..600).flat_map(|station| {
            seconds.iter().map(move |n| format!("air,station=s{station} nh3={n} {}\n", START + n))
        });
        server.write(lines.collect::<String>());
        ledger.extend(seconds);

        // Stopping seals, in several transactions for this many stations.
        let moment = Duration::from_millis(random.random_range(0..120));
        if round % 3 == 2 {
            server.process.kill();
            let _killed_when_dropped = Process::start(&["compact", "--data", path(&server.data())]);
            thread::sleep(2 * moment);
        } else {
            server.process.ask_to_stop();
            thread::sleep(moment);
            server.process.kill();
        }
        server.start_again();
        for station in ["s0", "s333", "s99"] {
            assert_eq!(stored(&server, station), ledger, "round {round}");
        }
    }
    server.process.kill();
    let expected = format!("{} readings of 600 stations are intact", 600 * ledger.len());
    assert!(server.maintain(&["verify"]).unwrap().contains(&expected));
}

/// Flips a bit `distance` bytes after the last place in the shard's file that holds `marker`.
fn flip(server: &Server, marker: &[u8], distance: usize) {
    let file = server.data().join("shard-0.db");
    let mut bytes = fs::read(&file).unwrap();
    let at = bytes.windows(marker.len()).rposition(|window| window == marker).unwrap();
    bytes[at + distance] ^= 0x10;
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_flipped_byte_is_found_named_and_never_served() {
    let mut server = Server::start();
    let readings = || (0..200).map(|n| (n * 60, (n * n % 97) as f64));
    server.write_series("nh3", readings());
    server.write(format!("air,station=south nh3=0 {START}"));
    server.process.stop();
    server.maintain(&["compact"]).unwrap();
    // A chunk starts with its format version, its station, and a first time of 2026-01-01.
    flip(&server, b"\x01\x05north\x80", 60);

    let period = "station \"north\" from 2026-01-01T00:00:00Z to 2026-01-01T03:19:00Z";
    assert!(server.maintain(&["verify"]).unwrap_err().contains(period));
    server.start_again();
    for query in ["readings", "readings?format=csv", "aggregates?step=1h"] {
        let (status, message) = problem(server.get(&format!("/api/v1/{query}")));
        assert!(status == 500 && message.contains(period), "{message}");
    }
    assert_eq!(
        problem(server.try_write(format!("air,station=north nh3=5 {START}")).unwrap()).0,
        503
    );
    server.write_series("nh3", (200..400).map(|n| (n * 60, 1.0)));
    assert_eq!(stored(&server, "south").len(), 1);

    server.process.stop();
    assert!(server.maintain(&["verify", "--repair"]).unwrap().contains("201 readings"));
    server.start_again();
    server.write_series("nh3", readings());
    assert_eq!(server.series("aggregates?station=north&step=1d")["count"], json!([400]));
}

#[test]
fn a_scheduled_report_that_failed_is_issued_once_the_damage_is_mended() {
    let (mut server, day) = (Server::start(), model::time::now() / DAY * DAY - 2 * DAY);
    let line = |n: i64| format!("air,station=north nh3={} {}\n", n * n % 97, day / 1000 + n * 60);
    server.write(String::from_iter((0..200).map(line)));
    server.write(line(0).replace("north", "south"));
    server.process.stop();
    server.maintain(&["compact"]).unwrap();
    flip(&server, b"\x01\x05north", 60);
    server.start_again();
    let date = model::Zone::utc().local(day).date();
    let schedule = json!({"report": {"kind": "daily", "date": date}, "wait": "1d"});
    server.send(Method::PUT, "/api/v1/schedules/mornings", schedule);
    let problem = |api: &Api| api.json("/api/v1/schedules")["schedules"][0]["problem"].take();
    eventually("the failure", || problem(&server).as_str()?.contains("north").then_some(()));

    server.process.stop();
    server.maintain(&["verify", "--repair"]).unwrap();
    server.start_again();
    let reports = eventually("the report", || {
        let reports = server.json("/api/v1/reports")["reports"].take();
        (reports[0].is_object() && problem(&server).is_null()).then_some(reports)
    });
    let of_day = reports.as_array().unwrap().iter().filter(|own| own["terms"]["from"] == day);
    assert_eq!(of_day.count(), 1);
}

#[test]
fn a_damaged_list_of_series_is_rebuilt() {
    let mut server = Server::start();
    server.write_series("nh3", [(0, 1.0), (60, 2.0)]);
    server.process.stop();
    server.maintain(&["compact"]).unwrap();
    flip(&server, b"\x03nh3", 6);
    assert!(
        server
            .maintain(&["serve", "--http", "127.0.0.1:0"])
            .unwrap_err()
            .contains("station \"north\"")
    );
    server.maintain(&["verify", "--repair"]).unwrap();
    server.start_again();
    assert_eq!(server.series("latest")["value"], json!([2.0]));
}
