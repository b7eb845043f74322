"""What can befall a cluster. Each returns once the cluster has shown what it must do."""

import shutil
import signal
import time
from collections import defaultdict

import psycopg2
from harness import eventually

SESSION_TIMEOUT = 4


def answers(member, question):
    try:
        return member.sql(question) == [(True,)]
    except psycopg2.Error:
        return False


class Trial:
    def __init__(self, bed, ledger, chance):
        self.bed, self.ledger, self.chance = bed, ledger, chance
        self.figures = defaultdict(list)

    def writes_go_on(self, after=0):
        moment = time.monotonic() + after
        eventually("writes", lambda: self.ledger.have_written_since(moment), seconds=120)

    def any_owner(self):
        return self.chance.choice([part for part in self.bed.ingest if part not in self.bed.spared])

    def any_shard(self):
        return self.chance.choice(list(self.bed.shards))

    def promotion(self, shard, old):
        """When another member has left recovery, and when it can first replicate a commit."""
        others = [member for member in self.bed.shards[shard] if member != old]
        promoted = lambda: [m for m in others if answers(m, "SELECT NOT pg_is_in_recovery()")]  # noqa: E731
        new, at = eventually("a promotion", promoted, seconds=120)[0], time.monotonic()
        followed = "SELECT bool_or(sync_state = 'sync') FROM pg_stat_replication"
        eventually("a standby", lambda: answers(new, followed), seconds=120)
        return at, time.monotonic()


class Faults(Trial):
    def kill_ingest(self):
        self.bed.kill(self.any_owner())
        began = time.monotonic()
        self.writes_go_on(after=SESSION_TIMEOUT - 0.5)
        _, resumed = self.ledger.longest_pause(self.ledger.quick, began)
        self.figures["after a node's timeout"].append(resumed - began - SESSION_TIMEOUT)

    def kill_master(self):
        master = self.bed.status()["master"]
        self.bed.kill(self.bed.nodes[master], self.any_owner())
        self.writes_go_on(after=SESSION_TIMEOUT)
        eventually("a new master", lambda: self.bed.status()["master"] not in (master, None))

    def kill_web(self):
        self.bed.kill(self.bed.nodes["web-1"])
        self.writes_go_on(after=0.5)

    def kill_zookeeper_leader(self):
        self.bed.kill(self.bed.zookeeper_leader())
        self.writes_go_on(after=2)

    def kill_everything(self):
        self.bed.kill(*self.bed.parts)

    def kill_primary(self):
        shard = self.any_shard()
        own = [station for station in self.ledger.quick if self.bed.shard_of(station) == shard]
        primary, began = self.bed.primary(shard), time.monotonic()
        self.bed.kill(primary)
        promoted, followed = self.promotion(shard, primary)
        self.writes_go_on()
        if own and (others := set(self.ledger.quick) - set(own)):
            _, resumed = self.ledger.longest_pause(own, began)
            self.figures["after a promotion"].append(resumed - promoted)
            self.figures["after the new primary has a standby"].append(resumed - followed)
            pause, _ = self.ledger.longest_pause(others, began)
            self.figures["between two writes to the other shard"].append(pause)

    def kill_standby(self):
        self.bed.kill(self.bed.roles(self.any_shard())["sync_standby", "streaming"])
        self.writes_go_on(after=1)

    def pause_owner(self):
        self.any_owner().signal(signal.SIGSTOP)
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def isolate_owner(self):
        """It hears of no new owner, yet its clients and its shards still reach it."""
        self.bed.cut([self.any_owner()], [*self.bed.zookeepers, *self.bed.nodes.values()])
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def cut_owner_from_shard(self):
        self.bed.cut([self.any_owner()], self.bed.shards[self.any_shard()])
        self.writes_go_on(after=1)

    def isolate_primary(self):
        """With one owner on its side of the cut."""
        shard = self.any_shard()
        side = [self.bed.primary(shard), self.any_owner()]
        self.bed.cut(side, [part for part in self.bed.parts if part not in side])
        self.promotion(shard, side[0])
        self.writes_go_on()

    def isolate_zookeeper_leader(self):
        self.bed.cut([self.bed.zookeeper_leader()], self.bed.parts)
        self.writes_go_on(after=SESSION_TIMEOUT + 1)

    def cancel_the_wait_for_a_standby(self):
        """Such commits report success and are visible, and the failover then loses them."""
        shard = self.bed.shard_of(self.chance.choice(self.ledger.quick))
        primary, cancelled = self.bed.primary(shard), 0
        self.bed.cut([primary], self.bed.shards[shard])
        cancel = "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        for _ in range(10):
            time.sleep(0.15)
            cancelled += len(primary.sql(cancel))
        assert cancelled > 0
        self.bed.kill(primary)
        self.promotion(shard, primary)
        self.writes_go_on()

    def lose_rack(self):
        """That of the catalog's primary. Its hosts fall silent, as without power."""
        rack = self.bed.hosts[self.bed.primary("a").host]["rack"]
        lost = [part for part in self.bed.parts if self.bed.hosts[part.host]["rack"] == rack]
        began = time.monotonic()
        self.bed.cut(lost, [part for part in self.bed.parts if part not in lost])
        self.bed.kill(*lost)
        self.writes_go_on(after=SESSION_TIMEOUT + 1)
        self.figures["of pause after the loss of a rack"].append(
            self.ledger.longest_pause(self.ledger.quick, began)[0]
        )

    def wipe_zookeeper(self):
        """The member that comes up first lacks the newest readings."""
        shard = self.bed.shard_of(self.chance.choice(self.ledger.quick))
        roles = self.bed.roles(shard)
        stale, members = roles["replica", "streaming"], sum(self.bed.shards.values(), [])
        self.bed.kill(stale)
        self.writes_go_on(after=1)
        self.bed.kill(*members, *self.bed.zookeepers)
        for server in self.bed.zookeepers:
            shutil.rmtree(server.data)
        waits, refusals = (stale.log().count(text) for text in ["waits for the", "must not lead"])
        self.bed.heal([*self.bed.zookeepers, stale])
        eventually("its election", lambda: stale.log().count("waits for the") > waits, seconds=120)
        time.sleep(3)
        assert stale.sql("SELECT pg_is_in_recovery()") == [(True,)]
        # The old primary stays down, so all that is stored must come from the third.
        self.bed.heal([member for member in members if member != roles["leader", "running"]])
        self.writes_go_on()
        assert stale.log().count("must not lead") > refusals

    def lose_zookeeper(self):
        """Writes go on without it. A forced master replaces an owner, and is itself replaced."""
        assert "the election works" in self.bed.operate("promote", "web-1", check=False).stderr
        self.bed.kill(*self.bed.zookeepers)
        self.writes_go_on(after=8)
        owner, deposed = self.any_owner(), self.bed.nodes["master-2"]
        owner.signal(signal.SIGSTOP)
        self.bed.operate("promote", deposed.host)
        self.writes_go_on()
        deposed.signal(signal.SIGSTOP)
        self.bed.operate("promote", "master-1")
        for part in [owner, deposed]:
            part.signal(signal.SIGCONT)
        self.writes_go_on(after=1)
        eventually("one master", lambda: self.bed.status(deposed.host)["master"] == "master-1")
