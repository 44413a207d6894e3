"""Transactional producers of both protocol versions write, commit, abort and fence each other."""

from collections import Counter
from dataclasses import replace
from typing import Any

from differential.schema import Message
from differential.sequences import batches
from differential.sequences.batches import Writer
from differential.sequences.offsets import Offsets, positions
from differential.sequences.reading import Reading
from differential.sequences.records import FROM_SERVED, is_stored, topic_data
from differential.sequences.stock import TIMEOUT_MS, Stock
from differential.twin import Twin

# The first version of each API that belongs to transactions v2 (KIP-890).
_V2 = {"Produce": 12, "EndTxn": 5, "TxnOffsetCommit": 5}
_CONCURRENT = 51
_STRANGER = 9_000_000_002


def run(twin: Twin) -> None:
    stock = Stock(twin, a={}, b={})
    producer = Transactor(twin, stock)
    reading, offsets = Reading(twin, stock), producer.offsets
    producer.start()
    producer.list_transactions()
    if twin.dice.flip(0.8):
        offsets.commit_all()
    looks = {reading.fetch: 4, reading.list_offsets: 1, reading.describe_producers: 2}
    twin.dice.play(
        120, producer.steps | looks | {offsets.fetch: 3, offsets.commit: 1, offsets.list_groups: 1}
    )
    for step in producer.commit_offsets, offsets.commit_all, offsets.fetch_stable:
        step()
    twin.dice.any(producer.abort_as_operator, lambda: producer.produce(""))()


