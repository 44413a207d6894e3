"""Calls a node's HTTP port, directly or through the command line."""

import base64
import json
import ssl
import subprocess
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from pathlib import Path
from typing import Any, Self

from harness.node import Node, clean_environment
from harness.security import ADMIN, ADMIN_PASSWORD, Certificate
from harness.tools import Outcome

PASSWORD = "a user's: pässword"


@dataclass(frozen=True)
class Answer:
    status: int
    headers: HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    @property
    def error(self) -> str:
        """The status and the code, as in `404 not_found`."""
        return f"{self.status} {self.json['error']['code']}"


@dataclass(frozen=True)
class Port:
    """One caller's way to the port. It has TLS if there is a `ca`."""

    node: Node
    ca: Path | None = None
    authorization: str | None = None
    certificate: Certificate | None = None

    def as_user(self, user: str, password: str = PASSWORD) -> Self:
        encoded = base64.b64encode(f"{user}:{password}".encode()).decode()
        return replace(self, authorization=f"Basic {encoded}")

    def as_admin(self) -> Self:
        return self.as_user(ADMIN, ADMIN_PASSWORD)

    def bearing(self, token: str) -> Self:
        return replace(self, authorization=f"Bearer {token}")

    def showing(self, certificate: Certificate) -> Self:
        return replace(self, certificate=certificate)

    def new_user(self, name: str) -> Self:
        made = self.as_admin().ask("POST", "/api/v1/users", {"name": name, "password": PASSWORD})
        assert made.status == 200, made
        return self.as_user(name)

    def grant(self, user: str, operation: str, kind: str, name: str = "kafka-cluster") -> None:
        acl = {"principal": f"User:{user}", "operation": operation, "resource_type": kind}
        added = self.as_admin().ask("POST", "/api/v1/acls", {"acls": [{**acl, "name": name}]})
        assert added.status == 200, added

    def get(self, path: str, headers: Mapping[str, str] = {}) -> Answer:
        return self.ask("GET", path, None, headers)

    def ask(
        self, method: str, path: str, body: object = None, headers: Mapping[str, str] = {}
    ) -> Answer:
        own = {"Authorization": self.authorization} if self.authorization else {}
        own["Content-Type"] = "application/json"
        with closing(self._connect()) as connection:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {**own, **headers})
            answer = connection.getresponse()
            return Answer(answer.status, answer.msg, answer.read().decode())

    def admins_variables(self) -> dict[str, str]:
        return {
            "CARRIL_HTTP": f"https://{self.node.http_address}",
            "CARRIL_CLIENT_CA_FILE": str(self.ca),
            "CARRIL_CLIENT_USER": ADMIN,
            "CARRIL_CLIENT_PASSWORD": ADMIN_PASSWORD,
        }

    def carril(
        self, *args: object, env: Mapping[str, str] | None = None, stdin: str = ""
    ) -> Outcome:
        """As the admin, unless other variables are given."""
        variables = {**clean_environment(), **(self.admins_variables() if env is None else env)}
        command = [str(self.node.binary), *map(str, args)]
        done = subprocess.run(command, env=variables, input=stdin, capture_output=True, text=True)
        return Outcome(done.returncode, done.stdout, done.stderr)

    def _connect(self) -> HTTPConnection:
        if not self.ca:
            return HTTPConnection(self.node.http_address, timeout=30)
        context = ssl.create_default_context(cafile=self.ca)
        if self.certificate:
            context.load_cert_chain(self.certificate.keystore)
        return HTTPSConnection(self.node.http_address, timeout=30, context=context)


def printed(outcome: Outcome) -> str:
    assert (outcome.status, outcome.err) == (0, ""), outcome
    return outcome.out


def complaint(outcome: Outcome) -> str:
    assert (outcome.status > 0, outcome.out, outcome.err.count("\n")) == (True, "", 1), outcome
    return outcome.err
