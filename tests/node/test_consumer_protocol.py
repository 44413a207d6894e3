"""Groups with `group.protocol=consumer`, as confluent-kafka, Java and Kafka's tools see them."""

from contextlib import closing

import pytest
from confluent_kafka import (
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    ConsumerGroupType,
    KafkaError,
)
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    ResourceType,
)

from harness.client import Client
from harness.fixtures import Nodes
from harness.wait import wait_for, wait_until_equal
from node.readers import CONSUMER, QUICK_BOUNDS, Team, classic

PARTITIONS = 6


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with closing(Nodes(tmp_path_factory.mktemp("quick"))) as made:
        yield made.start(settings=QUICK_BOUNDS)


@pytest.fixture
def topic(client, name):
    """The group has the same name."""
    client.create_topic(name, PARTITIONS)
    return name


@pytest.fixture
def team(node, name):
    with Team(node.address, name) as joined:
        yield joined


def describe(admin, group):
    return admin.describe_consumer_groups([group])[group].result()


def static(instance):
    return {**CONSUMER, "group.instance.id": instance}


def wait_for_error(reader):
    return wait_for("an error", lambda: reader.errors)[0]


def test_uniform_moves_only_what_a_newcomer_needs(team, admin, node, topic):
    with team.traffic(topic):
        first = team.join([topic])
        team.wait_until_shared({topic: PARTITIONS}, first)
        second = team.join([topic])
        team.wait_until_shared({topic: PARTITIONS}, first, second)
    assert (sorted(first.revoked), len(second.owned)) == (sorted(second.owned), PARTITIONS // 2)

    group = describe(admin, topic)
    assert (group.type, group.partition_assignor) == (ConsumerGroupType.CONSUMER, "uniform")
    assert group.state == ConsumerGroupState.STABLE
    assert node.metrics().value("carril_group_state", group=topic, state="Stable") == 1

    second.leave()
    team.wait_until_shared({topic: PARTITIONS}, first)
    assert first.errors == second.errors == []


def test_range_keeps_equal_indexes_together(team, client, topic):
    sizes = {topic: PARTITIONS, f"{topic}.other": PARTITIONS}
    client.create_topic(f"{topic}.other", PARTITIONS)
    pair = [team.join(list(sizes), {**CONSUMER, "group.remote.assignor": "range"}) for _ in "ab"]
    team.wait_until_shared(sizes, *pair)
    assert sorted(sorted(at for _, at in reader.owned) for reader in pair) == [
        [0, 0, 1, 1, 2, 2],
        [3, 3, 4, 4, 5, 5],
    ]


def test_a_pattern_follows_topics_that_come_grow_and_go(team, admin, client, name):
    one, two = f"{name}-1", f"{name}-2"
    client.create_topic(one, 2)
    client.create_topic(f"{name}-3-not-whole", 1)
    reader = team.join([f"^{name}-[0-9]"])
    team.wait_until_shared({one: 2}, reader)

    client.create_topic(two, 1)
    admin.create_partitions([NewPartitions(one, 3)])[one].result()
    team.wait_until_shared({one: 3, two: 1}, reader)
    admin.delete_topics([one])[one].result()
    team.wait_until_shared({two: 1}, reader)


@pytest.mark.parametrize(
    ("topics", "config", "complaint"),
    [
        (["^.*a.{30}"], CONSUMER, "regular expression"),
        (["orders"], {**CONSUMER, "group.remote.assignor": "fancy"}, "assignor"),
    ],
)
def test_a_bad_subscription_is_refused_with_its_cause(team, topics, config, complaint):
    assert complaint in wait_for_error(team.join(topics, config)).str()


def test_a_static_member_restarts_unnoticed_and_cannot_be_doubled(team, topic):
    steady, before = (team.join([topic], static(instance)) for instance in "ab")
    team.wait_until_shared({topic: PARTITIONS}, steady, before)
    owned, revoked = before.owned, list(steady.revoked)

    assert "instance" in wait_for_error(team.join([topic], static("b"))).str().lower()
    before.leave()
    after = team.join([topic], static("b"))
    team.wait_until_shared({topic: PARTITIONS}, steady, after)
    assert (after.owned, steady.revoked) == (owned, revoked)


def test_a_session_timeout_set_by_the_admin_client_ends_an_absence(team, admin, topic):
    setting = ConfigEntry(
        "consumer.session.timeout.ms", "3000", incremental_operation=AlterConfigOpType.SET
    )
    group = ConfigResource(ResourceType.GROUP, topic, incremental_configs=[setting])
    admin.incremental_alter_configs([group])[group].result()
    absent = team.join([topic], static("a"))
    team.wait_until_shared({topic: PARTITIONS}, absent)
    absent.leave()

    # The default of 45 s would outlast the wait.
    wait_until_equal("the state", lambda: describe(admin, topic).state, ConsumerGroupState.EMPTY)


def test_kafka_s_tools_configure_describe_list_and_delete_a_group(team, tools, node, topic):
    def run(tool, *args):
        return tools.run(tool, "--bootstrap-server", node.address, *args)

    entity = ["--entity-type", "groups", "--entity-name", topic]
    run("configs", *entity, "--alter", "--add-config", "consumer.heartbeat.interval.ms=150")
    assert "consumer.heartbeat.interval.ms=150" in run("configs", *entity, "--describe")
    reader = team.join([topic])
    team.wait_until_shared({topic: PARTITIONS}, reader)

    shown = ["consumer-groups", "--describe", "--group", topic, "--verbose"]
    assert run(*shown, "--state").split()[-5:] == ["uniform", "Stable", "2", "2", "1"]
    assert run(*shown, "--members").count(f"{topic}:0,1,2,3,4,5") == 2
    assert run(*shown).count("/127.0.0.1") == PARTITIONS
    assert topic in run("consumer-groups", "--list", "--type", "consumer", "--state", "stable")
    assert topic not in run("consumer-groups", "--list", "--type", "classic")
    assert [topic, "Consumer", "consumer"] in map(str.split, run("groups", "--list").splitlines())

    reader.leave()
    assert "successful" in run("consumer-groups", "--delete", "--group", topic)
    assert topic not in run("groups", "--list")


def test_offsets_are_safe_from_outsiders_while_the_group_has_members(team, admin, node, topic):
    with team.traffic(topic):
        reader = team.join([topic])
        team.wait_until_shared({topic: PARTITIONS}, reader)
    with Client(node.address) as outsider:
        assert outsider.commit(topic, topic, 0).error_code == KafkaError.UNKNOWN_MEMBER_ID
    reader.leave()

    offsets = admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(topic)])[topic]
    assert sum(each.offset for each in offsets.result().topic_partitions) == len(team.read)


