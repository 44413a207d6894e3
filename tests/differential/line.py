"""A connection to one broker that speaks in dictionaries."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from differential.codec import Reader, Writer
from differential.schema import Message, apis
from harness.wire import Connection, frame, request_header

# In the place of a reply.
CLOSED: Message = {"ErrorCode": "closes"}
SILENT: Message = {"ErrorCode": "waits"}

_UNSUPPORTED_VERSION = b"\0\x23"


def _as_given(_: str, value: Any) -> Any:
    return value


class Line:
    """Connects again when the broker has closed the connection."""

    def __init__(self, address: str) -> None:
        self.address, self.port = address, int(address.rpartition(":")[2])
        # For a message that must answer it, as in SCRAM.
        self.last_reply: Message = {}
        self.connections = 0
        self._connection: Connection | None = None

    @property
    def is_open(self) -> bool:
        return self._connection is not None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def ask(self, name: str, version: int, **request: Any) -> Message:
        self.send(name, version, request)
        return self.receive(name, version)

    def send(
        self,
        name: str,
        version: int,
        request: Message,
        resolve: Callable[[str, Any], Any] = _as_given,
    ) -> bytes:
        """Returns the request's body."""
        api = apis()[name]
        body = Writer(api, version, resolve).struct(api.request, request)
        tags = b"\0" if version in api.flexible else b""
        self.send_frame(request_header(api.key, version) + tags + body)
        return body

    def receive(self, name: str, version: int) -> Message:
        api, data = apis()[name], self.receive_frame()
        if isinstance(data, dict):
            return data
        body = data[4:]
        if name == "ApiVersions":
            reader = Reader(api, 0 if body.startswith(_UNSUPPORTED_VERSION) else version, body)
        else:
            reader = Reader(api, version, body)
            reader.struct([])
        self.last_reply = reader.whole(api.reply)
        return self.last_reply

    def send_frame(self, data: bytes) -> None:
        if not self._connection:
            self._connection, self.connections = Connection(self.address), self.connections + 1
        with suppress(ConnectionError):
            self._connection.socket.sendall(frame(data))

    def receive_frame(self) -> bytes | Message:
        assert self._connection, "nothing was sent"
        try:
            return self._connection.read_frame()
        except (ConnectionError, TimeoutError) as error:
            self.close()
            return SILENT if isinstance(error, TimeoutError) else CLOSED
