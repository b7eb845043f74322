"""`cluster local`, on real ZooKeeper, Patroni and PostgreSQL."""

import os
import signal
import subprocess
import tomllib
import zlib
from pathlib import Path

import psycopg2
import pytest
from harness import (
    AIRSHED,
    ENVIRONMENT,
    GATEWAY,
    ROOT,
    TOKEN,
    Api,
    Process,
    eventually,
    free_port,
    one_alarm_comes_of_a_crash,
    publish,
    run,
)
from kazoo.client import KazooClient
from kazoo.exceptions import NoAuthError
from playwright.sync_api import expect


def processes_in(folder):
    links = (run("readlink", link, check=False).stdout for link in Path("/proc").glob("[0-9]*/cwd"))
    return [link for link in links if link.startswith(str(folder))]


class Cluster(Api):
    def __init__(self, folder):
        super().__init__(f"http://127.0.0.1:{free_port()}")
        self.data = folder / "data"
        options = ["--data", self.data, "--http", self.url.removeprefix("http://")]
        command = [AIRSHED, "cluster", "local", *options, "--restart-after", 6]
        self.process = Process(command, folder / "local.log")

    def nodes(self):
        return {node["id"]: node for node in self.get("cluster")["nodes"]}

    def whole(self):
        def is_whole():
            slots = sorted(node["slots"] for node in self.nodes().values())
            return slots == [0, 0, 0, 21, 21, 22] and not self.get("cluster")["problem"]

        eventually("a whole cluster", is_whole)
        return self.nodes()

    def node_file(self):
        return (self.data / "web-1/node.toml").read_text()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    try:
        cluster.process.says("The cluster is ready", seconds=240)
        yield cluster
    finally:
        cluster.process.stop()
    assert cluster.process.popen.returncode == 0
    assert processes_in(cluster.data) == []


def test_the_api_tests_pass_on_a_cluster(cluster):
    suites = ["writing::", "reading::", "aggregates::", "field::", "management::", "routes::"]
    suites += ["files::", "calibration::", "installs::", "limits::", "people::", "meaning::"]
    suites += ["alarms::", "notices::", "phone::", "jobs::", "reports::", "studies::"]
    suites += ["upkeep::retention"]
    command = ["cargo", "test", "--locked", "--test", "system", "--", *suites]
    environment = {**os.environ, "AIRSHED_TEST_CLUSTER": str(cluster.data)}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and " 0 passed" not in done.stdout, done.stdout + done.stderr


def test_status_shows_every_part(cluster):
    cluster.whole()
    shown = run(AIRSHED, "cluster", "status", "--server", cluster.url).stdout
    assert "Master: master-" in shown
    assert [shown.count(word) for word in [" ingest ", "primary", "standby", "32 of 32"]] == [
        3,
        2,
        4,
        2,
    ]


def test_zookeeper_and_the_nodes_turn_strangers_away(cluster):
    zookeeper = KazooClient(tomllib.loads(cluster.node_file())["cluster"]["zookeeper"][0])
    zookeeper.start()
    for attempt in [
        lambda: zookeeper.get("/airshed-airshed/assignment"),
        lambda: zookeeper.delete("/airshed-airshed/nodes/ingest-1"),
        lambda: zookeeper.create("/airshed-airshed/election/intruder-", sequence=True),
    ]:
        with pytest.raises(NoAuthError):
            attempt()
    zookeeper.stop()
    assert cluster.session.post(f"{cluster.url}/internal/latest").status_code == 401


def test_every_node_sees_a_change_at_once(cluster):
    apis = [Api(node["url"]) for node in cluster.whole().values()]
    for number, (one, other) in enumerate(zip(apis, apis[1:], strict=False)):
        changes = {"site": {"name": f"Works {number}"}}
        assert one.session.patch(f"{one.url}/api/v1/settings", json=changes).ok
        assert other.get("settings")["site"]["name"] == f"Works {number}"
        token = one.post("tokens", name=f"new {number}", role="gateway")["token"]
        other.session.headers["Authorization"] = f"Bearer {token}"
        assert other.write(f"air,station=new{number} h2s=1").status_code == 204
        assert one.get(f"stations/new{number}") and one.values(f"new{number}", "h2s") == [1]
        other.session.headers["Authorization"] = f"Bearer {TOKEN}"


