"""A cluster started from the output of `cluster plan`, with each host in a network namespace of its
own, and the means to hurt it.

It must run as root of its own user, network and mount namespaces, so that it touches no other.
"""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import threading
import time
import tomllib
import zlib
from pathlib import Path

import psycopg2
import requests
from harness import AIRSHED, ENVIRONMENT, Api, eventually, run


def ip(commands, host=None):
    run("ip", *(["-netns", host] if host else []), "-batch", "-", input="\n".join(commands))


class Part:
    """Does what systemd would with a unit. All parts run as one user."""

    def __init__(self, host, unit):
        self.host, self.kind = host, unit.stem.removeprefix("airshed-")
        self.popen, self.is_held, self.lock = None, False, threading.Lock()
        self.lines = [line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line]
        self.config = Path(self.setting("WorkingDirectory")[0])
        self.data = Path(str([*self.setting("ReadWritePaths"), self.config][0]).lstrip("-"))

    def __repr__(self):
        return f"{self.host}/{self.kind}"

    def setting(self, name):
        return [value for key, value in self.lines if key == name]

    def keep_running(self):
        with self.lock:
            if self.is_held or (self.popen and self.popen.poll() is None):
                return
            self.data.mkdir(parents=True, exist_ok=True)
            for before in self.setting("ExecStartPre"):
                if not before.startswith("+"):
                    run(*before.split())
            command = ["nsenter", f"--net=/run/netns/{self.host}"]
            command += ["unshare", "--map-user=1", "--map-group=1"]
            command += ["setpriv", "--pdeathsig", "TERM", *self.setting("ExecStart")[0].split()]
            with (self.config / "log").open("a") as log:
                own = dict(line.split("=") for line in self.setting("Environment"))
                options = {"env": ENVIRONMENT | own, "stdout": log, "stderr": log}
                self.popen = subprocess.Popen(command, cwd=self.config, umask=0o077, **options)

    def log(self):
        return (self.config / "log").read_text()

    def pids(self):
        """Its own process, and PostgreSQL's, which all work in the part's folders."""
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                folder = (process / "cwd").readlink()
                if folder.is_relative_to(self.config) or folder.is_relative_to(self.data):
                    found.append(int(process.name))
        return found

    def signal(self, number):
        for pid in self.pids():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def hold(self):
        with self.lock:
            self.is_held = True

    def stop(self):
        self.hold()
        self.popen.terminate()
        self.popen.wait(90)

    def megabytes(self):
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) / 1000

    def patroni(self):
        return json.loads((self.config / "patroni.yml").read_text())

    def connect(self):
        settings = self.patroni()["postgresql"]
        host, port = settings["listen"].split(":")
        password = settings["authentication"]["superuser"]["password"]
        login = {"user": "postgres", "password": password, "dbname": "airshed"}
        return contextlib.closing(
            psycopg2.connect(host=host, port=port, connect_timeout=2, **login)
        )

    def sql(self, statement):
        with self.connect() as connection, connection.cursor() as cursor:
            connection.autocommit = True
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None


