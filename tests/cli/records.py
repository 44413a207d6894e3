"""Running `carril produce` and `consume`, and stand-ins for a node that misbehaves."""

import json
import socketserver
import subprocess
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import Any

from harness.node import clean_environment
from harness.paths import BINARY
from harness.wait import PATIENCE


class Records:
    """A line is split at its blanks, and the words after it are passed as they are."""

    def __init__(self, bootstrap: str, **variables: str) -> None:
        self.env = {**clean_environment(), "CARRIL_CLIENT_BOOTSTRAP": bootstrap, **variables}

    def output(self, line: str, *words: object, stdin: bytes = b"") -> bytes:
        done = self.run(line, *words, stdin=stdin)
        assert (done.returncode, done.stderr) == (0, b""), done
        return done.stdout

    def lines(self, line: str, *words: object) -> list[bytes]:
        return self.output(line, *words).splitlines()

    def json(self, line: str, *words: object) -> list[Any]:
        return [json.loads(each) for each in self.lines(line, *words, "--json")]

    def complaint(self, status: int, line: str, *words: object, stdin: bytes = b"x\n") -> str:
        done = self.run(line, *words, stdin=stdin)
        assert (done.returncode, done.stdout, done.stderr.count(b"\n")) == (status, b"", 1), done
        return done.stderr.decode()

    def run(
        self, line: str, *words: object, stdin: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            command(line, *words), env=self.env, input=stdin, capture_output=True, timeout=PATIENCE
        )

    @contextmanager
    def running(
        self, line: str, *words: object, into: Path | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        pipe = subprocess.PIPE
        out = into.open("wb") if into else pipe
        with subprocess.Popen(
            command(line, *words), env=self.env, stdin=pipe, stdout=out, stderr=pipe, bufsize=0
        ) as process:
            try:
                yield process
            finally:
                process.kill()


def command(line: str, *words: object) -> list[str]:
    return [str(BINARY), *line.split(), *map(str, words)]


def numbered(numbers: Iterable[int], form: bytes = b"%d") -> list[bytes]:
    return [form % number for number in numbers]


def text(lines: Iterable[bytes]) -> bytes:
    return b"".join(line + b"\n" for line in lines)


def jsonl(objects: Iterable[Mapping[str, object]]) -> bytes:
    return text(json.dumps(each).encode() for each in objects)


def read_frame(source: BufferedIOBase) -> bytes:
    """With its size in front. Empty at the end."""
    size = source.read(4)
    return size + source.read(int.from_bytes(size))


@contextmanager
def answering(port: int, answer: Callable[[bytes], bytes]) -> Iterator[str]:
    """Serves on loopback, and hangs up in place of an empty answer. Gives its address."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            while (request := read_frame(self.rfile)) and (reply := answer(request)):
                self.wfile.write(reply)

    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    with Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
