"""The secured example, warnings about open ports, and secrets staying secret."""

import base64
import json
import re
import subprocess
import urllib.request

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.security import ADMIN, ADMIN_PASSWORD, Login, Secured
from harness.wait import PATIENCE, wait_for

EXAMPLE = ROOT / "config/secure"


def https_get(login, address, path):
    token = base64.b64encode(f"{login.user}:{login.password}".encode()).decode()
    request = urllib.request.Request(f"https://{address}{path}")
    request.add_header("Authorization", f"Basic {token}")
    tls = urllib.request.HTTPSHandler(context=login.context())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
    with opener.open(request, timeout=PATIENCE) as page:
        return page.read().decode()


@pytest.mark.isolated
def test_the_secured_example_runs_as_its_file_says_and_renews_its_certificates(tmp_path):
    script = "\n".join(re.findall(r"^#   (.*)", (EXAMPLE / "cluster.toml").read_text(), re.M))
    (tmp_path / "config").symlink_to(ROOT / "config")
    (tmp_path / "carril").symlink_to(BINARY)
    env, log, made = clean_environment(), tmp_path / "log", tmp_path / "carril-secure"
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    with log.open("w") as output:
        subprocess.check_call(["sh", "-ec", script], cwd=tmp_path, env=env, stderr=output)
    wait_for("three nodes", lambda: log.read_text().count("INFO ready") == 3)
    password = (made / "admin.password").read_text().strip()
    login = Login("localhost:9092", "SASL_SSL", made / "ca.pem", password=password)

    subprocess.check_call([EXAMPLE / "make-secrets.sh", made])
    wait_for("nine ports", lambda: log.read_text().count("reloaded the TLS files") >= 9)

    admin = AdminClient(login.librdkafka())
    admin.create_topics([NewTopic("t", 3, 3)])["t"].result(PATIENCE)
    producer = Producer({**login.librdkafka(), "enable.idempotence": True})
    for partition in range(3):
        producer.produce("t", b"x", partition=partition)
    assert producer.flush(PATIENCE) == 0
    consumer = Consumer({**login.librdkafka(), "group.id": "g"})
    consumer.assign([TopicPartition("t", partition, 0) for partition in range(3)])
    assert [message.value() for message in consumer.consume(3, PATIENCE)] == [b"x"] * 3
    consumer.close()
    assert "carril_" in https_get(login, "localhost:9193", "/metrics")
    assert password not in log.read_text()
    assert (made / "node-1/node.pem").stat().st_mode & 0o077 == 0


@pytest.mark.isolated
def test_each_open_port_beyond_loopback_gets_a_warning(nodes):
    def warnings(protocols, host, settings):
        node = Secured(nodes, protocols, settings, host=host).node
        node.flags = ["--peer-listen", f"{host}:0"]
        events = node.start().events()
        warned = [event for event in events if "beyond loopback" in event["message"]]
        return {event["listener"]: event["message"].split()[-1] for event in warned}

    everything = ["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
    open_ports = dict.fromkeys(["PLAINTEXT", "SSL", "HTTP", "PEER"], "authentication")
    closed = {"ssl.client.auth": "required", "carril.peer.secret": "x" * 16}
    assert warnings(everything, "127.0.0.1", {}) == {}
    assert warnings(everything, "0.0.0.0", {}) == {**open_ports, "SASL_PLAINTEXT": "TLS"}
    assert warnings(["SSL", "SASL_SSL"], "0.0.0.0", closed) == {"HTTP": "TLS"}
    assert warnings(["SASL_SSL"], "0.0.0.0", {**closed, "carril.http.tls": True}) == {}


def test_each_listener_advertises_its_own_address(nodes):
    secured = Secured(nodes, ["PLAINTEXT", "SASL_SSL"])
    outside = f"localhost:{secured.node.more_ports['SASL_SSL']}"
    secured.node.flags = ["--advertise", f"SASL_SSL://{outside}"]
    secured.start()
    for protocol, advertised in [("PLAINTEXT", secured.node.address), ("SASL_SSL", outside)]:
        listing = subprocess.check_output([*secured.login(protocol).kcat(), "-LJ"])
        assert json.loads(listing)["brokers"] == [{"id": 1, "name": advertised}]


def test_no_secret_shows_in_the_log_the_metrics_or_the_settings(nodes):
    peer_secret = "what only the nodes may know"
    settings = {"carril.peer.secret": peer_secret, "carril.http.tls": True}
    flags = ["--log-level", "trace", "--peer-listen", "127.0.0.1:0"]
    secured = Secured(nodes, ["SASL_SSL"], settings, flags=flags).start()
    node, login = secured.node, secured.login(mechanism="PLAIN")

    admin = AdminClient(login.librdkafka())
    (future,) = admin.describe_configs([ConfigResource("broker", "1")]).values()
    described = future.result(PATIENCE)
    metrics = https_get(login, node.http_address, "/metrics")

    sensitive = {name: entry.value for name, entry in described.items() if entry.is_sensitive}
    assert sensitive == {"carril.admin.password": None, "carril.peer.secret": None}
    assert described["carril.admin.user"].value == ADMIN
    assert "carril_tls_certificate_expiry_timestamp_seconds" in metrics
    values = [
        (entry.value, [s.value for s in entry.synonyms.values()]) for entry in described.values()
    ]
    key = secured.certificate.key.read_text().splitlines()[1]
    for secret in (ADMIN_PASSWORD, peer_secret, key):
        assert secret not in f"{node.log()} {metrics} {values}"
