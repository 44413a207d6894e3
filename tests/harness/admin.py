"""Single requests about the cluster: where replicas are, who votes, and changes to either."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from kafka.protocol.admin import (
    AlterPartitionReassignmentsRequest,
    CreateTopicsRequest,
    DescribeConfigsRequest,
    DescribeQuorumRequest,
    IncrementalAlterConfigsRequest,
    ListTransactionsRequest,
)

from harness.client import Client, ok

_TIMEOUT_MS = 20_000


class Resource(IntEnum):
    TOPIC = 2
    BROKER = 4
    GROUP = 32


@dataclass(frozen=True)
class Placement:
    """What Metadata says of one partition. An offline one has leader -1."""

    leader: int
    epoch: int
    replicas: list[int]
    isr: set[int]

    @property
    def is_whole(self) -> bool:
        return self.leader in self.isr and self.isr == set(self.replicas)

    @property
    def followers(self) -> list[int]:
        return [node for node in self.replicas if node != self.leader]


@dataclass(frozen=True)
class Quorum:
    leader: int
    term: int
    committed: int
    voters: set[int]
    learners: set[int]
    # The members that lack committed entries, such as a voter whose disk is gone.
    behind: set[int]


class Admin(Client):
    def placements(self) -> dict[tuple[str, int], Placement]:
        return {
            (topic.name, p.partition_index): Placement(
                p.leader_id, p.leader_epoch, list(p.replica_nodes), set(p.isr_nodes)
            )
            for topic in self.metadata().topics
            for p in topic.partitions
        }

    def brokers(self) -> set[int]:
        return {broker.node_id for broker in self.metadata().brokers}

    def quorum(self) -> Quorum | None:
        """None if no leader answers."""
        kind = DescribeQuorumRequest.TopicData
        log = kind(
            topic_name="__cluster_metadata", partitions=[kind.PartitionData(partition_index=0)]
        )
        answer = self.call(DescribeQuorumRequest[2](topics=[log]))
        if answer.error_code:
            return None
        state = ok(answer.topics[0].partitions[0])
        members = [*state.current_voters, *state.observers]
        return Quorum(
            leader=state.leader_id,
            term=state.leader_epoch,
            committed=state.high_watermark,
            voters={voter.replica_id for voter in state.current_voters},
            learners={learner.replica_id for learner in state.observers},
            behind={m.replica_id for m in members if m.log_end_offset < state.high_watermark},
        )

    def open_transactions(self) -> list[str]:
        """The ids with an open transaction that this node coordinates. It may still be loading."""
        answer = self.call(ListTransactionsRequest[0](state_filters=["Ongoing"]))
        return [listed.transactional_id for listed in answer.transaction_states]

    def create_topic_on(
        self, topic: str, replicas: Sequence[int], configs: Mapping[str, object]
    ) -> None:
        kind = CreateTopicsRequest.CreatableTopic
        new = kind(
            name=topic,
            num_partitions=-1,
            replication_factor=-1,
            assignments=[kind.CreatableReplicaAssignment(partition_index=0, broker_ids=replicas)],
            configs=[kind.CreatableTopicConfig(name=k, value=str(v)) for k, v in configs.items()],
        )
        ok(self.call(CreateTopicsRequest[7](topics=[new], timeout_ms=_TIMEOUT_MS)).topics[0])

    def reassign(self, topic: str, partition: int, replicas: Sequence[int]) -> None:
        kind = AlterPartitionReassignmentsRequest.ReassignableTopic
        target = kind.ReassignablePartition(partition_index=partition, replicas=list(replicas))
        topics = [kind(name=topic, partitions=[target])]
        answer = self.call(
            AlterPartitionReassignmentsRequest[0](timeout_ms=_TIMEOUT_MS, topics=topics)
        )
        ok(ok(answer).responses[0].partitions[0])

    def try_configure(self, resource: Resource, name: str, settings: Mapping[str, object]) -> Any:
        kind = IncrementalAlterConfigsRequest.AlterConfigsResource
        configs = [
            kind.AlterableConfig(name=setting, config_operation=0, value=str(value))
            for setting, value in settings.items()
        ]
        change = kind(resource_type=resource.value, resource_name=name, configs=configs)
        return self.call(IncrementalAlterConfigsRequest[1](resources=[change])).responses[0]

    def setting(self, topic: str, name: str) -> str:
        wanted = DescribeConfigsRequest.DescribeConfigsResource(
            resource_type=Resource.TOPIC.value, resource_name=topic, configuration_keys=[name]
        )
        answer = self.call(DescribeConfigsRequest[4](resources=[wanted]))
        return str(ok(answer.results[0]).configs[0].value)
