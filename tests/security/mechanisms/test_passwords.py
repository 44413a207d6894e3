"""What a password gets, and what a wrong one shows."""

from contextlib import ExitStack

import pytest

from harness.client import Client
from harness.cluster import Cluster
from harness.security import ADMIN, ADMIN_PASSWORD, Login, Secured
from harness.wait import wait_for
from security.mechanisms.bare import (
    ADMITTED_AT_ONCE,
    ADMITTED_BY_SCRAM,
    REFUSED,
    SCRAM,
    guess,
    log_in,
    salt_of,
    store_passwords,
)


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
def test_only_the_log_tells_a_wrong_password_from_an_unknown_user(secured, passwords, mechanism):
    address, stranger = secured.node.address_of("SASL_PLAINTEXT"), f"nobody-{mechanism}"

    endings = {log_in(address, mechanism, user, "guessed") for user in ("bob", ADMIN, stranger)}

    assert [ending.code for ending in endings] == [REFUSED]
    secured.node.wait_for_text(f"unknown user '{stranger}'")
    secured.node.wait_for_text("wrong password for user 'bob'")
    secured.node.wait_for_text(f"wrong password for user '{ADMIN}'")
    for secret in ("guessed", ADMIN_PASSWORD, *passwords.values()):
        assert secret not in secured.node.log()


def test_a_flood_of_failures_does_not_hide_why_another_client_fails(nodes):
    settings = {"connection.failed.authentication.delay.ms": 0}
    node = Secured(nodes, ["SASL_PLAINTEXT"], settings).start().node

    def flood():
        log_in(node.address, "PLAIN", "noisy", "")
        return any("left_out" in event for event in node.events())

    wait_for("lines to be left out", lambda: [flood() for _ in range(50)][-1])
    for user in "first", "second", "third":
        assert log_in(node.address, "PLAIN", user, "guessed").code == REFUSED
        assert f"unknown user '{user}'" in node.log()


def test_a_made_up_salt_is_like_a_real_one_on_every_node_and_after_a_restart(nodes):
    admin = {"carril.admin.user": ADMIN, "carril.admin.password": ADMIN_PASSWORD}
    cluster = Cluster(nodes, admin)
    first, second = (cluster.add(n, protocol="SASL_PLAINTEXT") for n in (1, 2))
    for node_id in (1, 2):
        cluster.point(node_id, [1]).start()
    store_passwords(Login(first.address, "SASL_PLAINTEXT"), {"bob": "secret"}, iterations=8192)

    def salts(node):
        users = ("bob", ADMIN, "nobody", "no-one")
        return [salt_of(node.address, mechanism, user) for user in users for mechanism in SCRAM]

    shown = salts(first)
    assert len(set(shown)) == len(shown)
    assert {(len(salt), iterations) for salt, iterations in shown} == {(len(shown[0][0]), 8192)}
    assert salts(second) == shown
    second.restart()
    assert salts(second) == shown
    assert log_in(second.address, SCRAM[0], ADMIN, ADMIN_PASSWORD) == ADMITTED_BY_SCRAM


def test_a_changed_password_is_void_at_once_though_it_was_remembered(secured, name):
    address = secured.node.address_of("SASL_PLAINTEXT")
    store_passwords(secured.login(), {name: "old"})
    assert log_in(address, "PLAIN", name, "old") == ADMITTED_AT_ONCE

    store_passwords(secured.login(), {name: "new"})

    for mechanism, admitted in [("PLAIN", ADMITTED_AT_ONCE), (SCRAM[1], ADMITTED_BY_SCRAM)]:
        assert log_in(address, mechanism, name, "old").code == REFUSED
        assert log_in(address, mechanism, name, "new") == admitted


def test_traffic_and_other_logins_go_on_while_guesses_wait(nodes):
    settings = {"allow.everyone.if.no.acl.found": "true"}
    own = Secured(nodes, ["PLAINTEXT", "SASL_PLAINTEXT"], settings).start()
    address = own.node.address_of("SASL_PLAINTEXT")
    store_passwords(own.login("SASL_PLAINTEXT"), {"bob": "secret"})
    assert log_in(address, "PLAIN", "bob", "secret") == ADMITTED_AT_ONCE

    with ExitStack() as guesses, Client(own.node.address) as client:
        for number in range(300):
            guesses.enter_context(guess(address, "bob", f"guess-{number}"))

        assert log_in(address, SCRAM[1], "bob", "secret") == ADMITTED_BY_SCRAM
        assert log_in(address, "PLAIN", "bob", "secret") == ADMITTED_AT_ONCE
        client.create_topic("orders", 1)
