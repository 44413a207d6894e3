"""Turns each order into an invoice exactly once: a consume-transform-produce loop."""

import argparse
import json
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

MAX_BATCH = 500
# Without these, librdkafka can wait for ever in send_offsets_to_transaction after losing a broker.
AGAINST_HANGS = {"connections.max.idle.ms": 3000, "metadata.recovery.strategy": "none"}
Transform = Callable[[bytes], bytes]


def invoice(order: bytes) -> bytes:
    fields = json.loads(order)
    total = fields["quantity"] * fields["cents"]
    return json.dumps({"order": fields["order"], "total": total}).encode()


class Loop:
    """Commits a batch's results and its input offsets in one transaction."""

    def __init__(self, options: argparse.Namespace, transform: Transform) -> None:
        self._source, self._target, self._transform = options.source, options.target, transform
        self._batch: list[Message] = []
        config = {"bootstrap.servers": options.bootstrap}
        identity = f"{options.group}-{options.instance}"
        self._producer = Producer({**config, **AGAINST_HANGS, "transactional.id": identity})
        self._consumer = Consumer(
            {
                **config,
                "group.id": options.group,
                "group.instance.id": identity,
                "auto.offset.reset": "earliest",
                "enable.auto.commit": False,
                "isolation.level": "read_committed",
            }
        )

    def run(self) -> None:
        # Fences this instance's previous run, and aborts the transaction that it left open.
        _until_answered(self._producer.init_transactions)
        with closing(self._consumer):
            # The next owner starts from the committed offsets, so a revoked batch is dropped.
            self._consumer.subscribe([self._source], on_revoke=lambda *_: self._batch.clear())
            while True:
                self._fill_batch()
                if self._batch:
                    self._process_batch()

    def _fill_batch(self) -> None:
        while len(self._batch) < MAX_BATCH:
            message = self._consumer.poll(0 if self._batch else 1)
            if message is None:
                return
            if (error := message.error()) is None:
                self._batch.append(message)
            elif error.fatal():
                raise KafkaException(error)

    def _process_batch(self) -> None:
        self._producer.begin_transaction()
        try:
            self._produce_and_commit()
        except KafkaException as failure:
            if not failure.args[0].txn_requires_abort():
                raise
            _until_answered(self._producer.abort_transaction)
            self._rewind()
        self._batch.clear()

    def _produce_and_commit(self) -> None:
        for message in self._batch:
            result = self._transform(message.value() or b"")
            self._producer.produce(self._target, result, message.key())
        # The group's metadata lets the broker refuse a member that has lost its partitions.
        member = self._consumer.consumer_group_metadata()
        ends = [TopicPartition(self._source, p, at[-1] + 1) for p, at in self._offsets().items()]
        _until_answered(partial(self._producer.send_offsets_to_transaction, ends, member))
        _until_answered(self._producer.commit_transaction)

    def _rewind(self) -> None:
        for partition, offsets in self._offsets().items():
            self._consumer.seek(TopicPartition(self._source, partition, offsets[0]))

    def _offsets(self) -> dict[int, list[int]]:
        offsets: dict[int, list[int]] = {}
        for message in self._batch:
            offsets.setdefault(message.partition() or 0, []).append(message.offset() or 0)
        return offsets


def _until_answered(call: Callable[[], None]) -> None:
    """After a retriable error the outcome is unknown, and only the same call can learn it."""
    while True:
        try:
            return call()
        except KafkaException as failure:
            if not failure.args[0].retriable():
                raise


def main(transform: Transform) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap", default="localhost:9092")
    parser.add_argument("--source", default="orders")
    parser.add_argument("--target", default="invoices")
    parser.add_argument("--group", default="invoicing")
    parser.add_argument("--instance", default="1", help="differs between copies that run at once")
    with suppress(KeyboardInterrupt):
        Loop(parser.parse_args(), transform).run()


if __name__ == "__main__":
    main(invoice)
