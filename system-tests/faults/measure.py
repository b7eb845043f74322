"""The cluster's benchmarks: CPU as it grows, the balancer's evenness, and a site's costs.

`scripts/faults measure` runs them. Every link has TLS, as in a real cluster.
"""

import argparse
import contextlib
import itertools
import os
import random
import tempfile
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sites
from harness import Api
from testbed import Testbed

QUANTITIES = ["voc", "nh3", "h2s", "lel", "temperature", "humidity", "wind_speed", "battery"]
START, PERIOD = 1_767_225_600, 10


@contextlib.contextmanager
def cluster(site):
    with tempfile.TemporaryDirectory(prefix="airshed-measure-") as folder:
        bed = Testbed(Path(folder), site)
        try:
            bed.wait_until_whole()
            yield bed
        finally:
            bed.stop()


def cpu_seconds(parts):
    """With that of children that have ended."""
    ticks = 0
    for pid in (pid for part in parts for pid in part.pids()):
        with contextlib.suppress(OSError):
            ticks += sum(
                map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15])
            )
    return ticks / os.sysconf("SC_CLK_TCK")


def lines(stations, rounds, first=0):
    """Every station's line for each round. Values wander, as a sensor's do."""
    chance, level, fields = random.Random(1), 50, []
    for _ in range(9973):
        level = max(0, level + chance.randint(-2, 2))
        fields.append(
            ",".join(f"{name}={(level + chance.randint(0, 3)) / 10}" for name in QUANTITIES)
        )
    for turn in range(first, first + rounds):
        for at, station in enumerate(stations):
            own = fields[(turn + 97 * at) % len(fields)]
            yield f"air,station={station} {own} {START + PERIOD * turn}\n"


def batches(all_lines, size):
    while batch := "".join(itertools.islice(all_lines, size)):
        yield batch


def send(bed, bodies, pace=0.0):
    """Through the web node, over four connections. `pace` is the time between two bodies."""
    began = time.monotonic()

    def sender(number):
        api = Api(bed.urls["web-1"])
        for at in range(number, len(bodies), 4):
            time.sleep(max(0, began + at * pace - time.monotonic()))
            while (status := api.write(bodies[at]).status_code) != 204:
                assert status in (429, 503), status

    with ThreadPoolExecutor(4) as senders:
        list(senders.map(sender, range(4)))


def scaling():
    stations, costs = [f"s{n:03}" for n in range(180)], []
    bodies = list(batches(lines(stations, 3 * 8640), 5000))
    readings = len(stations) * 3 * 8640 * len(QUANTITIES)
    for ingest, shards in [(1, "a"), (5, "abcd")]:
        with cluster(sites.spread(ingest, shards)) as bed:
            time.sleep(10)
            groups = {
                "nodes": bed.nodes.values(),
                "shards": sum(bed.shards.values(), []),
                "ZooKeeper": bed.zookeepers,
            }
            before, began = (
                {name: cpu_seconds(parts) for name, parts in groups.items()},
                time.monotonic(),
            )
            send(bed, bodies)
            rate = readings / (time.monotonic() - began) / 1e6
            # Time for the last seals.
            time.sleep(2)
            each = {
                name: (cpu_seconds(parts) - before[name]) / readings * 1e9
                for name, parts in groups.items()
            }
            costs.append(sum(each.values()))
            commits = len({(slot["owner"], slot["shard"]) for slot in bed.status()["slots"]})
            print(f"A write takes {commits} commits.")
            shares = ", ".join(f"{name} {cost:.0f}" for name, cost in each.items())
            print(f"{ingest} and {len(shards)}: {costs[-1]:.0f} ns each ({shares}), {rate:.1f} M/s")
    print(f"Ratio: {costs[1] / costs[0]:.2f}")


def balance():
    """The busy stations all fall on one node. The figures are from what was sent."""
    with cluster(sites.REFERENCE) as bed:
        slot = lambda station: zlib.crc32(station.encode()) % 64  # noqa: E731
        owners = lambda: [own["owner"] for own in bed.status()["slots"]]  # noqa: E731
        names, first = [f"s{n}" for n in range(12_000)], owners()
        stations = names[:1800] + [name for name in names[1800:] if first[slot(name)] == "ingest-1"]

        def ratio():
            now = owners()
            shares = [sum(now[slot(name)] == node.host for name in stations) for node in bed.ingest]
            return max(shares) * len(shares) / len(stations)

        before = ratio()
        send(bed, list(batches(lines(stations, 30), len(stations))), pace=1)
        print(bed.operate("balance").stdout)
        print(f"The busiest node had {before:.2f} times the mean, and now has {ratio():.2f}.")


def sizing():
    """In real time: each gateway has 180 stations, and sends once every 10 s."""
    for count in [180, 18_000]:
        with cluster(sites.REFERENCE) as bed:
            stations, members = [f"s{n}" for n in range(count)], sum(bed.shards.values(), [])
            send(bed, list(batches(lines(stations, 1), 5000)))
            written = "SELECT pg_current_wal_lsn() - '0/0'"
            wal = lambda: sum(int(bed.primary(own).sql(written)[0][0]) for own in bed.shards)  # noqa: B023, E731
            groups = [bed.nodes.values(), members, bed.zookeepers]
            bodies = list(batches(lines(stations, 12, first=1), 180))
            logged, before, began = (
                wal(),
                [cpu_seconds(parts) for parts in groups],
                time.monotonic(),
            )
            send(bed, bodies, pace=PERIOD * 180 / count)
            seconds = time.monotonic() - began
            cores = [
                (cpu_seconds(parts) - old) / seconds
                for parts, old in zip(groups, before, strict=True)
            ]
            print(
                f"{count} stations: cores of nodes, shards and ZooKeeper",
                *(f"{own:.3f}" for own in cores),
            )
            print(f"  {(wal() - logged) / seconds / 1000:.1f} kB of WAL a second;", end=" ")
            largest = max(node.megabytes() for node in bed.nodes.values())
            print(f"the largest node has {largest:.0f} MB")


benchmarks = {own.__name__: own for own in [scaling, balance, sizing]}
parser = argparse.ArgumentParser()
parser.add_argument("names", nargs="*", help=f"of {', '.join(benchmarks)}; all by default")
for name in parser.parse_args().names or benchmarks:
    print(f"== {name}", flush=True)
    benchmarks[name]()
