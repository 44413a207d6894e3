"""Setting and listing quotas: Kafka's tool, filters, refusals, and a cluster that remembers."""

import math
from collections.abc import Iterator
from contextlib import closing

import pytest

from harness.batch import batch
from harness.client import Client, error_of, ok, produce_request
from harness.cluster import Cluster
from harness.fixtures import Nodes
from harness.node import Node
from harness.quotas import (
    ANY,
    DEFAULT,
    EXACT,
    FETCH,
    PRODUCE,
    TIME,
    alter,
    describe,
    entry,
    limit,
    listed,
)
from harness.wait import wait_for

ALICE, EVERY_USER = ("user", "alice"), ("user", None)
APP, EVERY_CLIENT = ("client-id", "app"), ("client-id", None)
ENTITIES = [
    (ALICE, APP),
    (ALICE, EVERY_CLIENT),
    (ALICE,),
    (EVERY_USER, APP),
    (EVERY_USER, EVERY_CLIENT),
    (EVERY_USER,),
    (APP,),
    (EVERY_CLIENT,),
]


@pytest.fixture(scope="module")
def node(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Node]:
    with closing(Nodes(tmp_path_factory.mktemp("quotas"))) as nodes:
        yield nodes.start()


@pytest.fixture
def admin(node):
    with Client(node.address) as client:
        yield client
        lifted = [(key, None) for key in (PRODUCE, FETCH, TIME)]
        alter(client, *(entry(entity, *lifted) for entity in listed(describe(client))))
        assert listed(describe(client)) == {}


def test_kafkas_tool_sets_lists_and_lifts_quotas(node, admin, tools):
    def configs(*args):
        return tools.attempt("configs", "--bootstrap-server", node.address, *args)

    whom = ("--entity-type", "users", "--entity-name", "alice")
    whom += ("--entity-type", "clients", "--entity-default")
    configs("--alter", *whom, "--add-config", f"{PRODUCE}=1024,{FETCH}=2048,{TIME}=12.5")
    configs("--alter", *whom, "--delete-config", FETCH)
    assert listed(describe(admin)) == {(ALICE, EVERY_CLIENT): {PRODUCE: 1024, TIME: 12.5}}
    shown = configs("--describe", *whom).out
    assert f"{PRODUCE}=1024.0" in shown
    assert f"{TIME}=12.5" in shown
    refused = configs("--alter", *whom, "--add-config", "controller_mutation_rate=5").err
    assert 'but not "controller_mutation_rate"' in refused

    logged = [event for event in node.events() if "altered the quotas" in event["message"]]
    assert logged[-1]["principal"] == "User:ANONYMOUS"
    assert logged[-1]["message"].endswith(f'"alice" with the default client-id: no {FETCH}')


@pytest.mark.parametrize(
    ("wanted", "strict", "picked"),
    [
        ([], False, range(8)),
        ([], True, []),
        ([("user", EXACT, "alice")], False, [0, 1, 2]),
        ([("user", EXACT, "alice")], True, [2]),
        ([("user", DEFAULT, None)], False, [3, 4, 5]),
        ([("user", ANY, None)], True, [2, 5]),
        ([("client-id", EXACT, "app")], False, [0, 3, 6]),
        ([("client-id", DEFAULT, None), ("user", ANY, None)], True, [1, 4]),
        ([("user", EXACT, "<default>")], False, []),
        ([("ip", ANY, None)], False, []),
    ],
)
def test_a_filter_picks_entities(admin, wanted, strict, picked):
    for outcome in alter(admin, *(entry(each, (FETCH, 1000)) for each in ENTITIES)):
        ok(outcome)
    assert set(listed(describe(admin, *wanted, strict=strict))) == {ENTITIES[at] for at in picked}


@pytest.mark.parametrize(
    ("wanted", "error"),
    [
        ([("", ANY, None)], "INVALID_REQUEST"),
        ([("group", ANY, None)], "UNSUPPORTED_VERSION"),
        ([("user", ANY, None), ("user", EXACT, "alice")], "INVALID_REQUEST"),
        ([("user", EXACT, None)], "INVALID_REQUEST"),
        ([("user", DEFAULT, "alice")], "INVALID_REQUEST"),
        ([("user", ANY, "alice")], "INVALID_REQUEST"),
        ([("user", 3, None)], "INVALID_REQUEST"),
        ([("user", ANY, None), ("ip", ANY, None)], "INVALID_REQUEST"),
    ],
)
def test_a_bad_filter_is_refused(admin, wanted, error):
    assert error_of(describe(admin, *wanted)) == error


@pytest.mark.parametrize(
    ("entity", "limits", "cause"),
    [
        ([], [], "a user, a client id, or both"),
        ([("group", "g")], [], 'not "group"'),
        ([("ip", "127.0.0.1")], [("connection_creation_rate", 5)], "max.connections.per.ip"),
        ([("user", "")], [], "must not be empty"),
        ([("client-id", "x" * 256)], [], "at most 255 bytes"),
        ([ALICE, EVERY_USER], [], "twice"),
        ([ALICE], [("controller_mutation_rate", 5)], 'not "controller_mutation_rate"'),
        ([ALICE], [(PRODUCE, 5), (PRODUCE, None)], "twice"),
        ([ALICE], [(PRODUCE, 0)], "above 0"),
        ([ALICE], [(TIME, -1)], "above 0"),
        ([ALICE], [(TIME, math.nan)], "above 0"),
        ([ALICE], [(PRODUCE, 1.5)], "whole number"),
        ([ALICE], [(PRODUCE, 1e19)], "whole number"),
        ([ALICE], [(PRODUCE, math.inf)], "whole number"),
    ],
)
def test_a_bad_entry_stores_nothing_and_costs_no_other(admin, entity, limits, cause):
    bad, good = alter(admin, entry(entity, (FETCH, 1), *limits), entry([APP], (FETCH, 2)))
    assert (error_of(bad), error_of(good)) == ("INVALID_REQUEST", "NO_ERROR")
    assert cause in bad.error_message
    assert listed(describe(admin)) == {(APP,): {FETCH: 2}}


def test_a_repeated_entity_a_dry_run_and_lifting_the_unknown_change_nothing(admin):
    twice = alter(admin, entry([ALICE, APP], (FETCH, 1)), entry([APP, ALICE], (FETCH, 2)))
    assert [error_of(each) for each in twice] == ["INVALID_REQUEST"]
    ok(alter(admin, entry([ALICE], (FETCH, 1)), validate_only=True)[0])
    ok(alter(admin, entry([ALICE], ("controller_mutation_rate", None)))[0])
    assert listed(describe(admin)) == {}


def test_a_quota_set_on_one_node_holds_on_each_and_after_a_restart(nodes):
    cluster = Cluster(nodes).form()

    def throttle_time(node):
        with Client(node.address, "app") as client:
            return client.call(produce_request("none", batch(b"x" * 5000))).throttle_time_ms

    with Client(cluster[1].address) as admin:
        limit(admin, "app", {PRODUCE: 1000})
    for node in cluster:
        assert 0 < throttle_time(node) < 5000, "each node has an account of its own"
    cluster[2].restart()
    wait_for("the quota", lambda: throttle_time(cluster[2]) > 0)
