"""The lists of hosts that a testbed is planned from."""

import json

from harness import ROOT

REFERENCE = (ROOT / "deploy/cluster.toml").read_text()


def spread(ingest=3, shards="ab"):
    """Each part has a host of its own, so that it can be cut off alone."""
    counts = {"web": 1, "master": 2, "ingest": ingest, "zookeeper": 3, "storage": 3 * len(shards)}
    hosts = [(role, n) for role, count in counts.items() for n in range(count)]
    return (
        f"name = 'spread'\nnetwork = '10.0.0.0/24'\nshards = {json.dumps(list(shards))}"
        + "".join(
            f"\n[[host]]\nname = '{role}-{n + 1}'\naddress = '10.0.0.{10 + at}'"
            f"\nrack = 'rack-{n % 3 + 1}'\nroles = ['{role}']"
            for at, (role, n) in enumerate(hosts)
        )
    )
