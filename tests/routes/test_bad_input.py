"""What a route refuses, and when it pauses by itself. Each message names the cause."""

import json
import re
from http.client import HTTPConnection

import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewPartitions

from harness.admin import Resource
from harness.batch import Record, batch
from harness.client import error_of, ok
from harness.routes import PATIENCE, Route
from harness.wait import wait_for, wait_until_equal
from routes.writing import delete_topic, orders, trim, write

ROUTES = "/api/v1/routes"


def refusal_to_create(route, source, target, *flags, mode="spread"):
    return route.refusal("create", "--from", source, "--to", target, "--mode", mode, *flags)


def http(route, method, path, body=None, **headers):
    """The status, with the error's code if there is one."""
    connection = HTTPConnection(route.cluster[1].http_address, timeout=PATIENCE)
    headers = {"Content-Type": "application/json", **headers}
    connection.request(method, ROUTES + path, json.dumps(body), headers)
    with connection.getresponse() as response:
        return response.status, json.load(response).get("error", {}).get("code")


def test_an_unfit_source_is_refused_and_no_target_is_made(route):
    compacted = f"{route.name}-table"
    route.cluster.create_topic(compacted, configs={"cleanup.policy": "compact,delete"})
    causes = {"nowhere": "does not exist", compacted: "is compacted"}
    for source, cause in {**causes, "__consumer_offsets": "is internal"}.items():
        assert re.search(f"{source}. {cause}", refusal_to_create(route, source, route.target))
    assert (route.target, 0) not in route.cluster.placements()


def test_an_existing_target_or_name_and_a_cycle_are_refused(route):
    route.create("fanout")
    other = Route(route.cluster, f"{route.name}-2")
    assert "already exists" in refusal_to_create(route, route.source, other.target)
    assert "a route creates its target" in refusal_to_create(other, route.source, route.target)
    assert "cycle" in refusal_to_create(other, route.source, route.source)
    assert "cycle" in refusal_to_create(other, route.target, route.source)


@pytest.mark.parametrize(
    ("mode", "flags", "cause"),
    [
        ("fanout", ["--partitions", 0], "partition count is 0"),
        ("fanout", ["--partitions", 4_000_000_000], "partition count is 4000000000"),
        ("spread", ["--partitions", 1], "partition count is 1"),
        ("spread", ["--hot-rate", 0], "hot rate is 0"),
        ("fanout", ["--hot-rate", 5], "takes no hot rate"),
    ],
)
def test_an_impossible_figure_is_refused(route, mode, flags, cause):
    assert cause in refusal_to_create(route, route.source, route.target, *flags, mode=mode)


@pytest.mark.parametrize("odd", ["a b/../pause?x#", "..", "\x1b[2J\nñ", "x" * 300])
def test_an_odd_name_stays_text(route, odd):
    stranger = Route(route.cluster, odd)
    complaints = [
        ("cannot be named", refusal_to_create(stranger, route.source, route.target)),
        *(("does not exist", stranger.refusal(verb)) for verb in ["describe", "pause", "delete"]),
    ]
    assert all(cause in text and "\x1b" not in text for cause, text in complaints), complaints


def test_a_target_refuses_clients_writes_more_partitions_and_compaction(route):
    route.create("fanout")
    compact = {"cleanup.policy": "compact"}
    with route.cluster.admin() as admin:
        answers = [admin.produce(route.target, batch(b"mine"))]
        answers += [admin.try_configure(Resource.TOPIC, route.source, compact)]
        answers += [admin.try_configure(Resource.TOPIC, route.target, compact)]
    assert list(map(error_of, answers)) == ["INVALID_TOPIC", "INVALID_CONFIG", "INVALID_CONFIG"]
    assert all(re.search(f"route .?{route.name}", answer.error_message) for answer in answers), (
        answers
    )
    client = AdminClient({"bootstrap.servers": route.cluster.bootstrap})
    with pytest.raises(KafkaException, match="cannot be resized"):
        client.create_partitions([NewPartitions(route.target, 9)])[route.target].result(PATIENCE)
    assert "spreads no key" in route.refusal("set", "--hot-rate", 5)
    assert route.copies() == []


