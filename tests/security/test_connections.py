"""Connections over raw sockets: TLS, what a login may not change, limits, and listeners."""

import contextlib
import hashlib
import random
import socket
import ssl
import struct
import time

import pytest
from kafka.protocol.admin import AlterUserScramCredentialsRequest
from kafka.protocol.metadata import ApiVersionsRequest, MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from harness.batch import batch, read_records
from harness.client import Client, error_of, fetch_request, ok, produce_request
from harness.fixtures import Nodes
from harness.security import ADMIN, ADMIN_PASSWORD, PROTOCOLS, Authority, Secured
from harness.wait import wait_for, wait_until_equal

MIB = 1 << 20
VERSIONS = [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]
SETTINGS = {
    "carril.http.metrics.public": "true",
    "connection.failed.authentication.delay.ms": 0,
    "connections.max.reauth.ms": 3_600_000,
    "message.max.bytes": 16 * MIB,
    "super.users": "User:certified",
}


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with contextlib.closing(Nodes(tmp_path_factory.mktemp("connections"))) as nodes:
        yield Secured(nodes, settings=SETTINGS).start()


@pytest.fixture
def topic(secured, name):
    with log_in(connect(secured.login())) as client:
        client.create_topic(name)
    return name


def connect(login, context=None):
    client = Client(login.address)
    if login.has_tls:
        context = context or login.context()
        client.socket = context.wrap_socket(
            client.socket, server_hostname="localhost", suppress_ragged_eofs=False
        )
    return client


def try_login(client, user, password):
    ok(client.call(SaslHandshakeRequest[1](mechanism="PLAIN")))
    return client.call(SaslAuthenticateRequest[1](auth_bytes=f"\0{user}\0{password}".encode()))


def log_in(client):
    ok(try_login(client, ADMIN, ADMIN_PASSWORD))
    return client


def limited_to(version, login):
    context = login.context()
    context.minimum_version = context.maximum_version = version
    return context


def cause_of_closing(node, client):
    peer = "{}:{}".format(*client.getsockname())

    def logged():
        return next((e["cause"] for e in node.events() if e.get("peer") == peer), None)

    return wait_for(f"a log line about {peer}", logged)


def drain(connection):
    with contextlib.suppress(ConnectionError):
        while connection.recv(65536):
            pass


class Tampered:
    """A TLS socket whose bytes pass through `tamper` on their way out."""

    def __init__(self, raw, context, tamper):
        self.raw, self.tamper = raw, tamper
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_hostname="localhost")

    def sendall(self, data):
        """The end of the handshake leaves in one piece with the first data."""
        self._drive(self._tls.write, data)
        self._flush()

    def recv(self, size):
        return self._drive(self._tls.read, size)

    def close(self):
        self.raw.close()

    def _drive(self, step, argument):
        while True:
            try:
                return step(argument)
            except ssl.SSLWantReadError:
                self._flush()
                if not (received := self.raw.recv(65536)):
                    raise ConnectionResetError from None
                self._incoming.write(received)

    def _flush(self):
        if data := self._outgoing.read():
            for piece in self.tamper(data):
                self.raw.sendall(piece)


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_pipelined_records_of_every_size_cross_tls_intact(secured, topic, version):
    rng = random.Random(version)
    sizes = [*range(16_240, 16_400, 7), *(int(2 ** rng.uniform(0, 19)) for _ in range(60)), 5 * MIB]
    values = [rng.randbytes(size) for size in rng.sample(sizes, len(sizes))]
    with log_in(connect(secured.login(), limited_to(version, secured.login()))) as client:
        for value in values:
            client.send(produce_request(topic, batch(value)))
        offsets = [ok(client.receive().responses[0].partition_responses[0]) for _ in values]
        assert [answer.base_offset for answer in offsets] == list(range(len(values)))

        for offset in range(len(values)):
            client.send(fetch_request(topic, offset, max_bytes=1))
        fetched = [client.receive().responses[0].partitions[0].records for _ in values]
        assert [read_records(records)[0].value for records in fetched] == values


