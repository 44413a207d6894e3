"""Plain and idempotent producers write, and records are read and deleted."""

from collections import Counter
from dataclasses import replace

from differential.schema import Message
from differential.sequences import batches
from differential.sequences.batches import Writer
from differential.sequences.reading import Reading
from differential.sequences.stock import TIMEOUT_MS, Stock
from differential.twin import Twin

FROM_SERVED = 3


def run(twin: Twin) -> None:
    stock = Stock(
        twin,
        plain={"max.message.bytes": "2000"},
        other=twin.dice.any(
            {"cleanup.policy": "compact"},
            {"cleanup.policy": "compact,delete"},
            {"message.timestamp.type": "LogAppendTime"},
            {"min.insync.replicas": "2"},
        ),
    )
    writing, reading = Writing(twin, stock), Reading(twin, stock)
    if twin.dice.flip(0.3):
        writing.produce_flawed("undated")
        reading.newest()
    twin.dice.play(150, writing.steps | reading.steps)
    reading.fetch_elsewhere()
    flaw = twin.dice.choice(batches.DISPUTED)
    for name in reversed(stock.names):
        writing.produce_flawed(flaw, name)


def topic_data(stock: Stock, name: str, records: dict[int, object]) -> Message:
    data = [{"Index": index, "Records": each} for index, each in records.items()]
    return {"Name": name, "TopicId": stock.id_of(name), "PartitionData": data}


def is_stored(reply: Message) -> bool:
    topics = reply.get("Responses")
    return bool(topics and topics[0]["PartitionResponses"][0]["ErrorCode"] == "NONE")


class Writing:
    def __init__(self, twin: Twin, stock: Stock) -> None:
        self.twin, self.dice, self.stock = twin, twin.dice, stock
        self.writer = Writer(9_000_000_001, 0)
        self.sequences: Counter[tuple[Writer, str, int]] = Counter()
        self.sent: list[Message] = []
        self.steps = {
            self.produce: 6,
            self.produce_flawed: 3,
            self.produce_unacknowledged: 1,
            self.produce_idempotent: 5,
            self.retry: 1,
            self.new_producer: 1,
            self.delete_records: 1,
        }

    def _call(self, *topics: Message, acks: int = -1) -> Message:
        version = self.twin.version("Produce", self.dice.mostly(FROM_SERVED, 0))
        return self.twin.call(
            "Produce", version, Acks=acks, TimeoutMs=TIMEOUT_MS, TopicData=list(topics)
        )

    def produce(self) -> None:
        def topic(name: str) -> Message:
            records = {at: bytes(batches.sound(self.dice)) for at in self.stock.indexes()}
            return topic_data(self.stock, name, dict(records))

        topics = {it["TopicId"]: it for it in self.stock.each(topic)}
        internal = topic("__consumer_offsets")
        acks = self.dice.mostly(self.dice.any(1, -1), 2, -2)
        self._call(*self.dice.mostly(topics.values(), [internal]), acks=acks)

    def produce_flawed(self, flaw: str = "", name: str = "") -> None:
        name, flaws = name or self.dice.choice(self.stock.names), batches.flawed(self.dice)
        flaw = flaw or self.dice.choice([it for it in flaws if it not in batches.DISPUTED])
        with self.twin.trying(flaw):
            self._call(topic_data(self.stock, name, {0: flaws[flaw]}))

    def produce_unacknowledged(self) -> None:
        """Only a failure shows, by which the next request finds its connection closed."""
        records = {self.stock.index(): bytes(batches.sound(self.dice))}
        topic = topic_data(self.stock, self.stock.topic(), dict(records))
        self.twin.send("Produce", self.twin.version("Produce", FROM_SERVED), TopicData=[topic])
        self.twin.call("Heartbeat", GroupId=self.twin.name("none"), MemberId="none")

    def produce_idempotent(self) -> None:
        dice, name, index = self.dice, self.dice.choice(self.stock.names), self.dice.randrange(2)
        epoch = self.writer.epoch
        writer = replace(self.writer, epoch=dice.mostly(epoch, epoch + 1, max(epoch - 1, 0)))
        made, due = batches.sound(dice), self.sequences[writer, name, index]
        sequence = dice.any(*[due] * 8, due + 1, 0, max(due - 1, 0), (1 << 31) - 1)
        topic = topic_data(self.stock, name, {index: batches.written(made, writer, sequence)})
        if is_stored(self._call(topic)):
            self.writer = writer
            self.sequences[writer, name, index] = (sequence + made.count) % (1 << 31)
            self.sent.append(topic)

    def retry(self) -> None:
        if self.sent:
            self._call(self.dice.choice(self.sent))

    def new_producer(self) -> None:
        known = {"ProducerId": self.writer.id, "ProducerEpoch": self.writer.epoch}
        half = {"ProducerId": self.writer.id}, {"ProducerEpoch": 0}
        timeout = self.dice.any(60_000, -1, 0)
        reply = self.twin.call(
            "InitProducerId",
            TransactionalId=None,
            TransactionTimeoutMs=timeout,
            **self.dice.any({}, {}, known, *half),
        )
        if reply["ErrorCode"] == "NONE":
            self.writer = Writer(reply["ProducerId"], reply["ProducerEpoch"])

    def delete_records(self) -> None:
        def partition(_: str, index: int) -> Message:
            return {"PartitionIndex": index, "Offset": self.dice.any(0, 1, 2, 3, -1, -2, 1000)}

        self.twin.call("DeleteRecords", Topics=self.stock.nested(partition), TimeoutMs=TIMEOUT_MS)
