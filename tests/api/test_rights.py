"""Under ACLs, an answer says nothing of what its caller may not see."""

import json

from harness.api import Api
from harness.batch import batch
from harness.client import Client, ok
from harness.security import ADMIN, ADMIN_PASSWORD, STANDARD_AUTHORIZER

SETTINGS = {
    "authorizer.class.name": STANDARD_AUTHORIZER,
    "super.users": "User:ANONYMOUS",
    "carril.admin.user": ADMIN,
    "carril.admin.password": ADMIN_PASSWORD,
    "offsets.topic.num.partitions": 1,
}


def grant(admin, operation, kind, name):
    acl = {"principal": "User:alice", "resource_type": kind, "name": name, "operation": operation}
    admin.call("POST", "/acls", {"acls": [acl]})


def test_a_tenant_sees_and_changes_only_its_own(nodes):
    node = nodes.start(settings=SETTINGS)
    admin = Api(node, (ADMIN, ADMIN_PASSWORD))
    with Client(node.address) as client:
        for topic in ["own", "hidden"]:
            client.create_topic(topic)
            ok(client.produce(topic, batch(b"x")))
    both = {"to": "earliest", "topics": [{"topic": "own"}, {"topic": "hidden"}]}
    for group in ["shared", "hidden"]:
        admin.call("POST", f"/groups/{group}/reset-offsets", both)
    admin.call("POST", "/users", {"name": "alice", "password": "secret"})
    grant(admin, "describe", "topic", "own")
    grant(admin, "describe", "topic", "hiddem")
    grant(admin, "describe", "group", "hiddem")
    grant(admin, "read", "group", "shared")
    alice = Api(node, ("alice", "secret"))

    for path in ["/topics", "/groups", "/groups/shared", "/groups/shared/history"]:
        assert "hidden" not in json.dumps(alice.get(path))
    assert [group["lag_records"] for group in alice.get("/groups")["groups"]] == [1]
    assert alice.get("/groups", topic="hidden")["total"] == 0
    for path in ["/topics/hiddem", "/groups/hiddem"]:
        assert "did you mean" not in alice.refusal("GET", path).message
        assert 'did you mean "hidden"' in admin.refusal("GET", path).message

    reset = ("POST", "/groups/shared/reset-offsets")
    assert alice.refusal("GET", "/topics/own/records").status == 403
    assert alice.refusal(*reset, {"to": "latest"}).status == 403
    grant(admin, "read", "topic", "own")
    assert len(alice.get("/topics/own/records")["records"]) == 1
    assert alice.refusal(*reset, both).status == 403
    assert [it["topic"] for it in alice.call(*reset, {"to": "latest"})["offsets"]] == ["own"]
    assert admin.get("/groups/shared")["summary"]["lag_records"] == 1
    assert any(
        event.get("principal") == "User:alice" and "to=Latest" in event["message"]
        for event in node.events()
    )

    shown = {it["name"]: it for it in admin.get("/nodes/1/settings")["settings"]}
    assert shown["carril.admin.password"]["secret"]
    assert ADMIN_PASSWORD not in json.dumps(shown)