@pytest.mark.parametrize("version", VERSIONS, ids=lambda version: version.name)
def test_tls_may_arrive_in_any_pieces(secured, topic, version):
    rng, value = random.Random(version), b"v" * 50_000

    def scatter(data):
        if data[:1] == b"\x16" and data[5:6] == b"\x01":
            hello = data[5:]
            data = b"".join(data[:3] + struct.pack(">HB", 1, byte) for byte in hello)
        while data:
            size = int(2 ** rng.uniform(0, 13))
            yield data[:size]
            data = data[size:]
            time.sleep(0.001)

    with Client(secured.login().address) as client:
        client.socket = Tampered(client.socket, limited_to(version, secured.login()), scatter)
        ok(log_in(client).produce(topic, batch(value)))
        assert client.values(topic) == [value]


def test_a_damaged_record_closes_the_connection_and_takes_no_effect(secured, topic):
    with Client(secured.login().address) as client:
        client.socket = Tampered(client.socket, secured.login().context(), lambda data: [data])
        log_in(client).socket.tamper = lambda data: [data[:-1] + bytes([data[-1] ^ 1])]
        with pytest.raises(ssl.SSLError, match=r"(?i)bad.record.mac"):
            client.produce(topic, batch(b"forged"))
        assert "cannot decrypt" in cause_of_closing(secured.node, client.socket.raw)
    with log_in(connect(secured.login())) as client:
        assert client.end_offset(topic) == 0


def test_no_damaged_handshake_harms_the_node(nodes):
    secured, rng = Secured(nodes, ["SASL_SSL"], SETTINGS).start(), random.Random(1)
    contexts = [limited_to(version, secured.login()) for version in VERSIONS]

    def damage(data):
        at = rng.randrange(len(data))
        changed = [data[:at] + rng.randbytes(1) + data[at + 1 :], data + data[:at], data[:at]]
        return [rng.choice([data, *changed])]

    for _ in range(150):
        with Client(secured.node.address, timeout=0.02) as client, contextlib.suppress(OSError):
            client.socket = Tampered(client.socket, rng.choice(contexts), damage)
            client.call(ApiVersionsRequest[0]())

    wait_until_equal("connections", lambda: secured.node.metrics().value("carril_connections"), 0)
    assert secured.node.metrics().total("carril_authentications_total", outcome="tls_failed") > 20
    log_in(connect(secured.login())).close()


def test_idle_connections_and_slow_readers_keep_little_memory(nodes, name):
    secured = Secured(nodes, ["SASL_SSL"], {**SETTINGS, "num.network.threads": 2}).start()
    login, large = secured.login(), batch(bytes(8 * MIB))
    context = login.context()
    with contextlib.ExitStack() as clients:

        def used_client():
            client = clients.enter_context(log_in(connect(login, context)))
            ok(client.produce(name, batch(bytes(100_000))))
            ok(client.fetch(name, 1, max_bytes=1))
            return client

        owner = clients.enter_context(log_in(connect(login, context)))
        owner.create_topic(name)
        ok(owner.produce(name, large))
        readers = [used_client() for _ in range(10)]
        before = secured.node.memory()
        for _ in range(100):
            used_client()
        assert secured.node.memory() - before < 100 * 16 * 1024

        before = secured.node.memory()
        for reader in readers:
            for _ in range(20):
                reader.send(fetch_request(name, 0, max_bytes=1))
        for reader in readers:
            assert reader.socket.recv(4)
        ok(owner.fetch(name, 0))
        assert secured.node.memory() - before < len(readers) * 400 * 1024


def test_the_wrong_protocol_on_a_port_is_named_in_the_log(secured):
    with Client(secured.node.address_of("SSL")) as client:
        client.send(ApiVersionsRequest[0]())
        drain(client.socket)
        assert "plaintext where TLS was expected" in cause_of_closing(secured.node, client.socket)

    for protocol in ["PLAINTEXT", "SASL_PLAINTEXT"]:
        with Client(secured.node.address_of(protocol)) as client:
            with pytest.raises(ConnectionError):
                Tampered(client.socket, secured.login().context(), lambda d: [d]).sendall(b"x")
            assert "speaks TLS" in cause_of_closing(secured.node, client.socket)

    with connect(secured.login()) as client:
        client.send(MetadataRequest[9](topics=None))
        assert client.socket.recv(1) == b""
        assert "Metadata before it had" in cause_of_closing(secured.node, client.socket)


