use std::io::{BufRead, BufReader};

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Api, START, Server, problem};

#[test]
fn latest_goes_by_the_time_of_measurement() {
    let mut server = Server::start();
    server.write_series("nh3", [(12 * 3600, 5.0)]);
    server.write_series("nh3", [(9 * 3600, 80.0)]);
    server.in_every_state(|api| {
        let series = json!({"station": "north", "quantity": "nh3", "unit": "ppm",
                            "time": [(START + 12 * 3600) * 1000], "value": [5.0]});
        assert_eq!(api.json("/api/v1/latest"), json!({"series": [series], "next": null}));
        assert_eq!(api.series("readings")["value"], json!([80.0, 5.0]));
        let morning = "readings?from=2026-01-01T10:00:00+01:00&to=2026-01-01T12:00:00Z";
        assert_eq!(api.series(morning)["value"], json!([80.0]));
    });
}

#[test]
fn a_series_comes_back_in_its_own_unit_unless_asked_or_mixed() {
    let mut server = Server::start();
    server.write_series("h2s_ppb", [(0, 30.0), (1, 0.1 + 0.2)]);
    server.write_series("nh3_ppb", [(0, 1500.0)]);
    server.write_series("nh3", [(1, 2.0)]);
    server.write_series("temperature", [(0, 21.5)]);
    server.in_every_state(|api| {
        let shown = |query: &str| {
            let series = api.series(&format!("readings?{query}"));
            (series["unit"].as_str().unwrap().to_owned(), series["value"][0].as_f64().unwrap())
        };
        assert_eq!(api.series("readings?quantity=h2s")["value"], json!([30.0, 0.1 + 0.2]));
        assert_eq!(shown("quantity=nh3"), ("ppm".into(), 1.5));
        assert_eq!(shown("quantity=h2s&unit=ppm"), ("ppm".into(), 0.03));
        assert_eq!(shown("quantity=temperature&unit=ppb"), ("degC".into(), 21.5));
        assert!((shown("quantity=h2s&unit=ug/m3").1 - 41.79).abs() < 0.01);
        assert!((shown("quantity=h2s&unit=ug/m3&reference_temperature=0").1 - 45.61).abs() < 0.01);
    });
}

#[test]
fn csv_keeps_text_as_text() {
    let server = Server::start();
    server.write(format!("air,station=\\=cmd()\\,东 +x=-1.5 {START}"));
    assert_eq!(
        server.get("/api/v1/readings?format=csv").text().unwrap(),
        "station,quantity,time,value,unit,flag\n\"'=cmd(),东\",'+x,2026-01-01T00:00:00Z,-1.5,,ok\n"
    );
    assert_eq!(
        server
            .get("/api/v1/aggregates?step=1d&stats=count,p50&tz=%2B05:45&format=csv")
            .text()
            .unwrap(),
        "station,quantity,start,end,unit,count,p50\n\
         \"'=cmd(),东\",'+x,2026-01-01T00:00:00+05:45,2026-01-02T00:00:00+05:45,,1,-1.5\n"
    );
}

