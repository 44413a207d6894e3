"""What a suite is to the runner: named cases, each run as a process with a time limit."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Protocol

USER = "compat"
PASSWORD = "compat-secret"


class Scenario(StrEnum):
    """Each gets a cluster of its own."""

    DEFAULT = "default"
    NO_AUTO_CREATE = "noautocreate"
    # Clients log in as USER with SCRAM-SHA-256, and must do so again every few seconds.
    SASL = "sasl"


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    # By the suite itself. A case that ran no test has failed.
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Case:
    name: str
    seconds: int = 240
    min_nodes: int = 1
    scenario: Scenario = Scenario.DEFAULT
    # It changes the whole cluster or measures time, so nothing runs beside it.
    alone: bool = False


@dataclass(frozen=True)
class Target:
    """The addresses of a running cluster's nodes."""

    plain: Sequence[str]
    sasl: Sequence[str]


@dataclass(frozen=True)
class Verdict:
    state: State
    reason: str = ""


class Suite(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def cases(self) -> Sequence[Case]:
        """The allow list: nothing else of the suite is ever run."""

    def install(self) -> None:
        """The only step that has a network."""

    def run(self, case: Case, target: Target, log: Path) -> Verdict:
        """Raises `subprocess.TimeoutExpired` at the case's limit."""


def run_logged(
    command: Sequence[str], folder: Path, env: Mapping[str, str], log: Path, seconds: int
) -> int:
    """The exit status. No variable is inherited, since the suites take addresses from many."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={"PATH": os.environ["PATH"], **env},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=0,
        )
    try:
        return process.wait(seconds)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
