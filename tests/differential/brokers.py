"""One node of each broker, with the same settings."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from compat.brokers import kafka_node
from differential.line import Line
from differential.schema import Message
from harness.fixtures import Nodes
from harness.ports import free_port
from harness.wait import wait_for

# Both bear a stamp that no sequence has, so no listing shows them.
PLAIN_USER, _BARRIER = "d00000000-plain", "d00000000-barrier"
PASSWORD = "secret"
# Kafka does not let the cluster's settings go without it.
REQUIRED_SETTING = {"Name": "min.insync.replicas", "Value": "1"}

_START_SECONDS = 300
_SETTINGS: dict[str, object] = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "broker.rack": "rack",
    "group.initial.rebalance.delay.ms": 0,
    "max.incremental.fetch.session.cache.slots": 100_000,
    "log.retention.check.interval.ms": 3_600_000,
    "num.partitions": 2,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "sasl.enabled.mechanisms": "SCRAM-SHA-256,SCRAM-SHA-512,PLAIN",
    "super.users": "User:ANONYMOUS",
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
}
_SCRAM = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_KAFKA_SETTINGS: dict[str, object] = {
    "node.id": 1,
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT"
    ),
    "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": _SCRAM,
    "listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config": _SCRAM,
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'user_{PLAIN_USER}="{PASSWORD}";'
    ),
    # What Kafka would do later or in the background, it does at once or never.
    "controller.quorum.append.linger.ms": 0,
    "group.consumer.assignment.interval.ms": 0,
    "group.consumer.assignor.offload.enable": "false",
    "group.coordinator.append.linger.ms": 0,
    "log.cleaner.backoff.ms": 3_600_000,
    "log.initial.task.delay.ms": 3_600_000,
    # A busy machine must not get the node fenced.
    "broker.session.timeout.ms": _START_SECONDS * 1000,
    "initial.broker.registration.timeout.ms": _START_SECONDS * 1000,
}


@dataclass(frozen=True)
class Broker:
    plain: str
    sasl: str


@contextmanager
def carril(folder: Path) -> Iterator[Broker]:
    """Fails at the end if the node has panicked or exited."""
    with closing(Nodes(folder)) as nodes:
        settings = _SETTINGS | {"carril.peer.listener": f"127.0.0.1:{free_port()}"}
        node = nodes.start(settings=settings, more_ports={"SASL_PLAINTEXT": free_port()})
        _prepare(node.address)
        yield Broker(node.address, node.address_of("SASL_PLAINTEXT"))


@contextmanager
def kafka(folder: Path) -> Iterator[Broker]:
    plain, sasl, quorum = (f"127.0.0.1:{free_port()}" for _ in range(3))
    listeners = f"PLAINTEXT://{plain},SASL_PLAINTEXT://{sasl},CONTROLLER://{quorum}"
    addresses = {"listeners": listeners, "controller.quorum.bootstrap.servers": quorum}
    with kafka_node(folder, _SETTINGS | _KAFKA_SETTINGS | addresses, "--standalone") as process:

        def serves() -> bool:
            assert process.poll() is None, f"Kafka exited; see {folder}"
            with suppress(OSError), closing(Line(plain)) as line:
                return bool(line.ask("Metadata", 12).get("Brokers"))
            return False

        wait_for("Kafka to start", serves, _START_SECONDS)
        _prepare(plain)
        yield Broker(plain, sasl)


def credential(user: str, mechanism: int = 1, iterations: int = 4096) -> Message:
    salted = hashlib.pbkdf2_hmac(
        "sha512" if mechanism == 2 else "sha256", PASSWORD.encode(), b"salt", iterations
    )
    named = {"Name": user, "Mechanism": mechanism, "Iterations": iterations}
    return named | {"Salt": b"salt", "SaltedPassword": salted}


def catch_up(kafka: Line) -> None:
    """Waits until Kafka's broker has acted on all that its controller has decided.

    It shows a change before it acts on it, but takes one change at a time. So once it shows the
    second of two more, it has acted on all before them.
    """
    for _ in range(2):
        _pass_barrier(kafka)


def _pass_barrier(kafka: Line) -> None:
    rate = {"Key": "consumer_byte_rate", "Value": time.time_ns() // 1000}
    entity = [{"EntityType": "client-id", "EntityName": _BARRIER}]
    kafka.ask("AlterClientQuotas", 1, Entries=[{"Entity": entity, "Ops": [rate]}])

    def is_shown() -> bool:
        wanted = [{"EntityType": "client-id", "Match": _BARRIER}]
        entries = kafka.ask("DescribeClientQuotas", 1, Components=wanted)["Entries"]
        return any(rate in entry["Values"] for entry in entries)

    wait_for("Kafka's broker to catch up", is_shown)


def clear(kafka: Line) -> None:
    """Removes what the last sequence has left, unless a stamp hides it."""
    topics = kafka.ask("Metadata", 12, Topics=None)["Topics"]
    names = [topic["Name"] for topic in topics if not topic["IsInternal"]]
    kafka.ask("DeleteTopics", 5, TopicNames=names, TimeoutMs=30_000)
    kafka.ask("DeleteGroups", 2, GroupsNames=[""])
    anything = dict.fromkeys(["ResourceNameFilter", "PrincipalFilter", "HostFilter"])
    codes = ["ResourceTypeFilter", "PatternTypeFilter", "Operation", "PermissionType"]
    kafka.ask("DeleteAcls", 3, Filters=[anything | dict.fromkeys(codes, 1)])
    lifted = [
        {"Entity": it["Entity"], "Ops": [value | {"Remove": True} for value in it["Values"]]}
        for it in kafka.ask("DescribeClientQuotas", 1)["Entries"]
    ]
    kafka.ask("AlterClientQuotas", 1, Entries=lifted)
    cluster = {"ResourceType": 4, "ResourceName": "", "Configs": [REQUIRED_SETTING]}
    kafka.ask("AlterConfigs", 2, Resources=[cluster, {"ResourceType": 4, "ResourceName": "1"}])
    catch_up(kafka)


def _prepare(address: str) -> None:
    """Has the internal topics made and loaded, and a block of producer ids fetched."""
    with closing(Line(address)) as line:

        def is_ready() -> bool:
            replies = [
                line.ask("FindCoordinator", 3, Key=_BARRIER, KeyType=0),
                line.ask("FindCoordinator", 3, Key=_BARRIER, KeyType=1),
                line.ask("OffsetFetch", 7, GroupId=_BARRIER),
                line.ask("InitProducerId", 4, TransactionalId=_BARRIER, TransactionTimeoutMs=1),
            ]
            return not any(reply["ErrorCode"] for reply in replies)

        wait_for(f"the coordinators at {address}", is_ready, _START_SECONDS)
        line.ask("AlterUserScramCredentials", 0, Upsertions=[credential(PLAIN_USER)])
