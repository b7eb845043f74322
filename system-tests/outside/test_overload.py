"""Each limit is passed, on a server with little memory and few files, while a station goes on."""

import contextlib
import gzip
import io
import re
import socket
import threading
import time
import zipfile
from pathlib import Path

import openpyxl
import pytest
import requests
from harness import TOKEN, Api, Server, eventually

MEMORY, FILES = 1 << 30, 600
# A refusal that had to do the work first would take minutes.
PATIENCE = 45


@pytest.fixture
def server(start, tmp_path):
    server = Server(start, tmp_path, wrapper=["prlimit", f"--data={MEMORY}", f"--nofile={FILES}"])
    station, outcomes, done = Api(server.url), [], threading.Event()

    def report():
        while not done.wait(0.05):
            try:
                outcomes.append(station.write("air,station=calm h2s=0", "ms").status_code)
            except requests.RequestException as error:
                outcomes.append(error)

    thread = threading.Thread(target=report)
    thread.start()
    eventually("the first report", lambda: outcomes)
    yield server
    done.set()
    thread.join()
    assert set(outcomes) == {204}
    status = Path(f"/proc/{server.process.popen.pid}/status").read_text()
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 500_000


def workbook_bomb():
    plain, packed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            with new.open(name, "w") as part:
                part.write(old.read(name))
                for _ in range(300 * ("sheet1" in name)):
                    part.write(b" " * (1 << 20))
    return packed.getvalue()


def test_what_is_too_large_is_refused_with_its_cause(server):
    json, zipped = {"content-type": "application/json"}, {"content-encoding": "gzip"}
    ages = "from=1980-01-01T00:00:00Z&to=2026-01-01T00:00:00Z"
    bomb = gzip.compress(bytes(1 << 20)) * 4096
    many = "air,station=wide " + ",".join(f"q{own}=1" for own in range(300))
    cases = [
        ("/write", b"#" * (65 << 20), {}, "write_bytes"),
        ("/write", (b"#" * (1 << 20) for _ in range(65)), {}, "write_bytes"),
        ("/write", bomb, zipped, "write_bytes"),
        ("/api/v1/uplink", bomb, zipped, "write_bytes"),
        ("/write", b"air,station=long h2s=1" + b"0" * (1 << 20), {}, "line"),
        ("/write", many, {}, "256"),
        ("/api/v1/imports?name=a.xlsx", workbook_bomb(), {}, "unpacks to too much"),
        ("/api/v1/imports?name=a.csv", b"x" * (32 << 20), {}, "line"),
        ("/api/v1/reports", b'{"kind": ' + b"[" * 1_000_000, json, "JSON"),
        ("/api/v1/installs", b'{"installs": [{"from": ' + b"[" * 1_000_000, json, "JSON"),
        ("/api/v1/tokens", b" " * (3 << 20), json, "limit"),
        ("/api/v1/sign-in", b" " * (1 << 20), json, "limit"),
        (f"/api/v1/aggregates?step=1s&window=1y&{ages}", None, {}, "steps"),
        (f"/api/v1/compliance?limit=niosh-h2s-10min&{ages}", None, {}, "periods"),
        (f"/api/v1/roses?station=calm&quantity=h2s&step=1m&{ages}", None, {}, "steps"),
        (f"/api/v1/event?quantity=h2s&{ages}", None, {}, "as a job"),
    ]
    wrong = []
    for path, body, headers, cause in cases:
        method = "GET" if body is None else "POST"
        reply = server.session.request(
            method, server.url + path, data=body, headers=headers, timeout=PATIENCE
        )
        if reply.status_code not in [400, 413] or cause not in reply.text:
            wrong.append((path, reply.status_code, reply.text[:200]))
    assert wrong == []
    # Over a billion buckets, of which only those that hold a reading cost anything.
    reply = server.session.get(f"{server.url}/api/v1/aggregates?step=1s&{ages}", timeout=PATIENCE)
    assert reply.json()["series"] == []


def connect(server, stack):
    address = ("127.0.0.1", int(server.url.rsplit(":", 1)[1]))
    return stack.enter_context(socket.create_connection(address, timeout=PATIENCE))


def test_a_client_that_stalls_is_cut_off(server):
    head = f"Host: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 1000\r\nContent-Type: "
    json, form = "application/json", "application/x-www-form-urlencoded"
    routes = [("/write", json), ("/api/v1/sign-in", json), ("/sign-in", form)]
    routes += [("/api/v1/tokens", json), ("/api/v1/imports?name=a.csv", json)]
    with contextlib.ExitStack() as stack:
        stalled = [connect(server, stack) for _ in routes]
        for own, (route, kind) in zip(stalled, routes, strict=True):
            own.sendall(f"POST {route} HTTP/1.1\r\n{head}{kind}\r\n\r\n ".encode())
        assert [own.recv(100)[9:10] for own in stalled] == [b"4"] * len(routes)


def test_a_body_that_is_not_needed_leaves_the_connection_open(server):
    head = f"Host: x\r\nAuthorization: Bearer {TOKEN}\r\nContent-Length: 2\r\n\r\n"
    with contextlib.ExitStack() as stack:
        client = connect(server, stack)
        client.sendall(f"POST /api/v1/channels/none/test HTTP/1.1\r\n{head}".encode())
        time.sleep(0.3)
        client.sendall(b"{}GET /health HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
        assert client.makefile("rb").read().endswith(b"ok\n")


def test_connections_past_the_limit_are_closed_at_once(server):
    with contextlib.ExitStack() as stack:
        crowd = [connect(server, stack) for _ in range(FILES + 100)]
        assert crowd[-1].recv(1) == b""
        time.sleep(1)

    def has_room():
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"{server.url}/health", timeout=PATIENCE).ok

    eventually("room", has_room)
