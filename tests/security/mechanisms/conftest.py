from contextlib import closing

import pytest

from harness.fixtures import Nodes
from harness.security import Secured
from security.mechanisms.bare import store_passwords
from security.mechanisms.issuer import Key, key_set, publish, trusting


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    return {kind: Key(folder, kind, kind) for kind in ("RSA", "P-256", "P-384", "Ed25519")}


@pytest.fixture(scope="session")
def every_mechanism(tmp_path_factory, keys):
    """Settings under which `keys` are trusted."""
    file = publish(tmp_path_factory.mktemp("jwks") / "keys.json", key_set(*keys.values()))
    return trusting(file.as_uri()) | {"group.initial.rebalance.delay.ms": 0}


@pytest.fixture(scope="session")
def passwords():
    return {"bob": "bob's pass=word,ñ", "o=c,d": "escaped-password"}


@pytest.fixture(scope="package")
def secured(tmp_path_factory, every_mechanism, passwords):
    """A node with four listeners and the users of `passwords`, whom no test changes."""
    with closing(Nodes(tmp_path_factory.mktemp("mechanisms"))) as nodes:
        made = Secured(nodes, settings=every_mechanism).start()
        store_passwords(made.login(), passwords)
        yield made
