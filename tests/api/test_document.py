"""The OpenAPI document: well formed, and true of what every operation really answers."""

import json
import re

from jsonschema import Draft202012Validator

from harness.api import Api
from harness.cluster import Cluster
from harness.security import ADMIN, ADMIN_PASSWORD, STANDARD_AUTHORIZER
from harness.wait import wait_for

SECURED = {
    "authorizer.class.name": STANDARD_AUTHORIZER,
    "super.users": "User:ANONYMOUS",
    "carril.admin.user": ADMIN,
    "carril.admin.password": ADMIN_PASSWORD,
}


def operations(document):
    return [(path, it) for path, each in document["paths"].items() for it in each.values()]


def test_the_document_is_whole(api):
    document, text = api.document, json.dumps(api.document)
    schemas = document["components"]["schemas"]
    assert document["openapi"] == "3.1.0"
    assert set(re.findall(r'"#/components/schemas/(\w+)"', text)) == set(schemas)
    assert "`None`" not in text
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    for path, operation in operations(document):
        named = [each["name"] for each in operation["parameters"] if each["in"] == "path"]
        assert named == re.findall(r"\{(\w+)\}", path)


def test_every_operation_answers_as_it_is_described(nodes):
    cluster = Cluster(nodes, SECURED).form(2)
    api = Api(cluster[1], (ADMIN, ADMIN_PASSWORD))
    call_topics_and_groups(api, cluster)
    call_routes(api)
    call_security(api)
    api.call("DELETE", "/groups/g")
    api.call("DELETE", "/topics/t")
    for path in ["/openapi.json", "/cluster", "/nodes", "/nodes/2", "/quorum", "/balance"]:
        api.get(path)
    api.get("/balance/plan")
    api.call("POST", "/balance/pause")
    api.call("POST", "/balance/resume")
    for method in ["POST", "GET", "DELETE"]:
        api.call(method, "/nodes/2/drain")
    api.get("/balance/history", limit=5)
    api.call("POST", "/quorum/voters", {"remove": 2})
    assert api.done == {operation["operationId"] for _, operation in operations(api.document)}


def call_topics_and_groups(api, cluster):
    api.call("POST", "/topics", {"topic": "t", "replication_factor": 1})
    api.call("POST", "/topics/t/partitions", {"total": 2})
    cluster.write("t", b"a")
    api.call("POST", "/groups/g/reset-offsets", {"to": "earliest", "topics": [{"topic": "t"}]})
    for path in ["/topics", "/topics/t", "/topics/t/lanes", "/topics/t/records", "/hot"]:
        api.get(path)
    for path in ["/groups", "/groups/g", "/groups/g/history"]:
        api.get(path)
    names = {"cluster": "log.retention.ms", "nodes/2": "log.retention.ms"}
    names |= {"topics/t": "retention.ms", "groups/g": "carril.assignment"}
    for owner, setting in names.items():
        api.get(f"/{owner}/settings")
        api.call("PATCH", f"/{owner}/settings", {"unset": [setting]})


def call_routes(api):
    route = {"name": "r", "source": "t", "target": "lanes", "mode": "spread", "partitions": 2}
    api.call("POST", "/routes", route)
    api.call("PATCH", "/routes/r", {"hot_rate": 10})
    wait_for("the route to catch up", lambda: api.get("/routes/r")["lag_records"] == 0)
    api.call("POST", "/routes/r/move-group", {"group": "g", "dry_run": True})
    api.call("POST", "/routes/r/pause")
    api.get("/routes")
    assert "route_paused" in [item["cause"] for item in api.get("/cluster")["attention"]]
    api.call("POST", "/routes/r/resume", skip_gap=False)
    api.call("DELETE", "/routes/r")


def call_security(api):
    for method in ["GET", "POST", "DELETE"]:
        api.call(method, "/session")
    api.call("POST", "/users", {"name": "alice", "password": "first"})
    api.call("PUT", "/users/alice/password", {"password": "second"})
    api.get("/users")
    api.call("DELETE", "/users/alice")
    acl = {"principal": "User:alice", "resource_type": "topic", "name": "t", "operation": "read"}
    api.call("POST", "/acls", {"acls": [acl]})
    api.get("/acls", principal="User:alice")
    api.call("POST", "/acls/remove", {"acls": [acl]})
