"""Runs Airshed and the programs that it is tested against, all on loopback."""

import os
import socket
import subprocess
import time
from pathlib import Path

import requests

ROOT = Path(__file__).parents[2]
AIRSHED = os.environ.get("AIRSHED_BINARY", str(ROOT / "target/debug/airshed"))
GATEWAY = os.environ.get("AIRSHED_GATEWAY", "").split() or [AIRSHED, "gateway"]
TOKEN = "test-0123456789abcdef0123456789abcdef"
ENVIRONMENT = {
    **os.environ,
    "AIRSHED_ADMIN_TOKEN": TOKEN,
    "AIRSHED_TOKEN": TOKEN,
    "PATH": f"{os.environ['PATH']}:/usr/sbin",
}


def eventually(what, check, seconds=60):
    """Polls until `check` gives something. The deadline only turns a hang into a failure."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def run(*command, check=True, **options):
    command = [str(part) for part in command]
    done = subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0 or not check, done.stderr
    return done


def publish(port, lines):
    """As the station `north`."""
    target = ["-h", "127.0.0.1", "-p", port, "-t", "airshed/north"]
    run("mosquitto_pub", *target, "-q", 1, "-l", input="\n".join(lines) + "\n")


def one_alarm_comes_of_a_crash(api, crash_after, crash):
    """`crash_after(write)` kills the station's owner when it has stored the write, and no alarm."""

    def write(line):
        eventually(line, lambda: api.write(f"air,station=pond {line}").status_code == 204)

    def alarms():
        reply = api.session.get(f"{api.url}/api/v1/alarms?station=pond&rule=h2s-high")
        return reply.json().get("alarms")

    write("h2s=0")
    # One is so old that only the journal can tell that it has not been looked at.
    old = int(time.time()) - 7200
    peaks = f"h2s=15\nair,station=pond h2s=20 {old}\nair,station=pond h2s=0 {old + 60}"
    crash_after(lambda: write(peaks))
    live, past = eventually("both", lambda: len(found := alarms() or []) == 2 and found)
    assert [live["state"], past["state"]] == ["unacknowledged", "past"]
    crash()
    write("h2s=0")
    ended = eventually("its end", lambda: (found := alarms()) and found[0]["cleared"] and found)
    assert [(own["id"], own["learned"]) for own in ended] == [
        (own["id"], own["learned"]) for own in [live, past]
    ]


class Process:
    def __init__(self, command, log):
        self.log = log
        with log.open("w") as out:
            command = [str(part) for part in command]
            self.popen = subprocess.Popen(command, env=ENVIRONMENT, stdout=out, stderr=out)

    def output(self):
        return self.log.read_text()

    def says(self, text, seconds=60):
        def line():
            found = next((line for line in self.output().splitlines() if text in line), None)
            assert found or self.popen.poll() is None, self.output()
            return found

        return eventually(text, line, seconds)

    def stop(self):
        self.popen.terminate()
        self.popen.wait(60)

    def kill(self):
        self.popen.kill()
        self.popen.wait()


class Api:
    authority = True

    def __init__(self, url):
        self.url = url
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, self.authority
        self.session.headers["Authorization"] = f"Bearer {TOKEN}"

    def get(self, route, **query):
        reply = self.session.get(f"{self.url}/api/v1/{route}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, route, **body):
        reply = self.session.post(f"{self.url}/api/v1/{route}", json=body)
        assert reply.ok, reply.text
        return reply.json()

    def put(self, route, **body):
        reply = self.session.put(f"{self.url}/api/v1/{route}", json=body)
        assert reply.ok, reply.text
        return reply.json()

    def finished(self, job, seconds=60):
        """Waits for a job, which must succeed."""

        def ended():
            found = self.session.get(f"{self.url}/api/v1/jobs/{job['id']}").json()
            return found.get("ended") and found

        found = eventually("the job", ended, seconds)
        assert found["state"] == "done", found
        return found

    def series(self, route, **query):
        return next(iter(self.get(route, **query)["series"]), {})

    def values(self, station, quantity):
        return self.series("readings", station=station, quantity=quantity).get("value", [])

    def write(self, lines, precision="s"):
        return self.session.post(f"{self.url}/write?precision={precision}", data=lines.encode())


class Server(Api):
    """`wrapper` is a command that runs the server in its turn."""

    def __init__(self, start, folder, wrapper=(), config=None):
        super().__init__(f"http://127.0.0.1:{free_port()}")
        self.start, self.folder, self.mqtt = start, folder, free_port()
        self.data = folder / "data"
        listeners = ["--http", self.url.removeprefix("http://"), "--mqtt", f"127.0.0.1:{self.mqtt}"]
        self.command = [*wrapper, AIRSHED, "serve", "--data", self.data, *listeners]
        if config:
            (folder / "airshed.toml").write_text(config)
            self.command += ["--config", folder / "airshed.toml"]
        self.start_again()

    def start_again(self):
        self.process = self.start(*self.command)
        self.setup_link = self.process.says("/setup?code=").split()[-1]

    def gateway(self, sources):
        file = self.folder / "gateway.toml"
        file.write_text(f"spool = 'spool'\n[uplink]\nserver = '{self.url}'\n{sources}")
        gateway = self.start(*GATEWAY, "--config", file)
        gateway.says("the gateway is running")
        return gateway
