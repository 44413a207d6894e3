from contextlib import closing

import pytest

from harness.fixtures import Nodes
from harness.security import Secured
from security.mechanisms.issuer import Key, key_set, publish, trusting
from security.web.port import Port


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("web")


@pytest.fixture(scope="module")
def signer(folder):
    return Key(folder, "signer")


@pytest.fixture(scope="module")
def secured(folder, signer):
    """Every listener authenticates, and the HTTP port has TLS."""
    keys = publish(folder / "keys.json", key_set(signer))
    settings = {"carril.http.tls": "true", **trusting(f"file://{keys}")}
    with closing(Nodes(folder)) as nodes:
        yield Secured(nodes, ["SASL_SSL"], settings).start()


@pytest.fixture
def port(secured):
    """With no credentials."""
    return Port(secured.node, secured.authority.cert)
