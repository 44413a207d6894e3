"""Managing ACLs and users with Kafka's tools and with admin clients."""

import base64
import hashlib
import socket
import struct
from collections.abc import Iterator
from contextlib import closing

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka import admin as confluent
from kafka import admin as python
from kafka.protocol.admin import (
    CreateAclsRequest,
    DescribeAclsRequest,
    DescribeUserScramCredentialsRequest,
)

from harness.admin import Admin
from harness.client import ok
from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.security import ADMIN, STANDARD_AUTHORIZER, Secured
from harness.wait import PATIENCE, wait_for

ENFORCING = {"authorizer.class.name": STANDARD_AUTHORIZER, "super.users": "User:ANONYMOUS"}
ENTRIES_PER_SNAPSHOT = 1000
PASSWORD = "a-users-own-password"


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Secured]:
    with closing(Nodes(tmp_path_factory.mktemp("admin"))) as nodes:
        yield Secured(nodes, ["SASL_PLAINTEXT"], {"carril.http.metrics.public": "true"}).start()


@pytest.fixture
def login(secured):
    return secured.login("SASL_PLAINTEXT")


@pytest.fixture
def tool(tools, login, tmp_path):
    target = ["--bootstrap-server", login.address]
    target += ["--command-config", login.java_file(tmp_path / "admin.properties")]
    return lambda name, *args: tools.run(name, *target, *args)


def results(futures):
    return [future.result(PATIENCE) for future in futures.values()]


def may_read(principal, topic):
    pattern = python.ResourcePattern(python.ResourceType.TOPIC, topic)
    allow = python.ACLPermissionType.ALLOW
    return python.ACL(principal, "*", python.ACLOperation.READ, allow, pattern)


def sees(login, topic):
    return topic in confluent.AdminClient(login.librdkafka()).list_topics(timeout=PATIENCE).topics


def test_kafkas_tools_add_a_user_grant_it_access_and_take_both_away(secured, login, tool, name):
    user, principal = ("--entity-type", "users", "--entity-name", name), f"User:{name}"
    credentials = f"SCRAM-SHA-256=[password={PASSWORD}],SCRAM-SHA-512=[iterations=8192,password=x]"
    tool("configs", "--alter", *user, "--add-config", credentials)
    described = tool("configs", "--describe", *user)
    assert "SCRAM-SHA-256=iterations=4096" in described
    assert "SCRAM-SHA-512=iterations=8192" in described

    tool("topics", "--create", "--topic", name)
    own = login.but(user=name, password=PASSWORD)
    assert not sees(own, name)
    prefix = ("--topic", name[:-1], "--resource-pattern-type", "prefixed")
    tool("acls", "--add", "--allow-principal", principal, "--producer", *prefix)
    assert sees(own, name)
    deny = ("--deny-principal", principal, "--topic", name, "--deny-host")
    tool("acls", "--add", *deny, "10.0.0.0/8")
    assert sees(own, name)
    tool("acls", "--add", *deny, "127.0.0.0/8")
    assert not sees(own, name)

    bearing = ("--topic", name, "--resource-pattern-type", "match")
    listed = tool("acls", "--list", *bearing)
    assert f"(principal={principal}, host=*, operation=WRITE, permissionType=ALLOW)" in listed
    assert listed.count(principal) == 5
    tool("acls", "--remove", "--force", *bearing)
    assert principal not in tool("acls", "--list")
    tool("configs", "--alter", *user, "--delete-config", "SCRAM-SHA-256,SCRAM-SHA-512")
    assert "SCRAM-SHA" not in tool("configs", "--describe", *user)

    acl = f'ALLOW "{principal}" from "*" to WRITE PREFIXED TOPIC "{name[:-1]}"'
    credential = f'the SCRAM-SHA-512 credential of user "{name}"'
    for deed in ("created the ACL ", "deleted the ACL "):
        assert secured.node.wait_for_event(deed + acl)["principal"] == f"User:{ADMIN}"
    for deed in ("set ", "deleted "):
        assert secured.node.wait_for_event(deed + credential)["principal"] == f"User:{ADMIN}"


def test_confluent_kafka_manages_acls_and_users(secured, login, name):
    admin = confluent.AdminClient(login.librdkafka())
    fields = (confluent.ResourceType.GROUP, name, confluent.ResourcePatternType.LITERAL, "User:*")
    fields += ("*", confluent.AclOperation.READ, confluent.AclPermissionType.DENY)
    acl, exactly = confluent.AclBinding(*fields), confluent.AclBindingFilter(*fields)
    results(admin.create_acls([acl]))
    assert admin.describe_acls(exactly).result(PATIENCE) == [acl]
    assert results(admin.delete_acls([exactly])) == [[acl]]
    assert admin.describe_acls(exactly).result(PATIENCE) == []

    mechanism = confluent.ScramMechanism.SCRAM_SHA_512
    info = confluent.ScramCredentialInfo(mechanism, 5000)
    upsertion = confluent.UserScramCredentialUpsertion(name, info, PASSWORD.encode())
    results(admin.alter_user_scram_credentials([upsertion]))
    [described] = results(admin.describe_user_scram_credentials([name]))
    assert [(it.mechanism, it.iterations) for it in described.scram_credential_infos] == [
        (mechanism, 5000)
    ]

    denials = secured.node.metrics().value("carril_denials_total")
    own = login.but(user=name, password=PASSWORD, mechanism="SCRAM-SHA-512")
    unprivileged = confluent.AdminClient(own.librdkafka())
    with pytest.raises(KafkaException) as refusal:
        results(unprivileged.create_acls([acl]))
    assert refusal.value.args[0].code() == KafkaError.CLUSTER_AUTHORIZATION_FAILED
    assert secured.node.metrics().value("carril_denials_total") == denials + 1
    denial = secured.node.wait_for_event("denied ALTER on the cluster")
    assert (denial["principal"], denial["request"]) == (f"User:{name}", "CreateAcls")


