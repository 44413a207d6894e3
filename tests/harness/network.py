"""A network namespace for each node, joined by a bridge, and cuts between them."""

import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.cluster import Cluster
from harness.isolation import require_isolation

_SUBNET = "10.77.0"
_CLIENTS = f"{_SUBNET}.254"
_FILTER = "add table ip cuts; add chain ip cuts input { type filter hook input priority 0; }"
_FORWARDING = """
add table ip ports
add chain ip ports output { type nat hook output priority -100; }
add chain ip ports leaving { type nat hook postrouting priority 100; }
add rule ip ports leaving ip saddr 127.0.0.0/8 oifname switch masquerade
"""


@dataclass(frozen=True)
class Host:
    address: str
    # A command behind this runs on the host.
    prefix: Sequence[str]

    def nft(self, script: str) -> None:
        subprocess.check_call([*self.prefix, "nft", script])

    def publish(self, port: int, as_port: int) -> None:
        """Forwards a port of the test's own 127.0.0.1 to this host."""
        rule = f"ip daddr 127.0.0.1 tcp dport {as_port} dnat to {self.address}:{port}"
        subprocess.check_call(["nft", f"add rule ip ports output {rule}"])


def add_bridge() -> None:
    """The test's own clients sit on the bridge, which leads nowhere else."""
    require_isolation()
    _ip("link add name switch type bridge")
    _ip(f"address add {_CLIENTS}/24 dev switch")
    _ip("link set dev switch up")
    Path("/proc/sys/net/ipv4/conf/switch/route_localnet").write_text("1")
    subprocess.check_call(["nft", _FORWARDING])


def add_host(number: int) -> Host:
    require_isolation()
    space = f"host-{number}"
    host = Host(f"{_SUBNET}.{number}", ["nsenter", f"--net=/run/netns/{space}"])
    _ip(f"netns add {space}")
    _ip(f"link add name {space} type veth peer name eth0 netns {space}")
    _ip(f"link set dev {space} master switch up")
    for step in (f"address add {host.address}/24 dev eth0", "link set eth0 up", "link set lo up"):
        subprocess.check_call([*host.prefix, "ip", *step.split()])
    host.nft(_FILTER)
    return host


class Network:
    """Adds nodes 1 to `size` to a cluster, each on a host of its own."""

    def __init__(self, cluster: Cluster, size: int) -> None:
        add_bridge()
        self._cluster = cluster
        self._hosts = {node_id: add_host(node_id) for node_id in range(1, size + 1)}
        for node_id, host in self._hosts.items():
            cluster.add(node_id, host=host.address, prefix=host.prefix)

    @contextmanager
    def cut(self, calls: Iterable[tuple[int, int]]) -> Iterator[None]:
        """For each (caller, callee), silently drops what the caller sends to the other's peer port.

        The connections that the callee opened still work, and so do clients.
        """
        for caller, callee in calls:
            source, port = self._cluster[caller].host, self._cluster.peer_ports[callee]
            self._hosts[callee].nft(
                f"add rule ip cuts input ip saddr {source} tcp dport {port} drop"
            )
        yield
        self._heal()

    def split(self, side: set[int]) -> list[tuple[int, int]]:
        """The calls between one side and the rest, both ways."""
        ids = self._cluster.members
        return [(a, b) for a in ids for b in ids if (a in side) != (b in side)]

    @contextmanager
    def unplugged(self, node_id: int) -> Iterator[None]:
        """Nothing reaches the node, from peers or from clients."""
        self._cluster.unreachable.add(node_id)
        self._hosts[node_id].nft("add rule ip cuts input iifname eth0 drop")
        yield
        self._heal()
        self._cluster.unreachable.remove(node_id)

    def _heal(self) -> None:
        for host in self._hosts.values():
            host.nft("flush chain ip cuts input")


def _ip(arguments: str) -> None:
    subprocess.check_call(["ip", *arguments.split()])