def test_an_owner_killed_between_storing_and_evaluating_gives_one_alarm(cluster):
    settings = tomllib.loads(cluster.node_file())
    hosts, ports = zip(*(own.split(":") for own in settings["shard"][0]["members"]), strict=True)
    login = {name: settings["postgres"][name] for name in ["user", "password"]}
    login |= {"dbname": "airshed", "host": ",".join(hosts), "port": ",".join(ports)}

    def owner():
        nodes, slots = cluster.whole(), cluster.get("cluster")["slots"]
        return nodes[slots[zlib.crc32(b"pond") % 64]["owner"]]["pid"]

    def crash_after(write):
        pid, catalog = owner(), psycopg2.connect(**login, target_session_attrs="primary")
        cursor = catalog.cursor()
        cursor.execute("LOCK TABLE airshed_catalog.alarms IN EXCLUSIVE MODE")
        write()
        os.kill(pid, signal.SIGKILL)
        cursor.execute("SELECT count(*) FROM airshed_catalog.alarms WHERE station = 'pond'")
        assert cursor.fetchone() == (0,)
        catalog.close()

    one_alarm_comes_of_a_crash(cluster, crash_after, lambda: os.kill(owner(), signal.SIGKILL))


def test_a_job_outlives_a_worker_and_the_master(cluster):
    stations = [f"job{number}" for number in range(200)]
    lines = (
        f"air,station={own} so2={at} {1767225600 + at}" for own in stations for at in range(300)
    )
    nodes = cluster.whole()
    assert cluster.write("\n".join(lines)).status_code == 204
    cluster.put("scheduler", seats_per_node=1)
    job = cluster.post("jobs/exports?quantity=so2")
    eventually("a start", lambda: cluster.get(f"jobs/{job['id']}")["progress"] > 0)
    for node in ["ingest-1", cluster.get("cluster")["master"]]:
        os.kill(nodes[node]["pid"], signal.SIGKILL)
    assert cluster.get(f"jobs/{job['id']}")["ended"] is None
    cluster.finished(job, seconds=180)
    cluster.whole()
    routes = [f"jobs/{job['id']}/result", "export?quantity=so2"]
    ours, direct = (
        sorted(cluster.session.get(f"{cluster.url}/api/v1/{own}").text.splitlines())
        for own in routes
    )
    assert len(ours) == 60_001 and ours == direct


def test_a_sign_in_and_an_open_page_outlive_a_node(cluster, browser):
    nodes = cluster.whole()
    browser.goto(cluster.process.says("/setup?code=").split()[-1])
    browser.get_by_label("Name").fill("officer")
    browser.get_by_label("Password").fill("a long password")
    browser.get_by_role("button", name="Create and sign in").click()
    expect(browser.get_by_role("heading", name="Overview")).to_be_visible()
    other = Api(nodes["master-1"]["url"])
    other.write("air,station=north nh3=1")
    os.kill(nodes["web-1"]["pid"], signal.SIGKILL)
    browser.goto(f"{other.url}/station?id=north")
    for name in ["ingest-1", "ingest-2"]:
        os.kill(nodes[name]["pid"], signal.SIGKILL)
    eventually("a write", lambda: other.write("air,station=north nh3=42").status_code == 204)
    expect(browser.locator(".value[data-quantity=nh3]")).to_contain_text("42 ppm")
    old = {node["pid"] for node in nodes.values()}
    new = lambda: {node["pid"] for node in other.get("cluster")["nodes"]} - old  # noqa: E731
    eventually("their return", lambda: len(new()) == 3)


