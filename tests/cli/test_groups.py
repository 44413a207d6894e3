"""`carril group`, with real members, and with ids that would steer a terminal."""

import json
import unicodedata
from contextlib import contextmanager

from confluent_kafka import Consumer

from cli.commands import DECLINED, FAILED, NOT_FOUND, USAGE, table
from harness.batch import Record, batch, now_ms
from harness.client import commit, ok
from harness.wait import wait_for

HOSTILE = "\x1b[2J\r\n\x7f\x9b\u202e\u2067\u200f"


@contextmanager
def member(node, group, topic, client_id):
    config = {"bootstrap.servers": node.address, "group.id": group, "client.id": client_id}
    consumer = Consumer({**config, "enable.auto.commit": False})
    try:
        consumer.subscribe([topic])
        wait_for("an assignment", lambda: (consumer.poll(0.05), consumer.assignment())[1])
        yield
    finally:
        consumer.close()


def test_a_running_group_shows_who_owns_what_and_cannot_be_changed(carril, client, node, name):
    client.create_topic(name, 2)
    ok(client.produce(name, batch(b"a", b"b", b"c")))
    commit(client, name, name, 1)
    with member(node, name, name, "till-7"):
        described = carril.text("group describe", name)
        (listed,) = table(carril.text("group list --topic", name), "GROUP")
        for change in ["delete", "delete --yes", "reset-offsets --to-latest --yes"]:
            assert "stop" in carril.complaint(FAILED, f"group {change}", name)

    assert (listed["STATE"], listed["MEMBERS"], listed["LAG"]) == ("stable", "1", "2")
    (owner,) = table(described, "MEMBER")
    assert (owner["CLIENT"], owner["PARTITIONS"]) == ("till-7", "2")
    first = table(described, "TOPIC")[0]
    assert (first["COMMITTED"], first["END"], first["MEMBER"]) == ("1", "3", owner["MEMBER"])
    assert "till-7" in [row["CLIENT"] for row in table(carril.text("group history", name), "BEGAN")]
    assert client.committed(name, name) == 1


def test_offsets_go_to_each_kind_of_target(carril, client, name):
    client.create_topic(name, 2)
    for hours in (5, 4, 3, 1):
        ok(client.produce(name, batch(Record(b"a", timestamp=now_ms() - hours * 3_600_000))))
    commit(client, name, name, 1)
    reset = f"group reset-offsets {name}"
    assert "skipping 3 records" in carril.complaint(DECLINED, reset, "--to-latest")
    (preview,) = table(carril.text(reset, "--to-latest", "--dry-run"), "TOPIC")
    assert (preview["FROM"], preview["TO"], client.committed(name, name)) == ("1", "4", 1)

    targets = {"--to-latest": 4, "--shift-by -2": 2, "--to-earliest": 0, "--to-time 2h": 3}
    targets |= {"--to-offset 1": 1, f"--to-earliest --topic {name}:1": 1, "--to-offset 99": 4}
    for target, offset in targets.items():
        carril.text(f"{reset} {target} --yes")
        assert client.committed(name, name) == offset, target
    assert client.committed(name, name, 1) == 0
    assert carril.run(reset).status == carril.run(f"{reset} --to-time noon").status == USAGE


def test_a_terminal_sees_the_new_offsets_before_it_is_asked(carril, client, name):
    client.create_topic(name)
    ok(client.produce(name, batch(b"a", b"b")))
    commit(client, name, name, 2)
    with carril.on_terminal("group reset-offsets --to-earliest", name) as terminal:
        terminal.read_until("[y/N]")
        assert table(terminal.shown, "TOPIC")[0]["CHANGE"] == "-2"
        assert client.committed(name, name) == 2
        terminal.answer("", "yes")
        assert (terminal.status(), client.committed(name, name)) == (0, 0)


def test_a_stopped_group_is_deleted(carril, client, name):
    client.create_topic(name)
    commit(client, name, name, 0)
    assert "1 committed offset" in carril.complaint(DECLINED, "group delete", name)
    carril.text("group delete --yes", name)
    assert client.committed(name, name) == -1
    assert "no group is named" in carril.complaint(NOT_FOUND, "group describe", name)
    assert "does not exist" in carril.text("group delete --if-exists", name)


def test_wide_characters_keep_the_columns_straight(carril, client, name):
    client.create_topic(name)
    for group in ("注文", "abcd", "e\u0301bcd"):
        commit(client, name + group, name, 0)
    rows = carril.text("group list --topic", name).splitlines()[1:]
    assert sorted(row[len(name) : row.index("empty")] for row in rows) == [
        "abcd  ",
        "e\u0301bcd  ",
        "注文  ",
    ]


def test_no_command_prints_a_users_control_characters(carril, client, node, name):
    def tame(*words, shows=True):
        outcome = carril.run(*words)
        text = outcome.out + outcome.err
        raw = {c for c in text if unicodedata.category(c) in ("Cc", "Cf")}
        assert raw == {"\n"}, (words, text)
        assert "[2J\\r\n" not in text, (words, text)
        assert "202e" in text or not shows, (words, text)
        return outcome.out

    group, keyed = name + HOSTILE, [Record(b"a", key="\u202e\u200f".encode())] * 500
    client.create_topic(name)
    commit(client, group, name, 0)

    def is_hot():
        ok(client.produce(name, batch(*keyed)))
        return "KEY" in tame("hot --topic", name, shows=False)

    wait_for("a hot key", is_hot)
    for form in ["", "--json"]:
        with member(node, group, name, HOSTILE):
            for verb in ["describe", "history", "delete"]:
                tame(f"group {verb} {form}", group)
            for line in ["hot", "balance status", "balance plan", "cluster status"]:
                tame(f"{line} {form}", shows=False)
        tame(f"group list {form}")
        tame(f"group reset-offsets --to-latest --dry-run {form}", group)
        tame(f"group settings --set carril.assignment=off {form}", group, shows=not form)
    assert json.loads(tame("group describe --json", group))["summary"]["group"] == group
    tame("topic describe", name)
    tame("topic create", HOSTILE[-3:])
    for line in ["topic describe", "route describe", "node describe", "topic"]:
        tame(line, HOSTILE)
    for line in ["log verify --data-dir", "config check --config", "health --http"]:
        tame(line, HOSTILE)
    with carril.on_terminal("group delete", group) as terminal:
        terminal.answer(r"\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}\u{2067}\u{200f}, with", "y")
        assert terminal.status() == 0
