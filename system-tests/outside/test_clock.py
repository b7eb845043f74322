"""A gateway whose machine lies: libfaketime sets its clock, and namespaces give it a boot id, an
uptime and a small disk."""

import errno
import glob
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
import uuid
from pathlib import Path

import pytest
import serial
from harness import AIRSHED, eventually, free_port, is_listening, run
from paho.mqtt import client as paho

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
YEAR = 365 * 86_400


class Machine:
    def __init__(self, start, folder):
        if run(*OWN_MOUNTS, "--time", "true", check=False).returncode:
            pytest.skip("not run: this system does not let a test make its own namespaces")
        self.start, self.folder = start, folder
        (folder / "disk").mkdir()
        mount = 'mount -t tmpfs -o size=4m tmpfs "$0" && echo mounted && exec sleep 1h'
        holder = start(*OWN_MOUNTS, "sh", "-c", mount, folder / "disk")
        holder.says("mounted")
        self.enter = ["nsenter", "-t", holder.popen.pid, "-U", "-m", "--preserve-credentials"]
        self.disk = Path(f"/proc/{holder.popen.pid}/root{folder}/disk")

    def set_clock(self, ahead):
        (self.folder / "new").write_text(f"{ahead:+.0f}")
        (self.folder / "new").replace(self.folder / "clock")

    def boot(self, uptime=5):
        """Its clock starts in 1970."""
        (self.folder / "boot").write_text(f"{uuid.uuid4()}\n")
        self.uptime = uptime - int(time.clock_gettime(time.CLOCK_BOOTTIME))
        self.set_clock(uptime + 1 - time.time())

    def gateway(self, text):
        file = self.folder / "gateway.toml"
        file.write_text(f"spool = 'disk/spool'\n{text}")
        mount = 'mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"'
        fake_time = [
            f"LD_PRELOAD={glob.glob('/usr/lib/*/faketime/libfaketimeMT.so.1')[0]}",
            f"FAKETIME_TIMESTAMP_FILE={self.folder / 'clock'}",
            "FAKETIME_NO_CACHE=1",
            "DONT_FAKE_MONOTONIC=1",
        ]
        gateway = self.start(
            *[*self.enter, "unshare", "--mount", "--time", f"--boottime={self.uptime}"],
            *["sh", "-c", mount, self.folder / "boot", "env", *fake_time],
            *[AIRSHED, "gateway", "--config", file],
        )
        gateway.says("the gateway is running")
        return gateway


class Link:
    """OpenSSL in front of the server, with a certificate from today."""

    def __init__(self, server, certificate):
        self.port, self.process = free_port(), None
        listen = f"OPENSSL-LISTEN:{self.port},bind=127.0.0.1,reuseaddr,fork,verify=0"
        files = f"cert={certificate},key={certificate.with_name('key.pem')}"
        self.command = ["socat", f"{listen},{files}", f"TCP:{server.url.removeprefix('http://')}"]

    def connect(self):
        quiet = subprocess.DEVNULL
        self.process = subprocess.Popen(self.command, stderr=quiet, start_new_session=True)
        eventually("the link", lambda: is_listening(self.port))

    def cut(self):
        if self.process:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None


class Station(threading.Thread):
    """Sends each number once, with no time, and notes when it left and when it was acknowledged."""

    def __init__(self, port):
        super().__init__(daemon=True)
        self.port, self.stop, self.ledger = port, False, {}

    def run(self):
        numbers = itertools.count()
        while not self.stop:
            client = paho.Client(paho.CallbackAPIVersion.VERSION2)
            try:
                client.connect("127.0.0.1", self.port)
            except OSError:
                time.sleep(0.02)
                continue
            while not self.stop and self.send(client, next(numbers)):
                time.sleep(0.002)

    def send(self, client, number):
        left = time.time()
        message = client.publish("airshed/north", json.dumps({"co": number}), qos=1)
        while message.rc == 0 and not message.is_published():
            if client.loop(0.1) or self.stop:
                return False
        if message.rc == 0:
            self.ledger[number] = (left, time.time())
        return message.rc == 0

    def send_some(self, count=40):
        enough = len(self.ledger) + count
        eventually("acknowledgements", lambda: len(self.ledger) >= enough)


