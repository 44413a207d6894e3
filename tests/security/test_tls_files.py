"""Certificates and keys: mistakes in them at start, their reloading, and why a handshake fails."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import textwrap
from contextlib import closing, suppress

import pytest
from kafka.protocol.metadata import MetadataRequest

from harness.fixtures import Nodes
from harness.security import EC_KEY, RSA_KEY, Authority, Secured
from harness.wait import PATIENCE, wait_for
from harness.wire import Connection

KEYSTORE = "ssl.keystore.location"
METADATA = MetadataRequest[9](topics=[])
KEPT = "cannot reload the TLS files, so the old ones stay"


def connect(login, context=None):
    connection = Connection(login.address)
    context = context or login.context()
    connection.socket = context.wrap_socket(connection.socket, server_hostname="127.0.0.1")
    return connection


def served_name(login):
    with connect(login) as connection:
        return connection.socket.getpeercert()["subject"][0][0][1]


def is_served(login, context=None):
    with suppress(OSError), connect(login, context) as connection:
        return bool(connection.call(METADATA).brokers)
    return False


def put(source, target):
    shutil.copy(source, target.with_suffix(".new"))
    target.with_suffix(".new").replace(target)


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    settings = {
        "ssl.client.auth": "required",
        "ssl.enabled.protocols": "TLSv1.3",
        "ssl.principal.mapping.rules": "RULE:^CN=([^,]*),OU=apps$/$1/L,RULE:(.*O=Shop)/$1/",
    }
    with closing(Nodes(tmp_path_factory.mktemp("strict"))) as nodes:
        yield Secured(nodes, ["SSL"], settings).start()


def test_a_file_that_cannot_serve_stops_the_start_with_what_to_change(nodes, tmp_path):
    secured = Secured(nodes, ["SSL"])
    own, other, node = secured.certificate, secured.authority.issue(), secured.node
    export = ["pkcs12", "-export", "-in", own.keystore, "-passout", "pass:x"]
    encrypt = ["pkey", "-in", own.key, "-aes128", "-passout", "pass:x"]
    key, cert = own.key.read_bytes(), own.cert.read_bytes()
    good = dict(node.settings)

    def holding(name, content):
        (tmp_path / name).write_bytes(content)
        return {KEYSTORE: tmp_path / name}

    os.mkfifo(tmp_path / "pipe")
    for settings, cause in [
        ({"carril.ssl.key.location": other.key}, "key that does not match the first certificate"),
        ({KEYSTORE: own.cert}, "has no private key"),
        ({KEYSTORE: own.key}, "has no BEGIN CERTIFICATE"),
        ({KEYSTORE: "absent.pem"}, "cannot be read: No such file"),
        ({KEYSTORE: tmp_path / "pipe"}, "not a file"),
        (holding("jks", b"\xfe\xed\xfe\xed\0\0\0\2"), "is a JKS store"),
        (holding("p12", subprocess.check_output(["openssl", *export])), "is PKCS12"),
        (holding("locked", cert + subprocess.check_output(["openssl", *encrypt])), "encrypted key"),
        (holding("wide", (cert + key).decode().encode("utf-16")), "is UTF-16"),
        (holding("cut", cert + key[:100]), "cut short"),
        ({"ssl.truststore.location": own.key}, "has no BEGIN CERTIFICATE"),
        ({"ssl.principal.mapping.rules": "RULE:(/x/"}, "is not a regular expression"),
    ]:
        node.settings = {**good, **settings}
        node.launch()
        assert node.wait_exit() == 1
        complaint = node.log().splitlines()[-1]
        assert complaint.startswith("carril: cannot set up TLS for listener SSL: ")
        assert cause in complaint
    assert key.decode().splitlines()[1] not in node.log()
    assert not node.data_dir.exists()


def test_no_part_of_an_untidy_file_is_passed_over(nodes, tmp_path):
    secured = Secured(nodes, ["SSL"])
    own = secured.certificate
    marked, glued, indented = (Authority(tmp_path / name) for name in "abc")
    trusted = marked.cert.read_text().rstrip() + glued.cert.read_text()
    trusted += textwrap.indent(indented.cert.read_text(), "  ").replace("\n", " \r\n")
    (tmp_path / "ca.pem").write_text(trusted, "utf-8-sig")
    joined = (part.read_text().rstrip().encode("utf-8-sig") for part in (own.cert, own.key))
    (tmp_path / "node.pem").write_bytes(b"".join(joined))
    secured.node.settings[KEYSTORE] = tmp_path / "node.pem"
    secured.node.settings["ssl.truststore.location"] = tmp_path / "ca.pem"
    secured.start()
    for authority in marked, glued, indented:
        assert is_served(secured.login("SSL", certificate=authority.issue()))


def test_new_files_are_taken_up_and_bad_ones_are_not(nodes):
    secured = Secured(nodes, ["SSL"])
    node, authority, login = secured.node, secured.authority, secured.login("SSL")
    first = authority.issue("/CN=first")
    node.settings |= {KEYSTORE: first.cert, "carril.ssl.key.location": first.key}
    node.start()
    with connect(login) as lasting:
        second = authority.issue("/CN=second", days=(-1, 60), key=RSA_KEY)
        put(second.cert, first.cert)
        assert "does not match" in node.wait_for_event(KEPT)["error"]
        assert served_name(login) == "first"

        put(second.key, first.key)
        wait_for("the new certificate", lambda: served_name(login) == "second")
        assert lasting.call(METADATA).brokers

    expired = authority.issue("/CN=expired", days=(-2, -1))
    put(expired.key, first.key)
    put(expired.cert, first.cert)
    node.wait_for_text("the new certificate expired on")
    assert served_name(login) == "second"

    complaints = node.log().count(KEPT)
    os.kill(node.pid, signal.SIGHUP)
    wait_for("another try", lambda: node.log().count(KEPT) > complaints)
    assert served_name(login) == "second"


def test_a_changed_trust_store_decides_who_gets_in(nodes, tmp_path):
    trusted, old, new = (
        tmp_path / "ca.pem",
        Authority(tmp_path / "old"),
        Authority(tmp_path / "new"),
    )
    put(old.cert, trusted)
    secured = Secured(nodes, ["SSL"], {"ssl.truststore.location": trusted}).start()
    of_old, of_new = (secured.login("SSL", certificate=ca.issue()) for ca in (old, new))
    assert (is_served(of_old), is_served(of_new)) == (True, False)

    put(new.cert, trusted)

    secured.node.wait_for_event("reloaded the TLS files")
    assert (is_served(of_old), is_served(of_new)) == (False, True)


@pytest.mark.parametrize(
    ("days", "state"),
    [((-2, -1), "has expired"), ((1, 2), "is not valid yet"), ((-99, 1), "expires soon")],
)
def test_the_node_says_when_its_own_certificate_is_out_of_date(nodes, days, state):
    secured = Secured(nodes, ["SSL"])
    put(secured.authority.issue(days=days).keystore, secured.certificate.keystore)

    event = secured.start().node.wait_for_event(f"this node's certificate {state}")

    assert event["listener"] == "SSL"
    assert is_served(secured.login("SSL")) == (state == "expires soon")


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_each_kind_of_key_serves_on_both_sides(nodes, version):
    secured = Secured(nodes, ["SSL"], {"ssl.client.auth": "required"})
    for key in (EC_KEY, RSA_KEY, (*EC_KEY[:-1], "ec_paramgen_curve:P-384"), ("-newkey", "ed25519")):
        certificate = secured.authority.issue(key=key)
        secured.node.settings[KEYSTORE] = certificate.keystore
        login = secured.start().login("SSL", certificate=certificate)
        context = login.context()
        context.maximum_version = version
        assert is_served(login, context), key
        secured.node.kill()


def test_each_failed_handshake_is_logged_with_its_cause(strict, tmp_path):
    login, issue, other = strict.login("SSL"), strict.authority.issue, Authority(tmp_path, "Other")
    for client, cause in [
        (login, "showed no certificate"),
        (login.but(certificate=issue("/OU=apps/CN=a", days=(-2, -1))), "certificate expired on 2"),
        (login.but(certificate=other.issue("/OU=apps/CN=a")), "certificate is untrusted"),
        (login.but(certificate=issue("/CN=nobody")), "gives no user name"),
        (login.but(ca=other.cert), "does not trust the authority"),
    ]:
        assert not is_served(client)
        strict.node.wait_for_text(cause)

    older = login.context()
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    assert not is_served(login, older)
    strict.node.wait_for_text("no TLS version or cipher in common")

    with socket.create_connection((strict.node.host, strict.node.port), PATIENCE) as plain:
        plain.sendall(b"\0\0\0\x0a\0\x12\0\0\0\0\0\1\xff\xff")
        strict.node.wait_for_text("plaintext")


@pytest.mark.parametrize(
    ("subject", "user"),
    [
        ("/OU=apps/CN=Billing", "billing"),
        # As Java's X500Principal spells it.
        (
            "/O=Shop/OU=a+UID=b/CN=é, =x/emailAddress=a@b",
            r"1.2.840.113549.1.9.1=#1603614062,CN=é\, \=x,OU=a+UID=b,O=Shop",
        ),
    ],
)
def test_a_certificates_subject_names_its_user_as_in_kafka(nodes, strict, subject, user):
    settings = {**strict.node.settings, "super.users": f"User:{user}"}
    node = nodes.start(protocol="SSL", settings=settings)
    asking = MetadataRequest[9](topics=[], include_cluster_authorized_operations=True)

    def rights(subject):
        login = strict.login("SSL", certificate=strict.authority.issue(subject))
        with connect(login.but(address=node.address)) as connection:
            assert connection.socket.cipher()[0] == "TLS_AES_128_GCM_SHA256"
            return connection.call(asking).authorized_operations

    assert rights(subject)
    assert not rights("/OU=apps/CN=other")
