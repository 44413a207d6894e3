"""Running `carril`, and reading what it prints."""

import json
import re
import subprocess
from contextlib import AbstractContextManager
from typing import Any

from harness.node import clean_environment
from harness.paths import BINARY
from harness.terminal import Terminal, on_terminal
from harness.tools import Outcome
from harness.wait import PATIENCE

FAILED, USAGE, UNAVAILABLE, NOT_FOUND, DENIED, FAULTY, DECLINED = range(1, 8)


class Carril:
    """A line is split at its blanks, and the words after it are passed as they are."""

    def __init__(self, http_address: str = "") -> None:
        self._env = {**clean_environment(), "CARRIL_HTTP": http_address}
        if not http_address:
            del self._env["CARRIL_HTTP"]

    def run(self, line: str, *words: object, stdin: str = "") -> Outcome:
        command = [str(BINARY), *line.split(), *map(str, words)]
        done = subprocess.run(
            command, env=self._env, input=stdin.encode(), capture_output=True, timeout=PATIENCE
        )
        return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())

    def text(self, line: str, *words: object) -> str:
        outcome = self.run(line, *words)
        assert (outcome.status, outcome.err) == (0, ""), outcome
        return outcome.out

    def json(self, line: str, *words: object) -> Any:
        return json.loads(self.text(line, *words, "--json"))

    def complaint(self, status: int, line: str, *words: object) -> str:
        """The one line of a command that fails. A yes on standard input is not consent."""
        outcome = self.run(line, *words, stdin="y\n")
        assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1), outcome
        return outcome.err

    def on_terminal(self, line: str, *words: object) -> AbstractContextManager[Terminal]:
        return on_terminal([BINARY, *line.split(), *words], self._env)


def table(text: str, first_heading: str) -> list[dict[str, str]]:
    """Cuts the rows where the headings begin, so a crooked table comes out wrong."""
    found = next(part for part in text.split("\n\n") if part.startswith(f"{first_heading}  "))
    headings, *rows = found.splitlines()
    columns = list(re.finditer(r"\S+( \S+)*", headings))
    ends = [*(column.start() for column in columns[1:]), None]
    spans = list(zip(columns, ends, strict=True))
    return [{at[0]: row[at.start() : end].rstrip() for at, end in spans} for row in rows]