@pytest.fixture
def link(server, certificate):
    link = Link(server, certificate)
    yield link
    link.cut()


def test_every_spooled_reading_arrives_once_with_the_right_time(
    start, tmp_path, server, link, certificate
):
    machine, station, chance = Machine(start, tmp_path), Station(free_port()), random.Random(1)
    code = server.post("gateways", name="mast")["code"]
    file = f"""[uplink]
        server = 'https://127.0.0.1:{link.port}'
        ca_file = '{certificate}'
        enrolment_code = '{code}'
        [mqtt]
        listen = '127.0.0.1:{station.port}'
        allow_anonymous = true"""

    def caught_up():
        so_far = set(station.ledger)
        eventually("the backlog", lambda: so_far <= set(server.values("north", "co")))

    # The first boot never has a link. Its clock is set by hand, and then the power fails.
    machine.boot()
    gateway = machine.gateway(file)
    station.start()
    station.send_some()
    machine.set_clock(0)
    station.send_some()
    gateway.kill()

    # The second boot's clock stays in 1970 while the link comes and goes.
    machine.boot(uptime=0)
    gateway = machine.gateway(file)
    for clock in [None, 10 * YEAR, -3600, 0, 60 - time.time()]:
        station.send_some()
        link.connect()
        time.sleep(chance.uniform(0, 0.5))
        gateway.kill()
        gateway = machine.gateway(file)
        caught_up()
        if clock is not None:
            machine.set_clock(clock)
        station.send_some()
        link.cut()
        station.send_some()
        gateway.kill()
        gateway = machine.gateway(file)

    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        (machine.disk / "filler").write_bytes(bytes(4 << 20))
    gateway.says("cannot write, so sources are waiting")
    # It starts, saves a change of the clock and drains, all on a full disk.
    gateway.kill()
    machine.set_clock(YEAR)
    gateway = machine.gateway(file)
    gateway.says("cannot write, so sources are waiting")
    link.connect()
    caught_up()
    station.send_some()
    (machine.disk / "filler").unlink()
    station.send_some()
    station.stop = True
    station.join()
    caught_up()

    stored = server.series("readings", station="north", quantity="co")
    assert len(set(stored["value"])) == len(stored["value"])
    times = dict(zip(stored["value"], stored["time"], strict=True))
    for number, (left, acknowledged) in station.ledger.items():
        assert left - 2 < times[number] / 1000 < acknowledged + 2, number
    assert (stored["flag"][0], stored["flag"][60]) == ("time_estimated", "ok")
    assert server.get("refusals")["refusals"] == []
    assert server.get("gateways/mast")["readings_lost"] == 0


def test_what_a_sensor_says_while_it_warms_up_does_not_count(start, tmp_path, server, port_pair):
    machine = Machine(start, tmp_path)
    (tmp_path / "sensor.toml").write_text(
        "protocol = 'text'\nwarmup = '180s'\nchannel = [{ quantity = 'lel', pattern = '(.+)' }]"
    )
    machine.boot(uptime=170)
    machine.gateway(f"""[uplink]
        server = '{server.url}'
        [[serial]]
        port = '{port_pair[1]}'
        device = [{{ station = 'north', profile = 'sensor.toml' }}]""")
    with serial.Serial(str(port_pair[0])) as line:
        eventually("a reading", lambda: line.write(b"60\n") and server.values("north", "lel"))
        assert server.series("latest")["flag"] == ["warmup"]
        eventually(
            "its end", lambda: line.write(b"0\n") and server.series("latest")["flag"] != ["warmup"]
        )
    assert server.series("aggregates", step="1y", stats="max")["max"] == [0]
