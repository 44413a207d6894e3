from contextlib import ExitStack, closing

import pytest

from console.browser import Tab, chromium
from harness.fixtures import Nodes

SETTINGS = {"offsets.topic.num.partitions": 1, "group.initial.rebalance.delay.ms": 0}


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test could call `asyncio.run`."""
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    """For tests that do not stop it."""
    with closing(Nodes(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start(settings=SETTINGS)


@pytest.fixture
def visit(browser):
    """Opens tabs, each of which is checked at the test's end."""
    with ExitStack() as tabs:
        yield lambda node, **options: tabs.enter_context(closing(Tab(browser, node, **options)))


@pytest.fixture
def tab(visit, node):
    return visit(node)
