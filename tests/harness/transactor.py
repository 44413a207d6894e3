"""A stock transactional producer that ends its transactions in every way, and records them."""

import itertools
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition

from harness.history import History as PlainHistory
from harness.history import Result, Value, Write
from harness.transaction_history import History, Position, Transaction
from harness.wait import wait_for
from harness.workload import PATIENCE, encode, look_up, record_answer

_PAUSE = 0.05
_CALL_SECONDS = 5.0
_KEY_LIFE = 8
_PRODUCER = {
    "linger.ms": 0,
    # Without these two, librdkafka can hang in sending offsets after losing a broker.
    "connections.max.idle.ms": 1500,
    "metadata.recovery.strategy": "none",
    "socket.timeout.ms": 4000,
    "transaction.timeout.ms": 5000,
}
# A transaction that took longer may have left a request in the network. Before version 2 of the
# protocol, only a new epoch keeps that request out of the next transaction.
_PROMPT_SECONDS = 2.0


@dataclass(frozen=True)
class Topics:
    ledger: str
    table: str
    partitions: int


class Transactor:
    """Its transactional id is also the group whose offsets it commits."""

    def __init__(
        self, name: str, config: Mapping[str, Any], topics: Topics, history: History
    ) -> None:
        self._name, self._topics, self._history = name, topics, history
        self._config = {**config, "client.id": name}
        self._values = (Value(name, number) for number in itertools.count())
        self._ids = (f"{topics.ledger}-{name}-{number}" for number in itertools.count())
        self._id = next(self._ids)
        self._producer: Producer | None = None
        self._consumer = self._new_consumer()

    def run(self, stop: threading.Event) -> None:
        for number in itertools.count():
            if stop.wait(_PAUSE):
                break
            self._transact(self._plan(number))
        self._producer = None
        self._consumer.close()

    def _plan(self, number: int) -> Transaction:
        """Most keys are set, set again and deleted for good. The others are only set."""
        partitions = [n % self._topics.partitions for n in (number, number + 1, number)]
        writes = [Write(partition, next(self._values)) for partition in partitions]
        value = b"%d" % number
        changes = {
            self._key("brief", number - _KEY_LIFE): None,
            self._key("brief", number - 1): value,
            self._key("brief", number): value,
            self._key("lasting", number % 7): value,
        }
        return Transaction(self._id, number, writes, changes)

    def _key(self, kind: str, number: int) -> bytes:
        return f"{self._name}/{kind}/{number}".encode()

    def _transact(self, transaction: Transaction) -> None:
        producer = self._producer = self._producer or self._new_producer()
        began = time.monotonic()
        self._history.transactions.append(transaction)
        try:
            self._write(producer, transaction)
            self._ending(transaction.number)(producer, transaction)
        except KafkaException:
            self._producer = None
        except SystemError as failure:
            # So the client reports a fatal error that a delivery callback follows in one poll.
            if not isinstance(failure.__cause__, KafkaException):
                raise
            self._producer = None
        if time.monotonic() - began > _PROMPT_SECONDS:
            self._producer = None
        if transaction.group == self._id:
            self._producer = self._producer or self._new_producer()
            self._history.positions.append(position(self._consumer, self._topics, transaction))

    def _write(self, producer: Producer, transaction: Transaction) -> None:
        ledger, table = self._topics.ledger, self._topics.table
        producer.begin_transaction()
        for write in transaction.writes:
            data, answered = encode(write.value), partial(record_answer, write)
            producer.produce(ledger, data, partition=write.partition, on_delivery=answered)
        for key, value in transaction.changes.items():
            producer.produce(table, value, key)
        offsets = [TopicPartition(ledger, 0, transaction.number)]
        group = self._consumer.consumer_group_metadata()
        producer.send_offsets_to_transaction(offsets, group, _CALL_SECONDS)
        producer.flush(_CALL_SECONDS)

    def _ending(self, number: int) -> Callable[[Producer, Transaction], None]:
        if number % 200 == 5:
            return self._vanish
        if number % 25 == 3:
            return self._crash
        return self._abort if number % 5 == 1 else self._commit

    def _commit(self, producer: Producer, transaction: Transaction) -> None:
        transaction.result = Result.UNKNOWN
        try:
            _until_answered("a commit", producer.commit_transaction)
        except KafkaException as failure:
            error = failure.args[0]
            if error.txn_requires_abort() or error.code() == KafkaError._FENCED:
                transaction.result = Result.REFUSED
            raise
        transaction.result = Result.ACKNOWLEDGED

    def _abort(self, producer: Producer, _: Transaction) -> None:
        _until_answered("an abort", producer.abort_transaction)

    def _crash(self, *_: object) -> None:
        """The next producer with this id has the transaction aborted."""
        self._producer = None

    def _vanish(self, *_: object) -> None:
        """Nobody uses this id again, so only its timeout ends the transaction."""
        self._consumer.close()
        self._producer, self._id = None, next(self._ids)
        self._consumer = self._new_consumer()

    def _new_producer(self) -> Producer:
        producer = Producer({**self._config, **_PRODUCER, "transactional.id": self._id})
        _until_answered(f"an epoch for {self._id}", producer.init_transactions)
        # Or it would look for the topics only at its next periodic scan.
        for topic in (self._topics.ledger, self._topics.table):
            with suppress(KafkaException):
                producer.list_topics(topic, 1)
        return producer

    def _new_consumer(self) -> Consumer:
        return Consumer({**self._config, "group.id": self._id})


def position(consumer: Consumer, topics: Topics, after: Transaction) -> Position:
    """Waits while the offset is pending in a transaction."""
    offsets = look_up(consumer, [TopicPartition(topics.ledger, 0)], PlainHistory())
    return Position(after.group, after.number, offsets[0])


def last_positions(config: Mapping[str, Any], topics: Topics, history: History) -> list[Position]:
    found = []
    for group, last in {t.group: t for t in history.transactions}.items():
        with closing(Consumer({**config, "group.id": group})) as consumer:
            found.append(position(consumer, topics, last))
    return found


def _until_answered(what: str, call: Callable[[float], None]) -> None:
    def is_answered() -> bool:
        try:
            call(_CALL_SECONDS)
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise
            return False
        return True

    wait_for(what, is_answered, PATIENCE)
