"""Applies faults, chosen by a seed, to a cluster that is serving clients.

The seed fixes the choices, not the timing. Faults follow each other without a rest, except that
data is destroyed only while every replica is in sync: more would be a loss that nobody can prevent.
"""

import os
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from harness.cluster import Cluster, flip_bit
from harness.fixtures import Nodes
from harness.network import Network
from harness.node import Node
from harness.transaction_workload import EAGER_CLEANER, TransactionWorkload, transactions
from harness.wait import wait_for, wait_until_equal
from harness.workload import Workload, traffic

# Three voters and a learner, which leaves a node for replicas to move to.
_NODES = 4
_PARTITIONS = 4
_MAX_READERS = 4
_PATIENCE = 60.0
# Around the three seconds after which a silent node is fenced.
_OUTAGE_SECONDS = (1.5, 6.0)

Fault = Callable[[], None]


class Nemesis:
    def __init__(
        self,
        network: Network,
        workload: Workload,
        transactional: TransactionWorkload,
        rng: random.Random,
    ) -> None:
        self._network, self._workload, self._rng = network, workload, rng
        self.cluster, self._transactional = workload.cluster, transactional
        self.whole_topics = (workload.topic, transactional.topics.ledger)
        topics = (*self.whole_topics, transactional.topics.table)
        self._partitions = sorted(p for p in self.cluster.placements() if p[0] in topics)
        self._mortal = list(self.cluster.members)
        self._began = time.monotonic()
        self._faults: list[Fault] = [
            self.kill_one,
            self.kill_several,
            self.freeze,
            self.restart_all_in_turn,
            self.cut_one_way,
            self.cut_both_ways,
            self.unplug,
            self.kill_during_cut,
            self.lose_power,
            self.wipe_disk,
            self.flip_bit,
            self.reassign,
        ]

    def spare(self, node_id: int) -> Node:
        """From now on this node's process lives, so whatever it leaks adds up."""
        self._mortal.remove(node_id)
        return self.cluster[node_id]

    def each_fault(self) -> list[Fault]:
        return self._rng.sample(self._faults, len(self._faults))

    def apply(self, fault: Fault) -> None:
        """Afterwards writes and transactions must go on. The group is not always waited for."""
        self._say(fault.__name__)
        self._change_readers()
        fault()
        for node in self.cluster:
            node.check()
        self._rng.choice([self._workload.wait_for_writes, self._workload.wait_for_progress])()
        self._transactional.wait_for_commits()

    def kill_one(self) -> None:
        self._crash([self._victim()])

    def kill_several(self) -> None:
        self._crash(self._mortals(self._rng.randint(2, len(self._mortal))))

    def freeze(self) -> None:
        with self.cluster.frozen(self._victim().node_id):
            self._endure()

    def restart_all_in_turn(self) -> None:
        for node in self._mortals(len(self._mortal)):
            node.restart()

    def cut_one_way(self) -> None:
        victim = self._victim().node_id
        others = self._rng.sample(self._others(victim), self._rng.randint(1, _NODES - 1))
        outgoing = [(victim, other) for other in others]
        calls = self._rng.choice([outgoing, [(b, a) for a, b in outgoing]])
        self._say(f"  no calls {calls}")
        with self._network.cut(calls):
            self._endure()

    def cut_both_ways(self) -> None:
        victim = self._victim().node_id
        side = {victim, *self._rng.sample(self._others(victim), self._rng.randint(0, 1))}
        self._say(f"  {side} apart")
        with self._network.cut(self._network.split(side)):
            self._endure()

    def unplug(self) -> None:
        with self._network.unplugged(self._victim().node_id):
            self._endure()

    def kill_during_cut(self) -> None:
        """The side that is cut off holds stale logs, and must not be elected for lack of others."""
        apart = self._victim().node_id
        victim = self._mortal_among(self._others(apart))
        with self._network.cut(self._network.split({apart})):
            self._endure()
            self._say(f"  kill {victim.node_id}")
            victim.kill()
        victim.start()

    def lose_power(self) -> None:
        """A kill keeps the page cache, so the ends of the logs are dropped by hand."""
        self.cluster.settle(_PATIENCE)
        node = self._victim()
        node.kill()
        for partition in self._partitions:
            for last in node.segments(*partition)[-1:]:
                os.truncate(last, max(0, last.stat().st_size - self._rng.randrange(20_000)))
        node.start()
        self.cluster.settle(_PATIENCE)

    def wipe_disk(self) -> None:
        self.cluster.settle(_PATIENCE)
        node = self._victim()
        self.cluster.wipe(node.node_id)
        node.start()
        self.cluster.settle(_PATIENCE)

    def flip_bit(self) -> None:
        self.cluster.settle(_PATIENCE)
        topic, partition = self._workload.topic, self._rng.choice(self._workload.partitions)
        node = self._mortal_among(self.cluster.placement(topic, partition).replicas)
        self._say(f"  partition {partition} on node {node.node_id}")
        node.stop()
        flip_bit(node, topic, partition, self._rng.random())
        node.start()
        wait_for("the damage to be found", lambda: _has_cut_damage(node), _PATIENCE)
        self.cluster.settle(_PATIENCE)

    def reassign(self) -> None:
        """Moves every partition, and crashes a node while they move."""
        self.cluster.settle(_PATIENCE)
        targets = [self._rng.sample(list(self.cluster.members), 3) for _ in self._partitions]
        self._say(f"  to {targets}")
        with self.cluster.admin() as admin:
            for partition, replicas in zip(self._partitions, targets, strict=True):
                admin.reassign(*partition, replicas)
        self.kill_one()

        def replica_lists() -> list[list[int]]:
            return [self.cluster.placement(*partition).replicas for partition in self._partitions]

        wait_until_equal("the assignment", replica_lists, targets, _PATIENCE)

    def _crash(self, nodes: list[Node]) -> None:
        self._say(f"  kill {[node.node_id for node in nodes]}")
        for node in nodes:
            node.kill()
        time.sleep(self._rng.choice([0, 0.3, 2]))
        self.cluster.start(*nodes)

    def _victim(self) -> Node:
        """The controller more often than its share."""
        any_node, wants_controller = self._rng.choice(self._mortal), self._rng.random() < 0.3
        controller = self.cluster.quorum().leader
        victim = controller if wants_controller and controller in self._mortal else any_node
        self._say(f"  node {victim}, with node {controller} as the controller")
        return self.cluster[victim]

    def _mortals(self, count: int) -> list[Node]:
        return [self.cluster[node_id] for node_id in self._rng.sample(self._mortal, count)]

    def _mortal_among(self, node_ids: Sequence[int]) -> Node:
        return self.cluster[self._rng.choice([n for n in node_ids if n in self._mortal])]

    def _others(self, node_id: int) -> list[int]:
        return [other for other in self.cluster.members if other != node_id]

    def _endure(self) -> None:
        """An outage lasts for a time, not until a condition."""
        time.sleep(self._rng.uniform(*_OUTAGE_SECONDS))

    def _change_readers(self) -> None:
        readers = self._workload.readers
        if readers < self._rng.randint(2, _MAX_READERS):
            self._workload.add_reader()
        else:
            self._workload.remove_reader(self._rng.randrange(readers))

    def _say(self, what: str) -> None:
        clock = time.strftime("%H:%M:%S", time.gmtime())
        print(f"{clock} {time.monotonic() - self._began:7.1f}s {what}", flush=True)


def _has_cut_damage(node: Node) -> bool:
    return any(event.get("message") == "cutting a log at its damage" for event in node.events())


@contextmanager
def fault_run(nodes: Nodes, seed: int) -> Iterator[Nemesis]:
    """At the end the cluster must converge, with a clean history and identical replicas."""
    # Short enough for leaders to drop followers within an outage, racing the controller.
    cluster = Cluster(nodes, {**EAGER_CLEANER, "replica.lag.time.max.ms": 2500})
    network = Network(cluster, _NODES)
    with (
        traffic(cluster.form(_NODES), "faults", _PARTITIONS) as workload,
        transactions(cluster, "faults") as transactional,
    ):
        yield Nemesis(network, workload, transactional, random.Random(seed))
    assert cluster.quorum().voters == {1, 2, 3}
    history = workload.history
    print(
        f"no anomaly in {len(history.writes)} writes, {len(history.reads)} reads, "
        f"{len(history.commits)} commits and {len(history.lookups)} lookups of commits"
    )
    results = Counter(transaction.result.name for transaction in transactional.history.transactions)
    print(f"nor in the transactions, which were {dict(results)}")
