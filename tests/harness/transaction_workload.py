"""Transactional producers and a `read_committed` consumer in threads, with the cleaner at work."""

import threading
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from typing import Any

from confluent_kafka import Consumer, TopicPartition

from harness.client import ok
from harness.cluster import OFFSETS, Cluster, stored_batches
from harness.committed import Table, committed_records, read_committed, table_of
from harness.history import Log, Read, Result
from harness.node import Node
from harness.transaction_history import Ends, History, Remains, check
from harness.transactor import Topics, Transactor, last_positions
from harness.wait import wait_for, wait_until_equal
from harness.workload import CLIENT, CONSUMER, PATIENCE, decode, is_record

# For the nodes. With the table's settings, a tombstone's time is up within an outage.
EAGER_CLEANER = {"log.cleaner.backoff.ms": 200, "transaction.state.log.num.partitions": 4}
_TABLE = {
    "cleanup.policy": "compact",
    "delete.retention.ms": 100,
    "min.cleanable.dirty.ratio": 0.01,
    "segment.ms": 500,
}
_TRANSACTORS = 2

Change = tuple[bytes, bytes | None]


class TransactionWorkload:
    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self.cluster, self.topics, self.history = cluster, topics, History()
        self._partitions = range(topics.partitions)
        self._config = {**CLIENT, "bootstrap.servers": cluster.bootstrap}
        self._pool = ThreadPoolExecutor(max_workers=_TRANSACTORS + 1)
        self._writers_stop, self._reader_stop = threading.Event(), threading.Event()
        self._reader = self._pool.submit(self._read)
        self._writers = [
            self._pool.submit(transactor.run, self._writers_stop)
            for number in range(_TRANSACTORS)
            for transactor in [Transactor(f"writer-{number}", self._config, topics, self.history)]
        ]

    def wait_for_commits(self, count: int = 1) -> None:
        """Waits until each producer has committed that many transactions begun after this call."""
        first = len(self.history.transactions)

        def producers() -> int:
            self._raise_failures()
            done = (t for t in self.history.transactions[first:] if t.result is Result.ACKNOWLEDGED)
            commits = Counter(transaction.writes[0].value.producer for transaction in done)
            return sum(made >= count for made in commits.values())

        wait_until_equal("the number of producers that commit", producers, _TRANSACTORS, PATIENCE)

    def wait_for_compaction(self) -> None:
        """Waits until a value that is written after this call has left each live node's disk."""
        # The last is of a key that is sure to be set again.
        self._wait_gone(self._next_changes()[-1])

    def wait_for_tombstones(self) -> None:
        """Waits until the same has happened to a tombstone, which takes every replica."""
        self._wait_gone(next(change for change in self._next_changes() if change[1] is None))

    def finish(self) -> None:
        """Stops the producers, lets open transactions time out, and checks the history."""
        self._writers_stop.set()
        for writer in self._writers:
            writer.result()
        self.cluster.wait_preferred_leaders(PATIENCE)
        ends = self._final_ends()
        self.cluster.check_replicas_agree(self.topics.ledger, self.topics.table)
        ledger = {partition: self._read_ledger(partition) for partition in self._partitions}
        if all(end.stable == end.watermark for end in ends.values()):
            self._read_to_the_end(ledger)
        anomalies = check(self.history, Remains(ledger, self._tables(), ends))
        assert not anomalies, f"{len(anomalies)} anomalies, the first being {anomalies[:10]}"

    def close(self) -> None:
        self._writers_stop.set()
        self._reader_stop.set()
        self._pool.shutdown()

    def _raise_failures(self) -> None:
        for client in [self._reader, *self._writers]:
            if client.done():
                client.result()

    def _next_changes(self) -> list[Change]:
        """Those of the next transaction that commits."""
        first = len(self.history.transactions)
        self.wait_for_commits()
        done = (t for t in self.history.transactions[first:] if t.result is Result.ACKNOWLEDGED)
        return list(next(done).changes.items())

    def _wait_gone(self, change: Change) -> None:
        def holders() -> list[int]:
            self._raise_failures()
            return [node.node_id for node in self.cluster.live if change in self._stored(node)]

        wait_until_equal(f"the nodes that hold {change}", holders, list[int](), PATIENCE)

    def _stored(self, node: Node) -> set[Change]:
        logs = (stored_batches(node, self.topics.table, p) for p in self._partitions)
        return {(record.key, record.value) for log in logs for batch in log for record in batch}

    def _read(self) -> None:
        config = {**self._config, **CONSUMER, "group.id": "never-joined"}
        with closing(Consumer({**config, "isolation.level": "read_committed"})) as consumer:
            consumer.assign([TopicPartition(self.topics.ledger, p, 0) for p in self._partitions])
            while not self._reader_stop.is_set():
                if (message := consumer.poll(0.1)) is not None and is_record(message):
                    self.history.reads.append(_read("throughout", message))

    def _read_to_the_end(self, ledger: dict[int, Log]) -> None:
        """A second reader sees the aborts as the last leaders have them, after all repairs."""
        last = {(partition, max(log)) for partition, log in ledger.items()}

        def unread() -> set[tuple[int, int]]:
            self._raise_failures()
            return last - {(read.partition, read.offset) for read in self.history.reads}

        wait_until_equal("the unread ends", unread, set[tuple[int, int]](), PATIENCE)
        self.close()
        messages = read_committed(self.cluster.bootstrap, self.topics.ledger, len(self._partitions))
        self.history.reads += [_read("afterwards", message) for message in messages]
        self.history.positions += last_positions(self._config, self.topics, self.history)

    def _final_ends(self) -> dict[tuple[str, int], Ends]:
        topics = (self.topics.ledger, self.topics.table, OFFSETS)
        partitions = [
            partition for partition in self.cluster.placements() if partition[0] in topics
        ]

        def ends(topic: str, partition: int) -> Ends:
            with self.cluster.leader(topic, partition) as leader:
                answer = ok(leader.fetch(topic, leader.end_offset(topic, partition), partition))
            return Ends(answer.last_stable_offset, answer.high_watermark)

        def all_stable() -> bool:
            return all(len(set(ends(*partition))) == 1 for partition in partitions)

        # If one stays open, the checker names it.
        with suppress(AssertionError):
            wait_for("open transactions to time out", all_stable, PATIENCE)
        return {partition: ends(*partition) for partition in partitions}

    def _read_ledger(self, partition: int) -> Log:
        with self.cluster.leader(self.topics.ledger, partition) as leader:
            records = committed_records(leader.batches(self.topics.ledger, partition))
        return {record.offset: decode(record.value) for record in records}

    def _tables(self) -> dict[str, Table]:
        placements = [self.cluster.placement(self.topics.table, p) for p in self._partitions]
        choices = zip(*(placement.replicas for placement in placements), strict=True)
        return {f"nodes {nodes}": self._table_on(nodes) for nodes in choices}

    def _table_on(self, nodes: tuple[int, ...]) -> Table:
        logs = (stored_batches(self.cluster[n], self.topics.table, p) for p, n in enumerate(nodes))
        return table_of(record for log in logs for record in committed_records(log))


def _read(tenure: str, message: Any) -> Read:
    return Read(tenure, message.partition(), message.offset(), decode(message.value()))


@contextmanager
def transactions(cluster: Cluster, name: str, partitions: int = 2) -> Iterator[TransactionWorkload]:
    """Creates a ledger and a table and keeps transactions on them. Then checks their history."""
    topics = Topics(f"{name}-ledger", f"{name}-table", partitions)
    cluster.create_topic(topics.ledger, partitions, {"segment.ms": 5000})
    cluster.create_topic(topics.table, partitions, _TABLE)
    with closing(TransactionWorkload(cluster, topics)) as workload:
        workload.wait_for_commits()
        yield workload
        cluster.settle(PATIENCE)
        workload.wait_for_tombstones()
        workload.finish()
