"""A session that a token has opened."""

import time

from kafka.protocol.metadata import MetadataRequest
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from harness.client import Client, ok
from harness.security import Secured
from harness.wait import wait_for


def show(client, token):
    ok(client.call(SaslHandshakeRequest[1](mechanism="OAUTHBEARER")))
    message = f"n,,\1auth=Bearer {token}\1\1".encode()
    return ok(client.call(SaslAuthenticateRequest[2](auth_bytes=message)))


def test_a_session_ends_with_its_token_or_at_the_limit_if_sooner(nodes, every_mechanism, keys):
    limits = {"connections.max.reauth.ms": 600_000, "sasl.oauthbearer.clock.skew.seconds": 0}
    node = Secured(nodes, ["SASL_PLAINTEXT"], every_mechanism | limits).start().node
    with Client(node.address) as client:
        assert show(client, keys["P-256"].token()).session_lifetime_ms == 600_000
        brief = keys["P-256"].token(exp=int(time.time()) + 3)
        lifetime = show(client, brief).session_lifetime_ms
        assert 0 < lifetime <= 3000

        time.sleep(lifetime / 1000)
        client.send(MetadataRequest[9](topics=None))
        assert client.is_closed_by_node()
    node.wait_for_text("after its SASL session had expired")


def test_a_refusal_is_logged_though_the_client_leaves_without_acknowledging_it(secured, keys):
    with Client(secured.node.address_of("SASL_PLAINTEXT")) as client:
        peer = "{}:{}".format(*client.socket.getsockname())
        assert b"invalid_token" in show(client, keys["P-256"].token(aud="other")).auth_bytes

    def causes():
        return [event["cause"] for event in secured.node.events() if event.get("peer") == peer]

    [cause] = wait_for("a log line", causes)
    assert "OAUTHBEARER authentication failed" in cause
