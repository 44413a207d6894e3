"""`carril topic`, checked over Kafka's protocol."""

import json
import re

from cli.commands import DECLINED, FAILED, NOT_FOUND, table
from harness.batch import Record, batch
from harness.client import commit, ok


def partitions(client, topic):
    return len(client.metadata(topic).topics[0].partitions)


def test_a_topic_is_created_listed_and_described(carril, client, name):
    create = f"topic create {name} --partitions 3 --set retention.ms=-1"
    assert "not created" in carril.text(create, "--dry-run")
    assert partitions(client, name) == 0
    assert "is created" in carril.text(create)
    assert "exists" in carril.complaint(FAILED, create)
    assert carril.json(create, "--if-not-exists")["existed"]
    ok(client.produce(name, batch(b"a", b"b"), partition=1))
    commit(client, name, name, 1, partition=1)

    (listed,) = table(carril.text("topic list --search", name), "TOPIC")
    assert (listed["TOPIC"], listed["PARTITIONS"], listed["HEALTH"]) == (name, "3", "healthy")
    described = carril.text("topic describe", name)
    assert [row["END"] for row in table(described, "PARTITION")] == ["0", "2", "0"]
    assert {"SETTING": "retention.ms", "SOURCE": "topic", "VALUE": "-1"} in table(
        described, "SETTING"
    )
    assert [(row["GROUP"], row["LAG"]) for row in table(described, "GROUP")] == [(name, "1")]
    as_json = carril.json("topic describe", name)["partitions"]
    assert [each["end_offset"] for each in as_json] == [0, 2, 0]


def test_an_unknown_topic_gets_the_nearest_name_or_the_way_to_the_list(carril, client, name):
    client.create_topic(name)
    for verb in ["describe", "settings", "delete", "add-partitions --total 2"]:
        assert f'did you mean "{name}"' in carril.complaint(NOT_FOUND, f"topic {verb} {name}x")
    assert "`carril topic list`" in carril.complaint(NOT_FOUND, "topic describe ../cluster")
    assert carril.json("topic delete --if-exists", f"{name}x")["deleted"] is False


def test_without_a_terminal_only_yes_deletes(carril, client, name):
    client.create_topic(name)
    assert "pass --yes" in carril.complaint(DECLINED, "topic delete", name)
    assert partitions(client, name) == 1
    assert carril.json("topic delete --yes", name) == {"topic": name, "deleted": True}
    assert partitions(client, name) == 0


def test_a_terminal_is_told_what_would_be_lost_and_asked(carril, client, name):
    client.create_topic(name, 2)
    ok(client.produce(name, batch(b"x" * 2000)))
    for answer, status, left in [("", DECLINED, 2), ("yep", DECLINED, 2), ("y", 0, 0)]:
        with carril.on_terminal("topic delete", name) as terminal:
            terminal.answer("2 partitions and 2.0 KiB of records. Go on? [y/N]", answer)
            assert (terminal.status(), partitions(client, name)) == (status, left)


def test_more_partitions_for_records_without_keys_need_no_warning(carril, client, name):
    client.create_topic(name)
    ok(client.produce(name, batch(b"a")))
    assert "from 1 to 4 partitions" in carril.text(f"topic add-partitions {name} --total 4")
    assert partitions(client, name) == 4


def test_more_partitions_for_keys_bring_a_warning_whose_advice_works(carril, client, name):
    client.create_topic(name)
    ok(client.produce(name, batch(Record(b"a", key=b"acme"))))
    grow = f"topic add-partitions {name} --total 4"
    refused = carril.run(grow)
    assert (refused.status, partitions(client, name)) == (DECLINED, 1)
    assert "keys will move" in refused.err

    carril.text(re.search(r"`carril (route create .*)`", refused.err)[1])
    assert partitions(client, f"{name}-wide") == 4
    assert "pass --yes" in carril.complaint(DECLINED, f"route delete {name}-wide")
    carril.text(f"route delete {name}-wide --yes")

    confirmed = carril.run(grow, "--yes", "--json")
    assert "keys will move" in confirmed.err
    assert (json.loads(confirmed.out)["total"], partitions(client, name)) == (4, 4)


def test_a_setting_that_can_delete_records_needs_consent(carril, client, name):
    def retention():
        return carril.json(settings, "retention.ms")["value"]

    client.create_topic(name)
    settings, default = f"topic settings {name}", "604800000"
    assert "can delete records" in carril.complaint(DECLINED, settings, "--set", "retention.ms=9")
    carril.text(settings, "--set", "retention.ms=9", "--dry-run")
    assert retention() == default
    carril.text(settings, "--set", "retention.ms=-1")
    assert retention() == "-1"
    carril.complaint(DECLINED, settings, "--unset", "retention.ms")
    carril.text(settings, "--unset", "retention.ms", "--yes")
    assert retention() == default
    assert "retention.ms" in carril.complaint(FAILED, settings, "--set", "retention.ms=soon")
    assert "did you mean retention.ms" in carril.complaint(NOT_FOUND, settings, "retension.ms")