#[test]
fn pages_and_csv_hold_every_reading_once() {
    const EACH: i64 = 550_000;
    let server = Server::start();
    let line = |n: i64| format!("air,station=s a={n},b={} {}\n", n % 7, START + n);
    server.write((0..EACH).map(line).collect::<String>());

    for (route, column) in [("readings?raw=true", "value"), ("aggregates?step=1s&stats=max", "max")]
    {
        let (mut next, mut sizes, mut sum) = (json!(format!("/api/v1/{route}")), Vec::new(), 0.0);
        while let Some(path) = next.as_str() {
            let mut page = server.json(path);
            let values = || {
                page["series"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .flat_map(|s| s[column].as_array().unwrap())
            };
            sizes.push(values().count());
            sum += values().filter_map(Value::as_f64).sum::<f64>();
            next = page["next"].take();
        }
        assert_eq!(sizes, [1_000_000, 100_000]);
        assert_eq!(sum, (0..EACH).map(|n| n + n % 7).sum::<i64>() as f64);
    }
    let mut rows = csv::Reader::from_reader(server.get("/api/v1/readings?quantity=a&format=csv"));
    assert!(rows.records().map(|row| row.unwrap()[3].parse::<i64>().unwrap()).eq(0..EACH));
}

#[test]
fn a_bad_request_names_its_cause() {
    let server = Server::start();
    for (query, status, cause) in [
        ("readings?staton=a", 400, "unknown field `staton`"),
        ("readings?from=yesterday", 400, "`from`: \"yesterday\" is not an RFC 3339 time"),
        ("readings?from=2026-02-01T00:00:00Z&to=2026-01-01T00:00:00Z", 400, "later than `to`"),
        ("readings?unit=furlongs", 400, "unknown unit"),
        ("readings?page=x", 400, "is not a page"),
        ("aggregates", 400, "`step` is missing"),
        ("aggregates?step=0s", 400, "is not a step"),
        ("aggregates?step=1h&stats=p101", 400, "unknown statistic"),
        ("aggregates?step=1h&tz=Mars", 400, "unknown time zone"),
        ("nothing", 404, "there is no route"),
    ] {
        let (found, message) = problem(server.get(&format!("/api/v1/{query}")));
        assert!(found == status && message.contains(cause), "{query}: {found} {message}");
    }
}

/// Each event's kind, id and data.
fn events(api: &Api, after: Option<&str>) -> impl Iterator<Item = [String; 3]> + use<> {
    let request = api.request(Method::GET, "/api/v1/stream?quantity=h2s&unit=ppb");
    let request =
        after.into_iter().fold(request, |request, id| request.header("last-event-id", id));
    let mut lines = BufReader::new(request.send().unwrap()).lines().map_while(Result::ok);
    std::iter::from_fn(move || {
        let event: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
        let field = |name| event.iter().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
        Some([field("event: ")?, field("id: ")?, field("data: ")?])
    })
}

#[test]
fn the_stream_resumes_or_says_that_it_cannot() {
    let mut server = Server::start();
    let value = |[_, _, data]: &[String; 3]| {
        serde_json::from_str::<Value>(data).unwrap()["series"][0]["value"].take()
    };
    let mut live = events(&server, None);
    assert_eq!(live.next().unwrap()[0], "heartbeat");
    server.write_series("nh3", [(0, 9.0)]);
    server.write_series("h2s", [(0, 0.001)]);
    let first = live.find(|event| event[0] == "readings").unwrap();
    assert_eq!(value(&first), json!([1.0]));

    server.write_series("h2s", [(0, 0.001), (1, 0.002)]);
    assert_eq!(value(&events(&server, Some(&first[1])).nth(1).unwrap()), json!([2.0]));

    // The journal still has what came since, until a clean stop seals it.
    server.restart(false);
    assert_eq!(value(&events(&server, Some(&first[1])).nth(1).unwrap()), json!([2.0]));
    server.restart(true);
    for position in [&*first[1], "nonsense"] {
        assert_eq!(events(&server, Some(position)).nth(1).unwrap()[0], "reset");
    }
}

#[test]
fn many_stations_come_in_order_from_head_and_chunks() {
    let mut server = Server::start();
    let lines = |minutes: std::ops::Range<i64>| {
        let all = minutes.flat_map(|minute| (0..40).map(move |station| (station, minute)));
        all.map(|(station, minute)| {
            format!(
                "air,station=s{station:02} nh3={station},so2={minute} {}\n",
                START + 60 * minute
            )
        })
    };
    server.write(lines(1000..3000).collect::<String>());
    server.restart(true);
    server.write(lines(0..1500).collect::<String>());
    server.in_every_state(|api| {
        let csv = api.get("/api/v1/readings?format=csv").text().unwrap();
        let rows = Vec::from_iter(csv.lines().skip(1));
        assert!(rows.len() == 40 * 2 * 3000 && rows.is_sorted_by(|a, b| a < b));
        let days = api.json(
            "/api/v1/aggregates?quantity=nh3&step=1d&stats=mean,count&to=2026-01-03T00:00:00Z",
        );
        let days = days["series"]
            .as_array()
            .unwrap()
            .iter()
            .map(|series| json!([series["mean"], series["count"]]));
        assert!(days.eq((0..40).map(|station| json!([vec![f64::from(station); 2], [1440, 1440]]))));
    });
}
