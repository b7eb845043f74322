use model::{Flag, Quantity, Reading, Unit};
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{START, Server};

fn minutes(range: std::ops::Range<i64>, value: f64) -> impl Iterator<Item = (i64, f64)> {
    range.map(move |minute| (minute * 60, value))
}

fn first(series: &Value, statistics: &[&str]) -> Vec<f64> {
    statistics
        .iter()
        .map(|name| (series[name][0].as_f64().unwrap() * 1000.0).round() / 1000.0)
        .collect()
}

#[test]
fn late_data_changes_the_hour_the_day_and_the_month() {
    let mut server = Server::start();
    server.write_series("nh3", minutes(0..40, 10.0));
    server.write_series("nh3", minutes(1440..2000, 30.0));
    server.in_every_state(|api| {
        assert_eq!(first(&api.series("aggregates?step=1h"), &["mean", "coverage"]), [10.0, 0.667])
    });
    server.write_series("nh3", minutes(40..60, 70.0));
    server.in_every_state(|api| {
        assert_eq!(
            first(&api.series("aggregates?step=1h"), &["mean", "max", "coverage"]),
            [30.0, 70.0, 1.0]
        );
        assert_eq!(first(&api.series("aggregates?step=1d"), &["mean", "count"]), [30.0, 60.0]);
        assert_eq!(
            first(&api.series("aggregates?step=1mo"), &["mean", "max", "count"]),
            [30.0, 70.0, 620.0]
        );
    });
}

#[test]
fn days_follow_the_sites_clock_through_its_changes() {
    let mut server = Server::with_config("[site]\ntime_zone = 'Europe/Berlin'");
    for day in [86, 296] {
        server.write_series("h2s", minutes(day * 1440..(day + 3) * 1440, 0.0));
    }
    server.in_every_state(|api| {
        let day =
            |from, to| api.series(&format!("aggregates?step=1d&from={from}:00:00Z&to={to}:00:00Z"));
        assert_eq!(
            first(&day("2026-03-28T23", "2026-03-29T22"), &["count", "coverage"]),
            [1380.0, 1.0]
        );
        assert_eq!(
            first(&day("2026-10-24T22", "2026-10-25T23"), &["count", "coverage"]),
            [1500.0, 1.0]
        );
        let hours = api.get("/api/v1/aggregates?step=1h&format=csv").text().unwrap();
        assert_eq!(hours.matches("h2s,2026-10-25T02:00:00").count(), 2);
    });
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
fn flagged_readings_are_shown_but_do_not_count() {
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

#[test]
fn coverage_goes_by_the_usual_or_the_declared_period() {
    let mut server = Server::start();
    server.write_series("nh3", (0..96).filter(|n| ![1, 2, 3].contains(n)).map(|n| (n * 900, 1.0)));
    let first_hour = "aggregates?step=1h&to=2026-01-01T01:00:00Z";
    server.in_every_state(|api| {
        assert_eq!(api.series(first_hour)["coverage"], json!([0.25]));
        let clipped =
            api.series("aggregates?step=1d&from=2026-01-01T12:00:00Z&to=2026-01-01T18:00:00Z");
        assert_eq!(
            first(&clipped, &["time", "count", "coverage"]),
            [(START + 12 * 3600) as f64 * 1e3, 24.0, 1.0]
        );
    });
    let declare =
        server.request(Method::PUT, "/api/v1/stations/north").json(&json!({"period_seconds": 300}));
    assert_eq!(declare.send().unwrap().status(), 200);
    server.in_every_state(|api| assert_eq!(first(&api.series(first_hour), &["coverage"]), [0.083]));
}

#[test]
fn coverage_follows_a_series_own_beat() {
    let mut server = Server::start();
    server.write_series("jittery", (0..288).map(|n| (n * 300 + [1, 0, -1][n as usize % 3], 1.0)));
    server.write_series("odd", (0..960).filter(|n| n % 4 != 1).map(|n| (n * 90, 1.0)));
    server.write_series("filled", (0..144).map(|n| (n * 600, 1.0)));
    server.process.stop();
    server.start_again();
    server.write_series("filled", (24..144).map(|n| (n * 600 + 300, 1.0)));
    server.in_every_state(|api| {
        let coverage = |query| first(&api.series(&format!("aggregates?{query}")), &["coverage"])[0];
        let queries =
            ["quantity=jittery&step=1d", "quantity=odd&step=1d", "quantity=filled&step=1h"];
        assert_eq!(queries.map(coverage), [1.0, 0.75, 0.5]);
    });
}