def test_neither_the_log_nor_the_disk_holds_what_is_enough_to_log_in(secured, login, name):
    upsertion = python.UserScramCredentialUpsertion(name, "SCRAM-SHA-256", PASSWORD)
    with closing(python.KafkaAdminClient(**login.kafka_python())) as admin:
        assert admin.alter_user_scram_credentials([upsertion]) == {name: None}
    salted = hashlib.pbkdf2_hmac("sha256", PASSWORD.encode(), upsertion.salt, 4096)
    stored = (secured.node.data_dir / "metadata/log").read_bytes()
    assert upsertion.salt in stored
    for secret in (PASSWORD.encode(), salted, salted.hex().encode(), base64.b64encode(salted)):
        assert secret not in stored + secured.node.log_file.read_bytes()


def test_a_change_is_logged_even_if_its_caller_does_not_stay_for_the_answer(nodes):
    cluster = voter_and_learner(nodes)
    with cluster.frozen(2), cluster.admin(1) as admin:
        admin.send(creation(may_read("User:alice", "orders")))
        wait_for("the ACL", lambda: listed_by(cluster[1])[0])
        admin.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    acl = 'ALLOW "User:alice" from "*" to READ LITERAL TOPIC "orders"'
    cluster[1].wait_for_event(f"created the ACL {acl}")


def test_every_node_has_the_same_acls_and_users_also_after_a_snapshot_and_a_restart(nodes):
    cluster = voter_and_learner(nodes)
    acls = [may_read(f"User:{number}", "orders") for number in range(ENTRIES_PER_SNAPSHOT + 2)]

    def check(expected):
        for node in cluster.live:
            assert listed_by(node) == (sorted(it.principal for it in expected), ["alice"])

    with closing(python.KafkaAdminClient(bootstrap_servers=cluster[1].address)) as admin:
        alice = python.UserScramCredentialUpsertion("alice", "SCRAM-SHA-512", PASSWORD)
        assert admin.alter_user_scram_credentials([alice]) == {"alice": None}
        for count in (1, 2):
            assert not admin.create_acls(acls[:count])["failed"]
            check(acls[:count])
    cluster[2].stop()
    with cluster.admin(1) as admin:
        for acl in acls[2:]:
            ok(admin.call(creation(acl)).results[0])
    wait_for("a snapshot", (cluster[1].data_dir / "metadata/snapshot").exists)
    with closing(python.KafkaAdminClient(bootstrap_servers=cluster[1].address)) as admin:
        assert admin.delete_acls([acls[0]])[0][1] == [acls[0]]

    cluster[2].start()
    cluster.join(3, voters=[1])
    check(acls[1:])
    for node in cluster:
        node.kill()
    cluster.start(*cluster)
    check(acls[1:])


def test_a_node_that_ignores_the_clusters_acls_says_so(nodes):
    warning = "the cluster has ACLs, but this node lets everyone do everything"
    node = nodes.start(settings=ENFORCING)
    with Admin(node.address) as admin:
        ok(admin.call(creation(may_read("User:alice", "orders"))).results[0])
    assert warning not in node.log()

    node.settings = {}
    node.restart()

    assert node.wait_for_event(warning)


def voter_and_learner(nodes):
    cluster = Cluster(nodes, ENFORCING)
    cluster.add(1)
    cluster.point(1, [1]).start()
    cluster.join(2, voters=[1])
    return cluster


def creation(acl):
    fields = {"resource_type": 2, "resource_name": "orders", "resource_pattern_type": 3}
    fields |= {"principal": acl.principal, "host": "*", "operation": 3, "permission_type": 3}
    return CreateAclsRequest[3](creations=[CreateAclsRequest.AclCreation(**fields)])


def listed_by(node):
    """The principals of all ACLs, and all users, as this very node has them."""
    anything = {"resource_type_filter": 1, "pattern_type_filter": 1}
    anything |= {"operation": 1, "permission_type": 1}
    anything |= dict.fromkeys(["resource_name_filter", "principal_filter", "host_filter"])
    with Admin(node.address) as admin:
        resources = ok(admin.call(DescribeAclsRequest[3](**anything))).resources
        users = ok(admin.call(DescribeUserScramCredentialsRequest[0](users=None))).results
    return [acl.principal for it in resources for acl in it.acls], [it.user for it in users]
