"""Logins over a bare connection, which show all that an outsider sees, and users to log in as."""

import base64
import hashlib
import hmac
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from confluent_kafka import admin
from kafka.protocol.sasl import SaslAuthenticateRequest, SaslHandshakeRequest

from harness.security import Login
from harness.wait import PATIENCE
from harness.wire import Connection

SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")
REFUSED = 58


@dataclass(frozen=True)
class Ending:
    """`code` is None if the node hung up without a verdict."""

    rounds: int
    code: int | None
    message: str | None = None


ADMITTED_AT_ONCE, ADMITTED_BY_SCRAM = Ending(1, 0), Ending(2, 0)


def log_in(address: str, mechanism: str, user: str, password: str) -> Ending:
    if mechanism == "PLAIN":
        return _exchange(address, mechanism, f"\0{user}\0{password}")
    bare = f"n={user},r={os.urandom(12).hex()}"
    return _exchange(address, mechanism, f"n,,{bare}", _prover(mechanism, bare, password))


def guess(address: str, user: str, password: str) -> Connection:
    """Does not wait for the verdict."""
    connection = _begin(address, "PLAIN")
    connection.send(SaslAuthenticateRequest[2](auth_bytes=f"\0{user}\0{password}".encode()))
    return connection


def show_token(address: str, token: str) -> Ending:
    return _exchange(address, "OAUTHBEARER", f"n,,\1auth=Bearer {token}\1\1", lambda _: "\1")


def salt_of(address: str, mechanism: str, user: str) -> tuple[bytes, int]:
    """With the number of iterations."""
    with _begin(address, mechanism) as connection:
        return _salt(_send(connection, f"n,,n={user},r=nonce").auth_bytes.decode())


def store_passwords(login: Login, passwords: dict[str, str], iterations: int = 4096) -> None:
    """For both SCRAM mechanisms."""
    # The library's annotations leave out its SCRAM classes.
    api: Any = admin
    client, kinds = api.AdminClient(login.librdkafka()), api.ScramMechanism
    for mechanism in (kinds.SCRAM_SHA_256, kinds.SCRAM_SHA_512):
        info = api.ScramCredentialInfo(mechanism, iterations)
        changes = [
            api.UserScramCredentialUpsertion(user, info, password.encode())
            for user, password in passwords.items()
        ]
        for future in client.alter_user_scram_credentials(changes).values():
            future.result(PATIENCE)


def _exchange(
    address: str, mechanism: str, first: str, answer: Callable[[str], str] | None = None
) -> Ending:
    with _begin(address, mechanism) as connection:
        rounds = 1
        try:
            reply = _send(connection, first)
            if answer and reply.auth_bytes and not reply.error_code:
                rounds, reply = 2, _send(connection, answer(reply.auth_bytes.decode()))
        except ConnectionError:
            return Ending(rounds, None)
        return Ending(rounds, reply.error_code, reply.error_message or None)


def _begin(address: str, mechanism: str) -> Connection:
    connection = Connection(address)
    assert connection.call(SaslHandshakeRequest[1](mechanism=mechanism)).error_code == 0
    return connection


def _send(connection: Connection, message: str) -> Any:
    return connection.call(SaslAuthenticateRequest[2](auth_bytes=message.encode()))


def _salt(challenge: str) -> tuple[bytes, int]:
    _, salt, iterations = challenge.split(",")
    return base64.b64decode(salt[2:]), int(iterations[2:])


def _prover(mechanism: str, bare: str, password: str) -> Callable[[str], str]:
    digest = f"sha{mechanism[-3:]}"

    def prove(challenge: str) -> str:
        salted = hashlib.pbkdf2_hmac(digest, password.encode(), *_salt(challenge))
        key = hmac.digest(salted, b"Client Key", digest)
        unsigned = f"c=biws,{challenge.split(',')[0]}"
        signed = f"{bare},{challenge},{unsigned}".encode()
        signature = hmac.digest(hashlib.new(digest, key).digest(), signed, digest)
        proof = bytes(a ^ b for a, b in zip(key, signature, strict=True))
        return f"{unsigned},p={base64.b64encode(proof).decode()}"

    return prove
