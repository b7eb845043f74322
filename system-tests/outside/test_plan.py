"""`cluster plan`, and clusters that are started from its output."""

import json
import subprocess
import tomllib

import pytest
from harness import AIRSHED, ROOT, run

REFERENCE = (ROOT / "deploy/cluster.toml").read_text()


@pytest.fixture
def plan(tmp_path):
    def plan(text, out="plan", **options):
        (tmp_path / "cluster.toml").write_text(text)
        command = [AIRSHED, "cluster", "plan", tmp_path / "cluster.toml", "--out", tmp_path / out]
        done = run(*command, **options)
        return done.stdout + done.stderr

    return plan


def node_file(folder, host="web-1"):
    return tomllib.loads((folder / f"hosts/{host}/config/node/node.toml").read_text())


def test_primaries_are_near_the_writers_and_replicas_on_other_racks(plan, tmp_path):
    assert "survives the loss of any one rack" in plan(REFERENCE)
    shards = node_file(tmp_path / "plan")["shard"]
    assert [sorted(shard["racks"]) for shard in shards] == [["rack-1", "rack-2", "rack-3"]] * 2
    members = {file: json.loads(file.read_text()) for file in tmp_path.glob("**/patroni.yml")}
    founders = sorted(own["name"] for own in members.values() if "bootstrap" in own)
    racks = [node_file(tmp_path / "plan", host)["node"]["rack"] for host in founders]
    assert racks == ["rack-1", "rack-2"] and all(host.startswith("ingest") for host in founders)


def test_a_layout_that_cannot_lose_a_rack_is_told_so(plan):
    said = plan(REFERENCE.replace("rack-3", "rack-2"))
    assert "cannot survive the loss of a rack" in said and "no majority" in said
    assert "fewer than two members" in said
    masters_together = REFERENCE.replace(
        '"10.0.0.12"\nrack = "rack-2"', '"10.0.0.12"\nrack = "rack-1"'
    )
    assert "losing rack-1 leaves no master" in plan(masters_together, out="other")


def test_secrets_are_fresh_and_private_and_a_later_plan_keeps_them(plan, tmp_path):
    plan(REFERENCE)
    plan(REFERENCE, out="other")
    first = node_file(tmp_path / "plan")
    assert first["cluster"]["secret"] != node_file(tmp_path / "other")["cluster"]["secret"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in (tmp_path / "plan").glob("**/*"))
    assert "Nothing has changed" in plan(REFERENCE)
    said = plan(REFERENCE.replace("ingest-1", "ingest-9").replace("10.0.0.21", "10.0.0.29"))
    assert "ingest-1: disable airshed-shard-a" in said and "enable airshed-node" in said
    later = node_file(tmp_path / "plan")
    assert (later["cluster"], later["shard"][1]) == (first["cluster"], first["shard"][1])
    assert later["shard"][0]["members"][1:] == first["shard"][0]["members"][1:]
    # Only the first plan's primary may create the shard.
    assert sum("bootstrap" in own.read_text() for own in tmp_path.glob("plan/**/patroni.yml")) == 1


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("10.0.0.25", "10.0.1.25", "is not in the `network`"),
        ("10.0.0.25", "10.0.0.24", "one name or one address"),
        ('"rack-3"\nroles = ["web"]', '"Rack-3"\nroles = ["web"]', "spell their rack in two ways"),
        ('["master"]', '["web"]', "no host has the role master"),
        ('["a", "b"]', '["b", "a"]', "must stay first"),
        ("ingest-", "other-", "one host at a time"),
    ],
)
def test_a_mistake_is_named(plan, old, new, cause):
    plan(REFERENCE)
    assert cause in plan(REFERENCE.replace(old, new), check=False)


def test_systemd_accepts_the_units(plan, tmp_path):
    plan(f"{REFERENCE}\n[programs]\nairshed = '{AIRSHED}'\npatroni = '/bin/true'")
    units = {unit.name: unit for unit in tmp_path.glob("plan/hosts/*/units/*")}
    checked = run("systemd-analyze", "verify", *units.values())
    assert len(units) == 4 and "airshed-" not in checked.stderr


@pytest.mark.parametrize(
    "trials",
    [
        [],
        ["--reference", "lose_rack", "add_shard", "kill_balancer", "drain_node", "rolling_restart"],
    ],
)
def test_faults_and_chores_lose_and_double_nothing(trials):
    if run("unshare", "--map-root-user", "--net", "--mount", "true", check=False).returncode:
        pytest.skip("not run: this system does not let a test make its own namespaces")
    done = subprocess.run([ROOT / "scripts/faults", *trials], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