def test_a_refused_certificate_is_named_in_the_log_and_to_the_client(secured, tmp_path):
    stranger = Authority(tmp_path / "other").issue("/CN=certified")
    expired = secured.authority.issue("/CN=certified", days=(-2, -1))
    for certificate, cause in [(stranger, "untrusted"), (expired, "expired on")]:
        login = secured.login("SSL", certificate=certificate)
        with Client(login.address) as client:
            client.socket = Tampered(client.socket, login.context(), lambda data: [data])
            with pytest.raises(ssl.SSLError, match=r"(?i)alert"):
                client.metadata()
            assert cause in cause_of_closing(secured.node, client.socket.raw)


def test_the_principal_is_that_of_sasl_or_else_of_the_certificate(secured, name):
    certificate = secured.authority.issue("/CN=certified")
    with connect(secured.login("SSL", certificate=certificate)) as client:
        client.create_topic(name)
    with connect(secured.login("SSL")) as anonymous:
        assert error_of(anonymous.fetch(name, 0)) == "TOPIC_AUTHORIZATION_FAILED"

    add_user(secured, name)
    with connect(secured.login(certificate=certificate)) as client:
        ok(try_login(client, name, "password"))
        assert error_of(client.fetch(name, 0)) == "TOPIC_AUTHORIZATION_FAILED"


def test_a_renewal_cannot_change_the_principal(secured, name):
    add_user(secured, name)
    with connect(secured.login()) as client:
        assert ok(try_login(client, name, "password")).session_lifetime_ms == 3_600_000
        ok(try_login(client, name, "password"))
        assert error_of(try_login(client, ADMIN, ADMIN_PASSWORD)) == "SASL_AUTHENTICATION_FAILED"
        assert client.socket.recv(1) == b""
        assert "cannot change the principal" in cause_of_closing(secured.node, client.socket)


def add_user(secured, user):
    salted = hashlib.pbkdf2_hmac("sha256", b"password", b"salt" * 4, 4096)
    upsertion = AlterUserScramCredentialsRequest.ScramCredentialUpsertion(
        name=user, mechanism=1, iterations=4096, salt=b"salt" * 4, salted_password=salted
    )
    with log_in(connect(secured.login())) as client:
        ok(client.call(AlterUserScramCredentialsRequest[0](upsertions=[upsertion])).results[0])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_listener_gives_its_own_address(secured, protocol):
    login = secured.login(protocol)
    with connect(login) as client:
        [broker] = (log_in(client) if login.has_sasl else client).metadata().brokers
    assert f"{broker.host}:{broker.port}" == login.address


def test_an_unfinished_handshake_meets_the_deadline_and_a_port_check_is_no_fault(nodes):
    settings = {**SETTINGS, "carril.authentication.timeout.ms": 1000}
    node = Secured(nodes, ["SSL"], settings).start().node
    Client(node.address).close()
    with Client(node.address) as silent, Client(node.address) as halting:
        halting.socket.sendall(b"\x16\x03\x01\x02")
        for client in [silent, halting]:
            assert client.is_closed_by_node()
            assert "carril.authentication.timeout.ms" in cause_of_closing(node, client.socket)

    metrics = node.metrics()
    assert metrics.value("carril_authentications_total", listener="SSL", outcome="timed_out") == 2
    assert metrics.value("carril_connections_faulted_total") == 2
    days = (metrics.value("carril_tls_certificate_expiry_timestamp_seconds") - time.time()) / 86400
    assert 29 < days < 31


def test_a_crowd_of_strangers_displaces_only_its_own_and_meets_its_limit(nodes):
    limits = {"max.connections": 8, "max.connections.per.ip.overrides": "127.0.0.3:0"}
    secured = Secured(nodes, ["SASL_SSL"], {**SETTINGS, **limits}).start()
    node = secured.node

    def visit(source):
        return socket.create_connection((node.host, node.port), 30, (source, 0))

    with contextlib.ExitStack() as held:
        slow = held.enter_context(connect(secured.login()))
        for _ in range(30):
            held.enter_context(visit("127.0.0.2"))
        assert held.enter_context(visit("127.0.0.3")).recv(1) == b""
        log_in(slow)
        held.enter_context(log_in(connect(secured.login())))

        metrics = node.metrics()
        assert metrics.value("carril_connections_displaced_total") == 30 + 2 - 8
        assert metrics.value("carril_connections_refused_per_ip_total") == 1
