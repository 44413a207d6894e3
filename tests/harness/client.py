"""Single requests about one partition or group. Each returns that one's part of the answer."""

from collections.abc import Mapping
from typing import Any, SupportsBytes

from kafka import errors
from kafka.protocol.admin import CreateTopicsRequest
from kafka.protocol.consumer import (
    FetchRequest,
    ListOffsetsRequest,
    OffsetCommitRequest,
    OffsetFetchRequest,
)
from kafka.protocol.metadata import FindCoordinatorRequest, MetadataRequest
from kafka.protocol.producer import InitProducerIdRequest, ProduceRequest

from harness.batch import Producer, read_batches
from harness.wait import wait_for
from harness.wire import Connection

LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
_TIMEOUT_MS = 20_000


def error_of(answer: Any) -> str:
    """kafka-python's name for an answer's error code, such as NO_ERROR or CORRUPT_MESSAGE."""
    return str(errors.for_code(answer.error_code).message)


def ok(answer: Any) -> Any:
    assert answer.error_code == 0, f"{error_of(answer)}: {answer}"
    return answer


def produce_request(
    topic: str, records: SupportsBytes, partition: int = 0, acks: int = -1, version: int = 9
) -> Any:
    kind = ProduceRequest.TopicProduceData
    data = kind.PartitionProduceData(index=partition, records=bytes(records))
    return ProduceRequest[version](
        transactional_id=None,
        acks=acks,
        timeout_ms=_TIMEOUT_MS,
        topic_data=[kind(name=topic, partition_data=[data])],
    )


def fetch_request(
    topic: str,
    offset: int,
    partition: int = 0,
    wait_ms: int = 0,
    max_bytes: int = 1 << 20,
    version: int = 12,
) -> Any:
    kind = FetchRequest.FetchTopic
    wanted = kind.FetchPartition(
        partition=partition, fetch_offset=offset, partition_max_bytes=max_bytes
    )
    return FetchRequest[version](
        max_wait_ms=wait_ms, min_bytes=1, topics=[kind(topic=topic, partitions=[wanted])]
    )


class Client(Connection):
    def try_create_topic(
        self,
        topic: str,
        partitions: int = 1,
        configs: Mapping[str, object] | None = None,
        replicas: int = -1,
    ) -> Any:
        kind = CreateTopicsRequest.CreatableTopic
        settings = [
            kind.CreatableTopicConfig(name=name, value=str(value))
            for name, value in (configs or {}).items()
        ]
        new = kind(
            name=topic, num_partitions=partitions, replication_factor=replicas, configs=settings
        )
        return self.call(CreateTopicsRequest[7](topics=[new], timeout_ms=_TIMEOUT_MS)).topics[0]

    def create_topic(
        self,
        topic: str,
        partitions: int = 1,
        configs: Mapping[str, object] | None = None,
        replicas: int = -1,
    ) -> None:
        ok(self.try_create_topic(topic, partitions, configs, replicas))

    def metadata(self, *topics: str) -> Any:
        """The whole answer, about all topics if none is named. It creates no topic."""
        named = [MetadataRequest.MetadataRequestTopic(name=topic) for topic in topics]
        return self.call(MetadataRequest[12](topics=named or None, allow_auto_topic_creation=False))

    def produce(
        self, topic: str, records: SupportsBytes, partition: int = 0, acks: int = -1
    ) -> Any:
        answer = self.call(produce_request(topic, records, partition, acks))
        return answer.responses[0].partition_responses[0]

    def fetch(self, topic: str, offset: int, partition: int = 0, max_bytes: int = 1 << 20) -> Any:
        answer = self.call(fetch_request(topic, offset, partition, max_bytes=max_bytes))
        return ok(answer).responses[0].partitions[0]

    def list_offset(self, topic: str, timestamp: int, partition: int = 0) -> Any:
        kind = ListOffsetsRequest.ListOffsetsTopic
        wanted = kind.ListOffsetsPartition(partition_index=partition, timestamp=timestamp)
        topics = [kind(name=topic, partitions=[wanted])]
        answer = self.call(ListOffsetsRequest[7](replica_id=-1, topics=topics))
        return answer.topics[0].partitions[0]

    def start_offset(self, topic: str, partition: int = 0) -> int:
        return int(ok(self.list_offset(topic, EARLIEST, partition)).offset)

    def end_offset(self, topic: str, partition: int = 0) -> int:
        return int(ok(self.list_offset(topic, LATEST, partition)).offset)

    def batches(self, topic: str, partition: int = 0) -> list[Any]:
        """Every batch from the partition's start to its high watermark, markers included."""
        offset, end = self.start_offset(topic, partition), self.end_offset(topic, partition)
        found: list[Any] = []
        while offset < end:
            data = ok(self.fetch(topic, offset, partition)).records
            fresh = [batch for batch in read_batches(data) if batch.last_offset >= offset]
            assert fresh, f"nothing at offset {offset} of {topic}-{partition}, which ends at {end}"
            found += fresh
            offset = fresh[-1].last_offset + 1
        return found

    def read_all(self, topic: str, partition: int = 0) -> list[Any]:
        """Every record from the partition's start to its high watermark."""
        start = self.start_offset(topic, partition)
        records = (record for batch in self.batches(topic, partition) for record in batch)
        return [record for record in records if record.offset >= start]

    def values(self, topic: str, partition: int = 0) -> list[bytes | None]:
        return [record.value for record in self.read_all(topic, partition)]

    def new_producer(self) -> Producer:
        request = InitProducerIdRequest[4](transactional_id=None, transaction_timeout_ms=60_000)
        answer = self._once_available(request)
        return Producer(answer.producer_id, answer.producer_epoch, 0)

    def find_coordinator(self, group: str) -> Any:
        return self._once_available(FindCoordinatorRequest[3](key=group))

    def commit(
        self, group: str, topic: str, offset: int, partition: int = 0, metadata: str = ""
    ) -> Any:
        """Commits for a group without members. This node must be its coordinator."""
        kind = OffsetCommitRequest.OffsetCommitRequestTopic
        position = kind.OffsetCommitRequestPartition(
            partition_index=partition, committed_offset=offset, committed_metadata=metadata
        )
        topics = [kind(name=topic, partitions=[position])]
        answer = self.call(OffsetCommitRequest[8](group_id=group, topics=topics))
        return answer.topics[0].partitions[0]

    def committed(self, group: str, topic: str, partition: int = 0) -> int:
        """The committed offset or -1, once this node has loaded the group."""
        self.find_coordinator(group)
        wanted = OffsetFetchRequest.OffsetFetchRequestTopic(
            name=topic, partition_indexes=[partition]
        )
        answer = self._once_available(OffsetFetchRequest[7](group_id=group, topics=[wanted]))
        return int(ok(answer.topics[0].partitions[0]).committed_offset)

    def _once_available(self, request: Any) -> Any:
        def attempt() -> list[Any]:
            answer = self.call(request)
            return [] if errors.for_code(answer.error_code).retriable else [ok(answer)]

        return wait_for(f"a final answer to {request}", attempt)[0]


def commit(client: Client, group: str, topic: str, offset: int, partition: int = 0) -> None:
    """Waits until the node has loaded the group, and demands that the commit is taken."""
    client.committed(group, topic)
    ok(client.commit(group, topic, offset, partition))
