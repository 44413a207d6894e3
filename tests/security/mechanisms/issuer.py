"""An identity provider: keys made with openssl, the tokens that they sign, and a JWKS server."""

import base64
import json
import os
import re
import ssl
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from harness.security import Certificate

ISSUER, AUDIENCE = "https://issuer.test", "carril"
# The bytes of a coordinate.
_WIDTHS = {"P-256": 32, "P-384": 48, "Ed25519": 32}


class Key:
    """`kind` is RSA, P-256, P-384 or Ed25519."""

    def __init__(self, folder: Path, name: str, kind: str = "P-256") -> None:
        self._file, self._name, self._kind = folder / f"{name}.key", name, kind
        curve = ["EC", "-pkeyopt", f"ec_paramgen_curve:{kind}"]
        _openssl("genpkey", "-out", self._file, "-algorithm", *(curve if "-" in kind else [kind]))

    def jwk(self) -> dict[str, str]:
        if self._kind == "RSA":
            modulus = _openssl("rsa", "-in", self._file, "-noout", "-modulus").split(b"=")[1]
            n = _encode(bytes.fromhex(modulus.decode()))
            return {"kid": self._name, "kty": "RSA", "n": n, "e": "AQAB"}
        public = _openssl("pkey", "-in", self._file, "-pubout", "-outform", "DER")
        width, named = _WIDTHS[self._kind], {"kid": self._name, "crv": self._kind}
        last, second_last = _encode(public[-width:]), _encode(public[-2 * width : -width])
        if self._kind == "Ed25519":
            return {**named, "kty": "OKP", "x": last}
        return {**named, "kty": "EC", "x": second_last, "y": last}

    def token(self, algorithm: str = "ES256", kid: str | None = None, **claims: object) -> str:
        """For alice, and good for an hour, unless `claims` say otherwise."""
        now = int(time.time())
        usual = {"sub": "alice", "iss": ISSUER, "aud": AUDIENCE, "iat": now, "exp": now + 3600}
        parts = [{"alg": algorithm, "kid": kid or self._name}, usual | claims]
        signed = ".".join(_encode(json.dumps(part).encode()) for part in parts)
        return f"{signed}.{_encode(self._sign(algorithm, signed))}"

    def _sign(self, algorithm: str, text: str) -> bytes:
        message = self._file.with_suffix(".message")
        message.write_text(text)
        if algorithm == "EdDSA":
            return _openssl("pkeyutl", "-sign", "-rawin", "-inkey", self._file, "-in", message)
        pss = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]
        padding = pss if algorithm.startswith("PS") else []
        signature = _openssl("dgst", f"-sha{algorithm[2:]}", "-sign", self._file, *padding, message)
        if not algorithm.startswith("ES"):
            return signature
        listing = _openssl("asn1parse", "-inform", "DER", stdin=signature)
        numbers = re.findall(rb"INTEGER +:(\w+)", listing)
        return b"".join(int(number, 16).to_bytes(_WIDTHS[self._kind]) for number in numbers)


def key_set(*keys: Key) -> bytes:
    return json.dumps({"keys": [key.jwk() for key in keys]}).encode()


def publish(file: Path, document: bytes) -> Path:
    """Replaces the file in one step."""
    file.with_suffix(".new").write_bytes(document)
    os.replace(file.with_suffix(".new"), file)
    return file


def trusting(url: str) -> dict[str, object]:
    """A node's settings for every mechanism."""
    return {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
        "sasl.oauthbearer.jwks.endpoint.url": url,
        "sasl.oauthbearer.expected.issuer": ISSUER,
        "sasl.oauthbearer.expected.audience": AUDIENCE,
    }


@dataclass
class Site:
    """What a JWKS server answers, and the paths that it has been asked for."""

    document: bytes
    status: int = 200
    url: str = ""
    asked: list[str] = field(default_factory=list)


@contextmanager
def serving(document: bytes, certificate: Certificate | None = None) -> Iterator[Site]:
    site = Site(document)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            site.asked.append(self.path)
            self.send_response(site.status)
            self.end_headers()
            self.wfile.write(site.document)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate.keystore)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        site.url = f"{'https' if certificate else 'http'}://127.0.0.1:{server.server_port}/keys"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield site
        finally:
            server.shutdown()


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _openssl(*args: object, stdin: bytes = b"") -> bytes:
    done = subprocess.run(["openssl", *map(str, args)], input=stdin, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout
