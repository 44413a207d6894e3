"""A transactional producer made of single requests, for a node that is its whole cluster."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from kafka.protocol.admin import DescribeProducersRequest, DescribeTransactionsRequest
from kafka.protocol.consumer import OffsetFetchRequest
from kafka.protocol.metadata import FindCoordinatorRequest
from kafka.protocol.producer import (
    AddOffsetsToTxnRequest,
    AddPartitionsToTxnRequest,
    EndTxnRequest,
    InitProducerIdRequest,
    TxnOffsetCommitRequest,
)

from harness.batch import Producer, batch, read_batches
from harness.client import Client, fetch_request, ok, produce_request
from harness.wait import wait_for

TRANSACTIONAL = 0x10
# Kafka's codes, by number, because no client library has a name for them all.
CODES = {
    0: "NONE",
    3: "UNKNOWN_TOPIC_OR_PARTITION",
    22: "ILLEGAL_GENERATION",
    25: "UNKNOWN_MEMBER_ID",
    29: "TOPIC_AUTHORIZATION_FAILED",
    42: "INVALID_REQUEST",
    47: "INVALID_PRODUCER_EPOCH",
    48: "INVALID_TXN_STATE",
    49: "INVALID_PRODUCER_ID_MAPPING",
    50: "INVALID_TRANSACTION_TIMEOUT",
    53: "TRANSACTIONAL_ID_AUTHORIZATION_FAILED",
    55: "OPERATION_NOT_ATTEMPTED",
    88: "UNSTABLE_OFFSET_COMMIT",
    90: "PRODUCER_FENCED",
    105: "TRANSACTIONAL_ID_NOT_FOUND",
    120: "TRANSACTION_ABORTABLE",
}
# A leader or coordinator that is not there yet, or is busy with the previous transaction.
_PASSING = {6, 14, 15, 16, 19, 51}


@dataclass(frozen=True)
class Dialect:
    """The versions of the requests that a generation of clients sends."""

    init: int
    add: int
    produce: int
    offsets: int
    end: int

    @property
    def is_v2(self) -> bool:
        return self.end >= 5


OLDEST = Dialect(init=0, add=0, produce=3, offsets=0, end=0)
V1 = Dialect(init=4, add=3, produce=9, offsets=3, end=3)
ABORTABLE = Dialect(init=5, add=3, produce=11, offsets=4, end=4)
V2 = Dialect(init=5, add=3, produce=12, offsets=5, end=5)


@dataclass
class Transactor:
    """Each step returns the name of its error code. `replace` makes a twin that can lag behind."""

    client: Client
    name: str
    dialect: Dialect
    producer: Producer = field(default_factory=Producer)

    def started(self, timeout_ms: int = 60_000) -> Self:
        assert self.init(timeout_ms) == "NONE"
        return self

    def init(self, timeout_ms: int = 60_000) -> str:
        self._settled(FindCoordinatorRequest[3](key=self.name, key_type=1))
        answer = self._settled(
            InitProducerIdRequest[self.dialect.init](
                transaction_timeout_ms=timeout_ms, **self._identity()
            )
        )
        if answer.error_code == 0:
            self.producer = Producer(answer.producer_id, answer.producer_epoch, 0)
        return name_of(answer.error_code)

    def add(self, *topics: str) -> list[str]:
        kind = AddPartitionsToTxnRequest.AddPartitionsToTxnTopic
        fields = {**self._identity(), "topics": [kind(name=t, partitions=[0]) for t in topics]}
        older = {f"v3_and_below_{name}": value for name, value in fields.items()}
        request = AddPartitionsToTxnRequest[self.dialect.add](**older)

        def codes() -> list[int]:
            results = self.client.call(request).results_by_topic_v3_and_below
            found = {it.name: it.results_by_partition[0].partition_error_code for it in results}
            return [] if _PASSING & {*found.values()} else [found[topic] for topic in topics]

        return list(map(name_of, wait_for("the coordinator", codes)))

    def produce(self, topic: str, value: bytes) -> str:
        """Sends the batch alone. One sequence is kept, so use one topic."""
        records = replace(batch(value, producer=self.producer), attributes=TRANSACTIONAL)
        request = produce_request(topic, records, version=self.dialect.produce)
        request.transactional_id = self.name or None
        answer = self._settled(request, lambda it: it.responses[0].partition_responses[0])
        if answer.error_code == 0:
            self.producer = replace(self.producer, sequence=self.producer.sequence + 1)
        return name_of(answer.error_code)

    def write(self, topic: str, value: bytes) -> None:
        assert self.dialect.is_v2 or self.add(topic) == ["NONE"]
        assert self.produce(topic, value) == "NONE"

    def add_offsets(self, group: str) -> str:
        request = AddOffsetsToTxnRequest[self.dialect.add](group_id=group, **self._identity())
        return name_of(self._settled(request).error_code)

    def commit_offset(self, group: str, topic: str, offset: int, **member: object) -> str:
        kind = TxnOffsetCommitRequest.TxnOffsetCommitRequestTopic
        position = kind.TxnOffsetCommitRequestPartition(partition_index=0, committed_offset=offset)
        request = TxnOffsetCommitRequest[self.dialect.offsets](
            group_id=group,
            topics=[kind(name=topic, partitions=[position])],
            **self._identity(),
            **member,
        )
        self.client.find_coordinator(group)
        return name_of(self._settled(request, lambda it: it.topics[0].partitions[0]).error_code)

    def send_offset(self, group: str, topic: str, offset: int, **member: object) -> str:
        self.client.find_coordinator(group)
        assert self.dialect.is_v2 or self.add_offsets(group) == "NONE"
        return self.commit_offset(group, topic, offset, **member)

    def commit(self) -> str:
        return self._end(committed=True)

    def abort(self) -> str:
        return self._end(committed=False)

    def describe(self) -> Any:
        request = DescribeTransactionsRequest[0](transactional_ids=[self.name])
        return self._settled(request, lambda it: it.transaction_states[0])

    def await_state(self, state: str) -> None:
        wait_for(f"{self.name} to be {state}", lambda: self.describe().transaction_state == state)

    def _end(self, **ending: bool) -> str:
        answer = self._settled(EndTxnRequest[self.dialect.end](**self._identity(), **ending))
        if answer.error_code == 0 and self.dialect.is_v2:
            self.producer = Producer(answer.producer_id, answer.producer_epoch, 0)
        return name_of(answer.error_code)

    def _identity(self) -> dict[str, object]:
        return {
            "transactional_id": self.name,
            "producer_id": self.producer.id,
            "producer_epoch": self.producer.epoch,
        }

    def _settled(self, request: Any, part: Callable[[Any], Any] = lambda whole: whole) -> Any:
        def attempt() -> list[Any]:
            answer = part(self.client.call(request))
            return [] if answer.error_code in _PASSING else [answer]

        return wait_for(f"a final answer to {request}", attempt)[0]


def name_of(code: int) -> str:
    return CODES.get(code, str(code))


def fetch_committed(client: Client, topic: str, offset: int = 0) -> Any:
    request = fetch_request(topic, offset)
    request.isolation_level = 1
    return ok(client.call(request).responses[0].partitions[0])


def committed_values(client: Client, topic: str) -> list[bytes]:
    """What a `read_committed` consumer gets, once no transaction is open in the topic."""

    def is_stable() -> bool:
        answer = fetch_committed(client, topic)
        return bool(answer.last_stable_offset == answer.high_watermark)

    wait_for(f"every transaction in {topic} to end", is_stable)
    values: list[bytes] = []
    offset = 0
    while (answer := fetch_committed(client, topic, offset)).records:
        aborted = {(it.producer_id, it.first_offset) for it in answer.aborted_transactions}
        for found in read_batches(answer.records):
            offset = found.base_offset + found.last_offset_delta + 1
            begun = {it for it in aborted if it[0] == found.producer_id and it[1] < offset}
            if found.is_control_batch:
                aborted -= begun
            elif not begun:
                values += [record.value for record in found]
    return values


def stable_offset(client: Client, group: str, topic: str) -> int | str:
    """The group's offset as `require_stable` gives it, or the name of the error."""
    client.committed(group, topic)
    wanted = OffsetFetchRequest.OffsetFetchRequestTopic(name=topic, partition_indexes=[0])
    request = OffsetFetchRequest[7](group_id=group, topics=[wanted], require_stable=True)
    found = ok(client.call(request)).topics[0].partitions[0]
    return name_of(found.error_code) if found.error_code else int(found.committed_offset)


def producers(client: Client, topic: str) -> list[Any]:
    wanted = DescribeProducersRequest.TopicRequest(name=topic, partition_indexes=[0])
    answer = client.call(DescribeProducersRequest[0](topics=[wanted]))
    return list(ok(answer.topics[0].partitions[0]).active_producers)
