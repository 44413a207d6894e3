"""Where the binary and the installed test dependencies are."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
# Not named CARRIL_*, because a node refuses such a variable if it is no setting.
BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "target/debug/carril")).resolve()
STATIC_BINARY = Path(os.environ.get("STATIC_BINARY", ROOT / "target/static/carril")).resolve()


def printed_path(script: str, *args: str) -> Path:
    """Runs a script under tests/ that finds or installs something, and prints where that is."""
    return Path(subprocess.check_output([ROOT / "tests" / script, *args], text=True).strip())
