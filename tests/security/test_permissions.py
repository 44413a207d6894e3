"""What takes several nodes or a log to see. The api crate tests the rules of each API."""

import select
import socket
import struct

from confluent_kafka import KafkaError, Producer
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)
from kafka.protocol.admin import CreateTopicsRequest, DeleteRecordsRequest
from kafka.protocol.metadata import ApiVersionsRequest, FindCoordinatorRequest, MetadataRequest

from harness.admin import Admin
from harness.batch import batch
from harness.client import error_of, fetch_request, ok, produce_request
from harness.cluster import Cluster
from harness.ports import free_port
from harness.security import STANDARD_AUTHORIZER, Secured
from harness.wait import PATIENCE


def test_a_client_is_sent_only_to_nodes_that_have_its_listener(nodes):
    protocols = "PLAINTEXT:PLAINTEXT,OUTER:PLAINTEXT"
    cluster = Cluster(nodes, {"listener.security.protocol.map": protocols})
    outer = {1: free_port(), 2: free_port()}
    for node_id, port in outer.items():
        cluster.add(node_id, more_ports={"OUTER": port})
    cluster.form(3)
    cluster.create_on("reached", [2, 3])
    cluster.create_on("beyond", [3, 2])
    coordinators = {cluster.coordinator(group): group for group in map(str, range(12))}

    with Admin(cluster[1].address_of("OUTER")) as client:
        answer = client.metadata("reached", "beyond")
        assert {broker.node_id: broker.port for broker in answer.brokers} == outer
        assert answer.controller_id in outer
        led = {topic.name: topic.partitions[0] for topic in answer.topics}
        assert (led["reached"].leader_id, led["reached"].offline_replicas) == (2, [3])
        assert (led["beyond"].leader_id, error_of(led["beyond"])) == (-1, "LISTENER_NOT_FOUND")
        older = client.call(MetadataRequest[5](topics=None, allow_auto_topic_creation=False))
        beyond = next(topic for topic in older.topics if topic.name == "beyond")
        assert error_of(beyond.partitions[0]) == "LEADER_NOT_AVAILABLE"

        assert client.find_coordinator(coordinators[2]).port == outer[2]
        unreached = client.call(FindCoordinatorRequest[3](key=coordinators[3]))
        assert error_of(unreached) == "COORDINATOR_NOT_AVAILABLE"

        for topic in answer.topics:
            fetch = fetch_request(topic.name, 0, version=16)
            fetch.topics[0].topic_id = topic.topic_id
            for request in (produce_request(topic.name, batch(b"x"), version=10), fetch):
                hinted = [node.port for node in client.call(request).node_endpoints or []]
                assert hinted == ([outer[2]] if topic.name == "reached" else [])


def test_a_node_that_may_have_old_acls_holds_requests_until_it_has_caught_up(nodes):
    settings = {"authorizer.class.name": STANDARD_AUTHORIZER, "super.users": "User:ANONYMOUS"}
    cluster = Cluster(nodes, settings).form(2)
    cluster.create_on("orders", [1])
    for node in cluster:
        node.kill()
    cluster[1].launch()
    cluster[1].wait_for_event("listening")

    with cluster.admin(1) as held, cluster.admin(1) as other:
        held.send(MetadataRequest[12](topics=None))
        ok(other.call(ApiVersionsRequest[0]()))
        assert select.select([held.socket], [], [], 0.2)[0] == []
        other.send(produce_request("orders", batch(b"abandoned")))
        other.close()
        assert "Produce was held" in cluster[1].wait_for_event("closing a connection")["cause"]
        cluster[2].launch()
        assert [ok(topic).name for topic in held.receive().topics] == ["orders"]
    assert cluster.values("orders") == []


def test_hanging_up_does_not_keep_a_change_out_of_the_log(nodes):
    node = nodes.start()
    topic = CreateTopicsRequest.CreatableTopic(name="sly", num_partitions=1, replication_factor=1)
    with Admin(node.address) as client:
        # Both leave at once, so the second has begun when the first is answered.
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
        client.send(ApiVersionsRequest[0]())
        client.send(CreateTopicsRequest[7](topics=[topic], timeout_ms=20_000))
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)
        client.receive()
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert node.wait_for_event('created topic "sly"')["principal"] == "User:ANONYMOUS"


def test_timing_out_does_not_keep_a_change_out_of_the_log(nodes):
    cluster = Cluster(nodes).form(2)
    cluster.create_on("orders", [1, 2])
    cluster.write("orders", b"x")
    topic = CreateTopicsRequest.CreatableTopic(name="sly", num_partitions=1, replication_factor=1)
    records = DeleteRecordsRequest.DeleteRecordsTopic
    first = records(name="orders", partitions=[records.DeleteRecordsPartition(offset=1)])
    with cluster.admin(1) as client, cluster.frozen(2):
        deleted = client.call(DeleteRecordsRequest[2](topics=[first], timeout_ms=100))
        created = client.call(CreateTopicsRequest[7](topics=[topic], timeout_ms=100))
    assert error_of(deleted.topics[0].partitions[0]) == "REQUEST_TIMED_OUT"
    assert error_of(created.topics[0]) == "REQUEST_TIMED_OUT"
    for deed in 'created topic "sly"', "deleted the records of orders-0 before offset 1":
        event = cluster[1].wait_for_event(f"{deed} (it may not have taken effect)")
        assert event["principal"] == "User:ANONYMOUS"


def test_changes_and_denials_are_logged_with_their_principal_and_listings_are_not(nodes):
    secured = Secured(nodes, ["PLAINTEXT", "SASL_PLAINTEXT"]).start()
    admin = AdminClient(secured.login("SASL_PLAINTEXT").librdkafka())
    admin.create_topics([NewTopic("trial")], validate_only=True)["trial"].result()
    admin.create_topics([NewTopic("orders")])["orders"].result()
    admin.create_partitions([NewPartitions("orders", 2)])["orders"].result()
    edit = ConfigEntry("retention.ms", "123456", incremental_operation=AlterConfigOpType.SET)
    settings = ConfigResource("topic", "orders", incremental_configs=[edit])
    admin.incremental_alter_configs([settings])[settings].result()

    guest, failures = Producer(secured.login("PLAINTEXT").librdkafka()), []
    assert guest.list_topics(timeout=PATIENCE).topics == {}
    assert secured.node.log().count("denied") == 0
    guest.produce("orders", b"x", on_delivery=lambda error, _: failures.append(error.code()))
    guest.flush(PATIENCE)
    assert failures == [KafkaError.TOPIC_AUTHORIZATION_FAILED]
    admin.delete_topics(["orders"])["orders"].result()

    events = secured.node.events()
    assert [e["message"] for e in events if e.get("principal") == "User:admin"] == [
        'created topic "orders"',
        'widened topic "orders" to 2 partitions',
        'changed the settings ["retention.ms"] of topic "orders"',
        'deleted topic "orders"',
    ]
    denials = {(e["principal"], e["request"], e["message"]) for e in events if "request" in e}
    assert denials == {("User:ANONYMOUS", "Metadata", 'denied DESCRIBE on topic "orders"')}
