//! Roles, scoped tokens and signing in.

use reqwest::{Method, blocking::Response};
use serde_json::{Value, json};

use crate::harness::{Api, Server, at, minutes, problem};

const PASSWORD: &str = "a long password";

fn try_sign_in(api: &Api, name: &str, password: &str) -> Response {
    api.anonymous(Method::POST, "/api/v1/sign-in")
        .json(&json!({"name": name, "password": password}))
        .send()
        .unwrap()
}

fn token_of(reply: Response) -> String {
    reply.json::<Value>().unwrap()["token"].as_str().unwrap().into()
}

/// They are named after their role.
fn person(api: &Api, role: &str) -> String {
    api.post("/api/v1/people", json!({"name": role, "role": role, "password": PASSWORD}));
    token_of(try_sign_in(api, role, PASSWORD))
}

fn call(api: &Api, token: &str, request: &str, body: &Value) -> Response {
    let (method, path) = request.split_once(' ').unwrap();
    api.anonymous(method.parse().unwrap(), &format!("/api/v1/{path}"))
        .bearer_auth(token)
        .json(body)
        .send()
        .unwrap()
}

#[test]
fn each_role_does_its_own_work_under_its_own_name() {
    let server = Server::start();
    server.write_series("h2s", minutes(0..5, 1.0));
    let overlay = |kind| json!({"kind": kind, "station": "north", "quantity": "h2s", "from": at(0), "to": at(1), "reason": "r"});
    let mut calibration = overlay("calibration");
    calibration["gain"] = 2.into();
    let limit = server.json("/api/v1/limits/who-h2s-24h")["limit"].take();
    let tries = [
        ("GET fleet", json!({})),
        (
            "POST suppressions",
            json!({"kind": "shelved", "station": "north", "duration": "1h", "reason": "r"}),
        ),
        ("POST overlays", overlay("maintenance")),
        ("POST overlays", overlay("invalidation")),
        ("POST overlays", calibration),
        ("PUT devices/X", json!({})),
        ("PUT limits/own", limit),
        ("GET people", json!({})),
    ];
    for (role, expected) in [
        ("viewer", "y-------"),
        ("operator", "yyy-----"),
        ("technician", "yyyyyy--"),
        ("officer", "yyyyy-y-"),
        ("administrator", "yyyyyyyy"),
    ] {
        let token = person(&server, role);
        let outcome = |(request, body): &(&str, Value)| match call(&server, &token, request, body)
            .status()
            .as_u16()
        {
            200 | 201 => 'y',
            403 => '-',
            other => panic!("{request} as {role} gave {other}"),
        };
        assert_eq!(String::from_iter(tries.iter().map(outcome)), expected, "{role}");
        assert_eq!(server.json("/api/v1/audit")["entries"][0]["actor"], role);
    }
}

#[test]
fn a_change_of_role_or_password_signs_a_person_out() {
    let server = Server::start();
    let (admin, officer) = (person(&server, "administrator"), person(&server, "officer"));
    let me = |token: &str| call(&server, token, "GET me", &json!({}));
    server.send(Method::PATCH, "/api/v1/people/officer", json!({"role": "viewer"}));
    assert_eq!(me(&officer).status(), 401);
    let viewer = token_of(try_sign_in(&server, "officer", PASSWORD));
    assert_eq!(me(&viewer).json::<Value>().unwrap()["actions"], json!(["read"]));
    let change = |old| {
        call(&server, &viewer, "POST me/password", &json!({"old": old, "new": "a longer password"}))
            .status()
    };
    assert_eq!([change("a guess"), change(PASSWORD), me(&viewer).status()], [403, 204, 401]);
    let viewer = token_of(try_sign_in(&server, "officer", "a longer password"));
    server.send(Method::DELETE, "/api/v1/people/officer", json!({}));
    assert_eq!([me(&viewer).status(), me(&admin).status()], [401, 200]);
    assert!(
        server
            .refusal(Method::DELETE, "/api/v1/people/administrator", json!({}))
            .contains("only administrator")
    );
    assert!(!server.json("/api/v1/audit").to_string().contains("long"));
}

