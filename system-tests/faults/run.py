"""Hurts a cluster under load, and checks that it keeps its promises. `scripts/faults` runs it."""

import argparse
import itertools
import random
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psycopg2
import sites
from chores import Chores
from faults import Faults
from history import History
from ledger import Ledger
from testbed import Testbed

VERBS = ("kill", "pause", "isolate", "cut", "cancel", "lose", "wipe")
FAULTS = [name for name in vars(Faults) if name.startswith(VERBS)]
CHORES = ["drain_node", "kill_balancer", "rolling_restart"]


class Trials(Faults, Chores):
    pass


def check_links_are_encrypted(bed):
    primary = bed.primary("a")
    links = (
        "SELECT DISTINCT usename, ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) ORDER BY 1"
    )
    assert primary.sql(links) == [(user, True) for user in ["airshed", "postgres", "replicator"]]
    host, port = primary.patroni()["postgresql"]["listen"].split(":")
    try:
        psycopg2.connect(host=host, port=port, user="airshed", sslmode="disable")
    except psycopg2.OperationalError as refusal:
        assert "no encryption" in str(refusal)
    else:
        raise AssertionError("PostgreSQL took a connection without TLS")


def check_memory_is_flat(memory):
    for part, samples in memory.items():
        third = len(samples) // 3
        first, middle, last = (statistics.median(samples[at * third :][:third]) for at in range(3))
        print(f"{part} had {first:.0f}, {middle:.0f} and {last:.0f} MB in each third of the run.")
        assert last < 1.2 * middle


def parse_arguments():
    parser = argparse.ArgumentParser()
    kinds = ", ".join([*FAULTS, *CHORES, "add_shard"])
    parser.add_argument("kinds", nargs="*", help=f"of {kinds}; each fault by default")
    parser.add_argument("--reference", action="store_true", help="on the example's eight hosts")
    parser.add_argument("--soak", type=float, metavar="MINUTES", help="at random, for so long")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--failover-after", type=int, default=5, metavar="SECONDS")
    return parser.parse_args()


def try_all(bed, history, arguments):
    chance, kinds = random.Random(arguments.seed), arguments.kinds or FAULTS
    if arguments.soak:
        # Two nodes live through it all, so that their memory means something.
        bed.spared = [bed.nodes["ingest-1"], bed.nodes["web-1"]]
        end, choices = time.monotonic() + 60 * arguments.soak, arguments.kinds or FAULTS + CHORES
        endless = (chance.choice(choices) for _ in itertools.count())
        kinds = itertools.takewhile(lambda _: time.monotonic() < end, endless)
    ledger, memory = Ledger(bed.urls.values(), arguments.seed), {part: [] for part in bed.spared}
    trials = Trials(bed, ledger, chance)
    for number, kind in enumerate(itertools.chain(kinds, [None])):
        bed.wait_until_whole()
        trials.writes_go_on(after=chance.random())
        for part, samples in memory.items():
            samples.append(part.megabytes())
        if kind:
            print(f"{time.strftime('%T')} {number + 1} {kind}", flush=True)
            getattr(trials, kind)()
            bed.heal()
    ledger.settle()
    history.check(bed)
    readings = sum(ledger.acknowledged.values())
    print(f"{number} trials: all {readings} acknowledged numbers are there once.")
    print(f"{ledger.reads} reads and {ledger.events} events, with {ledger.resets} resets.")
    for name, seconds in trials.figures.items():
        middle, most = statistics.median(seconds), max(seconds)
        print(f"Seconds {name}: median {middle:.2f}, most {most:.2f} of {len(seconds)}.")
    check_memory_is_flat(memory)


def main():
    arguments, folder = parse_arguments(), tempfile.TemporaryDirectory(prefix="airshed-faults-")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    site = sites.REFERENCE if arguments.reference else sites.spread()
    bed = Testbed(Path(folder.name), f"failover_after = {arguments.failover_after}\n{site}")
    try:
        history = History(bed.folder / "single")
        bed.wait_until_whole()
        check_links_are_encrypted(bed)
        history.move_into(bed)
        try_all(bed, history, arguments)
    except BaseException:
        print(bed.end_of_logs(), file=sys.stderr)
        raise
    finally:
        bed.stop()


main()
