"""Hurts a cluster under load, and checks that it keeps its promises. `scripts/faults` runs it."""

import argparse
import random
import signal
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import psycopg2
from harness import eventually
from ledger import Ledger
from testbed import INGEST, NODES, PARTS, SHARDS, ZOOKEEPERS, Testbed, shard_of

SESSION_TIMEOUT = 4


class Faults:
    """Each returns once the cluster has shown what it must do without the part."""

    def __init__(self, bed, ledger, chance):
        self.bed, self.ledger, self.chance = bed, ledger, chance
        self.figures = defaultdict(list)

    def writes_go_on(self, after=0):
        moment = time.monotonic() + after
        eventually("writes", lambda: self.ledger.have_written_since(moment), seconds=120)

    def kill_ingest(self):
        began = time.monotonic()
        self.bed.kill(self.chance.choice(INGEST))
        self.writes_go_on(after=SESSION_TIMEOUT - 0.5)
        _, resumed = self.ledger.longest_pause(self.ledger.quick, began)
        self.figures["after a node's timeout"].append(resumed - began - SESSION_TIMEOUT)

    def kill_master(self):
        master = self.bed.status()["master"]
        self.bed.kill(master, self.chance.choice(INGEST))
        self.writes_go_on(after=SESSION_TIMEOUT)
        eventually("a new master", lambda: self.bed.status()["master"] not in (master, None))

    def kill_web(self):
        self.bed.kill("web-1")
        self.writes_go_on(after=0.5)

    def kill_zookeeper_leader(self):
        self.bed.kill(self.bed.zookeeper_leader())
        self.writes_go_on(after=2)

    def kill_everything(self):
        self.bed.kill(*PARTS)

    def promotion(self, shard, old):
        """When another member has left recovery, and when it can first replicate a commit."""

        def answers(member, question):
            try:
                return self.bed.sql(member, question) == [(True,)]
            except psycopg2.Error:
                return False

        others = [member for member in SHARDS[shard] if member != old]
        promoted = lambda: [m for m in others if answers(m, "SELECT NOT pg_is_in_recovery()")]  # noqa: E731
        new, at = eventually("a promotion", promoted, seconds=120)[0], time.monotonic()
        followed = "SELECT bool_or(sync_state = 'sync') FROM pg_stat_replication"
        eventually("a standby", lambda: answers(new, followed), seconds=120)
        return at, time.monotonic()

    def kill_primary(self):
        shard = self.chance.choice("ab")
        primary, began = self.bed.primary(shard), time.monotonic()
        self.bed.kill(primary)
        promoted, followed = self.promotion(shard, primary)
        self.writes_go_on()
        own = [station for station in self.ledger.quick if shard_of(station) == shard]
        _, resumed = self.ledger.longest_pause(own, began)
        pause, _ = self.ledger.longest_pause(set(self.ledger.quick) - set(own), began)
        self.figures["after a promotion"].append(resumed - promoted)
        self.figures["after the new primary has a standby"].append(resumed - followed)
        self.figures["between two writes to the other shard"].append(pause)

    def kill_standby(self):
        shard = self.chance.choice("ab")
        members = self.bed.members(shard, SHARDS[shard][0])
        self.bed.kill(
            next(member["name"] for member in members if member["role"] == "sync_standby")
        )
        self.writes_go_on(after=1)

    def pause_owner(self):
        self.bed.signal([self.chance.choice(INGEST)], signal.SIGSTOP)
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def isolate_owner(self):
        """It hears of no new owner, yet its clients and its shards still reach it."""
        owner = self.chance.choice(INGEST)
        self.bed.cut([owner], [*ZOOKEEPERS, *NODES])
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def cut_owner_from_shard(self):
        self.bed.cut([self.chance.choice(INGEST)], SHARDS[self.chance.choice("ab")])
        self.writes_go_on(after=1)

    def isolate_primary(self):
        """With one owner on its side of the cut."""
        shard = self.chance.choice("ab")
        side = [self.bed.primary(shard), self.chance.choice(INGEST)]
        self.bed.cut(side, [part for part in PARTS if part not in side])
        self.promotion(shard, side[0])
        self.writes_go_on()

    def isolate_zookeeper_leader(self):
        self.bed.cut([self.bed.zookeeper_leader()], PARTS)
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def cancel_the_wait_for_a_standby(self):
        """Such commits report success and are visible, and the failover then loses them."""
        shard = self.chance.choice("ab")
        primary, cancelled = self.bed.primary(shard), 0
        self.bed.cut([primary], SHARDS[shard])
        cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        for _ in range(10):
            time.sleep(0.15)
            cancelled += len(self.bed.sql(primary, cancel))
        assert cancelled > 0
        self.bed.kill(primary)
        self.promotion(shard, primary)
        self.writes_go_on()


KINDS = [
    name for name in vars(Faults) if name.startswith(("kill", "pause", "isolate", "cut", "cancel"))
]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kinds", nargs="*", help=f"of {', '.join(KINDS)}; all by default")
    parser.add_argument("--count", type=int, help="so many at random, in place of one of each")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--failover-after", type=int, default=5, metavar="SECONDS")
    arguments = parser.parse_args()
    chance, kinds = random.Random(arguments.seed), arguments.kinds or KINDS
    plan = chance.choices(kinds, k=arguments.count) if arguments.count else kinds
    folder = tempfile.TemporaryDirectory(prefix="airshed-faults-")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    bed = Testbed(Path(folder.name), arguments.failover_after)
    try:
        bed.wait_for_start()
        ledger = Ledger(bed.urls.values(), arguments.seed)
        faults = Faults(bed, ledger, chance)
        for number, kind in enumerate([*plan, None], 1):
            bed.wait_until_whole()
            faults.writes_go_on(after=chance.random())
            if kind:
                print(f"{time.strftime('%T')} {number} {kind}", flush=True)
                getattr(faults, kind)()
                bed.heal()
        ledger.settle()
    except BaseException:
        for part in PARTS:
            log = (bed.data / part / "log").read_text().splitlines()
            print(f"--- {part}", *log[-25:], sep="\n", file=sys.stderr)
        raise
    finally:
        left = bed.stop()
    assert not left, f"processes were left behind: {left}"
    readings = sum(ledger.acknowledged.values())
    print(f"{len(plan)} faults: all {readings} acknowledged numbers are there once.")
    print(f"{ledger.reads} reads and {ledger.events} events, with {ledger.resets} resets.")
    for name, seconds in faults.figures.items():
        middle, most = statistics.median(seconds), max(seconds)
        print(f"Seconds {name}: median {middle:.2f}, most {most:.2f} of {len(seconds)}.")


main()