class Testbed:
    def __init__(self, folder, site):
        self.folder, self.parts, self.hosts, self.cuts = folder, [], {}, []
        self.spared, self.is_running = [], True
        run("mount", "-t", "tmpfs", "tmpfs", "/run")
        ip(["link set lo up", "link add hub up type bridge", "address add 10.0.0.1/24 dev hub"])
        self.install(site)
        threading.Thread(target=self.supervise, daemon=True).start()

    def install(self, site):
        """Plans, copies each host's files, and starts the parts that are new."""
        self.site, file, plan = site, self.folder / "cluster.toml", self.folder / "plan"
        postgres = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
        file.write_text(f"""{site}
            [folders]
            config = '{self.folder}/{{host}}/etc'
            data = '{self.folder}/{{host}}/var'
            [programs]
            airshed = '{Path(AIRSHED).resolve()}'
            patroni = '{shutil.which("patroni")}'
            postgres = '{postgres}'""")
        run(AIRSHED, "cluster", "plan", file, "--out", plan)
        Api.authority = str(plan / "ca.pem")
        for host in tomllib.loads(site)["host"]:
            name, own = host["name"], plan / "hosts" / host["name"]
            if self.hosts.setdefault(name, host) is host:
                cable = f"link add {name} up master hub type veth peer name eth0 netns {name}"
                ip([f"netns add {name}", cable])
                address = f"address add {host['address']}/24 dev eth0"
                ip(["link set lo up", address, "link set eth0 up"], name)
            shutil.copytree(own / "config", self.folder / name / "etc", dirs_exist_ok=True)
            planned = [Part(name, unit) for unit in own.glob("units/*")]
            self.parts += [part for part in planned if repr(part) not in map(repr, self.parts)]
        self.nodes = {part.host: part for part in self.of_kind("node")}
        self.urls = {name: f"https://{self.hosts[name]['address']}:8443" for name in self.nodes}
        self.ingest = [self.nodes[n] for n in self.nodes if "ingest" in self.hosts[n]["roles"]]
        self.shards = {
            name: self.of_kind(f"shard-{name}") for name in tomllib.loads(site)["shards"]
        }
        self.zookeepers = self.of_kind("zookeeper")

    def of_kind(self, kind):
        return [part for part in self.parts if part.kind == kind]

    def supervise(self):
        while True:
            for part in self.parts if self.is_running else []:
                part.keep_running()
            time.sleep(0.1)

    def command(self, *words):
        return [AIRSHED, "cluster", *words, "--config", self.nodes["web-1"].config / "node.toml"]

    def operate(self, *words, **options):
        return run(*self.command(*words), **options)

    def status(self, node="web-1"):
        return Api(self.urls[node]).get("cluster")

    def shard_of(self, station):
        return self.status()["slots"][zlib.crc32(station.encode()) % 64]["shard"]

    def roles(self, shard):
        """Each member's role and state, as Patroni sees them."""
        members = {part.host: part for part in self.shards[shard]}
        url = f"https://{self.shards[shard][0].patroni()['restapi']['listen']}/cluster"
        seen = Api("").session.get(url, timeout=3).json()["members"]
        return {(own["role"], own["state"]): members[own["name"]] for own in seen}

    def primary(self, shard):
        return self.roles(shard)["leader", "running"]

    def zookeeper_mode(self, server):
        address = f"TCP:{self.hosts[server.host]['address']}:2181"
        said = run("socat", "-T2", "-", address, input="srvr", check=False)
        return said.stdout.partition("Mode: ")[2].partition("\n")[0]

    def zookeeper_leader(self):
        return next(server for server in self.zookeepers if self.zookeeper_mode(server) == "leader")

    def lack(self):
        """Nothing, if every part is back and each shard could fail over again."""
        whole = {("leader", "running"), ("sync_standby", "streaming"), ("replica", "streaming")}
        try:
            for node in self.nodes:
                status = self.status(node)
                owners = [own for own in status["nodes"] if own["slots"] > 0]
                if status["problem"] or status["warnings"] or status["is_forced"]:
                    return node, status["problem"], status["warnings"], status["is_forced"]
                if (len(status["nodes"]), len(owners)) != (len(self.nodes), len(self.ingest)):
                    return status["nodes"]
            for shard in self.shards:
                if set(self.roles(shard)) != whole:
                    return self.roles(shard)
        except (requests.RequestException, KeyError, ValueError) as error:
            return error
        modes = sorted(map(self.zookeeper_mode, self.zookeepers))
        return None if modes == ["follower", "follower", "leader"] else modes

    def wait_until_whole(self):
        try:
            eventually("a whole cluster", lambda: not self.lack() or time.sleep(0.5), seconds=240)
        except AssertionError as error:
            raise AssertionError(f"the cluster is not whole: {self.lack()}") from error

    def kill(self, *parts):
        """They stay down until `heal`."""
        parts = [part for part in parts if part not in self.spared]
        for part in parts:
            part.hold()
        while any(part.pids() for part in parts):
            for part in parts:
                part.signal(signal.SIGKILL)

    def cut(self, side, other_side):
        """Packets between the hosts of the two sides vanish. Clients still reach everyone."""
        for near, far in [(side, other_side), (other_side, side)]:
            for host in {part.host for part in near}:
                addresses = {self.hosts[part.host]["address"] for part in far if part.host != host}
                nowhere = "dev eth0 lladdr 02:00:00:00:00:01 nud permanent"
                ip([f"neighbour replace {address} {nowhere}" for address in addresses], host)
                self.cuts.append(host)

    def heal(self, parts=None):
        for host in set(self.cuts):
            ip(["neighbour flush dev eth0 nud permanent"], host)
        self.cuts.clear()
        for part in parts or self.parts:
            part.is_held = False
            part.signal(signal.SIGCONT)

    def end_of_logs(self):
        return "\n".join(
            line for part in self.parts for line in [f"--- {part}", *part.log().splitlines()[-25:]]
        )

    def stop(self):
        self.is_running, self.spared = False, []
        self.kill(*self.parts)
        ip(["link delete hub", *(f"link delete {host}" for host in self.hosts)])
