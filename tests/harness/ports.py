"""Ports that stay a node's own across its restarts."""

import random
import socket

# Below the range of outgoing connections, one of which could take a stopped node's port.
_CANDIDATES = range(20000, 32000)
_claims: list[socket.socket] = []


def free_port() -> int:
    """A free port that no other test process is given while this one lives."""
    for port in random.SystemRandom().sample(_CANDIDATES, 200):
        if _claim(port) and _is_unused(port):
            return port
    raise OSError(f"no free port in {_CANDIDATES}")


def _claim(port: int) -> bool:
    """An abstract socket name is a lock that vanishes with its process."""
    claim = socket.socket(socket.AF_UNIX)
    try:
        claim.bind(f"\0carril-test-port-{port}")
    except OSError:
        claim.close()
        return False
    _claims.append(claim)
    return True


def _is_unused(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
