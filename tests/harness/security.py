"""Certificates made with openssl, secured nodes, and the settings that each client needs."""

import ssl
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

from harness.fixtures import Nodes
from harness.node import Node
from harness.ports import free_port

ADMIN, ADMIN_PASSWORD = "admin", "first-admin-password"
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
STANDARD_AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"

EC_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256")
RSA_KEY = ("-newkey", "rsa:2048")
_LOCAL = "DNS:localhost,IP:127.0.0.1,IP:::1"
_SIGNING = """
[ca]
default_ca = own
[own]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
policy = anything
[anything]
commonName = optional
"""


@dataclass(frozen=True)
class Certificate:
    cert: Path
    key: Path
    # The key and then the certificate, as Kafka's PEM key stores have them.
    keystore: Path


class Authority:
    """A certificate authority in a folder of its own."""

    def __init__(self, folder: Path, name: str = "Test authority") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._issued = folder, 0
        self.cert = folder / "ca.pem"
        (folder / "index").touch()
        (folder / "ca.cnf").write_text(_SIGNING)
        self._openssl(
            *("req", "-x509", *EC_KEY, "-nodes", "-keyout", "ca.key", "-out", self.cert),
            *("-subj", f"/CN={name}", "-addext", "keyUsage=critical,keyCertSign"),
        )

    def issue(
        self,
        subject: str = "/CN=localhost",
        names: str = _LOCAL,
        days: tuple[float, float] = (-1, 30),
        key: Sequence[str] = EC_KEY,
    ) -> Certificate:
        """Good for a server or a client, between these days from now: (-2, -1) has expired."""
        self._issued += 1
        stem = self._folder / str(self._issued)
        made = Certificate(*(stem.with_suffix(end) for end in (".crt", ".key", ".pem")))
        start, end = (f"{datetime.now(UTC) + timedelta(day):%Y%m%d%H%M%SZ}" for day in days)
        (self._folder / "extensions").write_text(f"subjectAltName={names}\n")
        self._openssl(
            *("req", "-new", *key, "-nodes", "-keyout", made.key, "-out", "request"),
            *("-utf8", "-multivalue-rdn", "-subj", subject),
        )
        self._openssl(
            *("ca", "-batch", "-notext", "-preserveDN", "-config", "ca.cnf", "-cert", self.cert),
            *("-keyfile", "ca.key", "-in", "request", "-out", made.cert, "-extfile", "extensions"),
            *("-startdate", start, "-enddate", end),
        )
        made.keystore.write_text(made.key.read_text() + made.cert.read_text())
        return made

    def _openssl(self, *args: object) -> None:
        command = ["openssl", *map(str, args)]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@dataclass(frozen=True)
class Login:
    """How one client reaches one listener, in the words of each library."""

    address: str
    protocol: str = "PLAINTEXT"
    ca: Path | None = None
    certificate: Certificate | None = None
    mechanism: str = "SCRAM-SHA-256"
    user: str = ADMIN
    password: str = ADMIN_PASSWORD

    def but(self, **fields: Any) -> Self:
        return replace(self, **fields)

    @property
    def has_tls(self) -> bool:
        return self.protocol.endswith("SSL")

    @property
    def has_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

    @property
    def has_password(self) -> bool:
        """With OAUTHBEARER, the test adds the library's own way of giving a token."""
        return self.has_sasl and self.mechanism != "OAUTHBEARER"

    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        if self.certificate:
            context.load_cert_chain(self.certificate.keystore)
        return context

    def kafka_python(self) -> dict[str, Any]:
        """Only text, so that it can be passed to the old client as JSON."""
        config = {"bootstrap_servers": self.address, "security_protocol": self.protocol}
        if self.has_tls:
            config["ssl_cafile"] = str(self.ca)
        if self.has_tls and self.certificate:
            config["ssl_certfile"] = str(self.certificate.cert)
            config["ssl_keyfile"] = str(self.certificate.key)
        if self.has_sasl:
            config["sasl_mechanism"] = self.mechanism
        if self.has_password:
            config |= {"sasl_plain_username": self.user, "sasl_plain_password": self.password}
        return config

    def librdkafka(self) -> dict[str, Any]:
        config = {"bootstrap.servers": self.address, "security.protocol": self.protocol}
        if self.has_tls:
            config["ssl.ca.location"] = str(self.ca)
        if self.has_tls and self.certificate:
            config["ssl.certificate.location"] = str(self.certificate.cert)
            config["ssl.key.location"] = str(self.certificate.key)
        if self.has_sasl:
            config["sasl.mechanism"] = self.mechanism
        if self.has_password:
            config |= {"sasl.username": self.user, "sasl.password": self.password}
        return config

    def kcat(self) -> list[str]:
        """The command, up to its mode."""
        options = (("-X", f"{name}={value}") for name, value in self.librdkafka().items())
        return ["kcat", *(word for option in options for word in option)]

    def java(self) -> dict[str, str]:
        config = {"bootstrap.servers": self.address, "security.protocol": self.protocol}
        if self.has_tls:
            config |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": str(self.ca)}
        if self.has_tls and self.certificate:
            config["ssl.keystore.type"] = "PEM"
            config["ssl.keystore.location"] = str(self.certificate.keystore)
        if self.has_sasl:
            config["sasl.mechanism"] = self.mechanism
        if self.has_password:
            module = "plain.Plain" if self.mechanism == "PLAIN" else "scram.Scram"
            config["sasl.jaas.config"] = (
                f"org.apache.kafka.common.security.{module}LoginModule required "
                f'username="{self.user}" password="{self.password}";'
            )
        return config

    def java_file(self, path: Path, more: Mapping[str, object] = {}) -> Path:
        """Writes a file for `--command-config`."""
        config = {**self.java(), **more}
        path.write_text("".join(f"{name}={value}\n" for name, value in config.items()))
        return path


class Secured:
    """A node with a listener for each protocol, and `ADMIN`. `node.address` is the first one's.

    The SSL listener takes a client certificate if there is one, and names its user by the CN.
    """

    def __init__(
        self,
        nodes: Nodes,
        protocols: Sequence[str] = PROTOCOLS,
        settings: Mapping[str, object] = {},
        **fields: Any,
    ) -> None:
        self.node: Node = nodes.new(protocol=protocols[0], **fields)
        self.authority = Authority(self.node.home / "authority")
        self.certificate = self.authority.issue()
        self.node.more_ports = {protocol: free_port() for protocol in protocols[1:]}
        self.node.settings = {
            "ssl.keystore.location": self.certificate.keystore,
            "ssl.truststore.location": self.authority.cert,
            "ssl.client.auth": "requested",
            "ssl.principal.mapping.rules": "RULE:^CN=([^,]*)$/$1/,DEFAULT",
            "carril.admin.user": ADMIN,
            "carril.admin.password": ADMIN_PASSWORD,
            **settings,
        }

    def start(self) -> Self:
        self.node.start()
        return self

    def login(self, protocol: str = "SASL_SSL", **fields: Any) -> Login:
        """As `ADMIN` with SCRAM-SHA-256, unless the fields of `Login` say otherwise."""
        return Login(self.node.address_of(protocol), protocol, self.authority.cert, **fields)
