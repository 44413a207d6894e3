"""The pytest plugin: nodes that are checked and ended after a test, with their logs on failure."""

import re
import shutil
import uuid
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, ClassVar

import pytest

from harness.api import Api
from harness.client import Client
from harness.node import Node
from harness.tools import KafkaTools

_LOG_LINES_SHOWN = 80


class Nodes:
    """Makes nodes in one folder and ends them together."""

    alive: ClassVar[list[Node]] = []

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._made = 0
        self._closers = ExitStack()

    def new(self, **fields: Any) -> Node:
        """A node that is not started yet, with the given fields of `Node`."""
        self._made += 1
        node = Node(self._folder / f"node-{self._made}", **fields)
        Nodes.alive.append(node)
        self._closers.callback(Nodes.alive.remove, node)
        self._closers.callback(shutil.rmtree, node.data_dir, ignore_errors=True)
        self._closers.callback(node.close)
        return node

    def start(self, **fields: Any) -> Node:
        return self.new(**fields).start()

    def close(self) -> None:
        self._closers.close()


@pytest.fixture
def nodes(tmp_path: Path) -> Iterator[Nodes]:
    with closing(Nodes(tmp_path)) as made:
        yield made


@pytest.fixture
def client(node: Node) -> Iterator[Client]:
    """A connection to the `node` that the test's folder or module provides."""
    with Client(node.address) as connected:
        yield connected


@pytest.fixture
def topic(client: Client, name: str) -> str:
    """A new topic with one partition on that node."""
    client.create_topic(name)
    return name


@pytest.fixture
def api(node: Node) -> Api:
    return Api(node)


@pytest.fixture(scope="session")
def tools(tmp_path_factory: pytest.TempPathFactory) -> Iterator[KafkaTools]:
    with closing(KafkaTools(tmp_path_factory.mktemp("java"))) as host:
        yield host


@pytest.fixture
def name(request: pytest.FixtureRequest) -> str:
    """A topic or group name that no other test uses."""
    test = re.sub(r"[^a-z0-9]+", "-", request.node.name.removeprefix("test_").lower())
    return f"{test[:40]}-{uuid.uuid4().hex[:8]}"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call() -> Generator[None, None, None]:
    """Blames a crash on the test that caused it, even if the node outlives the test."""
    yield
    for node in Nodes.alive:
        node.check()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport() -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    for node in Nodes.alive if report.failed else []:
        tail = "\n".join(node.log().splitlines()[-_LOG_LINES_SHOWN:])
        report.sections.append((f"end of {node.log_file}", tail))
    return report
