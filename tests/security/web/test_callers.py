"""Who the HTTP port takes a caller for, and what it then shows."""

import socket
from contextlib import ExitStack
from http.client import HTTPException

import pytest
from confluent_kafka import Producer

from harness.security import ADMIN_PASSWORD, STANDARD_AUTHORIZER, Authority, Secured
from harness.wait import wait_for
from security.web.port import PASSWORD, Port

SESSION = "/api/v1/session"


def who(port):
    answer = port.get(SESSION).json
    return answer["principal"], answer["authenticated_by"]


def logged(node, text):
    def find():
        return next((e for e in node.events() if text in " ".join(map(str, e.values()))), None)

    return wait_for(f"a log line with {text!r}", find)


def test_a_password_a_token_and_a_certificate_each_name_a_user(secured, port, signer, name):
    certified = port.showing(secured.authority.issue("/CN=carol"))
    assert who(port.new_user(name)) == (f"User:{name}", "password")
    assert who(port.bearing(signer.token(sub="bob"))) == ("User:bob", "token")
    assert who(certified) == ("User:carol", "certificate")
    assert who(certified.as_admin()) == ("User:admin", "password")
    assert certified.as_user("admin", "wrong").get(SESSION).status == 401


def test_only_the_probes_are_open(port):
    assert [port.get(path).status for path in ["/healthz", "/readyz", "/metrics"]] == [
        200,
        200,
        401,
    ]
    challenges = port.get(SESSION).headers.get_all("WWW-Authenticate")
    assert [challenge.split()[0] for challenge in challenges] == ["Basic", "Bearer"]
    from_script = port.get(SESSION, {"X-Requested-With": "fetch"})
    assert from_script.headers.get_all("WWW-Authenticate") == ['Bearer realm="Carril"']


def test_a_wrong_password_and_an_unknown_user_look_the_same(port, name):
    port.new_user(name)
    wrong, unknown = (port.as_user(user, "a-guess").get(SESSION) for user in [name, f"{name}-not"])
    assert (wrong.error, wrong.text) == ("401 unauthenticated", unknown.text)
    assert logged(port.node, f"{name}-not")["host"] == "127.0.0.1"
    assert not any(secret in port.node.log() for secret in ["a-guess", PASSWORD, ADMIN_PASSWORD])


@pytest.mark.parametrize(
    "header", ["Basic", "Basic !", "Basic YQ==", "Basic /zph", "Digest a", "é"]
)
def test_a_garbled_header_is_refused(port, header):
    assert port.get(SESSION, {"Authorization": header}).error == "401 unauthenticated"


def test_the_log_names_why_a_token_or_a_handshake_failed(secured, port, signer, tmp_path):
    token = signer.token(aud="another")
    assert port.bearing(token).get(SESSION).error == "401 unauthenticated"
    for caller, cause in [
        (port.showing(secured.authority.issue("/CN=old", days=(-2, -1))), "expired"),
        (port.showing(Authority(tmp_path).issue("/CN=admin")), "untrusted"),
        (Port(port.node), "plaintext"),
    ]:
        with pytest.raises((OSError, HTTPException)):
            caller.get(SESSION)
        assert "HTTP port" in logged(port.node, cause)["message"]
    logged(port.node, "audience")
    assert token.split(".")[2] not in port.node.log()


def test_one_address_cannot_take_every_connection(port):
    def connect():
        return socket.create_connection((port.node.host, port.node.http_port), 30, ("127.0.0.2", 0))

    with ExitStack() as stack:
        *_, last = (stack.enter_context(connect()) for _ in range(65))
        assert last.recv(1) == b""
        assert logged(port.node, "too many HTTP connections")["host"] == "127.0.0.2"
        assert port.get("/healthz").status == 200
    assert [port.get("/healthz").status for _ in range(70)] == [200] * 70


def test_a_session_ends_with_a_logout_a_new_password_or_its_user(port, name):
    admin, path = port.as_admin(), f"/api/v1/users/{name}"
    user = port.new_user(name)
    for end in [
        lambda session: session.ask("DELETE", SESSION),
        lambda _: admin.ask("PUT", f"{path}/password", {"password": PASSWORD}),
        lambda _: admin.ask("DELETE", path),
    ]:
        begun = user.ask("POST", SESSION)
        session = port.bearing(begun.json["token"])
        assert who(session) == (f"User:{name}", "session")
        assert session.ask("POST", SESSION).status == 400
        assert "Set-Cookie" not in begun.headers
        assert end(session).status == 200
        assert session.get(SESSION).error == "401 unauthenticated"
        assert begun.json["token"] not in port.node.log()
    assert user.get(SESSION).status == 401


def test_denials_and_changes_are_logged_with_their_principal(port, name):
    user, pause = port.new_user(name), "/api/v1/balance/pause"
    refusal = user.ask("POST", pause)
    assert refusal.error == "403 forbidden"
    assert f"User:{name} is not allowed ALTER_CONFIGS on the cluster" in refusal.text
    port.grant(name, "alter_configs", "cluster")
    assert user.ask("POST", pause).json == {"paused": True}
    own = [e["message"] for e in port.node.events() if e.get("principal") == f"User:{name}"]
    assert own == ["denied ALTER_CONFIGS on the cluster", f"POST {pause}"]


