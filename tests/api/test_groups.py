"""Groups with real members: who owns what, their lag and their past, and resetting offsets."""

import itertools
from contextlib import closing
from urllib.parse import quote

import confluent_kafka
import pytest
from kafka.protocol.consumer import JoinGroupRequest, SyncGroupRequest

from harness.batch import Record, batch, now_ms
from harness.client import commit, ok
from harness.wait import wait_for, wait_until_equal


def consumer(node, name, client_id, protocol):
    config = {"bootstrap.servers": node.address, "group.id": name, "client.id": client_id}
    config |= {"group.protocol": protocol, "enable.auto.commit": False}
    if protocol == "classic":
        config["heartbeat.interval.ms"] = 100
    member = confluent_kafka.Consumer(config)
    member.subscribe([name])
    return closing(member)


def wait_shared(api, group, *members):
    def described():
        for member in members:
            member.poll(0.02)
        if not all(len(member.assignment()) == 2 // len(members) for member in members):
            return None
        found = api.get(f"/groups/{group}")
        return found if found["summary"]["state"] == "stable" else None

    return wait_for("the members to share the partitions", described)


def past(api, group):
    return api.get(f"/groups/{group}/history")["rebalances"]


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_members_their_lag_and_their_rebalances(api, client, node, name, protocol):
    client.create_topic(name, 2)
    ok(client.produce(name, batch(b"a", b"b", b"c")))
    commit(client, name, name, 1)
    with consumer(node, name, "first", protocol) as first:
        wait_shared(api, name, first)
        with consumer(node, name, "<b>\x1b", protocol) as second:
            group = wait_shared(api, name, first, second)
            owned = [member.assignment()[0].partition for member in (first, second)]
        wait_shared(api, name, first)
        for request in [("DELETE", ""), ("POST", "/reset-offsets", {"to": "latest"})]:
            refusal = api.refusal(request[0], f"/groups/{name}{request[1]}", *request[2:])
            assert (refusal.status, refusal.code) == (409, "group_active")
        rebalances = past(api, name)

    members = {member["member_id"]: member for member in group["members"]}
    owners = [members[each["member_id"]] for each in group["partitions"]]
    assert [owners[index]["client_id"] for index in owned] == ["first", "<b>\x1b"]
    assert [each["lag_records"] for each in group["partitions"]] == [2, None]
    assert [owner["lag_records"] for owner in owners] == [2, 0]
    assert (group["summary"]["protocol"], group["summary"]["lag_records"]) == (protocol, 2)
    assert group["summary"]["lag_seconds"] > 0
    told = [(it["cause"], it["client_id"], it["members"]) for it in rebalances]
    assert [each for each in told if each[0] != "member_rejoined"] == [
        ("member_joined", "first", 1),
        ("member_joined", "<b>\x1b", 2),
        ("member_left", "<b>\x1b", 1),
    ]
    logged = [e["cause"] for e in node.events() if e.get("group") == name and "cause" in e]
    assert logged[: len(told)] == [cause for cause, *_ in told]


def test_a_silent_member_is_named_as_the_cause(api, client, name):
    groups = (f"{name}-{number}" for number in itertools.count())
    group, member = wait_for("a member that syncs in time", lambda: settle_in(client, next(groups)))
    causes = [("member_joined", member), ("session_expired", member)]
    wait_until_equal(
        "the causes", lambda: [(it["cause"], it["member_id"]) for it in past(api, group)], causes
    )


def settle_in(client, group):
    client.committed(group, "any")
    join = JoinGroupRequest[2](
        group_id=group,
        session_timeout_ms=100,
        rebalance_timeout_ms=60_000,
        member_id="",
        protocol_type="connect",
        protocols=[JoinGroupRequest.JoinGroupRequestProtocol(name="own", metadata=b"")],
    )
    member = ok(client.call(join)).member_id
    sync = SyncGroupRequest[1](group_id=group, generation_id=1, member_id=member, assignments=[])
    return None if client.call(sync).error_code else (group, member)


def test_the_list_has_each_group_s_lag_and_the_history_follows_it(api, client, name):
    client.create_topic(name)
    ok(client.produce(name, batch(*[b"x"] * 10)))
    odd = f"{name}/ é?#%"
    for group, offset in [(f"{name}-a", 9), (odd, 4), (f"{name}-b", 99)]:
        commit(client, group, name, offset)

    def listed(**query):
        return [(it["group"], it["lag_records"]) for it in api.get("/groups", **query)["groups"]]

    assert listed(topic=name) == [(f"{name}-a", 1), (f"{name}-b", 0), (odd, 6)]
    assert listed(search=name, state="empty", sort="lag_records", limit=1) == [(odd, 6)]
    assert listed(search=name, state="stable") == []
    path = f"/groups/{quote(odd, safe='')}"
    assert wait_for("a sample", lambda: api.get(f"{path}/history")["lag"])[0]["lag_records"] == 6
    api.call("DELETE", path)
    assert client.committed(odd, name) == -1
    refusal = api.refusal("GET", f"/groups/{name}-aa")
    assert (refusal.code, f'"{name}-a"?' in refusal.message) == ("unknown_group", True)


def test_offsets_are_reset_within_the_log(api, client, name):
    client.create_topic(name, 2)
    now = now_ms() - 100
    ok(client.produce(name, batch(*(Record(b"x", None, now + n) for n in range(10)))))
    path = f"/groups/{name}/reset-offsets"
    assert api.refusal("POST", path, {"to": "latest"}).code == "unknown_group"
    commit(client, name, name, 5)
    cases = [
        ({"to": "earliest"}, 0),
        ({"to": "latest"}, 10),
        ({"to": "shift", "shift": -3}, 7),
        ({"to": "shift", "shift": 2**63 - 1}, 10),
        ({"to": "time", "time_ms": now + 4}, 4),
        ({"to": "time", "time_ms": now + 99}, 10),
        ({"to": "offset", "offset": 2}, 2),
        ({"to": "offset", "offset": 99}, 10),
    ]
    for asked, offset in cases:
        previous = client.committed(name, name)
        expected = {"previous_offset": previous, "offset": offset, "lag_records": 10 - offset}
        for dry_run, committed in [(True, previous), (False, offset)]:
            (reset,) = api.call("POST", path, {**asked, "dry_run": dry_run})["offsets"]
            assert reset == {"topic": name, "partition": 0, **expected}
            assert client.committed(name, name) == committed

    whole = [{"topic": name}]
    refusal = api.refusal("POST", path, {"to": "shift", "shift": -1, "topics": whole})
    assert refusal.message == f"partition 1 of {name} has no committed offset to shift"
    assert api.refusal("POST", path, {"to": "offset"}).status == 400
    api.call("POST", path, {"to": "earliest", "topics": [{"topic": name, "partitions": [1]}]})
    assert [client.committed(name, name, partition) for partition in (0, 1)] == [10, 0]
