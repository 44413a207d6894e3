"""Calling a node's JSON API. Every exchange is checked against the node's OpenAPI document."""

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from jsonschema import Draft202012Validator

from harness.node import Node
from harness.wait import PATIENCE

_ROOT = "/api/v1"


@dataclass(frozen=True)
class Refusal:
    status: int
    code: str
    message: str


class Api:
    """Paths are given without `/api/v1`, and keywords become the query."""

    def __init__(self, node: Node, login: tuple[str, str] | None = None) -> None:
        self._node = node
        self._headers = {"Content-Type": "application/json"}
        if login:
            credentials = base64.b64encode(":".join(login).encode()).decode()
            self._headers["Authorization"] = f"Basic {credentials}"
        status, self.document = self._exchange("GET", f"{_ROOT}/openapi.json", None)
        assert status == 200, self.document
        self._components = _closed(self.document["components"])
        # The ids of the operations that have succeeded.
        self.done: set[str] = set()

    def get(self, path: str, /, **query: object) -> Any:
        return self.call("GET", path, **query)

    def call(self, method: str, path: str, body: object = None, /, **query: object) -> Any:
        status, answer = self._send(method, path, body, query)
        assert status == 200, (status, answer)
        operation = self._operation(method, path)
        self._check(answer, operation["responses"]["200"])
        if "requestBody" in operation:
            self._check(body, operation["requestBody"])
        parameters = {each["name"]: each["schema"] for each in operation["parameters"]}
        for name, value in query.items():
            Draft202012Validator(parameters[name]).validate(value)
        self.done.add(operation["operationId"])
        return answer

    def refusal(self, method: str, path: str, body: object = None, /, **query: object) -> Refusal:
        status, answer = self._send(method, path, body, query)
        assert status != 200, answer
        self._check(answer, self._components["responses"]["Error"])
        assert answer["error"]["message"].isprintable(), answer
        return Refusal(status, **answer["error"])

    def _send(
        self, method: str, path: str, body: object, query: Mapping[str, object]
    ) -> tuple[int, Any]:
        words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()}
        return self._exchange(method, f"{_ROOT}{path}?{urlencode(words)}", body)

    def _exchange(self, method: str, target: str, body: object) -> tuple[int, Any]:
        connection = HTTPConnection(self._node.http_address, timeout=PATIENCE)
        try:
            text = None if body is None else json.dumps(body)
            connection.request(method, target, text, self._headers)
            response = connection.getresponse()
            return response.status, json.load(response)
        finally:
            connection.close()

    def _operation(self, method: str, path: str) -> Any:
        (found,) = (
            operations[method.lower()]
            for template, operations in self.document["paths"].items()
            if re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), _ROOT + path)
        )
        return found

    def _check(self, value: object, described: Any) -> None:
        schema = described["content"]["application/json"]["schema"]
        Draft202012Validator({**schema, "components": self._components}).validate(value)


def _closed(schema: Any) -> Any:
    """The document leaves room for later fields. Today's answers must have none of them."""
    if not isinstance(schema, dict):
        return schema
    closed = {name: _closed(part) for name, part in schema.items()}
    return {"additionalProperties": False, **closed} if "properties" in schema else closed


def bytes_of(field: Any) -> bytes | None:
    """A record's key or value."""
    return None if field is None else base64.b64decode(field["base64"])
