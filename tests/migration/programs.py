"""Apache Kafka's broker and MirrorMaker. The test's namespaces end them."""

import shlex
import socket
import subprocess
from pathlib import Path

from harness.isolation import require_isolation
from harness.paths import printed_path
from harness.tools import KafkaTools
from harness.wait import wait_for

PATIENCE = 240.0
_SETTINGS = """
process.roles=broker,controller
node.id=1
log.dirs=kafka-data
listeners=PLAINTEXT://kafka:9092,CONTROLLER://kafka:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=1@kafka:9093
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
"""


def start_kafka(folder: Path, tools: KafkaTools) -> None:
    """It listens on kafka:9092."""

    def listens() -> bool:
        assert kafka.poll() is None, "Kafka has stopped"
        with socket.socket() as probe:
            return probe.connect_ex(("kafka", 9092)) == 0

    require_isolation()
    (folder / "kafka.properties").write_text(_SETTINGS)
    formatting = ["format", "-t", "Y2FycmlsLW1pZ3JhdGlvbg", "-c", "kafka.properties"]
    subprocess.check_call([*tools.command("kafka.tools.StorageTool"), *formatting], cwd=folder)
    kafka = subprocess.Popen([*tools.command("kafka.Kafka"), "kafka.properties"], cwd=folder)
    wait_for("Kafka", listens, PATIENCE)


def write_mirror_maker_script(folder: Path, tools: KafkaTools) -> None:
    """Kafka's own script does little more."""
    jars = printed_path("kafka/install.sh", "mirror-maker")
    *java, _, main = tools.command("org.apache.kafka.connect.mirror.MirrorMaker")
    script = folder / "connect-mirror-maker.sh"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*java, f"{jars}/*", main])} "$@"\n')
    script.chmod(0o755)
