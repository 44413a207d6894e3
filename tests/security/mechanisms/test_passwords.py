"""What a password gets, and what a wrong one shows."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.client import Client
from harness.security import ADMIN, ADMIN_PASSWORD, Secured
from security.mechanisms.bare import (
    ADMITTED_AT_ONCE,
    ADMITTED_BY_SCRAM,
    REFUSED,
    SCRAM,
    log_in,
    salt_of,
    store_passwords,
    wait_for_line,
)


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
def test_only_the_log_tells_a_wrong_password_from_an_unknown_user(secured, passwords, mechanism):
    address, stranger = secured.node.address_of("SASL_PLAINTEXT"), f"nobody-{mechanism}"

    endings = {log_in(address, mechanism, user, "guessed") for user in ("bob", ADMIN, stranger)}

    assert [ending.code for ending in endings] == [REFUSED]
    wait_for_line(secured.node, f"unknown user '{stranger}'")
    wait_for_line(secured.node, "wrong password for user 'bob'")
    wait_for_line(secured.node, f"wrong password for user '{ADMIN}'")
    for secret in ("guessed", ADMIN_PASSWORD, *passwords.values()):
        assert secret not in secured.node.log()


def test_a_made_up_salt_is_like_a_real_one_and_outlasts_a_restart(nodes):
    own = Secured(nodes, ["SASL_PLAINTEXT"]).start()
    store_passwords(own.login("SASL_PLAINTEXT"), {"bob": "secret"}, iterations=8192)

    def salts():
        users = ("bob", ADMIN, "nobody", "no-one")
        return [salt_of(own.node.address, mechanism, user) for user in users for mechanism in SCRAM]

    before = salts()
    own.node.restart()

    assert salts() == before
    assert len(set(before)) == len(before)
    assert {(len(salt), iterations) for salt, iterations in before} == {(len(before[0][0]), 8192)}
    assert log_in(own.node.address, SCRAM[0], ADMIN, ADMIN_PASSWORD) == ADMITTED_BY_SCRAM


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

    with ThreadPoolExecutor(10) as pool, Client(own.node.address) as client:
        guesses = [pool.submit(log_in, address, "PLAIN", "bob", f"guess-{n}") for n in range(10)]
        client.create_topic("orders", 1)
        assert log_in(address, SCRAM[0], "bob", "secret") == ADMITTED_BY_SCRAM
        assert log_in(address, "PLAIN", "bob", "secret") == ADMITTED_AT_ONCE
        assert {guess.result().code for guess in guesses} == {REFUSED}
