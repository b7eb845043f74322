use std::{fs, os::unix::fs::PermissionsExt};

use reqwest::{Method, blocking::Response};

use crate::harness::{Process, Server, TOKEN, client, eventually, free_address, path, problem};

#[test]
fn a_token_does_only_what_its_role_allows_until_it_is_revoked() {
    let mut server = Server::start();
    let tokens = ["viewer", "writer", "gateway"].map(|role| server.new_token(role, role));
    server.process.kill();
    server.start_again();
    server.write("air,station=known nh3=1 1767225600");
    let status = |token: &str, route: &str, body: &str| {
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        server
            .anonymous(method, route)
            .bearer_auth(token)
            .body(body.to_owned())
            .send()
            .unwrap()
            .status()
            .as_u16()
    };
    for (token, expected) in
        tokens.iter().zip([[200, 403, 403, 403], [403, 204, 400, 403], [403, 204, 204, 403]])
    {
        let tries = [
            ("/api/v1/latest", ""),
            ("/write", "air,station=known h2s=1"),
            ("/write", "air,station=new h2s=1"),
            ("/api/v1/audit", ""),
        ];
        assert_eq!(tries.map(|(route, body)| status(token, route, body)), expected);
    }
    assert_eq!(
        server.request(Method::DELETE, "/api/v1/tokens/viewer").send().unwrap().status(),
        204
    );
    assert_eq!(status(&tokens[0], "/api/v1/latest", ""), 401);
    assert_eq!(server.json("/api/v1/audit")["entries"][0]["action"], "revoked a token");

    for entry in fs::read_dir(server.data()).unwrap().map(Result::unwrap) {
        assert_eq!(entry.metadata().unwrap().permissions().mode() & 0o077, 0, "{entry:?}");
        let stored =
            String::from_utf8_lossy(&fs::read(entry.path()).unwrap_or_default()).into_owned();
        assert!(!stored.contains(TOKEN) && tokens.iter().all(|token| !stored.contains(token)));
    }
}

fn cookie(reply: &Response) -> String {
    reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}

#[test]
fn the_first_administrator_comes_from_a_link_that_works_once() {
    let mut server = Server::start();
    let code = server.process.says("/setup?code=").rsplit('=').next().unwrap().to_owned();
    let post = |server: &Server, route, code: &str, password: &str| {
        let fields =
            [("code", code), ("name", "officer"), ("password", password), ("next", "//elsewhere")];
        server.anonymous(Method::POST, route).form(&fields).send().unwrap()
    };
    assert_eq!(post(&server, "/setup", "guess", "a long password").status(), 401);
    assert_eq!(post(&server, "/setup", &code, "short").status(), 400);
    assert_eq!(post(&server, "/setup", &code, "a long password").status(), 303);
    assert_eq!(post(&server, "/setup", &code, "another password").status(), 401);

    server.process.stop();
    server.start_again();
    assert!(!server.process.output().contains("/setup"));
    assert_eq!(post(&server, "/sign-in", "", "another password").status(), 401);
    let signed_in = post(&server, "/sign-in", "", "a long password");
    assert_eq!(signed_in.headers()["location"], "/");

    let browser =
        |method, route| server.anonymous(method, route).header("cookie", cookie(&signed_in));
    let forged = browser(Method::POST, "/write").header("origin", "https://elsewhere.example");
    assert_eq!(problem(forged.body("air,station=a h2s=1").send().unwrap()).0, 403);
    assert_eq!(browser(Method::GET, "/").send().unwrap().status(), 200);
    assert_eq!(browser(Method::POST, "/sign-out").send().unwrap().status(), 303);
    assert_eq!(browser(Method::GET, "/").send().unwrap().status(), 401);
}

#[test]
fn tls_works_from_a_certificate_and_a_key() {
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        path(&folder.path().join(name)).to_owned()
    };
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let certificate = file("certificate.pem", &issued.cert.pem());
    file("key.pem", &issued.signing_key.serialize_pem());
    let config = file("airshed.toml", "[tls]\ncertificate = 'certificate.pem'\nkey = 'key.pem'");
    let _server = Process::start(&[
        "serve",
        "--data",
        path(folder.path()),
        "--http",
        &address,
        "--config",
        &config,
    ]);

    let (url, trusted) = (
        format!("https://{address}"),
        reqwest::Certificate::from_pem(issued.cert.pem().as_bytes()),
    );
    let client = client().tls_certs_only(trusted).build().unwrap();
    eventually("TLS", || {
        client.get(format!("{url}/health")).send().ok().filter(|reply| reply.status() == 200)
    });
    let recording = file("day.csv", "time,h2s\n2026-01-01T00:00:00Z,0.5\n");
    let replay = ["replay", &recording, "--station", "a", "--column", "h2s", "--server", &url];
    assert!(Process::run(&replay).is_err(), "an unknown certificate must not be trusted");
    assert!(
        Process::run(&[&replay[..], &["--ca-file", &certificate]].concat())
            .unwrap()
            .contains("Stored 1 readings")
    );
}
