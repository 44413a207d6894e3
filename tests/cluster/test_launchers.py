"""`make cluster`, and the commands of docker/compose.yaml, give clusters that survive a node."""

import os
import re
import signal
import subprocess

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from harness.admin import Admin
from harness.isolation import require_isolation
from harness.network import add_bridge, add_host
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.wait import PATIENCE, wait_for, wait_until_equal

pytestmark = pytest.mark.isolated

PORTS = (9092, 9093, 9094)
BOOTSTRAP = {"bootstrap.servers": ",".join(f"localhost:{port}" for port in PORTS), "log_level": 2}


def launch(command, log, **options):
    """The namespace ends the process, if the test does not."""
    require_isolation()
    with log.open("a") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, **options)


def wait_formed(log):
    wait_for("three nodes", lambda: log.read_text().count("INFO ready") == 3)
    with Admin("localhost:9092") as admin:
        wait_until_equal("the voters", lambda: wait_for("one", admin.quorum).voters, {1, 2, 3})
        admin.create_topic("t", partitions=3)
        assert {len(placement.isr) for placement in admin.placements().values()} == {3}


def check_round_trip():
    producer = Producer({**BOOTSTRAP, "enable.idempotence": True})
    for partition in range(3):
        producer.produce("t", b"x", partition=partition)
    assert producer.flush(PATIENCE) == 0
    consumer = Consumer({**BOOTSTRAP, "group.id": "g"})
    consumer.assign([TopicPartition("t", partition, 0) for partition in range(3)])
    assert sorted(message.partition() for message in consumer.consume(3, PATIENCE)) == [0, 1, 2]
    consumer.close()


def test_make_cluster_serves_on_three_ports_until_ctrl_c(tmp_path):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    (tmp_path / "target/release").mkdir(parents=True)
    (tmp_path / "target/release/carril").symlink_to(BINARY)
    log, make = tmp_path / "log", ["make", "-f", ROOT / "Makefile", "--old-file=release", "cluster"]
    job = launch(make, log, cwd=tmp_path, env=clean_environment(), start_new_session=True)

    wait_formed(log)
    check_round_trip()
    os.killpg(job.pid, signal.SIGINT)
    job.wait(PATIENCE)
    stops = "carril-cluster/*/clean-stop"
    wait_until_equal("the clean stops", lambda: len(list(tmp_path.glob(stops))), 3)


def test_the_compose_files_nodes_find_each_other_by_name_and_serve_the_host(tmp_path):
    """Namespaces, a hosts file and port forwarding stand in for the container engine."""
    services = re.findall(
        r'^  (\S+):\n    <<: \*node\n    command: >-\n(.*?)    ports: \["127.0.0.1:(\d+):(\d+)"',
        (ROOT / "docker/compose.yaml").read_text(),
        re.DOTALL | re.MULTILINE,
    )
    image_env = dict(re.findall(r"(CARRIL_\w+)=(\S+)", (ROOT / "docker/Dockerfile").read_text()))
    add_bridge()
    hosts = {name: add_host(number) for number, (name, *_) in enumerate(services, start=1)}
    names = "".join(f"{host.address} {name}\n" for name, host in hosts.items())
    (tmp_path / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
    subprocess.check_call(["mount", "--bind", tmp_path / "hosts", "/etc/hosts"])

    log, jobs = tmp_path / "log", []
    for name, command, published, inner in services:
        hosts[name].publish(int(inner), as_port=int(published))
        env = {**clean_environment(), **image_env, "CARRIL_DATA_DIR": str(tmp_path / name)}
        jobs.append(launch([*hosts[name].prefix, BINARY, *command.split()], log, env=env))

    wait_formed(log)
    jobs[0].kill()
    check_round_trip()
