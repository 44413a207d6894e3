"""A bare connection: no retry, routing or validation hides what the node answered.

Messages are those of kafka-python's `kafka.protocol`; pick a version as in `MetadataRequest[9]`.
"""

import socket
import struct
from collections import deque
from typing import Any, Self

from kafka.protocol.api_header import ResponseClassRegistry

from harness.wait import PATIENCE


def frame(body: bytes) -> bytes:
    return struct.pack(">i", len(body)) + body


def request_header(api_key: int, version: int, client_id: bytes = b"test") -> bytes:
    """The header without tagged fields, for requests that are written by hand."""
    return struct.pack(">hhih", api_key, version, 0, len(client_id)) + client_id


class Connection:
    def __init__(self, address: str, client_id: str = "test", timeout: float = PATIENCE) -> None:
        host, port = address.rsplit(":", 1)
        self.socket = socket.create_connection((host.strip("[]"), int(port)), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client_id = client_id
        self._sent = 0
        self._unanswered: deque[Any] = deque()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.socket.close()

    def call(self, request: Any) -> Any:
        self.send(request)
        return self.receive()

    def send(self, request: Any) -> None:
        self._sent += 1
        request.with_header(correlation_id=self._sent, client_id=self._client_id)
        self.socket.sendall(request.encode(header=True, framed=True))
        if request.expect_response():
            self._unanswered.append(request.header)

    def receive(self) -> Any:
        """The answer to the oldest request that has had none."""
        header = self._unanswered.popleft()
        kind = ResponseClassRegistry.get_response_class(header)
        response = kind.decode(self.read_frame(), header=True)
        assert response.header.correlation_id == header.correlation_id, "answered out of order"
        return response

    def read_frame(self) -> bytes:
        (size,) = struct.unpack(">i", self._read(4))
        return self._read(size)

    def is_closed_by_node(self) -> bool:
        """Waits for the node's next move: true if it hangs up, false if it answers."""
        try:
            return not self.socket.recv(1, socket.MSG_PEEK)
        except ConnectionError:
            return True

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.socket.recv(size - len(data))):
                raise ConnectionResetError("the node closed the connection")
            data += chunk
        return bytes(data)
