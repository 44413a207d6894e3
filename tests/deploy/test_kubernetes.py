"""The manifest is held to Kubernetes's schemas, and its pods run as plain processes."""

import itertools
import re
import subprocess
from contextlib import closing, suppress

import kubernetes_validate
import pytest
import yaml
from confluent_kafka import Consumer, Producer, TopicPartition

from harness.admin import Admin
from harness.metrics import http_get
from harness.network import add_bridge, add_host
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.wait import PATIENCE, wait_for, wait_until_equal

OBJECTS = list(yaml.safe_load_all((ROOT / "config/kubernetes/carril.yaml").read_text()))
SERVICE, HEADLESS, BUDGET, SET = (each["spec"] for each in OBJECTS)
POD = SET["template"]["spec"]
(CONTAINER,) = POD["containers"]
PORTS = {port["name"]: port["containerPort"] for port in CONTAINER["ports"]}
IMAGE_ENV = dict(re.findall(r"(CARRIL_\w+)=(\S+)", (ROOT / "docker/Dockerfile").read_text()))


@pytest.mark.parametrize("version", ["1.28", "1.37"])
def test_each_object_fits_its_schema_and_has_no_unknown_field(version):
    for each in OBJECTS:
        assert kubernetes_validate.validate(each, version, strict=True) == version
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate({**OBJECTS[3], "spec": {**SET, "replica": 3}}, version, True)


def test_the_objects_refer_to_each_other():
    selectors = [SERVICE["selector"], HEADLESS["selector"]]
    selectors += [BUDGET["selector"]["matchLabels"], SET["selector"]["matchLabels"]]
    assert selectors == [SET["template"]["metadata"]["labels"]] * 4
    assert SET["serviceName"] == OBJECTS[1]["metadata"]["name"]
    assert all(PORTS[p["targetPort"]] == p["port"] for p in SERVICE["ports"] + HEADLESS["ports"])
    claims = [claim["metadata"] for claim in SET["volumeClaimTemplates"]]
    mounted = {mount["name"] for mount in CONTAINER["volumeMounts"]}
    assert mounted == {volume["name"] for volume in POD["volumes"] + claims}


class Pods:
    """Network namespaces and a hosts file stand in for Kubernetes. Each start has a new address."""

    def __init__(self, folder):
        add_bridge()
        self._folder, self._numbers = folder, itertools.count(1)
        self.addresses, self._processes = {}, {}
        self._publish()
        subprocess.check_call(["mount", "--bind", folder / "hosts", "/etc/hosts"])

    def start(self, index):
        host = add_host(next(self._numbers))
        root = self._folder / f"carril-{index}"
        (root / "etc/carril/peer").mkdir(parents=True, exist_ok=True)
        (root / "etc/carril/peer/secret").write_text("0123456789abcdef" * 4)
        env = {k: f"{root}{v}" if v[0] == "/" else v for k, v in environment(index).items()}
        command = [*host.prefix, BINARY, "serve"]
        self._processes[index] = subprocess.Popen(command, env={**clean_environment(), **env})
        self.addresses[index] = host.address
        # As in Kubernetes, a pod's name may resolve only after it has started.
        self.wait_for_probe(index, "startupProbe")
        self._publish()

    def delete(self, index):
        self._processes[index].terminate()
        assert self._processes[index].wait(PATIENCE) == 0
        del self.addresses[index]
        self._publish()

    def wait_for_probe(self, index, probe):
        request = CONTAINER[probe]["httpGet"]
        address = f"{self.addresses[index]}:{PORTS[request['port']]}"

        def passes():
            with suppress(ConnectionError):
                return http_get(address, request["path"]).status == 200
            return False

        wait_for(f"the {probe} of pod {index}", passes, 60)

    def _publish(self):
        lines = ["127.0.0.1 localhost"]
        for index, address in self.addresses.items():
            name = f"carril-{index}.{SET['serviceName']}"
            lines.append(f"{address} {name} {name}.shop.svc")
        (self._folder / "hosts").write_text("\n".join(lines) + "\n")


def environment(index):
    fields = {
        "metadata.name": f"carril-{index}",
        "metadata.namespace": "shop",
        "metadata.labels['apps.kubernetes.io/pod-index']": str(index),
    }
    env = {}
    for each in CONTAINER["env"]:
        value = each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        env[each["name"]] = re.sub(r"\$\((\w+)\)", lambda found: env[found[1]], value)
    return {**IMAGE_ENV, **env}


@pytest.mark.isolated
def test_its_pods_form_a_cluster_and_survive_an_update_that_changes_every_address(tmp_path):
    def in_sync():
        with Admin(f"{pods.addresses[0]}:9092") as admin:
            return admin.placements()["orders", 0].isr

    def client():
        return {"bootstrap.servers": f"{pods.addresses[0]}:9092", "log_level": 2}

    pods, indexes = Pods(tmp_path), range(SET["replicas"])
    for index in indexes:
        pods.start(index)
    for index in indexes:
        pods.wait_for_probe(index, "readinessProbe")
    with Admin(f"{pods.addresses[0]}:9092") as admin:
        wait_until_equal("the voters", lambda: wait_for("one", admin.quorum).voters, {0, 1, 2})
        admin.create_topic("orders")

    for index in reversed(indexes):
        producer = Producer({**client(), "enable.idempotence": True})
        producer.produce("orders", b"%d" % index)
        assert producer.flush(PATIENCE) == 0
        pods.delete(index)
        pods.start(index)
        pods.wait_for_probe(index, "readinessProbe")
        pods.wait_for_probe(index, "livenessProbe")
        wait_until_equal("the in-sync set", in_sync, {0, 1, 2})

    with closing(Consumer({**client(), "group.id": "billing"})) as consumer:
        consumer.assign([TopicPartition("orders", 0, 0)])
        assert [each.value() for each in consumer.consume(3, PATIENCE)] == [b"2", b"1", b"0"]
