"""Runs an example as a process of its own."""

import os
import re
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from harness.paths import ROOT, printed_path
from harness.reader import blocks
from harness.wait import wait_for

EXAMPLES = ROOT / "docs/examples"
# Interpreters and JVMs are slow to start on a busy machine, and groups wait out sessions.
PATIENCE = 120.0
_LINES_SHOWN = 60


class Program:
    def __init__(self, log: Path, *command: object, env: Mapping[str, str] = {}) -> None:
        self._log = log
        with log.open("w") as output:
            self._process = subprocess.Popen(
                list(map(str, command)),
                cwd=log.parent,
                env={**os.environ, **env},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )

    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def check(self) -> None:
        status = self._process.poll()
        assert status is None, f"the program that writes {self._log} exited with {status}"

    def wait_for_line(self, pattern: str) -> re.Match[str]:
        def printed() -> re.Match[str] | None:
            self.check()
            return re.search(f"^{pattern}$", self.output(), re.MULTILINE)

        return wait_for(f"{pattern!r} in {self._log}", printed, PATIENCE)

    def wait_exit(self) -> int:
        return self._process.wait(PATIENCE)

    def interrupt(self) -> int:
        """Ctrl-C, for the exit status."""
        self._process.send_signal(signal.SIGINT)
        return self.wait_exit()

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """What it prints is shown if the test fails."""
        self.kill()
        print(f"--- end of {self._log}", *self.output().splitlines()[-_LINES_SHOWN:], sep="\n")


def printed_on_page(example: str) -> list[str]:
    """The output that an example's page shows."""
    return blocks(f"examples/{example}/README.md", "text")[0].splitlines()


def java_environment(scratch: Path) -> dict[str, str]:
    """For a quick start. RocksDB unpacks its library, which a killed JVM leaves behind."""
    home = str(printed_path("kafka/java-home.sh"))
    flags = f"-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmx512m -Djava.io.tmpdir={scratch}"
    # A retry after each lost connection would bury what matters.
    for chatty in ("NetworkClient", "producer.internals.Sender"):
        flags += f" -Dorg.slf4j.simpleLogger.log.org.apache.kafka.clients.{chatty}=error"
    flags += " -Dorg.slf4j.simpleLogger.showDateTime=true"
    return {"JAVA_HOME": home, "JDK_JAVA_OPTIONS": flags, "LOG_LEVEL": "warn"}
