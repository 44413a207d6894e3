from contextlib import closing

import pytest

from harness.fixtures import Nodes


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    with closing(Nodes(tmp_path_factory.mktemp("examples"))) as made:
        yield made.start()
