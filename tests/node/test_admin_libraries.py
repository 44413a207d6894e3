"""Administration through confluent-kafka and kafka-python."""

import confluent_kafka
import kafka
import pytest
from confluent_kafka import ConsumerGroupState, KafkaException, TopicCollection
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    NewPartitions,
    NewTopic,
)
from kafka.errors import GroupSubscribedToTopicError, NoError

from harness.batch import batch
from harness.client import error_of, ok
from node.members import ConfluentMember, Members, Seat, wait_until_shared


@pytest.fixture
def python_admin(node):
    with kafka.KafkaAdminClient(bootstrap_servers=node.address) as connected:
        yield connected


def result(futures):
    [future] = futures.values()
    return future.result(30)


def refusal(futures):
    with pytest.raises(KafkaException) as raised:
        result(futures)
    return raised.value.args[0].name()


def describe(admin, topic):
    return result(admin.describe_topics(TopicCollection([topic])))


def overrides(admin, topic):
    entries = result(admin.describe_configs([ConfigResource("topic", topic)])).values()
    own = ConfigSource.DYNAMIC_TOPIC_CONFIG.value
    return {entry.name: entry.value for entry in entries if entry.source == own}


def alter(admin, topic, operation, setting, value):
    entry = ConfigEntry(setting, value, incremental_operation=AlterConfigOpType[operation])
    resource = ConfigResource("topic", topic, incremental_configs=[entry])
    return admin.incremental_alter_configs([resource])


def test_a_topic_is_created_described_grown_and_deleted(admin, client, name):
    result(admin.create_topics([NewTopic(name, 2, config={"retention.ms": "1234567"})]))
    assert overrides(admin, name) == {"retention.ms": "1234567"}

    result(admin.create_partitions([NewPartitions(name, 4)]))
    layout = [(p.id, p.leader.id, len(p.isr)) for p in describe(admin, name).partitions]
    assert layout == [(index, 1, 1) for index in range(4)]
    ok(client.produce(name, batch(b"v"), partition=3))

    result(admin.delete_topics([name]))
    assert error_of(client.metadata(name).topics[0]) == "UNKNOWN_TOPIC_OR_PARTITION"


def test_a_topic_made_again_has_a_new_id_no_records_and_no_offsets(admin, client, topic):
    ok(client.produce(topic, batch(b"old")))
    assert client.committed(topic, topic) == -1
    ok(client.commit(topic, topic, 1))
    old_id = str(describe(admin, topic).topic_id)

    result(admin.delete_topics([topic]))
    result(admin.create_topics([NewTopic(topic, 1)]))

    assert str(describe(admin, topic).topic_id) != old_id
    assert (client.end_offset(topic), client.committed(topic, topic)) == (0, -1)


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"num_partitions": 1, "replication_factor": 2}, "INVALID_REPLICATION_FACTOR"),
        ({"num_partitions": 1, "replica_assignment": [[7]]}, "INVALID_REPLICA_ASSIGNMENT"),
        ({"num_partitions": 1, "config": {"retention.sm": "1"}}, "INVALID_CONFIG"),
        ({"num_partitions": 1, "config": {"retention.ms": "soon"}}, "INVALID_CONFIG"),
    ],
)
def test_an_impossible_topic_is_refused(admin, name, fields, error):
    assert refusal(admin.create_topics([NewTopic(name, **fields)])) == error
    assert name not in admin.list_topics(timeout=30).topics


def test_mistaken_changes_to_topics_are_refused(admin, topic):
    assert refusal(admin.create_topics([NewTopic(topic, 1)])) == "TOPIC_ALREADY_EXISTS"
    assert refusal(admin.create_partitions([NewPartitions(topic, 1)])) == "INVALID_PARTITIONS"
    assert refusal(admin.delete_topics([f"{topic}-not"])) == "UNKNOWN_TOPIC_OR_PART"
    assert refusal(alter(admin, topic, "SET", "segment.bytes", "-5")) == "INVALID_CONFIG"


def test_validating_creates_nothing(admin, name):
    result(admin.create_topics([NewTopic(name, 1)], validate_only=True))
    assert name not in admin.list_topics(timeout=30).topics


def test_configs_change_one_by_one(admin, topic):
    result(alter(admin, topic, "SET", "retention.ms", "5000000"))
    result(alter(admin, topic, "APPEND", "cleanup.policy", "compact"))
    assert overrides(admin, topic) == {
        "retention.ms": "5000000",
        "cleanup.policy": "delete,compact",
    }

    result(alter(admin, topic, "SUBTRACT", "cleanup.policy", "delete"))
    result(alter(admin, topic, "DELETE", "retention.ms", None))
    assert overrides(admin, topic) == {"cleanup.policy": "compact"}


