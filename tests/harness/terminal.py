"""Running a command on a terminal of its own, as a person would."""

import os
import pty
import select
import subprocess
import termios
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from harness.wait import PATIENCE, wait_for


class Terminal:
    def __init__(self, descriptor: int, process: subprocess.Popen[bytes]) -> None:
        self._descriptor, self._process = descriptor, process
        self._bytes, self._seen = b"", 0

    @property
    def shown(self) -> str:
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    def read_until(self, text: str) -> None:
        """Looks only past what was last waited for."""
        while (place := self._bytes.find(text.encode(), self._seen)) < 0:
            assert select.select([self._descriptor], [], [], PATIENCE)[0], self.shown
            self._bytes += os.read(self._descriptor, 4096)
        self._seen = place + len(text.encode())

    def answer(self, question: str, text: str, secret: bool = False) -> None:
        self.read_until(question)
        wait_for("echo to be set", lambda: self._echoes() != secret or None)
        os.write(self._descriptor, f"{text}\n".encode())

    def status(self) -> int:
        """Waits for the command to end. What it has still to print must fit the terminal."""
        return self._process.wait(PATIENCE)

    def _echoes(self) -> bool:
        return bool(termios.tcgetattr(self._descriptor)[3] & termios.ECHO)


@contextmanager
def on_terminal(command: Sequence[object], env: Mapping[str, str]) -> Iterator[Terminal]:
    ours, its = pty.openpty()
    words = ["setsid", "--ctty", "--wait", *map(str, command)]
    with subprocess.Popen(words, env=env, stdin=its, stdout=its, stderr=its) as process:
        try:
            yield Terminal(ours, process)
        finally:
            process.kill()
            os.close(ours)
            os.close(its)
