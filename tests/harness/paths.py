"""Where the binary and the installed test dependencies are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
# Not named CARRIL_*, because a node refuses such a variable if it is no setting.
BINARY = Path(os.environ.get("TEST_BINARY", ROOT / "target/debug/carril")).resolve()
STATIC_BINARY = Path(os.environ.get("STATIC_BINARY", ROOT / "target/static/carril")).resolve()
