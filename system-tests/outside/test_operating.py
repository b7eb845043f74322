"""What an operator puts around it: packages, shells, nginx and Prometheus."""

import json
import re
import sqlite3
import subprocess

import pytest
import requests
from console import Site, go, sign_in
from harness import (
    AIRSHED,
    ENVIRONMENT,
    ROOT,
    TOKEN,
    Server,
    eventually,
    free_port,
    is_listening,
    run,
)
from playwright.sync_api import expect


def test_the_console_and_the_stream_work_behind_nginx_with_tls(
    server, start, certificate, open_browser, tmp_path
):
    port, site = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    for theirs, ours in [
        ("443", f"127.0.0.1:{port}"),
        ("/etc/ssl/airshed.pem", certificate),
        ("/etc/ssl/airshed.key", certificate.with_name("key.pem")),
        ("http://127.0.0.1:8080", server.url),
    ]:
        site = site.replace(theirs, str(ours))
    kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    folders = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    main = f"daemon off; master_process off; pid {tmp_path}/pid; error_log stderr; events {{}}"
    (tmp_path / "nginx.conf").write_text(f"{main} http {{ {folders}\n{site} }}")
    start("nginx", "-e", "stderr", "-c", tmp_path / "nginx.conf")
    eventually("nginx", lambda: is_listening(port))
    server.url = f"https://127.0.0.1:{port}"
    server.session.verify = str(certificate)
    Site(server)

    with server.session.get(f"{server.url}/api/v1/stream", stream=True, timeout=60) as stream:
        lines = stream.iter_lines(chunk_size=None)
        next(line for line in lines if b"heartbeat" in line)
        server.write("air,station=east nh3=4.25")
        assert b"4.25" in next(line for line in lines if b"nh3" in line)
    page = open_browser(ignore_https_errors=True)
    sign_in(page, server, "operator")
    assert [own["secure"] for own in page.context.cookies() if "session" in own["name"]] == [True]
    go(page, "Alarms")
    server.write("air,station=east h2s=14")
    page.get_by_role("button", name="Acknowledge").first.click()
    expect(page.locator("#toast")).to_contain_text("Done")


def test_prometheus_scrapes_it_and_its_rules_fire(server, start, tmp_path):
    server.write("air,station=north h2s=0 1767225600")
    token = server.post("tokens", name="prometheus", role="viewer")["token"]
    text = server.session.get(f"{server.url}/metrics").text
    run("promtool", "check", "metrics", input=text)
    rules = (ROOT / "deploy/prometheus-rules.yml").read_text()
    source = (ROOT / "mobile-api/src/metrics.rs").read_text()
    assert all(f'"{name}"' in source for name in re.findall(r"airshed_(\w+)", rules))
    job = {
        "job_name": "airshed",
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [server.url.removeprefix("http://")]}],
    }
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ROOT / "deploy/prometheus-rules.yml")],
        "scrape_configs": [job],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(settings))
    port = free_port()
    options = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/tsdb"]
    start("prometheus", *options, f"--web.listen-address=127.0.0.1:{port}").says("Server is ready")

    def alerts():
        found = requests.get(f"http://127.0.0.1:{port}/api/v1/alerts", timeout=60).json()
        return {own["labels"]["alertname"] for own in found["data"]["alerts"]}

    both = {"AirshedDown", "AirshedHearsNothing"}
    eventually("the rule for silence alone", lambda: alerts() & both == {"AirshedHearsNothing"})
    server.process.kill()
    eventually("the rule for a dead server", lambda: "AirshedDown" in alerts())


def test_the_packages_unpack_into_a_server_that_runs(start, tmp_path):
    programs, root = [AIRSHED, f"{AIRSHED}-gateway"], tmp_path / "root"
    run("env", f"OUT={tmp_path}", ROOT / "scripts/package", *programs)
    packages = sorted(tmp_path.glob("*.deb"))
    assert len(packages) == 2
    for package in packages:
        run("dpkg-deb", "--extract", package, root)
    for unit in (root / "lib/systemd/system").iterdir():
        unit.write_text(unit.read_text().replace("=/usr/bin/", f"={root}/usr/bin/"))
        assert run("systemd-analyze", "verify", unit).stderr == ""
    options = ["--config", root / "etc/airshed/airshed.toml", "--http", "127.0.0.1:0"]
    start(root / "usr/bin/airshed", "serve", "--data", tmp_path / "data", *options).says("/setup")
    ask = "COMP_WORDS=(airshed serve --mq); COMP_CWORD=2; _airshed airshed --mq serve"
    script = f". {root}/usr/share/bash-completion/completions/airshed; {ask}; echo $COMPREPLY"
    assert run("bash", "-c", script).stdout == "--mqtt\n"


@pytest.mark.parametrize("database", ["catalog.db", "shard-0.db"])
def test_data_from_a_newer_version_is_refused_and_left_alone(server, database):
    server.write("air,station=north h2s=0")
    server.process.stop()
    with sqlite3.connect(server.data / database) as file:
        file.execute("INSERT INTO _sqlx_migrations VALUES (999, 'later', 0, 1, x'00', 0)")
    file.close()
    before = (server.data / database).read_bytes()
    assert "newer Airshed" in run(*server.command, check=False).stderr
    # Its header counts the times that it was opened to write.
    assert (server.data / database).read_bytes()[100:] == before[100:]


def test_no_secret_reaches_a_log_an_error_or_a_list(start, tmp_path):
    server = Server(start, tmp_path, wrapper=["env", "AIRSHED_LOG=debug"])
    secret, said = "s3cret-0123456789abcdef", []
    token = server.post("tokens", name="script", role="gateway")["token"]
    code = server.post("gateways", name="mast")["code"]
    server.post("people", name="anyone", role="viewer", password=secret)
    channel = {"url": f"http://127.0.0.1:1/{secret}?key={secret}", "password": secret}
    for method, route, body in [
        ("post", "sign-in", {"name": "anyone", "password": secret + "!"}),
        ("post", "sign-in", {"name": "anyone", "password": [secret]}),
        ("post", "people", {"name": "anyone", "role": "viewer", "password": secret}),
        ("put", "channels/hook", channel),
        ("post", "channels/hook/test", {}),
        ("put", "channels/signed", {**channel, "secret": secret}),
        *(("get", own, None) for own in ["audit", "deliveries", "tokens", "people", "gateways"]),
    ]:
        said.append(server.session.request(method, f"{server.url}/api/v1/{route}", json=body).text)
    wrong = {"Authorization": f"Bearer {token}x"}
    said.append(server.session.get(f"{server.url}/api/v1/latest", headers=wrong).text)
    target = ["-h", "127.0.0.1", "-p", server.mqtt, "-t", "airshed/north", "-m", "{", "-u", "x"]
    for password in [token, secret]:
        run("mosquitto_pub", *target, "-P", password, check=False)
    file = tmp_path / "gateway.toml"
    for uplink in [f"token = '{secret}'", f"token = '{secret}' oops", f"tokn = '{secret}'"]:
        file.write_text(f"spool = 's'\n[uplink]\nserver = '{server.url}'\n{uplink}\n")
        command = ["timeout", "2", AIRSHED, "gateway", "--config", str(file)]
        environment = {**ENVIRONMENT, "AIRSHED_LOG": "debug"}
        said.append(subprocess.run(command, env=environment, capture_output=True, text=True).stderr)
    said.append(server.process.output())
    assert len(said[-1]) > 100 and str(file) in said[-2]
    assert [own for own in said if any(word in own for word in [secret, token, code, TOKEN])] == []
