"""The tarball of `make dist`, unpacked as docs/deploying.md says."""

import os
import platform
import shutil
import subprocess
import tomllib

import pytest

from harness.fixtures import Nodes
from harness.paths import ROOT
from harness.reader import blocks
from packages.installed import check_serves

VERSION = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
NAME = f"carril-{VERSION}-linux-{platform.machine()}"


def unpack(folder):
    for suffix in (".tar.gz", ".tar.gz.sha256"):
        shutil.copy(ROOT / "target/dist" / f"{NAME}{suffix}", folder)
    (steps,) = (block for block in blocks("deploying.md") if "sha256sum" in block)
    (folder / "bin").mkdir()
    script = steps.replace("sudo ", "").replace("/usr/local/bin", str(folder / "bin"))
    subprocess.check_call(["sh", "-ec", script], cwd=folder)
    return folder / NAME


def test_it_has_the_licence_the_manual_the_config_and_completions(tmp_path):
    unpacked = unpack(tmp_path)

    for file in ("LICENSE", "README.md", "docs/deploying.md", "config/systemd/carril.service"):
        assert (unpacked / file).read_text() == (ROOT / file).read_text()
    assert os.access(unpacked / "docs/examples/cluster.sh", os.X_OK)
    completing = "source completions/carril.bash && complete -p carril"
    assert b"_carril" in subprocess.check_output(["bash", "-c", completing], cwd=unpacked)


def test_its_binary_runs_where_there_is_no_other_file(tmp_path):
    unpack(tmp_path)
    alone = ["unshare", "--map-root-user", f"--root={tmp_path / 'bin'}", "/carril", "--version"]
    assert subprocess.check_output(alone, text=True) == f"carril {VERSION}\n"


@pytest.mark.isolated
def test_its_binary_serves_and_shows_the_console(tmp_path):
    unpacked = unpack(tmp_path)
    command = [tmp_path / "bin/carril", "serve", "--config", "config/carril.toml"]
    check_serves(command, unpacked, [ROOT])


@pytest.mark.isolated
def test_its_binary_resolves_names_without_the_machines_modules(tmp_path):
    """They are built for another C library than the one inside, and may crash it."""
    unpack(tmp_path)
    (tmp_path / "nsswitch.conf").write_text("hosts: foreign [UNAVAIL=return] files\n")
    subprocess.check_call(["mount", "--bind", tmp_path / "nsswitch.conf", "/etc/nsswitch.conf"])

    node = Nodes(tmp_path).start(binary=tmp_path / "bin/carril", host="localhost")

    subprocess.check_call([node.binary, "health", "--http", node.http_address])
