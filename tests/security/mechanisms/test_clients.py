"""Every client writes and reads over every protocol and mechanism that it has."""

import json
import subprocess
import sys
import uuid
from dataclasses import asdict

import pytest
from confluent_kafka import admin

from harness.client import Client
from harness.paths import DEPS, ROOT
from harness.security import Login, Secured
from harness.wait import PATIENCE
from security.mechanisms.bare import SCRAM
from security.mechanisms.trips import SECONDS, Trip, outcomes

MECHANISMS = ["PLAIN", *SCRAM, "OAUTHBEARER"]
DIALECTS = {
    "kafka-python-3": Login.kafka_python,
    "kafka-python-2.0.2": Login.kafka_python,
    "confluent-kafka": Login.librdkafka,
    "kcat": Login.librdkafka,
    "java": Login.java,
}


def with_kcat(trip):
    options = {**trip.config, "auto.offset.reset": "earliest", "fetch.wait.max.ms": 50}
    kcat = ["kcat", "-q", *(f"-X{name}={value}" for name, value in options.items())]
    for mode in (["-P", "-t"], ["-c1", "-f%s", "-G", trip.topic]):
        command, value = [*kcat, *mode, trip.topic], trip.topic.encode()
        done = subprocess.run(command, input=value, capture_output=True, timeout=SECONDS)
        assert done.returncode == 0, done.stderr.decode()
    return done.stdout


@pytest.fixture
def drive(request, tmp_path):
    def drive(client, trips, *args):
        if client == "kcat":
            return outcomes(with_kcat, trips)
        job = json.dumps([asdict(trip) for trip in trips])
        if client == "java":
            tools = request.getfixturevalue("tools")
            return json.loads(tools.run("SecuredTrips", tmp_path, *args, stdin=job))
        python = DEPS / "venv-old/bin/python" if client.endswith("2.0.2") else sys.executable
        module = "with_confluent_kafka" if client == "confluent-kafka" else "with_kafka_python"
        command = [python, "-m", f"security.mechanisms.{module}"]
        return json.loads(subprocess.check_output(command, input=job.encode(), cwd=ROOT / "tests"))

    return drive


def reserve(secured, users):
    """For each, a topic and group name that only that user may use."""
    names = [f"trip-{uuid.uuid4().hex[:8]}" for _ in users]
    rule = ("*", admin.AclOperation.ALL, admin.AclPermissionType.ALLOW)
    acls = [
        admin.AclBinding(kind, name, admin.ResourcePatternType.LITERAL, f"User:{user}", *rule)
        for name, user in zip(names, users, strict=True)
        for kind in (admin.ResourceType.TOPIC, admin.ResourceType.GROUP)
    ]
    client = admin.AdminClient(secured.login().librdkafka())
    topics = [admin.NewTopic(name, 1) for name in names]
    for future in [*client.create_topics(topics).values(), *client.create_acls(acls).values()]:
        future.result(PATIENCE)
    return names


def ways_in(secured, passwords, client):
    """Each with the user whom the node must take the client for."""
    certificate = secured.authority.issue("/CN=carol")
    bob = {"user": "bob", "password": passwords["bob"]}
    yield "ANONYMOUS", secured.login("PLAINTEXT")
    yield "ANONYMOUS", secured.login("SSL")
    yield "carol", secured.login("SSL", certificate=certificate)
    yield "bob", secured.login("SASL_SSL", certificate=certificate, **bob)
    for protocol in ("SASL_PLAINTEXT", "SASL_SSL"):
        for mechanism in ["PLAIN", *SCRAM]:
            yield "bob", secured.login(protocol, mechanism=mechanism, **bob)
        # kcat can send only unsigned tokens.
        if client != "kcat":
            yield "alice", secured.login(protocol, mechanism="OAUTHBEARER")
    # kafka-python does not escape names.
    if not client.startswith("kafka-python"):
        yield "o=c,d", secured.login(user="o=c,d", password=passwords["o=c,d"])


def trip(client, login, topic, token):
    return Trip(DIALECTS[client](login), topic, token if login.mechanism == "OAUTHBEARER" else None)


@pytest.mark.parametrize("client", DIALECTS)
def test_a_client_writes_and_reads_as_its_own_user_every_way(
    secured, passwords, keys, drive, client
):
    users, logins = zip(*ways_in(secured, passwords, client), strict=True)
    topics, token = reserve(secured, users), keys["RSA"].token("RS256")

    trips = [trip(client, *pair, token) for pair in zip(logins, topics, strict=True)]
    read = drive(client, trips)

    ways = zip(logins, topics, read, strict=True)
    assert [(login, got) for login, topic, got in ways if got != topic] == []


@pytest.mark.parametrize("client", ["java", "confluent-kafka"])
def test_a_client_reports_a_refusal_in_kafkas_words(secured, keys, drive, client):
    token = keys["P-256"].token(aud="shop")
    logins = [secured.login(mechanism=m, user="bob", password="wrong") for m in MECHANISMS]

    errors = drive(client, [trip(client, login, "never", token) for login in logins])

    words = [
        "Authentication failed: Invalid username or password",
        *(f"invalid credentials with SASL mechanism {mechanism}" for mechanism in SCRAM),
        "invalid_token",
    ]
    for error, expected in zip(errors, words, strict=True):
        assert expected in error


def test_kcats_unsigned_token_is_refused(secured):
    unsigned = [
        "-Xenable.sasl.oauthbearer.unsecure.jwt=true",
        "-Xsasl.oauthbearer.config=principal=admin",
    ]
    command = [*secured.login(mechanism="OAUTHBEARER").kcat(), *unsigned, "-L", "-m", str(PATIENCE)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as kcat:
        try:
            assert any("invalid_token" in line for line in kcat.stderr)
        finally:
            kcat.kill()
    secured.node.wait_for_text("the algorithm 'none' is not accepted")


def test_java_authenticates_anew_and_loses_no_record(nodes, every_mechanism, keys, drive):
    settings = every_mechanism | {
        "connections.max.reauth.ms": 2000,
        "allow.everyone.if.no.acl.found": "true",
    }
    secured, token = Secured(nodes, settings=settings).start(), keys["P-256"].token()
    trips = [trip("java", secured.login(mechanism=name), name, token) for name in MECHANISMS]

    with Client(secured.node.address) as client:
        for topic in MECHANISMS:
            client.create_topic(topic, 1)
        sent = drive("java", trips, "linger")
        assert sent == [str(client.end_offset(topic, 0)) for topic in MECHANISMS]
