"""A pytest plugin: a test marked `isolated` runs again inside private Linux namespaces.

There it is root of a machine that has only loopback, so it can use fixed ports, mount file systems
and cut networks. It needs no privilege, and the kernel ends whatever it made when it exits.
Its fixtures are set up on both sides, so they should start nothing.
"""

import os
import subprocess
import sys

import pytest

from harness.paths import ROOT

_INSIDE = "TEST_IS_ISOLATED"
_UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child"]
_PREPARE = 'ip link set lo up && mount -t tmpfs tmpfs /run && exec "$@"'


def require_isolation() -> None:
    """Call it before anything that would disturb a real machine."""
    assert os.environ.get(_INSIDE), "this test must be marked `isolated`"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "isolated: runs in private Linux namespaces")


def pytest_itemcollected(item: pytest.Function) -> None:
    if item.get_closest_marker("isolated"):
        item.fixturenames.append("tmp_path")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    if not pyfuncitem.get_closest_marker("isolated") or os.environ.get(_INSIDE):
        return None
    scratch = pyfuncitem.funcargs["tmp_path"]
    command = [sys.executable, "-m", "pytest", "-c", str(ROOT / "tests/pyproject.toml"), "-qs"]
    command += ["-p", "no:cacheprovider", f"--basetemp={scratch}"]
    command.append(f"{pyfuncitem.path}::{pyfuncitem.name}")
    env = {**os.environ, _INSIDE: "1", "PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    status = subprocess.call([*_UNSHARE, "sh", "-c", _PREPARE, "sh", *command], env=env)
    if status != 0:
        pytest.fail("the test failed in its namespaces; see its output", pytrace=False)
    return True
