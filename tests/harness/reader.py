"""Running the commands of a page of the manual in one shell, as a reader would."""

import re
import subprocess
from pathlib import Path

from harness.isolation import require_isolation
from harness.node import clean_environment
from harness.paths import BINARY, ROOT
from harness.tools import KafkaTools
from harness.wait import wait_until_equal

_DONE = "end of the block"


def blocks(page: str, language: str = "sh") -> list[str]:
    """The fenced blocks of a page in docs/."""
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def readers_environment() -> dict[str, str]:
    env = clean_environment()
    return {**env, "PATH": f"{BINARY.parent}:{env['PATH']}"}


class Reader:
    """The shell hands kafka-*.sh to the shared JVM, which is much quicker than one for each."""

    def __init__(self, page: str, folder: Path, tools: KafkaTools | None = None) -> None:
        require_isolation()
        self.unread, self.log, self._tools = blocks(page), folder / "log", tools
        self._shell = subprocess.Popen(
            ["bash", "-e", "-o", "pipefail"],
            cwd=folder,
            env=readers_environment(),
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log.open("w"),
        )
        for script in set(re.findall(r"kafka-[a-z-]+\.sh", "".join(self.unread))):
            print(f'{script}() {{ echo {script} "$@"; }}', file=self._shell.stdin)

    def take(self, words: str) -> str:
        """The first unread block that has these words."""
        block = next(block for block in self.unread if words in block)
        self.unread.remove(block)
        return block

    def run(self, words: str) -> str:
        """Runs that block, and returns what it prints."""
        return self.type(self.take(words))

    def type(self, script: str) -> str:
        print(f"{script}\nprintf '\\n{_DONE}\\n'", file=self._shell.stdin, flush=True)
        lines = iter(self._read_line, f"{_DONE}\n")
        return "".join(map(self._output, lines)).removesuffix("\n")

    def wait_starts(self, count: int) -> None:
        wait_until_equal("the starts", lambda: self.log.read_text().count("INFO ready"), count)

    def _read_line(self) -> str:
        assert self._shell.stdout
        line: str = self._shell.stdout.readline()
        assert line, f"a command failed:\n{self.log.read_text()}"
        return line

    def _output(self, line: str) -> str:
        tool = re.fullmatch(r"kafka-(\S+)\.sh (.*)\n", line)
        return self._tools.run(tool[1], *tool[2].split()) if tool and self._tools else line