def test_a_gateway_learns_the_nodes_and_does_without_the_one_it_was_given(cluster, start, tmp_path):
    nodes, port, file = cluster.whole(), free_port(), tmp_path / "gateway.toml"
    file.write_text(f"""spool = 'spool'
        uplink = {{ server = '{cluster.url}' }}
        mqtt = {{ listen = '127.0.0.1:{port}', allow_anonymous = true }}""")
    start(*GATEWAY, "--config", file).says("in touch with the server")
    os.kill(nodes["web-1"]["pid"], signal.SIGSTOP)
    try:
        other = Api(nodes["master-1"]["url"])
        for n in range(6):
            publish(port, [f'{{"nh3": {100 + n}}}'])
            eventually("the reading", lambda n=n: 100 + n in other.values("north", "nh3"))
    finally:
        os.kill(nodes["web-1"]["pid"], signal.SIGCONT)


def test_a_query_that_cannot_reach_a_shard_says_so(cluster, start, tmp_path):
    """Nothing answers at the addresses of its second shard."""
    text, port = cluster.node_file(), free_port()
    settings = tomllib.loads(text)
    for member in settings["shard"][1]["members"]:
        text = text.replace(member, f"127.0.0.1:{free_port()}")
    text = text.replace('name = "airshed"', 'name = "half"').replace(
        '["web"]', '["master", "ingest"]'
    )
    (tmp_path / "node.toml").write_text(text.replace(settings["node"]["http"], f"127.0.0.1:{port}"))
    start(AIRSHED, "cluster", "node", "--config", tmp_path / "node.toml").says("serving 32 slots")
    half = Api(f"http://127.0.0.1:{port}")
    statuses = {f"s{n}": half.write(f"air,station=s{n} h2s=1").status_code for n in range(8)}
    assert set(statuses.values()) == {204, 503}
    assert (
        half.write("".join(f"air,station={name} h2s=2\n" for name in statuses)).status_code == 503
    )
    reply = half.session.get(f"{half.url}/api/v1/latest")
    assert reply.status_code == 503 and "32 of the 64 slots" in reply.json()["message"]
    assert "shard b" in reply.json()["message"]
    assert all(
        half.values(name, "h2s") == [1] for name, status in statuses.items() if status == 204
    )


def test_an_unreplicated_shard_is_refused_unless_it_is_allowed(cluster, start, tmp_path):
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
    as_user = ["unshare", "--map-user=1", "--map-group=1"] if os.geteuid() == 0 else []
    data, postgres, http = tmp_path / "postgres", free_port(), free_port()
    run(*as_user, programs / "initdb", "--no-sync", "-A", "trust", "-U", "airshed", data)
    database = start(
        *as_user, programs / "postgres", "-D", data, "-p", postgres, "-k", "", "-h", "127.0.0.1"
    )
    zookeeper = tomllib.loads(cluster.node_file())["cluster"]["zookeeper"]

    def node(allowed):
        (tmp_path / "node.toml").write_text(f"""
            node = {{ id = 'lone', roles = ['master', 'ingest'], http = '127.0.0.1:{http}' }}
            cluster = {{ name = 'lone', secret = '{TOKEN}', zookeeper = {zookeeper} }}
            shard = [{{ name = 'only', members = ['127.0.0.1:{postgres}'] }}]
            [postgres]
            user = 'airshed'
            password = ''
            database = 'postgres'
            allow_unreplicated = {allowed}""")
        return start(AIRSHED, "cluster", "node", "--config", tmp_path / "node.toml")

    refusing = node("false")
    refusing.says("has no synchronous standby")
    refusing.stop()
    allowed = node("true")
    allowed.says("serving 64 slots")
    assert Api(f"http://127.0.0.1:{http}").write("air,station=a h2s=1").status_code == 204
    allowed.stop()
    database.stop()


def test_what_is_missing_is_named(tmp_path):
    command = [AIRSHED, "cluster", "local", "--data", tmp_path / "data"]
    done = subprocess.run(command, env={**ENVIRONMENT, "PATH": ""}, capture_output=True, text=True)
    assert done.returncode == 1 and "pip install 'patroni" in done.stderr and "Java" in done.stderr