def test_a_change_is_logged_as_for_a_kafka_client_and_without_its_values(port, name):
    admin, topic, value = port.as_admin(), f"/api/v1/topics/{name}", "86400123"
    for method, path, body in [
        ("POST", "/api/v1/topics", {"topic": name, "dry_run": True}),
        ("POST", "/api/v1/topics", {"topic": name, "settings": {"segment.ms": value}}),
        ("PATCH", f"{topic}/settings", {"set": {"retention.ms": value}}),
        ("POST", f"{topic}/partitions", {"total": 2}),
        ("DELETE", topic, None),
    ]:
        assert admin.ask(method, path, body).status == 200
    own = [e["message"] for e in port.node.events() if e.get("principal") == "User:admin"]
    assert [message for message in own if name in message] == [
        f'created topic "{name}"',
        f'changed the settings ["retention.ms"] of topic "{name}"',
        f'widened topic "{name}" to 2 partitions',
        f'deleted topic "{name}"',
    ]
    assert value not in port.node.log()


def test_keys_are_shown_only_to_who_may_read_their_topic(secured, port, name):
    admin, user, key = port.as_admin(), port.new_user(name), "customer-4711"
    producer, route = Producer(secured.login().librdkafka()), f"/api/v1/routes/{name}"

    def under_load(caller, path, holds):
        def probe():
            for topic in [name, *[f"{name}-busier"] * 2] * 200:
                producer.produce(topic, b"", key)
            assert producer.flush(30) == 0
            answer = caller.get(path)
            return answer if holds(answer) else None

        return wait_for(f"{path} to show the load", probe)

    under_load(admin, f"/api/v1/hot?topic={name}", lambda answer: key in answer.text)
    assert user.get("/api/v1/hot").json["partitions"] == []
    ends = {"source": name, "target": f"{name}-lanes", "partitions": 2, "hot_rate": 1}
    admin.ask("POST", "/api/v1/routes", {"name": name, "mode": "spread", **ends})
    for topic in [name, f"{name}-lanes"]:
        port.grant(name, "describe", "topic", topic)
    spread = under_load(user, route, lambda answer: answer.json["spread_keys"])
    hot = under_load(user, "/api/v1/hot?limit=1", lambda answer: answer.json["partitions"])
    assert "busier" not in hot.text
    assert key not in hot.text + spread.text + admin.get("/metrics").text
    assert user.get(f"/api/v1/hot?topic={name}").error == "403 forbidden"

    port.grant(name, "read", "topic", name)
    for path in [route, "/api/v1/hot?limit=1"]:
        under_load(user, path, lambda answer: key in answer.text)


def test_bad_users_and_acls_are_refused_without_repeating_a_password(port, name):
    acl = {"principal": "User:a", "operation": "read", "resource_type": "topic", "name": name}
    for path, body, error in [
        ("users", {"name": name, "password": 47110815}, "400 invalid_request"),
        ("users", {"name": name, "password": ""}, "400 invalid_request"),
        ("users", {"name": name, "password": "47110815", "iterations": 1}, "400 invalid_request"),
        ("users", {"name": "admin", "password": "47110815"}, "409 refused"),
        ("acls", {"acls": []}, "400 invalid_request"),
        ("acls", {"acls": [acl, {**acl, "operation": "reed"}]}, "400 invalid_request"),
    ]:
        answer = port.as_admin().ask("POST", f"/api/v1/{path}", body)
        assert (answer.error, "47110815" in answer.text) == (error, False), answer
    assert port.as_admin().get(f"/api/v1/acls?name={name}").json == {"acls": []}


def test_beside_a_plaintext_listener_a_caller_is_anonymous_and_metrics_can_be_public(nodes):
    settings = {"carril.http.metrics.public": "true"}
    port = Port(Secured(nodes, ["PLAINTEXT", "SASL_PLAINTEXT"], settings).start().node)
    assert who(port) == ("User:ANONYMOUS", None)
    assert port.get("/metrics").status == 200
    refusal = port.get("/api/v1/quorum")
    assert (refusal.status, "User:ANONYMOUS is not allowed" in refusal.text) == (401, True)
    port.grant("ANONYMOUS", "describe", "cluster")
    assert port.get("/api/v1/quorum").status == 200


def test_an_authorizer_alone_holds_anonymous_callers_to_the_acls(nodes):
    settings = {
        "authorizer.class.name": STANDARD_AUTHORIZER,
        "allow.everyone.if.no.acl.found": "true",
    }
    port = Port(nodes.start(settings=settings))
    acl = {"principal": "User:a", "operation": "all", "resource_type": "cluster"}
    assert (
        port.ask("POST", "/api/v1/acls", {"acls": [{**acl, "name": "kafka-cluster"}]}).status == 200
    )
    assert port.get("/api/v1/acls").status == 401
