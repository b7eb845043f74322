//! Ways in which a number can be right and still mislead.

use model::{Flag, Quantity, Reading, Unit};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    aggregates::first,
    harness::{START, Server, at, minutes},
};

fn import(server: &Server, text: String) -> Value {
    let request = server.request(Method::POST, "/api/v1/imports?station=north");
    request.body(text).send().unwrap().json().unwrap()
}

#[test]
fn a_missing_marker_is_not_averaged_in_and_small_negatives_are() {
    let server = Server::start();
    let row = |minute| {
        format!("{},{}\n", at(minute), [10, -999, -2][(minute as usize).saturating_sub(45) / 5])
    };
    import(&server, format!("time,h2s (ppb)\n{}", String::from_iter((0..60).map(row))));
    let hour = server.series("aggregates?step=1h");
    assert_eq!(first(&hour, &["mean", "count", "coverage"]), [8.909, 55.0, 0.917]);
}

#[test]
fn units_agree_and_an_unknown_one_is_refused() {
    let server = Server::start();
    let rows = [(0, "0.03,ppm"), (1, "30,ppb"), (2, "30,drams")]
        .map(|(minute, cells)| format!("h2s,{},{cells}\n", at(minute)));
    let report =
        import(&server, format!("quantity,time,value,unit\n{}", rows.concat())).to_string();
    assert!(report.contains("drams"), "{report}");
    assert_eq!(server.values("quantity=h2s&unit=ppb"), [30.0, 30.0]);
}

#[test]
fn an_hour_of_zeros_is_complete_and_is_not_stuck() {
    let server = Server::start();
    let noise = |minute: i64| (60 * minute, 1.0 + (minute % 7) as f64);
    server.write_series("h2s_ppb", minutes(0..60, 0.0).chain((60..3000).map(noise)));
    assert_eq!(first(&server.series("aggregates?step=1h"), &["mean", "coverage"]), [0.0, 1.0]);
    assert_eq!(
        server.json(&format!("/api/v1/checks?from={}&to={}", at(0), at(3000)))["suggestions"],
        json!([])
    );
}

#[test]
fn a_spike_shows_at_every_zoom_and_a_gap_stays_blank() {
    let (server, year, gap) = (Server::start(), 365 * 1440, 200 * 1440..200 * 1440 + 360);
    let value = |minute| (60 * minute, if minute == 100_001 { 900.0 } else { 2.0 });
    server.write_series("h2s", (0..year).filter(|minute| !gap.contains(minute)).map(value));
    for (step, buckets) in
        [("5m", year / 5 - 72), ("1h", year / 60 - 6), ("1d", 365), ("1mo", 12), ("1y", 1)]
    {
        let highest: Vec<f64> = serde_json::from_value(
            server.series(&format!("aggregates?step={step}&stats=max"))["max"].take(),
        )
        .unwrap();
        assert_eq!(
            (highest.len() as i64, highest.into_iter().fold(0.0, f64::max)),
            (buckets, 900.0)
        );
    }
    let page = |span, end| {
        server.get(&format!("/station?id=north&span={span}&to={}", at(end))).text().unwrap()
    };
    for (span, end) in
        [("1h", 100_020), ("1d", 100_020), ("1w", 100_020), ("1mo", 100_020), ("1y", year)]
    {
        assert!(page(span, end).contains("max 900"), "{span}");
    }
    let bands = |end| page("1d", end).matches("<polygon").count();
    assert_eq!([bands(gap.start), bands(gap.end + 600)], [1, 2]);
}

#[test]
fn history_stays_with_the_place() {
    let server = Server::start();
    for station in ["north", "south"] {
        server.send(Method::PUT, &format!("/api/v1/stations/{station}"), json!({}));
    }
    let installs = [("north", 0), ("south", 600)]
        .map(|(station, from)| json!({"device": "X", "station": station, "from": at(from)}));
    server.post("/api/v1/installs", json!({"installs": installs}));
    server.write_as("X", "h2s", minutes(840..841, 2.0));
    server.write_as("X", "h2s", minutes(570..571, 1.0));
    assert_eq!(
        ["north", "south", "X"].map(|id| server.values(&format!("station={id}"))),
        [vec![1.0], vec![2.0], vec![]]
    );
}

#[test]
fn a_burst_does_not_bias_the_mean() {
    let mut server = Server::start();
    server.write_series("voc", minutes(0..50, 10.0).chain((300..360).map(|n| (n * 10, 100.0))));
    server.in_every_state(|api| {
        let hour = api.series("aggregates?step=1h&stats=mean,count,coverage,p0,p45.5,p100");
        assert_eq!(
            first(&hour, &["mean", "count", "coverage", "p0", "p45.5", "p100"]),
            [25.0, 110.0, 1.0, 10.0, 63.55, 100.0]
        );
    });
}

#[test]
fn warm_up_and_faults_are_shown_but_do_not_count() {
    let mut server = Server::start();
    let reading = |minute: i64| {
        let (value, flag) = match minute {
            0..3 => (Some(60.0), Flag::Warmup),
            3..5 => (None, Flag::Fault),
            5..10 => (Some(-2.0), Flag::TimeEstimated),
            _ => (Some(10.0), Flag::Ok),
        };
        let (station, time) = ("north".parse().unwrap(), (START + minute * 60) * 1000);
        Reading {
            station,
            quantity: Quantity::LEL,
            time,
            value,
            unit: Unit::PercentLel,
            flag,
            device: "a".into(),
        }
    };
    assert_eq!(server.uplink(&Vec::from_iter((0..60).map(reading)))["exceptions"], json!([]));
    server.in_every_state(|api| {
        assert_eq!(
            first(&api.series("aggregates?step=1h"), &["mean", "max", "count", "coverage"]),
            [8.909, 10.0, 55.0, 0.917]
        );
        let readings = api.series("readings?from=2026-01-01T00:02:00Z&to=2026-01-01T00:04:00Z");
        assert_eq!(
            (&readings["value"], &readings["flag"]),
            (&json!([60.0, null]), &json!(["warmup", "fault"]))
        );
    });
}

#[test]
fn directions_are_averaged_as_vectors() {
    let mut server = Server::start();
    server.write_series("wind_direction", [(0, 350.0), (60, 10.0), (3600, 90.0), (3660, 270.0)]);
    server.write_series("wind_speed", [(0, 2.0), (60, 2.0), (3600, 1.0), (3660, 5.0)]);
    server.in_every_state(|api| {
        let hours = |quantity| {
            api.series(&format!("aggregates?quantity={quantity}&step=1h&stats=mean,resultant"))
        };
        assert_eq!(hours("wind_direction")["mean"], json!([0.0, null]));
        assert_eq!(hours("wind_direction")["resultant"], json!([0.0, 270.0]));
        assert_eq!(hours("wind_speed")["resultant"][1], 2.0);
    });
}
