"""Which tokens get in, what the log says of the others, and how signing keys are replaced."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.security import Authority, Secured
from harness.wait import wait_until_equal
from security.mechanisms.bare import ADMITTED_AT_ONCE, REFUSED, Ending, show_token
from security.mechanisms.issuer import Key, key_set, publish, serving, trusting

INVALID = Ending(2, REFUSED, '{"status":"invalid_token"}')
NO_VERDICT = Ending(1, None)
ALGORITHMS = {
    **{f"{family}{bits}": "RSA" for family in ("RS", "PS") for bits in (256, 384, 512)},
    "ES256": "P-256",
    "ES384": "P-384",
    "EdDSA": "Ed25519",
}


def start(nodes, url, settings=None, **fields):
    return (
        Secured(nodes, ["SASL_PLAINTEXT"], trusting(url) | (settings or {}), **fields).start().node
    )


def test_every_algorithm_is_taken(secured, keys):
    address = secured.node.address_of("SASL_PLAINTEXT")
    for algorithm, kind in ALGORITHMS.items():
        assert show_token(address, keys[kind].token(algorithm)) == ADMITTED_AT_ONCE, algorithm


def test_the_log_names_what_is_wrong_with_a_token_and_the_client_learns_nothing(
    secured, keys, tmp_path
):
    ours, forged, now = keys["P-256"], Key(tmp_path, "forged"), time.time()
    tokens = {
        "the token of 'alice' expired": ours.token(exp=now - 60),
        "the token of 'alice' is not valid for another": ours.token(nbf=now + 600),
        "wrong audience, 'billing'": ours.token(aud=["billing"]),
        "wrong issuer, 'https://other.test'": ours.token(iss="https://other.test"),
        "claim 'exp' is missing": ours.token(exp=None),
        "untrusted token: the JWKS has no key 'forged'": forged.token(),
        "untrusted token: the signature is not that of key 'P-256'": forged.token(kid="P-256"),
        "malformed token": "an-opaque-token",
    }

    for cause, token in tokens.items():
        assert show_token(secured.node.address_of("SASL_PLAINTEXT"), token) == INVALID, cause
        secured.node.wait_for_text(cause)
        assert token.split(".")[-1] not in secured.node.log()


def test_keys_in_a_file_are_replaced_without_a_restart(nodes, tmp_path):
    old, new, file = Key(tmp_path, "old"), Key(tmp_path, "new"), tmp_path / "keys.json"
    node = start(nodes, file.as_uri(), {"sasl.oauthbearer.jwks.endpoint.refresh.ms": 100})
    assert show_token(node.address, old.token()) == NO_VERDICT
    node.wait_for_text("no signing keys have been loaded: No such file")

    publish(file, key_set(old))
    assert show_token(node.address, old.token()) == ADMITTED_AT_ONCE

    publish(file, b"half a docum")
    node.wait_for_text("the old keys stay")
    assert show_token(node.address, old.token()) == ADMITTED_AT_ONCE

    publish(file, key_set(new).decode().encode("utf-8-sig"))
    wait_until_equal("the old key's fate", lambda: show_token(node.address, old.token()), INVALID)
    assert show_token(node.address, new.token()) == ADMITTED_AT_ONCE


def test_an_unknown_key_is_asked_for_but_not_once_per_token(nodes, tmp_path):
    old, new, forged = (Key(tmp_path, name) for name in ("old", "new", "forged"))
    with serving(key_set(old)) as site, ThreadPoolExecutor(20) as pool:
        node = start(nodes, f"{site.url}?secret=hunter2")
        assert show_token(node.address, old.token()) == ADMITTED_AT_ONCE

        site.document = key_set(new)
        assert show_token(node.address, new.token()) == ADMITTED_AT_ONCE

        asked, began = len(site.asked), time.monotonic()
        assert set(pool.map(show_token, [node.address] * 20, [forged.token()] * 20)) == {INVALID}
        assert len(site.asked) - asked <= time.monotonic() - began + 1

    assert set(site.asked) == {"/keys?secret=hunter2"}
    assert "hunter2" not in node.log()


def test_a_failing_server_takes_no_key_away(nodes, tmp_path):
    old, new = Key(tmp_path, "old"), Key(tmp_path, "new")
    with serving(key_set(old)) as site:
        node = start(nodes, site.url, {"sasl.oauthbearer.jwks.endpoint.refresh.ms": 100})
        assert show_token(node.address, old.token()) == ADMITTED_AT_ONCE
        site.status = 503
        node.wait_for_text("the server answered 503")
        site.document, site.status = b" " * (1 << 20) + key_set(new), 200
        node.wait_for_text("larger than 1 MiB")

    node.wait_for_text("Connection refused")
    assert show_token(node.address, old.token()) == ADMITTED_AT_ONCE
    assert show_token(node.address, new.token()) == NO_VERDICT


@pytest.mark.parametrize("roots", ["setting", "system", "other"])
def test_an_https_server_must_be_trusted(nodes, tmp_path, roots):
    key, authority = Key(tmp_path, "key"), Authority(tmp_path / "authority")
    system = authority if roots == "system" else Authority(tmp_path / "other", "Other")
    setting = {"carril.oauthbearer.jwks.truststore.location": authority.cert}
    with serving(key_set(key), authority.issue()) as site:
        settings = setting if roots == "setting" else {}
        node = start(nodes, site.url, settings, env={"SSL_CERT_FILE": str(system.cert)})
        ending = show_token(node.address, key.token())

    assert ending == (NO_VERDICT if roots == "other" else ADMITTED_AT_ONCE)
    if roots == "other":
        assert (
            "untrusted" in node.wait_for_event("cannot load the JWKS; no token is taken")["cause"]
        )
