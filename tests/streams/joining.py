"""Two instances of the Streams example on a cluster, fed in rounds and held to the expectation."""

import itertools
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Producer
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.consumer.metadata import ConsumerProtocolAssignment

from harness.cluster import Cluster, stored_batches
from harness.committed import read_committed
from harness.node import Node
from harness.wait import wait_for
from harness.workload import CLIENT
from streams.programs import EXAMPLES, PATIENCE, Program, java_environment
from streams.shop import OUTPUTS, PARTITIONS, Event, Results, Shop

T = TypeVar("T")

NODE_SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.backoff.ms": 200,
    "transaction.state.log.num.partitions": 4,
}
_NAME = "shop"
_SETTINGS = {
    "commit.interval.ms": 300,
    "heartbeat.interval.ms": 500,
    "session.timeout.ms": 6000,
    "topic.min.cleanable.dirty.ratio": 0.01,
    "topic.segment.ms": 1000,
}
_SLICE = 8


class Instance(Program):
    def __init__(self, bootstrap: str, home: Path) -> None:
        home.mkdir()
        self.home = home
        command = [EXAMPLES / "streams-joins/run.sh", "--bootstrap", bootstrap, "--name", _NAME]
        settings = [word for name, to in _SETTINGS.items() for word in ("--set", f"{name}={to}")]
        arguments = [*command, *settings, "--state-dir", home, "serve"]
        super().__init__(home.with_suffix(".log"), *arguments, env=java_environment(home))

    @property
    def process_id(self) -> str:
        """A part of its transactional id."""
        stored = (self.home / _NAME / "kafka-streams-process-metadata").read_text()
        return str(json.loads(stored)["processId"])

    def close(self) -> None:
        super().close()
        shutil.rmtree(self.home, ignore_errors=True)


class Joining:
    def __init__(self, cluster: Cluster, folder: Path, seed: int) -> None:
        self._cluster, self._shop = cluster, Shop(seed)
        self._homes = (folder / f"instance-{number}" for number in itertools.count(1))
        config = {**CLIENT, "bootstrap.servers": cluster.bootstrap, "enable.idempotence": True}
        self._producer = Producer(config)
        self._written: Counter[tuple[str, int]] = Counter()
        self._instances: list[Instance] = []

    def start(self) -> None:
        for topic in ("clicks", "purchases", "customers", *OUTPUTS):
            self._cluster.create_topic(f"{_NAME}-{topic}", PARTITIONS)
        self._instances += [self._new_instance(), self._new_instance()]

    def play(self) -> None:
        """One round, committed."""
        for events in self._shop.next_round():
            self._write(events)
            self._catch_up()

    @contextmanager
    def mid_transaction(self) -> Iterator[int]:
        """A round that pauses in a transaction of the first instance. Gives its coordinator."""
        changes, events = self._shop.next_round()
        self._write(changes)
        self._catch_up()
        self._wait("both instances to have tasks", self._is_shared)
        coordinators: list[int] = []

        def is_open_or_over() -> bool:
            coordinators[:] = self._coordinators()
            return bool(coordinators) or self._is_caught_up()

        while not coordinators:
            assert events, "no transaction was seen open in a whole round"
            self._write(events[:_SLICE])
            del events[:_SLICE]
            self._wait("a transaction", is_open_or_over)
        yield coordinators[0]
        self._write(events)
        self._catch_up()

    def lose_instance(self) -> None:
        """Kills one in mid-transaction. Its successor restores from compacted changelogs."""
        self._play_until_compacted()
        with self.mid_transaction():
            self._instances.pop(0).close()
            self._instances.append(successor := self._new_instance())
        successor.wait_for_line(r"restored [1-9]\d* records in \d+ ms")

    def finish(self) -> None:
        """Closes all windows, and compares every output with the expectation."""
        expected = self._shop.expected()

        def has_everything() -> bool:
            self._write(self._shop.ticks())
            self._catch_up()
            return all(self._results(o).total() >= expected[o].total() for o in OUTPUTS)

        try:
            self._wait("all results", has_everything)
        finally:
            for output, wanted in expected.items():
                found = self._results(output)
                differences = {"missing": wanted - found, "extra": found - wanted}
                assert found == wanted, f"{output}: {differences}"
        print("exactly as expected:", {output: found.total() for output, found in expected.items()})

    def close(self) -> None:
        for instance in self._instances:
            instance.close()

    def _play_until_compacted(self) -> None:
        """Until every replica of the table's changelog has lost records."""

        def has_gaps(node: Node, partition: int) -> bool:
            log = stored_batches(node, f"{_NAME}-tiers-changelog", partition)
            return bool(log) and sum(batch.records_count for batch in log) <= log[-1].last_offset

        def is_compacted() -> bool:
            self.play()
            return all(has_gaps(node, p) for node in self._cluster for p in range(PARTITIONS))

        self._wait("the cleaner", is_compacted)

    def _new_instance(self) -> Instance:
        return Instance(self._cluster.bootstrap, next(self._homes))

    def _write(self, events: Sequence[Event]) -> None:
        for event in events:
            topic, partition = f"{_NAME}-{event.topic}", event.partition
            self._producer.produce(topic, event.value, event.key, partition, timestamp=event.time)
            self._written[topic, partition] += 1
        assert self._producer.flush(PATIENCE) == 0

    def _catch_up(self) -> None:
        self._wait("the input to be committed", self._is_caught_up)

    def _is_caught_up(self) -> bool:
        topics = self._ask_group(OffsetFetchRequest[7](group_id=_NAME, topics=None)).topics
        commits = ((topic.name, each) for topic in topics for each in topic.partitions)
        return self._written == {(t, c.partition_index): c.committed_offset for t, c in commits}

    def _is_shared(self) -> bool:
        (group,) = self._ask_group(DescribeGroupsRequest[5](groups=[_NAME])).groups
        if group.group_state != "Stable":
            return False
        shares = [ConsumerProtocolAssignment.decode(m.member_assignment) for m in group.members]
        return [bool(share.assigned_partitions) for share in shares] == [True, True]

    def _ask_group(self, request: Any) -> Any:
        with self._cluster.admin(self._cluster.coordinator(_NAME)) as admin:
            return admin.call(request)

    def _coordinators(self) -> list[int]:
        def has_one_open(node_id: int) -> bool:
            with self._cluster.admin(node_id) as admin:
                return any(self._instances[0].process_id in id for id in admin.open_transactions())

        return [node.node_id for node in self._cluster.live if has_one_open(node.node_id)]

    def _results(self, output: str) -> Results:
        messages = read_committed(self._cluster.bootstrap, f"{_NAME}-{output}", PARTITIONS)
        return Counter((message.key().decode(), message.value().decode()) for message in messages)

    def _wait(self, what: str, probe: Callable[[], T]) -> T:
        def checked() -> T:
            for process in (*self._instances, *self._cluster):
                process.check()
            return probe()

        return wait_for(what, checked, PATIENCE)


@contextmanager
def joining(cluster: Cluster, folder: Path, seed: int) -> Iterator[Joining]:
    """Afterwards the committed output must be exactly what the rounds call for."""
    with closing(Joining(cluster, folder, seed)) as scene:
        scene.start()
        yield scene
        scene.play()
        scene.finish()
