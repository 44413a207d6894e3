"""Private mounts or a private network, which need no root and vanish with the test."""

import subprocess
from pathlib import Path
from typing import Self


class Namespace:
    """A command behind `prefix` runs inside."""

    def __init__(self, kind: str, setup: str, *args: str) -> None:
        script = f"PATH=$PATH:/usr/sbin:/sbin && {setup} && echo ready && exec cat"
        self._holder = subprocess.Popen(
            ["unshare", "--map-root-user", f"--{kind}", "sh", "-c", script, "sh", *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout
        assert self._holder.stdout.readline(), f"cannot make a {kind} namespace"
        self.prefix = ["nsenter", f"--target={self._holder.pid}", "--user", f"--{kind}"]
        self.prefix.append("--preserve-credentials")

    @classmethod
    def loopback(cls) -> Self:
        """A network with only a loopback device, where the default ports are free."""
        return cls("net", "ip link set lo up")

    @classmethod
    def small_disk(cls, folder: Path, size: int) -> Self:
        folder.mkdir()
        return cls("mount", 'mount -t tmpfs -o size="$1" small "$2"', str(size), str(folder))

    @property
    def network_file(self) -> Path:
        return Path(f"/proc/{self._holder.pid}/ns/net")

    def path(self, inside: Path) -> Path:
        """How to reach one of its files from outside."""
        return Path(f"/proc/{self._holder.pid}/root{inside}")

    def close(self) -> None:
        self._holder.communicate()
