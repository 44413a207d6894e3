"""`cargo install` from this repository's last commit, as docs/deploying.md prints it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.paths import ROOT
from harness.reader import blocks
from packages.installed import check_serves

pytestmark = pytest.mark.timeout(3600)
PREFIX = ROOT / "target/installed"
CLONES = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "git"


def test_cargo_installs_it():
    """In the checkout's target folder, cargo would take an earlier build's crates for current."""
    (line,) = (block.strip() for block in blocks("deploying.md") if "cargo install" in block)
    flags = f"--force --root {PREFIX}"
    (PREFIX / "bin/carril").unlink(missing_ok=True)

    subprocess.check_call(["sh", "-c", f"{line} {flags}"], cwd=ROOT)

    assert [program.name for program in (PREFIX / "bin").iterdir()] == ["carril"]


@pytest.mark.isolated
def test_what_it_installed_serves_and_shows_the_console(tmp_path):
    binary = shutil.copy(PREFIX / "bin/carril", tmp_path)
    check_serves([binary, "serve"], tmp_path, [ROOT, CLONES])
