"""One `carril serve` process, which keeps its ports, data and log across restarts."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from harness.metrics import Metrics, http_get
from harness.paths import BINARY
from harness.ports import free_port
from harness.wait import PATIENCE, wait_for

Event = dict[str, Any]

# Settings under which no checkpoint comes by itself. The shorter of the two counts.
NO_BACKGROUND_SYNC = {
    "log.flush.offset.checkpoint.interval.ms": 3_600_000,
    "log.retention.check.interval.ms": 3_600_000,
}


@dataclass(eq=False)
class Node:
    """Change a field between two runs to restart the node with it."""

    home: Path
    settings: Mapping[str, object] = field(default_factory=dict)
    flags: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    # A command such as `ip netns exec NAME`. It must exec the node, so that signals reach it.
    prefix: Sequence[str] = ()
    binary: Path = BINARY
    node_id: int = 1
    host: str = "127.0.0.1"
    port: int = field(default_factory=free_port)
    http_port: int = field(default_factory=free_port)
    # The name of the listener at `port`, and the ports of further listeners by their names.
    protocol: str = "PLAINTEXT"
    more_ports: Mapping[str, int] = field(default_factory=dict)
    _process: subprocess.Popen[bytes] | None = field(default=None, init=False)
    _run_begins_at: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.home.mkdir(parents=True, exist_ok=True)
        self.log_file.touch()

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"

    def address_of(self, listener: str) -> str:
        port = self.port if listener == self.protocol else self.more_ports[listener]
        return f"{self.host}:{port}"

    @property
    def http_address(self) -> str:
        return f"{self.host}:{self.http_port}"

    @property
    def data_dir(self) -> Path:
        return self.home / "data"

    @property
    def log_file(self) -> Path:
        return self.home / "node.log"

    @property
    def pid(self) -> int:
        return self._launched().pid

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def command(self) -> list[str]:
        command = [*self.prefix, str(self.binary), "serve", "--log-format", "json"]
        command += ["--data-dir", str(self.data_dir), "--node-id", str(self.node_id)]
        command += ["--http", self.http_address]
        for listener in [self.protocol, *self.more_ports]:
            command += ["--listen", f"{listener}://{self.address_of(listener)}"]
        for name, value in self.settings.items():
            command += ["--set", f"{name}={value}"]
        return [*command, *self.flags]

    def start(self) -> Self:
        self.launch()
        self.wait_ready()
        return self

    def launch(self) -> None:
        """Does not wait: a cluster's first node is not ready until a second one runs."""
        assert self._process is None, f"node {self.node_id} was not stopped"
        self._run_begins_at = self.log_file.stat().st_size
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self.command(),
                cwd=self.home,
                env={**clean_environment(), **self.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_ready(self, timeout: float = PATIENCE) -> None:
        self.wait_for_event("ready", timeout)

    def stop(self) -> None:
        """Sends SIGTERM and demands a clean exit."""
        self._launched().terminate()
        self.resume()
        status = self.wait_exit()
        assert status == 0, f"node {self.node_id} exited with {status} on SIGTERM"

    def kill(self) -> None:
        self.check()
        self._launched().kill()
        self.wait_exit()

    def restart(self) -> None:
        self.stop()
        self.start()

    def pause(self) -> None:
        self._launched().send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._launched().send_signal(signal.SIGCONT)

    def wait_exit(self, timeout: float = PATIENCE) -> int:
        """Waits for an exit that the test expects, and returns its status."""
        status = self._launched().wait(timeout)
        self._process = None
        return status

    def check(self) -> None:
        """Fails if the node has ever panicked, or has exited unasked."""
        assert "panicked at" not in self.log(), f"node {self.node_id} panicked"
        status = self._process.poll() if self._process else None
        assert status is None, f"node {self.node_id} exited unasked with {status}"

    def close(self) -> None:
        """Ends the process, whatever state it is in, and then fails as `check` would have."""
        try:
            self.check()
        finally:
            if self._process:
                self._process.kill()
                self.wait_exit()

    def log(self) -> str:
        """Everything that the node wrote, in all its runs."""
        return self.log_file.read_text(errors="replace")

    def events(self) -> list[Event]:
        """The latest run's log events, each with its fields at the top level."""
        lines = self.log_file.read_bytes()[self._run_begins_at :].split(b"\n")[:-1]
        events = [json.loads(line) for line in lines if line.startswith(b"{")]
        return [{**event, **event.get("fields", {})} for event in events]

    def wait_for_event(self, message: str, timeout: float = PATIENCE) -> Event:
        def logged() -> Event | None:
            self.check()
            return next((e for e in self.events() if e.get("message") == message), None)

        return wait_for(f"node {self.node_id} to log {message!r}", logged, timeout)

    def wait_for_text(self, text: str) -> None:
        wait_for(f"node {self.node_id} to log {text!r}", lambda: text in self.log())

    def metrics(self) -> Metrics:
        page = http_get(self.http_address, "/metrics")
        assert page.status == 200, page
        return Metrics(page.text)

    def memory(self, figure: str = "RssAnon") -> int:
        """A figure of the process's /proc status, in bytes."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{figure}:")) * 1024

    def segments(self, topic: str, partition: int = 0) -> list[Path]:
        return sorted((self.data_dir / f"{topic}-{partition}").glob("*.log"))

    def _launched(self) -> subprocess.Popen[bytes]:
        assert self._process is not None, f"node {self.node_id} is not started"
        return self._process


def clean_environment() -> dict[str, str]:
    """This process's variables, without those that would configure a node."""
    return {name: value for name, value in os.environ.items() if not name.startswith("CARRIL_")}