class Transactor:
    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.id, self.group, self.is_v2 = twin.name("txn"), twin.name("group"), twin.dice.flip()
        self.writer, self.offsets = Writer(_STRANGER, 0), Offsets(twin, stock, self.group)
        self.sequences: Counter[tuple[Writer, str, int]] = Counter()
        self.refused: set[tuple[str, int]] = set()
        self.steps = {
            self.init: 1,
            self.add_partitions: 1,
            self.produce: 8,
            self.add_offsets: 1,
            self.commit_offsets: 3,
            self.end: 5,
            self.describe: 2,
            self.list_transactions: 2,
        }

    def _version(self, api: str) -> int:
        if self.is_v2:
            return self.twin.version(api, _V2[api])
        return self.twin.version(api, FROM_SERVED * (api == "Produce"), _V2[api] - 1)

    def _id(self) -> str:
        return str(self.dice.mostly(self.id, self.id, self.twin.name("unknown"), ""))

    def _writer(self) -> Writer:
        own = self.writer
        older, newer = (replace(own, epoch=max(own.epoch + step, 0)) for step in (-1, 1))
        chosen: Writer = self.dice.mostly(own, older, older, newer, Writer(_STRANGER, 0))
        return chosen

    def _claim(self) -> Message:
        writer = self._writer()
        return {
            "TransactionalId": self._id(),
            "ProducerId": writer.id,
            "ProducerEpoch": writer.epoch,
        }

    def _settle(self) -> None:
        def has_ended(reply: Message) -> bool:
            return not reply["TransactionStates"][0]["TransactionState"].startswith("Prepare")

        self.twin.until(
            "the markers", has_ended, "DescribeTransactions", TransactionalIds=[self.id]
        )
        self.offsets.check_unfounded()

    def _adopt(self, reply: Message) -> None:
        if reply["ErrorCode"] == "NONE" and "ProducerId" in reply:
            self.writer = Writer(reply["ProducerId"], reply["ProducerEpoch"])

    def start(self) -> None:
        self._adopt(
            self.twin.call("InitProducerId", TransactionalId=self.id, TransactionTimeoutMs=120_000)
        )

    def init(self) -> None:
        dice = self.dice
        half = {"ProducerId": self.writer.id}, {"ProducerEpoch": 0}
        request = {"TransactionalId": dice.mostly(self.id, "")}
        request |= dice.any({}, {}, self._claim() | request, dice.choice(half))
        request["TransactionTimeoutMs"] = dice.mostly(dice.any(120_000, 900_000), 0, -1, 900_001)
        # Kafka sends the client away while it aborts what is open.
        self._adopt(
            self.twin.call_until(
                lambda it: it["ErrorCode"] != _CONCURRENT, "InitProducerId", **request
            )
        )
        self._settle()

    def add_partitions(self, topics: Any = None) -> None:
        request = self._claim() | {"Topics": topics or self.stock.listed(indexes="Partitions")}
        self.twin.call(
            "AddPartitionsToTxn", **{f"V3AndBelow{key}": it for key, it in request.items()}
        )

    def produce(self, *named: str) -> None:
        dice, writer, name, index = (
            self.dice,
            self._writer(),
            self.stock.topic(),
            self.stock.index(),
        )
        if not self.is_v2 and dice.flip(0.85):
            self.add_partitions([{"Name": name, "Partitions": [index]}])
        made, due = batches.sound(dice), self.sequences[writer, name, index]
        sequence = dice.mostly(due, due, due + 1)
        records = batches.written(batches.transactional(made), writer, sequence)
        with self.twin.trying("after a refused write" if (name, index) in self.refused else ""):
            reply = self.twin.call(
                "Produce",
                self._version("Produce"),
                TransactionalId=dice.choice(
                    named or [dice.mostly(self.id, self.twin.name("unknown"), None)]
                ),
                Acks=-1,
                TimeoutMs=TIMEOUT_MS,
                TopicData=[topic_data(self.stock, name, {index: records})],
            )
        self.refused.add((name, index))
        if is_stored(reply):
            self.refused.remove((name, index))
            self.sequences[writer, name, index] = sequence + made.count

    def add_offsets(self) -> None:
        self.twin.call("AddOffsetsToTxn", GroupId=self.dice.mostly(self.group, ""), **self._claim())

    def commit_offsets(self) -> None:
        if not self.is_v2 and self.dice.flip(0.85):
            self.add_offsets()
        members = {"MemberId": "nobody"}, {"MemberId": "nobody", "GenerationIdOrMemberEpoch": 1}
        reply = self.twin.call(
            "TxnOffsetCommit",
            self._version("TxnOffsetCommit"),
            GroupId=self.group,
            Topics=positions(self.twin, self.stock),
            **self._claim(),
            **self.dice.mostly({}, *members),
        )
        self.offsets.check_commit(reply)

    def end(self) -> None:
        request = self._claim() | {"Committed": self.dice.flip()}
        version = self._version("EndTxn")
        for _ in range(self.dice.any(1, 1, 1, 2)):
            self._adopt(self.twin.call("EndTxn", version, **request))
            self._settle()

    def describe(self) -> None:
        self.twin.call("DescribeTransactions", TransactionalIds=self.dice.few(self._id))

    def list_transactions(self) -> None:
        dice = self.dice
        self.twin.call(
            "ListTransactions",
            StateFilters=dice.any(
                [], [], [], [], ["Ongoing"], ["Empty", "CompleteCommit", "Dead"], ["ongoing"]
            ),
            ProducerIdFilters=dice.any(
                [], [], [lambda side: self.writer.at(side, 0).id], [_STRANGER]
            ),
            DurationFilter=dice.any(-1, -2, 3_600_000),
            TransactionalIdPattern=dice.any(None, "", ".*txn", "txn", "("),
        )

    def abort_as_operator(self) -> None:
        """Kafka also marks where nothing is open, so nothing is read after that."""
        marker = {"ProducerId": self.writer.id, "ProducerEpoch": self.writer.epoch}
        asked = [{"Name": name, "PartitionIndexes": [0]} for name in self.stock.names[:1]]
        (topic,) = self.twin.call("DescribeProducers", Topics=asked)["Topics"]
        if any(
            it["CurrentTxnStartOffset"] >= 0 for it in topic["Partitions"][0]["ActiveProducers"]
        ):
            self.twin.call("WriteTxnMarkers", Markers=[marker | {"Topics": asked}])
            self.twin.call("DescribeProducers", Topics=asked)
        stray = {"Topics": self.stock.listed(), "TransactionResult": self.dice.flip()}
        self.twin.call("WriteTxnMarkers", Markers=[marker | stray])
