//! The automatic checks, against the simulator's faults, and the visit list.

use std::{collections::BTreeMap, fmt::Write};

use firmware_sim::{FORTNIGHT, FaultKind, INSTRUMENTS, Site};
use model::time::{MINUTE, now, rfc3339};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    calibration::overlay,
    harness::{START, Server, at},
};

/// For each kind of fault how many were found and how many there were; and the false alarms.
fn score(
    seed: u64,
    stations: usize,
    faulty_share: f64,
) -> (BTreeMap<FaultKind, [usize; 2]>, Vec<Value>) {
    let (server, site) = (Server::start(), Site::new(seed, stations).with_faults(faulty_share));
    let start = START * 1000 / FORTNIGHT * FORTNIGHT;
    for station in &site.stations {
        let (latitude, longitude) = station.position();
        server.send(
            Method::PUT,
            &format!("/api/v1/stations/{}", station.id),
            json!({"latitude": latitude, "longitude": longitude}),
        );
    }
    for times in Vec::from_iter((start..start + FORTNIGHT).step_by(MINUTE as usize)).chunks(720) {
        let mut lines = String::new();
        for &time in times {
            let (moment, seconds) = (site.at(time), time / 1000);
            for (number, station) in site.stations.iter().enumerate() {
                let ([voc, nh3, h2s, lel, ..], id) = (moment.readings(number), &station.id);
                writeln!(
                    lines,
                    "air,station={id} voc={voc},nh3={nh3},h2s={h2s},lel={lel} {seconds}"
                )
                .unwrap();
            }
        }
        server.write(lines);
    }
    let found = server.json(&format!(
        "/api/v1/checks?from={}&to={}",
        rfc3339(start),
        rfc3339(start + FORTNIGHT)
    ));
    let (mut hits, mut unexplained) =
        (BTreeMap::<_, [usize; 2]>::new(), found["suggestions"].as_array().unwrap().clone());
    for (number, station) in site.stations.iter().enumerate() {
        let Some(fault) = site.fault(number, start) else { continue };
        let is_of_it = |own: &mut Value| {
            own["station"] == station.id.as_str()
                && own["quantity"] == INSTRUMENTS[fault.gas].0.name()
                && own["from"].as_i64() < Some(fault.period.end)
                && own["to"].as_i64() > Some(fault.period.start)
        };
        let [found, all] = hits.entry(fault.kind).or_default();
        (*found, *all) =
            (*found + usize::from(unexplained.extract_if(.., is_of_it).count() > 0), *all + 1);
    }
    println!("seed {seed}: {hits:?}, and {} false alarms", unexplained.len());
    unexplained.iter().for_each(|own| println!("  {own}"));
    (hits, unexplained)
}

/// `AIRSHED_TEST_SEEDS` scores that many whole sites, which is best done with `--release`.
#[test]
fn the_checks_find_the_simulators_faults_and_leave_its_plumes_alone() {
    let sites = match std::env::var("AIRSHED_TEST_SEEDS") {
        Ok(count) => {
            Vec::from_iter((200..200 + count.parse::<u64>().unwrap()).map(|seed| (seed, 180, 0.15)))
        }
        Err(_) => vec![(1, 60, 0.3)],
    };
    let (mut found, mut all, mut false_alarms) = (0, 0, 0);
    for (seed, stations, share) in sites {
        let (hits, unexplained) = score(seed, stations, share);
        hits.values().for_each(|own| (found, all) = (found + own[0], all + own[1]));
        false_alarms += unexplained.len();
    }
    assert!(10 * found >= 8 * all && all > 10 && 10 * false_alarms <= all);
}

fn noise(minute: i64) -> f64 {
    1.0 + (minute * 5 % 7) as f64
}

#[test]
fn a_suggestion_hides_nothing_and_goes_once_it_is_answered() {
    let server = Server::start();
    let value = |minute| match minute {
        200..400 => 9.0,
        700 => 5000.0,
        _ => noise(minute),
    };
    server.write_series("h2s_ppb", (0..1000).map(|minute| (60 * minute, value(minute))));
    let suggestions = || {
        server.json(&format!("/api/v1/checks?from={}&to={}", at(0), at(1000)))["suggestions"].take()
    };
    let (found, count) = (suggestions(), || server.series("aggregates?step=1d")["count"][0].take());
    assert_eq!(
        (&found[0]["check"], &found[1]["check"], count()),
        (&json!("stuck"), &json!("spike"), json!(1000))
    );
    for (own, kind) in [(&found[0], "invalidation"), (&found[1], "confirmation")] {
        overlay(
            &server,
            kind,
            json!({"quantity": own["quantity"], "from": own["from"], "to": own["to"]}),
        );
    }
    assert_eq!((suggestions(), count()), (json!([]), json!(800)));
}

#[test]
fn the_visit_list_tells_power_from_signal_and_sensor() {
    let (server, end) = (Server::start(), (now() / 1000 - START) / 60);
    // Each gives a value for so many minutes ago, or none.
    let write = |station, field, value: &dyn Fn(i64) -> Option<f64>| {
        server.write_as(
            station,
            field,
            (0..4 * 1440).step_by(5).filter_map(|ago| Some((60 * (end - ago), value(ago)?))),
        );
    };
    let (gas, sound) = (|ago| Some(noise(ago)), |_| Some(12.8));
    for station in ["healthy", "due", "stuck", "mute"] {
        write(station, "battery", &sound);
    }
    write("healthy", "h2s", &gas);
    write("due", "h2s", &gas);
    write("stuck", "h2s", &|ago| Some(if ago < 600 { 9.0 } else { noise(ago) }));
    write("mute", "h2s", &|ago| gas(ago).filter(|_| ago > 600));
    write("flat", "h2s", &|ago| gas(ago).filter(|_| ago > 300));
    write("flat", "battery", &|ago| (ago > 300).then_some(if ago < 500 { 10.9 } else { 12.8 }));
    write("patchy", "h2s", &|ago| gas(ago).filter(|_| !(1500..2220).contains(&ago)));
    write("patchy", "battery", &|ago| sound(ago).filter(|_| !(1500..2220).contains(&ago)));
    overlay(
        &server,
        "calibration",
        json!({"station": "due", "quantity": "h2s", "from": at(0), "gain": 1}),
    );

    let fleet = server.json("/api/v1/fleet?days=3")["stations"].take();
    let rows = fleet.as_array().unwrap().iter().map(|own| {
        format!("{} {}", own["station"].as_str().unwrap(), own["cause"].as_str().unwrap_or("-"))
    });
    assert_eq!(
        Vec::from_iter(rows),
        [
            "flat power",
            "mute sensor",
            "stuck sensor",
            "patchy signal",
            "due calibration",
            "healthy -"
        ],
        "{fleet:#}"
    );
    let capture = |at: usize| fleet[at]["capture"].as_f64().unwrap();
    assert!((0.82..0.89).contains(&capture(3)) && capture(5) > 0.99, "{fleet:#}");
}
