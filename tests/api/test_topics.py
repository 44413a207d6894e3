"""Topics and settings on one node, checked against what Kafka's protocol says of them."""

import pytest

from harness.admin import Admin
from harness.batch import Record, batch
from harness.client import ok
from harness.wait import wait_for


def setting(api, owner, name):
    found = {each["name"]: each for each in api.get(f"{owner}/settings")["settings"]}[name]
    assert found["documentation"]
    return found["value"], found["source"]


def test_a_topic_is_created_described_and_deleted(api, client, node, name):
    new = {"topic": name, "partitions": 3, "settings": {"retention.ms": "60000"}}
    assert api.call("POST", "/topics", {**new, "dry_run": True})["partitions"] == 3
    assert api.get("/topics", search=name)["total"] == 0
    api.call("POST", "/topics", new)
    assert api.refusal("POST", "/topics", new).code == "topic_exists"
    ok(client.produce(name, batch(b"a", b"b"), partition=1))

    topic = api.get(f"/topics/{name}")
    assert [each["end_offset"] for each in topic["partitions"]] == [0, 2, 0]
    second = topic["partitions"][1]
    assert (second["leader"], second["replicas"], second["in_sync"]) == (1, [1], [1])
    assert second["size_bytes"] == topic["summary"]["size_bytes"] == len(bytes(batch(b"a", b"b")))
    assert api.get(f"/topics/{name}/lanes")["size_bytes"] == [0, second["size_bytes"], 0]
    (listed,) = api.get("/topics", search=name.upper())["topics"]
    assert (listed["records_at_most"], listed["complete"]) == (2, True)
    assert setting(api, f"/topics/{name}", "retention.ms") == ("60000", "topic")
    assert [it["partition"] for it in api.get(f"/topics/{name}", skip=2)["partitions"]] == [2]

    api.call("DELETE", f"/topics/{name}")
    assert client.metadata(name).topics[0].error_code == 3
    changes = [e["message"] for e in node.events() if "principal" in e and name in e["message"]]
    assert changes == [f'created topic "{name}"', f'deleted topic "{name}"']


def test_the_list_is_sorted_and_paged(api, client, name):
    for suffix, partitions in [("a", 1), ("b", 3), ("c", 2)]:
        client.create_topic(name + suffix, partitions)

    def listed(**query):
        found = api.get("/topics", search=name, **query)
        assert found["total"] == 3
        return "".join(each["topic"][-1] for each in found["topics"])

    def is_busiest():
        ok(client.produce(name + "c", batch(b"x")))
        return listed(sort="traffic") == "cab"

    assert (listed(), listed(sort="partitions"), listed(skip=1, limit=1)) == ("abc", "bca", "b")
    wait_for("traffic to show", is_busiest)
    assert listed(sort="size") == "cab"
    client.find_coordinator(name)
    assert [api.get("/topics", search="__cons", internal=it)["total"] for it in (False, True)] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("key", "settings", "keyed"),
    [(None, {}, False), (b"k", {}, True), (b"k", {"cleanup.policy": "compact"}, True)],
)
def test_adding_partitions_tells_whether_keys_move(api, client, name, key, settings, keyed):
    client.create_topic(name, 2, settings)
    ok(client.produce(name, batch(Record(b"v", key)), partition=1))
    for dry_run, count in [(True, 2), (False, 5)]:
        grown = api.call("POST", f"/topics/{name}/partitions", {"total": 5, "dry_run": dry_run})
        assert (grown["previous_total"], grown["keyed"]) == (2, keyed)
        assert len(client.metadata(name).topics[0].partitions) == count
    assert api.refusal("POST", f"/topics/{name}/partitions", {"total": 4}).status == 400


def test_a_setting_names_the_level_that_it_comes_from(api, client, node, name):
    client.create_topic(name)
    topic = f"/topics/{name}"
    levels = [("/cluster", "cluster"), ("/nodes/1", "node"), (topic, "topic")]
    names = ["log.segment.bytes", "log.segment.bytes", "segment.bytes"]
    for size, (owner, source), called in zip(
        [2 << 20, 3 << 20, 4 << 20], levels, names, strict=True
    ):
        api.call("PATCH", f"{owner}/settings", {"set": {called: str(size)}})
        assert setting(api, topic, "segment.bytes") == (str(size), source)
    assert setting(api, "/cluster", "log.segment.bytes") == (str(2 << 20), "cluster")
    api.call("PATCH", f"{topic}/settings", {"set": {"segment.bytes": "9999999"}, "dry_run": True})
    with Admin(node.address) as admin:
        assert admin.setting(name, "segment.bytes") == str(4 << 20)
    for (owner, _), called in zip(levels, names, strict=True):
        api.call("PATCH", f"{owner}/settings", {"unset": [called]})
    assert setting(api, topic, "segment.bytes")[1] == "default"
    assert setting(api, "/nodes/1", "offsets.topic.num.partitions") == ("2", "startup")


def test_a_mistake_gets_one_line_that_says_what_to_do(api, client, name):
    client.create_topic(name)
    edit = ("PATCH", f"/topics/{name}/settings")
    cases = [
        (("GET", f"/topics/{name[:-1]}"), "unknown_topic", f'did you mean "{name}"?'),
        (("DELETE", "/topics/%1B%0A"), "unknown_topic", "`carril topic list`"),
        (("GET", "/nodes/7"), "unknown_node", "no node 7"),
        (("GET", "/nodes/seven/settings"), "invalid_request", "seven"),
        (("POST", "/topics", {"topic": "a b"}), "invalid_request", "use ASCII letters"),
        (("POST", "/topics", {"topic": "a", "partitions": 0}), "invalid_request", "artition"),
        (("POST", "/topics", {"topic": "a", "replication_factor": 2}), "invalid_request", "2"),
        (("POST", "/topics", {"topic": "a", "la\nnes": 2}), "invalid_request", "unknown field"),
        ((*edit, {"set": {"retension.ms": "1"}}), "invalid_setting", "did you mean retention.ms?"),
        ((*edit, {"unset": ["retension.ms"]}), "invalid_setting", "did you mean retention.ms?"),
        ((*edit, {"set": {"retention.ms": "x"}}), "invalid_setting", "expected"),
        ((*edit, {}), "invalid_request", "name a setting"),
    ]
    for request, code, advice in cases:
        refusal = api.refusal(*request)
        assert (refusal.code, advice in refusal.message) == (code, True), refusal
    assert "0 to 10000" in api.refusal("GET", "/topics", limit=10_001).message
