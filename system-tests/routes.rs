//! Every route of the router, against every kind of caller. `routes.txt` says who gets in.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::Server;

const ROLES: [(char, &str); 7] = [
    ('v', "viewer"),
    ('o', "operator"),
    ('t', "technician"),
    ('f', "officer"),
    ('a', "administrator"),
    ('w', "writer"),
    ('g', "gateway"),
];

/// A router lists its paths nowhere but in its `Debug`.
fn paths() -> Vec<String> {
    gateway::process::choose_tls_provider();
    let (folder, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
    let described = runtime.block_on(async {
        let app = app::App::open(folder.path(), "", Default::default(), None).await.unwrap();
        let described = format!("{:?}", web::router(app.clone()));
        app.close().await;
        described
    });
    let quoted = described.split('"').skip(1).step_by(2);
    Vec::from_iter(std::collections::BTreeSet::from_iter(
        quoted.filter(|own| own.starts_with('/') && !own.contains("__private")).map(Into::into),
    ))
}

/// The least that a schema allows, so that a refusal is of the caller and not of the request.
fn example(document: &Value, name: &str, schema: &Value) -> Value {
    if let Some(place) = schema["$ref"].as_str() {
        return example(document, name, document.pointer(&place[1..]).unwrap());
    }
    let first = |key: &str| schema[key].as_array().map(|own| &own[0]);
    match (schema["type"].as_str(), name) {
        _ if schema["enum"].is_array() => schema["enum"][0].clone(),
        (Some("string"), "quantity") => json!("h2s"),
        (Some("string"), "unit") => json!("ppm"),
        (Some("string"), "station" | "reference") => json!("north"),
        (Some("string"), "period" | "step") => json!("1h"),
        (_, "from" | "time") => json!("2026-01-01T00:00:00Z"),
        (_, "to") => json!("2026-01-01T01:00:00Z"),
        (Some("string"), _) => json!("some name"),
        (Some("number" | "integer"), _) => json!(12),
        (Some("boolean"), _) => json!(false),
        (Some("array"), _) => json!([]),
        (Some(_), _) => {
            let required = schema["required"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|own| own.as_str().unwrap());
            Value::from_iter(
                required.map(|own| (own, example(document, own, &schema["properties"][own]))),
            )
        }
        (None, _) => {
            first("oneOf").or(first("allOf")).map_or(json!({}), |own| example(document, name, own))
        }
    }
}

#[test]
fn each_route_lets_in_only_those_that_the_table_names() {
    let server = Server::start();
    server.write("air,station=north h2s=0 1767225600\nair,station=south h2s=0 1767225600");
    let scoped = server
        .post("/api/v1/tokens", json!({"name": "south", "role": "officer", "stations": ["south"]}));
    let mut callers =
        Vec::from(ROLES.map(|(letter, role)| (letter, Some(server.new_token(role, role)))));
    callers.extend([('s', scoped["token"].as_str().map(Into::into)), ('-', None)]);
    let document = server.json("/api/v1/openapi.json");
    let report = server
        .finished(&server.post("/api/v1/reports", json!({"kind": "daily", "date": "2026-01-01"})))
        ["id"]
        .to_string();
    let of_north = |path, kind| {
        server.post(
            path,
            json!({"kind": kind, "station": "north", "duration": "1h", "reason": "A test"}),
        )
    };
    of_north("/api/v1/overlays", "maintenance");
    let suppression = of_north("/api/v1/suppressions", "shelved")["id"].to_string();
    // Where a route looks for the thing before it looks at the caller, the thing exists.
    let id_for = |path: &str| match path.split('/').nth(3) {
        Some("reports") => &report,
        Some("suppressions") => &suppression,
        _ => "1",
    };

    let lines =
        include_str!("routes.txt").lines().filter(|own| !own.is_empty() && !own.starts_with('#'));
    let mut table = BTreeMap::from_iter(lines.map(|line| {
        let mut words = line.splitn(4, ' ');
        let [callers, method, path, more] =
            std::array::from_fn(|_| words.next().unwrap_or_default());
        ((method.to_owned(), path.to_owned()), (callers, more))
    }));
    let mut wrong = Vec::new();
    for path in paths() {
        let address = path.replace("{id}", id_for(&path)).replace("{name}", "nobody");
        let allowed = server.request(Method::TRACE, &address).send().unwrap();
        for method in
            allowed.headers()["allow"].to_str().unwrap().split(',').filter(|own| *own != "HEAD")
        {
            let (expected, more) =
                table.remove(&(method.into(), path.clone())).unwrap_or(("not in the table", ""));
            let operation = &document["paths"][&path][method.to_lowercase()];
            let needed = operation["parameters"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|own| own["required"] == true && own["in"] == "query");
            let query = Vec::from_iter(needed.map(|own| {
                let name = own["name"].as_str().unwrap();
                (name, example(&document, name, &own["schema"]).to_string().replace('"', ""))
            }));
            let usual_body = example(
                &document,
                "",
                &operation["requestBody"]["content"]["application/json"]["schema"],
            );
            let (more_query, body) = if more.starts_with('?') {
                (more, usual_body)
            } else {
                ("", more.parse().unwrap_or(usual_body))
            };
            let let_in = String::from_iter(callers.iter().map(|(letter, token)| {
                let request = server
                    .anonymous(method.parse().unwrap(), &format!("{address}{more_query}"))
                    .query(&query);
                let request =
                    token.iter().fold(request, |request, token| request.bearer_auth(token));
                let reply =
                    if method == "GET" { request } else { request.json(&body) }.send().unwrap();
                let status = reply.status().as_u16();
                if *letter == 's'
                    && status == 200
                    && !path.contains("stream")
                    && !path.contains("static")
                    && !path.contains("openapi")
                {
                    assert!(
                        !reply.text().unwrap().contains("north"),
                        "{path} tells of another station"
                    );
                }
                assert!(status < 500, "{method} {path}: {status}");
                if [401, 403].contains(&status) { '.' } else { *letter }
            }));
            wrong.extend(
                (let_in != expected)
                    .then(|| format!("{let_in} {method} {path} {more}  # expected: {expected}")),
            );
        }
    }
    assert!(
        wrong.is_empty() && table.is_empty(),
        "\n{}\nnot in the router: {table:?}",
        wrong.join("\n")
    );
}
