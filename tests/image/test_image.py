"""The container image's last stage, with the binary of `make static`.

Podman runs in a network of the test's own, where the default ports are free. That takes root.
"""

import json
import shutil
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
import yaml

from harness.namespace import Namespace
from harness.paths import ROOT, STATIC_BINARY
from harness.wait import wait_for, wait_until_equal
from monitoring.prometheus import programs, rules

pytestmark = pytest.mark.timeout(1200)
SUBNET = "10.78.0"


class Host:
    """The machine that publishes the containers' ports."""

    def __init__(self, network):
        self._prefix = ["nsenter", f"--net={network.network_file}"]

    def run(self, *command):
        return subprocess.check_output([*self._prefix, *command], text=True).strip()

    def podman(self, *args):
        return self.run("podman", "--runtime=runc", *args)

    @contextmanager
    def made(self, kind, *flags):
        """A volume or a network."""
        name = self.podman(kind, "create", *flags, f"carril-test-{uuid.uuid4().hex}")
        try:
            yield name
        finally:
            self.podman(kind, "rm", name)

    @contextmanager
    def container(self, *args):
        limits = ["--ulimit=nofile=4096:4096", "--ulimit=nproc=4096:4096"]
        confinement = ["--read-only", "--cap-drop=all", "--dns=none"]
        container = self.podman("run", "--detach", *confinement, *limits, *args)
        try:
            yield container
            self.podman("stop", "--time=30", container)
            assert self.podman("inspect", "--format={{.State.ExitCode}}", container) == "0"
        finally:
            self.podman("logs", container)
            self.podman("rm", "--force", "--volumes", container)

    def wait_until_healthy(self, container):
        check = [*self._prefix, "podman", "--runtime=runc", "healthcheck", "run", container]
        wait_for("the health check to pass", lambda: subprocess.call(check) == 0)

    def get(self, url):
        return self.run("curl", "--silent", "--show-error", "--fail", "--noproxy", "*", url)

    def offsets_read_by_quickstart(self):
        output = self.run(sys.executable, ROOT / "docs/examples/quickstart.py")
        return [int(line.split()[0]) for line in output.splitlines()]


@pytest.fixture(scope="module")
def host():
    with closing(Namespace.loopback()) as network:
        yield Host(network)


@pytest.fixture(scope="module")
def image(host, tmp_path_factory):
    context, tag = tmp_path_factory.mktemp("context"), f"localhost/carril-test:{uuid.uuid4().hex}"
    shutil.copy(STATIC_BINARY, context / "carril")
    (context / "data").mkdir()
    # Podman's own format has no health checks.
    flags = ["--format=docker", "--network=none", "--build-arg=SOURCE=prebuilt"]
    host.podman("build", *flags, "-f", ROOT / "docker/Dockerfile", "-t", tag, context)
    yield tag
    host.podman("rmi", tag)


def test_the_image_is_under_30_mb(host, image):
    size = int(host.podman("image", "inspect", "--format={{.Size}}", image))
    print(f"The image has {size / 1e6:.1f} MB.")
    assert STATIC_BINARY.stat().st_size < size < 30e6


def test_the_image_needs_only_a_published_port_and_keeps_data_in_its_volume(host, image):
    with host.made("volume") as volume:
        for offsets in ([0, 1, 2], [3, 4, 5]):
            with host.container(
                "-p", "9092:9092", "-v", f"{volume}:/var/lib/carril", image
            ) as node:
                host.wait_until_healthy(node)
                assert host.offsets_read_by_quickstart() == offsets
                pid = host.podman("inspect", "--format={{.State.Pid}}", node)
                assert "Uid:\t10001\t" in Path(f"/proc/{pid}/status").read_text()


def test_the_compose_file_s_nodes_serve_the_host_and_its_prometheus_scrapes_them(host, image):
    config = host.run("docker-compose", "-f", ROOT / "docker/compose.yaml", "config")

    with host.made("network", "--disable-dns", f"--subnet={SUBNET}.0/24") as network:
        check_cluster(host, image, network, yaml.safe_load(config)["services"])


def check_cluster(host, image, network, services):
    """Names come from /etc/hosts, because Podman's name server stalls as containers join."""
    addresses = {name: f"{SUBNET}.{10 + index}" for index, name in enumerate(services)}
    names = [f"--add-host={name}:{address}" for name, address in addresses.items()]

    def container(name, *more):
        flags = [f"--network={network}", f"--ip={addresses[name]}", *names, *more]
        flags += [f"--publish={port}" for port in services[name]["ports"]]
        return host.container(*flags, image, *services[name]["command"].split())

    with ExitStack() as stack:
        nodes = [name for name, service in services.items() if "build" in service]
        for node in [stack.enter_context(container(name)) for name in nodes]:
            host.wait_until_healthy(node)

        assert host.offsets_read_by_quickstart() == [0, 1, 2]
        for port in (9092, 9093, 9094):
            metadata = json.loads(
                host.run("kcat", "-LJ", "-t", "orders", "-b", f"localhost:{port}")
            )
            assert metadata["originating_broker"]["name"].startswith(f"localhost:{port}")
            assert len(metadata["topics"][0]["partitions"][0]["replicas"]) == 3

        stack.enter_context(container("prometheus", *as_prometheus(services["prometheus"])))
        check_prometheus(host, nodes)
        assert "<title>Carril</title>" in host.get("http://localhost:9192/")


def as_prometheus(service):
    """Flags that run Debian's Prometheus in our image, with the service's own files."""
    files = [volume for volume in service["volumes"] if volume.startswith("/")]
    files += [f"{path}:{path}:ro" for path in ("/lib", "/lib64") if Path(path).exists()]
    files.append(f"{programs()}/prometheus:/usr/local/bin/prometheus:ro")
    flags = ["--entrypoint=prometheus", "--no-healthcheck", "--tmpfs=/prometheus:mode=1777"]
    return [*flags, *(f"--volume={file}" for file in files)]


def check_prometheus(host, nodes):
    def ask(path):
        with suppress(subprocess.CalledProcessError):
            return json.loads(host.get(f"http://127.0.0.1:9090/api/v1/{path}"))["data"]
        return None

    def scraped():
        return {each["metric"]["instance"] for each in ask("query?query=carril_ready")["result"]}

    groups = wait_for("Prometheus", lambda: (ask("rules") or {}).get("groups"), 90)
    assert sum(len(group["rules"]) for group in groups) == len(rules())
    wait_until_equal("the nodes scraped", scraped, {f"{node}:9192" for node in nodes}, 90)