#[test]
fn guessing_is_slowed_whether_or_not_the_name_exists() {
    let server = Server::start();
    person(&server, "officer");
    for name in ["nobody", "officer"] {
        assert_eq!(
            [(); 6].map(|()| try_sign_in(&server, name, "a guess").status()),
            [401, 401, 401, 401, 401, 429]
        );
    }
    let refused = try_sign_in(&server, "officer", PASSWORD);
    assert!(
        refused.headers().contains_key("retry-after")
            && problem(refused).1.contains("too many wrong passwords")
    );
    assert_eq!(server.json("/api/v1/audit")["entries"][0]["action"], "failed to sign in");
    server.send(Method::PATCH, "/api/v1/people/officer", json!({"password": PASSWORD}));
    assert_eq!(try_sign_in(&server, "officer", PASSWORD).status(), 200);
}

#[test]
fn a_scoped_token_learns_and_changes_nothing_of_other_stations() {
    let mut server = Server::start();
    for station in ["north", "secret"] {
        server.send(
            Method::PUT,
            &format!("/api/v1/stations/{station}"),
            json!({"groups": ["all"]}),
        );
        server.write_as(station, "h2s", minutes(0..90, 1.0));
    }
    server.post("/api/v1/overlays", json!({"kind": "maintenance", "group": "all", "reason": "r"}));
    let scope = json!({"name": "contractor", "role": "technician", "actions": ["read", "write", "maintain"], "stations": ["north"]});
    let token = server.post("/api/v1/tokens", scope)["token"].as_str().unwrap().to_owned();
    server.restart(false);
    let get = |path: &str| call(&server, &token, &format!("GET {path}"), &json!({}));
    for path in [
        "latest",
        "readings?group=all",
        "aggregates?step=1h",
        "export",
        "stations",
        "overlays",
        "overlays/1",
        "fleet",
        "compliance?limit=who-h2s-24h",
    ] {
        let text = get(path).error_for_status().unwrap().text().unwrap();
        assert!(text.contains("north") && !text.contains("secret"), "{path}: {text}");
    }
    for path in [
        "readings?station=secret",
        "stream?station=secret",
        "checks?station=secret",
        "stations/secret",
        "devices",
        "refusals",
        "gateways",
        "cluster",
    ] {
        assert_eq!(get(path).status(), 403, "{path}");
    }
    let enter = |kind, station| {
        call(
            &server,
            &token,
            "POST overlays",
            &json!({"kind": kind, "station": station, "from": at(0), "reason": "r"}),
        )
        .status()
    };
    assert_eq!(
        [
            enter("maintenance", "north"),
            enter("maintenance", "secret"),
            enter("invalidation", "north")
        ],
        [201, 403, 403]
    );
    assert_eq!(
        call(&server, &token, "POST overlays/1/undo", &json!({"reason": "r"})).status(),
        403
    );

    let write = server
        .anonymous(Method::POST, "/write")
        .bearer_auth(&token)
        .body("a,station=north nh3=1\na,station=secret nh3=2");
    assert!(write.send().unwrap().text().unwrap().contains("kept to other stations"));
    assert_eq!(
        ["north", "secret"].map(|id| server.values(&format!("station={id}&quantity=nh3"))),
        [vec![1.0], vec![]]
    );
}

#[test]
fn neither_a_conflict_nor_a_borrowed_name_reveals_anything() {
    let server = Server::start();
    server.write_series("h2s", [(0, 1.25)]);
    let conflict = |token: &str| {
        let line = format!("air,station=north h2s=0 {}", crate::harness::START);
        let write = server.anonymous(Method::POST, "/write?precision=s").bearer_auth(token);
        write.body(line).send().unwrap().text().unwrap()
    };
    let told = ["writer", "technician"].map(|role| conflict(&server.new_token(role, role)));
    assert!(told[0].contains("conflict") && !told[0].contains("1.25"), "{}", told[0]);
    assert!(told[1].contains("1.25"), "{}", told[1]);

    let person = |name| json!({"name": name, "role": "officer", "password": "a long password"});
    server.post("/api/v1/people", person("duty officer"));
    let gateway = json!({"name": "duty officer"});
    assert!(server.refusal(Method::POST, "/api/v1/gateways", gateway).contains("a person"));
    server.post("/api/v1/gateways", json!({"name": "mast"}));
    assert!(server.refusal(Method::POST, "/api/v1/people", person("mast")).contains("a gateway"));

    server.post("/api/v1/gateways/mast/configurations", json!({"text": "# not for officers"}));
    server.send(Method::DELETE, "/api/v1/gateways/mast", json!({}));
    let check_in =
        server.anonymous(Method::POST, "/api/v1/check-in").json(&json!({"heartbeat": {}}));
    let reply = check_in.bearer_auth(server.new_token("mast", "officer")).send().unwrap();
    assert_eq!(reply.status(), 200);
    assert!(!reply.text().unwrap().contains("not for officers"));
}