@pytest.mark.parametrize("assignor", ["range", "cooperative-sticky"])
def test_a_group_rolls_to_the_consumer_protocol_and_back(team, admin, topic, assignor):
    def roll(config, group_type):
        for _ in range(len(readers)):
            readers.pop(0).leave()
            # From its second generation on, librdkafka's sticky assignor sends user data.
            team.wait_until_shared({topic: PARTITIONS}, *readers)
            readers.append(team.join([topic], config))
            team.wait_until_shared({topic: PARTITIONS}, *readers)
        wait_until_equal("the type", lambda: describe(admin, topic).type, group_type)

    with team.traffic(topic):
        readers = [team.join([topic], classic(assignor)) for _ in range(2)]
        team.wait_until_shared({topic: PARTITIONS}, *readers)
        roll(CONSUMER, ConsumerGroupType.CONSUMER)
        roll(classic(assignor), ConsumerGroupType.CLASSIC)


@pytest.mark.parametrize(
    ("scene", "story"),
    [
        ("uniform", ["first kept 3 and gave up 3"]),
        ("range", ["[0, 1, 2]", "[3, 4, 5]"]),
        ("pattern", ["6", "refused"]),
        ("static", ["refused", "same partitions, and the other gave up 0"]),
        ("migration", ["Classic", "Consumer", "Classic", "skipped 0"]),
    ],
)
def test_the_java_client(tools, node, topic, scene, story):
    assert tools.run("ProtocolScenes", node.address, topic, scene).splitlines() == story