def test_a_source_stays_whole_on_a_node_that_compacts_by_default(lone):
    route, updates = Route(lone, "orders"), [Record(b"%d" % n, key=b"same") for n in range(3)]
    # In this order they fall due.
    topics = [route.source, "other"]
    for topic in topics:
        lone.create_topic(topic, configs={"max.compaction.lag.ms": 1})
    route.create("fanout")
    lone[1].settings |= {"log.cleanup.policy": "compact", "log.cleaner.backoff.ms": 10}
    lone[1].restart()

    with lone.admin() as admin:
        for topic in topics:
            ok(admin.produce(topic, batch(*updates)))
        wait_until_equal("the other topic", lambda: admin.values("other"), [b"2"])
        assert admin.values(route.source) == [b"0", b"1", b"2"]


def test_partitions_that_are_added_to_the_source_are_routed_too(route):
    route.create("fanout")
    client = AdminClient({"bootstrap.servers": route.cluster.bootstrap})
    client.create_partitions([NewPartitions(route.source, 4)])[route.source].result(PATIENCE)
    route.cluster.write(route.source, b"new", partition=3)
    assert len(route.check()) == 1


@pytest.mark.parametrize("end", ["source", "target"])
def test_a_deleted_topic_pauses_the_route_for_good_even_if_its_name_returns(route, end):
    route.create("fanout")
    delete_topic(route.cluster, getattr(route, end))
    assert route.wait_paused()["cause"] == f"{end}_deleted"
    assert f"Its {end} '{getattr(route, end)}' was deleted" in route.text("describe")

    route.cluster.create_topic(getattr(route, end))

    assert "re-created" in route.refusal("resume", "--skip-gap")
    assert "re-created" in route.refusal("move-group", "--group", "any")
    route.run("delete", "--yes")


def test_a_route_that_would_skip_records_pauses_until_the_gap_is_accepted(route):
    route.create("fanout")
    write(route, [{**order, "partition": 0} for order in orders(range(10))])
    before = [copy.original for copy in route.check()]
    route.run("pause")
    write(route, [{**order, "partition": 0} for order in orders(range(10, 50))])
    trim(route.cluster, route.source, {0: 30})
    route.run("resume")

    pause = route.wait_paused()
    assert (pause["cause"], "offsets 10 to 29" in pause["reason"]) == ("gap", True)
    assert "paused: gap" in route.cluster.command("route", "list").out
    route.cluster[1].wait_for_text("offsets 10 to 29")
    assert "--skip-gap" in route.refusal("resume")
    assert len(route.copies()) == 10

    route.run("resume", "--skip-gap")
    assert len(route.check([*before, *route.originals()])) == 30


def test_retention_that_overtakes_a_route_pauses_it(lone):
    lone[1].settings = {**lone[1].settings, "log.retention.check.interval.ms": 100}
    lone[1].restart()
    lone.create_topic("orders", configs={"retention.ms": 60_000})
    route = Route(lone, "orders")
    route.create("fanout")
    route.run("pause")
    write(route, [{"value": b"stale", "timestamp": 1000}] * 5)
    with lone.admin() as admin:
        wait_for("retention", lambda: admin.start_offset("orders") == 5)
    route.run("resume")
    assert "offsets 0 to 4" in route.wait_paused()["reason"]


def test_the_api_answers_with_codes(route):
    new = {"name": route.name, "source": route.source, "target": route.target, "mode": "spread"}
    own = f"/{route.name}"
    for flaw in [{"mode": "salt"}, {"start": "now"}, {"partitions": -1}, {"hot": 1}, {"name": 1}]:
        assert http(route, "POST", "", new | flaw) == (400, "invalid_request")
    assert http(route, "POST", "", new | {"source": "nowhere"}) == (404, "unknown_topic")
    assert http(route, "POST", "", new, Origin="http://other.test") == (403, "foreign_origin")
    assert http(route, "GET", own) == (404, "unknown_route")

    assert http(route, "POST", "", new) == (200, None)

    defaults = {"partitions": 64, "start": "earliest", "hot_rate": 1000, "state": "running"}
    assert (new | defaults).items() <= route.run("describe").items()
    assert http(route, "POST", "", new) == (409, "route_exists")
    assert http(route, "POST", "", new | {"name": "other"}) == (409, "topic_exists")
    assert http(route, "PATCH", own, {"hot_rate": 0}) == (409, "refused")
    assert http(route, "POST", f"{own}/resume?skip=1") == (400, "invalid_request")
    assert http(route, "POST", f"{own}/move-group", {"group": ""}) == (409, "refused")
    assert http(route, "DELETE", own, Origin="http://other.test") == (403, "foreign_origin")
    assert http(route, "DELETE", own) == (200, None)
