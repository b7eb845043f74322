use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{START, Server, at, minutes};

/// Of the first bucket, to three decimals.
pub fn first(series: &Value, statistics: &[&str]) -> Vec<f64> {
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

#[test]
fn rolling_windows_lie_within_the_period_and_export_alike() {
    let mut server = Server::start();
    server.write_series(
        "h2s",
        (0..12).filter(|hour| *hour != 2).map(|hour| (hour * 3600, hour as f64)),
    );
    server.write_series("wind_direction", [(0, 350.0), (3600, 10.0)]);
    server.in_every_state(|api| {
        let query = format!("step=1h&window=8h&from={}&to={}", at(0), at(600));
        let windows = api.series(&format!("aggregates?{query}"));
        assert_eq!(
            first(&windows, &["mean", "min", "max", "count", "coverage"]),
            [3.714, 0.0, 7.0, 7.0, 0.875]
        );
        assert_eq!(windows["max"], json!([7.0, 8.0, 9.0]));
        assert_eq!(
            api.series(&format!("aggregates?{query}&quantity=wind_direction"))["mean"],
            json!([0.0, 10.0])
        );
        let text = |path: String| api.get(&path).text().unwrap();
        let csv = text(format!("/api/v1/aggregates?{query}&format=csv"));
        assert!(
            csv.contains("north,h2s,2026-01-01T01:00:00Z,2026-01-01T09:00:00Z,ppm,4.857"),
            "{csv}"
        );
        assert_eq!(csv, text(format!("/api/v1/export?{query}")));
    });
    for wrong in ["step=1h&window=90m", "step=1h&window=8h&stats=p98", "step=10s&window=1m"] {
        assert!(
            server
                .refusal(Method::GET, &format!("/api/v1/aggregates?{wrong}"), json!({}))
                .contains("rolling")
        );
    }
}
