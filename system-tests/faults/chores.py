"""What an operator does to a cluster while it takes readings."""

import subprocess
import time

from faults import Trial
from harness import ENVIRONMENT, eventually


class Chores(Trial):
    def restart(self, parts):
        for part in parts:
            part.stop()
            self.bed.heal([part])
            self.bed.wait_until_whole()

    def rolling_restart(self):
        """In the manual's order."""
        began = time.monotonic()
        self.restart(part for part in self.bed.nodes.values() if part not in self.bed.spared)
        pause, _ = self.ledger.longest_pause(self.ledger.quick, began)
        self.figures["of pause while the nodes restart"].append(pause)
        self.restart(self.bed.zookeepers)
        for shard, members in self.bed.shards.items():
            primary = self.bed.primary(shard)
            self.restart(sorted(members, key=lambda member: member == primary))
        pause, _ = self.ledger.longest_pause(self.ledger.quick, began)
        self.figures["of pause in a whole rolling restart"].append(pause)

    def drain_node(self):
        node = self.any_owner().host
        self.bed.operate("drain", "--node", node)
        assert all(slot["owner"] != node for slot in self.bed.status()["slots"])
        self.writes_go_on()
        self.bed.operate("drain", "--node", node, "--undo")

    def balancer_at(self, step, *words):
        """Returns it once it has begun that step."""
        options = {"env": ENVIRONMENT, "stdout": subprocess.PIPE, "text": True}
        balancer = subprocess.Popen(self.bed.command(*words), **options)
        assert any(step in line for line in balancer.stdout), f"it ended before {step}"
        return balancer

    def kill_balancer(self):
        """At each step of a move. Every slot must be served again with no balancer."""
        drain, began = ["drain", "--shard", "b"], time.monotonic()
        for step, delay in [("copying", 0.02), ("switching", 0.04), ("deleting", 0)]:
            balancer = self.balancer_at(step, *drain)
            time.sleep(self.chance.uniform(0, delay))
            balancer.kill()
            eventually("every slot", lambda: not self.bed.status()["problem"])
        self.kill_balancer_between_shards(drain)
        assert "has no slots" in self.bed.operate(*drain).stdout
        left = (
            "SELECT count(*) FROM (SELECT FROM {0}.chunks UNION ALL SELECT FROM {0}.stations) own"
        )
        name = self.bed.primary("b").patroni()["scope"].removesuffix("-b")
        assert self.bed.primary("b").sql(left.format(f"{name}_shard")) == [(0,)]
        self.bed.operate(*drain, "--undo")
        began = time.monotonic()
        self.bed.operate("balance")
        self.writes_go_on()
        status = self.bed.status()
        assert not status["moves"] and all(shard["slots"] > 0 for shard in status["shards"])
        pause, _ = self.ledger.longest_pause(self.ledger.quick, began)
        self.figures["of pause while slots move"].append(pause)

    def kill_balancer_between_shards(self, drain):
        """A trigger keeps it from changing the map, once the slot has left its source."""
        catalog = self.bed.primary("a")
        schema = catalog.patroni()["scope"].removesuffix("-a") + "_catalog"
        balancer = self.balancer_at("% slot", *drain, "--rate", "0.01")
        refusal = self.bed.operate("balance", check=False).stderr
        assert "the cluster's lock is held by" in refusal, refusal
        balancer.kill()
        trap = f"""CREATE FUNCTION {schema}.stall() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_sleep(2); RAISE ''stalled''; END';
            CREATE TRIGGER stall BEFORE UPDATE OF shard ON {schema}.slot_shards
                FOR EACH ROW EXECUTE FUNCTION {schema}.stall()"""
        catalog.sql(trap)
        balancer = self.balancer_at("", *drain)
        is_stalled = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        eventually("the switch", lambda: catalog.sql(is_stalled))
        balancer.kill()
        catalog.sql(f"DROP FUNCTION {schema}.stall CASCADE")
        steps = lambda: [move["step"] for move in self.bed.status()["moves"]]  # noqa: E731
        eventually("the master's help", lambda: steps() == ["deleting"])
        self.writes_go_on()

    def add_shard(self):
        """As the manual says."""
        self.bed.install(self.bed.site.replace('["a", "b"]', '["a", "b", "c"]'))
        first = next(iter(self.bed.nodes.values()))
        refusal = self.bed.operate("balance", check=False).stderr
        assert f"{min(self.bed.nodes)} does not know the shard" in refusal, refusal
        self.restart(self.bed.nodes.values())
        assert "Would move" in self.bed.operate("balance", "--dry-run").stdout
        assert self.bed.status(first.host)["shards"][2]["slots"] == 0
        self.bed.operate("balance")
        assert self.bed.status()["shards"][2]["slots"] > 0