@pytest.mark.filterwarnings("ignore:alter_configs has been deprecated")
def test_replacing_configs_resets_those_left_out_and_takes_effect(admin, client, topic):
    result(alter(admin, topic, "SET", "retention.ms", "5000000"))

    result(admin.alter_configs([ConfigResource("topic", topic, {"max.message.bytes": "200"})]))

    assert overrides(admin, topic) == {"max.message.bytes": "200"}
    assert error_of(client.produce(topic, batch(b"x" * 200))) == "MESSAGE_SIZE_TOO_LARGE"


def test_deleted_records_are_out_of_range(admin, client, topic):
    ok(client.produce(topic, batch(b"a", b"b", b"c")))

    def delete_before(offset):
        return admin.delete_records([confluent_kafka.TopicPartition(topic, 0, offset)])

    assert result(delete_before(2)).low_watermark == 2
    assert client.values(topic) == [b"c"]
    assert error_of(client.fetch(topic, 1)) == "OFFSET_OUT_OF_RANGE"
    assert refusal(delete_before(9)) == "OFFSET_OUT_OF_RANGE"


def test_the_cluster_is_described_alike_by_both(admin, python_admin, node):
    cluster = admin.describe_cluster().result(30)

    assert [(n.id, n.host, n.port) for n in cluster.nodes] == [(1, node.host, node.port)]
    assert cluster.controller.id == 1
    assert python_admin.describe_cluster()["cluster_id"] == cluster.cluster_id


def test_a_group_is_listed_described_and_deleted_once_empty(admin, node, topic):
    def states():
        return {g.group_id: g.state for g in admin.list_consumer_groups().result(30).valid}

    with Members() as members:
        wait_until_shared(1, members.join(ConfluentMember, Seat(node.address, topic)))
        group = result(admin.describe_consumer_groups([topic]))
        [member] = group.members
        assert (group.partition_assignor, member.host) == ("range", "/127.0.0.1")
        assert [(p.topic, p.partition) for p in member.assignment.topic_partitions] == [(topic, 0)]
        assert states()[topic] == ConsumerGroupState.STABLE
        assert refusal(admin.delete_consumer_groups([topic])) == "NON_EMPTY_GROUP"

    assert states()[topic] == ConsumerGroupState.EMPTY
    result(admin.delete_consumer_groups([topic]))
    assert topic not in states()
    assert refusal(admin.delete_consumer_groups([topic])) == "GROUP_ID_NOT_FOUND"


def test_kafka_python_manages_a_topic(python_admin, client, node, name):
    python_admin.create_topics({name: {"num_partitions": 2}})
    python_admin.create_partitions({name: 3})
    assert len(python_admin.describe_topics([name])[0]["partitions"]) == 3

    resource = kafka.admin.ConfigResource("topic", name, {"retention.ms": "7654321"})
    python_admin.alter_configs([resource])
    configs = python_admin.describe_configs([resource])["topic"][name]
    assert configs["retention.ms"]["value"] == "7654321"

    stored = batch(b"a", b"b")
    ok(client.produce(name, stored))
    [folder] = python_admin.describe_log_dirs({name: [0]})[0]["log_dirs"]
    assert folder["log_dir"] == str(node.data_dir)
    assert folder["topics"][0]["partitions"][0]["partition_size"] == len(bytes(stored))

    python_admin.delete_records({kafka.TopicPartition(name, 0): 1})
    assert client.values(name) == [b"b"]

    python_admin.delete_topics([name])
    assert name not in python_admin.list_topics()


def test_kafka_python_manages_a_group_s_offsets(python_admin, node, topic):
    partition = kafka.TopicPartition(topic, 0)
    python_admin.alter_group_offsets(topic, {partition: kafka.OffsetAndMetadata(0, "note", -1)})
    assert python_admin.list_group_offsets(topic)[topic][partition][:2] == (0, "note")

    with Members() as members:
        wait_until_shared(1, members.join(ConfluentMember, Seat(node.address, topic)))
        assert python_admin.describe_groups([topic])[topic]["group_state"] == "Stable"
        refused = python_admin.delete_group_offsets(topic, [partition])
        assert refused == {partition: GroupSubscribedToTopicError}

    assert python_admin.delete_group_offsets(topic, [partition]) == {partition: NoError}
    assert python_admin.list_group_offsets(topic) == {topic: {}}
