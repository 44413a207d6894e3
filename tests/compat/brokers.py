"""Starts Carril or Apache Kafka, with the same settings and the same user."""

import hashlib
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path
from shutil import rmtree

from kafka.protocol.admin import AlterUserScramCredentialsRequest

from compat.case import PASSWORD, USER, Scenario, Target
from compat.java import java
from harness.admin import Admin
from harness.client import ok
from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.ports import free_port
from harness.wait import wait_for

_KAFKA_CLUSTER_ID = "Y2FycmlsLWNvbXBhdC0wMQ"
_KAFKA_START_SECONDS = 600
# Until a quorum has formed, Kafka's authorizer lets only super users vote.
_KAFKA_VOTER_LOGIN = (
    "org.apache.kafka.common.security.plain.PlainLoginModule required "
    'username="voter" password="secret" user_voter="secret";'
)


def _settings(size: int, scenario: Scenario, node_id: int) -> dict[str, object]:
    settings: dict[str, object] = {
        "num.partitions": 4,
        "default.replication.factor": size,
        "auto.create.topics.enable": str(scenario is not Scenario.NO_AUTO_CREATE).lower(),
        "group.initial.rebalance.delay.ms": 3000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "super.users": "User:voter",
        "sasl.enabled.mechanisms": "SCRAM-SHA-256",
        "connections.max.reauth.ms": 10_000,
        "broker.rack": f"RACK{node_id}",
        "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
        "leader.imbalance.check.interval.seconds": 300,
        # Kafka's default. Some tests read back records that they have dated in 1970.
        "log.retention.check.interval.ms": 300_000,
        "offsets.topic.num.partitions": 4,
        "offsets.topic.replication.factor": size,
        "transaction.state.log.num.partitions": 4,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.min.isr": min(size, 2),
    }
    if scenario is Scenario.SASL:
        # These tests put ACLs on the cluster, which would lock Kafka's nodes out of each other.
        settings["super.users"] = "User:voter;User:ANONYMOUS"
    return settings


@contextmanager
def carril(folder: Path, size: int, scenario: Scenario) -> Iterator[Target]:
    """Fails at the end if a node has panicked or exited."""
    with closing(Nodes(folder)) as nodes:
        cluster = Cluster(nodes)
        for node_id in range(1, size + 1):
            settings = _settings(size, scenario, node_id)
            cluster.add(node_id, settings, more_ports={"SASL_PLAINTEXT": free_port()})
        if size == 1:
            cluster[1].start()
        else:
            cluster.form(size)
        _prepare(cluster[1].address)
        yield Target(
            [node.address for node in cluster],
            [node.address_of("SASL_PLAINTEXT") for node in cluster],
        )


@contextmanager
def kafka(folder: Path, size: int, scenario: Scenario) -> Iterator[Target]:
    plain, sasl, quorum = ([f"127.0.0.1:{free_port()}" for _ in range(size)] for _ in range(3))
    with ExitStack() as started:
        processes = []
        for at in range(size):
            settings = _settings(size, scenario, at + 1) | {
                "node.id": at + 1,
                "process.roles": "broker,controller",
                "listeners": f"PLAINTEXT://{plain[at]},SASL_PLAINTEXT://{sasl[at]},"
                f"CONTROLLER://{quorum[at]}",
                "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,"
                "SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
                "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": (
                    "org.apache.kafka.common.security.scram.ScramLoginModule required;"
                ),
                "listener.name.controller.sasl.enabled.mechanisms": "PLAIN",
                "listener.name.controller.plain.sasl.jaas.config": _KAFKA_VOTER_LOGIN,
                "sasl.mechanism.controller.protocol": "PLAIN",
                "controller.listener.names": "CONTROLLER",
                "controller.quorum.voters": ",".join(f"{n}@{a}" for n, a in enumerate(quorum, 1)),
                "initial.broker.registration.timeout.ms": _KAFKA_START_SECONDS * 1000,
            }
            processes.append(started.enter_context(kafka_node(folder / f"node-{at + 1}", settings)))

        def all_serve() -> bool:
            assert all(p.poll() is None for p in processes), f"Kafka exited; see {folder}"
            return all(_brokers_known_to(address) == size for address in plain)

        wait_for("Kafka to start", all_serve, _KAFKA_START_SECONDS)
        _prepare(plain[0])
        yield Target(plain, sasl)


@contextmanager
def kafka_node(
    home: Path, settings: dict[str, object], *format_flags: str
) -> Iterator[subprocess.Popen[bytes]]:
    home.mkdir(parents=True)
    file = home / "server.properties"
    settings = settings | {"log.dirs": home / "data"}
    file.write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    with (home / "node.log").open("wb") as log:
        format_ = java("kafka.tools.StorageTool", "format", "-t", _KAFKA_CLUSTER_ID, "-c", file)
        subprocess.run([*format_, *format_flags], stdout=log, stderr=log, check=True)
        process = subprocess.Popen(java("kafka.Kafka", file), stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
        rmtree(home / "data")


def _brokers_known_to(address: str) -> int:
    with suppress(OSError), Admin(address) as admin:
        return len(admin.brokers())
    return 0


def _prepare(address: str) -> None:
    """Adds the user, and does once what a cold JVM takes longer over than the tests wait."""
    salt, iterations = b"compat-salt", 4096
    user = AlterUserScramCredentialsRequest.ScramCredentialUpsertion(
        name=USER,
        mechanism=1,
        iterations=iterations,
        salt=salt,
        salted_password=hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), salt, iterations),
    )
    with Admin(address) as admin:
        admin.create_topic("warm-up")
        admin.find_coordinator("warm-up")
        admin.new_producer()
        ok(admin.call(AlterUserScramCredentialsRequest[0](upsertions=[user])).results[0])


BROKERS: dict[str, Callable[[Path, int, Scenario], AbstractContextManager[Target]]] = {
    "carril": carril,
    "kafka": kafka,
}
