"""Any of three nodes answers for all, and says what is missing when one is gone."""

from harness.api import Api, bytes_of
from harness.cluster import Cluster
from harness.wait import wait_for, wait_until_equal


def causes(overview):
    """Without the state of this machine's disk."""
    return {it["cause"]: it for it in overview["attention"] if it["cause"] != "disk_full"}


def test_any_node_answers_for_the_whole_cluster(nodes):
    cluster = Cluster(nodes).form()
    apis = [Api(node) for node in cluster]
    apis[0].call("POST", "/topics", {"topic": "t", "partitions": 3})
    for partition in range(3):
        cluster.write("t", b"%d" % partition, partition=partition)
    for number, api in enumerate(apis):
        reset = {"to": "earliest", "topics": [{"topic": "t"}]}
        api.call("POST", f"/groups/g{number}/reset-offsets", reset)
    apis[0].call("PATCH", "/nodes/2/settings", {"set": {"log.retention.ms": "777777"}})
    leaders = [cluster.placement("t", partition).leader for partition in range(3)]
    assert set(leaders) == {1, 2, 3}

    for api in apis:
        partitions = api.get("/topics/t")["partitions"]
        assert [(it["leader"], it["end_offset"]) for it in partitions] == [(n, 1) for n in leaders]
        assert api.get("/topics")["topics"][0]["records_at_most"] == 3
        records = api.get("/topics/t/records")["records"]
        assert [bytes_of(record["value"]) for record in records] == [b"0", b"1", b"2"]
        wait_for("every coordinator", lambda api=api: not api.get("/groups")["silent_nodes"])
        assert [group["lag_records"] for group in api.get("/groups")["groups"]] == [3, 3, 3]
        assert api.get("/groups/g1")["coordinator"] == cluster.coordinator("g1")
        settings = {it["name"]: it["value"] for it in api.get("/nodes/2/settings")["settings"]}
        assert (settings["node.id"], settings["log.retention.ms"]) == ("2", "777777")
        wait_until_equal("the troubles", lambda api=api: causes(api.get("/cluster")), {})
        overview = api.get("/cluster")
        assert (overview["topics"], overview["groups"]) == (1, 3)
        assert sum(node["leaders"] for node in overview["nodes"]) == overview["partitions"]["total"]
        assert [it["listeners"][0]["address"] for it in overview["nodes"]] == [
            node.address for node in cluster
        ]


def test_the_overview_tells_what_a_lost_node_has_cost(nodes):
    cluster = Cluster(nodes).form()
    controller = cluster.quorum().leader
    lost, other = set(cluster.members) - {controller}
    api = Api(cluster[controller])
    cluster.create_on("alone", [lost])
    cluster.create_on("strict", [other, lost], {"min.insync.replicas": 2})
    cluster.create_on("safe", [other, lost, controller])
    cluster.write("alone", b"x")
    api.call("POST", "/groups/g/reset-offsets", {"to": "earliest", "topics": [{"topic": "alone"}]})

    cluster[lost].kill()
    wait_for("the fencing", lambda: api.get(f"/nodes/{lost}")["state"] == "fenced")
    overview = api.get("/cluster")
    told = causes(overview)
    assert (overview["health"], told["node_down"]["node_id"]) == ("critical", lost)
    assert told["partitions_offline"]["message"].startswith("1 partition has no leader, in alone.")
    assert told["under_min_in_sync"]["topic"] == "strict"
    assert "safe" in told["under_replicated"]["message"]
    topic = api.get("/topics/alone")
    assert (topic["summary"]["complete"], topic["partitions"][0]["end_offset"]) == (False, None)
    page = api.get("/topics/alone/records")
    assert ([it["partition"] for it in page["unread"]], page["after"]) == ([0], "0.e")
    (group,) = wait_for("the group", lambda: api.get("/groups")["groups"])
    assert group["lag_records"] is None
    assert api.refusal("POST", "/groups/g/reset-offsets", {"to": "latest"}).status == 503

    # Without a majority, nothing can fence this one.
    cluster[other].kill()
    wait_for("the quorum's loss", lambda: "no_controller" in causes(api.get("/cluster")))
    overview = api.get("/cluster")
    assert (causes(overview)["node_silent"]["node_id"], overview["imbalance"]) == (other, None)
    for path in ["/nodes", "/topics", "/topics/safe", "/topics/safe/records"]:
        assert api.get(path)["silent_nodes"] == [other], path
    assert other in api.get("/groups")["silent_nodes"]
    assert other in overview["silent_nodes"]
    assert f"node {other} does not answer" in api.refusal("GET", f"/nodes/{other}/settings").message
