use std::io::Write;

use model::slot_of;
use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{START, Server, problem};

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_repeat_changes_nothing_and_a_conflict_is_reported() {
    let mut server = Server::start();
    server.write_series("h2s", [(1, 0.01), (2, 0.03), (3, 0.05)]);
    server.write_series("h2s", [(2, 0.03), (4, 0.07), (3, 0.05), (5, 0.09), (5, 0.09)]);
    server.in_every_state(|api| {
        api.write_series("h2s_ppb", [(2, 30.0)]);
        let reply = api.try_write(format!("\nair,station=north h2s=9 {}", START + 2)).unwrap();
        let (status, message) = problem(reply);
        assert_eq!(status, 400);
        assert!(message.contains("line 2: conflict") && message.contains("0.03 ppm"), "{message}");
        assert_eq!(api.series("readings")["value"], json!([0.01, 0.03, 0.05, 0.07, 0.09]));
    });
}

#[test]
fn bad_lines_are_listed_and_kept_and_the_good_ones_are_stored() {
    let server = Server::start();
    let lines = format!(
        "air,station=a nh3=1 {START}\nair,station=b nh3=NaN {START}\nair,station=c nh3=3 5\n\
         air,station=d nh3=4 2082758400\nair,station=e nh3=5,note=\"x\" {START}"
    );
    for (route, status) in [("/write", 400), ("/api/v2/write", 422)] {
        let request = server.request(Method::POST, &format!("{route}?precision=s&org=x&bucket=y"));
        let reply = request.body(lines.clone()).send().unwrap();
        assert_eq!(reply.status(), status);
        let bad = reply.json::<Value>().unwrap()["bad_lines"].take();
        for (at, (line, cause)) in
            [(2, "NaN"), (3, "`precision`"), (4, "10 minutes ahead")].into_iter().enumerate()
        {
            assert_eq!(bad[at]["line"], line);
            assert!(bad[at]["cause"].as_str().unwrap().contains(cause), "{bad}");
        }
    }
    let latest = server.get("/api/v1/latest?format=csv").text().unwrap();
    assert_eq!(Vec::from_iter(latest.lines().skip(1).map(|row| &row[..1])), ["a", "e"]);

    let refusals = server.json("/api/v1/refusals")["refusals"].take();
    let ahead =
        refusals.as_array().unwrap().iter().find(|refusal| refusal["station"] == "d").unwrap();
    let kept = server.get(&format!("/api/v1/refusals/{}/readings", ahead["id"])).text().unwrap();
    assert_eq!(kept.lines().last(), Some("d,nh3,2036-01-01T00:00:00Z,4,ppm,ok"));
}

#[test]
fn precision_and_gzip_work_as_in_influxdb() {
    let server = Server::start();
    for (precision, time) in
        [("", "1767225600001999999"), ("us", "1767225600002000"), ("h", "490897")]
    {
        let request = server.request(Method::POST, &format!("/write?precision={precision}"));
        let body = gzip(format!("air,station=north h2s=1 {time}").as_bytes());
        assert_eq!(
            request.header("content-encoding", "gzip").body(body).send().unwrap().status(),
            204
        );
    }
    assert_eq!(
        server.series("readings")["time"],
        json!([1, 2, 3_600_000].map(|ms| START * 1000 + ms))
    );
}

#[test]
fn a_custom_quantity_keeps_to_units_that_convert() {
    let server = Server::start();
    server.write_series("toluene_ppb", [(0, 500.0)]);
    server.write_series("toluene_ppm", [(1, 2.0)]);
    let (status, message) = problem(server.try_write("air,station=north toluene_ugm3=1").unwrap());
    assert!(status == 400 && message.contains("does not convert"), "{message}");
    assert_eq!(server.series("readings?unit=ppm")["value"], json!([0.5, 2.0]));
}

