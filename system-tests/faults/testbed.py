"""A local cluster with each part in a network namespace of its own, and the means to hurt it.

It must run as root of its own user, network and mount namespaces, so that it touches no other.
"""

import contextlib
import json
import os
import signal
import subprocess
import time
import tomllib
import zlib
from pathlib import Path

import psycopg2
import requests
from harness import AIRSHED, Api, Process, eventually, run

ZOOKEEPERS = [f"zookeeper-{n}" for n in (1, 2, 3)]
SHARDS = {shard: [f"shard-{shard}-{n}" for n in (1, 2, 3)] for shard in "ab"}
INGEST = [f"ingest-{n}" for n in (1, 2, 3)]
NODES = ["master-1", "master-2", *INGEST, "web-1"]
PARTS = [*ZOOKEEPERS, *SHARDS["a"], *SHARDS["b"], *NODES]
ADDRESS = {part: f"10.77.0.{10 + n}" for n, part in enumerate(PARTS)}
# A part stays down for as long as its folder has the file `held`.
WRAPPER = """#!/bin/sh
part=$1; shift
while [ -e held ]; do sleep 0.1; done
exec nsenter --net="/run/netns/$part" "$@"
"""


def shard_of(station):
    return "ab"[zlib.crc32(station.encode()) % 64 % 2]


def ip(commands, part=None):
    run("ip", *(["-netns", part] if part else []), "-batch", "-", input="\n".join(commands))


class Testbed:
    def __init__(self, folder, failover_after):
        self.data, self.cuts = folder / "data", []
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        ip(["link set lo up", "link add hub up type bridge", "address add 10.77.0.1/24 dev hub"])
        for part, address in ADDRESS.items():
            cable = f"link add {part} up master hub type veth peer name eth0 netns {part}"
            ip([f"netns add {part}", cable])
            ip(["link set lo up", f"address add {address}/24 dev eth0", "link set eth0 up"], part)
        (folder / "wrapper").write_text(WRAPPER)
        (folder / "wrapper").chmod(0o700)
        command = [AIRSHED, "cluster", "local", "--data", self.data, "--restart-after", 0]
        command += ["--http", f"{ADDRESS['web-1']}:8080", "--failover-after", failover_after]
        command += ["--network", "10.77.0.0", "--wrapper", folder / "wrapper"]
        self.process = Process(command, folder / "local.log")

    def wait_for_start(self):
        self.process.says("The cluster is ready", seconds=240)
        node = lambda name: tomllib.loads((self.data / name / "node.toml").read_text())  # noqa: E731
        self.urls = {name: node(name)["node"]["url"] for name in NODES}

    def patroni(self, member):
        return json.loads((self.data / member / "patroni.yml").read_text())

    def status(self, node="web-1"):
        return Api(self.urls[node]).get("cluster")

    def members(self, shard, asked):
        """As Patroni sees them."""
        session = requests.Session()
        session.trust_env = False
        url = f"http://{self.patroni(asked)['restapi']['listen']}/cluster"
        return session.get(url, timeout=3).json()["members"]

    def primary(self, shard):
        members = self.members(shard, SHARDS[shard][0])
        return next(member["name"] for member in members if member["role"] == "leader")

    def connect(self, member):
        settings = self.patroni(member)["postgresql"]
        host, port = settings["listen"].split(":")
        password = settings["authentication"]["superuser"]["password"]
        login = {"user": "postgres", "password": password, "dbname": "airshed"}
        connection = psycopg2.connect(host=host, port=port, connect_timeout=2, **login)
        connection.autocommit = True
        return contextlib.closing(connection)

    def sql(self, member, statement):
        with self.connect(member) as connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def zookeeper_mode(self, server):
        port = (self.data / server / "zoo.cfg").read_text().split("clientPort=")[1].split()[0]
        said = run("socat", "-T2", "-", f"TCP:{ADDRESS[server]}:{port}", input="srvr", check=False)
        return said.stdout.partition("Mode: ")[2].partition("\n")[0]

    def zookeeper_leader(self):
        return next(server for server in ZOOKEEPERS if self.zookeeper_mode(server) == "leader")

    def is_whole(self):
        """Every part is back, and each shard could fail over again."""
        try:
            for node in NODES:
                status = self.status(node)
                slots = sorted(node["slots"] for node in status["nodes"])
                if status["problem"] or slots != [0, 0, 0, 21, 21, 22]:
                    return False
            for shard, members in SHARDS.items():
                seen = sorted((m["role"], m["state"]) for m in self.members(shard, members[0]))
                standbys = [("replica", "streaming"), ("sync_standby", "streaming")]
                streaming = "SELECT count(*) FROM pg_stat_replication WHERE state = 'streaming'"
                if seen != [("leader", "running"), *standbys]:
                    return False
                if self.sql(self.primary(shard), streaming) != [(2,)]:
                    return False
        except (requests.RequestException, psycopg2.Error, KeyError, StopIteration):
            return False
        modes = sorted(self.zookeeper_mode(server) for server in ZOOKEEPERS)
        return modes == ["follower", "follower", "leader"]

    def wait_until_whole(self):
        eventually("a whole cluster", lambda: self.is_whole() or time.sleep(0.5), seconds=180)

    def pids(self, part):
        """Its own process, and PostgreSQL's, which all work in the part's folder."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                if (process / "cwd").readlink().is_relative_to(self.data / part):
                    found.append(int(process.name))
        return found

    def signal(self, parts, number):
        for pid in [pid for part in parts for pid in self.pids(part)]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self, *parts):
        """They stay down until `heal`."""
        for part in parts:
            (self.data / part / "held").touch()
        self.signal(parts, signal.SIGKILL)

    def cut(self, side, other_side):
        """Packets between the two sides vanish, both ways. Clients still reach everyone."""
        for near, far in [(side, other_side), (other_side, side)]:
            for part in near:
                addresses = [ADDRESS[other] for other in far if other != part]
                nowhere = "dev eth0 lladdr 02:00:00:00:00:01 nud permanent"
                ip([f"neighbour replace {address} {nowhere}" for address in addresses], part)
                self.cuts.append(part)

    def heal(self):
        for part in set(self.cuts):
            ip(["neighbour flush dev eth0 nud permanent"], part)
        self.cuts.clear()
        for part in PARTS:
            (self.data / part / "held").unlink(missing_ok=True)
        self.signal(PARTS, signal.SIGCONT)

    def stop(self):
        self.process.popen.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.popen.wait(90)
        return [pid for part in PARTS for pid in self.pids(part)]
