"""Logins with each mechanism, rightly and wrongly, and requests out of turn."""

import base64
import hashlib
import hmac
from functools import partial

from differential.brokers import PASSWORD, PLAIN_USER, credential
from differential.twin import SOFTWARE, Link, Side, Twin

_SCRAM = {"SCRAM-SHA-256": "sha256", "SCRAM-SHA-512": "sha512"}


def run(twin: Twin) -> None:
    logins = Logins(twin)
    twin.dice.play(6, {logins.log_in: 3, logins.fail: 2, logins.jump_the_queue: 2})


class Logins:
    def __init__(self, twin: Twin) -> None:
        self.twin, self.dice, self.user = twin, twin.dice, twin.name("user")
        for mechanism in 1, 2:
            twin.call("AlterUserScramCredentials", Upsertions=[credential(self.user, mechanism)])

    def _begin(self, mechanism: str) -> Link:
        link = self.twin.connect("sasl")
        if self.dice.flip():
            self.twin.call("ApiVersions", None, link, **SOFTWARE)
        self.twin.call("SaslHandshake", 1, link, Mechanism=mechanism)
        return link

    def _say(self, link: Link, message: object) -> None:
        self.twin.call("SaslAuthenticate", None, link, AuthBytes=message)

    def _try(self, link: Link) -> None:
        self.twin.call("Metadata", 12, link, Topics=[])

    def scram(self, password: str = PASSWORD) -> Link:
        mechanism, bare = self.dice.choice(list(_SCRAM)), f"n={self.user},r=nonce"
        link = self._begin(mechanism)
        self._say(link, f"n,,{bare}".encode())
        self._say(link, partial(_proof, _SCRAM[mechanism], bare, password))
        self._try(link)
        return link

    def plain(self, password: str = PASSWORD) -> None:
        link = self._begin("PLAIN")
        self._say(
            link, f"{self.dice.mostly('', PLAIN_USER, 'other')}\0{PLAIN_USER}\0{password}".encode()
        )
        self._try(link)

    def bare(self, password: str = PASSWORD) -> None:
        """After version 0 of the handshake, messages are frames of their own."""
        link = self.twin.connect("sasl")
        sent = self.twin.send("SaslHandshake", 0, link, Mechanism="PLAIN")
        self.twin.receive(sent)
        for line in link.lines:
            line.send_frame(f"\0{PLAIN_USER}\0{password}".encode())
        frames = (line.receive_frame() for line in link.lines)
        self.twin.compare(sent, *(it if isinstance(it, dict) else {"Frame": it} for it in frames))
        self._try(link)

    def log_in(self) -> None:
        self.dice.any(self.scram, self.scram, self.plain, self.bare)()

    def fail(self) -> None:
        if self.dice.flip():
            self.dice.any(self.scram, self.plain, self.bare)("wrong")
            return
        link = self._begin(self.dice.any("PLAIN", *_SCRAM))
        self._say(link, self.dice.any(b"", b"nonsense", b"\0\0", b"\xff", b"n,,n=nobody,r=nonce"))

    def jump_the_queue(self) -> None:
        twin, dice = self.twin, self.dice
        link = dice.any(lambda: twin.connect("sasl"), lambda: self._begin("PLAIN"), twin.connect)()
        step = dice.any(
            lambda: self._try(link),
            lambda: self._say(link, b"nonsense"),
            lambda: twin.call(
                "SaslHandshake", None, link, Mechanism=dice.any("PLAIN", "plain", "GSSAPI", "")
            ),
        )
        with twin.trying("out of turn"):
            step()


def _proof(digest: str, bare: str, password: str, side: Side) -> bytes:
    challenge = side.line.last_reply["AuthBytes"].decode()
    nonce, salt, iterations = challenge.split(",")
    salted = hashlib.pbkdf2_hmac(
        digest, password.encode(), base64.b64decode(salt[2:]), int(iterations[2:])
    )
    key, unsigned = hmac.digest(salted, b"Client Key", digest), f"c=biws,{nonce}"
    signed = f"{bare},{challenge},{unsigned}".encode()
    signature = hmac.digest(hashlib.new(digest, key).digest(), signed, digest)
    proof = bytes(a ^ b for a, b in zip(key, signature, strict=True))
    return f"{unsigned},p={base64.b64encode(proof).decode()}".encode()