#[test]
fn what_passes_a_limit_is_refused_and_the_limit_is_named() {
    let limits =
        "[limits]\nwrite_bytes = 100000\nline_bytes = 200\nquantities_per_station = 2\nseries = 3";
    let server = Server::with_config(limits);
    // The limit on series is for a node, so this one must share a's.
    let neighbour = (0..).map(|n| format!("b{n}")).find(|id| slot_of(id) == slot_of("a")).unwrap();
    let refused = |body: Vec<u8>, encoding| {
        let request =
            server.request(Method::POST, "/api/v2/write").header("content-encoding", encoding);
        problem(request.body(body).send().unwrap())
    };
    for (body, encoding, status, cause) in [
        (vec![b'\n'; 8 << 20], "identity", 413, "limits.write_bytes"),
        (gzip(&vec![b'\n'; 8 << 20]), "gzip", 413, "limits.write_bytes"),
        (b"not gzip at all".to_vec(), "gzip", 400, "not valid gzip"),
        (
            format!("air,station=a,x={} a=1", "y".repeat(200)).into(),
            "identity",
            400,
            "limit of 200 bytes",
        ),
        (b"air,station=a a=1,b=2,c=3".to_vec(), "identity", 400, "limits.quantities_per_station"),
        (format!("air,station={neighbour} a=1,b=2").into(), "identity", 400, "limits.series"),
    ] {
        let (found, message) = refused(body, encoding);
        assert!(found == status && message.contains(cause), "{found}: {message}");
    }
    assert_eq!(server.json("/api/v1/latest")["series"].as_array().unwrap().len(), 3);
}

#[test]
fn overload_gives_429_and_passes() {
    let server = Server::with_config("[limits]\nwrite_bytes = 100000");
    let stalled_sender = || {
        let mut socket = std::net::TcpStream::connect(&server.url["http://".len()..]).unwrap();
        let head = format!(
            "POST /write HTTP/1.1\r\nHost: x\r\nAuthorization: Token {}\r\n",
            crate::harness::TOKEN
        );
        write!(socket, "{head}Content-Length: 100000\r\n\r\n{}", "\n".repeat(99_999)).unwrap();
        socket
    };
    let mut senders = Vec::new();
    let reply = crate::harness::eventually("a refusal", || {
        senders.push(stalled_sender());
        server.try_write("air,station=a nh3=1").ok().filter(|reply| reply.status() != 204)
    });
    assert_eq!(
        (reply.status().as_u16(), &reply.headers()["retry-after"]),
        (429, &"1".parse().unwrap())
    );
    assert_eq!(server.get("/api/v1/latest").status(), 200);
    drop(senders);
    crate::harness::eventually("room again", || {
        server.try_write("air,station=b nh3=1").ok().filter(|r| r.status() == 204)
    });
}

#[test]
fn a_changed_setting_holds_at_once_and_after_a_restart() {
    let mut server = Server::with_config("[site]\nname = 'From the file'");
    let change = |server: &Server, changes| {
        server.request(Method::PATCH, "/api/v1/settings").json(&changes).send().unwrap()
    };
    for (changes, cause) in [
        (json!({"site": {"nmae": "a"}}), "no setting \"site.nmae\""),
        (json!({"site": {"time_zone": "Mars"}}), "unknown time zone"),
        (json!({"limits": {"write_bytes": 0}}), "between 1 and"),
        (json!({"site": 1}), "give settings like"),
    ] {
        let (status, message) = problem(change(&server, changes));
        assert!(status == 400 && message.contains(cause), "{message}");
    }
    change(
        &server,
        json!({"site": {"name": "New", "time_zone": "+08:00"}, "limits": {"write_bytes": 100}}),
    );
    assert_eq!(server.try_write("#".repeat(101)).unwrap().status(), 413);
    server.write_series("nh3", [(0, 1.0)]);
    assert_eq!(server.series("aggregates?step=1d")["time"], json!([(START - 8 * 3600) * 1000]));

    server.restart(false);
    let settings: Value = change(&server, json!({"site": {"name": null}})).json().unwrap();
    assert_eq!(
        [&settings["site"]["name"], &settings["site"]["time_zone"]],
        ["From the file", "+08:00"]
    );
}
