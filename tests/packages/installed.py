"""What an installed binary must do on a machine that has none of its sources."""

import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urljoin

from harness.isolation import require_isolation
from harness.metrics import http_get
from harness.node import clean_environment
from harness.paths import ROOT
from harness.wait import PATIENCE, wait_for

_LINK = re.compile(r'(?:href|src)="([^"#]+)"|from ["\'](\.[^"\']+)["\']')


def check_serves(command: Sequence[str | Path], folder: Path, sources: Sequence[Path]) -> None:
    """The node takes the default ports, so the test must be isolated. It cannot see `sources`."""
    require_isolation()
    hide = "".join(f"mount -t tmpfs hidden {shlex.quote(str(path))}; " for path in sources)
    blind = ["unshare", "--mount", "sh", "-ec", f'{hide}exec "$@"', "sh"]
    assert subprocess.call([*blind, "test", "!", "-e", ROOT / "Cargo.toml"]) == 0
    node = subprocess.Popen([*blind, *command], cwd=folder, env=clean_environment())
    wait_for("the node", lambda: subprocess.call([command[0], "health"]) == 0)

    quickstart = subprocess.check_output([sys.executable, ROOT / "docs/examples/quickstart.py"])
    assert len(quickstart.splitlines()) == 3
    _check_console()

    node.terminate()
    assert node.wait(PATIENCE) == 0


def _check_console() -> None:
    """The page, all that it links, and all that its scripts import."""
    assert "<title>Carril</title>" in http_get("localhost:9192", "/").text
    seen, pending = {"/"}, ["/"]
    while pending:
        page = http_get("localhost:9192", path := pending.pop())
        assert (page.status, page.text != "") == (200, True), path
        found = _LINK.findall(page.text)
        links = {urljoin(path, in_page if path == "/" else imported) for in_page, imported in found}
        pending += links - seen
        seen |= links
    assert {".js", ".css"} <= {Path(path).suffix for path in seen}
